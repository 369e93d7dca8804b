"""Conventions other than C's. Of these, llc can define only `fastcc` and `preserve_mostcc`."""

from __future__ import annotations

from iselwatch_engine.dag.types import VT, bf16, f16, f32, f64, i64
from iselwatch_engine.mir.description import Register
from iselwatch_engine.target import Allocator, Assignment, Location, Passing, Slot, Target

from .convention import RISCVConvention

_FAST_INTEGERS = tuple(Register(f"x{number}") for number in (*range(10, 18), *range(28, 32)))
_FAST_FLOATS = {
    vt: tuple(Register(f"f{number}_{size}") for number in (*range(10, 18), *range(8), *range(28, 32)))
    for vt, size in ((f32, "f"), (f64, "d"))
}
# A call through the PLT may overwrite t1, t2 and t3.
_SAVED_INTEGERS = [(Register(f"x{number}"),) for number in (1, 5, *range(8, 28), 29, 30, 31)]
_C_SAVED_FLOATS = (8, 9, *range(18, 28))


class Fast(RISCVConvention):
    """`fastcc` uses the temporary registers too, and passes no value by its address."""

    def assign_argument(self, slot: Slot, allocator: Allocator) -> Assignment:
        if slot.byval_size is not None:
            return Assignment([allocator.place(i64, _FAST_INTEGERS, 8)], Passing.INDIRECT)
        part, count = self.parts(slot.vt)
        if (slot.vt in (f16, bf16) and self.float_bits) or self._is_of_bfloats(slot.vt):
            part = f32
        return Assignment([self._part(part, allocator) for _ in range(count)])

    def _part(self, part: VT, allocator: Allocator) -> Location:
        if not part.is_float:
            return allocator.place(i64, _FAST_INTEGERS, 8)
        index = allocator.take(_FAST_FLOATS[f64])
        if index is None:
            return Location(part, None, allocator.stack(part.bytes, part.bytes))
        return Location(part, _FAST_FLOATS[part][index])


class Tail(RISCVConvention):
    """MIR cannot say that a callee pops, so every caller leaves room for most calls that may follow."""

    promises_tail_calls = True
    least_stack_bytes = 256

    def assign_argument(self, slot: Slot, allocator: Allocator) -> Assignment:
        """As in C, but for what that passes by the address of a copy, which would lie in the frame."""
        part, count = self.parts(slot.vt)
        if count > 2:
            return Assignment([self._place(slot, part, allocator) for _ in range(count)])
        return super().assign_argument(slot, allocator)


class PreserveMost(RISCVConvention):
    saved_floats: tuple[int, ...] = _C_SAVED_FLOATS

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        sizes = {0: "", 32: "f", 64: "df"}[self.float_bits]
        floats = [[Register(f"f{number}_{size}") for size in sizes] for number in self.saved_floats]
        self.saved_registers = [*_SAVED_INTEGERS, *filter(None, floats)]


class PreserveAll(PreserveMost):
    saved_floats = tuple(range(32))


CONVENTIONS = {
    "fastcc": Fast,
    "tailcc": Tail,
    "swifttailcc": Tail,
    "preserve_mostcc": PreserveMost,
    "preserve_allcc": PreserveAll,
}
