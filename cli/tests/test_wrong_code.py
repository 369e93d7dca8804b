"""What a miscompile does to a verdict, a policy, a history and a bisection."""

import re
import subprocess

import pytest

from iselwatch_testing.engines import faulty_llc
from iselwatch_testing.programs import need
from iselwatch_testing.shards import CASES

MODULE = """define i32 @scale(i32 %a) {
  %m = mul i32 %a, 77
  %r = udiv i32 %m, 10
  ret i32 %r
}
define i32 @same(i32 %a) {
  ret i32 %a
}
"""
TARGET = "--target=aarch64"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    need("qemu-aarch64")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.ll").write_text(MODULE)


def wrong(name):
    """Each name gives another build with the same code."""
    return f"{name}=" + faulty_llc(f"./{name}", f'sed -i "s/, 77/, 78/" "$input" # {name}').replace(
        name, f"./{name}"
    )


def test_a_miscompile_is_new_known_or_fixed(iselwatch, tmp_path):
    compare = ("compare", "m.ll", TARGET, "--base=llc-22", "--head", wrong("a"))
    report = iselwatch.json(*compare, status=1)
    [group] = report["new_failures"]
    assert (group["outcome"], group["stage"], report["counts"]["unchanged"]) == ("miscompile", "execution", 1)
    assert report["execution"] == {
        "agrees": 0,
        "miscompile": 1,
        "abi_change": 0,
        "inconclusive": 0,
        "not_executed": 0,
    }
    assert report["targets"][0]["most_hurt"] == report["targets"][0]["most_helped"] == []
    [line] = iselwatch.json("changes", 1, "--change=new_failure", "--signature", group["signature"])
    assert (line["stage"], line["execution"]["signature"]) == ("execution", group["signature"])

    (tmp_path / "p.toml").write_text(f'[[known_failure]]\nsignature = "{group["signature"]}"\nreason = "r"')
    assert iselwatch.json(*compare, "--policy=p.toml")["gate"]["no_longer_occurring"] == []
    assert iselwatch.json(*compare, "--no-execute")["execution"]["not_executed"] == 1
    assert iselwatch.json("changes", 3)[0]["execution"]["outcome"] == "not-executed"
    assert (
        iselwatch.json("compare", "m.ll", TARGET, "--base", wrong("a"), "--head=llc-22")["counts"]["fixed"]
        == 1
    )


def test_the_same_two_codes_are_run_once_and_stay_in_the_history(iselwatch):
    iselwatch("compare", "m.ll", TARGET, "--base=llc-22", "--head", wrong("a"), "--release=23", status=1)
    iselwatch("run", "m.ll", TARGET, "--engine", wrong("b"), "--release=24")
    [row] = iselwatch.json("history")["rows"]
    assert (row["outcome"], row["status"]) == ("miscompile", "failing")
    assert len(iselwatch.results(3, "--signature", row["signature"])) == row["functions"] == 1
    iselwatch("prune", "--older-than=1")
    iselwatch("compare", "--base-run=1", "--head-run=3", status=1)  # with no engine at hand


def test_a_crash_that_became_wrong_code_is_no_fix(iselwatch):
    crashing = faulty_llc("crashing", "selects scale && kill -SEGV $$")
    report = iselwatch.json("compare", "m.ll", TARGET, f"--base=./{crashing}", "--head", wrong("a"), status=1)
    assert (report["counts"]["new_failure"], report["counts"]["fixed"]) == (1, 0)


def test_one_build_against_the_reference(iselwatch):
    summary = iselwatch.json("run", "m.ll", TARGET, "--engine", wrong("a"), "--execute")
    assert summary["targets"][0]["executions"] == {"agrees": 1, "miscompile": 1}
    [result] = iselwatch.results(1, "--outcome=miscompile")
    assert (result["outcome"], result["finish"]["outcome"], result["signature"]) == ("ok", "ok", None)
    assert result["execution"]["signature"] == summary["failures"][0]["signature"]
    assert result["reproduce"] == result["execution"]["witness"]["command"]


def test_a_reduction_keeps_the_wrong_code_and_its_report_shows_it_again(iselwatch, tmp_path):
    need("llvm-reduce-22")
    module = (CASES / "miscompiles/aarch64be-lane-to-integer.ll").read_text()
    (tmp_path / "m.ll").write_text(
        module.replace("  ret i64 %top", "  %more = mul i64 %top, 3\n  ret i64 %more")
    )
    subject = ("m.ll", "--function=first_lane_bits", "--target=aarch64_be-linux-gnu")
    case = iselwatch.json("reduce", *subject, "--base=llc-19", "--engine=llc-22")["case"]
    assert (case["outcome"], case["stage"], case["minimal"]) == ("miscompile", "execution", True)
    assert "bitcast" in case["ir"] and "mul" not in case["ir"]
    report = iselwatch("bug-report", 1).stdout
    assert "right: result = " in report and "That of LLVM 19" in report
    shown = subprocess.run(
        ["sh"], input=re.search(r"(?s)\n(#!/bin/sh.*?exit \$status)", report)[1], text=True
    )
    assert shown.returncode == 1


def test_bisect_finds_a_change_of_abi(iselwatch):
    subject = (CASES / "miscompiles/x86-argument-after-i128.ll", "--function=pick_last", "--target=x86_64")
    said = iselwatch("bisect", *subject, *(f"--engine=llc-{number}" for number in (15, 16, 22))).stdout
    assert "Regressed in llc-22: its code passes values otherwise than that of llc-16" in said
    assert "\\x0a" not in said


def test_bisect_passes_over_a_harmless_change(iselwatch):
    engines = [f"--engine={each}" for each in ("llc-22", "slow=llc-22 -O0", wrong("a"), wrong("b"))]
    found = iselwatch.json("bisect", "m.ll", "--function=scale", TARGET, *engines)
    assert (found["symptom"], found["last_good"], found["first_bad"]) == ("failure", "slow", "a")


def test_a_missing_emulator_is_in_the_headline_and_is_not_remembered(iselwatch, tmp_path):
    compare = ("compare", "m.ll", TARGET, "--base=bundled", "--head=bundled -O0")
    path, iselwatch.env["PATH"] = iselwatch.env["PATH"], str(tmp_path)
    assert "install qemu-user" in iselwatch(*compare).stdout.splitlines()[0]
    iselwatch.env["PATH"] = path
    assert iselwatch.json(*compare)["execution"]["agrees"] >= 1


def test_code_that_agrees_with_wrong_code_is_known_to_be_wrong(iselwatch, tmp_path):
    [group] = iselwatch.json("compare", "m.ll", TARGET, "--base=llc-22", "--head", wrong("a"), status=1)[
        "new_failures"
    ]
    longer = r'/@scale(/,/}/s/^ *ret .*/ call void asm sideeffect "nop", ""()\n&/'
    later = faulty_llc(tmp_path / "later", f"sed -i 's/, 77/, 78/; {longer}' $input")
    report = iselwatch.json("compare", "m.ll", TARGET, "--base", wrong("a"), "--head", later)
    run = report["head"]["id"]
    assert report["execution"]["agrees"] == 1
    assert [each["wrong_code"] for each in iselwatch.results(run)] == [group["signature"], None]
    assert (
        f"1 function: iselwatch results {run} --signature {group['signature']}"
        in iselwatch("summary", run).stdout
    )
