"""Reports on real releases, checked against the results that they sum up."""

import csv
import io
import subprocess
import sys
from collections import Counter

import pandas as pd
import pytest

from iselwatch import InputError, Reports
from iselwatch_testing.forked import ForkedIselwatch
from iselwatch_testing.releases import HOSTILE, ORDER, TARGETS


def test_statistics_agree_with_the_results(releases):
    run, reports = releases.runs["llc-22"], releases.client.reports
    for target in TARGETS:
        results = releases.client.results(run, target=target)
        ok = results[results.outcome == "ok"]
        (row,) = reports.targets(run, target=target).to_dict("records")
        good = (results["finish.outcome"] == "ok").sum()
        assert (row["functions"], row["failed"]) == (len(results), len(results) - good)
        assert row["success_rate"] == pytest.approx(good / len(results), abs=1e-6)
        ratio = ok.instructions.sum() / ok.ir_instructions.sum()
        assert row["instructions_per_ir"] == pytest.approx(ratio, abs=1e-6)
        times = sorted(ok.select_us)
        assert (row["p50_us"], row["max_us"]) == (times[(len(times) - 1) // 2], times[-1])
        assert list(reports.slowest(run, target=target, limit=3).select_us) == times[:-4:-1]
        opcodes = reports.opcodes(run, target=target)
        assert dict(zip(opcodes.opcode, opcodes["count"], strict=True)) == Counter(ok.opcodes.sum())
        assert "__multf3" in list(reports.libcalls(run, target=target).libcall)


def test_the_functions_that_select_an_opcode(releases):
    run, reports = releases.runs["llc-22"], releases.client.reports
    rows = releases.client.results(run).itertuples()
    expected = {(r.function, r.target): r.opcodes.count("COPY") for r in rows if "COPY" in r.opcodes}
    found = reports.selecting(run, "COPY").to_dict("records")
    assert {(r["function"], r["target"]): r["count"] for r in found} == expected
    second = reports.selecting(run, "COPY", limit=1, offset=1)
    assert second.to_dict("records") == found[1:2] and "offset 2" in second.attrs["notes"][0]
    misspelt = reports.selecting(run, "copy")
    assert misspelt.empty and "Close to it: COPY" in misspelt.attrs["notes"][0]


def test_a_real_fix_shows_in_the_trend_the_function_and_the_history(releases):
    reports = releases.client.reports
    trend = reports.trend(target="aarch64")
    assert list(trend.version) == ORDER
    counted = [len(releases.client.results(releases.runs[e], target="aarch64", failed=True)) for e in ORDER]
    assert list(trend.failed) == counted
    function = reports.function("widen", target="aarch64")
    assert list(function.outcome) == ["cannot-select"] * 3 + ["ok"] * 2
    history = reports.signatures().set_index("signature").loc[function.signature[0]]
    assert (history.status, history.first_seen, history.fixed) == ("fixed", "llc-14", "llc-19")


def test_the_command_the_api_and_python_agree(releases, monkeypatch):
    answer = releases.get("/reports/trend")
    assert ForkedIselwatch(db=releases.db_url).json("trend") == answer
    monkeypatch.delenv("ISELWATCH_SERVER", raising=False)
    monkeypatch.setenv("ISELWATCH_DB", releases.db_url)
    with Reports() as local:
        pd.testing.assert_frame_equal(local.trend(), releases.client.reports.trend())
    remote = ForkedIselwatch(**releases.client_settings)
    printed = remote("stats", "slowest", releases.runs["llc-22"], "--format", "csv").stdout
    assert f"'{HOSTILE}" in [row["function"] for row in csv.DictReader(io.StringIO(printed))]
    served = releases.http.get("/api/v1/reports/slowest.csv", params={"run": releases.runs["llc-22"]})
    assert served.content.decode("utf-8-sig").splitlines() == printed.splitlines()


def test_reports_on_sqlite(releases, sqlite_url):
    iselwatch = ForkedIselwatch(db=sqlite_url)
    iselwatch("run", releases.corpus / "mixed.ll", "--engine", "llc-22", "--target", "aarch64", "-j", 1)
    assert "66.67%" in iselwatch("stats", "targets", 1).stdout
    assert "first" in iselwatch("stats", "selecting", 1, "ADDWrr").stdout
    assert "llvm.x86.sse42.crc32" in iselwatch("function", "bad_intrinsic").stdout


@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        (lambda reports: reports.targets(999), "no run 999"),
        (lambda reports: reports.opcodes(1, target="z80"), "has no target 'z80'"),
        (lambda reports: reports.function("absent"), "function 'absent'"),
        (lambda reports: reports.signature("00"), "signature '00'"),
        (lambda reports: reports.trend(corpus="absent"), "no series"),
        (lambda reports: reports.trend(brnach="main"), "brnach"),
    ],
)
def test_a_wrong_question_names_its_cause(releases, ask, cause):
    with pytest.raises(InputError, match=cause):
        ask(releases.client.reports)


def test_the_server_starts_without_pandas():
    script = "import sys, iselwatch.main, iselwatch.server; print('pandas' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
