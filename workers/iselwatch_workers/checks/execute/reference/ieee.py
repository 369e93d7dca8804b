"""Binary floating point on bit patterns, computed with integers and rounded once, to nearest even."""

from __future__ import annotations

from math import isqrt
from typing import TypeAlias

# Sign, significand and exponent of a finite number: (-1)**sign * significand * 2**exponent.
Exact: TypeAlias = tuple[bool, int, int]

NAN = -1  # what an operation gives for "some NaN"


class Format:
    """The arithmetic methods take no NaN."""

    def __init__(self, width: int, precision: int, explicit_one: bool = False) -> None:
        self.width, self.precision, self.explicit_one = width, precision, explicit_one
        self.stored = precision if explicit_one else precision - 1
        self.sign = 1 << width - 1
        self.magnitude = self.sign - 1
        self.leading = 1 << precision - 1
        self.fraction = self.leading - 1
        self.top = self.magnitude >> self.stored
        self.least = 2 - (self.top >> 1) - precision  # the exponent of the smallest denormal
        self.infinity = self.top << self.stored | self.leading * explicit_one
        self.quiet = self.leading >> 1
        self.smallest_normal = self.round(False, self.leading, self.least)
        self.one = self.round(False, 1, 0)

    def is_nan(self, bits: int) -> bool:
        return bits & self.magnitude > self.infinity

    def is_infinite(self, bits: int) -> bool:
        return bits & self.magnitude == self.infinity

    def is_canonical(self, bits: int) -> bool:
        """False for x87's unnormals and the like, on which hardware and libraries disagree."""
        return not self.explicit_one or bool(bits & self.leading) == bool(bits >> self.stored & self.top)

    def class_of(self, bits: int) -> int:
        """The one bit of llvm.is.fpclass's mask that matches."""
        magnitude = bits & self.magnitude
        if magnitude > self.infinity:
            return 2 if bits & self.quiet else 1
        rank = (magnitude > 0) + (magnitude >= self.smallest_normal) + (magnitude == self.infinity)
        return 32 >> rank if bits & self.sign else 64 << rank

    def order(self, bits: int) -> int:
        """A key under which numbers compare as they should; both zeros are 0."""
        return -(bits & self.magnitude) if bits & self.sign else bits

    def exact(self, bits: int) -> Exact:
        biased, significand = bits >> self.stored & self.top, bits & self.fraction
        if biased:
            return bits >= self.sign, significand | self.leading, self.least + biased - 1
        return bits >= self.sign, significand, self.least

    def round(self, negative: bool, significand: int, exponent: int) -> int:
        sign, length = self.sign if negative else 0, significand.bit_length()
        shift = max(length - self.precision, self.least - exponent)
        if not significand or shift > length:
            return sign
        if shift <= 0:
            significand <<= -shift
        else:
            half = 1 << shift - 1
            rest, significand = significand & 2 * half - 1, significand >> shift
            if rest > half or (rest == half and significand & 1):
                significand += 1
                if significand >> self.precision:
                    significand, shift = significand >> 1, shift + 1
        if significand < self.leading:
            return sign | significand
        biased = exponent + shift - self.least + 1
        if biased >= self.top:
            return sign | self.infinity
        return (
            sign | biased << self.stored | (significand if self.explicit_one else significand & self.fraction)
        )

    def from_integer(self, number: int) -> int:
        return self.round(number < 0, abs(number), 0)

    def convert(self, source: Format, bits: int) -> int:
        if source.is_infinite(bits):
            return self.infinity | (self.sign if bits & source.sign else 0)
        return self.round(*source.exact(bits))

    def sum(self, x: Exact, y: Exact) -> int:
        exponent = min(x[2], y[2])
        total = ((-x[1] if x[0] else x[1]) << x[2] - exponent) + (
            (-y[1] if y[0] else y[1]) << y[2] - exponent
        )
        return self.round(total < 0 if total else x[0] and y[0], abs(total), exponent)

    def product(self, a: int, b: int) -> Exact:
        x, y = self.exact(a), self.exact(b)
        return x[0] != y[0], x[1] * y[1], x[2] + y[2]

    def add(self, a: int, b: int) -> int:
        if self.is_infinite(a):
            return NAN if a ^ b == self.sign else a
        return b if self.is_infinite(b) else self.sum(self.exact(a), self.exact(b))

    def subtract(self, a: int, b: int) -> int:
        return self.add(a, b ^ self.sign)

    def multiply(self, a: int, b: int) -> int:
        if self.is_infinite(a) or self.is_infinite(b):
            return self.infinity | (a ^ b) & self.sign if a & self.magnitude and b & self.magnitude else NAN
        return self.round(*self.product(a, b))

    def fma(self, a: int, b: int, c: int) -> int:
        if self.is_infinite(a) or self.is_infinite(b):
            product = self.multiply(a, b)
            return NAN if product == NAN else self.add(product, c)
        return c if self.is_infinite(c) else self.sum(self.product(a, b), self.exact(c))

    def divide(self, a: int, b: int) -> int:
        sign = (a ^ b) & self.sign
        if self.is_infinite(b):
            return NAN if self.is_infinite(a) else sign
        if not b & self.magnitude:
            return sign | self.infinity if a & self.magnitude else NAN
        if self.is_infinite(a):
            return sign | self.infinity
        (_, x, x_exponent), (_, y, y_exponent) = self.exact(a), self.exact(b)
        extra = 2 * self.precision + 2
        quotient, rest = divmod(x << extra, y)
        return self.round(bool(sign), quotient << 1 | bool(rest), x_exponent - y_exponent - extra - 1)

    def remainder(self, a: int, b: int) -> int:
        if self.is_infinite(a) or not b & self.magnitude:
            return NAN
        if self.is_infinite(b):
            return a
        (negative, x, x_exponent), (_, y, y_exponent) = self.exact(a), self.exact(b)
        exponent = min(x_exponent, y_exponent)
        return self.round(negative, (x << x_exponent - exponent) % (y << y_exponent - exponent), exponent)

    def sqrt(self, a: int) -> int:
        if a in (0, self.sign, self.infinity):
            return a
        negative, significand, exponent = self.exact(a)
        if negative:
            return NAN
        extra = 2 * self.precision + 4 + (exponent & 1)
        root = isqrt(significand << extra)
        return self.round(
            False, root << 1 | (root * root != significand << extra), (exponent - extra) // 2 - 1
        )

    def integer(self, a: int, mode: str) -> int:
        """A finite number, rounded as by the intrinsic floor, ceil, trunc, round or roundeven."""
        negative, whole, exponent = self.exact(a)
        if exponent >= 0:
            whole <<= exponent
        else:
            half = 1 << -exponent - 1
            rest, whole = whole & 2 * half - 1, whole >> -exponent
            if mode == "round":
                whole += rest >= half
            elif mode == "roundeven":
                whole += rest > half or (rest == half and whole & 1)
            elif mode == ("floor" if negative else "ceil"):
                whole += rest > 0
        return -whole if negative else whole

    def integral(self, a: int, mode: str) -> int:
        return a if self.is_infinite(a) else self.round(a >= self.sign, abs(self.integer(a, mode)), 0)

    def scale(self, a: int, power: int) -> int:
        negative, significand, exponent = self.exact(a)
        return a if self.is_infinite(a) else self.round(negative, significand, exponent + power)


FORMATS = {
    "half": Format(16, 11),
    "bfloat": Format(16, 8),
    "float": Format(32, 24),
    "double": Format(64, 53),
    "x86_fp80": Format(80, 64, explicit_one=True),
    "fp128": Format(128, 113),
}
