"""`reduce` and `bug-report` on this machine."""

import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from iselwatch_testing.burying import bury, count_instructions
from iselwatch_testing.engines import calls, faulty_llc, passes_lit
from iselwatch_testing.programs import need
from iselwatch_testing.servers import wait_until

CASES = Path(__file__).parents[2] / "examples" / "cases" / "upgrades"
LRINT = ["--function", "quantise", "--target", "riscv32-unknown-elf"]
MIPS = ["--function", "nonzero_lanes", "--target", "mips64el-linux-gnuabi64:mips64r6:+msa"]


@pytest.fixture
def buried(tmp_path):
    def write(name, function, size=200):
        (tmp_path / name).write_text(bury((CASES / name).read_text(), function, size))
        return tmp_path / name

    return write


def test_a_buried_regression_becomes_a_report_and_a_test(iselwatch, buried, tmp_path):
    function = "check.level is low"
    out, report, lit = (tmp_path / name for name in ("reduced.ll", "bug.md", "test.ll"))
    arguments = [
        *("reduce", buried("ppc-half-compare-branch.ll", function), "--function", function),
        *("--engine", need("llc-19"), "--base", need("llc-16"), "--target", "powerpc64le-linux-gnu"),
    ]
    reduction = iselwatch.json(*arguments, "-o", out, "--report", report, "--lit", lit)
    case = reduction["case"]
    assert (case["original_ir_instructions"], case["minimal"]) == (200, True)
    assert case["cause"] == "fcmp, freeze on half"
    assert case["ir_instructions"] == count_instructions(out.read_text(), function) <= 6
    assert not re.search("undef|poison|null", out.read_text())

    markdown = report.read_text()
    assert markdown.startswith("# [PowerPC] Do not know how to promote this operator's operand")
    assert out.read_text() in markdown and "| LLVM 16." in markdown and "| LLVM 19." in markdown
    command = re.search(r"```sh\n(.*)", markdown)[1]
    repeated = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert case["message"] in repeated.stderr and case["message"] in markdown
    assert passes_lit(lit, "llc-16") and not passes_lit(lit, "llc-19")
    assert iselwatch("bug-report", reduction["id"]).stdout == markdown


def test_a_growth_is_kept(iselwatch, buried, tmp_path):
    engines = ["--engine", need("llc-22"), "--base", need("llc-19")]
    lit = tmp_path / "test.ll"
    source = buried("mips-msa-wide-compare.ll", "nonzero_lanes", 30)
    case = iselwatch.json("reduce", source, *MIPS, *engines, "--lit", lit)["case"]
    assert case["ir_instructions"] <= 4 and case["signature"] is None
    assert case["growth"]["instructions"] - case["growth"]["base_instructions"] >= 15
    assert passes_lit(lit, "llc-19") and not passes_lit(lit, "llc-22")


def test_the_oldest_release_reads_its_own_reduced_bitcode(iselwatch, buried, tmp_path):
    bitcode, out = tmp_path / "module.bc", tmp_path / "out.ll"
    subprocess.run([need("llvm-as-14"), buried("riscv-half-lrint.ll", "quantise"), "-o", bitcode], check=True)
    iselwatch("reduce", bitcode, *LRINT, "--engine", need("llc-14"), "-o", out)
    assert count_instructions(out.read_text(), "quantise") == 2
    assert subprocess.run(["llc-14", out], capture_output=True).returncode == -signal.SIGSEGV


def test_it_does_not_drift_to_another_failure_or_to_a_missing_feature(iselwatch, tmp_path):
    script = """
    grep -q udiv "$input" && grep -q urem "$input" && { echo "LLVM ERROR: both" >&2; exit 1; }
    grep -q udiv "$input" && { echo "LLVM ERROR: one alone" >&2; exit 1; }
    """
    source = tmp_path / "m.ll"
    source.write_text(
        'define i32 @0(i32 %a, i32 %b) "target-features"="+avx" {\n  %q = udiv i32 %a, %b\n'
        "  %s = add i32 %q, 1\n  %r = urem i32 %s, %b\n  ret i32 %r\n}\n"
    )
    engine = faulty_llc(tmp_path / "llc", script)
    case = iselwatch.json("reduce", source, "--function", "0", "--engine", engine, "--target", "x86_64")[
        "case"
    ]
    assert (case["message"], case["cause"]) == ("LLVM ERROR: both", "udiv, urem")
    assert '"target-features"="+avx"' in case["ir"] and " add " not in case["ir"]
    assert case["function"] == "0" and " @0(" in case["ir"]


def test_a_candidate_that_is_only_slow_is_not_taken_for_the_hang(iselwatch, tmp_path):
    script = """
    if grep -q udiv "$input"; then
      echo "[2026-01-01 00:00:00.000000000] 0x0 Executing Pass 'Instruction Selection' on Function 'f'..." >&2
      if grep -q urem "$input"; then spin 60; else spin 0.55; fi
    fi"""
    source = tmp_path / "m.ll"
    source.write_text(
        "define i32 @f(i32 %a) {\n  %q = udiv i32 %a, %a\n  %r = urem i32 %q, %a\n  ret i32 %r\n}\n"
    )
    engine = ["--engine", faulty_llc(tmp_path / "llc", script), "--timeout", 0.8]
    case = iselwatch.json("reduce", source, "--function", "f", *engine, "--target", "x86_64")["case"]
    assert (case["outcome"], case["cause"]) == ("timeout", "udiv, urem")


def test_a_spent_budget_still_gives_a_failing_case(iselwatch, buried, tmp_path):
    out = tmp_path / "out.ll"
    source = buried("riscv-half-lrint.ll", "quantise")
    done = iselwatch("reduce", source, *LRINT, "--engine", need("llc-19"), "-o", out, "--budget", 0.001)
    assert "200 instructions -> 200" in done.stdout and "cut short" in done.stdout
    assert b"soft promote" in subprocess.run(["llc-19", out], capture_output=True).stderr


def test_an_interrupt_keeps_the_best_so_far(iselwatch, buried, tmp_path):
    engine, out = faulty_llc(tmp_path / "llc", "sleep 0.5", "llc-19"), tmp_path / "out.ll"
    source = buried("riscv-half-lrint.ll", "quantise")
    process = iselwatch.start("reduce", source, *LRINT, "--engine", engine, "-o", out)
    wait_until(lambda: len(calls(engine)) > 11, "some candidates")
    process.send_signal(signal.SIGINT)
    assert "best case so far" in iselwatch.finish(process, 130).stderr
    assert count_instructions(out.read_text(), "quantise") < 200
    assert b"soft promote" in subprocess.run(["llc-19", out], capture_output=True).stderr


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["--engine", "llc-22"], "selects the function"),
        (["--engine", "llc-19", "--base", "llc-16"], "fails as well"),
        (["--engine", "llc-19", "--function", "@quantise"], "no function '@quantise'; close to it: quantise"),
        (["--engine", "llc-19", "-o", CASES / "riscv-half-lrint.ll"], "would overwrite an input"),
    ],
)
def test_refusals(iselwatch, arguments, reason):
    need(arguments[1])
    assert reason in iselwatch("reduce", CASES / "riscv-half-lrint.ll", *LRINT, *arguments, status=2).stderr


def test_it_says_how_to_get_llvm_reduce(iselwatch):
    iselwatch.env["PATH"] = str(Path(sys.executable).parent)
    source = CASES / "x86-aes-without-feature.ll"
    arguments = ["--function", "round_plain", "--engine", "bundled", "--target", "x86_64"]
    assert "apt install llvm-22" in iselwatch("reduce", source, *arguments, status=2).stderr
