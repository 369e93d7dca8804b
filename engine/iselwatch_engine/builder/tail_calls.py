"""Which calls end their function. Each of those, with its `ret`, becomes one terminator."""

from __future__ import annotations

from typing import TYPE_CHECKING

from iselwatch_engine.builder.signatures import TAIL_CALL, Signature, call_signature
from iselwatch_engine.dag import isd
from iselwatch_engine.errors import Unsupported
from iselwatch_engine.ir.intrinsics import HINTS, called_intrinsic
from iselwatch_engine.ir.module import Function
from iselwatch_engine.ir.values import Block, InlineAsm, Instruction, Undef, Value
from iselwatch_engine.target import Passing, Slot

if TYPE_CHECKING:
    from iselwatch_engine.builder.function import FunctionBuilder

#: These preserve the same registers, so each may end in a call of the other.
_ALIKE = frozenset({"ccc", "fastcc"})


def mark_tail_calls(function: FunctionBuilder, blocks: list[Block]) -> None:
    for block in blocks:
        last = block.instructions[-1]
        if last.opcode != "ret" and (last.opcode != "br" or last.operands):
            continue
        position = _last_effect(block)
        call = block.instructions[position]
        if not call.call or call.call.tail not in ("tail", "musttail"):
            continue
        way_out = _way_out(block)
        if way_out and _may_jump(function, call, way_out[0]):
            for phi in way_out[1]:
                edges = [edge for edge in zip(phi.operands, phi.targets, strict=True) if edge[1] is not block]
                phi.operands, phi.targets = [value for value, _ in edges], [source for _, source in edges]
            del block.instructions[position + 1 :]
            call.opcode = TAIL_CALL
        elif call.call.tail == "musttail":
            raise Unsupported("a musttail call of this kind")


def _last_effect(block: Block) -> int:
    """The position of the last instruction before the terminator that is more than a hint."""
    position = len(block.instructions) - 2
    while position >= 0 and called_intrinsic(block.instructions[position]) in HINTS:
        position -= 1
    return position


def _way_out(block: Block) -> tuple[Value | None, list[Instruction]] | None:
    """If `block` returns, or jumps to a block that only returns: the value, and that block's PHIs."""
    last, phis = block.instructions[-1], []
    if last.opcode == "br":
        after = last.targets[0]
        last, phis = after.instructions[-1], after.instructions[: _last_effect(after) + 1]
        if last.opcode != "ret" or (phis and phis[-1].opcode != "phi"):
            return None
        phis = [each for each in phis if each.opcode == "phi"]
    value = last.operands[0] if last.operands else None
    if isinstance(value, Instruction) and value in phis:
        value = value.operands[value.targets.index(block)]
    return value, phis


def _may_jump(function: FunctionBuilder, call: Instruction, returned: Value | None) -> bool:
    site, target, own = call.call, function.target, function.signature
    assert site is not None
    if not target.tail_call_register or isinstance(site.callee, InlineAsm) or called_intrinsic(call):
        return False
    if own.convention.saved_registers:  # restoring them would overwrite the arguments
        return False
    other = call_signature(target, function.types, call)
    if site.tail == "musttail":
        # What is passed by its address goes in the copies that we were given.
        return _has_room(own, other) and _by_address(other) in ({}, _by_address(own))
    is_wanted = target.makes_sibling_calls or own.convention.promises_tail_calls
    if not is_wanted or function.ir.attributes.get('"disable-tail-calls"') == "true":
        return False
    conventions = {site.convention, function.ir.convention}
    if len(conventions) > 1 and not conventions <= _ALIKE:
        return False
    # A linker may turn a call of an absent function into nothing, and a jump would then run on.
    if isinstance(site.callee, Function) and site.callee.linkage == "extern_weak":
        return False
    return _returns_the_same(function, call, other, returned) and _arguments_fit(own, other)


def _returns_the_same(
    function: FunctionBuilder, call: Instruction, other: Signature, returned: Value | None
) -> bool:
    own = function.signature
    if own.convention.returns_sret and not own.has_hidden_result:
        for argument in function.arguments:
            if "sret" in argument.attributes:
                is_passed_on = call.operands and call.operands[0] is argument
                return bool(is_passed_on and other.slots[0].is_sret and not other.has_hidden_result)
    if returned is None or isinstance(returned, Undef):
        results = other.convention.results(other.results)
        # A result on the x87 stack must be popped.
        return results is not None and all(vt.name != "f80" for vt in results.types)
    if own.has_hidden_result != other.has_hidden_result or own.returned != other.returned:
        return False
    return returned is call and all(
        mine in (theirs, theirs._replace(extension=isd.ANY_EXTEND))
        for mine, theirs in zip(own.results, other.results, strict=True)
    )


def _by_address(signature: Signature) -> dict[int, Slot]:
    places = enumerate(zip(signature.all_slots, signature.layout.assignments, strict=True))
    return {index: slot for index, (slot, place) in places if place.passing is Passing.INDIRECT}


def _has_room(own: Signature, other: Signature) -> bool:
    needed, given = other.layout.allocator.stack_bytes, own.layout.allocator.stack_bytes
    return own.convention.pops_arguments or needed <= given


def _arguments_fit(own: Signature, other: Signature) -> bool:
    # An argument that is passed by its address would lie in the frame that is given up.
    is_direct = all(assignment.passing is Passing.DIRECT for assignment in other.layout.assignments)
    return own.convention.pops_arguments or (is_direct and _has_room(own, other))
