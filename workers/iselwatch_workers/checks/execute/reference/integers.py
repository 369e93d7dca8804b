"""Integer instructions on scalars, with what they keep of partly known operands."""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection

from iselwatch_workers.checks.execute.reference.interface import Undefined
from iselwatch_workers.checks.execute.reference.values import (
    POISON,
    NonZero,
    Open,
    Operation,
    Pointer,
    Poison,
    Value,
    anything,
    as_open,
    certain,
    either,
    lifted,
    ones,
    partly,
    perhaps_poison,
    plain,
    signed,
    spread,
    with_shortcut,
)

_RELATIONS: dict[str, Callable[[int, int], bool]] = {
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
}


def bounds(value: Open, width: int, is_signed: bool) -> tuple[int, int]:
    """The least and the greatest that it may be."""
    if not is_signed or not (value.bits | value.mask) >> width - 1:
        return max(value.bits, int(type(value) is NonZero)), value.bits | value.mask
    sign = value.mask & 1 << width - 1
    return signed(value.bits | sign, width), signed(value.bits | value.mask ^ sign, width)


def binary(opcode: str, width: int, flags: Collection[str] = ()) -> Operation:
    if opcode in ("add", "sub", "mul"):
        return _arithmetic(opcode, width, "nuw" in flags, "nsw" in flags)
    if opcode in ("shl", "lshr", "ashr"):
        return _shift(opcode, width, flags)
    if opcode in ("and", "or", "xor"):
        return _logic(opcode, "disjoint" in flags)
    return _division(opcode, width, "exact" in flags)


def _arithmetic(opcode: str, width: int, nuw: bool, nsw: bool) -> Operation:
    compute, full, half = getattr(operator, opcode), ones(width), 1 << width - 1

    def wrapping(a: int, b: int) -> Value:
        return compute(a, b) & full

    def checked(a: int, b: int) -> Value:
        result = compute(a, b)
        if (nuw and not 0 <= result <= full) or (
            nsw and not -half <= compute((a ^ half) - half, (b ^ half) - half) < half
        ):
            return POISON
        return result & full

    def otherwise(a: Open, b: Open) -> Value:
        for is_signed in [False] * nuw + [True] * nsw:
            corners = [
                (x & full, y & full) for x in bounds(a, width, is_signed) for y in bounds(b, width, is_signed)
            ]
            if any(checked(x, y) is POISON for x, y in corners):
                return perhaps_poison(a, b)
        unknown, a_least, b_least = a.mask | b.mask, a.bits, b.bits
        a_most, b_most = a.bits | a.mask, b.bits | b.mask
        if opcode == "add":  # a carry is certain where the least and the greatest sum agree on it
            mask = unknown | (a_least + b_least) ^ (a_most + b_most)
        elif opcode == "sub":
            mask = unknown | (a_least - b_most) ^ (a_most - b_least)
        else:
            mask = -(unknown & -unknown) & ones((a_most * b_most).bit_length())
        return partly(wrapping(a.bits, b.bits), mask & full, a.undef or b.undef)

    exact = checked if nuw or nsw else wrapping

    def operation(a: Value, b: Value) -> Value:
        if type(a) is int and type(b) is int:
            return exact(a, b)
        if opcode == "add" and type(b) is Pointer:
            a, b = b, a
        if type(a) is Pointer and opcode != "mul":
            if type(b) is int and not nuw and not nsw:
                return Pointer(a.allocation, signed(wrapping(a.offset, b), width), a.tags)
            if opcode == "sub" and type(b) is Pointer and a.allocation is b.allocation and not nuw:
                return exact(a.offset & full, b.offset & full)
        return spread(exact, (a, b), otherwise)

    return with_shortcut(operation, exact)


def _logic(opcode: str, disjoint: bool) -> Operation:
    compute = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}[opcode]

    def otherwise(a: Open, b: Open) -> Value:
        overlap, mask = (a.bits | a.mask) & (b.bits | b.mask), a.mask | b.mask
        if disjoint and overlap:
            return perhaps_poison(a, b)
        mask &= overlap if opcode == "and" else ~(a.bits | b.bits) if opcode == "or" else -1
        return partly(compute(a.bits, b.bits), mask, a.undef or b.undef)

    general = lifted((lambda a, b: POISON if a & b else a | b) if disjoint else compute, otherwise)
    if opcode != "and":
        return general

    def masked(a: Value, b: Value) -> Value:
        if type(a) is Pointer and type(b) is int and (cleared := a.allocation.ones ^ b) < a.allocation.align:
            return Pointer(a.allocation, a.offset & ~cleared, a.tags)
        return general(a, b)

    return with_shortcut(masked, compute)


def _shift(opcode: str, width: int, flags: Collection[str]) -> Operation:
    full, nuw, nsw, lossless = ones(width), "nuw" in flags, "nsw" in flags, "exact" in flags

    def move(a: int, by: int) -> int:
        return (
            a << by if opcode == "shl" else a >> by if opcode == "lshr" else signed(a, width) >> by
        ) & full

    def exact(a: int, by: int) -> Value:
        if by >= width:
            return POISON
        result = move(a, by)
        if (
            (nuw and result >> by != a)
            or (nsw and signed(result, width) >> by != signed(a, width))
            or (lossless and a & ones(by))
        ):
            return POISON
        return result

    def otherwise(a: Open, by: Open) -> Value:
        if by.mask:
            return perhaps_poison(a, by) if flags or by.bits | by.mask >= width else anything(width)(a, by)
        extremes = (a.bits | a.mask, *(each & full for each in bounds(a, width, True)))
        if any(exact(each, by.bits) is POISON for each in extremes):
            return POISON if by.bits >= width else perhaps_poison(a)
        return partly(move(a.bits, by.bits), move(a.mask, by.bits), a.undef)

    return lifted(exact, otherwise)


def _division(opcode: str, width: int, lossless: bool) -> Operation:
    full, half, is_signed, wants_rest = ones(width), 1 << width - 1, opcode[0] == "s", opcode.endswith("rem")

    def exact(a: int, b: int) -> Value:
        if not b:
            raise Undefined("division by zero")
        if is_signed:
            if a == half and b == full:
                raise Undefined("overflow in a division")
            a, b = (a ^ half) - half, (b ^ half) - half
        quotient, rest = divmod(abs(a), abs(b))
        if wants_rest:
            return (-rest if a < 0 else rest) & full
        return POISON if lossless and rest else (-quotient if (a < 0) != (b < 0) else quotient) & full

    def operation(a: Value, b: Value) -> Value:
        b = certain(b, "division by")
        if not b:
            raise Undefined("division by zero")
        if is_signed and b == full:
            a = certain(a, "division of")
        return spread(exact, (a, b), otherwise)

    def otherwise(a: Open, b: Open) -> Value:
        if lossless:
            return perhaps_poison(a)
        if opcode == "urem" and b.bits.bit_count() == 1:
            return partly(a.bits & b.bits - 1, a.mask & b.bits - 1, a.undef)
        return anything(width)(a)

    return with_shortcut(operation, exact)


def compare(predicate: str, width: int, samesign: bool = False) -> Operation:
    """Of integers or of pointers."""
    relation, is_signed, half = _RELATIONS[predicate[-2:]], predicate[0] == "s", 1 << width - 1
    flip, equality = half * is_signed, predicate in ("eq", "ne")

    def exact(a: int, b: int) -> Value:
        if samesign and (a ^ b) & half:
            return POISON
        return 1 if relation(a ^ flip, b ^ flip) else 0

    def otherwise(a: Open, b: Open) -> Value:
        if samesign and (a.mask | b.mask | a.bits ^ b.bits) & half:
            return perhaps_poison(a, b)
        if not equality:
            answers = {
                relation(x, y) for x in bounds(a, width, is_signed) for y in bounds(b, width, is_signed)
            }
            if len(answers) == 1:
                return int(answers.pop())
        elif (a.bits ^ b.bits) & ~(a.mask | b.mask) or any(
            type(x) is NonZero and not y.bits | y.mask for x, y in ((a, b), (b, a))
        ):
            return int(predicate == "ne")
        return Open(0, 1, a.undef or b.undef)

    def operation(a: Value, b: Value) -> Value:
        x, y = plain(a), plain(b)
        if type(x) is int and type(y) is int:
            return exact(x, y)
        if type(a) is Pointer and type(b) is Pointer and a.allocation is b.allocation:
            inside = 0 <= a.offset <= a.allocation.size and 0 <= b.offset <= a.allocation.size
            if (equality and not samesign) or (inside and not is_signed):
                return int(relation(a.offset, b.offset))
        elif equality and not samesign and (_apart(a, b) or _apart(b, a)):
            return int(predicate == "ne")
        return spread(exact, (x, y), otherwise)

    return with_shortcut(operation, exact)


def _apart(a: Value, b: Value) -> bool:
    """Whether a pointer with an unknown address is surely not the other value."""
    if type(a) is not Pointer or a.allocation.address is not None:
        return False
    if type(plain(b)) is int:
        return 0 <= a.offset <= a.allocation.size
    return (
        type(b) is Pointer
        and all(each.allocation.alive and 0 <= each.offset < each.allocation.size for each in (a, b))
        and (a.allocation.writable or b.allocation.writable)  # constants may be merged
    )


def resize(opcode: str, source: int, width: int, flags: Collection[str] = ()) -> Operation:
    """trunc, zext or sext."""
    full, nuw, nsw, nneg = ones(width), "nuw" in flags, "nsw" in flags, "nneg" in flags

    def move(a: int) -> int:
        return (signed(a, source) if opcode == "sext" else a) & full

    def checked(a: int) -> Value:
        if (
            (nuw and a > full)
            or (nsw and signed(a & full, width) != signed(a, source))
            or (nneg and a >> source - 1)
        ):
            return POISON
        return move(a)

    def otherwise(a: Open) -> Value:
        extremes = (a.bits | a.mask, *(each & ones(source) for each in bounds(a, source, True)))
        if any(checked(each) is POISON for each in extremes):
            return perhaps_poison(a)
        return partly(move(a.bits), move(a.mask), a.undef)

    return lifted(checked if flags else move, otherwise)


def select(condition: Value, a: Value, b: Value) -> Value:
    """The arms may be of any type."""
    if type(condition) is int:
        return a if condition else b
    if type(a) is tuple:
        return tuple(select(condition, x, y) for x, y in zip(a, b, strict=True))
    return condition if isinstance(condition, Poison) else either((a, b), as_open(condition).undef)
