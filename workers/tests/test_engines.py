"""Which engine a command is, and what its processes may do."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from iselwatch_services.errors import InputError
from iselwatch_testing.engines import faulty_llc, plain_functions
from iselwatch_testing.programs import need
from iselwatch_testing.servers import wait_until
from iselwatch_testing.shards import engine, select
from iselwatch_workers.engines.engine import load_engine
from iselwatch_workers.engines.registry import EngineRegistry


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_the_digest_follows_the_build_and_its_flags_but_not_the_name():
    plain = engine("llc-19").identity
    named = load_engine(f"pr123={os.path.realpath(need('llc-19'))}").identity
    assert (named.name, named.digest, named.version[:3]) == ("pr123", plain.digest, "19.")
    assert (
        len({plain.digest, engine("llc-19 -global-isel").identity.digest, engine("llc-22").identity.digest})
        == 3
    )


@pytest.mark.parametrize("wrapped", [False, True])
def test_a_rebuilt_library_behind_the_same_llc_is_a_new_engine(tmp_path, monkeypatch, wrapped):
    library = re.search(r"(libLLVM\S*) => (\S+)", subprocess.check_output(["ldd", need("llc-14")], text=True))
    copy = Path(shutil.copy(library[2], tmp_path / library[1]))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    command = faulty_llc(tmp_path / "wrapper", "", "llc-14") if wrapped else "llc-14"
    before = load_engine(command)
    with copy.open("ab") as file:
        file.write(b"rebuilt")
    assert not before.is_intact()
    assert load_engine(command).identity.digest != before.identity.digest
    copy.unlink()


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        ("llc-none", "was not found"),
        ("/bin/true", "is not an llc"),
        ("name=", "names no command"),
        ("llc-22 'open", "No closing quotation"),
        ("llc-22 -stop-after=x", "a flag that iselwatch sets itself"),
        ("nice llc-22 -mtriple=arm", "a flag that iselwatch sets itself"),
    ],
)
def test_what_is_no_engine(spec, reason):
    with pytest.raises(InputError, match=reason):
        load_engine(spec)


def test_engines_do_not_see_our_secrets(tmp_path, monkeypatch):
    for name in ("ISELWATCH_DB", "ISELWATCH_TOKEN", "PGPASSWORD"):
        monkeypatch.setenv(name, "hunter2")
    llc = faulty_llc(tmp_path / "llc", 'env > "$0.env"')
    select(plain_functions("f"), llc)
    seen = Path(f"{llc}.env").read_text()
    assert "PATH=" in seen
    assert "hunter2" not in seen


def test_what_an_engine_leaves_behind_is_ended(tmp_path):
    llc = faulty_llc(tmp_path / "llc", 'setsid sleep 600 & echo $! > "$0.pid"')
    assert select(plain_functions("f"), llc).outcomes == {"f": "ok"}
    assert not is_running(int(Path(f"{llc}.pid").read_text()))


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_no_engine_outlives_the_command(tmp_path, iselwatch, number):
    llc = faulty_llc(
        tmp_path / "llc", 'sleep 600 & echo $$ $! "$input" > "$0.new"; mv "$0.new" "$0.pids"; wait'
    )
    (tmp_path / "m.ll").write_text(plain_functions("f"))
    command = iselwatch.start("run", tmp_path / "m.ll", "--engine", llc, "--target", "x86_64")
    *pids, module = wait_until(lambda: Path(f"{llc}.pids").read_text().split(), "the engine")
    command.send_signal(number)
    iselwatch.finish(command, -9 if number == signal.SIGKILL else 130)
    wait_until(
        lambda: not any(map(is_running, pids)) and not Path(module).parent.exists(), "the clean-up", 20
    )


def test_a_watched_folder(tmp_path):
    def offered():
        registry.refresh()
        return {each.identity.name: digest for digest, each in registry.by_digest().items()}

    registry = EngineRegistry([], tmp_path)
    (tmp_path / "pr1/bin").mkdir(parents=True)
    faulty_llc(tmp_path / "pr1/bin/llc", "")
    (tmp_path / "notes.txt").write_text("no engine")
    assert offered() == {}  # it may still be being copied
    first = offered()
    assert list(first) == ["pr1"]
    faulty_llc(tmp_path / "pr1/bin/llc", "# rebuilt")
    assert offered() == {}
    assert offered()["pr1"] != first["pr1"]
    shutil.rmtree(tmp_path / "pr1")
    assert offered() == {}
