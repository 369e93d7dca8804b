"""Code size, timing and the policy file."""

import re
import subprocess

import pytest

from iselwatch_testing.engines import plain_functions, slowed_llc
from iselwatch_testing.forked import ForkedIselwatch
from iselwatch_testing.programs import need
from iselwatch_testing.shards import CASES

MSA = "mips64el-linux-gnuabi64:mips64r6:+msa"
WIDE_COMPARE = CASES / "upgrades/mips-msa-wide-compare.ll"
RELEASES = ("--base=llc-19", "--head=llc-22")


@pytest.fixture(autouse=True)
def llcs():
    need("llc-19"), need("llc-22")


def test_bytes_are_those_of_the_object_file_and_limits_fail_the_gate(db_url, tmp_path):
    (tmp_path / "policy.toml").write_text(
        "[limits]\nbytes_percent = 10\ninstructions_percent = 1000\nfunction_instructions_percent = 50\n"
    )
    report = ForkedIselwatch(db=db_url).json(
        "compare", WIDE_COMPARE, *RELEASES, "--target", MSA, "--policy", tmp_path / "policy.toml", status=1
    )
    expected = []
    for llc in ("llc-19", "llc-22"):
        subprocess.run(
            [llc, "-mcpu=mips64r6", "-mattr=+msa", "-filetype=obj", WIDE_COMPARE, "-o", tmp_path / "o"],
            check=True,
        )
        expected.append(
            int(
                subprocess.check_output(
                    ["llvm-nm-19", "-S", "-td", "--defined-only", tmp_path / "o"]
                ).split()[1]
            )
        )
    (size,) = report["sizes"]
    assert [size["base_bytes"], size["head_bytes"]] == expected
    assert [breach["limit"] for breach in report["gate"]["breaches"]] == [
        "bytes_percent",
        "function_instructions_percent",
    ]
    assert (report["verdict"], report["counts"]["new_failure"]) == ("fail", 0)


def test_known_failures(iselwatch, tmp_path):
    corpus = tmp_path / "corpus"
    corpus.mkdir()
    (corpus / "m.ll").write_bytes((CASES / "failures/frem-ppcf128.ll").read_bytes())
    compare = ("compare", corpus, *RELEASES, "--target=aarch64")
    signature = iselwatch.json(*compare, status=1)["new_failures"][0]["signature"]
    entries = [(signature.upper(), "It never worked"), ("0" * 16, "Mended long ago")]
    policy = "".join(
        f'[[known_failure]]\r\nsignature = "{key}"\r\nreason = "{why}"\r\nlink = "https://example.org/1"\r\n'
        for key, why in entries
    )
    (corpus / "iselwatch.toml").write_text(policy, "utf-8-sig")
    text = iselwatch(*compare).stdout
    assert text.startswith("PASS: 1 new failure (1 known)")
    assert re.search(r"known +It never worked <https://example.org/1>", text)
    assert re.findall(r"notice: .*", text) == [
        f"notice: known failure {'0' * 16} does not occur in head: Mended long ago"
    ]


def test_a_limit_that_cannot_be_checked_gives_no_verdict(iselwatch, tmp_path):
    for llc in ("llc-19", "llc-22"):
        iselwatch("run", WIDE_COMPARE, "--engine", llc, "--target", MSA)
    (tmp_path / "p.toml").write_text("limits.time_percent = 5")
    report = iselwatch.json(
        "compare", "--base-run=1", "--head-run=2", "--policy", tmp_path / "p.toml", status=3
    )
    assert (report["gate"]["unchecked"], report["timings"][0]["unmeasured"]) == (
        ["time_percent"],
        {"no worker had the engines": 1},
    )


def test_a_planted_slowdown_is_found_with_its_interval(iselwatch, tmp_path):
    """The factor is far beyond any noise. benchmarks/timing.py measures the power."""
    (tmp_path / "m.ll").write_text(plain_functions("fgh"))
    head = slowed_llc(tmp_path / "llc", ["g"], 10_000)
    (timing,) = iselwatch.json(
        "compare", tmp_path, "--base=llc-22", "--head", head, "--target=x86_64", "--timing"
    )["timings"]
    worst = timing["slower"][0]
    assert (timing["functions"], worst["function"]) == (3, "g")
    assert 1 < worst["ratio"]["low"] <= worst["ratio"]["estimate"] <= worst["ratio"]["high"]
