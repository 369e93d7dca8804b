"""The command line of iselwatch-llc, and the words in which it fails."""

import json
import re
import shutil
import subprocess
import sys

import pytest

from engine_support.running import FLAGS, ROOT, llc
from iselwatch_engine.pipeline import PHASE_NAMES

MULTIPLY = "define i64 @f(i64 %a, i64 %b) {\n%r = mul i64 %a, %b\nret i64 %r\n}\n"


def test_the_program_reads_stdin_and_writes_stdout():
    command = [
        sys.executable,
        "-m",
        "iselwatch_engine.llc",
        *FLAGS["riscv64"],
        "--stop-after",
        "finalize-isel",
        "-O2",
    ]
    done = subprocess.run(command, input=MULTIPLY, capture_output=True, text=True, check=True)
    assert "= MUL %0, %1" in done.stdout


def test_the_module_names_the_triple_and_the_function_its_features():
    ir = 'target triple = "riscv64-unknown-linux-gnu"\n' + MULTIPLY
    assert "&__muldi3" in llc([], ir).mir
    assert "MUL" in llc([], ir.replace(") {", ') "target-features"="+m,-zzz" {')).opcodes
    assert "MUL" not in llc(["-mattr", "-m"], ir.replace(") {", ') "target-features"="+m" {')).opcodes


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["-mtriple=vax"], 1, "iselwatch-llc: error: unable to get target for 'vax'"),
        (["-mcpu=z80"], 0, "'z80' is not a recognized processor for this target (ignoring processor)"),
        (["-mattr=+warp"], 0, "'+warp' is not a recognized feature for this target (ignoring feature)"),
        (["-target-abi=ilp32"], 1, "iselwatch-llc: error: 'ilp32' is not an ABI"),
        (["-mtriple=riscv64-apple-darwin"], 1, "LLVM ERROR: Not implemented: the ABI of apple"),
        (["-dump-after=lunch"], 1, "iselwatch-llc: error: there is no phase 'lunch'"),
        (["-global-isel"], 1, "iselwatch-llc: error: unrecognized arguments: -global-isel"),
        (["-load-target=nowhere"], 1, "iselwatch-llc: error: 'nowhere' is not a target"),
    ],
)
def test_bad_flags(flags, status, message):
    outcome = llc("riscv64", MULTIPLY, *flags)
    assert outcome.status == status
    assert outcome.errors.startswith(message)


def test_bad_input(tmp_path):
    assert re.match(r"iselwatch-llc: error: \S+:2:\d+: error: ", llc("riscv64", "\nnonsense").errors)
    assert llc("riscv64", tmp_path / "absent.ll").errors.endswith("absent.ll: No such file or directory\n")


@pytest.mark.parametrize(
    ("body", "what"),
    [
        ("%v = load <vscale x 4 x i32>, ptr %p\nstore <vscale x 4 x i32> %v, ptr null", "scalable vectors"),
        ('call void asm sideeffect "nop", "^vr"(i64 0)', "the inline asm constraint 'vr'"),
        ("%v = load x86_fp80, ptr %p\n%s = fadd x86_fp80 %v, %v\nstore x86_fp80 %s, ptr %p", "fadd on f80"),
        (
            "%v = load volatile i8, ptr addrspace(256) inttoptr (i64 40 to ptr addrspace(256))",
            "address spaces with their own kind of pointer",
        ),
        ("call ghccc void %p()", "the calling convention ghccc"),
        ("call void @llvm.x86.sse.sfence()", "the intrinsic llvm.x86.sse.sfence"),
    ],
)
def test_what_is_not_implemented_is_named(body, what):
    outcome = llc("riscv64", f"define void @g(ptr %p) {{\n{body}\nret void\n}}")
    assert outcome == (1, "", f"LLVM ERROR: Not implemented: {what}\nIn function: g\n")


@pytest.mark.parametrize(
    ("attribute", "flag", "what"),
    [
        ("safestack", '!"none", i32 0', "SafeStack"),
        ('"interrupt"', '!"none", i32 0', "interrupt handlers"),
        ('"target-features"="+retpoline"', '!"none", i32 0', "thunks for indirect branches"),
        ('"use-soft-float"="true"', '!"none", i32 0', "the soft-float ABI"),
        ('"split-stack"', '!"none", i32 0', "a dynamic alloca on a split stack"),
        ("nounwind", '!"Code Model", i32 4', "the large code model"),
        ("ssp", '!"stack-protector-guard", !"tls"', "a stack guard in a place of the module's choice"),
    ],
)
def test_what_would_change_the_code_is_not_ignored(attribute, flag, what):
    ir = f"define ptr @g(i64 %n) {attribute} {{\n%p = alloca i8, i64 %n\nret ptr %p\n}}\n"
    outcome = llc("x86_64", f"{ir}!llvm.module.flags = !{{!0}}\n!0 = !{{i32 1, {flag}}}")
    assert outcome.errors.endswith(f"LLVM ERROR: Not implemented: {what}\nIn function: g\n")


@pytest.mark.parametrize(
    ("attribute", "body", "is_protected"),
    [
        ("sspreq", "", True),
        ("sspstrong", "%a = alloca i32\nstore volatile i32 1, ptr %a", False),
        ("sspstrong", "%a = alloca i32\nstore ptr %a, ptr %p", True),
        ("ssp", "%a = alloca [7 x i8]\nstore ptr %a, ptr %p", False),
        ('ssp "stack-protector-buffer-size"="4"', "%a = alloca [7 x i8]\nstore ptr %a, ptr %p", True),
        ("ssp", "%a = alloca {i32, [8 x i8]}\nstore ptr %a, ptr %p", True),
    ],
)
def test_which_functions_get_a_stack_protector(attribute, body, is_protected):
    outcome = llc("aarch64", f"define void @g(ptr %p) {attribute} {{\n{body}\nret void\n}}")
    assert (outcome.status, "&__stack_chk_fail" in outcome.mir) == (0, is_protected)


def test_a_string_attribute_is_not_the_keyword_of_the_same_name():
    def body(result, parameter, function):
        header = f"define {result} i64 @f(i8 {parameter} %a) {function}"
        return llc("riscv64", header + " {\n%r = sext i8 %a to i64\nret i64 %r\n}").opcodes

    assert body('"coldcc"', '"signext"', '"naked" "align"="x"') == body("", "", "") != body("", "signext", "")


def test_the_module_names_the_abi():
    ir = 'target triple = "riscv64"\ndefine double @f(double %a, double %b) { ret double %b }\n'
    ir += '!llvm.module.flags = !{!0}\n!0 = !{i32 1, !"target-abi", !"lp64"}'
    assert "PseudoRET implicit $x10" in llc(["-mattr=+d"], ir).mir


def test_an_exponent_wider_than_its_short_vector():
    ir = "define <4 x half> @f(<4 x half> %a, <4 x i32> %b) {\n"
    ir += "%r = call <4 x half> @llvm.ldexp(<4 x half> %a, <4 x i32> %b)\nret <4 x half> %r\n}"
    assert llc("x86_64", ir, "-verify-dag").mir.count("&ldexpf") == 4


def test_the_trace_ends_at_a_function_whose_features_are_refused():
    ir = MULTIPLY + 'define void @g() "target-features"="-sse2" { ret void }'
    trace, error, _ = llc("x86_64", ir, "-debug-pass=Executions").errors.splitlines()[-3:]
    assert re.search(r"Executing Pass .* on Function 'g'", trace)
    assert error == "LLVM ERROR: Not implemented: x86_64 without SSE2 and x87"


def test_unreachable_blocks_are_not_looked_at():
    ir = 'define void @g() {\nunreachable\nold:\ncall void asm "nop", ""()\nret void\n}'
    assert llc("riscv64", ir).opcodes == []


def test_a_copy_of_a_target_replaces_it_and_changes_the_digest(tmp_path):
    copy = shutil.copytree(ROOT / "engine/iselwatch_engine/targets/riscv64", tmp_path / "riscv64")
    patterns = copy / "integer.td"
    before = llc([f"-load-target={copy}", "--version"], "").mir
    patterns.write_text(patterns.read_text().replace("RR<mul>", "RR<null_frag>"))
    assert llc([f"-load-target={copy}", "--version"], "").mir != before
    errors = llc("riscv64", MULTIPLY, f"-load-target={copy}").errors
    assert re.match(
        r"LLVM ERROR: Cannot select: t\d+: i64 = mul t1, t2\n  t1: .*\n  t2: .*\nIn function: f\n", errors
    )


def test_the_report_has_every_phase_and_the_patterns_that_fired(tmp_path):
    outcome = llc("riscv64", MULTIPLY, f"-selection-report={tmp_path / 'report'}", "-debug-pass=Executions")
    report = json.loads((tmp_path / "report").read_text())
    assert [phase["name"] for phase in report["phases"]] == list(PHASE_NAMES)
    assert all(phase["nodes"] > 0 for phase in report["phases"])
    ((place, count),) = report["patterns"].items()
    name, line = place.split(":")
    source = ROOT / "engine/iselwatch_engine/targets/riscv64" / name
    assert ("RR<mul>" in source.read_text().splitlines()[int(line) - 1], count) == (True, 1)
    assert outcome.errors.count("'SelectionDAG Instruction Selection' on Function 'f'") == 2


@pytest.mark.parametrize("target", ["riscv64", "aarch64", "mips64el", "x86_64"])
def test_listed_patterns_name_nothing_by_its_number(target):
    listed = llc(target, "", "-list-patterns").mir
    assert json.loads(listed)
    assert "anonymous_" not in listed
