"""The rarer intrinsics, run under qemu. The answers are worked out here, since llc lacks or mistakes some."""

import struct
from pathlib import Path

import pytest

from engine_support.differential import compare
from engine_support.running import llc

VERIFY = ["-verify-dag"]
STRICT = ["-Xclang", "-fexperimental-strict-floating-point"]
ON = "<4 x i1> <i1 1, i1 0, i1 1, i1 1>"
LANES = "<4 x i16> <i16 1, i16 2, i16 3, i16 4>"
NINES = "<4 x i16> splat (i16 9)"


def packed(*lanes):
    return sum(lane << 16 * index for index, lane in enumerate(lanes))


def printed(toolchain, cases):
    """Each case is a type of up to 64 bits, lines that compute %r, and the answer."""
    lines = ["declare void @put(i64)", "@data = global [4 x i16] [i16 5, i16 6, i16 7, i16 8]"]
    for index, (type_, body, _) in enumerate(cases):
        cast = "bitcast" if type_ == "i64" or type_.startswith("<") else "zext"
        lines += [f"define i64 @f{index}(i64 %one) {{", body, f"%bits = {cast} {type_} %r to i64"]
        lines.append("ret i64 %bits }")
    calls = [f"%v{n} = call i64 @f{n}(i64 1)\ncall void @put(i64 %v{n})" for n in range(len(cases))]
    output = toolchain.our_output(
        "\n".join([*lines, "define i32 @main() {", *calls, "ret i32 0 }"]), flags=VERIFY
    )
    return [int(line) for line in output.split()]


def call(type_, name, arguments, answer):
    return type_, f"%r = call {type_} @llvm.{name}({arguments})", answer


def fixed(name, bits, a, b, scale):
    exact = a * b >> scale if "mul" in name else (a << scale) // b
    is_signed = name.startswith("s")
    most = (1 << bits - is_signed) - 1
    answer = max(min(exact, most), ~most * is_signed) if name.endswith("sat") else exact
    type_ = f"i{bits}"
    body = f"""%wide = zext i64 %one to i256
    %unit = trunc i256 %wide to {type_}
    %a = mul {type_} %unit, {a}
    %x = call {type_} @llvm.{name}({type_} %a, {type_} {b}, i32 {scale})
    %long = zext {type_} %x to i256
    %r = trunc i256 %long to i64"""
    return "i64", body, answer % (1 << min(bits, 64))


def double_double(instruction, type_, head, rest, answer):
    bits = int.from_bytes(struct.pack("<dd", head, rest), "little")
    body = f"""%unit = zext i64 %one to i128
    %both = mul i128 %unit, {bits}
    %x = bitcast i128 %both to ppc_fp128
    %size = call ppc_fp128 @llvm.fabs(ppc_fp128 %x)
    %r = {instruction}"""
    return type_, body, answer


CASES = [
    fixed("smul.fix", 16, -301, 77, 4),
    fixed("smul.fix.sat", 16, -30000, 7700, 4),
    fixed("umul.fix.sat", 8, 200, 200, 3),
    fixed("umul.fix", 64, 2**63 + 5, 2**62 + 1, 64),
    fixed("sdiv.fix", 32, -7, 3, 8),
    fixed("sdiv.fix.sat", 8, -128, -1, 7),
    fixed("udiv.fix", 128, 10**20, 10**21 + 1, 100),
    call(
        "<4 x i16>", "masked.load", "ptr @data, <4 x i1> splat (i1 1), <4 x i16> poison", packed(5, 6, 7, 8)
    ),
    call("i8", "clmul", "i8 7, i8 11", 0b110001),
    call("<4 x i16>", "masked.expandload", f"ptr @data, {ON}, {NINES}", packed(5, 9, 6, 7)),
    call("<4 x i16>", "experimental.vector.compress", f"{LANES}, {ON}, {NINES}", packed(1, 3, 4, 9)),
    call("i16", "experimental.vector.extract.last.active", f"{LANES}, {ON}, i16 9", 4),
    call("i32", "experimental.cttz.elts", "<4 x i8> <i8 0, i8 0, i8 3, i8 0>, i1 0", 2),
    call("i16", "vp.reduce.add", f"i16 10, {LANES}, {ON}, i32 3", 14),
    call("<4 x i16>", "vp.merge", f"{ON}, {LANES}, {NINES}, i32 3", packed(1, 9, 3, 9)),
    call("<4 x i16>", "vp.udiv", f"{NINES}, {LANES}, <4 x i1> splat (i1 1), i32 4", packed(9, 4, 3, 2)),
    call(
        "<4 x i16>",
        "experimental.vp.strided.load",
        "ptr getelementptr (i16, ptr @data, i64 3), i32 -2, <4 x i1> splat (i1 1), i32 4",
        packed(8, 7, 6, 5),
    ),
    (
        "i16",
        f"call void @llvm.masked.store(<4 x i4> splat (i4 -1), ptr @data, {ON})\n%r = load i16, ptr @data",
        0xFF0F,
    ),
    (
        "<4 x i16>",
        f"call void @llvm.masked.compressstore({LANES}, ptr @data, {ON})\n"
        "%r = load <4 x i16>, ptr @data, align 2",
        packed(1, 3, 4, 8),
    ),
    (
        "<4 x i16>",
        "%two = add i64 %one, %one\n"
        "call void @llvm.experimental.memset.pattern(ptr @data, i16 9, i64 %two, i1 0)\n"
        "%none = sub i64 %one, 1\n"
        "call void @llvm.experimental.memset.pattern(ptr @data, i16 7, i64 %none, i1 1)\n"
        "%r = load <4 x i16>, ptr @data, align 2",
        packed(9, 9, 4, 8),
    ),
    (
        "i16",
        "%b = trunc i64 %one to i16\n%least = call float @llvm.convert.from.fp16(i16 %b)\n"
        "%x = fmul float %least, 0x4180000000000000\n%r = call i16 @llvm.convert.to.fp16(float %x)",
        0x4000,
    ),
    *[
        ("i32", f"call void @llvm.set.rounding(i32 {mode})\n%r = call i32 @llvm.get.rounding()", mode)
        for mode in (0, 2, 3, 1)
    ],
]


def test_intrinsics_that_are_said_in_other_ir(toolchain):
    assert printed(toolchain, CASES) == [answer for _, _, answer in CASES]


@pytest.mark.parametrize("toolchain", ["aarch64"], indirect=True)
def test_the_second_double_of_a_ppc_fp128_counts(toolchain):
    one = "0xM3FF00000000000000000000000000000"
    cases = [
        double_double("fptosi ppc_fp128 %x to i32", "i32", -(2.0**20), 1e-20, 2**32 - 2**20 + 1),
        double_double("fptosi ppc_fp128 %x to i32", "i32", 2.0**31, -1e-20, 2**31 - 1),
        double_double("fptosi ppc_fp128 %x to i8", "i8", -2.5, 1e-20, 254),
        double_double(f"fcmp olt ppc_fp128 %x, {one}", "i1", 1.0, -1e-20, 1),
        double_double(f"fcmp ogt ppc_fp128 %size, {one}", "i1", -1.0, -1e-20, 1),
        double_double(f"fcmp ogt ppc_fp128 %size, {one}", "i1", -1.0, 1e-20, 0),
    ]
    assert printed(toolchain, cases) == [answer for _, _, answer in cases]


@pytest.mark.parametrize("toolchain", ["x86_64"], indirect=True)
def test_what_only_x86_has(toolchain):
    reversed_bytes = ", ".join(f"i8 {15 - n % 16}" for n in range(32))
    shuffle = f"""%steps = call <32 x i8> @llvm.stepvector()
    %x = call <32 x i8> @llvm.x86.avx2.pshuf.b(<32 x i8> %steps, <32 x i8> <{reversed_bytes}>)
    %r = extractelement <32 x i8> %x, i32 17"""
    lanes = """%x = insertelement <2 x x86_fp80> zeroinitializer, x86_fp80 0xK4001A000000000000000, i64 %one
    %y = extractelement <2 x x86_fp80> %x, i64 %one
    %r = fptosi x86_fp80 %y to i32"""
    pause = "call void @llvm.x86.sse2.pause()\n%t = call i64 @llvm.x86.rdtsc()\n%r = icmp ne i64 %t, 0"
    assert printed(toolchain, [("i8", shuffle, 0), ("i32", lanes, 0), ("i1", pause, 0)]) == [30, 5, 1]


@pytest.mark.parametrize("toolchain", ["x86_64"], indirect=True)
def test_what_rust_and_c_reach_through_sse2_and_the_carry(hosted):
    source = (Path(__file__).parent / "data/x86_intrinsics.cpp").read_text()
    ir = hosted.ir_of(source, "-O0", "-maes", "-mpclmul", "-mbmi2")
    assert "llvm.x86.sse2.pslli.d" in ir
    compare(hosted.our_output(ir), hosted.run(hosted.llc(ir, "-filetype=obj")))


def test_constrained_operations_round_and_signal_where_they_stand(hosted):
    ir = hosted.ir_of((Path(__file__).parent / "data/rounding.cpp").read_text(), "-O1", *STRICT)
    assert "constrained.fdiv" in ir
    assert hosted.our_output(ir, flags=VERIFY).splitlines() == [
        "3 0x1.5555555555555p-2 0x1.555554p-2 -0x1.8p+1",
        "2 0x1.5555555555556p-2 0x1.555556p-2 -0x1p+1",
        "0 0x1.5555555555555p-2 0x1.555554p-2 -0x1p+1",
        "1 0x1.5555555555555p-2 0x1.555556p-2 -0x1p+1",
        "one / zero: 0 0 1",
        "one / three: 0 1 0",
        "quiet < one: 1 0 0",
        "quiet == one: 0 0 0",
        "__builtin_isless(quiet, one): 0 0 0",
        "(unsigned long)huge: 0 0 0",
        "(double)exact: 0 0 0",
        '1 printf("%g ", fmax(quiet, one)): 0 0 0',
    ]


@pytest.mark.parametrize("part", ["env", "mode"])
def test_the_floating_point_environment_is_saved_reset_and_restored(hosted, part):
    type_ = {"x86_64": "i256" if part == "env" else "i64", "mips64el": "i32"}.get(hosted.target, "i64")
    ir = f"""declare i32 @printf(ptr, ...)
    @format = constant [6 x i8] c"%d %d\\00"
    define i32 @main() {{
      call void @llvm.set.rounding(i32 2)
      %saved = call {type_} @llvm.get.fp{part}()
      call void @llvm.reset.fp{part}()
      %default = call i32 @llvm.get.rounding()
      call void @llvm.set.fp{part}({type_} %saved)
      %restored = call i32 @llvm.get.rounding()
      call i32 (ptr, ...) @printf(ptr @format, i32 %default, i32 %restored)
      ret i32 0
    }}"""
    assert hosted.our_output(ir, flags=VERIFY) == "1 2"


@pytest.mark.parametrize("toolchain", ["riscv64"], indirect=True)
@pytest.mark.parametrize(("type_", "held"), [("half", 0xFFFF_0001), ("<1 x bfloat>", 0x0001_0000)])
def test_a_narrow_float_fills_its_register_as_in_llc(toolchain, type_, held):
    ir = """declare float @f(i16)
    declare void @put(i64)
    define i32 @main() {
      %x = call float @f(i16 1)
      %bits = bitcast float %x to i32
      %wide = zext i32 %bits to i64
      call void @put(i64 %wide)
      ret i32 0
    }"""
    callee = f"define {type_} @f(i16 %a) {{\n%r = bitcast i16 %a to {type_}\nret {type_} %r\n}}"
    assert toolchain.our_output(callee, toolchain.llc(ir, "-filetype=obj")) == f"{held}\n"


def test_variable_arguments_of_several_parts(toolchain):
    ir = """declare void @put(i64)
    define void @f(i32 %first, i32 %second, ...) {
      %list = alloca [4 x i64]
      call void @llvm.va_start(ptr %list)
      %a = va_arg ptr %list, <4 x i64>
      %b = va_arg ptr %list, i64
      %last = extractelement <4 x i64> %a, i32 3
      call void @put(i64 %last)
      call void @put(i64 %b)
      ret void
    }
    define i32 @main() {
      call void (i32, i32, ...) @f(i32 0, i32 0, <4 x i64> <i64 1, i64 2, i64 3, i64 4>, i64 5)
      ret i32 0
    }"""
    assert toolchain.our_output(ir, flags=VERIFY).split() == ["4", "5"]


@pytest.mark.parametrize("bits", [7, 33, 65, 96, 129])
def test_a_variable_argument_of_odd_width_has_no_bits_above_it(toolchain, bits):
    named = ["i64 0"] * (4 if toolchain.target == "mips64el" else 5)  # on x86, one register is left
    ir = f"""declare void @put(i64)
    @ones = global i256 -1
    define void @f({", ".join(["i64"] * len(named))}, ...) {{
      %list = alloca [4 x i64]
      call void @llvm.va_start(ptr %list)
      %value = va_arg ptr %list, i{bits}
      %next = va_arg ptr %list, i64
      %wide = zext i{bits} %value to i256
      %is_right = icmp eq i256 %wide, {2**bits - 1}
      %answer = select i1 %is_right, i64 %next, i64 0
      call void @put(i64 %answer)
      ret void
    }}
    define i32 @main() {{
      %ones = load volatile i256, ptr @ones
      %value = trunc i256 %ones to i{bits}
      call void ({", ".join(["i64"] * len(named))}, ...) @f({", ".join(named)}, i{bits} %value, i64 5)
      ret i32 0
    }}"""
    assert toolchain.our_output(ir, flags=VERIFY) == "5\n"


@pytest.mark.parametrize("toolchain", ["x86_64"], indirect=True)
def test_a_dynamic_alloca_on_a_probed_stack_does_not_step_over_a_guard_page(hosted):
    source = """#include <signal.h>
    #include <stdio.h>
    #include <string.h>
    #include <sys/mman.h>
    #include <unistd.h>
    __attribute__((noinline, optnone)) long use(long size, long filled) {
      char array[size];
      memset(array, 1, filled);
      asm volatile("" : : "r"(array) : "memory");
      return array[filled - 1] + size;
    }
    int main() {
      printf("%ld %ld ", use(3, 3), use(20000, 20000)), fflush(stdout);
      char here;
      mprotect((void *)((long)&here - 65536 & -4096), 4096, PROT_NONE);
      static char other[65536];
      stack_t stack = {other, 0, sizeof other};
      struct sigaction action = {};
      action.sa_handler = [](int) { write(1, "guard", 5), _exit(0); }, action.sa_flags = SA_ONSTACK;
      sigaltstack(&stack, 0), sigaction(SIGSEGV, &action, 0);
      printf("%ld", use(100000, 1));
    }"""
    for flags, end in ((["-fstack-clash-protection"], "guard"), ([], "100001")):
        ir = hosted.ir_of(source, "-O1", *flags)
        assert hosted.our_output(ir, flags=VERIFY) == f"4 20001 {end}"


@pytest.mark.parametrize("toolchain", ["aarch64", "riscv64", "x86_64"], indirect=True)
def test_the_frames_of_callers(toolchain):
    source = """void put(long);
    void *frame, *address;
    __attribute__((noinline)) void inner(void) {
      put(__builtin_frame_address(1) == frame), put(__builtin_return_address(1) == address);
    }
    __attribute__((noinline)) int outer(void) {
      frame = __builtin_frame_address(0), address = __builtin_return_address(0);
      return inner(), 0;
    }
    int main() { return outer(); }"""
    assert toolchain.our_output(toolchain.ir_of(source, "-O1"), flags=VERIFY) == "1\n1\n"


def test_a_named_register_is_read():
    ir = 'define i64 @f() {\n%r = call i64 @llvm.read_register(metadata !0)\nret i64 %r\n}\n!0 = !{!"tp"}'
    assert "= COPY $x4" in llc("riscv64", ir).mir


@pytest.mark.parametrize("toolchain", ["x86_64"], indirect=True)
def test_long_double_and_integers_beyond_the_library(hosted):
    source = """extern "C" int printf(const char *, ...);
    volatile long factor = -12345;
    int main() {
      volatile long double x = (_BitInt(256))factor * ((_BitInt(256))1 << 200);
      printf("%d %ld", x == -12345 * 0x1p200L, (long)((_BitInt(256))x >> 200));
    }"""
    assert hosted.our_output(hosted.ir_of(source, "-O1"), flags=VERIFY) == "1 -12345"


@pytest.mark.parametrize(("limit", "is_checked"), [(-1, False), (4, True)])
def test_a_fortified_copy_is_checked_only_against_a_known_size(limit, is_checked):
    ir = f"""declare ptr @__memcpy_chk(ptr, ptr, i64, i64)
    define ptr @f(ptr %to, ptr %from) {{
      %r = call ptr @__memcpy_chk(ptr %to, ptr %from, i64 8, i64 {limit})
      ret ptr %r
    }}"""
    opcodes = llc("aarch64", ir).opcodes
    assert ("BL" in opcodes, "STRXui" in opcodes) == (is_checked, not is_checked)
