"""The constraints of inline assembly."""

from __future__ import annotations

import re
from typing import ClassVar

from iselwatch_engine.dag.types import VT, f16, f32, f64, i32, i64, vector
from iselwatch_engine.mir.description import Register
from iselwatch_engine.target.assembly import Constraints

from .intrinsics import INTRINSICS
from .operands import encode_logical, fits_arithmetic

_ALIASES = {"fp": "x29", "lr": "x30"}
_CONDITION = re.compile("eq|ne|hs|cs|lo|cc|mi|pl|vs|vc|hi|ls|ge|lt|gt|le")


def _is_one_move(value: int, bits: int) -> bool:
    inverse = ~value & (1 << bits) - 1
    is_one_piece = any(x & 0xFFFF << at == x for x in (value, inverse) for at in range(0, bits, 16))
    return value >> bits == 0 and (is_one_piece or encode_logical(value, bits) is not None)


def _floating_type(vt: VT) -> VT | None:
    return next((each for each in (f16, f32, f64, vector(i64, 2)) if vt.bits <= each.bits), None)


class AArch64Constraints(Constraints):
    immediates: ClassVar = {
        "I": lambda signed, unsigned: fits_arithmetic(unsigned),
        "J": lambda signed, unsigned: signed <= 0 and fits_arithmetic(-signed),
        "K": lambda signed, unsigned: unsigned < 1 << 32 and encode_logical(unsigned, 32) is not None,
        "L": lambda signed, unsigned: encode_logical(unsigned, 64) is not None,
        "M": lambda signed, unsigned: _is_one_move(unsigned, 32),
        "N": lambda signed, unsigned: _is_one_move(unsigned, 64),
        **dict.fromkeys("YZz", lambda signed, unsigned: unsigned == 0),
    }
    symbols = frozenset("S")
    memories = frozenset("Q")
    classes = frozenset("rw")
    choices: ClassVar = {"x": [f"v{n}" for n in range(16)], "y": [f"v{n}" for n in range(8)]}
    intrinsics = INTRINSICS
    address_class = "gpr64common"

    def register_class(self, code: str, vt: VT) -> tuple[str, VT] | None:
        if code == "r":
            return ("gpr32common", i32) if vt.bits <= 32 else ("gpr64common", i64)
        held = _floating_type(vt)
        return (f"fpr{held.bits}", held) if held else None

    def register(self, name: str, vt: VT | None) -> tuple[Register, VT] | None:
        if name in ("cc", "nzcv"):
            return None if vt else (Register("nzcv"), i32)
        if name == "sp":
            return Register("sp"), i64
        found = re.fullmatch(r"([wxrvqdshb])([12]?\d|3[01])", _ALIASES.get(name, name))
        if not found:
            return None
        if found[1] not in "wxr":
            held = _floating_type(vt or vector(i64, 2))
            return (Register("hsdq"[held.bytes.bit_length() - 2] + found[2]), held) if held else None
        if found[2] == "31" or (vt and vt.bits > 64):
            return None
        if vt and vt.bits <= 32:
            return Register(f"w{found[2]}"), i32
        return Register({"29": "fp", "30": "lr"}.get(found[2], f"x{found[2]}")), i64

    def read_flag(self, condition: str, operand: int) -> str | None:
        return f"cset ${{{operand}:w}}, {condition}" if _CONDITION.fullmatch(condition) else None
