"""The constrained and the vector-predicated forms of other operations."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from iselwatch_engine.ir import types as ty
from iselwatch_workers.checks.execute.reference import integers
from iselwatch_workers.checks.execute.reference.interface import CannotTell, Undefined
from iselwatch_workers.checks.execute.reference.intrinsics.table import PURE, pure_operation
from iselwatch_workers.checks.execute.reference.intrinsics.vector import REDUCTIONS, reducer
from iselwatch_workers.checks.execute.reference.operations import LANEWISE, Form, table
from iselwatch_workers.checks.execute.reference.shapes import element, format_of
from iselwatch_workers.checks.execute.reference.values import POISON, Operation, Value, certain

_PREDICATED = (
    "abs smin smax umin umax ctpop ctlz cttz bswap bitreverse fshl fshr sadd.sat uadd.sat ssub.sat usub.sat "
    "sqrt fma fmuladd fabs copysign minnum maxnum minimum maximum floor ceil round roundeven roundtozero "
    "rint nearbyint lrint llrint is.fpclass"
)


def _base(form: Form, name: str, count: int) -> Operation:
    """The operation `name` on the first operands. A comparison's predicate follows them, as metadata."""
    compares = name in ("icmp", "fcmp", "fcmps")
    name = {"fcmps": "fcmp", "roundtozero": "trunc"}.get(name, name)
    count = 2 if compares else count
    base = replace(form, name=name, operands=form.operands[:count])
    if compares:
        return lambda a, b, predicate, *rest: pure_operation(replace(base, predicate=predicate.strip('!"')))(
            a, b
        )
    operation = pure_operation(base)
    return lambda *operands: operation(*operands[:count])


def _constrained(form: Form) -> Operation:
    count = sum(each is not ty.METADATA for each in form.operands)
    operation = _base(form, form.name.removeprefix("constrained."), count)

    def constrained(*operands: Value) -> Value:
        for text in operands[count:]:
            if text.startswith('!"round.') and text not in ('!"round.dynamic"', '!"round.tonearest"'):
                raise CannotTell("a rounding mode other than to nearest")
        return operation(*operands)

    return constrained


def _length(length: Value, lanes: int) -> int:
    found = certain(length, "a vector length that is")
    if found > lanes:
        raise Undefined("a vector length beyond the vector")
    return found


def enabled_lanes(mask: Value, length: Value) -> list[int]:
    return [lane for lane in range(_length(length, len(mask))) if certain(mask[lane], "a mask that is")]


def _predicated(form: Form) -> Operation:
    scalar = replace(form, type=element(form.type), operands=[element(each) for each in form.operands])
    operation = _base(scalar, form.name.removeprefix("vp."), len(form.operands) - 2)

    def predicated(*operands: Value) -> Value:
        *inputs, mask, length = operands
        result = [POISON] * len(mask)
        for lane in enabled_lanes(mask, length):
            result[lane] = operation(*(each[lane] if type(each) is tuple else each for each in inputs))
        return tuple(result)

    return predicated


def _merge(form: Form) -> Operation:
    def merge(mask: Value, a: Value, b: Value, length: Value) -> Value:
        count = _length(length, len(mask))
        rest = b[count:] if form.name == "vp.merge" else (POISON,) * (len(mask) - count)
        return (*map(integers.select, mask[:count], a, b), *rest)

    return merge


def _reverse(vector: Value, mask: Value, length: Value) -> Value:
    lanes = enabled_lanes(mask, length)
    return tuple(vector[length - 1 - lane] if lane in lanes else POISON for lane in range(len(mask)))


def _reduce(form: Form) -> Operation:
    fold, name = reducer(form), form.name.removeprefix("vp.reduce.")

    def reduce(start: Value, vector: Value, mask: Value, length: Value) -> Value:
        lanes = [vector[lane] for lane in enabled_lanes(mask, length)]
        if not lanes and name.startswith("f"):  # a lane that is off is neutral, yet may make a NaN another
            floats = format_of(form.type)
            lanes = [{"fadd": floats.sign, "fmul": floats.one}.get(name, start)]
        return fold([start, *lanes])

    return reduce


def variants() -> dict[str, Callable[[Form], Operation]]:
    return table(
        (" ".join(f"constrained.{name}" for name in (*LANEWISE, *PURE, "fcmps")), _constrained),
        (" ".join(f"vp.{name}" for name in (*LANEWISE, *_PREDICATED.split())), _predicated),
        ("vp.select vp.merge", _merge),
        ("vp.reverse", lambda form: _reverse),
        (" ".join(f"vp.reduce.{name}" for name in REDUCTIONS), _reduce),
    )
