"""Floating-point constants, as bit patterns."""

from __future__ import annotations

import math
import struct
from fractions import Fraction

from iselwatch_engine.dag.types import VT, bf16, f16, f32, f64, f80, f128, ppcf128

#: Bits of the significand, the hidden one included.
PRECISION = {f16: 11, bf16: 8, f32: 24, f64: 53, f80: 64, f128: 113}
_FORMATS = {f16: "<e", f32: "<f", f64: "<d"}


def to_bits(value: float | Fraction, vt: VT) -> int:
    """The nearest number of type `vt`, ties to even. An int or a Fraction is rounded only once."""
    if vt is ppcf128:  # its second double stays zero
        return to_bits(value, f64)
    if vt is not f80:
        return _encode(value, vt.bits, PRECISION[vt] - 1)
    # The x87 format stores the leading bit that the others hide.
    head, fraction = divmod(_encode(value, 79, 63), 1 << 63)
    return head << 64 | bool(head & 0x7FFF) << 63 | fraction


def _encode(value: float | Fraction, bits: int, fraction_bits: int) -> int:
    infinity = (1 << bits - 1) - (1 << fraction_bits)
    if isinstance(value, float) and math.isnan(value):
        return infinity | 1 << fraction_bits - 1
    sign = (value < 0 or (value == 0 and math.copysign(1, value) < 0)) << bits - 1
    if value == 0 or abs(value) == math.inf:
        return sign | (infinity if value else 0)
    magnitude = abs(Fraction(value))
    exponent = magnitude.numerator.bit_length() - magnitude.denominator.bit_length()
    exponent -= magnitude < Fraction(2) ** exponent
    bias = infinity >> fraction_bits + 1
    exponent = max(exponent, 1 - bias)
    significand = round(magnitude / Fraction(2) ** (exponent - fraction_bits))
    # The hidden bit, and a carry out of the significand, add to the exponent field.
    return sign | min((exponent + bias - 1 << fraction_bits) + significand, infinity)


def from_bits(bits: int, vt: VT) -> float:
    """The value of a number no wider than a double."""
    if vt is bf16:
        return from_bits(bits << 16, f32)
    value: float = struct.unpack(_FORMATS[vt], bits.to_bytes(vt.bytes, "little"))[0]
    return value


def fits_double(vt: VT) -> bool:
    return vt in _FORMATS or vt is bf16
