"""Integer intrinsics: bits, extremes, overflow, saturation and fixed point."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import reduce

from iselwatch_engine.ir import types as ty
from iselwatch_workers.checks.execute.reference import integers
from iselwatch_workers.checks.execute.reference.interface import Undefined
from iselwatch_workers.checks.execute.reference.operations import Form, table
from iselwatch_workers.checks.execute.reference.shapes import lanewise
from iselwatch_workers.checks.execute.reference.values import (
    POISON,
    Open,
    Operation,
    Pointer,
    Value,
    anything,
    certain,
    either,
    lifted,
    ones,
    partly,
    perhaps_poison,
    signed,
)


def _limits(width: int, is_signed: bool) -> tuple[int, int]:
    least = -(1 << width - 1) if is_signed else 0
    return least, least + ones(width)


def _reading(form: Form) -> Callable[[int], int]:
    """Names begin with s or u."""
    width = form.source_width
    return (lambda bits: signed(bits, width)) if form.name[0] == "s" else int


def _total(form: Form, exact: Operation) -> Operation:
    return lanewise(lifted(exact, anything(form.width)), form.type)


def _count(form: Form) -> Operation:
    width, zero_is_poison = form.width, form.name != "ctpop" and form.immediate(1)

    def exact(a: int) -> Value:
        if form.name == "ctpop":
            return a.bit_count()
        if not a:
            return POISON if zero_is_poison else width
        return width - a.bit_length() if form.name == "ctlz" else (a & -a).bit_length() - 1

    def otherwise(a: Open) -> Value:
        if zero_is_poison and not a.bits:
            return perhaps_poison(a)
        least, most = sorted((exact(a.bits), exact(a.bits | a.mask)))
        return either(range(least, most + 1), a.undef)

    count = lanewise(lifted(exact, otherwise), form.type)
    return lambda a, flag=0: count(a)


def _permutation(form: Form) -> Operation:
    width = form.width

    def move(a: int) -> int:
        if form.name == "bswap":
            return int.from_bytes(a.to_bytes(width // 8), "little")
        return int(f"{a:0{width}b}"[::-1], 2)

    return lanewise(lifted(move, lambda a: partly(move(a.bits), move(a.mask), a.undef)), form.type)


def _funnel(form: Form) -> Operation:
    width = form.width

    def exact(a: int, b: int, by: int) -> int:
        return (a << width | b) >> (width - by % width if form.name == "fshl" else by % width) & ones(width)

    def otherwise(a: Open, b: Open, by: Open) -> Value:
        if by.mask:
            return anything(width)(a, b, by)
        return partly(exact(a.bits, b.bits, by.bits), exact(a.mask, b.mask, by.bits), a.undef or b.undef)

    return lanewise(lifted(exact, otherwise), form.type)


def _absolute(form: Form) -> Operation:
    width, least_is_poison = form.width, form.immediate(1)

    def exact(a: int) -> Value:
        return POISON if least_is_poison and a == 1 << width - 1 else abs(signed(a, width))

    absolute = lanewise(lifted(exact, perhaps_poison if least_is_poison else anything(width)), form.type)
    return lambda a, flag: absolute(a)


def _extreme(form: Form) -> Operation:
    first_wins = integers.compare(form.name[0] + ("lt" if form.name.endswith("min") else "gt"), form.width)
    return lanewise(lambda a, b: integers.select(first_wins(a, b), a, b), form.type)


def _three_way(form: Form) -> Operation:
    read, full = _reading(form), ones(form.width)
    return _total(form, lambda a, b: (read(a) > read(b)) - (read(a) < read(b)) & full)


def _with_overflow(form: Form) -> Operation:
    width, read, compute = form.source_width, _reading(form), getattr(operator, form.name[1:4])
    least, most = _limits(width, form.name[0] == "s")
    overflows = lifted(lambda a, b: int(not least <= compute(read(a), read(b)) <= most), anything(1))
    value, flag = (
        lanewise(each, form.operands[0]) for each in (integers.binary(form.name[1:4], width), overflows)
    )
    return lambda a, b: (value(a, b), flag(a, b))


def _saturating(form: Form) -> Operation:
    width, read, (least, most) = form.width, _reading(form), _limits(form.width, form.name[0] == "s")
    if form.name[1:4] != "shl":
        compute = getattr(operator, form.name[1:4])
        return _total(form, lambda a, b: min(max(compute(read(a), read(b)), least), most) & ones(width))

    def shift(a: int, by: int) -> Value:
        return POISON if by >= width else min(max(read(a) << by, least), most) & ones(width)

    return lanewise(lifted(shift, perhaps_poison), form.type)


def _fixed_point(form: Form) -> Operation:
    """The direction of rounding is open."""
    width, read, scale = form.width, _reading(form), form.immediate(2)
    (least, most), divides = _limits(width, form.name[0] == "s"), form.name[1:4] == "div"

    def exact(a: int, b: int) -> Value:
        top, bottom = (read(a) << scale, read(b)) if divides else (read(a) * read(b), 1 << scale)
        if not bottom:
            raise Undefined("division by zero")
        results = top // bottom, -(-top // bottom)
        if not form.name.endswith("sat") and not all(least <= each <= most for each in results):
            raise Undefined("overflow in fixed point")
        return either([min(max(each, least), most) & ones(width) for each in results])

    def checked(a: Value, b: Value) -> Value:
        return exact(certain(a, "fixed point on"), certain(b, "fixed point on"))

    never_undefined = form.name.endswith("sat") and not divides
    apply = _total(form, exact) if never_undefined else lanewise(checked, form.type)
    return lambda a, b, scale: apply(a, b)


def _carryless(form: Form) -> Operation:
    width = form.width
    return _total(
        form,
        lambda a, b: reduce(operator.xor, (a << at for at in range(width) if b >> at & 1), 0) & ones(width),
    )


def _pointer_mask(form: Form) -> Operation:
    keep = integers.binary("and", form.width)

    def mask(pointer: Value, bits: Value) -> Value:
        kept = keep(pointer, bits)
        if type(pointer) is Pointer and type(kept) is int and pointer.allocation.address is not None:
            return Pointer(pointer.allocation, kept - pointer.allocation.address, pointer.tags)
        return kept

    return lanewise(mask, form.type)


def _is_constant(form: Form) -> Operation:
    known = form.immediates[0] is not None and isinstance(form.operands[0], ty.IntType)
    return lambda value: 1 if known else Open(0, 1, False)


TABLE = table(
    ("ctpop ctlz cttz", _count),
    ("bswap bitreverse", _permutation),
    ("fshl fshr", _funnel),
    ("abs", _absolute),
    ("smin smax umin umax", _extreme),
    ("scmp ucmp", _three_way),
    (
        " ".join(f"{sign}{name}.with.overflow" for sign in "su" for name in ("add", "sub", "mul")),
        _with_overflow,
    ),
    ("sadd.sat uadd.sat ssub.sat usub.sat sshl.sat ushl.sat", _saturating),
    ("smul.fix umul.fix sdiv.fix udiv.fix smul.fix.sat umul.fix.sat sdiv.fix.sat udiv.fix.sat", _fixed_point),
    ("clmul", _carryless),
    ("ptrmask", _pointer_mask),
    ("is.constant", _is_constant),
    ("objectsize", lambda form: lambda *operands: Open(0, ones(form.width), False)),
    ("allow.runtime.check allow.ubsan.check", lambda form: lambda *operands: Open(0, 1, False)),
    (
        "expect expect.with.probability ssa.copy annotation ptr.annotation threadlocal.address "
        "launder.invariant.group strip.invariant.group",
        lambda form: lambda value, *others: value,
    ),
)
