"""The LP64, LP64F and LP64D calling conventions."""

from __future__ import annotations

from iselwatch_engine.dag import isd
from iselwatch_engine.dag.calls import fixed_object, live_in, load_passed, va_arg_by_parts
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Mem, Node
from iselwatch_engine.dag.parts import carry_in
from iselwatch_engine.dag.types import VT, bf16, f16, f32, f64, i16, i32, i64
from iselwatch_engine.errors import TargetError
from iselwatch_engine.mir.description import Register
from iselwatch_engine.target import (
    Allocator,
    Assignment,
    CallingConvention,
    Layout,
    Location,
    Passing,
    Slot,
    Target,
)

_INTEGERS = tuple(Register(f"x{number}") for number in range(10, 18))
_FLOATS = {
    vt: tuple(Register(f"f{number}_{size}") for number in range(10, 18))
    for vt, size in ((f32, "f"), (f64, "d"))
}
#: For each ABI: the widest float that it passes in a float register, and what a call preserves.
_ABIS = {"lp64": (0, "csr_ilp32_lp64"), "lp64f": (32, "csr_ilp32f_lp64f"), "lp64d": (64, "csr_ilp32d_lp64d")}
_POINTER = Mem(i64, 8)


class RISCVConvention(CallingConvention):
    names = CallingConvention.names | {"swiftcc"}  # llc calls such a function as it would C's

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        possible = ["lp64", *(f"lp64{feature}" for feature in "fd" if feature in target.features)]
        abi = target.options.abi or possible[-1]
        if abi not in possible:
            raise TargetError(f"'{abi}' is not an ABI for these features; choose from {', '.join(possible)}")
        self.float_bits, self.preserved_mask = _ABIS[abi]

    def _is_of_bfloats(self, vt: VT) -> bool:
        """llc gives each lane of such a vector the place of a float."""
        return vt.is_vector and vt.element is bf16 and self.float_bits > 0

    def passes_lanes(self, vt: VT) -> bool:
        return self._is_of_bfloats(vt) or super().passes_lanes(vt)

    def pack(self, dag: DAG, value: Node, vt: VT) -> Node | None:
        """A 16-bit float is boxed as a NaN, but llc makes a float of a vector of one bfloat."""
        if self._is_of_bfloats(value.vt) and value.vt.lanes == 1:
            return carry_in(dag, dag.binary(isd.SHL, dag.resize(dag.bits_of(value), i32), 16), vt)
        if value.vt in (f16, bf16) and vt is f32:
            return dag.bitcast(dag.binary(isd.OR, dag.resize(dag.bits_of(value), i32), ~i16.mask), f32)
        return None

    def unpack(self, dag: DAG, piece: Node, vt: VT) -> Node | None:
        if self._is_of_bfloats(vt) and vt.lanes == 1:
            return carry_in(dag, dag.binary(isd.SRL, dag.bits_of(piece), 16), vt)
        return None

    def assign_argument(self, slot: Slot, allocator: Allocator) -> Assignment:
        (part, count), vt = self.parts(slot.vt), slot.vt
        if self._is_of_bfloats(vt):
            return Assignment([self._place(slot, part, allocator) for _ in range(count)])
        if slot.byval_size is not None or (count > 2 and part is i64):
            # In the copy of a vector, each lane has a word to itself.
            copy_type = vt.with_element(i64) if vt.is_vector and vt.element.bits < 64 else None
            return Assignment([allocator.place(i64, _INTEGERS, 8)], Passing.INDIRECT, copy_type)
        if count == 2 and part is i64 and vt.bits > 64:
            if slot.is_variadic and allocator.taken(_INTEGERS) % 2:
                allocator.take(_INTEGERS)
            if not allocator.left(_INTEGERS):
                allocator.stack(0, 16)
        return Assignment([self._place(slot, part, allocator) for _ in range(count)])

    def assign_result(self, slot: Slot, allocator: Allocator) -> Assignment:
        """Two parts at most come back in registers, whatever their kinds."""
        part, count = self.parts(slot.vt)
        if allocator.taken(_INTEGERS) + allocator.taken(_FLOATS[f64]) + count > 2:
            return Assignment([], Passing.INDIRECT)
        return Assignment([self._place(slot, part, allocator) for _ in range(count)])

    def _place(self, slot: Slot, part: VT, allocator: Allocator) -> Location:
        element = part if slot.vt.is_vector and not self._is_of_bfloats(slot.vt) else slot.vt.element
        in_float = element.is_float and element.bits <= self.float_bits and not slot.is_variadic
        index = allocator.take(_FLOATS[f64]) if in_float else None
        vt = f64 if element is f64 else f32
        return allocator.place(i64, _INTEGERS, 8) if index is None else Location(vt, _FLOATS[vt][index])

    def variadic_registers(self, named: Layout) -> list[tuple[Register, VT]]:
        return [(register, i64) for register in _INTEGERS[named.allocator.taken(_INTEGERS) :]]

    def save_varargs(self, dag: DAG, chain: Node, named: Layout) -> Node:
        """The unused registers go just below the stack arguments, so that one pointer can walk them all."""
        unused = _INTEGERS[named.allocator.taken(_INTEGERS) :]
        if not unused:
            dag.function.varargs = dag.function.new_fixed_object(8, named.allocator.stack_bytes)
            return chain
        size = 8 * len(unused)
        area = fixed_object(dag, size, -size)
        if size % 16:
            dag.function.new_fixed_object(8, -size - 8)
        dag.function.varargs = area.attr
        dag.function.target_info["varArgsSaveSize"] = size + size % 16
        values = [live_in(dag, register, i64) for register in unused]
        return dag.join(
            [dag.store(chain, value, dag.offset(area, 8 * i), _POINTER) for i, value in enumerate(values)]
        )

    def va_start(self, dag: DAG, chain: Node, va_list: Node) -> Node:
        return dag.store(chain, dag.node(isd.FRAME_INDEX, i64, attr=dag.function.varargs), va_list, _POINTER)

    def va_arg(self, dag: DAG, chain: Node, va_list: Node, vt: VT) -> tuple[Node, Node]:
        if vt.is_vector or vt.bits > 128:
            return va_arg_by_parts(
                dag, chain, va_list, vt, is_paired=self.parts(vt) == (i64, 2) and vt.bits > 64
            )
        size = 16 if vt.bits > 64 else 8
        address = cursor = dag.load(i64, chain, va_list, _POINTER)
        if size == 16:
            address = dag.binary(isd.AND, dag.offset(cursor, 15), -16)
        chain = dag.store(dag.result(cursor, 1), dag.offset(address, size), va_list, _POINTER)
        return load_passed(dag, chain, address, vt, size)
