import pytest

from iselwatch_services.targets import Target
from iselwatch_testing.shards import assemble, select
from iselwatch_workers.ir.retarget import retarget_text


def module(triple, attributes, flags=""):
    return f"""{f'target triple = "{triple}"' if triple else ""}
define double @f(double %a, i32 %n) #0 {{
  %bits = call i32 @llvm.ctpop.i32(i32 %n)
  %x = sitofp i32 %bits to double
  %r = fmul double %a, %x
  ret double %r
}}
declare i32 @llvm.ctpop.i32(i32)
attributes #0 = {{ {attributes} }}
{flags}
"""


X86 = module("x86_64-pc-linux-gnu", '"target-cpu"="x86-64" "target-features"="+popcnt" "tune-cpu"="generic"')


@pytest.fixture(params=["text", "bitcode"])
def form(request):
    return assemble if request.param == "bitcode" else str


@pytest.mark.parametrize("spec", ["llc-14", "llc-22", "bundled"])
@pytest.mark.parametrize(
    ("target", "multiply"), [("aarch64", "FMULDrr"), ("riscv64", "FMUL_D"), ("mips64el", "FMUL_D64")]
)
def test_a_foreign_module_gets_hardware_floating_point(form, spec, target, multiply):
    found = select(form(X86), spec, target)
    assert multiply in found.opcodes("f")
    assert found.warnings == ()


def test_a_foreign_kernel_module_loses_its_soft_float(form):
    text = module("x86_64-pc-linux-gnu", '"use-soft-float"="true" "target-features"="+soft-float"')
    assert select(form(text), "llc-19", "mips64el")["f"].listing.libcalls == []


@pytest.mark.parametrize("spec", ["llc-19", "bundled"])
def test_on_its_own_back_end_it_keeps_its_features_and_gains_the_targets(form, spec):
    assert {"POPCNT32rr", "VMULSDrr"} <= set(select(form(X86), spec, "x86_64-linux-gnu::+avx").opcodes("f"))


def test_the_targets_cpu_overrides_the_functions(form):
    assert "VMULSDrr" in select(form(X86), "llc-19", "x86_64-linux-gnu:skylake").opcodes("f")
    skylake = form(module("x86_64-pc-linux-gnu", '"target-cpu"="skylake"'))
    assert "MULSDrr" in select(skylake, "llc-19", "x86_64").opcodes("f")
    assert "VMULSDrr" in select(skylake, "llc-19", "x86_64-linux-gnu").opcodes("f")


def test_i686_and_x86_64_are_one_back_end(form):
    text = module("i686-pc-linux-gnu", '"target-cpu"="pentium4" "target-features"="+popcnt"')
    assert "POPCNT32rr" in select(form(text), "llc-19", "x86_64-linux-gnu").opcodes("f")


def test_riscv32_moves_to_riscv64_with_its_extensions(form):
    attributes = '"target-cpu"="generic-rv32" "target-features"="+32bit,+zbb"'
    flags = '!llvm.module.flags = !{!0}\n!0 = !{i32 1, !"target-abi", !"ilp32"}'
    assert "CPOPW" in select(
        form(module("riscv32-unknown-elf", attributes, flags)), "llc-19", "riscv64"
    ).opcodes("f")


def test_unknown_attributes_of_a_module_without_a_triple_are_warnings(form):
    found = select(form(module("", '"target-features"="+no-such"')), "llc-19", "aarch64")
    assert found.outcomes == {"f": "ok"}
    assert found.warnings == ("function attributes name the unknown feature '+no-such', which is ignored",)


@pytest.mark.parametrize(
    ("spec", "target"),
    [("llc-19", "riscv32"), ("llc-22", "riscv32"), ("bundled", "riscv32"), ("builtin", "mips64el")],
)
def test_bitcode_gets_the_layout_that_text_gets(spec, target):
    text = """target triple = "x86_64-pc-linux-gnu"
define i128* @f({ i8, i128 }* %p) {
  %q = getelementptr { i8, i128 }, { i8, i128 }* %p, i32 0, i32 1
  ret i128* %q
}
"""
    as_text, as_bitcode = (
        select(each, spec, target)["f"].listing.canonical for each in (text, assemble(text))
    )
    assert as_bitcode == as_text


def test_llvm_23s_amdgpu_is_the_back_end_of_amdgcn():
    text = module("amdgcn-amd-amdhsa", '"target-features"="+dpp"')
    assert retarget_text(text, "amdgcn-amd-amdhsa", Target("amdgpu9.00-amd-amdhsa")) == text


def test_bundled_takes_alignment_from_the_target():
    text = "define i64 @f(ptr %p) {\n  %v = load i64, ptr %p\n  ret i64 %v\n}\n"
    assert select(text, "bundled", "riscv64").opcodes("f") == ["COPY", "LD", "COPY", "PseudoRET"]
