"""What the integer operations compute. Operands are unsigned; the caller cuts the result to its width."""

from __future__ import annotations

import operator
from collections.abc import Callable

from iselwatch_engine.dag import condcodes as cc
from iselwatch_engine.dag import isd
from iselwatch_engine.dag.types import signed


def _quotient(a: int, b: int) -> int:
    """Division that rounds towards zero."""
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def clamp(value: int, bits: int, is_signed: bool) -> int:
    if is_signed:
        return max(-(1 << bits - 1), min(value, (1 << bits - 1) - 1))
    return max(0, min(value, (1 << bits) - 1))


def _trailing_zeros(n: int, a: int) -> int:
    return (a & -a).bit_length() - 1 if a else n


#: Each takes the width, then the operands. None means that the result is undefined.
INTEGER_OPERATIONS: dict[str, Callable[..., int | None]] = {
    isd.ADD: lambda n, a, b: a + b,
    isd.SUB: lambda n, a, b: a - b,
    isd.MUL: lambda n, a, b: a * b,
    isd.UDIV: lambda n, a, b: a // b if b else None,
    isd.UREM: lambda n, a, b: a % b if b else None,
    isd.SDIV: lambda n, a, b: _quotient(signed(a, n), signed(b, n)) if b else None,
    isd.SREM: lambda n, a, b: a - _quotient(signed(a, n), signed(b, n)) * b if b else None,
    isd.MULHU: lambda n, a, b: a * b >> n,
    isd.MULHS: lambda n, a, b: signed(a, n) * signed(b, n) >> n,
    isd.AND: lambda n, a, b: a & b,
    isd.OR: lambda n, a, b: a | b,
    isd.XOR: lambda n, a, b: a ^ b,
    isd.SHL: lambda n, a, b: a << b if b < n else None,
    isd.SRL: lambda n, a, b: a >> b if b < n else None,
    isd.SRA: lambda n, a, b: signed(a, n) >> b if b < n else None,
    isd.ROTL: lambda n, a, b: (a << n | a) << b % n >> n,
    isd.ROTR: lambda n, a, b: (a << n | a) >> b % n,
    isd.FSHL: lambda n, a, b, c: (a << n | b) << c % n >> n,
    isd.FSHR: lambda n, a, b, c: (a << n | b) >> c % n,
    isd.SMIN: lambda n, a, b: min(signed(a, n), signed(b, n)),
    isd.SMAX: lambda n, a, b: max(signed(a, n), signed(b, n)),
    isd.UMIN: lambda n, a, b: min(a, b),
    isd.UMAX: lambda n, a, b: max(a, b),
    isd.ABS: lambda n, a: abs(signed(a, n)),
    isd.SADDSAT: lambda n, a, b: clamp(signed(a, n) + signed(b, n), n, True),
    isd.SSUBSAT: lambda n, a, b: clamp(signed(a, n) - signed(b, n), n, True),
    isd.UADDSAT: lambda n, a, b: clamp(a + b, n, False),
    isd.USUBSAT: lambda n, a, b: clamp(a - b, n, False),
    isd.SSHLSAT: lambda n, a, b: clamp(signed(a, n) << b, n, True) if b < n else None,
    isd.USHLSAT: lambda n, a, b: clamp(a << b, n, False) if b < n else None,
    isd.CTPOP: lambda n, a: a.bit_count(),
    isd.CTLZ: lambda n, a: n - a.bit_length(),
    isd.CTTZ: _trailing_zeros,
    isd.CTLZ_ZERO_UNDEF: lambda n, a: n - a.bit_length() if a else None,
    isd.CTTZ_ZERO_UNDEF: lambda n, a: _trailing_zeros(n, a) if a else None,
    isd.BSWAP: lambda n, a: int.from_bytes(a.to_bytes(n // 8, "little"), "big"),
    isd.BITREVERSE: lambda n, a: int(f"{a:0{n}b}"[::-1], 2),
}

RELATIONS: dict[str, Callable[[float, float], bool]] = {
    "eq": operator.eq, "ne": operator.ne, "lt": operator.lt, "le": operator.le,
    "gt": operator.gt, "ge": operator.ge
}  # fmt: skip


def compare_integers(code: str, bits: int, a: int, b: int) -> bool:
    if code in cc.SIGNED:
        a, b = signed(a, bits), signed(b, bits)
    return RELATIONS[code[-2:]](a, b)


def compare_floats(code: str, a: float, b: float) -> bool:
    if a != a or b != b:
        return code.startswith("setu")
    return code == cc.ORDERED or (code != cc.UNORDERED and RELATIONS[code[-2:]](a, b))
