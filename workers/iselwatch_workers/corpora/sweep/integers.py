"""Operations on integers."""

from collections.abc import Callable, Iterator
from itertools import product

from iselwatch_workers.corpora.sweep.functions import Function, spelt
from iselwatch_workers.corpora.sweep.types import (
    COMMON_INTEGERS,
    I1,
    I8,
    I32,
    INTEGERS,
    Value,
    fixed,
    integer,
    scalars,
    struct_of,
)

DIVISIONS, SHIFTS = ("udiv", "sdiv", "urem", "srem"), ("shl", "lshr", "ashr")
PREDICATES = ("eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge")
_EXTREMES = ("smin", "smax", "umin", "umax")
_SATURATING = ("sadd.sat", "uadd.sat", "ssub.sat", "usub.sat")
_OVERFLOWING = [f"{sign}{name}.with.overflow" for name in ("add", "sub", "mul") for sign in "su"]

# Around the ends of the immediate fields, and what becomes shifts, masks or a multiplication.
_ADDENDS = (1, -1, 128, 2047, -2048, 4096, 0x80000000)
_MASKS = (1, -2, 0xFF, 0xFF00, 0x5555555555555555, 0xFFFFFFFF)
_CONSTANTS: dict[str, tuple[int, ...]] = {
    "add": _ADDENDS,
    "mul": (-1, 3, 7, 8, 10, -15, 45, 0x10001),
    "and": _MASKS,
    "or": (1, 0xFF00, 0x5555555555555555),
    "xor": (-1, 1, 0xFF00),
    "udiv": (3, 7, 8, 10, -2),
    "sdiv": (2, 3, 7, 8, -8, -7),
    "urem": (3, 7, 8),
    "srem": (2, 7, 8, -8),
}


def arithmetic() -> Iterator[Function]:
    for opcode, type_ in product(("add", "sub", "mul", "and", "or", "xor", *DIVISIONS, *SHIFTS), INTEGERS):
        f = Function(opcode, type_)
        yield f.returning(f.binary(opcode, f.argument(), guarded(f, opcode, f.argument())))
    for opcode, type_ in product(SHIFTS, INTEGERS):
        f = Function(opcode, type_, "unmasked")
        yield f.returning(f.binary(opcode, f.argument(), f.argument()))
        if type_.lanes > 1:
            f = Function(opcode, type_, "by_scalar")
            value, amount = f.argument(), guarded(f, opcode, f.argument(type_.scalar))
            yield f.returning(f.binary(opcode, value, f.splat(amount, type_)))
    for type_ in INTEGERS:
        for number in (0, 1):
            f = Function("sub", type_, f"from_{number}")
            yield f.returning(f.binary("sub", type_.constant(number), f.argument()))


def guarded(f: Function, opcode: str, operand: Value) -> Value:
    """Most numbers are too large to shift by, and most vectors have a lane that is zero."""
    if "sh" in opcode:
        return f.binary("and", operand, (1 << operand.type.bits.bit_length() - 1) - 1)
    if "div" in opcode or "rem" in opcode:
        return f.binary("or", operand, 1) if operand.type.lanes else operand
    return operand


def constant_operands() -> Iterator[Function]:
    for type_ in COMMON_INTEGERS:
        bits = type_.bits
        amounts = tuple(sorted({1, 3, bits // 2, bits - 1}))
        for opcode, numbers in (_CONSTANTS | dict.fromkeys(SHIFTS, amounts)).items():
            for number in (each for each in numbers if each.bit_length() <= bits):
                f = Function(opcode, type_, f"by_{spelt(number)}")
                yield f.returning(f.binary(opcode, f.argument(), number))
        for opcode in ("add", "and", "xor", "udiv", "sdiv", "srem"):
            f = Function(opcode, type_, "by_sign_bit")
            yield f.returning(f.binary(opcode, f.argument(), 1 << bits - 1))
        for opcode in ("udiv", "sdiv"):
            f = Function(opcode, type_, "exact")
            multiple = f.binary("mul", f.binary("lshr", f.argument(), 4), 6)
            yield f.returning(f.binary(f"{opcode} exact", multiple, 6))
        for name, number in product(("fshl", "fshr"), (1, bits // 2)):
            f = Function(name, type_, f"by_{number}")
            yield f.returning(f.intrinsic(name, *f.arguments(2), type_.constant(number)))
        for name, number in [*product(_EXTREMES[:2], (0, -1)), *product((*_EXTREMES[2:], *_SATURATING), [1])]:
            f = Function(name, type_, f"with_{spelt(number)}")
            yield f.returning(f.intrinsic(name, f.argument(), type_.constant(number)))
    for opcode, type_ in product(("mul", *DIVISIONS, *SHIFTS), fixed(INTEGERS)):
        if type_.lanes > 1 and type_.bits >= 8:
            f = Function(opcode, type_, "by_lanes")
            lanes = type_.elements(1 + lane * 3 % 7 for lane in range(type_.lanes))
            yield f.returning(f.binary(opcode, f.argument(), lanes))


def constants() -> Iterator[Function]:
    for type_ in INTEGERS:
        numbers = (0, -1, 1, 0x7F, 0x8000, 0x12345678, -0x12345678, 0xFFFFFFFF, 0x123456789ABCDEF0)
        for number in (each for each in numbers if each.bit_length() <= type_.bits):
            yield Function("constant", type_, spelt(number) if number else "").returning(
                type_.constant(number)
            )
    for type_ in fixed(INTEGERS):
        yield Function("constant", type_, "steps").returning(type_.elements(range(type_.lanes)))


def comparisons() -> Iterator[Function]:
    for predicate, type_ in product(PREDICATES, INTEGERS):
        operation, opcode = f"icmp.{predicate}", f"icmp {predicate}"
        f = Function(operation, type_)
        yield f.returning(f.binary(opcode, f.argument(), f.argument()))
        if type_ not in COMMON_INTEGERS:
            continue
        f = Function(operation, type_, "as_mask")
        yield f.returning(f.cast("sext", f.binary(opcode, f.argument(), f.argument()), type_))
        for number in {"eq": (0, -1, 100), "ne": (0,), "slt": (0, 1), "sgt": (-1,), "ult": (16,)}.get(
            predicate, ()
        ):
            f = Function(operation, type_, f"with_{spelt(number)}")
            yield f.returning(f.binary(opcode, f.argument(), number))
    for name, type_ in product(("scmp", "ucmp"), INTEGERS):
        f, result = Function(name, type_, since=19), type_.of(I8)
        yield f.returning(f.intrinsic(name, *f.arguments(2), to=result, on=[result, type_]))


def intrinsics() -> Iterator[Function]:
    plain = {"ctpop": 1, "bitreverse": 1, "bswap": 1, "fshl": 3, "fshr": 3, "clmul": 2}
    for type_ in INTEGERS:
        for name, count in (plain | dict.fromkeys((*_EXTREMES, *_SATURATING), 2)).items():
            if name != "bswap" or type_.bits % 16 == 0:
                f = Function(name, type_, since=22 if name == "clmul" else 14)
                yield f.returning(f.intrinsic(name, *f.arguments(count)))
        for name, is_poison in product(("abs", "ctlz", "cttz"), (0, 1)):
            f = Function(name, type_, "edge_is_poison" * is_poison)
            yield f.returning(f.intrinsic(name, f.argument(), I1.constant(is_poison)))
        for name in ("sshl.sat", "ushl.sat"):
            f = Function(name, type_)
            yield f.returning(f.intrinsic(name, f.argument(), guarded(f, name, f.argument())))
    for type_ in scalars(INTEGERS):
        f = Function("expect", type_)
        yield f.returning(f.intrinsic("expect", f.argument(), type_.constant(1)))
        f = Function("is.constant", type_)
        yield f.returning(f.intrinsic("is.constant", f.argument(), to=I1))


def overflow() -> Iterator[Function]:
    for name, type_ in product(_OVERFLOWING, INTEGERS):
        pair = struct_of(type_, type_.of(I1))
        f = Function(name, type_)
        yield f.returning(f.intrinsic(name, *f.arguments(2), to=pair))
        for form in ("flag", "with_1", "with_2") if type_ in COMMON_INTEGERS else ():
            f = Function(name, type_, form)
            operands = f.argument(), f.argument() if form == "flag" else type_.constant(int(form[-1]))
            yield f.returning(
                f.emit(type_.of(I1), f"extractvalue {f.intrinsic(name, *operands, to=pair)}, 1")
            )


def fixed_point() -> Iterator[Function]:
    for sign, kind, end, type_ in product("su", ("mul", "div"), ("", ".sat"), COMMON_INTEGERS):
        name = f"{sign}{kind}.fix{end}"
        for form, scale in {"": type_.bits // 2, "scale_0": 0}.items():
            f = Function(name, type_, form)
            left, right = f.argument(), guarded(f, name, f.argument())
            if not end and (scale or kind == "mul"):  # overflow is undefined
                shift = "ashr" if sign == "s" else "lshr"
                left = f.binary(shift, left, type_.bits // 2 + 1)
                right = f.binary(shift, right, type_.bits // 2) if kind == "mul" else right
            yield f.returning(f.intrinsic(name, left, right, I32.constant(scale)))


def _widened(f: Function, extension: str) -> list[Value]:
    wide = f.type.of(integer(2 * f.type.bits))
    return [f.cast(extension, each, wide) for each in f.arguments(2)]


def _high_product(f: Function, extension: str) -> Value:
    return f.cast("trunc", f.binary("lshr", f.binary("mul", *_widened(f, extension)), f.type.bits), f.type)


def _average(f: Function, extension: str, rounding: int) -> Value:
    total = f.binary("add", *_widened(f, extension))
    return f.cast("trunc", f.binary("lshr", f.binary("add", total, 1) if rounding else total, 1), f.type)


def _distance(f: Function, sign: str) -> Value:
    both = f.arguments(2)
    return f.binary("sub", f.intrinsic(f"{sign}max", *both), f.intrinsic(f"{sign}min", *both))


def _rotation(f: Function, name: str) -> Value:
    value = f.argument()
    return f.intrinsic(name, value, value, f.argument())


def _with_neighbour(f: Function, opcode: str) -> Value:
    value = f.argument()
    return f.binary(opcode, value, f.binary("add", value, -1))


def _merge(f: Function) -> Value:
    mask, left, right = f.arguments(3)
    return f.binary("or", f.binary("and", left, mask), f.binary("and", right, f.binary("xor", mask, -1)))


def _bit(f: Function) -> Value:
    return f.binary("shl", f.type.constant(1), guarded(f, "shl", f.argument()))


def _clamp(f: Function, low: int, high: int) -> Value:
    limited = f.intrinsic("smax", f.argument(), f.type.constant(low))
    narrow = f.type.of(integer(f.type.bits // 2))
    return f.cast("trunc", f.intrinsic("smin", limited, f.type.constant(high)), narrow)


# What selectors know as one operation, though the IR takes several to say it.
_IDIOMS: dict[str, Callable[[Function], Value]] = {
    "mulhs": lambda f: _high_product(f, "sext"),
    "mulhu": lambda f: _high_product(f, "zext"),
    "smul.wide": lambda f: f.binary("mul", *_widened(f, "sext")),
    "umul.wide": lambda f: f.binary("mul", *_widened(f, "zext")),
    "avgfloors": lambda f: _average(f, "sext", 0),
    "avgflooru": lambda f: _average(f, "zext", 0),
    "avgceils": lambda f: _average(f, "sext", 1),
    "avgceilu": lambda f: _average(f, "zext", 1),
    "abds": lambda f: _distance(f, "s"),
    "abdu": lambda f: _distance(f, "u"),
    "rotl": lambda f: _rotation(f, "fshl"),
    "rotr": lambda f: _rotation(f, "fshr"),
    "muladd": lambda f: f.binary("add", f.binary("mul", f.argument(), f.argument()), f.argument()),
    "shladd": lambda f: f.binary("add", f.binary("shl", f.argument(), 2), f.argument()),
    "andnot": lambda f: f.binary("and", f.argument(), f.binary("xor", f.argument(), -1)),
    "parity": lambda f: f.binary("and", f.intrinsic("ctpop", f.argument()), 1),
    "sext.inreg": lambda f: f.binary(
        "ashr", f.binary("shl", f.argument(), f.type.bits // 2), f.type.bits // 2
    ),
    "bits.extract": lambda f: f.binary("and", f.binary("lshr", f.argument(), 2), 15),
    "bits.merge": _merge,
    "bit.set": lambda f: f.binary("or", f.argument(), _bit(f)),
    "bit.test": lambda f: f.binary("icmp ne", f.binary("and", f.argument(), _bit(f)), 0),
    "bit.clear.lowest": lambda f: _with_neighbour(f, "and"),
    "trunc.ssat": lambda f: _clamp(f, -1 << f.type.bits // 2 - 1, (1 << f.type.bits // 2 - 1) - 1),
    "trunc.usat": lambda f: _clamp(f, 0, (1 << f.type.bits // 2) - 1),
}


def idioms() -> Iterator[Function]:
    for (name, build), type_ in product(_IDIOMS.items(), COMMON_INTEGERS):
        f = Function(name, type_)
        yield f.returning(build(f))
