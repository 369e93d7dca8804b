"""Vector intrinsics: reductions, and those that move lanes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from iselwatch_engine.ir import types as ty
from iselwatch_engine.ir.types import Type
from iselwatch_workers.checks.execute.reference import integers
from iselwatch_workers.checks.execute.reference.intrinsics.table import pure_operation
from iselwatch_workers.checks.execute.reference.operations import Form, table
from iselwatch_workers.checks.execute.reference.shapes import element
from iselwatch_workers.checks.execute.reference.values import (
    POISON,
    UNKNOWN,
    Open,
    Operation,
    Poison,
    Value,
    certain,
    frozen,
    ones,
    poison_among,
    signed,
)

REDUCTIONS = {
    **{
        name: name
        for name in ("add", "mul", "and", "or", "xor", "smin", "smax", "umin", "umax", "fadd", "fmul")
    },
    "fmin": "minnum",
    "fmax": "maxnum",
    "fminimum": "minimum",
    "fmaximum": "maximum",
}


def combiner(form: Form, name: str, type_: Type) -> Operation:
    return pure_operation(replace(form, name=name, type=type_, operands=(type_, type_), flags=frozenset()))


def reducer(form: Form) -> Operation:
    """It takes the lanes, with any start value in front."""
    name = REDUCTIONS[form.name.rpartition(".")[2]]
    combine = combiner(form, name, form.type)
    if name not in ("minnum", "maxnum"):
        return lambda lanes: reduce(combine, lanes)

    def in_any_order(lanes: Sequence[Value]) -> Value:
        # A signalling NaN may swallow a number, and which one depends on the order.
        for lane in lanes:
            if type(lane) is not int or type(combine(lane, 1)) is not int:
                return poison_among(lanes) or UNKNOWN
        return reduce(combine, lanes, lanes[0])

    return in_any_order


def _reduce(form: Form) -> Operation:
    fold = reducer(form)
    return fold if len(form.operands) == 1 else lambda start, lanes: fold((start, *lanes))


class Share(Open):
    """A lane of a partial reduction. Only the sum of all the lanes of its `group` is defined."""

    __slots__ = ("group", "total")
    group: list[Share]
    total: Value


def _partial_sum(form: Form) -> Operation:
    add, full = combiner(form, "add", element(form.type)), ones(form.width)

    def partial(start: Value, addends: Value) -> Value:
        total = add(_sum(add, start), _sum(add, addends))
        if isinstance(total, Poison) or len(start) == 1:
            return (total,) * len(start)
        group = [Share(0, full, False) for _ in start]
        for share in group:
            share.group, share.total = group, total
        return tuple(group)

    return partial


def _sum(add: Operation, lanes: Sequence[Value]) -> Value:
    first = lanes[0]
    if type(first) is Share and len(lanes) == len(first.group) and set(lanes) == set(first.group):
        return first.total
    return reduce(add, lanes)


def _reduce_add(form: Form) -> Operation:
    add = combiner(form, "add", form.type)
    return lambda lanes: _sum(add, lanes)


def _splice(form: Form) -> Operation:
    count, width = form.shapes.lanes(form.type), form.shapes.width(form.operands[2])

    def splice(a: Value, b: Value, offset: Value) -> Value:
        by = certain(offset, "a splice by")
        if form.name == "vector.splice":
            by = signed(by, width)
            start = by if by >= 0 else count + by
        else:
            start = by if form.name.endswith("left") else count - by
        last = count if form.name.endswith("right") else count - 1
        return (*a, *b)[start : start + count] if 0 <= start <= last else (POISON,) * count

    return splice


def _extract(form: Form) -> Operation:
    count, at = form.shapes.lanes(form.type), form.immediate(1) * form.shapes.scale(form.type)
    return lambda vector, _: vector[at : at + count] if at + count <= len(vector) else (POISON,) * count


def _insert(form: Form) -> Operation:
    at = form.immediate(2) * form.shapes.scale(form.operands[1])

    def insert(vector: Value, part: Value, _: Value) -> Value:
        end = at + len(part)
        return (*vector[:at], *part, *vector[end:]) if end <= len(vector) else (POISON,) * len(vector)

    return insert


def _deinterleave(form: Form) -> Operation:
    ways = int(form.name[-1])
    return lambda vector: tuple(vector[way::ways] for way in range(ways))


def _active(mask: Value) -> list[int]:
    return [index for index, bit in enumerate(mask) if certain(bit, "a mask that is")]


def _compress(vector: Value, mask: Value, otherwise: Value) -> Value:
    kept = [vector[index] for index in _active(mask)]
    return (*kept, *otherwise[len(kept) :])


def _last_active(vector: Value, mask: Value, otherwise: Value) -> Value:
    lanes = _active(mask)
    return vector[lanes[-1]] if lanes else otherwise


def _lane_mask(form: Form) -> Operation:
    count, full = form.shapes.lanes(form.type), ones(form.source_width)

    def mask(base: Value, limit: Value) -> Value:
        if type(base) is not int or type(limit) is not int:
            return (poison_among((base, limit)) or UNKNOWN,) * count
        # Releases differ on a limit of zero, and on a base that wraps.
        return tuple(
            int(lane < limit) if limit and lane <= full else UNKNOWN for lane in range(base, base + count)
        )

    return mask


def _trailing_zero_lanes(form: Form) -> Operation:
    def count(vector: Value, zero_is_poison: int) -> Value:
        if any(type(lane) is not int for lane in vector) or len(vector) > ones(form.width):
            return poison_among(vector) or UNKNOWN
        return next(
            (index for index, lane in enumerate(vector) if lane), POISON if zero_is_poison else len(vector)
        )

    return count


def _match(form: Form) -> Operation:
    equal, any_of = integers.compare("eq", form.source_width), integers.binary("or", 1)
    return lambda vector, needles, mask: tuple(
        integers.select(bit, reduce(any_of, (equal(lane, needle) for needle in needles)), 0)
        for lane, bit in zip(vector, mask, strict=True)
    )


def _steps(form: Form) -> Operation:
    full = ones(form.width)
    lanes = tuple(
        lane if lane <= full else frozen(POISON, form.width) for lane in range(form.shapes.lanes(form.type))
    )
    return lambda: lanes


def _vscale(form: Form) -> Operation:
    assert isinstance(form.type, ty.IntType)
    return lambda: form.shapes.vscale if form.shapes.vscale <= ones(form.width) else POISON


TABLE = table(
    (" ".join(f"vector.reduce.{name}" for name in REDUCTIONS), _reduce),
    ("vector.reduce.add", _reduce_add),
    ("vector.partial.reduce.add", _partial_sum),
    ("vector.reverse", lambda form: lambda vector: vector[::-1]),
    ("vector.splice vector.splice.left vector.splice.right", _splice),
    ("vector.extract", _extract),
    ("vector.insert", _insert),
    (
        " ".join(f"vector.interleave{ways}" for ways in range(2, 9)),
        lambda form: lambda *vectors: tuple(lane for lanes in zip(*vectors, strict=True) for lane in lanes),
    ),
    (" ".join(f"vector.deinterleave{ways}" for ways in range(2, 9)), _deinterleave),
    ("vector.compress", lambda form: _compress),
    ("vector.extract.last.active", lambda form: _last_active),
    ("vector.match", _match),
    ("get.active.lane.mask", _lane_mask),
    ("cttz.elts", _trailing_zero_lanes),
    ("stepvector", _steps),
    ("vscale", _vscale),
)
