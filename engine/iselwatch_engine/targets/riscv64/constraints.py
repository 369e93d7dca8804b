"""The constraints of inline assembly."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Node
from iselwatch_engine.dag.types import VT, f32, f64, i64
from iselwatch_engine.mir.description import Register
from iselwatch_engine.target.assembly import Constraints

from .intrinsics import INTRINSICS


def _numbers(prefix: str, *runs: tuple[str, int, int]) -> dict[str, int]:
    """Each register's number, by that and by its name in the ABI."""
    names = [f"{stem}{n}" for stem, first, end in runs for n in range(first, end)]
    by_number = {f"{prefix}{n}": n for n in range(32)}
    return by_number | {name: n for n, name in enumerate(names, 32 - len(names))}


_GENERAL = _numbers("x", ("t", 0, 3), ("s", 0, 2), ("a", 0, 8), ("s", 2, 12), ("t", 3, 7))
_GENERAL |= {"zero": 0, "ra": 1, "sp": 2, "gp": 3, "tp": 4, "fp": 8}
_FLOATING = _numbers("f", ("ft", 0, 8), ("fs", 0, 2), ("fa", 0, 8), ("fs", 2, 12), ("ft", 8, 12))


class RISCVConstraints(Constraints):
    immediates: ClassVar = {
        "I": lambda signed, unsigned: -2048 <= signed < 2048,
        "J": lambda signed, unsigned: unsigned == 0,
        "K": lambda signed, unsigned: unsigned < 32,
    }
    symbols = frozenset("S")
    memories = frozenset("A")
    classes = frozenset("rf")
    choices: ClassVar = {"cr": [f"a{n}" for n in range(6)], "cf": [f"fa{n}" for n in range(6)]}
    intrinsics = INTRINSICS
    address_class = "gprnox0"

    def _floating_type(self, vt: VT | None) -> VT | None:
        legal = [each for each in (f32, f64) if each in self.target.register_classes]
        return next((each for each in legal if vt.bits <= each.bits), None) if vt else [None, *legal][-1]

    def register_class(self, code: str, vt: VT) -> tuple[str, VT] | None:
        if code == "r":
            return "gprnox0", i64
        held = self._floating_type(vt)
        return (f"fpr{held.bits}", held) if held else None

    def register(self, name: str, vt: VT | None) -> tuple[Register, VT] | None:
        if name in _GENERAL:
            return (Register(f"x{_GENERAL[name]}"), i64) if not vt or vt.bits <= 64 else None
        held = self._floating_type(vt) if name in _FLOATING else None
        return (Register(f"f{_FLOATING[name]}_{'f' if held is f32 else 'd'}"), held) if held else None

    def address(self, dag: DAG, address: Node) -> Sequence[Node]:
        return address, dag.target_constant(0)
