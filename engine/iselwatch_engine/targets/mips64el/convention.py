"""The N64 calling convention: eight slots, each an integer or a floating-point register, then the stack."""

from __future__ import annotations

from iselwatch_engine.dag import isd
from iselwatch_engine.dag.calls import fixed_object, live_in, load_passed
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Mem, Node
from iselwatch_engine.dag.types import VT, bf16, f16, f32, f64, f128, i32, i64, integer, is_power_of_two
from iselwatch_engine.ir.layout import align_to
from iselwatch_engine.mir.description import Register
from iselwatch_engine.target import Allocator, Assignment, CallingConvention, Layout, Location, Passing, Slot

# LLVM calls N64's a4 to a7 by their older names.
_ARGUMENTS = tuple(Register(f"{bank}{n}_64") for bank in "at" for n in range(4))
# Only words go on into the argument registers.
_RESULTS = (Register("v0_64"), Register("v1_64"), *_ARGUMENTS[:2])
_FLOAT_RESULTS = (Register("d0_64"), Register("d2_64"))
_FAST_INTEGERS = (*_ARGUMENTS, *(Register(f"{name}_64") for name in ("t4", "t5", "t6", "t7", "t8", "v1")))
_FAST_FLOATS = tuple(Register(f"d{number}_64") for number in range(20))
_POINTER = Mem(i64, 8)


def _float_register(vt: VT, number: int) -> Location:
    return Location(f32, Register(f"f{number}")) if vt is f32 else Location(f64, Register(f"d{number}_64"))


def _assign_byval(size: int, align: int, allocator: Allocator) -> Assignment:
    if align > 8 and allocator.taken(_ARGUMENTS) % 2:
        allocator.take(_ARGUMENTS)
    words = -(-size // 8)
    locations = [allocator.place(i64, _ARGUMENTS, 8) for _ in range(min(words, allocator.left(_ARGUMENTS)))]
    if rest := words - len(locations):
        locations.append(Location(i64, None, allocator.stack(8 * rest, 16 if align > 8 else 8)))
    return Assignment(locations, Passing.IN_WORDS)


class N64(CallingConvention):
    # In llc, these others are the same as C's.
    names = CallingConvention.names | {"swiftcc", "preserve_mostcc", "preserve_allcc"}
    preserved_mask = "csr_n64"
    returns_sret = True

    def travels_as(self, vt: VT) -> VT:
        return integer(vt.bits) if vt.is_vector else vt

    def passes_lanes(self, vt: VT) -> bool:
        return vt.is_vector and not (is_power_of_two(vt.bits) and vt.element.bits >= 8)

    def _slots(self, vt: VT) -> range:
        return range(self.parts(vt)[1])

    def _scalar(self, vt: VT) -> VT:
        """The type that decides between integer and floating-point registers."""
        return vt.element if self.passes_lanes(vt) else vt

    def assign_argument(self, slot: Slot, allocator: Allocator) -> Assignment:
        if slot.byval_size is not None:
            return _assign_byval(slot.byval_size, slot.byval_align, allocator)
        vt, locations = self._scalar(slot.vt), []
        for _ in self._slots(slot.vt):
            index = allocator.take(_ARGUMENTS)
            if index is None:
                locations.append(Location(vt if vt in (f32, f64) else i64, None, allocator.stack(8, 8)))
            elif vt in (f32, f64, f128) and not slot.is_variadic:
                locations.append(_float_register(vt, 12 + index))
            else:
                locations.append(Location(i64, _ARGUMENTS[index]))
        return Assignment(locations)

    def _has_no_register(self, result: Slot) -> bool:
        """llc returns these through memory."""
        vt = self._scalar(result.vt)
        if vt.is_vector:
            return vt.is_float and vt.bits == 32
        return vt is f16 and "msa" in self.target.features and not result.is_of_library

    def assign_result(self, slot: Slot, allocator: Allocator) -> Assignment:
        vt = self._scalar(slot.vt)
        if vt not in (f32, f64, f128):
            part, count = self.parts(slot.vt)
            is_word = part is i32 and (vt.bits == 32 if vt.is_vector else vt not in (f16, bf16))
            if self._has_no_register(slot) or (not is_word and allocator.taken(_RESULTS) + count > 2):
                return Assignment([], Passing.INDIRECT)
            return Assignment([allocator.place(i64, _RESULTS, 8) for _ in range(count)])
        locations = []
        # A struct of one long double, which front ends mark `inreg`, comes back in $f0 and $f1.
        step = 1 if vt is f128 and slot.is_inreg else 2
        for _ in self._slots(slot.vt):
            if (index := allocator.take(_FLOAT_RESULTS)) is not None:
                locations.append(_float_register(vt, step * index))
            elif vt is f128 and allocator.taken(_RESULTS) < 2:
                locations.append(allocator.place(i64, _RESULTS, 8))
            else:
                return Assignment([], Passing.INDIRECT)
        return Assignment(locations)

    def variadic_registers(self, named: Layout) -> list[tuple[Register, VT]]:
        return [(register, i64) for register in _ARGUMENTS[named.allocator.taken(_ARGUMENTS) :]]

    def save_varargs(self, dag: DAG, chain: Node, named: Layout) -> Node:
        """The unused registers go just below the stack arguments, so that one pointer walks them all."""
        unused = _ARGUMENTS[named.allocator.taken(_ARGUMENTS) :]
        area = fixed_object(dag, 8 * len(unused) or 8, named.allocator.stack_bytes - 8 * len(unused))
        dag.function.varargs = area.attr
        stores = [
            dag.store(chain, live_in(dag, register, i64), dag.offset(area, 8 * index), _POINTER)
            for index, register in enumerate(unused)
        ]
        return dag.join([chain, *stores])

    def va_start(self, dag: DAG, chain: Node, va_list: Node) -> Node:
        return dag.store(chain, dag.node(isd.FRAME_INDEX, i64, attr=dag.function.varargs), va_list, _POINTER)

    def va_arg(self, dag: DAG, chain: Node, va_list: Node, vt: VT) -> tuple[Node, Node]:
        cursor = dag.load(i64, chain, va_list, _POINTER)
        address = dag.binary(isd.AND, dag.offset(cursor, 15), -16) if vt.bits > 64 else cursor
        chain = dag.store(
            dag.result(cursor, 1), dag.offset(address, 8 * len(self._slots(vt))), va_list, _POINTER
        )
        return load_passed(dag, chain, address, vt, 8)


class Tail(N64):
    """llc's callers leave no more room than C's, so a call whose stack arguments grow stays a call."""

    promises_tail_calls = True


class Fast(N64):
    """`fastcc` counts integer and floating-point registers apart, and packs words on the stack."""

    def assign_argument(self, slot: Slot, allocator: Allocator) -> Assignment:
        if slot.byval_size is not None:
            offset = allocator.stack(align_to(max(slot.byval_size, 4), 4), max(slot.byval_align, 4))
            return Assignment([Location(i64, None, offset)], Passing.ON_STACK)
        part, count = self.parts(slot.vt)
        part = f64 if self._scalar(slot.vt) is f128 else part
        return Assignment([self._part(part, allocator) for _ in range(count)])

    def _part(self, part: VT, allocator: Allocator) -> Location:
        index = allocator.take(_FAST_FLOATS if part.is_float else _FAST_INTEGERS)
        if index is None:
            return Location(part, None, allocator.stack(part.bytes, part.bytes))
        return _float_register(part, index) if part.is_float else Location(i64, _FAST_INTEGERS[index])
