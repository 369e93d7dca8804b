"""The finish stage, from a run to a verdict and on to triage."""

import csv
import io
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from iselwatch_testing.engines import faulty_llc, passes_lit, plain_functions
from iselwatch_testing.programs import need
from iselwatch_testing.shards import CASES

STRICT = CASES / "after-selection/x86-strict-inline-asm.ll"
ATOMIC = CASES / "after-selection/thumbv6m-atomic-load.ll"
AVR = CASES / "after-selection/avr-pointer-store-registers.ll"
BPF = CASES / "verdicts/late-failure-bpf.ll"
GROWS = CASES / "verdicts/size-misses-unchanged.ll"
M0, M4 = "--target=thumbv6m-none-eabi", "--target=thumbv7em-none-eabi:cortex-m4"
CRASH_LATE = 'case "$*" in *filetype=obj*) if selects b; then {}; fi;; esac'


@pytest.fixture(autouse=True)
def programs():
    for release in (14, 16, 19, 22):
        need(f"llc-{release}")


def sides(base, head):
    return f"--base=llc-{base}", f"--head=llc-{head}"


def engines(*numbers):
    return [f"--engine={number}=llc-{number}" for number in numbers]


def fails_again(iselwatch, command):
    command = command.replace("iselwatch", f"{sys.executable} -m iselwatch", 1)
    return subprocess.run(command, shell=True, env=iselwatch.env, capture_output=True, text=True).stderr


@pytest.mark.parametrize(
    ("module", "target", "good", "bad", "outcome", "words"),
    [
        (STRICT, "x86_64", 16, 19, "invalid-mir", "Expected implicit"),
        (BPF, "bpfel", 22, 19, "diagnostic", "XADD"),
    ],
)
def test_a_late_failure_is_new_standing_or_fixed(
    iselwatch, tmp_path, module, target, good, bad, outcome, words
):
    compare = ("compare", module, f"--target={target}")
    [group] = iselwatch.json(*compare, *sides(good, bad), "--junit", tmp_path / "r.xml", status=1)[
        "new_failures"
    ]
    assert (group["outcome"], group["stage"], group["flaky"]) == (outcome, "finish", 0)
    assert words in fails_again(iselwatch, group["smallest"]["reproduce"])
    assert words in "".join(each.text for each in ElementTree.parse(tmp_path / "r.xml").iter("failure"))
    [line] = iselwatch.json("changes", 1, "--change=new_failure")
    assert (line["stage"], line["head_outcome"], line["head_signature"]) == (
        "finish",
        outcome,
        group["signature"],
    )
    [result] = iselwatch.json("results", 2, "--failed")
    assert (result["outcome"], result["signature"], result["message"]) == ("ok", None, None)
    assert (result["finish"]["outcome"], result["finish"]["signature"]) == (outcome, group["signature"])

    assert iselwatch.json(*compare, *sides(bad, bad))["counts"]["still_failing"] == 1
    assert iselwatch.json(*compare, *sides(bad, good))["counts"]["fixed"] == 1


def test_code_that_the_verifier_refuses_is_still_guarded(iselwatch, tmp_path):
    """Plain llc-19 compiles it, so its users have that code."""
    (module := tmp_path / "m.ll").write_text(
        STRICT.read_text().replace("void @barrier()", "i32 @b()").replace("ret void", "ret i32 41")
    )
    compare = ("compare", module, "--target=x86_64", "--base=llc-19", "--head")
    faults = {
        "invalid-mir": CRASH_LATE.format("kill -SEGV $$"),
        "miscompile": """sed -i 's/ret i32 41/ret i32 42/' "$input\"""",
    }
    for outcome, fault in faults.items():
        report = iselwatch.json(*compare, faulty_llc(tmp_path / outcome, fault, "llc-19"), status=1)
        assert [group["outcome"] for group in report["new_failures"]] == [outcome]
    assert iselwatch.results(1)[0]["finish"]["bytes"] == 6


def test_runs_are_compared_on_the_stages_that_both_have(iselwatch, tmp_path):
    iselwatch("run", STRICT, "--engine=llc-16", "--target=x86_64", "--no-finish")
    assert iselwatch.json("results", 1)[0]["finish"] is None
    report = iselwatch.json("compare", "--base-run=1", "--head=llc-19")
    assert (report["stages"], report["sizes"], report["head"]["options"]["finish"]) == (
        ["selection"],
        [],
        True,
    )
    assert "selection only" in iselwatch("report", 1).stdout.splitlines()[0]
    assert iselwatch.json("compare", "--base-run=2", "--head-run=1")["counts"]["fixed"] == 0
    for rule in ('forbidden_calls = ["x"]', "limits.bytes_percent = 1", "limits.frame_bytes_percent = 1"):
        (tmp_path / "p.toml").write_text(rule)
        iselwatch("compare", "--base-run=1", "--head-run=2", "--policy", tmp_path / "p.toml", status=3)


def test_a_late_failure_that_does_not_repeat_is_flaky(iselwatch, tmp_path):
    (tmp_path / "m.ll").write_text(plain_functions("abc"))
    twice = f"echo >> {tmp_path}/n; [ $(wc -l < {tmp_path}/n) -gt 1 ] || kill -SEGV $$"
    head = faulty_llc(tmp_path / "llc", CRASH_LATE.format(twice))
    report = iselwatch.json(
        "compare", tmp_path / "m.ll", "--base=llc-22", "--head", head, "--target=x86_64", status=1
    )
    assert (report["counts"]["new_failure"], report["new_failures"][0]["flaky"]) == (1, 1)


def test_a_new_symbol_is_named_and_can_be_forbidden(iselwatch, tmp_path):
    [found] = iselwatch.json("compare", ATOMIC, *sides(14, 22), M0)["new_symbols"]
    assert (found["symbol"], found["functions"][0]["function"], found["forbidden"]) == (
        "__atomic_load_4",
        "peek",
        False,
    )
    policy = tmp_path / "policy.toml"
    policy.write_text('forbidden_calls = ["__atomic_*"]')
    text = iselwatch("compare", ATOMIC, *sides(14, 22), M0, "--policy", policy, status=1).stdout
    assert "1 forbidden call" in text.splitlines()[0] and "peek" in text
    iselwatch("compare", ATOMIC, *sides(19, 22), M0, "--policy", policy)


@pytest.mark.parametrize("limit", ["bytes_percent", "function_bytes_percent", "frame_bytes_percent"])
def test_growth_that_selection_does_not_show(iselwatch, tmp_path, limit):
    (tmp_path / "policy.toml").write_text(f"limits.{limit} = 1")
    report = iselwatch.json(
        "compare", GROWS, *sides(16, 22), M4, "--policy", tmp_path / "policy.toml", status=1
    )
    assert [breach["limit"] for breach in report["gate"]["breaches"]] == [limit]
    [hurt] = report["targets"][0]["most_hurt"]
    assert (hurt["base_bytes"], hurt["head_bytes"], report["sizes"][0]["grew"]) == (6, 14, 1)
    [line] = iselwatch.json("changes", 1, "--diff")
    assert (line["change"], line["differs"], line["stage"]) == ("changed", ["code"], None)
    assert "+" in line["diff"] and "push" in line["diff"]


def test_trends_and_history_follow_a_late_failure(iselwatch):
    for release in (16, 19, 22):
        iselwatch("run", STRICT, f"--engine=llc-{release}", "--target=x86_64")
    trend = list(csv.DictReader(io.StringIO(iselwatch("trend", "--format=csv").stdout)))
    assert [(row["failed"], row["invalid-mir"]) for row in trend] == [("0", "0"), ("1", "1"), ("0", "0")]
    assert "fixed" in iselwatch("history").stdout


def test_reduce_and_report_a_late_failure(iselwatch, tmp_path):
    subject = (AVR, "--function=attach", "--target=avr:atmega328p", "--engine=llc-22", "--budget=5")
    case = iselwatch.json("reduce", *subject, "-o", tmp_path / "reduced.ll", "--lit", tmp_path / "t.ll")[
        "case"
    ]
    assert (case["stage"], case["outcome"]) == ("finish", "diagnostic")
    command = iselwatch("bug-report", 1).stdout.partition("```sh\n")[2].partition("\n")[0]
    assert (
        b"ran out of registers"
        in subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True).stderr
    )
    assert not passes_lit(tmp_path / "t.ll", "llc-22")


@pytest.mark.parametrize(
    ("subject", "good", "words"),
    [
        ((ATOMIC, "--function=peek", M0, "--needs=__atomic*"), 14, "needs __atomic_load_4"),
        ((GROWS, "--function=zcfree", M4, "--measure=bytes"), 16, "bytes"),
    ],
)
def test_reduce_and_bisect_a_symbol_and_bytes(iselwatch, tmp_path, subject, good, words):
    lit = tmp_path / "t.ll"
    said = iselwatch("reduce", *subject, f"--base=llc-{good}", "--engine=llc-22", "--budget=5", "--lit", lit)
    assert words in said.stderr
    assert passes_lit(lit, f"llc-{good}") and not passes_lit(lit, "llc-22")
    found = iselwatch.json("bisect", *subject, *engines(good, 22))
    assert found["first_bad"] == "22" and words in found["summary"]


def test_bisect_a_late_failure(iselwatch):
    found = iselwatch.json("bisect", STRICT, "--function=barrier", "--target=x86_64", *engines(14, 16, 19))
    assert (found["last_good"], found["first_bad"], found["steps"][-1]["outcome"]) == (
        "16",
        "19",
        "invalid-mir",
    )


def test_a_module_without_functions_is_read_and_finished(iselwatch, tmp_path):
    (tmp_path / "c").mkdir()
    (tmp_path / "c/f.ll").write_text(plain_functions("f"))
    (tmp_path / "c/table.ll").write_text("@table = global i32 1\n")
    head = faulty_llc(
        tmp_path / "llc", 'case "$*" in *filetype=obj*) grep -q @table "$input" && kill -SEGV $$;; esac'
    )
    compare = ("compare", tmp_path / "c", "--base=llc-22", "--target=x86_64")
    report = iselwatch.json(*compare, "--head", head, status=1)
    assert (report["counts"]["new_failure"], sum(report["counts"].values())) == (1, 2)
    [line] = iselwatch.json("changes", 1)
    assert (line["module"], line["function"], line["stage"]) == ("table.ll", None, "finish")
    (tmp_path / "c/table.ll").write_text("@table = global <2 x i32> splat (i32 1)\n")
    assert iselwatch.json(*compare, "--head=llc-16", status=1)["new_failures"][0]["outcome"] == "parse-error"


def test_a_label_does_not_end_a_function_in_mach_o(iselwatch, tmp_path):
    body = 'call void asm sideeffect "nop\\0Amiddle:\\0Anop", ""()'
    (tmp_path / "m.ll").write_text(f"define void @f() nounwind {{\n  {body}\n  ret void\n}}\n")
    iselwatch("run", tmp_path / "m.ll", "--engine=llc-22", "--target=arm64-apple-macos")
    assert iselwatch.results(1)[0]["finish"]["bytes"] == 12


def test_another_finisher_makes_another_builtin(iselwatch, tmp_path):
    (tmp_path / "m.ll").write_text(plain_functions("f"))
    (tmp_path / "bin").mkdir()
    faulty_llc(tmp_path / "bin/llc-22", "")
    run = ("run", tmp_path / "m.ll", "--engine=builtin", "--target=x86_64")
    digest = iselwatch.json(*run)["about"]["engine"]["digest"]
    iselwatch.env["PATH"] = f"{tmp_path}/bin:{iselwatch.env['PATH']}"
    assert iselwatch.json(*run)["about"]["engine"]["digest"] != digest
