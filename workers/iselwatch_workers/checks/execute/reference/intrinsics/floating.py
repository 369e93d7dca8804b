"""Floating-point intrinsics."""

from __future__ import annotations

from dataclasses import replace

from iselwatch_engine.ir import types as ty
from iselwatch_workers.checks.execute.reference import floats
from iselwatch_workers.checks.execute.reference.intrinsics.table import pure_operation
from iselwatch_workers.checks.execute.reference.operations import Form, operation_of, table
from iselwatch_workers.checks.execute.reference.shapes import element, format_of, lanewise
from iselwatch_workers.checks.execute.reference.values import (
    UNKNOWN,
    Open,
    Operation,
    Poison,
    Value,
    ones,
    poison_among,
    signed,
)

_INEXACT = Poison("a function that libraries compute inexactly")
_MODES = {"rint": "roundeven", "nearbyint": "roundeven"}
_LIBRARY = "sin cos tan asin acos atan atan2 sinh cosh tanh exp exp2 exp10 log log2 log10 pow sincos"


def _integral(form: Form) -> Operation:
    if isinstance(element(form.type), ty.IntType):  # the instruction trunc shares a name with the intrinsic
        return operation_of(form)
    kind, mode = format_of(form.type), _MODES.get(form.name, form.name)
    return lanewise(floats.operation(lambda a: kind.integral(a, mode), kind, form.mode, kind), form.type)


def _to_integer(form: Form) -> Operation:
    kind = format_of(form.operands[0])
    if form.name.endswith("sat"):
        convert = floats.to_integer(kind, form.mode, form.width, form.name == "fptosi.sat", beyond="saturate")
    else:
        rounding = "round" if form.name.endswith("round") else "roundeven"
        convert = floats.to_integer(kind, form.mode, form.width, True, rounding, beyond="open")
    return lanewise(convert, form.type)


def _with_integer(form: Form, make: Operation) -> Operation:
    """An operation on a float and a signed integer, which may be one for all lanes."""
    width = form.shapes.width(form.operands[1])

    def scalar(a: Value, number: Value) -> Value:
        return make(signed(number, width))(a) if type(number) is int else poison_among([number]) or UNKNOWN

    if isinstance(form.type, ty.VectorType) and not isinstance(form.operands[1], ty.VectorType):
        return lambda lanes, number: tuple(scalar(lane, number) for lane in lanes)
    return lanewise(scalar, form.type)


def _ldexp(form: Form) -> Operation:
    kind = format_of(form.type)
    return _with_integer(
        form, lambda power: floats.operation(lambda a: kind.scale(a, power), kind, form.mode, kind)
    )


def _powi(form: Form) -> Operation:
    kind = format_of(form.type)
    multiply = floats.arithmetic("fmul", kind, form.mode)

    def make(power: int) -> Operation:
        if power in (1, 2):  # any other has no defined order of multiplications
            return lambda a: multiply(a, a if power == 2 else kind.one)
        return lambda a: _INEXACT

    return _with_integer(form, make)


def _pair(form: Form, first: Operation, second: Operation) -> Operation:
    first, second = lanewise(first, form.operands[0]), lanewise(second, form.operands[0])
    return lambda a: (first(a), second(a))


def _frexp(form: Form) -> Operation:
    kind, width = format_of(form.operands[0]), form.shapes.width(ty.member_type(form.type, 1))

    def power(a: int) -> int:
        _, significand, exponent = kind.exact(a)
        return significand and significand.bit_length() + exponent

    def exponent(a: int) -> Value:
        return Open(0, ones(width), False) if a & kind.magnitude >= kind.infinity else power(a) & ones(width)

    return _pair(
        form,
        floats.operation(lambda a: kind.scale(a, -power(a)), kind, form.mode, kind),
        floats.operation(exponent, kind, form.mode, width, sees_nans=True),
    )


def _modf(form: Form) -> Operation:
    kind = format_of(form.operands[0])

    def fraction(a: int) -> int:
        return a & kind.sign if kind.is_infinite(a) else kind.remainder(a, kind.one)

    whole = floats.operation(lambda a: kind.integral(a, "trunc"), kind, form.mode, kind)
    return _pair(form, floats.operation(fraction, kind, form.mode, kind), whole)


def _inexact(form: Form) -> Operation:
    result = form.shapes.filled(form.type, lambda width: _INEXACT)
    return lambda *operands: result


def _canonicalize(form: Form) -> Operation:
    kind = format_of(form.type)
    return lanewise(floats.operation(lambda a: a, kind, form.mode, kind), form.type)


def _in_classes(form: Form) -> Operation:
    test = lanewise(floats.in_classes(format_of(form.operands[0]), form.mode, form.immediate(1)), form.type)
    return lambda value, classes: test(value)


def _half_as_integer(form: Form) -> Operation:
    if form.name == "convert.to.fp16":
        return pure_operation(replace(form, name="fptrunc", type=ty.HALF))
    return pure_operation(replace(form, name="fpext", operands=[ty.HALF]))


TABLE = table(
    ("sqrt fma fmuladd", lambda f: lanewise(floats.arithmetic(f.name, format_of(f.type), f.mode), f.type)),
    ("fabs copysign", lambda f: lanewise(floats.sign_operation(f.name, format_of(f.type), f.mode), f.type)),
    (
        "minnum maxnum minimum maximum minimumnum maximumnum",
        lambda f: lanewise(floats.extreme(f.name, format_of(f.type), f.mode), f.type),
    ),
    ("floor ceil trunc round roundeven rint nearbyint", _integral),
    ("lround llround lrint llrint fptosi.sat fptoui.sat", _to_integer),
    ("ldexp", _ldexp),
    ("powi", _powi),
    ("frexp", _frexp),
    ("modf", _modf),
    (_LIBRARY, _inexact),
    ("canonicalize", _canonicalize),
    ("is.fpclass", _in_classes),
    ("convert.to.fp16 convert.from.fp16", _half_as_integer),
    ("arithmetic.fence", lambda f: lambda value: value),
    ("get.rounding", lambda f: lambda: 1),
)
