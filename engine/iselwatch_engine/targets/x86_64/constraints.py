"""The constraints of inline assembly."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import ClassVar

from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Node
from iselwatch_engine.dag.types import VT, f32, f64, f80, i32, i64, integer, next_power_of_two, vector
from iselwatch_engine.mir.description import Register
from iselwatch_engine.target.assembly import Constraints

from .addresses import select_address
from .intrinsics import INTRINSICS

_LEGACY = ("ax", "cx", "dx", "bx", "si", "di", "bp", "sp")
#: Each general register's names, in 8, 16, 32 and 64 bits.
_GENERAL = [(name.replace("x", "") + "l", name, f"e{name}", f"r{name}") for name in _LEGACY]
_GENERAL += [(f"r{n}b", f"r{n}w", f"r{n}d", f"r{n}") for n in range(8, 16)]
_BY_NAME = {name: names for names in _GENERAL for name in names}
_BY_NAME |= {f"{letter}h": _BY_NAME[f"{letter}x"] for letter in "abcd"}
_STATE = {
    "flags": "eflags",
    "eflags": "eflags",
    "cc": "eflags",
    "dirflag": "df",
    "fpsr": "fpsw",
    "fpcr": "fpcw",
}
_CONDITION = re.compile(r"n?([abgl]e?|[ceopsz])")


def _general_type(vt: VT) -> VT:
    return integer(min(max(next_power_of_two(vt.bits), 8), 64))


def _vector_type(vt: VT) -> VT | None:
    return next((each for each in (f32, f64, vector(i64, 2)) if vt.bits <= each.bits), None)


class X86Constraints(Constraints):
    immediates: ClassVar = {
        "I": lambda signed, unsigned: unsigned < 32,
        "J": lambda signed, unsigned: unsigned < 64,
        "K": lambda signed, unsigned: -128 <= signed < 128,
        "L": lambda signed, unsigned: unsigned in (0xFF, 0xFFFF, 0xFFFFFFFF),
        "M": lambda signed, unsigned: unsigned < 4,
        "N": lambda signed, unsigned: unsigned < 256,
        "O": lambda signed, unsigned: unsigned < 128,
        "e": lambda signed, unsigned: -(1 << 31) <= signed < 1 << 31,
        "Z": lambda signed, unsigned: unsigned < 1 << 32,
    }
    symbols = frozenset({"Ws"})
    classes = frozenset({"r", "q", "l", "x", "v", "Yi", "Yt", "Y2", "f"})
    choices: ClassVar = {
        **{letter: [f"{letter}x"] for letter in "abcd"},
        "S": ["si"],
        "D": ["di"],
        "t": ["st"],
        "u": ["st(1)"],
        "Yz": ["xmm0"],
        "Q": _LEGACY[:4],
        "R": _LEGACY[:6],
    }
    pairs: ClassVar = {"A": ("ax", "dx")}
    intrinsics = INTRINSICS
    address_class = "gr64_nosp"

    def register_class(self, code: str, vt: VT) -> tuple[str, VT] | None:
        if code in "rql":
            return f"gr{_general_type(vt).bits}", _general_type(vt)
        held = f80 if code == "f" else _vector_type(vt)
        return (self.target.register_classes[held].name, held) if held else None

    def register(self, name: str, vt: VT | None) -> tuple[Register, VT] | None:
        if name in _BY_NAME:
            held = _general_type(vt or i64)
            fits = not vt or vt.bits <= 64
            return (Register(_BY_NAME[name][held.bytes.bit_length() - 1]), held) if fits else None
        if found := re.fullmatch(r"[xyz]mm(\d|1[0-5])", name):
            lanes = _vector_type(vt or f64)
            return (Register(f"xmm{found[1]}"), lanes) if lanes else None
        if found := re.fullmatch(r"st(?:\(([0-7])\))?", name):
            return Register(f"fp{found[1] or 0}"), f80
        is_other = name in _STATE or re.fullmatch(r"mm[0-7]", name)
        return (Register(_STATE.get(name, name)), i32) if is_other and vt is None else None

    def address(self, dag: DAG, address: Node) -> Sequence[Node]:
        return select_address(dag, address, None)

    def read_flag(self, condition: str, operand: int) -> str | None:
        if not _CONDITION.fullmatch(condition):
            return None
        byte, word = f"${{{operand}:b}}", f"${{{operand}:k}}"
        return f"set{condition} {byte}\n\t$(movzbl {byte}, {word}$|movzx {word}, {byte}$)"
