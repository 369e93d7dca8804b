"""Calls, returns and incoming arguments, as the target's convention places them."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from iselwatch_engine.dag import isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.locations import from_locations, to_locations
from iselwatch_engine.dag.memory import copy_inline
from iselwatch_engine.dag.node import Mem, Node, Symbol
from iselwatch_engine.dag.parts import (
    split_value,
)
from iselwatch_engine.dag.types import CHAIN, VT, common_alignment, i128, integer, next_power_of_two
from iselwatch_engine.errors import Unsupported
from iselwatch_engine.ir.layout import align_to
from iselwatch_engine.mir.description import Register
from iselwatch_engine.mir.inline_asm import BARRIER, quoted
from iselwatch_engine.target.convention import (
    Allocator,
    Assignment,
    CallInfo,
    CallingConvention,
    Layout,
    Location,
    Passing,
    Slot,
)

#: Given the registers that hold the arguments, the operands that name the callee.
Callee = Callable[[tuple[Register, ...]], Sequence[Node]]

#: An offset among the stack arguments, and a value; or the address of a byval, with its slot.
OnStack = tuple[int, Node, Slot | None]
_DIRECT = (isd.GLOBAL_ADDRESS, isd.EXTERNAL_SYMBOL)


def spill(dag: DAG, chain: Node, value: Node) -> tuple[Node, Node]:
    """Store `value` in a new stack object. Returns its address and the store."""
    align = min(next_power_of_two(value.vt.bytes), dag.target.stack_align)
    address = dag.stack_temporary(next_power_of_two(value.vt.bytes), align)
    return address, dag.store(chain, value, address, Mem(value.vt, align))


def copy_memory(dag: DAG, chain: Node, destination: Node, source: Node, size: int, align: int) -> Node:
    """A memcpy of known size: inline if that is short, and otherwise a call."""
    inline = copy_inline(dag, chain, destination, source, size, align, dag.target.inline_memory_stores)
    arguments = [destination, source, dag.constant(size, dag.pointer)]
    return inline or call_library(dag, "memcpy", arguments, (), chain=chain)[1]


def lower_call(
    dag: DAG,
    chain: Node,
    callee: Node | Callee,
    arguments: Sequence[Node],
    slots: tuple[Slot, ...],
    results: tuple[Slot, ...],
    is_variadic: bool = False,
    op: str = isd.CALL,
    convention: CallingConvention | None = None,
    type_hash: int | None = None,
) -> tuple[list[Node], Node]:
    """The results of a call, and the chain after it. The results must fit in registers."""
    convention = convention or dag.target.convention
    layout, returned = convention.arguments(slots), convention.results(results)
    if returned is None:
        raise Unsupported("a library call whose result does not fit in registers")
    chain, values, on_stack = pass_arguments(dag, chain, arguments, slots, layout)
    registers = layout.registers
    for register, value in convention.call_extras(dag, layout, is_variadic):
        registers += (register,)
        values.append(value)
    stack_bytes, popped = None, convention.popped_bytes(layout) if convention.pops_arguments else 0
    if layout.allocator.stack_bytes or popped:
        align = max(layout.allocator.stack_align, dag.target.stack_align)
        stack_bytes = popped or align_to(layout.allocator.stack_bytes, align)
        if align > dag.target.stack_align:
            dag.function.new_stack_object(1, align)  # so that llc aligns the stack pointer
        ready = computed_first(
            dag, chain, [*values, callee] if isinstance(callee, Node) else values, on_stack
        )
        chain = dag.node(isd.CALLSEQ_START, CHAIN, ready, attr=(stack_bytes, dag.next_id))
        if dag.function.has_landing_pads:
            # llc would turn the stores into pushes, and not tell the unwinder how much they have pushed.
            chain = dag.node(isd.INLINEASM, CHAIN, chain, attr=BARRIER)
        chain = _store_arguments(dag, chain, on_stack)
    if not isinstance(callee, Node):
        values[:0] = callee(registers)
    else:
        values.insert(
            0, dag.as_operand(callee) if callee.op in _DIRECT and not callee.attr.offset else callee
        )
    info = CallInfo(registers, returned.registers, stack_bytes, convention.preserved_mask, popped, type_hash)
    call = dag.multi(op, (*returned.types, CHAIN), chain, *values, attr=info)
    if not results:
        return [], call
    *pieces, chain = dag.results(call)
    values = []
    for slot, (locations, _, _) in zip(results, returned.assignments, strict=True):
        values.append(from_locations(dag, pieces[: len(locations)], slot))
        del pieces[: len(locations)]
    return values, chain


def pass_arguments(
    dag: DAG, chain: Node, arguments: Sequence[Node], slots: tuple[Slot, ...], layout: Layout
) -> tuple[Node, list[Node], list[OnStack]]:
    """The chain after any copies, a value for each of the layout's registers, and what goes on the stack."""
    values: list[Node] = []
    on_stack: list[OnStack] = []
    for value, slot, assignment in zip(arguments, slots, layout.assignments, strict=True):
        if layout.is_in_registers and value.vt is assignment.locations[0].vt:
            values.append(value)
        else:
            chain = _pass_argument(dag, chain, value, slot, assignment, values, on_stack)
    return chain, values, on_stack


def computed_first(dag: DAG, chain: Node, values: Sequence[Node], on_stack: Sequence[OnStack]) -> Node:
    """A chain that follows the computing of all operands. That may take calls, and calls cannot nest."""
    parts = (part for _, value, _ in on_stack for part in split_value(dag, value))
    return dag.join([chain, *filter(_is_computed, [*values, *parts])])


def _pass_argument(
    dag: DAG,
    chain: Node,
    value: Node,
    slot: Slot,
    assignment: Assignment,
    in_registers: list[Node],
    on_stack: list[OnStack],
) -> Node:
    """Add the parts of `value` to the two lists. Returns the chain after any copy."""
    locations, passing, copy_type = assignment
    if passing is Passing.ON_STACK:
        on_stack.append((locations[0].offset, value, slot))
    elif passing is Passing.IN_WORDS:
        for index, (vt, register, offset) in enumerate(locations):
            address, rest = dag.offset(value, index * vt.bytes), _byval_from(slot, index * vt.bytes)
            if register is None:
                on_stack.append((offset, address, rest))
                break
            word = Mem(integer(8 * min(vt.bytes, rest.byval_size or 0)), rest.byval_align, isd.ZERO_EXTEND)
            in_registers.append(dag.load(vt, chain, address, word))
            chain = dag.result(in_registers[-1], 1)
    else:
        if copy_type:
            value = dag.resize(dag.bitcast(value, value.vt.as_integer()), copy_type)
        if passing is Passing.INDIRECT:
            value, chain = _copy_for_callee(dag, chain, value, slot)
        for piece, location in zip(to_locations(dag, value, slot, locations), locations, strict=True):
            if location.register is None:
                on_stack.append((location.offset, piece, None))
            else:
                in_registers.append(piece)
    return chain


def _byval_from(slot: Slot, offset: int) -> Slot:
    """What is left of a byval after its first `offset` bytes."""
    align = common_alignment(slot.byval_align, offset)
    return slot._replace(byval_size=(slot.byval_size or 0) - offset, byval_align=align)


def _is_computed(value: Node) -> bool:
    return bool(value.ops) or value.op == isd.GLOBAL_TLS_ADDRESS


def _copy_for_callee(dag: DAG, chain: Node, value: Node, slot: Slot) -> tuple[Node, Node]:
    if slot.byval_size is None:
        return spill(dag, chain, value)
    copy = dag.stack_temporary(slot.byval_size, slot.byval_align)
    return copy, copy_memory(dag, chain, copy, value, slot.byval_size, slot.byval_align)


def _store_arguments(dag: DAG, chain: Node, arguments: list[OnStack]) -> Node:
    stack = dag.multi(isd.COPY_FROM_REG, (dag.pointer, CHAIN), chain, attr=dag.target.stack_pointer)
    stores = [chain := dag.result(stack, 1)]
    for offset, value, byval in arguments:
        address = dag.offset(stack, offset)
        align = common_alignment(dag.target.stack_align, offset)
        if byval is None:
            stores.append(dag.store(chain, value, address, Mem(value.vt, align)))
        else:
            size = byval.byval_size or 0
            stores.append(
                copy_inline(dag, chain, address, value, size, min(align, byval.byval_align)) or chain
            )
    return dag.join(stores)


def call_library(
    dag: DAG,
    name: str,
    arguments: Sequence[Node],
    results: Sequence[VT],
    is_signed: bool = False,
    chain: Node | None = None,
) -> tuple[list[Node], Node]:
    """A call into the run-time library. Without a chain it is a pure function, to be scheduled anywhere."""
    extension = dag.target.libcall_extension
    slots = tuple(
        Slot(x.vt, extension(x.vt, is_signed)) if x.vt.is_integer else Slot(x.vt) for x in arguments
    )
    returned = tuple(Slot(vt, is_of_library=True) for vt in results)
    return call_any(dag, chain or dag.entry, dag.external_symbol(name), arguments, slots, returned)


def call_any(
    dag: DAG,
    chain: Node,
    callee: Node,
    arguments: Sequence[Node],
    slots: tuple[Slot, ...],
    results: tuple[Slot, ...],
    is_variadic: bool = False,
    convention: CallingConvention | None = None,
    type_hash: int | None = None,
) -> tuple[list[Node], Node]:
    """As `lower_call`, but results that do not fit in registers come back through memory."""
    how = is_variadic, isd.CALL, convention, type_hash
    if (convention or dag.target.convention).results(results) is not None:
        return lower_call(dag, chain, callee, arguments, slots, results, *how)
    places, size = result_memory(dag, results)
    buffer = dag.stack_temporary(size, max(mem.align for _, mem in places))
    slots = (Slot(dag.pointer, is_sret=True), *slots)
    _, chain = lower_call(dag, chain, callee, [buffer, *arguments], slots, (), *how)
    loads = [dag.load(mem.vt, chain, dag.offset(buffer, offset), mem) for offset, mem in places]
    return loads, dag.join([dag.result(load, 1) for load in loads])


def result_memory(dag: DAG, results: Sequence[Slot]) -> tuple[list[tuple[int, Mem]], int]:
    """Where each result lies when they are returned through memory, and the size of that memory."""
    places, size = [], 0
    for slot in results:
        align = min(next_power_of_two(slot.vt.bytes), dag.target.stack_align)
        offset = align_to(size, align) if slot.offset is None else slot.offset
        places.append((offset, Mem(slot.vt, common_alignment(align, offset))))
        size = max(size, offset + next_power_of_two(slot.vt.bytes))
    return places, size


def lower_return(
    dag: DAG, chain: Node, values: Sequence[Node], slots: tuple[Slot, ...], convention: CallingConvention
) -> Node:
    layout = convention.results(slots)
    assert layout is not None
    pieces, registers = [], []
    for value, slot, (locations, _, _) in zip(values, slots, layout.assignments, strict=True):
        pieces += to_locations(dag, value, slot, locations)
        registers += [location.register for location in locations]
    return dag.node(isd.RETURN, CHAIN, chain, *pieces, attr=tuple(registers))


def live_in(dag: DAG, register: Register, vt: VT) -> Node:
    """What `register` held on entry to the function."""
    virtual = dag.function.live_in(register, dag.target.register_classes[vt])
    return dag.node(isd.COPY_FROM_REG, vt, attr=virtual)


def fixed_object(dag: DAG, size: int, offset: int) -> Node:
    """The address `offset` bytes above the stack pointer on entry."""
    return dag.node(isd.FRAME_INDEX, dag.pointer, attr=dag.function.new_fixed_object(size, offset))


def receive_argument(dag: DAG, chain: Node, slot: Slot, assignment: Assignment) -> tuple[Node, Node]:
    """The argument's value, and the chain after which it may be used."""
    if assignment.passing is not Passing.IN_WORDS:
        return _received(dag, slot, assignment), chain
    word = dag.pointer.bytes
    size = align_to(slot.byval_size or 1, word)
    copy = dag.stack_temporary(size, max(slot.byval_align, word))
    for index, (vt, register, offset) in enumerate(assignment.locations):
        address, rest = dag.offset(copy, index * word), size - index * word
        if register is None:
            chain = copy_memory(dag, chain, address, fixed_object(dag, rest, offset), rest, word)
        else:
            chain = dag.store(chain, live_in(dag, register, vt), address, Mem(vt, word))
    return copy, chain


def _piece(dag: DAG, location: Location) -> Node:
    vt, register, offset = location
    if register:
        return live_in(dag, register, vt)
    align = common_alignment(min(vt.bytes, dag.target.stack_align), offset)
    dag.argument_loads.append(dag.load(vt, dag.entry, fixed_object(dag, vt.bytes, offset), Mem(vt, align)))
    return dag.argument_loads[-1]


def incoming_address(dag: DAG, assignment: Assignment) -> Node:
    """Where the caller has put its copy of an INDIRECT argument."""
    return _piece(dag, assignment.locations[0])


def load_passed(dag: DAG, chain: Node, address: Node, vt: VT, align: int) -> tuple[Node, Node]:
    """A value and the chain. Unlike a store, a caller may leave anything above an integer of odd width."""
    whole = vt if vt.is_vector or vt.is_float else integer(8 * vt.bytes)
    value = dag.load(whole, chain, address, Mem(whole, align))
    return dag.resize(value, vt), dag.result(value, 1)


def _received(dag: DAG, slot: Slot, assignment: Assignment) -> Node:
    locations, passing, copy_type = assignment
    if passing is Passing.ON_STACK:
        return fixed_object(dag, slot.byval_size or 1, locations[0].offset)
    if passing is Passing.DIRECT:
        return from_locations(dag, [_piece(dag, location) for location in locations], slot)
    address = incoming_address(dag, assignment)
    if slot.byval_size is not None:
        return address
    vt = copy_type or slot.vt
    copy, chain = load_passed(
        dag, dag.entry, address, vt, min(next_power_of_two(vt.bytes), dag.pointer.bytes)
    )
    dag.argument_loads.append(chain.ops[0])
    return dag.bitcast(dag.resize(copy, slot.vt.as_integer()), slot.vt) if copy_type else copy


def va_arg_by_parts(
    dag: DAG, chain: Node, va_list: Node, vt: VT, is_paired: bool = False
) -> tuple[Node, Node]:
    """A variable argument that was passed in several parts, in a wider one, or by its address.

    If it `is_paired`, its first words were aligned as those of an i128 are.
    """
    convention, slot = dag.target.convention, Slot(vt, is_variadic=True)
    locations, passing, copy_type = convention.assign_argument(slot, Allocator())
    pieces: list[Node] = []
    if is_paired:
        pair, chain = convention.va_arg(dag, chain, va_list, i128)
        pieces = split_value(dag, pair)
    for location in locations[len(pieces) :]:
        piece, chain = convention.va_arg(dag, chain, va_list, location.vt)
        pieces.append(piece)
    if passing is Passing.DIRECT:
        return from_locations(dag, pieces, slot), chain
    copy, chain = load_passed(dag, chain, pieces[0], copy_type or vt, 1)
    return dag.bitcast(dag.resize(copy, vt.as_integer()), vt) if copy_type else copy, chain


def local_routine(dag: DAG, name: str, lines: Sequence[str]) -> Node:
    """The symbol of a few instructions that the module gets once, as assembly."""
    text = "\n".join([".pushsection .text", ".p2align 2", f".L{name}:", *lines, ".popsection"])
    dag.function.declarations[name] = f"module asm {quoted(text)}"
    return dag.node(isd.TARGET_EXTERNAL_SYMBOL, dag.pointer, attr=Symbol(f"&.L{name}"))
