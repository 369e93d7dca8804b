"""Operations on floats."""

from collections.abc import Iterator
from itertools import product
from math import inf, nan

from iselwatch_workers.corpora.sweep.functions import Function, spelt, word
from iselwatch_workers.corpora.sweep.types import (
    COMMON_FLOATS,
    FLOATS,
    I1,
    I32,
    I64,
    integer,
    scalars,
    struct_of,
)

OPCODES = ("fadd", "fsub", "fmul", "fdiv", "frem")
_PREDICATES = [
    *(f"{kind}{test}" for kind in "ou" for test in ("eq", "ne", "lt", "le", "gt", "ge")),
    "ord",
    "uno",
]
_TO_INTEGRAL = ("floor", "ceil", "trunc", "round", "roundeven")
_EXTREMES = ("minnum", "maxnum", "minimum", "maximum")
_TRIGONOMETRIC = ("tan", "asin", "acos", "atan", "sinh", "cosh", "tanh")

# The number of operands, and the first release.
_EXACT = {
    **dict.fromkeys(("fabs", "sqrt", "canonicalize", "arithmetic.fence"), (1, 14)),
    **dict.fromkeys((*_TO_INTEGRAL, "rint", "nearbyint"), (1, 14)),
    **dict.fromkeys(("copysign", *_EXTREMES), (2, 14)),
    **dict.fromkeys(("minimumnum", "maximumnum"), (2, 20)),
    **dict.fromkeys(("fma", "fmuladd"), (3, 14)),
}
_ELEMENTARY = {
    **dict.fromkeys(("sin", "cos", "exp", "exp2", "log", "log2", "log10"), (1, 14)),
    **dict.fromkeys(_TRIGONOMETRIC, (1, 19)),
    "exp10": (1, 18),
    "pow": (2, 14),
    "atan2": (2, 20),
}
_CONSTANTS = {
    "fadd": (0.0, -0.0, 1.0),
    "fsub": (0.0,),
    "fmul": (0.0, -1.0, 2.0, 0.5),
    "fdiv": (2.0, 3.0, -1.0),
    "frem": (1.0, 2.0),
}
_CLASSES = {"": 0x108, "nan": 0x3, "signalling": 0x1, "infinite": 0x204, "finite": 0x1F8, "zero": 0x60}
_CLASSES |= {"subnormal": 0x90, "negative": 0x3C}


def arithmetic() -> Iterator[Function]:
    for type_ in FLOATS:
        for opcode in OPCODES:
            f = Function(opcode, type_)
            yield f.returning(f.binary(opcode, f.argument(), f.argument()))
        f = Function("fneg", type_)
        yield f.returning(f.emit(type_, f"fneg {f.argument()}"))
        for name, (count, since) in _EXACT.items():
            f = Function(name, type_, since=since)
            yield f.returning(f.intrinsic(name, *f.arguments(count)))
        for number in (0.0, -0.0, 1.0, -2.5, 1000.0, inf, nan):
            yield Function("constant", type_, spelt(number).removeprefix("0")).returning(
                type_.constant(number)
            )


def special_operands() -> Iterator[Function]:
    for type_ in COMMON_FLOATS:
        for opcode, numbers in _CONSTANTS.items():
            for number in numbers:
                f = Function(opcode, type_, f"by_{spelt(number)}")
                yield f.returning(f.binary(opcode, f.argument(), number))
        for opcode, number in (("fsub", -0.0), ("fsub", 0.0), ("fdiv", 1.0)):
            f = Function(opcode, type_, f"from_{spelt(number)}")
            yield f.returning(f.binary(opcode, type_.constant(number), f.argument()))
        for name, number in [*product(_EXTREMES, (0.0, inf)), ("copysign", -1.0), ("pow", 0.5), ("pow", 2.0)]:
            f = Function(name, type_, f"with_{spelt(number)}")
            yield f.returning(f.intrinsic(name, f.argument(), type_.constant(number)))
        for power in (2, 5, -1):
            f = Function("powi", type_, f"with_{spelt(power)}")
            yield f.returning(f.intrinsic("powi", f.argument(), I32.constant(power), on=[type_, I32]))
        for opcode in ("fadd", "fsub"):
            f = Function(opcode, type_, "contracted")
            multiplied = f.binary("fmul contract", f.argument(), f.argument())
            yield f.returning(f.binary(f"{opcode} contract", multiplied, f.argument()))
        for position, form in enumerate(("negated_factor", "negated_addend")):
            f = Function("fma", type_, form)
            operands = f.arguments(3)
            operands[2 * position] = f.emit(type_, f"fneg {operands[2 * position]}")
            yield f.returning(f.intrinsic("fma", *operands))
        f = Function("fabs", type_, "negated")
        yield f.returning(f.emit(type_, f"fneg {f.intrinsic('fabs', f.argument())}"))


def elementary() -> Iterator[Function]:
    for type_ in FLOATS:
        for name, (count, since) in _ELEMENTARY.items():
            f = Function(name, type_, since=since)
            yield f.returning(f.intrinsic(name, *f.arguments(count)))
        for name, since in {"sincos": 20, "sincospi": 21, "modf": 21}.items():
            f = Function(name, type_, since=since)
            yield f.returning(f.intrinsic(name, f.argument(), to=struct_of(type_, type_)))
        exponent = type_.of(I32)
        f = Function("powi", type_)
        yield f.returning(f.intrinsic("powi", f.argument(), f.argument(I32), on=[type_, I32]))
        f = Function("ldexp", type_, since=17)
        yield f.returning(f.intrinsic("ldexp", f.argument(), f.argument(exponent), on=[type_, exponent]))
        f = Function("frexp", type_, since=17)
        yield f.returning(
            f.intrinsic("frexp", f.argument(), to=struct_of(type_, exponent), on=[type_, exponent])
        )


def comparisons() -> Iterator[Function]:
    for predicate, type_ in product(_PREDICATES, FLOATS):
        operation, opcode = f"fcmp.{predicate}", f"fcmp {predicate}"
        f = Function(operation, type_)
        yield f.returning(f.binary(opcode, f.argument(), f.argument()))
        if type_ in COMMON_FLOATS:
            f = Function(operation, type_, "with_0")
            yield f.returning(
                f.cast("sext", f.binary(opcode, f.argument(), 0), type_.of(integer(type_.bits)))
            )
            f = Function(operation, type_, "choosing")
            left, right = f.arguments(2)
            yield f.returning(f.select(f.binary(opcode, left, right), left, right))
    for (form, test), type_ in product(_CLASSES.items(), FLOATS):
        if not form or type_ in COMMON_FLOATS:
            f = Function("is.fpclass", type_, form, since=15)
            yield f.returning(f.intrinsic("is.fpclass", f.argument(), I32.constant(test), to=type_.of(I1)))


def constrained() -> Iterator[Function]:
    shared = ("sqrt", "rint", "nearbyint", "fma", "fmuladd", *_TO_INTEGRAL, *_EXTREMES)
    table = dict.fromkeys(OPCODES, (2, 14)) | {name: _EXACT[name] for name in shared} | _ELEMENTARY
    del table["exp10"]
    for type_ in COMMON_FLOATS:
        for name, (count, since) in table.items():
            f = Function(f"constrained.{name}", type_, since=since)
            yield f.returning(
                f.strictly(name, *f.arguments(count), rounds=name not in _TO_INTEGRAL + _EXTREMES)
            )
        for name, predicate in product(("fcmp", "fcmps"), ("oeq", "olt", "one", "ueq", "uge", "uno")):
            f = Function(f"constrained.{name}", type_, predicate.replace("olt", ""))
            yield f.returning(
                f.strictly(name, *f.arguments(2), word(predicate), rounds=False, to=type_.of(I1))
            )
    for type_ in scalars(COMMON_FLOATS):
        for name, since in {"powi": 14, "ldexp": 17}.items():
            f, on = Function(f"constrained.{name}", type_, since=since), [type_, *[I32] * (name == "ldexp")]
            yield f.returning(f.strictly(name, f.argument(), f.argument(I32), rounds=True, on=on))
        for name in ("lrint", "llrint", "lround", "llround"):
            f = Function(f"constrained.{name}", type_)
            yield f.returning(f.strictly(name, f.argument(), rounds="rint" in name, to=I64, on=[I64, type_]))
