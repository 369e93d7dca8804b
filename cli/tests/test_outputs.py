"""What becomes of a command's files and streams when something goes wrong."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from iselwatch_testing.engines import calls, faulty_llc, plain_functions
from iselwatch_testing.old_stores import STORES, restore
from iselwatch_testing.programs import need
from iselwatch_testing.servers import wait_until

COMPARE = ("compare", "corpus", "--base=llc-22", "--head=llc-22", "--target=x86_64")
FILES = ("--markdown=r.md", "--junit", "r.xml", "--html=r.html")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    need("llc-22")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "corpus").mkdir()
    (tmp_path / "corpus/m.ll").write_text(plain_functions("f"))
    return tmp_path


@pytest.mark.parametrize("name", ["corpus/m.ll", "link", "rules", "store/iselwatch.db"])
def test_a_report_overwrites_no_input(iselwatch, folder, name):
    iselwatch("upload", "corpus")
    (folder / "link").symlink_to("corpus/m.ll")
    (folder / "rules").write_text("[limits]")
    before = (folder / name).read_bytes()
    assert "would overwrite" in iselwatch.error(*COMPARE, "--policy=rules", "--html", name)
    assert (folder / name).read_bytes() == before


@pytest.mark.parametrize(
    "mistake", ["--head=no-such-llc", "--timeout=soon", "--no-such-flag", "--policy=gone"]
)
def test_a_command_that_fails_leaves_no_earlier_verdict(iselwatch, folder, mistake):
    iselwatch(*COMPARE, *FILES)
    assert not any("No verdict" in file.read_text() for file in folder.glob("r.*"))
    iselwatch(*COMPARE, *FILES, mistake, status=2)
    assert [("Pass" in text, "No verdict" in text) for text in map(Path.read_text, folder.glob("r.*"))] == [
        (False, True)
    ] * 3
    assert ElementTree.parse(folder / "r.xml").getroot().get("errors") == "1"


@pytest.mark.parametrize("closed", ["stdout and stderr have no reader", "stderr is closed"])
def test_closed_streams_change_nothing(iselwatch, folder, closed):
    reading, writing = os.pipe()
    os.close(reading)
    streams = {"stderr": writing} if "reader" in closed else {"preexec_fn": lambda: os.close(2)}
    command = [sys.executable, "-m", "iselwatch", *COMPARE, *FILES]
    assert subprocess.run(command, env=iselwatch.env, stdout=writing, **streams).returncode == 0
    os.close(writing)
    assert ElementTree.parse(folder / "r.xml").getroot().get("errors") == "0"
    assert [run["state"] for run in iselwatch.json("runs")] == ["finished"] * 2


@pytest.mark.parametrize(
    "arguments", [("run", "corpus", "--target=x86_64", "--engine"), (*COMPARE, "--head")]
)
def test_what_ci_cancelled_resumes_under_its_key(iselwatch, folder, arguments):
    llc = faulty_llc(folder / "llc", '[ $(wc -l < "$0.calls") = 1 ] && sleep 600')
    command = iselwatch.start(*arguments, llc, "--idempotency-key=k")
    wait_until(lambda: calls(llc), "the shard")
    command.send_signal(signal.SIGTERM)
    iselwatch.finish(command, 130)
    iselwatch(*arguments, llc, "--idempotency-key=k")
    assert [run["state"] for run in iselwatch.json("runs")] == ["finished"] * (1 + ("--head" in arguments))


def test_csv_spells_out_escape_bytes(iselwatch, folder):
    (folder / "corpus/m.ll").write_text(plain_functions(['"a\\1B[2J"']))
    iselwatch("run", "corpus", "--engine=llc-22", "--target=x86_64")
    assert "a\\x1b[2J" in iselwatch("stats", "slowest", 1, "--format=csv").stdout


@pytest.mark.parametrize("is_old", [False, True])
def test_a_store_in_a_read_only_folder_is_listed(iselwatch, folder, sqlite_url, is_old):
    if is_old:
        restore(STORES / "0.1.0/sqlite.xz", sqlite_url)
    else:
        iselwatch("run", "corpus", "--engine=llc-22", "--target=x86_64")
    (folder / "store").chmod(0o555)
    as_mortal = f"{need('setpriv')} --bounding-set=-dac_override" if os.geteuid() == 0 else ""
    listed, refused = (iselwatch.shell(f"{as_mortal} iselwatch {words}") for words in ("runs", "delete 1"))
    assert listed.returncode == 0 and "finished" in listed.stdout, listed.stderr
    assert refused.returncode == 2 and "readonly" in refused.stderr
