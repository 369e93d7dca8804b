"""A few seeds of each generator, run under qemu. benchmarks/engine_execution.py runs many."""

import re
from pathlib import Path

import pytest

from engine_support.differential import WrongOutput, check_abi, check_csmith, check_vectors, compare
from engine_support.toolchain import PLATFORMS, Toolchain
from iselwatch_testing.programs import need

DATA = Path(__file__).parent / "data"
SOFT_FLOAT = re.compile(rb"__(?:add|sub|mul|div|fix|float|extend|trunc)\w*tf\w*")
VERIFY = ["-verify-dag"]


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("builds")


@pytest.fixture(params=PLATFORMS)
def toolchain(request, tmp_path, cache):
    toolchain = Toolchain(request.param, tmp_path, cache)
    for program in toolchain.programs():
        need(program)
    return toolchain


@pytest.mark.parametrize("seed", [4, 6, 8])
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


@pytest.mark.parametrize("seed", range(1, 9))
def test_vector_programs_print_what_llc_prints(toolchain, seed):
    check_vectors(toolchain, seed, VERIFY)


def test_a_wrong_instruction_is_noticed(tmp_path, cache):
    toolchain = Toolchain("aarch64", tmp_path, cache)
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


@pytest.mark.parametrize(
    "type_", ["i8 signext", "i16 zeroext", "i1 zeroext", "<1 x i32>", "<2 x i16>", "<1 x i64>"]
)
def test_aarch64_arguments_that_only_ir_can_pass(tmp_path, cache, type_):
    toolchain = Toolchain("aarch64", tmp_path, cache)
    for program in toolchain.programs():
        need(program)
    plain = type_.removesuffix(" signext").removesuffix(" zeroext")
    is_vector = plain.startswith("<")
    lane = plain.strip("<>").split()[-1]
    steps = [
        (f"%l{n} = extractelement {plain} %a{n}, i32 0" if is_vector else f"%l{n} = freeze {plain} %a{n}")
        + f"\n%w{n} = {'bitcast' if lane == 'i64' else 'sext'} {lane} %l{n} to i64\ncall void @put(i64 %w{n})"
        for n in range(10)
    ]
    parameters = ", ".join(f"{type_} %a{n}" for n in range(10))
    callee = "\n".join(["declare void @put(i64)", f"define void @f({parameters}) {{", *steps, "ret void }"])
    loads = "\n".join(f"%v{n} = load {plain}, ptr getelementptr (i8, ptr @bytes, i64 {n})" for n in range(10))
    arguments = ", ".join(f"{type_} %v{n}" for n in range(10))
    data = ", ".join(f"i8 {n % 2 if lane == 'i1' else 37 * n % 256}" for n in range(20))
    caller = f"@bytes = global [20 x i8] [{data}]\ndeclare void @f({parameters})\n"
    caller += f"define i32 @main() {{ {loads}\ncall void @f({arguments})\nret i32 0 }}"
    objects = [toolchain.llc(ir, "-filetype=obj") for ir in (caller, callee)]
    expected = toolchain.run(*objects)
    compare(toolchain.our_output(caller, objects[1]), expected)
    compare(toolchain.our_output(callee, objects[0]), expected)
