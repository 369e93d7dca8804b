"""The procedure call standard, AAPCS64."""

from __future__ import annotations

from typing import NamedTuple

from iselwatch_engine.dag import condcodes as cc
from iselwatch_engine.dag import isd
from iselwatch_engine.dag.calls import fixed_object, live_in, load_passed, local_routine, va_arg_by_parts
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Mem, Node
from iselwatch_engine.dag.types import (
    VT,
    bf16,
    f16,
    f32,
    f64,
    f128,
    i1,
    i8,
    i16,
    i32,
    i64,
)
from iselwatch_engine.ir.layout import align_to
from iselwatch_engine.mir.description import Register
from iselwatch_engine.target import Allocator, Assignment, CallingConvention, Layout, Location, Passing, Slot

from .registers import X8, D, H, Q, S, W, X

_NARROW = {i1: i8, i8: i8, i16: i16}
_GENERAL = {32: W, 64: X}
_FLOATING = {16: H, 32: S, 64: D, 128: Q}


class _VaList(NamedTuple):
    """What `va_start` needs: the bytes of named stack arguments, and each save area with its size."""

    stack_bytes: int
    general: tuple[Node, int]
    floating: tuple[Node, int]


class AAPCS(CallingConvention):
    # A function of the last three saves more, which llc sees to. Its callers need not count on that.
    names = CallingConvention.names | {"swiftcc", "preserve_mostcc", "preserve_allcc", "aarch64_vector_pcs"}
    preserved_mask = "csr_aarch64_aapcs"
    va_list_bytes = 32

    def travels_as(self, vt: VT) -> VT:
        return vt.with_element(f16) if vt.is_vector and vt.element is bf16 else vt

    def _parts(self, vt: VT) -> tuple[VT, int]:
        part, count = self.parts(vt)
        # These have no class of their own, but still travel in the floating-point registers.
        if (vt.is_float or (vt.is_vector and vt.lanes == 1 and vt.bits > 1)) and count == 1:
            return {i32: f32, i64: f64}.get(part, part), 1
        if vt.element is i64 and self.passes_lanes(vt):  # each as a vector of one
            return f64, count
        return part, count

    def assign_argument(self, slot: Slot, allocator: Allocator) -> Assignment:
        return self._assign(slot, allocator, aligns_pairs=True)

    def assign_result(self, slot: Slot, allocator: Allocator) -> Assignment:
        return self._assign(slot, allocator, aligns_pairs=False)

    def _assign(self, slot: Slot, allocator: Allocator, *, aligns_pairs: bool) -> Assignment:
        if slot.is_sret:
            return Assignment([Location(i64, X8)])
        if slot.byval_size is not None:
            offset = allocator.stack(align_to(slot.byval_size, 8), max(slot.byval_align, 8))
            return Assignment([Location(i64, None, offset)], Passing.ON_STACK)
        part, count = self._parts(slot.vt)
        is_general = part.is_integer and not part.is_vector
        bank, names = (X, _GENERAL[part.bits]) if is_general else (Q, _FLOATING[part.bits])
        is_pair = part is i64 and count > 1
        if part is i32:  # llc keeps no array of these together
            slot = slot._replace(member=0, members=0)
        if slot.member == 0:
            if is_pair and aligns_pairs and allocator.taken(bank) % 2:
                allocator.take(bank)
            # Front ends pass small structs as arrays, which are not divided between registers and stack.
            if allocator.left(bank) < count * slot.members:
                allocator.exhaust(bank)
        locations = []
        for position in range(count):
            index = allocator.take(bank)
            if index is not None:
                locations.append(Location(part, names[index]))
                continue
            align = part.bytes
            if position == 0 and slot.member == 0:
                align = 16 if is_pair else max(align, 8, min(slot.stack_align, 16))
            size = part.bytes if slot.members else max(part.bytes, 8)
            # Whatever its attributes, a narrow integer is not extended in its slot.
            stored = _NARROW.get(slot.vt.element if self.passes_lanes(slot.vt) else slot.vt, part)
            locations.append(Location(stored, None, allocator.stack(size, align)))
        return Assignment(locations)

    def variadic_registers(self, named: Layout) -> list[tuple[Register, VT]]:
        unused = [(x, vt) for bank, vt in ((X, i64), (Q, f128)) for x in bank[named.allocator.taken(bank) :]]
        return unused if X8 in named.registers else [*unused, (X8, i64)]

    def save_varargs(self, dag: DAG, chain: Node, named: Layout) -> Node:
        stores, areas = [chain], []
        for bank, vt in ((X, i64), (Q, f128)):
            left = bank[named.allocator.taken(bank) :]
            area = dag.stack_temporary(max(len(left), 1) * vt.bytes, vt.bytes)
            for index, register in enumerate(left):
                address = dag.offset(area, index * vt.bytes)
                stores.append(dag.store(chain, live_in(dag, register, vt), address, Mem(vt, vt.bytes)))
            areas.append((area, len(left) * vt.bytes))
        dag.function.varargs = _VaList(align_to(named.allocator.stack_bytes, 8), *areas)
        return dag.join(stores)

    def va_start(self, dag: DAG, chain: Node, va_list: Node) -> Node:
        stack_bytes, *areas = dag.function.varargs
        # The next stack argument, the end of each save area, and minus what is left in each.
        fields = [fixed_object(dag, 8, stack_bytes)]
        fields += [dag.offset(dag.node(area.op, i64, attr=area.attr), size) for area, size in areas]
        fields += [dag.constant(-size, i32) for _, size in areas]
        return dag.join(
            [
                dag.store(chain, value, dag.offset(va_list, offset), Mem(value.vt, value.vt.bytes))
                for offset, value in zip((0, 8, 16, 24, 28), fields, strict=True)
            ]
        )

    def va_arg(self, dag: DAG, chain: Node, va_list: Node, vt: VT) -> tuple[Node, Node]:
        part, count = self._parts(vt)
        is_general = part.is_integer and not part.is_vector
        if count > 2 or (vt.is_vector and (part is not vt or count > 1)):
            return va_arg_by_parts(dag, chain, va_list, vt, is_paired=part is i64 and count > 1)
        size = 16 if vt.bits > 64 else 8
        fields = ((i64, 0), (i64, 8), (i32, 24)) if is_general else ((i64, 0), (i64, 16), (i32, 28))
        loads = [
            dag.load(type_, chain, dag.offset(va_list, at), Mem(type_, type_.bytes)) for type_, at in fields
        ]
        stack, top, offset = loads
        offset, on_stack = (dag.binary(isd.AND, dag.offset(x, size - 1), -size) for x in (offset, stack))
        following = dag.offset(offset, size if is_general else 16)
        is_saved = dag.setcc(following, 0, cc.LE)
        address = dag.select(
            is_saved, dag.binary(isd.ADD, top, dag.resize(offset, i64, isd.SIGN_EXTEND)), on_stack
        )
        chain = dag.join([dag.result(load, 1) for load in loads])
        chain = dag.store(chain, following, loads[2].ops[1], Mem(i32, 4))
        chain = dag.store(
            chain, dag.select(is_saved, stack, dag.offset(on_stack, size)), va_list, Mem(i64, 8)
        )
        return load_passed(dag, chain, address, vt, size)


class Tail(AAPCS):
    promises_tail_calls = pops_arguments = True
    spare_registers = tuple((Register(f"d{number}"), f64) for number in range(16, 32))

    def popped_bytes(self, arguments: Layout) -> int:
        return align_to(arguments.allocator.stack_bytes, 16)

    def growing_jump(self, dag: DAG, size: int) -> Node:
        stores = [f"stp d{16 + index}, d{17 + index}, [sp, #{8 * index}]" for index in range(0, size // 8, 2)]
        return local_routine(dag, f"tailcc.grow{size}", [f"sub sp, sp, #{size}", *stores, "br x17"])


class SwiftTail(Tail):
    preserved_mask = "csr_aarch64_aapcs_swifttail"
