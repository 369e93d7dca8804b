"""Each combine fires, and keeps the value; so does any mixture of them."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine_support.running import assert_phases_keep_values, llc

# The lines of a function of %a, %b (i32), %v (a vector) and %p; what its DAG then has; and what it has lost.
RULES = [
    ("%x = add i32 %a, 3; %y = add i32 %x, %b; %r = add i32 %y, 4", "Constant:i32<7>", "<3>"),
    ("%x = sub i32 0, %a; %r = add i32 %x, %b", "= sub", "= add"),
    ("%r = sub i32 %a, 5", "Constant:i32<-5>", "= sub"),
    ("%x = add i32 %a, %b; %r = sub i32 %x, %a", "return", "= sub"),
    ("%r = mul i32 %a, 8", "= shl", "= mul"),
    ("%r = mul i32 %a, -8", "= sub", "= mul"),
    ("%x = lshr i32 %a, 24; %r = and i32 %x, 255", "= srl", "= and"),
    ("%x = shl i32 %a, 8; %r = and i32 %x, 255", "Constant:i32<0>", "= and"),
    ("%x = and i32 %a, 12; %r = and i32 %x, 6", "Constant:i32<4>", "<12>"),
    ("%x = or i32 %a, 12; %r = or i32 %x, 6", "Constant:i32<14>", "<12>"),
    ("%x = xor i32 %a, 12; %r = xor i32 %x, 6", "Constant:i32<10>", "<12>"),
    ("%x = ashr i32 %a, 20; %r = ashr i32 %x, 20", "Constant:i32<31>", "<20>"),
    ("%x = shl i32 %a, 20; %r = shl i32 %x, 20", "Constant:i32<0>", "= shl"),
    ("%x = shl i32 %a, 24; %r = ashr i32 %x, 24", "sign_extend_inreg", "= sra"),
    ("%x = add i32 %a, 1; %r = shl i32 %x, 2", "Constant:i32<4>", "<1>"),
    ("%r = udiv i32 %a, 16", "= srl", "udiv"),
    ("%r = urem i32 %a, 16", "= and", "urem"),
    ("%r = sdiv i32 %a, -16", "= sra", "sdiv"),
    ("%x = trunc i32 %a to i16; %y = udiv i16 %x, 7; %r = zext i16 %y to i32", "mulhu", "udiv"),
    ("%x = trunc i32 %a to i16; %y = srem i16 %x, -7; %r = zext i16 %y to i32", "mulhs", "srem"),
    ("%t = icmp slt i32 %a, %b; %n = xor i1 %t, true; %r = zext i1 %n to i32", "setge", "= xor"),
    ("%t = icmp sgt i32 %a, -1; %r = zext i1 %t to i32", "setge", "setgt"),
    ("%x = xor i32 %a, %b; %t = icmp eq i32 %x, 0; %r = zext i1 %t to i32", "seteq", "= xor"),
    (
        "%t = icmp ult i32 %a, %b; %x = zext i1 %t to i32; %u = icmp eq i32 %x, 0; %r = sext i1 %u to i32",
        "setuge",
        "seteq",
    ),
    ("%t = icmp ult i32 %a, %b; %r = select i1 %t, i32 6, i32 7", "zero_extend", "select"),
    (
        "%t = trunc i32 %a to i1; %u = trunc i32 %b to i1; "
        "%s = select i1 %t, i1 %u, i1 false; %r = zext i1 %s to i32",
        "= and",
        "select",
    ),
    (
        "%t = trunc i32 %a to i1; %u = trunc i32 %b to i1; "
        "%s = select i1 %t, i1 true, i1 %u; %r = zext i1 %s to i32",
        "= or",
        "select",
    ),
    ("%x = load i8, ptr %p; store i8 0, ptr %p; %r = sext i8 %x to i32", "sext from i8", "sign_extend"),
    ("%x = lshr i32 %a, 24; %y = trunc i32 %x to i8; %r = zext i8 %y to i32", "= srl", "zero_extend"),
    ("store float 1.0, ptr %p; %r = add i32 %a, 0", "Constant:i32<1065353216>", "ConstantFP"),
    (
        "%w = insertelement <4 x i32> %v, i32 %a, i32 1; %r = extractelement <4 x i32> %w, i32 1",
        "return",
        "_elt",
    ),
    (
        "%w = shufflevector <4 x i32> %v, <4 x i32> %v, <4 x i32> <i32 7, i32 0, i32 0, i32 0>; "
        "%r = extractelement <4 x i32> %w, i32 0",
        "<3>",
        "shuffle",
    ),
]


def function(lines):
    return "\n".join(["define i32 @f(i32 %a, i32 %b, <4 x i32> %v, ptr %p) {", *lines, "ret i32 %r", "}"])


@pytest.mark.parametrize(("lines", "made", "removed"), RULES)
def test_rule(lines, made, removed):
    ir = function(lines.split("; "))
    dump = llc("dsp", ir, "-dump-after=combine1").errors.partition("nodes:")[2]
    assert made in dump
    assert removed not in dump
    for target in ("dsp", "wide"):
        assert_phases_keep_values(target, ir)


@pytest.mark.parametrize(
    ("operation", "selected"),
    [
        ("fadd float %x, -0.0", []),
        ("fadd float %x, 0.0", ["FADDSrr"]),  # it turns -0 into +0
        ("fsub float -0.0, %x", ["FNEGSr"]),
        ("fsub float 0.0, %x", ["FSUBSrr"]),
        ("fdiv float %x, -1.0", ["FNEGSr"]),
        ("call float @llvm.canonicalize(float %x)", ["FMULSrr"]),
    ],
)
def test_identities_of_floats(operation, selected):
    opcodes = llc("aarch64", f"define float @f(float %x) {{\n%r = {operation}\nret float %r\n}}").opcodes
    assert [each for each in opcodes if re.match("F(?!MOV)", each)] == selected


@pytest.mark.parametrize("operation", ["udiv", "sdiv", "urem", "srem"])
def test_division_by_constants(operation):
    divisors = {
        8: range(-128, 128, 5),
        32: [3, 5, 7, 10, 641, -1, -3, -7, 1 << 30, -(1 << 31), (1 << 31) - 1],
    }
    functions = [
        f"define i{bits} @f{bits}.{d}(i{bits} %a) {{\n%r = {operation} i{bits} %a, {d}\nret i{bits} %r\n}}\n"
        for bits, values in divisors.items()
        for d in values
    ]
    assert_phases_keep_values("wide", "".join(functions))


def test_a_rule_is_dropped_if_its_result_is_no_longer_legal():
    """sign_extend_inreg is expanded into two shifts; combining them again would undo that."""
    dump = llc(
        "wide",
        function(
            [
                "%x = trunc i32 %a to i8",
                "%y = sext i8 %x to i64",
                "store i64 %y, ptr %p",
                "%r = add i32 %a, 0",
            ]
        ),
        "-dump-after=combine3",
    ).errors
    assert re.search(r"= shl .*\n.* = sra ", dump)


@st.composite
def programs(draw):
    """Straight-line code in which nothing is poison."""
    widths = [1, 8, 16, 32, 64]
    values, lines = {bits: [] for bits in widths}, []
    values[32] = ["%a", "%b"]

    def operand(bits):
        edges = [0, 1, 2, 7, 8, 24, 255, 65535, -1, -2, 1 << bits - 1]
        if values[bits] and draw(st.integers(0, 3)):
            return draw(st.sampled_from(values[bits][::-1]))
        return draw(st.sampled_from(edges)) % (1 << bits)

    for number in range(draw(st.integers(3, 14))):
        bits = result = draw(st.sampled_from([each for each in widths if values[each]]))
        t, x = f"i{bits}", draw(st.sampled_from(values[bits][::-1]))
        kind = draw(
            st.sampled_from(["binary", "binary", "shift", "cast", "cast", "compare", "select", "memory"])
        )
        if kind == "binary":
            text = (
                f"{draw(st.sampled_from(['add', 'sub', 'mul', 'and', 'or', 'xor']))} {t} {x}, {operand(bits)}"
            )
        elif kind == "shift":
            text = (
                f"{draw(st.sampled_from(['shl', 'lshr', 'ashr']))} {t} {x}, {draw(st.integers(0, bits - 1))}"
            )
        elif kind == "cast":
            result = draw(st.sampled_from([each for each in widths if each != bits]))
            cast = "trunc" if result < bits else draw(st.sampled_from(["zext", "sext"]))
            text = f"{cast} {t} {x} to i{result}"
        elif kind == "compare":
            predicate = draw(
                st.sampled_from(["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"])
            )
            result, text = 1, f"icmp {predicate} {t} {x}, {operand(bits)}"
        elif kind == "select":
            text = f"select i1 {operand(1)}, {t} {operand(bits)}, {t} {operand(bits)}"
        else:
            result = draw(st.sampled_from(widths[1:]))
            lines.append(f"store {t} {x}, ptr %p")
            text = f"load i{result}, ptr %p"
        lines.append(f"%x{number} = {text}")
        values[result].append(f"%x{number}")
    stores = [f"store i{bits} {each[-1]}, ptr @g{bits}" for bits, each in values.items() if each]
    symbols = "".join(f"@g{bits} = global i{bits} 0\n" for bits in widths)
    return symbols + function([*lines, *stores, "%r = add i32 %a, 0"])


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(programs(), st.sampled_from(["dsp", "wide"]))
def test_any_mixture(ir, target):
    assert_phases_keep_values(target, ir)
