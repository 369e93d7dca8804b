"""The call instruction: functions, and the ways to inline asm and to intrinsics."""

from __future__ import annotations

from iselwatch_engine.builder.block import BlockBuilder, Handler
from iselwatch_engine.builder.inline_asm import lower_inline_asm
from iselwatch_engine.builder.intrinsics import lower_intrinsic
from iselwatch_engine.builder.refusals import REFUSED_IN_CALLEES, check_attributes
from iselwatch_engine.builder.signatures import TAIL_CALL, call_signature
from iselwatch_engine.dag.calls import call_any, copy_memory, incoming_address, live_in
from iselwatch_engine.dag.node import Mem, Node
from iselwatch_engine.dag.tail_calls import lower_tail_call
from iselwatch_engine.errors import Unsupported
from iselwatch_engine.ir.module import Function
from iselwatch_engine.ir.values import NO_ATTRIBUTES, CallSite, ConstantInt, InlineAsm, Instruction
from iselwatch_engine.target import Passing, Slot

#: Bundles that only inform the optimizer.
_INERT_BUNDLES = frozenset({"convergencectrl", "align"})


def _call(b: BlockBuilder, inst: Instruction) -> Node | list[Node] | None:
    site = inst.call
    assert site is not None
    callee = site.callee
    type_hash = _type_hash(b, site) if site.bundles else None
    if isinstance(callee, InlineAsm):
        return lower_inline_asm(b, inst, callee)
    declared = callee if isinstance(callee, Function) else None
    if declared and declared.name.startswith("llvm."):
        return lower_intrinsic(b, inst, declared.name)
    for attributes in (site.attributes, declared.attributes if declared else NO_ATTRIBUTES):
        if not REFUSED_IN_CALLEES.isdisjoint(attributes):
            check_attributes(attributes)
        if "returns_twice" in attributes:
            b.function.machine.returns_twice = True
    convention, slots, returned = call_signature(b.target, b.types, inst)
    values: list[Node] = []
    for argument in inst.operands:
        values += b.leaves(argument)
    address, is_variadic = b.value(callee), site.function_type.vararg
    if inst.opcode == TAIL_CALL:
        _tail_call(b, inst, address, values, type_hash)
        return None
    results, b.chain = call_any(
        b.dag, b.flush(), address, values, slots, returned, is_variadic, convention, type_hash
    )
    return results


def _type_hash(b: BlockBuilder, site: CallSite) -> int | None:
    """What a `kcfi` bundle expects to find before the callee. llc adds the check."""
    found = None
    for tag, operands in site.bundles:
        if tag == "kcfi" and b.target.checks_call_types and isinstance(operands[0], ConstantInt):
            found = None if isinstance(site.callee, Function) else operands[0].value
        elif tag not in _INERT_BUNDLES:
            raise Unsupported(f'"{tag}" operand bundles')
    return found


def _tail_call(
    b: BlockBuilder, inst: Instruction, address: Node, values: list[Node], type_hash: int | None
) -> None:
    assert inst.call is not None
    dag, own, signature = b.dag, b.function.signature, call_signature(b.target, b.types, inst)
    convention, slots, layout = signature.convention, signature.all_slots, signature.layout
    if signature.has_hidden_result:
        values.insert(0, b.function.result_address(b))
    if any(each.passing is Passing.INDIRECT for each in layout.assignments):
        slots = _reuse_copies(b, values, slots)
    if inst.call.tail == "musttail" and b.function.ir.function_type.vararg:
        unused = convention.variadic_registers(own.layout)
        extras = [(register, live_in(dag, register, vt)) for register, vt in unused]
    else:
        extras = convention.call_extras(dag, layout, inst.call.function_type.vararg)
    b.chain = lower_tail_call(dag, b.flush(), address, values, slots, convention, extras, type_hash)


def _reuse_copies(b: BlockBuilder, values: list[Node], slots: tuple[Slot, ...]) -> tuple[Slot, ...]:
    """Our frame is given up, so what is passed by address goes in the copies that we were given.

    A musttail call has our own signature. The new values may come from those copies, so they are set aside.
    """
    dag, passed, copies = b.dag, list(slots), []
    for index, assignment in enumerate(b.function.signature.layout.assignments):
        if assignment.passing is not Passing.INDIRECT:
            continue
        slot, value, vt = slots[index], values[index], assignment.copy_type or slots[index].vt
        size, align = (vt.bytes, 1) if slot.byval_size is None else (slot.byval_size, slot.byval_align)
        aside = dag.stack_temporary(size or 1, align)
        if slot.byval_size is not None:
            b.chain = copy_memory(dag, b.flush(), aside, value, size, align)
        else:
            value = dag.resize(dag.bitcast(value, value.vt.as_integer()), vt.as_integer())
            b.chain = dag.store(b.flush(), value, aside, Mem(value.vt, align))
        values[index], passed[index] = incoming_address(dag, assignment), Slot(dag.pointer)
        copies.append((values[index], aside, size, align))
    b.chain = dag.join([b.flush(), *(dag.result(load, 1) for load in dag.argument_loads)])
    for copy in copies:
        b.chain = copy_memory(dag, b.chain, *copy)
    return tuple(passed)


HANDLERS: dict[str, Handler] = dict.fromkeys(("call", "invoke", "callbr", TAIL_CALL), _call)
