"""Which types a target has registers for, and the step that brings any other type closer to them."""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum

from iselwatch_engine.dag.types import (
    CHAIN,
    GLUE,
    UNTYPED,
    VT,
    i1,
    integer,
    is_power_of_two,
    next_power_of_two,
)


class TypeAction(Enum):
    LEGAL = "Legal"
    PROMOTE = "PromoteInteger"  # i8 -> i32, v4i8 -> v4i16; the new high bits are undefined
    EXPAND = "ExpandInteger"  # i128 -> two i64
    SOFTEN = "SoftenFloat"  # f128 -> i128
    SCALARIZE = "ScalarizeVector"  # v1i32 -> i32
    SPLIT = "SplitVector"  # v8i32 -> two v4i32
    WIDEN = "WidenVector"  # v3f32 -> v4f32; the new lanes are undefined


class TypeTable:
    def __init__(self, legal: Iterable[VT], prefers_widening: bool) -> None:
        self.legal = frozenset({*legal, CHAIN, GLUE, UNTYPED})
        self._by_size = sorted(self.legal, key=lambda vt: (vt.bits, vt.name))
        self._integers = [vt for vt in self._by_size if vt.is_integer and not vt.is_vector]
        self._prefers_widening = prefers_widening
        self._steps: dict[VT, tuple[TypeAction, VT]] = {}
        self._registers: dict[VT, tuple[VT, int]] = {}

    @property
    def widest_integer(self) -> VT:
        return self._integers[-1]

    def step(self, vt: VT) -> tuple[TypeAction, VT]:
        """What to do with `vt`, and the type of the part or parts that result. It may be illegal too."""
        step = self._steps.get(vt)
        if step is None:
            step = self._steps[vt] = self._choose(vt)
        return step

    def registers(self, vt: VT) -> tuple[VT, int]:
        """The legal type that holds `vt` in the end, and how many of it."""
        found = self._registers.get(vt)
        if found is None:
            part, count = vt, 1
            while part not in self.legal:
                action, part = self.step(part)
                count *= 2 if action in (TypeAction.EXPAND, TypeAction.SPLIT) else 1
            found = self._registers[vt] = part, count
        return found

    def register_type(self, vt: VT) -> VT:
        return self.registers(vt)[0]

    def _choose(self, vt: VT) -> tuple[TypeAction, VT]:
        if vt in self.legal:
            return TypeAction.LEGAL, vt
        if vt.is_vector:
            return self._choose_for_vector(vt)
        if vt.is_float:
            return TypeAction.SOFTEN, integer(vt.bits)
        for wider in self._integers:
            if wider.bits > vt.bits:
                return TypeAction.PROMOTE, wider
        if is_power_of_two(vt.bits):
            return TypeAction.EXPAND, integer(vt.bits // 2)
        return TypeAction.PROMOTE, integer(next_power_of_two(vt.bits))

    def _choose_for_vector(self, vt: VT) -> tuple[TypeAction, VT]:
        if vt.lanes == 1:
            return TypeAction.SCALARIZE, vt.element
        if not is_power_of_two(vt.lanes):
            return TypeAction.WIDEN, vt.with_lanes(next_power_of_two(vt.lanes))
        larger = [other for other in self._by_size if other.is_vector and other.bits > vt.bits]
        widened = [(TypeAction.WIDEN, other) for other in larger if other.element is vt.element]
        promoted = [
            (TypeAction.PROMOTE, other)
            for other in larger
            if vt.is_integer and other.is_integer and other.lanes == vt.lanes
        ]
        choices = (
            widened + promoted if self._prefers_widening and vt.element is not i1 else promoted + widened
        )
        return choices[0] if choices else (TypeAction.SPLIT, vt.with_lanes(vt.lanes // 2))
