"""What happens to a command on a laptop: a full disk, Ctrl-C, a second command on the same store."""

import json
import signal
import sqlite3
from contextlib import closing

import pytest

from iselwatch_testing.engines import calls, faulty_llc, plain_functions
from iselwatch_testing.servers import wait_until


@pytest.fixture
def corpus(tmp_path):
    folder = tmp_path / "my corpus \N{LATIN SMALL LETTER U WITH DIAERESIS}"
    folder.mkdir()
    for name in "abcd":
        (folder / f"{name}.ll").write_text(plain_functions(name))
    return folder


@pytest.fixture
def execute(sqlite_url):
    def execute(statement):
        with closing(sqlite3.connect(sqlite_url.removeprefix("sqlite:///"))) as connection:
            connection.execute(statement)

    return execute


def test_triage_reports_a_full_disk(iselwatch, execute, corpus):
    iselwatch("runs")
    execute(
        "CREATE TRIGGER full BEFORE INSERT ON results "
        "BEGIN SELECT raise(ABORT, 'database or disk is full'); END"
    )
    subject = (corpus / "a.ll", "--function=a", "--target=x86_64", "--engine=bundled")
    assert "disk is full; make room" in iselwatch.error("bisect", *subject, status=3)


def test_a_full_disk_ends_the_command_and_loses_nothing(iselwatch, execute, corpus, tmp_path):
    llc = faulty_llc(tmp_path / "llc", "")
    arguments = ("run", corpus, "--engine", llc, "--target", "x86_64", "-j", 1)
    iselwatch("runs")
    execute(
        "CREATE TRIGGER full BEFORE INSERT ON results WHEN (SELECT count(*) FROM results) = 3 "
        "BEGIN SELECT raise(ABORT, 'database or disk is full'); END"
    )
    assert "disk is full; make room" in iselwatch.error(*arguments, status=3)
    execute("DROP TRIGGER full")
    assert iselwatch.json(*arguments)["targets"][0]["outcomes"] == {"ok": 4}
    assert len(calls(llc)) == 5


def test_ctrl_c_cancels_the_run_and_keeps_its_shards(iselwatch, corpus, tmp_path):
    llc = faulty_llc(tmp_path / "llc", '[ $(wc -l < "$0.calls") = 3 ] && sleep 600')
    arguments = ("run", corpus, "--engine", llc, "--target", "x86_64", "-j", 1)
    command = iselwatch.start(*arguments)
    wait_until(lambda: len(calls(llc)) == 3, "the third shard")
    command.send_signal(signal.SIGINT)
    iselwatch.finish(command, 130)
    iselwatch(*arguments)
    assert [run["state"] for run in iselwatch.json("runs")] == ["finished", "cancelled"]
    assert len(calls(llc)) == 5


def test_commands_that_start_together_share_an_empty_store_and_their_work(iselwatch, corpus, tmp_path):
    llc = faulty_llc(tmp_path / "llc", "")
    commands = [
        iselwatch.start("run", corpus, "--engine", llc, "--target", "x86_64", "--format", "json")
        for _ in range(3)
    ]
    summaries = [json.loads(iselwatch.finish(command).stdout) for command in commands]
    assert sorted(summary["run"] for summary in summaries) == [1, 2, 3]
    assert all(summary["targets"][0]["outcomes"] == {"ok": 4} for summary in summaries)
    assert len(calls(llc)) == 4
