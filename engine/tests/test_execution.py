"""A few seeds of each generator, run under qemu. benchmarks/engine_execution.py runs many."""

import re
from pathlib import Path

import pytest

from engine_support.differential import (
    WrongOutput,
    check_abi,
    check_csmith,
    check_odd,
    check_vectors,
    compare,
)
from engine_support.signatures import signature_program
from engine_support.toolchain import Toolchain
from iselwatch_testing.programs import need

DATA = Path(__file__).parent / "data"
SOFT_FLOAT = re.compile(rb"__(?:add|sub|mul|div|fix|float|extend|trunc)\w*tf\w*")
VERIFY = ["-verify-dag"]


@pytest.mark.parametrize("seed", [6, 8])
def test_csmith_checksums_equal_those_of_llc(toolchain, seed):
    need("csmith")
    check_csmith(toolchain, seed, VERIFY, options=("--max-funcs", "4"))


@pytest.mark.parametrize(("level", "relocation"), [("-O0", "static"), ("-O1", "pic")])
def test_what_csmith_never_writes(toolchain, level, relocation):
    toolchain = Toolchain(toolchain.target, toolchain.folder, toolchain.cache, relocation)
    ir = toolchain.ir_of((DATA / "features.c").read_text(), level, "-ffp-contract=off")
    compare(toolchain.our_output(ir, flags=VERIFY), toolchain.llc_output(ir))


@pytest.mark.parametrize("relocation", ["static", "pic"])
def test_library_calls_are_those_of_llc(toolchain, relocation):
    toolchain = Toolchain(toolchain.target, toolchain.folder, toolchain.cache, relocation)
    ir = toolchain.ir_of((DATA / "selected_only.c").read_text(), "-O1", "-ffp-contract=off")
    ours, theirs = toolchain.finish(toolchain.select(ir, *VERIFY), "asm"), toolchain.llc(ir)
    assert set(SOFT_FLOAT.findall(ours)) == set(SOFT_FLOAT.findall(theirs)) != set()


@pytest.mark.parametrize("seed", [1, 2])
def test_calls_to_and_from_clang(toolchain, seed):
    check_abi(toolchain, seed, VERIFY)


@pytest.mark.parametrize("seed", range(1, 5))
def test_vector_programs_print_what_llc_prints(toolchain, seed):
    check_vectors(toolchain, seed, VERIFY)


def test_a_wrong_instruction_is_noticed(tmp_path, builds):
    toolchain = Toolchain("aarch64", tmp_path, builds)
    for program in toolchain.programs():
        need(program)
    ir = toolchain.ir_of("void put(long); volatile long a = 7, b = 2; int main() { put(a - b); }", "-O1")
    wrong = toolchain.select(ir).replace("SUBXrr", "ADDXrr")
    with pytest.raises(WrongOutput):
        compare(toolchain.run(toolchain.finish(wrong)), toolchain.llc_output(ir))


def test_the_va_arg_instruction_reads_what_clang_passes(toolchain):
    """Clang expands va_arg itself, so no C program holds the instruction."""
    pairs = range(1, 12)
    steps = [
        f"%i{n} = va_arg ptr %list, i64\n%d{n} = va_arg ptr %list, double\n"
        f"%e{n} = fptosi double %d{n} to i64\n"
        f"call void @put(i64 %i{n})\ncall void @put(i64 %e{n})"
        for n in pairs
    ]
    ir = "declare void @put(i64)\ndefine void @f(i32 %first, ...) {\n%list = alloca [4 x i64]\n"
    ir += "\n".join(["call void @llvm.va_start(ptr %list)", *steps, "ret void\n}"])
    arguments = ", ".join(f"{n}L, {100 * n}.5" for n in pairs)
    caller = toolchain.object_of(f"void f(int, ...); int main() {{ f(0, {arguments}); }}")
    printed = toolchain.our_output(ir, caller, flags=VERIFY).split()
    assert printed == [str(value) for n in pairs for value in (n, 100 * n)]


def test_extending_a_vector_of_a_type_that_no_register_holds(toolchain):
    ir = """declare void @put(i64)
    @halves = global <4 x half> <half 1.0, half 2.0, half 3.0, half 40.0>
    @floats = global <4 x float> zeroinitializer
    define i32 @main() {
      %halves = load <4 x half>, ptr @halves
      %floats = fpext <4 x half> %halves to <4 x float>
      store volatile <4 x float> %floats, ptr @floats
      %last = load volatile float, ptr getelementptr (float, ptr @floats, i64 3)
      %number = fptosi float %last to i64
      call void @put(i64 %number)
      ret i32 0
    }"""
    assert toolchain.our_output(ir, flags=VERIFY) == "40\n"


def test_arguments_that_only_ir_can_pass(toolchain):
    types = ["i8 signext", "i16 zeroext", "<1 x i32>", "<2 x i16>", "<2 x i64>", "<3 x i8>", "<3 x double>"]
    types += ["[4 x double]", "ptr byval([13 x i8]) align 1", "ptr byval([5 x i64]) align 16"]
    types += ["<4 x bfloat>", "<2 x half>", "<1 x half>", "<1 x float>", "<32 x i1>", "{ fp128, fp128 }"]
    types += ["{ fp128, fp128, fp128 }", "i192", "<1 x i128>", "<3 x i64>"]
    if toolchain.target in ("aarch64", "x86_64"):  # elsewhere llc loses most of it, or aborts
        types.append("x86_fp80")
    if toolchain.target != "mips64el":  # where llc cannot select them
        types += ["{ bfloat, bfloat, bfloat }", "{ half, half, half, half }", "ppc_fp128"]
    caller, callee = signature_program(types)
    objects = [toolchain.llc(ir, "-filetype=obj") for ir in (caller, callee)]
    expected = toolchain.run(*objects)
    compare(toolchain.our_output(caller, objects[1]), expected)
    compare(toolchain.our_output(callee, objects[0]), expected)


@pytest.mark.parametrize("seed", [1, 2])
def test_integers_of_odd_widths(toolchain, seed):
    check_odd(toolchain, seed, VERIFY, functions=2)


OVERRUN = """
void put(long), exit(int);
unsigned long __stack_chk_guard = 0x1122334455667700;
void __stack_chk_fail(void) { put(999); exit(0); }
__attribute__((noinline)) long fill(int bytes) {
  volatile char buffer[16];
  for (int i = 0; i < bytes; i++) buffer[i] = 7;
  return bytes > 3 ? buffer[3] : 0;
}
__attribute__((no_stack_protector)) int main() {
  start_thread();
  put(fill(16));
  put(fill(40));
}
"""
START_THREAD = """
void start_thread(void) {
#ifdef __x86_64__
  static unsigned long block[8] = {(unsigned long)block, [5] = 0x1122334455667700};
  long arch_prctl = 158;
  __asm__ volatile("syscall" : "+a"(arch_prctl) : "D"(0x1002), "S"(block) : "memory", "rcx", "r11");
#endif
}
"""


def test_the_stack_protector_notices_an_overrun(toolchain):
    ir = toolchain.ir_of(f"void start_thread(void);{OVERRUN}", "-O1", "-g", "-fstack-protector")
    assert toolchain.our_output(ir, toolchain.object_of(START_THREAD), flags=VERIFY) == "7\n999\n"


@pytest.mark.parametrize("flag", ["", '!llvm.module.flags = !{!0}\n!0 = !{i32 7, !"PIE Level", i32 2}'])
@pytest.mark.parametrize("relocation", ["static", "pic"])
def test_every_model_of_thread_local_storage_is_assembled(toolchain, relocation, flag):
    toolchain = Toolchain(toolchain.target, toolchain.folder, toolchain.cache, relocation)
    kinds = [
        f"{where} thread_local{model} global i8{' 0' * (where != 'external')}"
        for where in ("", "dso_local", "external")
        for model in ("", "(localdynamic)", "(initialexec)", "(localexec)")
    ]
    lines = [f"@t{n} = {kind}\ndefine ptr @f{n}() {{ ret ptr @t{n} }}" for n, kind in enumerate(kinds)]
    assert toolchain.finish(toolchain.select("\n".join([*lines, flag]), *VERIFY)).startswith(b"\x7fELF")


def test_intrinsics_with_two_results_or_a_choice(toolchain):
    ir = """declare void @put(i64)
    @inputs = global {double, double, i32} {double 5.0, double 0x7FF8000000000000, i32 -3}
    define double @frexp(double %x, ptr %exponent) { store i32 3, ptr %exponent ret double 0.625 }
    define i32 @main() {
      %inputs = load {double, double, i32}, ptr @inputs
      %five = extractvalue {double, double, i32} %inputs, 0
      %nan = extractvalue {double, double, i32} %inputs, 1
      %first = extractvalue {double, double, i32} %inputs, 2
      %number = call double @llvm.minimumnum(double %nan, double %five)
      %whole = fptosi double %number to i64
      call void @put(i64 %whole)
      %parts = call {double, i64} @llvm.frexp(double %five)
      %exponent = extractvalue {double, i64} %parts, 1
      call void @put(i64 %exponent)
      %active = call <4 x i1> @llvm.get.active.lane.mask(i32 %first, i32 -1)
      %moved = call <4 x i1> @llvm.vector.splice.right(<4 x i1> zeroinitializer, <4 x i1> %active, i32 1)
      %bits = bitcast <4 x i1> %moved to i4
      %mask = zext i4 %bits to i64
      call void @put(i64 %mask)
      ret i32 0
    }"""
    assert toolchain.our_output(ir, flags=VERIFY).split() == ["5", "3", "6"]


def test_aarch64_needs_no_library_for_atomic_pairs(tmp_path, builds):
    toolchain = Toolchain("aarch64", tmp_path, builds)
    for program in toolchain.programs():
        need(program)
    source = """void put(long);
    _Atomic __int128 shared;
    int main() {
      shared = (__int128)3 << 64 | -1UL;
      shared += 6;
      __int128 expected = 0;
      put(__c11_atomic_compare_exchange_strong(&shared, &expected, 1, 5, 5));
      put(expected >> 64);
      put(shared);
    }"""
    assert toolchain.our_output(toolchain.ir_of(source, "-O1"), flags=VERIFY).split() == ["0", "4", "5"]


def test_a_spilled_value_is_still_sign_extended(toolchain):
    """llc itself gets this wrong on MIPS, so the answer is written out."""
    values = [(index + 1 << 40) + (1 << 31) * (index % 2) + index for index in range(32)]
    lines = ["declare void @put(i64)", "@cell = global i64 0", "define i32 @main() {"]
    for index, value in enumerate(values):
        lines += [f"store volatile i64 {value}, ptr @cell", f"%v{index} = load volatile i64, ptr @cell"]
    for index in range(len(values)):
        lines += [f"%s{index} = shl i64 %v{index}, 32", f"%e{index} = ashr i64 %s{index}, 32"]
        lines.append(f"call void @put(i64 %e{index})")
    printed = toolchain.our_output("\n".join([*lines, "ret i32 0", "}"]), flags=VERIFY)
    assert printed.split() == [str((1 << 64) - (1 << 31) + i if i % 2 else i) for i in range(32)]


def test_a_function_in_a_section_of_its_own_is_aligned_as_by_llc(toolchain):
    ir = 'define void @f() section "own" { ret void }'
    ours, theirs = toolchain.finish(toolchain.select(ir), "asm"), toolchain.llc(ir)
    assert re.findall(rb"p2align\s+(\d)", ours) == re.findall(rb"p2align\s+(\d)", theirs) != []


@pytest.mark.parametrize("toolchain", ["mips64el"], indirect=True)
def test_a_jump_over_more_than_a_short_branch_reaches(toolchain):
    ir = """declare void @put(i64)
    @flag = global i1 true
    define i32 @main() noinline optnone {  ; or llc would write the jump anew
      %is_near = load volatile i1, ptr @flag
      br i1 %is_near, label %near, label %far
    near:
      call void @put(i64 1)
      br label %end
    far:
      call void asm sideeffect ".space 200000", ""()
      br label %end
    end:
      %way = phi i64 [2, %near], [3, %far]  ; it fills the delay slot, without which llc makes a long jump
      call void @put(i64 %way)
      ret i32 0
    }"""
    assert toolchain.our_output(ir) == "1\n2\n"
