"""`bisect` on this machine."""

from pathlib import Path

from iselwatch_testing.engines import faulty_llc, plain_functions
from iselwatch_testing.programs import need

CASES = Path(__file__).parents[2] / "examples" / "cases" / "upgrades"
PPC = [
    CASES / "ppc-half-compare-branch.ll",
    *("--function", "check.level is low", "--target", "powerpc64le-linux-gnu"),
]


def engines(*releases):
    return [word for release in releases for word in ("--engine", f"{release}={need(f'llc-{release}')}")]


def test_a_failure_and_stored_results(iselwatch):
    iselwatch("run", PPC[0], *PPC[3:], *engines(16), "--timeout", 7)
    found = iselwatch.json("bisect", *PPC, *engines(14, 15, 16, 19))
    assert (found["last_good"], found["first_bad"], found["finding"]) == ("16", "19", "regressed")
    steps = [(step["judgement"], step["reused"]) for step in found["steps"]]
    assert steps == [("good", False), ("untested", False), ("good", True), ("bad", False)]

    alone = iselwatch.json("bisect", *PPC, *engines(19), "--git", status=1)
    assert (alone["last_good"], alone["first_bad"], alone["finding"]) == (None, "19", "always_bad")
    assert alone["steps"][0]["reused"] and alone["summary"] == "It fails on 19."
    stricter = iselwatch.json("bisect", *PPC, *engines(16, 19), "--timeout", 6)
    assert [step["reused"] for step in stricter["steps"]] == [False, True]


def test_a_growth(iselwatch):
    subject = ["--function", "nonzero_lanes", "--target", "mips64el-linux-gnuabi64:mips64r6:+msa"]
    found = iselwatch.json(
        "bisect", CASES / "mips-msa-wide-compare.ll", *subject, *engines(14, 15, 16, 19, 22)
    )
    assert (found["last_good"], found["first_bad"], found["symptom"]) == ("19", "22", "growth")


def test_builds_that_cannot_read_the_module_are_skipped(iselwatch, tmp_path):
    (tmp_path / "m.ll").write_text(
        "define ppc_fp128 @f(ptr %p, ppc_fp128 %a) {\n  %r = frem ppc_fp128 %a, %a\n  ret ppc_fp128 %r\n}\n"
    )
    subject = [tmp_path / "m.ll", "--function", "f", "--target", "aarch64"]
    found = iselwatch.json("bisect", *subject, *engines(19, 14, 22))
    assert (found["last_good"], found["first_bad"], found["undecided"]) == ("19", "22", ["14"])
    assert "cannot read" in found["steps"][1]["reason"]
    assert (
        "every engine was skipped" in iselwatch("bisect", *subject, *engines(14), "--git", status=125).stderr
    )


def test_git_is_never_told_bad_for_a_mistake(iselwatch, tmp_path):
    assert iselwatch.json("bisect", *PPC, *engines(22), "--git")["first_bad"] is None
    iselwatch("bisect", *PPC, "--engine", tmp_path / "unbuilt" / "llc", "--git", status=125)
    iselwatch("bisect", *PPC, *engines(22), "--git", "--symptom", "slow", status=128)
    iselwatch("bisect", *PPC, *engines(22), "--symptom", "slow", status=2)
    refused = iselwatch("bisect", *PPC, "--function", "typo", *engines(22), "--git", status=128)
    assert "defines no function 'typo'" in refused.stderr


def test_two_different_failures_are_not_called_one(iselwatch):
    subject = [CASES / "riscv-half-lrint.ll", "--function", "quantise", "--target", "riscv32-unknown-elf"]
    found = iselwatch.json("bisect", *subject, *engines(16, 19))
    assert (found["last_good"], found["first_bad"]) == (None, "16")
    assert "in another way" in found["summary"] and found["steps"][1]["signature"] in found["summary"]


def test_a_fault_that_came_and_went_is_named_at_both_ends(iselwatch, tmp_path):
    (tmp_path / "m.ll").write_text(plain_functions("f"))
    scripts = {"a": ":", "b": "kill -SEGV $$ # b", "c": "kill -SEGV $$ # c", "d": ": d", "e": ": e"}
    builds = {name: f"--engine={name}={faulty_llc(tmp_path / name, code)}" for name, code in scripts.items()}
    iselwatch("run", tmp_path / "m.ll", builds["c"], "--target=x86_64")
    found = iselwatch.json("bisect", tmp_path / "m.ll", "--function=f", "--target=x86_64", *builds.values())
    assert [found[key] for key in ("finding", "last_good", "first_bad", "first_fixed")] == ["fixed", *"abd"]
    assert found["summary"] == "Broke in b, after a; mended in d."
