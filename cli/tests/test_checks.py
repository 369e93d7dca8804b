"""Checks: adding one, and whose their jobs are."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from iselwatch import Client
from iselwatch_testing.engines import calls, faulty_llc, plain_functions
from iselwatch_testing.forked import ForkedIselwatch
from iselwatch_testing.programs import need
from iselwatch_testing.servers import Stack, wait_until
from iselwatch_testing.shards import CASES

TOY = Path(__file__).with_name("toy_check.py")
RELEASES = ("--base=llc-19", "--head=llc-22", "--target=mips64el")


@pytest.fixture
def corpus(tmp_path):
    need("llc-19"), need("llc-22")
    (tmp_path / "corpus").mkdir()
    return Path(shutil.copy(CASES / "upgrades/mips-msa-wide-compare.ll", tmp_path / "corpus")).parent


def test_a_check_from_outside_shows_everywhere(tmp_path, sqlite_url, corpus):
    assert len(TOY.read_text().splitlines()) < 80
    engines = ["--engine=llc-19", "--engine=llc-22", "-j1"]
    with Stack(tmp_path, sqlite_url, serve_arguments=engines, program=[TOY]) as stack:

        def toy(*arguments):
            command = [sys.executable, TOY, *arguments]
            env = ForkedIselwatch(**stack.client_settings).env
            return subprocess.run(command, env=env, capture_output=True, text=True)

        files = {name: tmp_path / name for name in ("markdown", "junit", "html")}
        done = toy("compare", corpus, *RELEASES, "--length", *(f"--{n}={file}" for n, file in files.items()))
        (found,) = stack.get("/comparisons/1/report")["lengths"]
        assert done.returncode == 0 and found["head_length"] > found["base_length"] > 0
        texts = [
            done.stdout,
            *(file.read_text() for file in files.values()),
            stack.http.get("/comparisons/1").text,
        ]
        assert all("Letters of MIR" in text and f"{found['head_length']:,}" in text for text in texts)
        (pair,) = stack.get("/comparisons/1/changes")["items"]
        assert pair["length"] == [found["base_length"], found["head_length"]]
        assert "length_percent" in stack.http.get("/openapi.json").text

        (corpus / "iselwatch.toml").write_text("limits.length_percent = 1")
        done = toy("compare", corpus, *RELEASES, "--format=json")
        assert (done.returncode, json.loads(done.stdout)["gate"]["breaches"][0]["limit"]) == (
            1,
            "length_percent",
        )


def test_size_timing_and_the_policy_through_a_server(tmp_path, postgres, corpus):
    db_url = postgres.new_database()
    (corpus / "iselwatch.toml").write_text("limits.bytes_percent = 10")
    engines = ["--engine=llc-19", "--engine=llc-22"]
    with Stack(tmp_path, db_url, serve_arguments=engines) as stack, Client(stack.url, stack.token) as client:
        report = client.compare(
            client.upload(corpus), base="llc-19", head="llc-22", targets=["mips64el"], timing=True
        )
        assert (report.verdict, [breach.limit for breach in report.gate.breaches]) == (
            "fail",
            ["bytes_percent"],
        )
        assert report.sizes[0].head_bytes > report.sizes[0].base_bytes > 0
        assert (report.timings[0].functions, report.timings[0].total.estimate > 0) == (1, True)
        archive = shutil.make_archive(tmp_path / "packed", "zip", tmp_path, "corpus")
        stack.http.post("/api/v1/corpora/archive?name=packed", content=Path(archive).read_bytes())
        remote = ForkedIselwatch(**stack.client_settings)
        remote("compare", "--corpus=packed", *RELEASES, "--size", status=1)
        stored = remote.json("compare", "--base-run=1", "--head=llc-22", "--memory=999", status=1)
        assert stored["head"]["options"]["memory_mib"] == 999


def test_comparisons_that_share_runs_and_a_store_with_a_server_get_what_they_get_alone(
    tmp_path, sqlite_url, iselwatch
):
    (tmp_path / "m.ll").write_text(plain_functions("fg"))
    (tmp_path / "builds").mkdir()
    hold = tmp_path / "hold"
    head = faulty_llc(tmp_path / "llc", f"while [ -e {hold} ]; do sleep 0.1; done")
    compare = ("compare", "--base=llc-22", "--head", head, "--target=x86_64", tmp_path / "m.ll")
    watching = ["--watch", tmp_path / "builds"]
    with Stack(tmp_path, sqlite_url, serve_arguments=watching, worker_absence_seconds=1) as stack:
        iselwatch(*compare)
        before = len(calls(head))
        hold.touch()
        first = iselwatch.start(*compare, "--timing", "--format=json")
        wait_until(lambda: len(calls(head)) > before, "the first sample")
        for backend in (iselwatch, ForkedIselwatch(**stack.client_settings)):
            second = backend.json("compare", "--base-run=3", "--head-run=4", "--timing")
            assert second["timings"][0]["unmeasured"] == {"no worker had the engines": 2}
        assert stack.get("/workers")[1:] == []
        hold.unlink()
        (timing,) = json.loads(iselwatch.finish(first).stdout)["timings"]
        assert (timing["functions"], timing["unmeasured"]) == (2, {})


def test_a_lost_job_of_a_check_leaves_no_verdict_and_says_why(tmp_path, sqlite_url):
    (tmp_path / "m.ll").write_text(plain_functions("f"))
    head = faulty_llc(
        tmp_path / "llc", '[ $(wc -l < "$0.calls") -gt 2 ] && [ -e "$0.doomed" ] && kill -KILL $$'
    )
    iselwatch = ForkedIselwatch(db=sqlite_url, max_attempts=1)
    compare = ("compare", tmp_path / "m.ll", "--base=llc-22", "--head", head, "--target=x86_64")
    iselwatch(*compare)
    (tmp_path / "llc.doomed").touch()
    (reason,) = iselwatch.json(*compare, "--timing", status=3)["timings"][0]["unmeasured"]
    assert reason.startswith("its job was lost: ") and "SIGKILL" in reason


def test_local_triage_does_only_its_own_jobs(iselwatch, tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.ll").write_text(plain_functions(name))
    llc = faulty_llc(tmp_path / "llc", '[ $(wc -l < "$0.calls") = 1 ] && sleep 600')
    killed = iselwatch.start("run", tmp_path / "a.ll", "--engine", llc, "--target=x86_64")
    wait_until(lambda: calls(llc), "the shard")
    killed.kill()
    iselwatch.finish(killed, -9)
    iselwatch("bisect", tmp_path / "b.ll", "--function=b", "--engine", llc, "--target=x86_64")
    assert [queue["queued"] for queue in iselwatch.json("queues")] == [1]
