"""Calls that reuse the caller's return address, and the place of its stack arguments."""

from __future__ import annotations

from collections.abc import Sequence

from iselwatch_engine.dag import isd
from iselwatch_engine.dag.calls import OnStack, computed_first, fixed_object, pass_arguments
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.memory import copy_inline
from iselwatch_engine.dag.node import Mem, Node
from iselwatch_engine.dag.parts import carry_in
from iselwatch_engine.dag.types import CHAIN, common_alignment
from iselwatch_engine.errors import Unsupported
from iselwatch_engine.mir.description import Register
from iselwatch_engine.target.convention import CallInfo, CallingConvention, Slot

_InRegisters = list[tuple[Register, Node]]


def lower_tail_call(
    dag: DAG,
    chain: Node,
    callee: Node,
    arguments: Sequence[Node],
    slots: tuple[Slot, ...],
    convention: CallingConvention,
    extras: _InRegisters,
    type_hash: int | None,
) -> Node:
    """The root of a block that ends in this call. `extras` are further registers to fill.

    Unless the callee pops its arguments, they must fit where the caller's own are.
    """
    layout = convention.arguments(slots)
    chain, values, on_stack = pass_arguments(dag, chain, arguments, slots, layout)
    in_registers = [*zip(layout.registers, values, strict=True), *extras]
    # Both areas of arguments end at the same address, so the callee's starts this much higher.
    shift = dag.function.popped_bytes - convention.popped_bytes(layout)
    on_stack = [(offset + shift, value, byval) for offset, value, byval in on_stack]
    if dag.target.pushes_return_address and shift > 0:
        dag.argument_loads.append(dag.target.return_address(dag))
        on_stack.append((shift - dag.pointer.bytes, dag.argument_loads[-1], None))
    is_direct = callee.op in (isd.GLOBAL_ADDRESS, isd.EXTERNAL_SYMBOL) and not callee.attr.offset
    if not is_direct or shift < 0 or not dag.target.jumps_to_symbols:
        assert dag.target.tail_call_register
        in_registers.append((dag.target.tail_call_register, callee))
        callee = dag.register(dag.target.tail_call_register, dag.pointer)
    chain, on_stack = _set_aside(dag, chain, on_stack)
    if shift < 0:
        chain, on_stack, carried = _carry(dag, chain, on_stack, -shift, convention)
        in_registers += carried
        callee, shift = convention.growing_jump(dag, -shift), 0
    values = [value for _, value in in_registers]
    if on_stack:
        chain = dag.join([chain, *(dag.result(load, 1) for load in dag.argument_loads)])
        chain = _overwrite(dag, computed_first(dag, chain, values, on_stack), on_stack)
    registers = tuple(register for register, _ in in_registers)
    info = CallInfo(registers, (), None, convention.preserved_mask, shift, type_hash, is_tail=True)
    return dag.node(isd.TAIL_CALL, CHAIN, chain, dag.as_operand(callee), *values, attr=info)


def _set_aside(dag: DAG, chain: Node, on_stack: list[OnStack]) -> tuple[Node, list[OnStack]]:
    """The memory of a byval may be among the arguments that are about to be overwritten."""
    kept: list[OnStack] = []
    for offset, value, byval in on_stack:
        if byval and value.op == isd.FRAME_INDEX and value.attr.offset == offset:
            continue
        if byval:
            size = byval.byval_size or 0
            copy = dag.stack_temporary(size or 1, byval.byval_align)
            chain, value = copy_inline(dag, chain, copy, value, size, byval.byval_align) or chain, copy
        kept.append((offset, value, byval))
    return chain, kept


def _carry(
    dag: DAG, chain: Node, on_stack: list[OnStack], growth: int, convention: CallingConvention
) -> tuple[Node, list[OnStack], _InRegisters]:
    """Arguments below the caller's own would overwrite its frame, so they wait in spare registers.

    They are laid out in a buffer first. What belongs above goes on from there, a word at a time.
    """
    spare, word = convention.spare_registers, dag.pointer
    if growth > len(spare) * word.bytes:
        raise Unsupported(f"a tail call whose stack arguments grow by over {len(spare) * word.bytes} bytes")
    end = max(at + (byval.byval_size or 0 if byval else value.vt.bytes) for at, value, byval in on_stack)
    buffer = dag.stack_temporary(growth + max(end, 0) + word.bytes, dag.target.stack_align)
    chain = _store_all(dag, chain, [(dag.offset(buffer, growth + each[0]), each) for each in on_stack])
    words = {
        at: dag.load(word, chain, dag.offset(buffer, growth + at), Mem(word, word.bytes))
        for at in range(-growth, max(end, 0), word.bytes)
    }
    below = [value for at, value in words.items() if at < 0]
    carried = [(register, carry_in(dag, x, vt)) for (register, vt), x in zip(spare, below, strict=False)]
    return chain, [(at, value, None) for at, value in words.items() if at >= 0], carried


def _overwrite(dag: DAG, chain: Node, on_stack: list[OnStack]) -> Node:
    places = [
        fixed_object(dag, (byval.byval_size or 1) if byval else value.vt.bytes, offset)
        for offset, value, byval in on_stack
    ]
    return _store_all(dag, chain, list(zip(places, on_stack, strict=True)))


def _store_all(dag: DAG, chain: Node, arguments: list[tuple[Node, OnStack]]) -> Node:
    stores = []
    for address, (offset, value, byval) in arguments:
        align = common_alignment(dag.pointer.bytes, offset)
        if byval is None:
            stores.append(dag.store(chain, value, address, Mem(value.vt, align)))
        else:
            size, align = byval.byval_size or 0, min(align, byval.byval_align)
            stores.append(copy_inline(dag, chain, address, value, size, align) or chain)
    return dag.join(stores)
