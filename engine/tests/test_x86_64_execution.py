"""What is particular to x86-64, run under qemu."""

import itertools
import random
from pathlib import Path

import pytest

from engine_support.differential import compare
from engine_support.toolchain import Toolchain
from iselwatch_testing.programs import need

DATA = Path(__file__).parent / "data"
VERIFY = ["-verify-dag"]
DUMP = "void put(long); void dump(unsigned char *p, int n) { while (n--) put(*p++); }"
PUT = "declare void @put(i64)\n"


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("builds")


@pytest.fixture
def toolchain(request, tmp_path, cache):
    toolchain = Toolchain("x86_64", tmp_path, cache, getattr(request, "param", "static"))
    for program in toolchain.programs():
        need(program)
    return toolchain


def main(lines):
    return "\n".join(["define i32 @main() {", *lines, "ret i32 0\n}\n"])


def masks(lanes):
    """Those that each strategy is for, some with lanes undefined, and then arbitrary ones."""
    choose, positions = random.Random(lanes), range(lanes)
    regular = [
        [(start + at // repeat * stride ^ flip) % (2 * lanes) for at in positions]
        for start, stride, repeat, flip in itertools.product(
            (0, 1, lanes // 2, lanes - 1), (0, 1, 2, 4), (1, 2), (0, 1, lanes - 1)
        )
    ]
    regular += [[half + at // 2 + at % 2 * lanes for at in positions] for half in (0, lanes // 2)]
    regular += [[at + by if 0 <= at + by < lanes else -1 for at in positions] for by in (-1, 1)]
    partial = [[-1 if choose.random() < 0.5 else index for index in mask] for mask in regular[::3]]
    arbitrary = [[choose.randrange(limit) for _ in positions] for limit in (lanes, 2 * lanes) * 8]
    return [*dict.fromkeys(map(tuple, regular + partial + arbitrary))]


@pytest.mark.parametrize(
    ("element", "lanes"), [("i8", 16), ("i16", 8), ("i32", 4), ("float", 4), ("i64", 2), ("double", 2)]
)
def test_shuffles_move_the_lanes_that_they_name(toolchain, element, lanes):
    vt, size = f"<{lanes} x {element}>", 16 // lanes
    source = bytes(range(0x71, 0x91))
    ir = f"@source = global [32 x i8] [{', '.join(f'i8 {byte}' for byte in source)}]\n"
    ir += "@results = global [4096 x i8] zeroinitializer\ndeclare void @dump(ptr, i32)\n"
    lines = [
        f"%a = load {vt}, ptr @source, align 1",
        f"%b = load {vt}, ptr getelementptr (i8, ptr @source, i64 16), align 1",
    ]
    for n, mask in enumerate(masks(lanes)):
        indices = ", ".join(f"i32 {index if index >= 0 else 'poison'}" for index in mask)
        lines += (
            f"%r{n} = shufflevector {vt} %a, {vt} %b, <{lanes} x i32> <{indices}>",
            f"store {vt} %r{n}, ptr getelementptr (i8, ptr @results, i64 {16 * n}), align 1",
        )
    ir += main([*lines, f"call void @dump(ptr @results, i32 {16 * len(masks(lanes))})"])
    dump = toolchain.object_of(DUMP)
    printed = bytes(map(int, toolchain.our_output(ir, dump, flags=VERIFY).split()))
    for n, mask in enumerate(masks(lanes)):
        for at, index in enumerate(mask):
            start = 16 * n + at * size
            assert index < 0 or printed[start : start + size] == source[index * size :][:size], mask


def scalar_operations(bits):
    """Lines that compute `%r` from %a and %b. `%s` is a valid shift amount, and `%d` a safe divisor."""
    t = f"i{bits}"
    yield from (f"%r = {op} {t} %a, %b" for op in ("add", "sub", "mul"))
    yield from (f"%r = {op} {t} %a, %s" for op in ("shl", "lshr", "ashr"))
    for op, divisor in itertools.product(("sdiv", "udiv", "srem", "urem"), ("%d", "7")):
        yield f"%r = {op} {t} %a, {divisor}"
    for op in ("smin", "umax", "sadd.sat", "uadd.sat", "ssub.sat", "usub.sat"):
        yield f"%r = call {t} @llvm.{op}({t} %a, {t} %b)"
    for op, low, amount in itertools.product(("fshl", "fshr"), ("%a", "%d"), ("%b", "67")):
        yield f"%r = call {t} @llvm.{op}({t} %a, {t} {low}, {t} {amount})"
    yield from (f"%r = call {t} @llvm.{op}({t} %a, i1 false)" for op in ("ctlz", "cttz", "abs"))
    yield from (f"%r = call {t} @llvm.{op}({t} %d, i1 true)" for op in ("ctlz", "cttz"))
    yield from (
        f"%r = call {t} @llvm.{op}({t} %a)" for op in ("ctpop", "bitreverse", *["bswap"] * (bits > 8))
    )
    for op in ("sadd", "uadd", "ssub", "usub", "smul", "umul"):
        yield (
            f"%w = call {{{t}, i1}} @llvm.{op}.with.overflow({t} %a, {t} %b)\n"
            f"%x = extractvalue {{{t}, i1}} %w, 0\n%o = extractvalue {{{t}, i1}} %w, 1\n"
            f"%r = select i1 %o, {t} 42, {t} %x"
        )
    for sign, real in itertools.product("su", ("float", "double")):
        yield f"%x = {sign}itofp {t} %a to {real}\n%r = call {t} @llvm.fpto{sign}i.sat({real} %x)"


@pytest.mark.parametrize("bits", [8, 16, 32, 64])
def test_each_width_at_its_boundaries(toolchain, bits):
    t, top = f"i{bits}", 1 << bits - 1
    ir, calls = PUT, []
    for n, operation in enumerate(scalar_operations(bits)):
        ir += f"define {t} @f{n}({t} %a, {t} %b, {t} %s, {t} %d) {{\n{operation}\nret {t} %r\n}}\n"
        calls += (
            f"%r{n} = call {t} @f{n}({t} %a, {t} %b, {t} %s, {t} %d)",
            f"%w{n} = {'zext' if bits < 64 else 'bitcast'} {t} %r{n} to i64",
            f"call void @put(i64 %w{n})",
        )
    ir += "\n".join([f"define void @all({t} %a, {t} %b, {t} %s, {t} %d) {{", *calls, "ret void\n}\n"])
    values = (0, 1, -1, 12, -100, top - 1, -top)
    ir += main(
        f"call void @all({t} {a}, {t} {b}, {t} {b % bits}, {t} {3 if b in (0, -1) else b})"
        for a, b in itertools.product(values, values)
    )
    compare(toolchain.our_output(ir, flags=VERIFY), toolchain.llc_output(ir))


@pytest.mark.parametrize("level", ["-O0", "-O1"])
def test_long_double(toolchain, level):
    ir = toolchain.ir_of((DATA / "long_double.c").read_text(), level, "-ffp-contract=off")
    compare(toolchain.our_output(ir, flags=VERIFY), toolchain.llc_output(ir))


@pytest.mark.parametrize("toolchain", ["static", "pic"], indirect=True)
def test_thread_local_variables_are_where_clang_finds_them(toolchain):
    ours = """
        extern __thread long theirs; __thread long own[2];
        long swap(void) { own[1] = 7; return theirs; }"""
    other = """
        void put(long); long swap(void); __thread long theirs; extern __thread long own[2];
        static void *block[64];
        __attribute__((noinline)) static void run(void) { theirs = 5; put(swap()); put(own[1]); }
        int main(void) {
          long arch_prctl = 158, set_fs = 0x1002;
          block[32] = &block[32];
          asm volatile("syscall" : "+a"(arch_prctl) : "D"(set_fs), "S"(block[32]) : "rcx", "r11", "memory");
          run();
        }"""
    output = toolchain.our_output(toolchain.ir_of(ours, "-O1"), toolchain.object_of(other, "-O1"))
    assert output.split() == ["5", "7"]


def test_constants_of_equal_bits_keep_their_places_in_the_pool(toolchain):
    steps = [("<16 x i8>", "i8 1"), ("<8 x i16>", "i16 257"), ("<4 x i32>", "i32 5"), ("<2 x i64>", "i64 9")]
    lines = []
    for n, (vt, lane) in enumerate(steps):
        lines += (
            f"store volatile {vt} splat ({lane}), ptr @slot",
            f"%r{n} = load volatile i64, ptr @slot",
            f"call void @put(i64 %r{n})",
        )
    output = toolchain.our_output(f"{PUT}@slot = global <2 x i64> zeroinitializer\n{main(lines)}")
    assert list(map(int, output.split())) == [0x0101010101010101, 0x0101010101010101, 5 << 32 | 5, 9]


RESULTS = [
    "{i8, i16, i64}",
    "{i64, i64, i64, i64}",
    "{double, float, double, float}",
    "{double, double, double, double, double}",
    "{<4 x i32>, i128, <2 x float>, <4 x half>, <4 x bfloat>}",
    "{half, x86_fp80, <8 x i1>}",
]


@pytest.mark.parametrize("ours", ["caller", "callee"])
def test_aggregates_that_c_never_returns_agree_with_llc(toolchain, ours):
    callee, caller, calls = "", "", []
    for n, t in enumerate(RESULTS):
        callee += f"define {t} @same{n}({t} %x) {{\nret {t} %x\n}}\n"
        caller += f"declare {t} @same{n}({t})\n@to{n} = global [96 x i8] zeroinitializer, align 16\n"
        calls += (
            f"%x{n} = load {t}, ptr @from\n%y{n} = call {t} @same{n}({t} %x{n})",
            f"store {t} %y{n}, ptr @to{n}\ncall void @dump(ptr @to{n}, i32 96)",
        )
    caller += f"@from = global [96 x i8] [{', '.join(f'i8 {0x81 + n % 32}' for n in range(96))}], align 16\n"
    caller += "declare void @dump(ptr, i32)\n" + main(calls)
    ir, other = (caller, callee) if ours == "caller" else (callee, caller)
    objects = toolchain.llc(other, "-filetype=obj"), toolchain.object_of(DUMP)
    compare(toolchain.our_output(ir, *objects, flags=VERIFY), toolchain.llc_output(ir, *objects))


def test_stack_arguments_keep_an_alignment_above_16(toolchain):
    common = "struct __attribute__((aligned(64))) wide { long x; }; void take(int, struct wide), put(long);"
    callee = "void take(int n, struct wide w) { volatile long at = (long)&w; put(at % 64 + w.x); }"
    caller = "int main(void) { take(0, (struct wide){1000}); }"
    output = toolchain.our_output(
        toolchain.ir_of(common + caller, "-O1"), toolchain.object_of(common + callee)
    )
    assert output == "1000\n"


def test_undefined_and_unused_long_doubles_leave_the_x87_stack_as_it_was(toolchain):
    """It has eight registers, and a ninth value would turn into a NaN."""
    ir = f"{PUT}define x86_fp80 @two(x86_fp80 %unused) {{\nret x86_fp80 0xK40008000000000000000\n}}\n"
    calls = [f"%x{n} = call x86_fp80 @two(x86_fp80 undef)" for n in range(10)]
    ir += main([*calls, "%n = fptosi x86_fp80 %x9 to i64", "call void @put(i64 %n)"])
    assert toolchain.our_output(ir, flags=VERIFY) == "2\n"
