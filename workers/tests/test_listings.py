"""What real engines' MIR tells about a function: its code, its calls, and how it was selected."""

import pytest

from iselwatch_testing.engines import plain_functions
from iselwatch_testing.shards import CASES, assemble, driving, select
from iselwatch_workers.jobs.probe import probe

REMAINDER = """declare double @own(double)
define double @f(double %a) {
  %r = frem double %a, %a
  %s = call double @own(double %r)
  ret double %s
}
"""
ATOMIC = "define i32 @f(i32* %p) {\n  %v = load atomic i32, i32* %p acquire, align 4\n  ret i32 %v\n}\n"


def only(content, *arguments):
    (result,) = select(content, *arguments).values()
    return result


def test_another_constant_is_other_code():
    text = "define double @f(double %x) {{\n  %r = fmul double %x, {}\n  ret double %r\n}}\n"
    first, second = (only(text.format(value)).listing for value in ("3.25", "9.0"))
    assert first.mir == second.mir
    assert first.canonical.replace("3.25", "9.00") == second.canonical != first.canonical


def test_an_argument_in_another_stack_slot_is_other_code():
    text = (CASES / "verdicts/x86-argument-after-i128.ll").read_text()
    assert only(text, "llc-16").listing.canonical != only(text, "llc-19").listing.canonical


def test_a_lost_acquire_is_other_code():
    first, second = (
        only(text, "llc-22", "amdgcn-amd-amdhsa:gfx900")
        for text in (ATOMIC, ATOMIC.replace("acquire", "monotonic"))
    )
    assert first.listing.canonical != second.listing.canonical


def test_a_jump_tables_debug_pseudo_is_no_instruction():
    text = (CASES / "verdicts/jump-table-debug-info.ll").read_text()
    old, new = (only(text, spec, "aarch64").listing for spec in ("llc-16", "llc-22"))
    assert "JUMP_TABLE_DEBUG_INFO" in new.mir
    assert new.instructions == old.instructions


@pytest.mark.parametrize(
    ("target", "calls"),
    [
        ("nvptx64-nvidia-cuda:sm_70", []),
        ("xtensa", ["fmod"]),
        ("arm64ec-windows-msvc", ["fmod"]),
        ("powerpc64-ibm-aix", ["fmod"]),
        ("i686-linux-gnu::::pic", ["fmod"]),
        ("thumbv7m-none-eabi::+long-calls", ["fmod"]),
    ],
)
def test_library_calls_are_those_that_the_ir_does_not_make(target, calls):
    assert only(REMAINDER, "llc-22", target).listing.libcalls == calls


@pytest.mark.parametrize("form", [str, assemble])
def test_a_call_that_an_ir_pass_makes_is_a_library_call(form):
    text = "declare void @__atomic_load_4_wrapper()\n" + ATOMIC
    assert only(form(text), "llc-22", "thumbv6m-none-eabi").listing.libcalls == ["__atomic_load_4"]


@pytest.mark.parametrize(
    ("target", "soft"),
    [("nvptx64-nvidia-cuda:sm_70", False), ("xtensa", True), ("arm64ec-windows-msvc", False)],
)
def test_the_probe_tells_soft_float(target, soft):
    with driving("llc-22", target) as driver:
        found = probe(driver)
    assert (found.error, found.soft_float) == (None, soft)


@pytest.mark.parametrize("target", ["arm64ec-windows-msvc", "nvptx64-nvidia-cuda"])
def test_functions_that_the_engine_renames(target):
    text = plain_functions(["plain", '"?cxx@@YAHH@Z"', "local.1"]).replace(
        "i32 @local", "internal i32 @local"
    )
    text += "declare i32 @llvm.x86.sse42.crc32.32.32(i32, i32)\ndefine i32 @bad(i32 %a) {\n"
    text += "  %r = call i32 @llvm.x86.sse42.crc32.32.32(i32 %a, i32 1)\n  ret i32 %r\n}\n"
    found = select(text, "llc-22", target)
    assert found.outcomes == {"plain": "ok", "?cxx@@YAHH@Z": "ok", "local.1": "ok", "bad": "cannot-select"}
    assert found["plain"].select_us


@pytest.mark.parametrize("abort", [0, 2])
def test_a_fallback_is_marked_on_its_function(abort):
    text = (CASES / "verdicts/gisel-fallback.ll").read_text() + plain_functions("f")
    found = select(text, f"llc-22 -global-isel -global-isel-abort={abort}")
    assert (found["sat"].fell_back, found["f"].fell_back, found.warnings) == (True, False, ())


@pytest.mark.parametrize("target", ["x86_64", "xtensa", "powerpc64-ibm-aix"])
def test_one_unknown_intrinsic_has_one_signature(target):
    text = (
        "declare {0} @llvm.novel.{1}()\ndefine void @{1}() {{\n  call {0} @llvm.novel.{1}()\n  ret void\n}}\n"
    )
    found = select(text.format("i32", "i32") + text.format("<2 x float>", "v2f32"), "llc-22", target)
    assert {each.suspect.signature.summary for each in found.values()} == {
        "Unknown intrinsic became a call: llvm.novel"
    }
    assert found["i32"].listing.libcalls == []


def test_other_mentions_of_llvm_are_not_suspect():
    kernel = """@shared = internal addrspace(3) global i32 undef
declare i32 @llvm.amdgcn.workitem.id.x()
define amdgpu_kernel void @k() {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  store i32 %id, ptr addrspace(3) @shared
  call void asm sideeffect "; @llvm.amdgcn.workitem.id.x", "s"(ptr addrspace(3) @shared)
  ret void
}
"""
    result = only(kernel, "llc-22", "amdgcn-amd-amdhsa:gfx900")
    assert "@llvm." in result.listing.canonical
    assert result.suspect is None
