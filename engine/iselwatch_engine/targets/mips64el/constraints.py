"""The constraints of inline assembly."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import ClassVar

from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Node
from iselwatch_engine.dag.types import VT, f32, f64, i32, i64, vector
from iselwatch_engine.mir.description import Register
from iselwatch_engine.target.assembly import Constraints

from .intrinsics import INTRINSICS

#: LLVM's names, by number.
_GENERAL = ["zero", "at", "v0", "v1"]
_GENERAL += [f"{bank}{n}" for bank, count in (("a", 4), ("t", 8), ("s", 8)) for n in range(count)]
_GENERAL += ["t8", "t9", "k0", "k1", "gp", "sp", "fp", "ra"]


class MipsConstraints(Constraints):
    immediates: ClassVar = {
        "I": lambda signed, unsigned: -0x8000 <= signed < 0x8000,
        "J": lambda signed, unsigned: unsigned == 0,
        "K": lambda signed, unsigned: unsigned < 0x10000,
        "L": lambda signed, unsigned: -(1 << 31) <= signed < 1 << 31 and signed & 0xFFFF == 0,
        "N": lambda signed, unsigned: -0xFFFF <= signed < 0,
        "O": lambda signed, unsigned: -0x4000 <= signed < 0x4000,
        "P": lambda signed, unsigned: 0 < signed <= 0xFFFF,
    }
    memories = frozenset({"R", "ZC"})
    classes = frozenset("rdyf")
    choices: ClassVar = {"c": ["$25"]}
    intrinsics = INTRINSICS
    address_class = "gpr64"

    def _floating_type(self, vt: VT) -> VT | None:
        legal = (each for each in (f32, f64, vector(i64, 2)) if each in self.target.register_classes)
        return next((each for each in legal if vt.bits <= each.bits), None)

    def register_class(self, code: str, vt: VT) -> tuple[str, VT] | None:
        held = self._floating_type(vt) if code == "f" else i32 if vt.bits <= 32 else i64
        return (self.target.register_classes[held].name, held) if held else None

    def register(self, name: str, vt: VT | None) -> tuple[Register, VT] | None:
        if name in ("hi", "lo"):
            return None if vt else (Register(f"{name}0_64"), i64)
        if name[1:] in _GENERAL[-4:]:
            name = f"${_GENERAL.index(name[1:])}"
        found = re.fullmatch(r"\$([fw]?)([12]?\d|3[01])", name)
        if not found:
            return None
        number = int(found[2])
        if found[1]:
            held = self._floating_type(vt or (f64 if found[1] == "f" else vector(i64, 2)))
            return (
                (Register({32: "f{}", 64: "d{}_64", 128: "w{}"}[held.bits].format(number)), held)
                if held
                else None
            )
        if vt and vt.bits <= 32:
            return Register(_GENERAL[number]), i32
        return (Register(f"{_GENERAL[number]}_64"), i64) if not vt or vt.bits <= 64 else None

    def address(self, dag: DAG, address: Node) -> Sequence[Node]:
        return address, dag.target_constant(0)
