"""Lanes, shuffles, reductions and predicated operations."""

from collections.abc import Callable, Iterator
from itertools import product

from iselwatch_workers.corpora.sweep import floats, integers
from iselwatch_workers.corpora.sweep.functions import Function, word
from iselwatch_workers.corpora.sweep.types import (
    COMMON,
    COMMON_INTEGERS,
    FLOATS,
    I1,
    I8,
    I32,
    I64,
    INTEGERS,
    NUMBERS,
    VOID,
    Value,
    fixed,
    integer,
    named,
    struct_of,
    vectors,
)

# Where lane i of n comes from.
_MASKS: dict[str, Callable[[int, int], int | None]] = {
    "broadcast": lambda i, n: n - 1,
    "reverse": lambda i, n: n - 1 - i,
    "swap.pairs": lambda i, n: min(i ^ 1, n - 1),
    "rotate": lambda i, n: (i + 1) % n,
    "slide": lambda i, n: i + 1,
    "blend": lambda i, n: i + n * (i % 2),
    "zip.low": lambda i, n: i // 2 + n * (i % 2),
    "zip.high": lambda i, n: (n + i) // 2 + n * (i % 2),
    "unzip.even": lambda i, n: 2 * i,
    "unzip.odd": lambda i, n: 2 * i + 1,
    "transpose": lambda i, n: i - i % 2 + n * (i % 2),
    "one.lane": lambda i, n: n if i == n - 1 else i,
    "permute": lambda i, n: (i * i * 3 + i // 2 + n - 1) % n,
    "mix": lambda i, n: (i * i * 5 + i * 3 + i // 3 + n + 1) % (2 * n),
    "sparse": lambda i, n: None if i % 3 == 1 else (i * 7 + 3) % (2 * n),
}
_INTEGER_REDUCTIONS = dict.fromkeys(("add", "mul", "and", "or", "xor", "smin", "smax", "umin", "umax"), 14)
_FLOAT_REDUCTIONS = {"fadd": 14, "fmul": 14, "fmin": 14, "fmax": 14, "fminimum": 17, "fmaximum": 17}

_PREDICATED_TYPES = named("v8i16 v4i32 v2i64 nxv4i32 nxv2i64 v4f32 v2f64 nxv4f32")
# The number of vector operands, and the first release.
_INTEGER_PREDICATED = {
    **dict.fromkeys(
        ("add", "sub", "mul", "and", "or", "xor", *integers.DIVISIONS, *integers.SHIFTS), (2, 14)
    ),
    **dict.fromkeys(("smin", "smax", "umin", "umax"), (2, 16)),
    **dict.fromkeys(("sadd.sat", "uadd.sat", "ssub.sat", "usub.sat"), (2, 19)),
    **dict.fromkeys(("ctpop", "bswap", "bitreverse"), (1, 16)),
    **dict.fromkeys(("abs", "ctlz", "cttz"), (1, 17)),  # 16 has their operands in another order
    **dict.fromkeys(("fshl", "fshr"), (3, 16)),
}
_FLOAT_PREDICATED = {
    **dict.fromkeys(floats.OPCODES, (2, 14)),
    "fneg": (1, 15),
    "fma": (3, 15),
    "fmuladd": (3, 16),
    "minimum": (2, 18),
    "maximum": (2, 18),
    **dict.fromkeys(("copysign", "minnum", "maxnum"), (2, 16)),
    **dict.fromkeys(("fabs", "sqrt", "floor", "ceil", "round", "roundeven", "roundtozero"), (1, 16)),
    **dict.fromkeys(("rint", "nearbyint"), (1, 16)),
}
_PREDICATED_CASTS = {
    False: {"trunc": "i8", "zext": "i64", "sext": "i64", "sitofp": "f32", "uitofp": "f32"},
    True: {"fptrunc": "f16", "fpext": "f64", "fptosi": "i32", "fptoui": "i32"},
}


def lanes() -> Iterator[Function]:
    for type_ in vectors(NUMBERS):
        for form in ("", "first", "variable") if type_.lanes > 1 else ("", "variable"):
            for name in ("extractelement", "insertelement"):
                f = Function(name, type_, form)
                operands = [f.argument(), *([f.argument(type_.scalar)] if name == "insertelement" else [])]
                index = I32.constant(0 if form else type_.lanes - 1)
                if form == "variable":
                    index = f.binary("and", f.argument(I32), (1 << type_.lanes.bit_length() - 1) - 1)
                instruction = f"{name} {', '.join(map(str, operands))}, {index}"
                yield f.returning(f.emit(type_ if operands[1:] else type_.scalar, instruction))
        f = Function("splat", type_)
        yield f.returning(f.splat(f.argument(type_.scalar), type_))
    for type_ in (each for each in fixed(NUMBERS) if 1 < each.lanes <= 16):
        f, built = Function("build.vector", type_), type_.poison
        for lane in range(type_.lanes):
            built = f.emit(type_, f"insertelement {built}, {f.argument(type_.scalar)}, i32 {lane}")
        yield f.returning(built)


def shuffles() -> Iterator[Function]:
    for type_ in (each for each in fixed(NUMBERS) if each.lanes > 1):
        count = type_.lanes
        masks = {name: [source(lane, count) for lane in range(count)] for name, source in _MASKS.items()}
        masks |= {"concat": [*range(2 * count)], "high.half": [*range(count // 2, count)]}
        for name, mask in masks.items():
            takes_two = any(lane and lane >= count for lane in mask)
            f = Function(f"shuffle.{name}", type_)
            yield f.returning(f.shuffle(f.argument(), f.argument() if takes_two else type_.poison, mask))
            if takes_two and type_ in COMMON:
                f = Function(f"shuffle.{name}", type_, "with_0")
                yield f.returning(f.shuffle(f.argument(), type_.zero, mask))


def intrinsics() -> Iterator[Function]:
    """Each by its first name, which later releases still read."""
    for type_ in vectors(NUMBERS):
        mask, double = type_.of(I1), type_.times(2 * type_.lanes)
        f = Function("vector.reverse", type_)
        yield f.returning(f.intrinsic("experimental.vector.reverse", f.argument()))
        for form, offset in {"": type_.lanes // 2, "from_the_end": -1}.items():
            f = Function("vector.splice", type_, form)
            yield f.returning(
                f.intrinsic("experimental.vector.splice", *f.arguments(2), I32.constant(offset))
            )
        upper = I64.constant(type_.lanes)
        f = Function("vector.extract", type_)
        yield f.returning(
            f.intrinsic(
                "experimental.vector.extract", f.argument(double), upper, to=type_, on=[type_, double]
            )
        )
        f = Function("vector.insert", type_)
        operands = (f.argument(double), f.argument(), upper)
        yield f.returning(f.intrinsic("experimental.vector.insert", *operands, on=[double, type_]))
        for count, since in {2: 17, **({3: 21, 4: 21} if type_ in COMMON else {})}.items():
            whole, prefix = type_.times(count * type_.lanes), "experimental." * (count == 2)
            f = Function(name := f"vector.interleave{count}", type_, since=since)
            yield f.returning(f.intrinsic(prefix + name, *f.arguments(count), to=whole, on=[whole]))
            f = Function(name := f"vector.deinterleave{count}", type_, since=since)
            yield f.returning(f.intrinsic(prefix + name, f.argument(whole), to=struct_of(*[type_] * count)))
        f = Function("vector.compress", type_, since=19)
        yield f.returning(
            f.intrinsic("experimental.vector.compress", f.argument(), f.argument(mask), f.argument())
        )
        f = Function(name := "vector.extract.last.active", type_, since=20)
        operands = (f.argument(), f.argument(mask), f.argument(type_.scalar))
        yield f.returning(f.intrinsic(f"experimental.{name}", *operands, to=type_.scalar))
    for type_ in (each for each in vectors(INTEGERS) if each.bits >= 8):
        f = Function("stepvector", type_)
        yield f.returning(f.intrinsic("experimental.stepvector", to=type_, on=[type_]))
        if type_.bits == 32 and type_.lanes <= 4:
            f, wide = Function("vector.partial.reduce.add", type_, since=19), type_.times(4 * type_.lanes)
            parts = f.argument(), f.cast("zext", f.argument(wide.of(I8)), wide)
            yield f.returning(f.intrinsic("experimental.vector.partial.reduce.add", *parts, on=[type_, wide]))
    for type_ in named("v16i8 v8i16 nxv16i8 nxv8i16"):
        f, needles = Function("vector.match", type_, since=20), type_.scalar.times(8)
        operands = (f.argument(), f.argument(needles), f.argument(type_.of(I1)))
        yield f.returning(
            f.intrinsic("experimental.vector.match", *operands, to=type_.of(I1), on=[type_, needles])
        )
    for type_ in named("v1i1 v4i1 v16i1 nxv16i1"):
        f = Function("get.active.lane.mask", type_)
        bounds = [f.binary("lshr", f.argument(I32), 1), f.binary("or", f.argument(I32), 1)]
        yield f.returning(f.intrinsic("get.active.lane.mask", *bounds, to=type_, on=[type_, I32]))
        f = Function("cttz.elts", type_, since=18)
        yield f.returning(
            f.intrinsic("experimental.cttz.elts", f.argument(), I1.constant(0), to=I32, on=[I32, type_])
        )
    for type_ in (I32, I64):
        f = Function("vscale", type_)
        yield f.returning(f.intrinsic("vscale", to=type_, on=[type_]))


def reductions() -> Iterator[Function]:
    for table, types in ((_INTEGER_REDUCTIONS, INTEGERS), (_FLOAT_REDUCTIONS, FLOATS)):
        for (kind, since), type_ in product(table.items(), vectors(types)):
            f = Function(name := f"vector.reduce.{kind}", type_, since=since)
            start = [f.argument(type_.scalar)] if kind in ("fadd", "fmul") else []
            yield f.returning(f.intrinsic(name, *start, f.argument(), to=type_.scalar, on=[type_]))
    for type_ in vectors(COMMON_INTEGERS):
        for kind, form in (("or", "any_equal"), ("and", "all_equal")):
            f = Function(name := f"vector.reduce.{kind}", type_, form)
            yield f.returning(f.intrinsic(name, f.binary("icmp eq", f.argument(), f.argument()), to=I1))
        for extension in ("zext", "sext") if type_.bits < 64 else ():
            f, wide = Function("vector.reduce.add", type_, extension), integer(2 * type_.bits)
            widened = f.cast(extension, f.argument(), type_.of(wide))
            yield f.returning(f.intrinsic("vector.reduce.add", widened, to=wide))


def _predicate(f: Function) -> tuple[Value, Value]:
    """A mask, and a length that does not pass the vector's."""
    return f.argument(f.type.of(I1)), f.binary(
        "sub", I32.constant(f.type.lanes), f.binary("and", f.argument(I32), 1)
    )


def predicated() -> Iterator[Function]:
    for type_ in _PREDICATED_TYPES:
        is_float = type_.is_float
        for name, (count, since) in (_FLOAT_PREDICATED if is_float else _INTEGER_PREDICATED).items():
            f = Function(f"vp.{name}", type_, since=since)
            operands = f.arguments(count)
            if count == 2 and not is_float:
                operands[1] = integers.guarded(f, name, operands[1])
            flag = [I1.constant(0)] * (name in ("abs", "ctlz", "cttz"))
            yield f.returning(f.intrinsic(f"vp.{name}", *operands, *flag, *_predicate(f)))
        for kind, since in (_FLOAT_REDUCTIONS if is_float else _INTEGER_REDUCTIONS).items():
            f = Function(name := f"vp.reduce.{kind}", type_, since=19 if since > 14 else 14)
            yield f.returning(
                f.intrinsic(name, f.argument(type_.scalar), f.argument(), *_predicate(f), on=[type_])
            )
        for name, element in _PREDICATED_CASTS[is_float].items():
            result = type_.of(named(element)[0])
            if result != type_:
                f = Function(f"vp.{name}.to.{element}", type_, since=15)
                yield f.returning(
                    f.intrinsic(f"vp.{name}", f.argument(), *_predicate(f), to=result, on=[result, type_])
                )
        name, test = ("vp.fcmp", "olt") if is_float else ("vp.icmp", "slt")
        f = Function(name, type_, since=15)
        yield f.returning(f.intrinsic(name, *f.arguments(2), word(test), *_predicate(f), to=type_.of(I1)))
        for name in ("vp.select", "vp.merge"):
            f = Function(name, type_)
            mask, length = _predicate(f)
            yield f.returning(f.intrinsic(name, mask, *f.arguments(2), length, to=type_, on=[type_]))
        f = Function("vp.reverse", type_, since=18)
        yield f.returning(f.intrinsic("experimental.vp.reverse", f.argument(), *_predicate(f)))


def predicated_accesses() -> Iterator[Function]:
    for type_ in _PREDICATED_TYPES:
        element, stride = type_.scalar, I32.constant(type_.bits // 4)
        f = Function("vp.strided.load", type_, since=15)
        given, on = (f.argument(element.pointer), stride, *_predicate(f)), [type_, element.pointer, I32]
        yield f.returning(f.intrinsic("experimental.vp.strided.load", *given, to=type_, on=on))
        f = Function("vp.strided.store", type_, since=15)
        operands = [f.argument(), f.argument(element.pointer), stride, *_predicate(f)]
        yield f.returning(f.intrinsic("experimental.vp.strided.store", *operands, to=VOID, on=on))
        on = [type_, type_.of(element.pointer)]
        f = Function("vp.gather", type_)
        yield f.returning(f.intrinsic("vp.gather", f.argument(on[1]), *_predicate(f), to=type_, on=on))
        f = Function("vp.scatter", type_)
        yield f.returning(
            f.intrinsic("vp.scatter", f.argument(), f.argument(on[1]), *_predicate(f), to=VOID, on=on)
        )
        on = [type_, type_.pointer]
        f = Function("vp.load", type_)
        yield f.returning(f.intrinsic("vp.load", f.argument(type_.pointer), *_predicate(f), to=type_, on=on))
        f = Function("vp.store", type_)
        operands = [f.argument(), f.argument(type_.pointer)]
        yield f.returning(f.intrinsic("vp.store", *operands, *_predicate(f), to=VOID, on=on))
