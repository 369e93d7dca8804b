"""What the reference computes, and what it leaves open, one operation at a time."""

import math
import random
import struct

import pytest

from iselwatch_testing.reference import BIG, LITTLE, load
from iselwatch_workers.checks.execute.reference import Ending, World
from iselwatch_workers.checks.execute.reference.ieee import FORMATS, NAN

# Each row: the result's type | instructions, of which the last gives the result | what is allowed.
INTEGERS = """
i8 | add i8 200, 100 | 0x2c
i8 | add nuw i8 200, 100 | poison
i8 | add nsw i8 127, 1 | poison
i8 | add nsw i8 -1, 1 | 0x0
i8 | sub nuw i8 1, 2 | poison
i8 | mul nsw i8 -128, -1 | poison
i200 | lshr i200 -1, 196 | 0xf
i8 | shl i8 1, 8 | poison
i8 | shl nsw i8 64, 1 | poison
i8 | ashr exact i8 -3, 1 | poison
i8 | sdiv i8 -7, 2 | 0xfd
i8 | srem i8 -7, 2 | 0xff
i8 | udiv exact i8 7, 2 | poison
i8 | or disjoint i8 3, 1 | poison
i16 | zext nneg i8 -1 to i16 | poison
i8 | trunc nsw i16 128 to i8 | poison
i1 | icmp samesign ult i8 1, -1 | poison
i1 | icmp slt i8 -1, 1 | 0x1
i8 | call i8 @llvm.ctlz.i8(i8 0, i1 false) | 0x8
i8 | call i8 @llvm.cttz.i8(i8 0, i1 true) | poison
i8 | call i8 @llvm.abs.i8(i8 -128, i1 false) | 0x80
i8 | call i8 @llvm.fshl.i8(i8 1, i8 -128, i8 9) | 0x3
i8 | call i8 @llvm.sadd.sat.i8(i8 100, i8 100) | 0x7f
i8 | call i8 @llvm.ucmp.i8.i32(i32 1, i32 -1) | 0xff
{i8, i1} | call {i8, i1} @llvm.smul.with.overflow.i8(i8 16, i8 8) | {0x80, 0x1}
i4 | call i4 @llvm.smul.fix.i4(i4 3, i4 -3, i32 1) | 0xb or 0xc
i8 | call range(i8 0, 4) i8 @llvm.ctpop.i8(i8 15) | poison
"""
OPEN = """
i8 | and i8 undef, 15 | 0x0?
i8 | and i8 poison, 0 | poison
i16 | %a = zext i8 undef to i16; %b = shl i16 %a, 4; or i16 %b, 3 | 0x0??3
i16 | %a = zext i8 undef to i16; add nuw nsw i16 %a, 256 | 0x01??
i8 | add nsw i8 undef, 1 | poison
i8 | %a = freeze i8 poison; lshr i8 %a, 4 | 0x0?
i1 | %a = freeze i8 poison; %b = or i8 %a, 1; icmp eq i8 %b, 0 | 0x0
i8 | select i1 true, i8 1, i8 poison | 0x1
i8 | select i1 undef, i8 1, i8 2 | 0x1 or 0x2
i32 | %v = insertelement <2 x i16> undef, i16 4660, i32 0; bitcast <2 x i16> %v to i32 | 0x????1234
i32 | %v = insertelement <2 x i16> poison, i16 1, i32 0; bitcast <2 x i16> %v to i32 | poison
<2 x i16> | bitcast <4 x i8> <i8 1, i8 2, i8 poison, i8 4> to <2 x i16> | <0x201, poison>
i16 | %p = alloca i16; store i8 7, ptr %p; load i16, ptr %p | 0x??07
i16 | %p = alloca i16; store i16 1, ptr %p; store i8 poison, ptr %p; load i16, ptr %p | poison
i1 | %p = alloca i8; store i1 true, ptr %p; load i1, ptr %p | 0x1
i1 | %p = alloca i8; store i8 2, ptr %p; load i1, ptr %p | poison
"""
FLOATS = """
half | call half @llvm.fma.f16(half 0xH4200, half 0xH6156, half 0xH0001) | 0x6801
half | fptrunc fp128 0xL00000000000000003FFF800000000000 to half | 0x3e00
bfloat | fadd bfloat 0xR3F80, 0xR3B80 | 0x3f80
x86_fp80 | fdiv x86_fp80 0xK3FFF8000000000000000, 0xK4000C000000000000000 | 0x3ffdaaaaaaaaaaaaaaab
float | fdiv float 0.0, 0.0 | a NaN
float | fdiv nnan float 0.0, 0.0 | poison
float | fneg float 0x7FF8000020000000 | 0xffc00001
float | fadd nsz float 0.0, 0.0 | 0x0 or 0x80000000
float | fadd reassoc float 1.0, 2.0 | unknown
i1 | %n = fsub float 0x7FF0000000000000, 0x7FF0000000000000; fcmp uno float %n, 0.0 | 0x1
float | call float @llvm.minnum.f32(float 0.0, float -0.0) | 0x0 or 0x80000000
float | call float @llvm.minimum.f32(float 0.0, float -0.0) | 0x80000000
float | call float @llvm.maxnum.f32(float 0x7FF8000000000000, float 1.0) | 0x3f800000
half | call half @llvm.fmuladd.f16(half 0xH3C01, half 0xH3C01, half 0xHBC02) | 0x0 or 0x10
half | %m = fmul contract half 0xH3C01, 0xH3C01; fsub contract half %m, 0xH3C02 | 0x0 or 0x10
half | %m = fmul half 0xH3C01, 0xH3C01; fsub half %m, 0xH3C02 | 0x0
i8 | fptosi float 128.0 to i8 | poison
i8 | fptoui float -0.5 to i8 | 0x0
i8 | call i8 @llvm.fptosi.sat.i8.f32(float 300.0) | 0x7f
float | uitofp i64 -1 to float | 0x5f800000
float | call float @llvm.round.f32(float -2.5) | 0xc0400000
float | call float @llvm.roundeven.f32(float -0.5) | 0x80000000
{float, i32} | call {float, i32} @llvm.frexp.f32.i32(float 12.0) | {0x3f400000, 0x4}
float | call float @llvm.exp2.f32(float 1.0) | unknown
float | select nnan i1 true, float 1.0, float 0x7FF8000000000000 | poison
half | %m = fmul half 0xH3C01, 0xH3C01; fsub contract half %m, 0xH3C02 | 0x0 or 0x10
half | %m = fdiv contract half 0xH0001, 0xH4000; fadd contract half %m, 0xH0001 | 0x1 or 0x2
i1 | call i1 @llvm.experimental.constrained.fcmps.f32(float 1.0, float 2.0, metadata !"olt", metadata !"fpexcept.strict") | 0x1
"""  # noqa: E501
VECTORS = """
<2 x i8> | shufflevector <2 x i8> <i8 1, i8 2>, <2 x i8> <i8 3, i8 4>, <2 x i32> <i32 3, i32 poison> | <0x4, poison>
i8 | extractelement <2 x i8> <i8 1, i8 2>, i32 2 | poison
i4 | bitcast <4 x i1> <i1 1, i1 0, i1 0, i1 0> to i4 | 0x1
<vscale x 2 x i8> | call <vscale x 2 x i8> @llvm.stepvector.nxv2i8() | <0x0, 0x1, 0x2, 0x3>
i8 | call i8 @llvm.vector.reduce.add.nxv2i8(<vscale x 2 x i8> splat (i8 3)) | 0xc
<2 x i1> | call <2 x i1> @llvm.get.active.lane.mask.v2i1.i32(i32 4, i32 5) | <0x1, 0x0>
<2 x i8> | call <2 x i8> @llvm.vp.udiv.v2i8(<2 x i8> <i8 6, i8 1>, <2 x i8> <i8 2, i8 0>, <2 x i1> splat (i1 1), i32 1) | <0x3, poison>
<2 x i8> | call <2 x i8> @llvm.vector.partial.reduce.add.v2i8.v4i8(<2 x i8> splat (i8 1), <4 x i8> splat (i8 2)) | <0x??, 0x??>
i8 | %p = call <2 x i8> @llvm.vector.partial.reduce.add.v2i8.v4i8(<2 x i8> splat (i8 1), <4 x i8> splat (i8 2)); call i8 @llvm.vector.reduce.add.v2i8(<2 x i8> %p) | 0xa
<2 x i8> | %p = alloca i8; store i8 9, ptr %p; call <2 x i8> @llvm.masked.load.v2i8.p0(ptr %p, <2 x i1> <i1 1, i1 0>, <2 x i8> splat (i8 5)) | <0x9, 0x5>
"""  # noqa: E501
BIG_ENDIAN = """
i32 | %v = insertelement <2 x i16> undef, i16 4660, i32 0; bitcast <2 x i16> %v to i32 | 0x1234????
i4 | bitcast <4 x i1> <i1 1, i1 0, i1 0, i1 0> to i4 | 0x8
i8 | %p = alloca i16; store i16 258, ptr %p; load i8, ptr %p | 0x1
"""


def result_of(type_, code, layout=LITTLE, attributes="", **options):
    *before, last = code.split("; ")
    body = "\n".join([*before, f"%result = {last}", f"ret {type_} %result"])
    program = load(f"define {type_} @f() {attributes} {{\n{body}\n}}", layout, **options)
    outcome = program.run("f", [], World(vscale=2))
    assert outcome.ending is Ending.RETURNED, outcome.reason
    return outcome.result


@pytest.mark.parametrize(
    ("table", "layout"),
    [(INTEGERS, LITTLE), (OPEN, LITTLE), (FLOATS, LITTLE), (VECTORS, LITTLE), (BIG_ENDIAN, BIG)],
    ids=["integers", "open", "floats", "vectors", "big-endian"],
)
def test_operations(table, layout):
    rows = [row.split(" | ") for row in table.strip().split("\n")]
    found = {code: str(result_of(type_, code, layout)) for type_, code, _ in rows}
    assert found == {code: allowed for _, code, allowed in rows}


def test_a_nan_may_be_any_nan_but_nothing_else():
    nan = result_of(
        "float", "%p = alloca float; %n = fdiv float 0.0, 0.0; store float %n, ptr %p; load float, ptr %p"
    )
    verdicts = [nan.allows(bits.to_bytes(4, "little")) for bits in (0x7FC00000, 0xFF800001, 0x7F800000, 0)]
    assert verdicts == [True, True, False, False]


def test_padding_may_be_anything():
    pair = result_of("{i8, i16}", "insertvalue {i8, i16} {i8 1, i16 0}, i16 2, 1")
    assert pair.allows(b"\x01\xee\x02\x00")
    assert pair.wrong(b"\x01\x00\x02\x01") == [3]


def test_doubt_is_told_from_poison():
    assert result_of("float", "fadd fast float 1.0, 2.0").doubt == "a result under fast-math"
    assert result_of("i8", "shl i8 1, 9").doubt == ""


def test_denormals_may_be_flushed_only_where_something_says_so():
    scalar = "fmul float 0x36A0000000000000, 2.0"
    vector = "fmul <1 x float> <float 0x36A0000000000000>, <float 2.0>"
    flushing = '"denormal-fp-math"="preserve-sign,preserve-sign"'
    assert str(result_of("float", scalar, triple="armv7-linux-gnueabihf")) == "0x2"
    assert result_of("float", scalar, attributes=flushing).allows(bytes(4))
    assert result_of("<1 x float>", vector, triple="armv7-linux-gnueabihf").allows(bytes(4))
    assert not result_of("<1 x float>", vector, triple="aarch64-linux-gnu").allows(bytes(4))


def test_a_flag_of_llc_permits_fusing():
    code = "%m = fmul half 0xH3C01, 0xH3C01; fsub half %m, 0xH3C02"
    assert str(result_of("half", code, flags=["-fp-contract=fast"])) == "0x0 or 0x10"


def test_doubles_round_as_the_host_does():
    rng, double = random.Random(1), FORMATS["double"]

    def bits(number):
        return NAN if math.isnan(number) else int.from_bytes(struct.pack(">d", number))

    for _ in range(3000):
        scale = rng.choice([-1070, -1022, -540, 0, 500, 1023])
        x, y = (math.ldexp(rng.uniform(-1, 1), rng.choice([scale, rng.randint(-60, 1)])) or 1.0 for _ in "xy")
        a, b = bits(x), bits(y)
        ours = double.add(a, b), double.multiply(a, b), double.divide(a, b), double.remainder(a, b)
        assert ours == tuple(map(bits, (x + y, x * y, x / y, math.fmod(x, y)))), (x, y)
        assert double.sqrt(bits(abs(x))) == bits(math.sqrt(abs(x)))
