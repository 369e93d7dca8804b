"""The built-in engine as an engine of the service."""

import re
import shutil
import sys
from importlib.resources import files
from pathlib import Path

import pytest

from iselwatch_testing.engines import plain_functions
from iselwatch_testing.executions import execute, outcomes

XOR = "define i64 @flip(i64 %a, i64 %b) {\n  %r = xor i64 %a, %b\n  ret i64 %r\n}\n"
NO_PATTERN = "Inst<(outs GPR:$rd), (ins GPR:$a, GPR:$b), []>"
SCALABLE = "define <vscale x 2 x i64> @wide(<vscale x 2 x i64> %a) {\n  ret <vscale x 2 x i64> %a\n}\n"


def test_results_carry_phases_and_patterns(iselwatch, tmp_path):
    (tmp_path / "m.ll").write_text(XOR + SCALABLE + plain_functions("f"))
    run = iselwatch.json("run", tmp_path, "--engine", "builtin", "--target", "riscv64")["run"]
    flip, wide, plain = iselwatch.results(run, "--full")
    assert [row["outcome"] for row in (flip, wide, plain)] == ["ok", "unsupported", "ok"]
    assert "XOR" in flip["opcodes"]
    assert flip["select_us"] > 0
    assert flip["profile"]["patterns"]
    assert any(phase["nodes"] for phase in flip["profile"]["phases"])
    assert wide["message"] in iselwatch.shell(wide["reproduce"]).stderr


def test_a_removed_pattern_is_exactly_one_new_failure(iselwatch, tmp_path):
    (tmp_path / "m.ll").write_text(XOR + plain_functions("fg"))
    iselwatch("run", tmp_path / "m.ll", "--engine", "builtin", "--target", "riscv64")
    copy = shutil.copytree(files("iselwatch_engine") / "targets/riscv64", tmp_path / "riscv64")
    removed = 0
    for description in copy.glob("*.td"):
        text, count = re.subn(r"def XOR : RR<xor>;", f"def XOR : {NO_PATTERN};", description.read_text())
        description.write_text(text)
        removed += count
    assert removed == 1
    other_version = f"{Path(sys.executable).with_name('iselwatch-llc')} -load-target={copy}"
    report = iselwatch.json("compare", "--base-run", 1, "--head", other_version, status=1)
    assert (report["counts"]["new_failure"], report["counts"]["unchanged"]) == (1, 2)
    (group,) = report["new_failures"]
    assert (group["summary"], group["smallest"]["function"]) == ("Cannot select: i64 = xor", "flip")


@pytest.mark.parametrize("target", ["x86_64", "aarch64", "riscv64", "mips64el"])
def test_16_bit_floats_are_rounded_once(target):
    operations = [
        *(
            (f"{i}", "bfloat", f"{op} {i} %a to bfloat")
            for i in ("i64", "i128")
            for op in ("sitofp", "uitofp")
        ),
        *((t, t, f"call {t} @llvm.fma({t} %a, {t} %b, {t} %c)") for t in ("half", "bfloat", "<4 x half>")),
    ]
    module = "".join(
        f"define {result} @f{n}({t} %a, {t} %b, {t} %c) {{\n  %r = {operation}\n  ret {result} %r\n}}\n"
        for n, (t, result, operation) in enumerate(operations)
    )
    assert set(outcomes(execute(module, None, "builtin", target)).values()) == {"agrees"}


def test_a_wide_result_on_aarch64_takes_the_next_registers():
    module = "define {i32, i128} @f({i32, i128} %a) {\n  ret {i32, i128} %a\n}"
    assert outcomes(execute(module, "llc-22", "builtin", "aarch64")) == {"f": "agrees"}
