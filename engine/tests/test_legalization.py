"""Each expansion keeps the value. The example targets lack most operations, so they need them all."""

import itertools
import random

import pytest

from engine_support.running import assert_phases_keep_values

INTEGERS = ["i1", "i7", "i8", "i16", "i24", "i32", "i48", "i64", "i65", "i128"]
VECTORS = [
    "<1 x i32>",
    "<2 x i16>",
    "<3 x i32>",
    "<4 x i8>",
    "<5 x i1>",
    "<2 x i64>",
    "<8 x i64>",
    "<9 x i16>",
]
FLOATS = ["float", "<2 x float>", "<3 x float>", "<8 x float>"]
TARGETS = pytest.mark.parametrize("target", ["dsp", "wide"])
_numbers = itertools.count()


def function(result, parameters, *lines):
    """Its parameters are %a, %b and %c, and it returns %r."""
    named = ", ".join(f"{type_} %{name}" for type_, name in zip(parameters, "abc", strict=False))
    return "\n".join([f"define {result} @f{next(_numbers)}({named}) {{", *lines, f"ret {result} %r", "}\n"])


def shaped(type_, element):
    return f"{type_.rpartition(' ')[0]} {element}>" if " " in type_ else element


def width(type_):
    return int(type_.rstrip(">").rpartition("i")[2])


def lanes(type_):
    return int(type_[1:].split()[0]) if " " in type_ else 1


def constant(type_, value):
    return f"splat (i{width(type_)} {value})" if " " in type_ else value


def intrinsic(name, result, parameters, extra=""):
    arguments = ", ".join(f"{type_} %{each}" for type_, each in zip(parameters, "abc", strict=False))
    return function(result, parameters, f"%r = call {result} @llvm.{name}({arguments}{extra})")


def check(target, functions):
    assert_phases_keep_values(target, "".join(functions))


@TARGETS
@pytest.mark.parametrize("operation", ["add", "sub", "mul", "and", "or", "xor"])
def test_arithmetic(target, operation):
    check(
        target, [function(t, [t, t], f"%r = {operation} {t} %a, %b") for t in [*INTEGERS, "i256", *VECTORS]]
    )


@TARGETS
@pytest.mark.parametrize("operation", ["udiv", "sdiv", "urem", "srem"])
def test_division(target, operation):
    types = [*INTEGERS[1:8], "<3 x i32>", "<2 x i16>"]
    check(target, [function(t, [t, t], f"%r = {operation} {t} %a, %b") for t in types])


def test_division_beyond_the_library(monkeypatch):
    """With a smaller library the same expansion is quick to evaluate."""
    monkeypatch.setattr("iselwatch_engine.legalize.integers.WIDEST_LIBRARY_INTEGER", 32)
    check("wide", [function("<1 x i40>", ["<1 x i40>"] * 2, "%r = srem <1 x i40> %a, %b")])


@TARGETS
@pytest.mark.parametrize("operation", ["shl", "lshr", "ashr"])
def test_shifts(target, operation):
    functions = []
    for t in [*INTEGERS[1:], "i256", *(each for each in VECTORS if "i1>" not in each)]:
        mask = constant(t, (1 << width(t).bit_length() - 1) - 1)
        functions.append(function(t, [t, t], f"%n = and {t} %b, {mask}", f"%r = {operation} {t} %a, %n"))
        amounts = {1, width(t) // 2, width(t) - 1}
        functions += [function(t, [t], f"%r = {operation} {t} %a, {constant(t, n)}") for n in sorted(amounts)]
    check(target, functions)


@TARGETS
@pytest.mark.parametrize("predicate", "eq ne slt sle sgt sge ult ule ugt uge".split())  # noqa: SIM905
def test_comparisons_and_selects(target, predicate):
    def select(t):
        return f"%t = icmp {predicate} {t} %a, %b", f"%r = select {shaped(t, 'i1')} %t, {t} %a, {t} %c"

    check(target, [function(t, [t, t, t], *select(t)) for t in INTEGERS + VECTORS])


@TARGETS
@pytest.mark.parametrize(
    "name",
    ["smin", "smax", "umin", "umax", "sadd.sat", "uadd.sat", "ssub.sat", "usub.sat", "sshl.sat", "ushl.sat"],
)
def test_binary_intrinsics(target, name):
    check(target, [intrinsic(name, t, [t, t]) for t in [*INTEGERS[1:], "<3 x i32>", "<4 x i8>", "<8 x i64>"]])


@TARGETS
@pytest.mark.parametrize("name", ["ctpop", "ctlz", "cttz", "abs", "bitreverse", "bswap"])
def test_unary_intrinsics(target, name):
    types = [t for t in INTEGERS + VECTORS if name != "bswap" or width(t) % 16 == 0]
    extras = [", i1 false", ", i1 true"][: 2 - (name == "abs")] if name in ("ctlz", "cttz", "abs") else [""]
    check(target, [intrinsic(name, t, [t], extra) for t in types for extra in extras])


@TARGETS
@pytest.mark.parametrize("name", ["fshl", "fshr"])
def test_funnel_shifts(target, name):
    types = ["i1", "i7", "i8", "i24", "i32", "i64", "i128", "<3 x i32>", "<8 x i64>"]
    variable = [intrinsic(name, t, [t, t, t]) for t in types]
    check(target, variable + [intrinsic(name, t, [t, t], f", {t} {constant(t, 5)}") for t in types[1:]])


@TARGETS
@pytest.mark.parametrize("name", ["sadd", "uadd", "ssub", "usub", "smul", "umul"])
def test_overflow(target, name):
    types = [*INTEGERS, "<3 x i32>", "<4 x i8>"]
    check(
        target, [intrinsic(f"{name}.with.overflow", f"{{ {t}, {shaped(t, 'i1')} }}", [t, t]) for t in types]
    )


@TARGETS
def test_extensions_and_truncations(target):
    functions = []
    for shape in ["i1", "<3 x i1>"]:
        for pair in itertools.combinations(["i1", "i8", "i24", "i32", "i64", "i65", "i128"], 2):
            narrow, wide = (shaped(shape, each) for each in pair)
            functions += [
                function(wide, [narrow], f"%r = {op} {narrow} %a to {wide}") for op in ("zext", "sext")
            ]
            functions.append(function(narrow, [wide], f"%r = trunc {wide} %a to {narrow}"))
    check(target, functions)


@TARGETS
def test_bitcasts(target):
    groups = [
        ["i32", "float", "<2 x i16>", "<4 x i8>", "<32 x i1>", "<1 x i32>"],
        ["i48", "<3 x i16>", "<2 x i24>", "<6 x i8>"],
        ["i64", "double", "<4 x i16>", "<2 x float>", "<1 x i64>"],
        ["i128", "fp128", "<2 x i64>", "<4 x i32>", "<4 x float>", "<16 x i8>"],
        ["i512", "<8 x i64>", "<16 x i32>"],
    ]
    pairs = [pair for group in groups for pair in itertools.permutations(group, 2)]
    check(target, [function(to, [source], f"%r = bitcast {source} %a to {to}") for source, to in pairs])


@TARGETS
def test_loads_and_stores(target):
    def copy(t):
        return f"store {t} %a, ptr %b", f"%r = load volatile {t}, ptr %b"

    check(
        target, [function(t, [t, "ptr"], *copy(t)) for t in [*INTEGERS, *VECTORS, *FLOATS, "double", "half"]]
    )


@TARGETS
def test_lanes(target):
    generator, functions = random.Random(1), []
    for t in VECTORS + FLOATS[1:]:
        element, count = t.split()[2][:-1], lanes(t)
        for index in ("%n", count - 1):
            inside = f"%n = and i32 %c, {(1 << count.bit_length() - 1) - 1}"
            functions.append(
                function(
                    t, [t, element, "i32"], inside, f"%r = insertelement {t} %a, {element} %b, i32 {index}"
                )
            )
            functions.append(
                function(element, [t, element, "i32"], inside, f"%r = extractelement {t} %a, i32 {index}")
            )
        for length in (count, 1, 2 * count, 3, 8):
            mask = ", ".join(f"i32 {generator.randrange(2 * count)}" for _ in range(length))
            shuffle = f"%r = shufflevector {t} %a, {t} %b, <{length} x i32> <{mask}>"
            functions.append(function(f"<{length} x {element}>", [t, t], shuffle))
    check(target, functions)


@TARGETS
@pytest.mark.parametrize("name", ["add", "mul", "and", "or", "xor", "smin", "smax", "umin", "umax"])
def test_reductions(target, name):
    check(target, [intrinsic(f"vector.reduce.{name}", t.split()[2][:-1], [t]) for t in VECTORS])


@pytest.mark.parametrize("predicate", "oeq one olt ole ogt oge ueq une ult ule ugt uge ord uno".split())  # noqa: SIM905
def test_float_comparisons(predicate):
    check("dsp", [function(shaped(t, "i1"), [t, t], f"%r = fcmp {predicate} {t} %a, %b") for t in FLOATS])


def test_float_operations():
    functions = []
    for t in FLOATS:
        functions += [function(t, [t], f"%r = fneg {t} %a"), intrinsic("fabs", t, [t])]
        functions += [intrinsic(name, t, [t, t]) for name in ("copysign", "minimum", "maximum")]
        for integer in (shaped(t, each) for each in ("i8", "i16", "i32")):
            functions += [
                function(integer, [t], f"%r = {op} {t} %a to {integer}") for op in ("fptosi", "fptoui")
            ]
            functions += [
                function(t, [integer], f"%r = {op} {integer} %a to {t}") for op in ("sitofp", "uitofp")
            ]
            functions += [intrinsic(name, integer, [t]) for name in ("fptosi.sat", "fptoui.sat")]
    check("dsp", functions)


@TARGETS
def test_vector_intrinsics(target):
    t, half, mask = "<4 x i32>", "<2 x i32>", "<4 x i1>"
    store = f"call void @llvm.masked.store({t} %a, ptr align 4 %b, {mask} %c)"
    functions = [
        intrinsic("vector.reverse", t, [t]),
        intrinsic("vector.extract", half, [t], ", i64 2"),
        intrinsic("vector.insert", t, [t, half], ", i64 2"),
        intrinsic("vector.interleave2", t, [half, half]),
        intrinsic("vector.deinterleave2", f"{{ {half}, {half} }}", [t]),
        intrinsic("masked.load", t, ["ptr", mask, t]),
        intrinsic("masked.gather", t, ["<4 x ptr>", mask, t]),
        function(t, [t, "ptr", mask], store, f"%r = load {t}, ptr %b"),
    ]
    check(target, functions)
