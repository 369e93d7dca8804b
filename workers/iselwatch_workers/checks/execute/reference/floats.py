"""Floating-point operations on scalars: the exact result, and all else that the IR allows in its place."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod

from iselwatch_workers.checks.execute.reference import integers
from iselwatch_workers.checks.execute.reference.ieee import NAN, Exact, Format
from iselwatch_workers.checks.execute.reference.values import (
    MOST_OPTIONS,
    POISON,
    UNKNOWN,
    Choice,
    Open,
    Operation,
    Poison,
    Value,
    anything,
    as_open,
    either,
    lifted,
    ones,
    options_of,
    perhaps_poison,
    plain,
    poison_among,
    signed,
)

FAST_MATH = Poison("a result under fast-math")
_IRREGULAR = Poison("an x86_fp80 that is not canonical")
_VALUE_CHANGING = frozenset({"reassoc", "arcp", "afn"})
FAST_FLAGS = _VALUE_CHANGING | {"nnan", "ninf", "nsz", "contract"}


@dataclass(frozen=True)
class Mode:
    """What loosens one operation."""

    flags: frozenset[str] = frozenset()
    flushes: bool = False  # denormals may count as zero
    legacy_nans: bool = False  # the quiet bit may mean the opposite, as on MIPS

    @property
    def approximate(self) -> bool:
        return not _VALUE_CHANGING.isdisjoint(self.flags)

    @property
    def strict(self) -> bool:
        return not (self.flags or self.flushes)


def any_nan(form: Format) -> Choice:
    return Choice((), False, form)


def _readings(value: Value, form: Format, mode: Mode) -> Collection[int] | None:
    """What an operand may be taken for. Four NaNs stand for all."""
    if type(value) is Choice and value.nan is form:
        nans = [form.infinity | sign | kind for sign in (0, form.sign) for kind in (1, form.quiet)]
        options: Collection[int] | None = [*value.options, *nans]
    else:
        options = options_of(value)
    if options is None or mode.strict:
        return options
    return {each for option in options for each in _loosened(option, form, mode, form.smallest_normal - 1)}


def _loosened(bits: int, form: Format, mode: Mode, tiny: int) -> tuple[int, ...]:
    magnitude = bits & form.magnitude
    if (mode.flushes and 0 < magnitude <= tiny) or (not magnitude and "nsz" in mode.flags):
        return bits, 0, form.sign
    return (bits,)


def _excluded(bits: int, form: Format, mode: Mode) -> bool:
    return ("nnan" in mode.flags and form.is_nan(bits)) or ("ninf" in mode.flags and form.is_infinite(bits))


def _result(result: Value, form: Format, mode: Mode) -> Value:
    if type(result) is list:
        return either([_result(each, form, mode) for each in result])
    if type(result) is not int:
        return result
    if result == NAN:
        return POISON if "nnan" in mode.flags else any_nan(form)
    if mode.strict:
        return result
    if _excluded(result, form, mode):
        return POISON
    # Some processors flush before they round, so the smallest normal may go too.
    return either(_loosened(result, form, mode, form.smallest_normal))


def operation(
    compute: Operation,
    form: Format,
    mode: Mode,
    result: Format | int,
    sees_nans: bool = False,
    total: bool = True,
) -> Operation:
    """Lift `compute`, which takes bit patterns and gives a value, NAN, or a list of those that are allowed.

    `result` is a format or an integer's width. Unless it `sees_nans`, a NaN operand gives a NaN. A `total`
    operation never gives poison.
    """
    width = result if isinstance(result, int) else result.width
    strict, may_poison = mode.strict, not total or not mode.flags.isdisjoint(("nnan", "ninf"))

    def exact(*operands: int) -> Value:
        if form.explicit_one and not all(map(form.is_canonical, operands)):
            return _IRREGULAR
        if may_poison and any(_excluded(each, form, mode) for each in operands):
            return POISON
        value = NAN if not sees_nans and any(map(form.is_nan, operands)) else compute(*operands)
        return value if isinstance(result, int) else _result(value, result, mode)

    def general(*operands: Value) -> Value:
        if strict and all(type(each) is int for each in operands):
            return exact(*operands)
        if poison := poison_among(operands):
            return poison
        values = [plain(each) for each in operands]
        listed = [found for each in values if (found := _readings(each, form, mode)) is not None]
        if len(listed) < len(values) or prod(map(len, listed)) > 4 * MOST_OPTIONS:
            return perhaps_poison(*values) if may_poison else anything(width)(*map(as_open, values))
        undef = any(type(each) is not int and each.undef for each in values)
        return either([exact(*each) for each in product(*listed)], undef)

    return general


def approximate(*operands: Value) -> Value:
    return poison_among(operands) or FAST_MATH


def arithmetic(opcode: str, form: Format, mode: Mode) -> Operation:
    """fadd, fsub, fmul, fdiv, frem, sqrt, fma or fmuladd."""
    contract = "contract" in mode.flags
    # With both flags, (x + 1) * y may become fma(x, y, y).
    if mode.approximate or (contract and opcode == "fmul" and "ninf" in mode.flags):
        return approximate
    if opcode == "fmuladd" or (opcode == "fma" and contract):
        fused = operation(form.fma, form, mode, form)
        multiply, add = arithmetic("fmul", form, mode), arithmetic("fadd", form, mode)
        return lambda a, b, c: either((fused(a, b, c), add(multiply(a, b), c)))
    name = {"fadd": "add", "fsub": "subtract", "fmul": "multiply", "fdiv": "divide", "frem": "remainder"}
    rounded = operation(getattr(form, name.get(opcode, opcode)), form, mode, form)
    if contract and opcode in ("fmul", "fdiv"):
        return _fusible_product(rounded, form, mode, opcode == "fdiv")
    if opcode in ("fadd", "fsub"):
        # LLVM may fuse as soon as the sum alone, or the product alone, permits it.
        return _fusing_sum(rounded, form, mode, opcode == "fsub")
    return rounded


def _products(value: Value) -> Sequence[Exact]:
    return value.products if type(value) is Choice else ()


def _with_products(value: Value, products: Sequence[Exact]) -> Value:
    if not products or isinstance(value, Poison):
        return value
    if type(value) is int:
        return Choice((value,), False, None, products)
    return Choice(value.options, value.undef, value.nan, products) if type(value) is Choice else UNKNOWN


def _fusible_product(rounded: Operation, form: Format, mode: Mode, divides: bool) -> Operation:
    def multiply(a: Value, b: Value) -> Value:
        result = rounded(a, b)
        if isinstance(result, Poison):
            return result
        left, right = (_readings(plain(each), form, mode) or () for each in (a, b))
        if divides:  # by a power of two, which becomes a multiplication
            right = [form.divide(form.one, y) for y in right if not y & form.fraction and y & form.magnitude]
        finite = [
            (x, y) for x in left for y in right if max(x & form.magnitude, y & form.magnitude) < form.infinity
        ]
        return _with_products(result, [form.product(x, y) for x, y in finite])

    return multiply


def _negated(products: Sequence[Exact]) -> list[Exact]:
    return [(not negative, significand, exponent) for negative, significand, exponent in products]


def _fusing_sum(rounded: Operation, form: Format, mode: Mode, subtracts: bool) -> Operation:
    def fused(exact: Exact, other: Value, flip: int) -> Value:
        def add(c: int) -> int:
            return c ^ flip if form.is_infinite(c) else form.sum(exact, form.exact(c ^ flip))

        return operation(add, form, mode, form)(other)

    def total(a: Value, b: Value) -> Value:
        result = rounded(a, b)
        if type(a) is not Choice and type(b) is not Choice:
            return result
        results = [result, *(fused(each, b, form.sign * subtracts) for each in _products(a))]
        results += [fused(each, a, 0) for each in (_negated(_products(b)) if subtracts else _products(b))]
        return either(results)

    return total


def sign_operation(name: str, form: Format, mode: Mode) -> Operation:
    """fneg, fabs or copysign, which touch the sign bit alone."""
    flip, keep, merge = (integers.binary(opcode, form.width) for opcode in ("xor", "and", "or"))

    def bitwise(a: Value, b: Value = 0) -> Value:
        return flip(a, form.sign) if name == "fneg" else merge(keep(a, form.magnitude), keep(b, form.sign))

    check = passed(form, mode)

    def apply(*operands: Value) -> Value:
        a, *rest = map(check, operands)
        if type(a) is not Choice:
            return check(bitwise(a, *rest))
        results = [bitwise(each, *rest) for each in a.options] + [any_nan(form)] * (a.nan is form)
        if a.nan not in (None, form) or poison_among(rest):
            return bitwise(a, *rest)
        products = [*_negated(a.products), *(() if name == "fneg" else a.products)]
        return _with_products(check(either(results, a.undef)), products)

    return apply


def passed(form: Format, mode: Mode) -> Operation:
    """What fast-math flags make of a value that is only handed on, as by a select."""
    if mode.flags.isdisjoint(("nnan", "ninf", "nsz")):
        return lambda value: value
    check = operation(lambda bits: bits, form, Mode(mode.flags), form, sees_nans=True)

    def hand_on(value: Value) -> Value:
        result = check(value)
        if type(value) is Choice and value.nan and not isinstance(result, Poison):
            result = either((result, value))
        return _with_products(result, _products(value))

    return hand_on


def compare(predicate: str, form: Format, mode: Mode) -> Operation:
    if mode.approximate:  # x / y < 0 may be decided without the division
        mode = Mode(mode.flags - _VALUE_CHANGING, mode.flushes)
    relation = {"true": "<=>", "false": "", "ord": "<=>", "uno": ""}.get(predicate)
    if relation is None:
        relation = {"eq": "=", "ne": "<>", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}[predicate[1:]]
    unordered, less, equal, greater = int(predicate[0] in "ut"), *(int(each in relation) for each in "<=>")

    def compute(a: int, b: int) -> int:
        if form.is_nan(a) or form.is_nan(b):
            return unordered
        a, b = form.order(a), form.order(b)
        return less if a < b else equal if a == b else greater

    return operation(compute, form, mode, 1, sees_nans=True)


def extreme(name: str, form: Format, mode: Mode) -> Operation:
    """minnum, minimum, minimumnum and their opposites."""
    pick: Callable[..., int] = min if name.startswith("min") else max
    loose = name in ("minnum", "maxnum")

    def compute(a: int, b: int) -> Value:
        nans = [each for each in (a, b) if form.is_nan(each)]
        if len(nans) == 2 or (nans and name.endswith("imum")):
            return NAN
        if nans:
            other = b if nans[0] == a else a
            return [other, NAN] if loose and (mode.legacy_nans or not nans[0] & form.quiet) else other
        if loose and form.order(a) == form.order(b):
            return [a, b]
        return pick(a, b, key=lambda bits: (form.order(bits), bits < form.sign))

    return operation(compute, form, mode, form, sees_nans=True)


def convert(source: Format, form: Format, mode: Mode) -> Operation:
    narrows = form.precision < source.precision
    if narrows and (mode.approximate or "contract" in mode.flags):  # it may be merged with another
        return approximate
    rounded = operation(lambda bits: form.convert(source, bits), source, mode, form)
    if narrows:
        return rounded
    return lambda value: _with_products(rounded(value), _products(value))


def to_integer(
    form: Format, mode: Mode, width: int, is_signed: bool, rounding: str = "trunc", beyond: str = "poison"
) -> Operation:
    """`beyond` says what becomes of a number that does not fit: "poison", "saturate" or "open"."""
    least = -(1 << width - 1) if is_signed else 0
    most = least + ones(width)

    def compute(bits: int) -> Value:
        if form.is_nan(bits):
            nearest = 0
        elif form.is_infinite(bits):
            nearest = least if bits & form.sign else most
        else:
            number = form.integer(bits, rounding)
            nearest = min(max(number, least), most)
            if nearest == number:
                return number & ones(width)
        return {"poison": POISON, "saturate": nearest & ones(width), "open": Open(0, ones(width), False)}[
            beyond
        ]

    return operation(compute, form, mode, width, sees_nans=True, total=beyond != "poison")


def from_integer(form: Format, mode: Mode, width: int, is_signed: bool, nneg: bool) -> Operation:
    def exact(bits: int) -> Value:
        if nneg and bits >> width - 1:
            return POISON
        return _result(form.from_integer(signed(bits, width) if is_signed else bits), form, mode)

    return lifted(exact, perhaps_poison if nneg or mode.flags else anything(form.width))


def in_classes(form: Format, mode: Mode, classes: int) -> Operation:
    def compute(bits: int) -> Value:
        found = form.class_of(bits)
        if mode.legacy_nans and found < 4 and classes & 3 in (1, 2):
            return Open(0, 1, False)
        return int(bool(found & classes))

    return operation(compute, form, Mode(mode.flags & {"nnan", "ninf"}), 1, sees_nans=True)
