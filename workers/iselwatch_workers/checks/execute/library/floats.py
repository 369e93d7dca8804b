"""IEEE 754 arithmetic in integers, rounded to nearest."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from iselwatch_workers.checks.execute.library.code import Value, divide

_FAR = 1 << 20  # beyond every exponent


class Format(NamedTuple):
    type: str
    exponent: int
    fraction: int
    room: int  # bits that hold a product, and a few to spare
    shows_one: bool = False  # x87 stores the digit before the point

    @property
    def bits(self) -> int:
        """Without a stored leading digit."""
        return 1 + self.exponent + self.fraction

    def packed(self, value: Value) -> Value:
        """A float's sign, exponent and fraction, as an integer."""
        bits = value.cast("bitcast", f"i{self.bits + self.shows_one}")
        if self.shows_one:
            bits = bits >> self.fraction + 1 << self.fraction | bits & (1 << self.fraction) - 1
        return bits.resized(self.bits)

    def unpacked(self, bits: Value) -> Value:
        if self.shows_one:
            wide = bits.resized(self.bits + 1)
            one = (wide & self.infinity).ne(0).resized(wide.bits) << self.fraction
            bits = wide >> self.fraction << self.fraction + 1 | one | wide & (1 << self.fraction) - 1
        return bits.cast("bitcast", self.type)

    @property
    def least(self) -> int:
        """The exponent of the smallest subnormal."""
        return 2 - (1 << self.exponent - 1) - self.fraction

    @property
    def infinity(self) -> int:
        return (1 << self.exponent) - 1 << self.fraction


HALF, BFLOAT = Format("half", 5, 10, 64), Format("bfloat", 8, 7, 64)
SINGLE, DOUBLE, QUAD = (
    Format("float", 8, 23, 64),
    Format("double", 11, 52, 128),
    Format("fp128", 15, 112, 256),
)
EXTENDED = Format("x86_fp80", 15, 63, 256, shows_one=True)


@dataclass(frozen=True)
class Number:
    """`digits * 2 ** exponent`. After an inexact step, the last bit of `digits` is sticky."""

    negative: Value
    exponent: Value
    digits: Value
    is_nan: Value
    is_infinite: Value

    @classmethod
    def of_float(cls, value: Value, form: Format, room: int = 0) -> Number:
        bits = form.packed(value)
        magnitude = (bits & (1 << form.bits - 1) - 1).resized(max(room, form.room))
        field = (magnitude >> form.fraction).at_least(1) - 1
        digits = magnitude - (field << form.fraction)
        exponent = field.resized(32) + form.least
        return cls(bits < 0, exponent, digits, magnitude > form.infinity, magnitude.eq(form.infinity))

    @classmethod
    def of_integer(cls, value: Value, form: Format, *, signed: bool) -> Number:
        wide = value.resized(max(form.room, 2 * value.bits), signed=signed)
        no = value.code.constant("i1", 0)
        return cls(wide < 0, value.code.constant("i32", 0), wide.where(wide < 0, -wide), no, no)

    @property
    def is_zero(self) -> Value:
        return self.digits.eq(0)

    def as_bits(self, form: Format) -> Value:
        room = self.digits.bits
        top = self.exponent + (room - 1) - self.digits.leading_zeros().resized(32)
        last = (top - form.fraction).at_least(form.least)
        guarded = _shifted(self.digits, last - self.exponent - 2)
        kept = guarded + 1 + (guarded >> 2 & 1) >> 2
        field = (last - form.least).at_most(1 << form.exponent).resized(room)
        magnitude = ((field << form.fraction) + kept).at_most(form.infinity).resized(form.bits)
        magnitude = magnitude.where(self.is_zero, 0).where(self.is_infinite, form.infinity)
        signed = magnitude | self.negative.resized(form.bits) << form.bits - 1
        return signed.where(self.is_nan, form.infinity | 1 << form.fraction - 1)

    def as_float(self, form: Format) -> Value:
        return form.unpacked(self.as_bits(form))

    def as_integer(self, bits: int) -> Value:
        """Toward zero. The digits must have room for it."""
        magnitude = (_shifted(self.digits, -self.exponent - 1) >> 1).resized(bits)
        return magnitude.where(self.negative, -magnitude)

    def normal(self) -> Number:
        """With the first digit third from the top."""
        shift = self.digits.leading_zeros() - 2
        exponent = (self.exponent - shift.resized(32)).where(self.is_zero, -_FAR)
        return replace(self, digits=self.digits << shift, exponent=exponent)

    def __neg__(self) -> Number:
        return replace(self, negative=~self.negative)

    def __add__(self, other: Number) -> Number:
        terms = self.normal(), other.normal()
        exponent = terms[0].exponent.at_least(terms[1].exponent)
        aligned = [_shifted(term.digits, exponent - term.exponent) for term in terms]
        left, right = (each.where(term.negative, -each) for each, term in zip(aligned, terms, strict=True))
        total = left + right
        negative = (total < 0).where(total.eq(0), self.negative & other.negative)
        negative = negative.where(self.is_infinite, self.negative).where(other.is_infinite, other.negative)
        cancels = self.is_infinite & other.is_infinite & (self.negative ^ other.negative)
        is_nan, is_infinite = self.is_nan | other.is_nan | cancels, self.is_infinite | other.is_infinite
        return Number(negative, exponent, total.where(total < 0, -total), is_nan, is_infinite)

    def __sub__(self, other: Number) -> Number:
        return self + -other

    def __mul__(self, other: Number) -> Number:
        invalid = self.is_infinite & other.is_zero | self.is_zero & other.is_infinite
        return Number(
            self.negative ^ other.negative,
            self.exponent + other.exponent,
            self.digits * other.digits,
            self.is_nan | other.is_nan | invalid,
            self.is_infinite | other.is_infinite,
        )

    def __truediv__(self, other: Number) -> Number:
        left, right, half = self.normal(), other.normal(), self.digits.bits // 2
        quotient, rest = divide(left.digits, right.digits >> half)
        invalid = self.is_infinite & other.is_infinite | self.is_zero & other.is_zero
        return Number(
            self.negative ^ other.negative,
            left.exponent - right.exponent - half,
            (quotient | rest.ne(0).resized(rest.bits)).where(other.is_infinite, 0),
            self.is_nan | other.is_nan | invalid,
            self.is_infinite | other.is_zero,
        )

    def __mod__(self, other: Number) -> Number:
        left, right = self.normal(), other.normal()
        invalid = self.is_nan | other.is_nan | self.is_infinite | other.is_zero
        stays = invalid | other.is_infinite | (left.exponent < right.exponent)
        _, rest = left.digits.code.loop(
            [(left.exponent - right.exponent).where(stays, -1), left.digits],
            lambda count, _: count >= 0,
            lambda count, rest: [count - 1, rest.where(rest >= right.digits, rest - right.digits) << 1],
        )
        return replace(
            left, exponent=(right.exponent - 1).where(stays, left.exponent), digits=rest, is_nan=invalid
        )

    def root(self) -> Number:
        normal, room = self.normal(), self.digits.bits
        odd = normal.exponent & 1

        def step(bit: Value, root: Value, rest: Value) -> list[Value]:
            fits = rest >= root + bit
            return [bit >> 2, (root >> 1).where(fits, (root >> 1) + bit), rest.where(fits, rest - root - bit)]

        start = [self.digits.like(1 << room - 4), self.digits.like(0), normal.digits >> odd.resized(room)]
        _, root, rest = odd.code.loop(start, lambda bit, *_: bit.ne(0), step)
        is_nan = self.is_nan | self.negative & ~self.is_zero
        digits = root | rest.ne(0).resized(room)
        return replace(self, exponent=(normal.exponent + odd).ashr(1), digits=digits, is_nan=is_nan)

    def integral(self, how: str) -> Number:
        """As the C function of that name rounds it."""
        guarded = _shifted(self.digits, -self.exponent - 2)
        away = {"floor": self.negative, "ceil": ~self.negative}.get(how)
        if away:
            nudge = guarded.like(0).where(away, 3)
        else:
            nudge = guarded.like({"trunc": 0, "round": 2}.get(how, (guarded >> 2 & 1) + 1))
        digits = self.digits.where(self.exponent < 0, guarded + nudge >> 2)
        return replace(self, exponent=self.exponent.at_least(0), digits=digits)

    def scaled(self, power: Value) -> Number:
        return replace(self, exponent=self.exponent + power.at_least(-_FAR).at_most(_FAR))

    def split(self) -> tuple[Number, Value]:
        """As frexp does."""
        normal, point = self.normal(), self.digits.bits - 2
        power = (normal.exponent + point).where(self.is_zero | self.is_nan | self.is_infinite, 0)
        return replace(normal, exponent=power.like(-point)), power


def order(left: Value, right: Value, form: Format) -> tuple[Value, Value]:
    """-1, 0 or 1; and whether they are unordered."""
    keys, nans = [], []
    for value in (left, right):
        bits = form.packed(value)
        magnitude = bits & (1 << form.bits - 1) - 1
        keys.append(magnitude.where(bits < 0, -magnitude))
        nans.append(magnitude > form.infinity)
    return (keys[0] > keys[1]).resized(32) - (keys[0] < keys[1]).resized(32), nans[0] | nans[1]


def _shifted(digits: Value, right: Value) -> Value:
    """Left if that is negative. Bits that fall off set the last one."""
    down, up = (each.at_least(0).at_most(digits.bits - 1).resized(digits.bits) for each in (right, -right))
    kept = digits >> down
    return (kept | (kept << down).ne(digits).resized(digits.bits)) << up
