"""The time limit is the engine's CPU time, and the machine's trouble is never the engine's failure."""

import pytest

from iselwatch_testing.engines import faulty_llc, plain_functions
from iselwatch_testing.shards import select
from iselwatch_workers.sandbox import clock
from iselwatch_workers.sandbox.clock import MachineError

STARTS = """echo "[2026-01-01 00:00:00.000000000] 0x0 Executing Pass 'Selection' on Function 'f'..." >&2"""


def outcome(tmp_path, code, timeout):
    return select(plain_functions("f"), faulty_llc(tmp_path / "llc", code), timeout=timeout).outcomes["f"]


def test_waiting_is_not_charged(tmp_path):
    assert outcome(tmp_path, f"{STARTS}; sleep 1", 0.4) == "ok"


def test_the_children_of_a_script_are_charged(tmp_path):
    assert outcome(tmp_path, f"{STARTS}; for n in 1 2 3 4 5 6 7 8; do (spin 0.1); done", 0.3) == "timeout"


def test_an_engine_that_sleeps_for_ever_is_a_timeout(tmp_path, monkeypatch):
    monkeypatch.setattr(clock, "_SLEEP", (1, 0.2))
    assert outcome(tmp_path, f"{STARTS}; sleep 600", 0.2) == "timeout"


def test_an_engine_that_gets_no_cpu_is_the_machines_trouble(tmp_path, monkeypatch):
    llc = faulty_llc(tmp_path / "llc", "kill -STOP $$")
    monkeypatch.setattr(clock, "_WALL", (3, 0))
    with pytest.raises(MachineError, match="too little CPU time"):
        select(plain_functions("f"), llc, timeout=0.3)


@pytest.mark.parametrize(
    "code", ["kill -TERM $$", "sh -c 'kill -HUP $$'; exit", "sh -c 'kill -KILL $$' || exit 1"]
)
def test_a_kill_is_the_machines_trouble(tmp_path, code):
    with pytest.raises(MachineError, match="ended from outside"):
        outcome(tmp_path, code, 30)


def test_a_killed_engine_is_tried_again_and_nothing_is_kept(tmp_path, iselwatch):
    llc = faulty_llc(tmp_path / "llc", '[ -e "$0.calm" ] || kill -KILL $$')
    (tmp_path / "m.ll").write_text(plain_functions("f"))
    command = ["run", tmp_path / "m.ll", "--engine", llc, "--target", "x86_64"]
    assert iselwatch.results(iselwatch.json(*command, status=3)["run"])[0]["outcome"] == "lost"
    (tmp_path / "llc.calm").touch()
    assert iselwatch.results(iselwatch.json(*command)["run"])[0]["outcome"] == "ok"


@pytest.mark.parametrize(
    "fault",
    [
        "echo 'LLVM ERROR: IO failure on output stream: No space left on device' >&2; exit 1",
        'touch "$0.full"',
    ],
)
def test_a_full_disk_is_no_fault_of_the_engine(tmp_path, monkeypatch, fault):
    monkeypatch.setattr(
        "iselwatch_workers.sandbox.process.has_room", lambda _: not (tmp_path / "llc.full").exists()
    )
    with pytest.raises(OSError, match="No space left"):
        select(plain_functions("f"), faulty_llc(tmp_path / "llc", fault))
