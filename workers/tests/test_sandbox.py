"""What a confined process can reach. Each probe is aimed at a file, process or server of the test's own."""

import json
import os
import socket
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from iselwatch_services.errors import InputError
from iselwatch_services.targets import parse_target
from iselwatch_testing.commands import environment
from iselwatch_testing.engines import plain_functions, script
from iselwatch_testing.programs import need
from iselwatch_testing.shards import engine, select
from iselwatch_workers.engines.driver import Driver, Limits
from iselwatch_workers.engines.engine import load_engine
from iselwatch_workers.sandbox.kernel import is_confined
from iselwatch_workers.sandbox.process import Command, Sandboxes

SECRET = '.error "hunter"\n'
PROBES = """
import json, os, resource, socket, sys
secret, other_job, port, pid = sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
own = os.environ["TMPDIR"]
probes = {
    "read": lambda: open(secret).read(),
    "list": lambda: os.listdir(os.path.dirname(secret)),
    "write beside": lambda: open(secret + ".new", "w"),
    "chmod": lambda: os.chmod(secret, 0o640),
    "touch": lambda: os.utime(secret),
    "link": lambda: os.link(secret, own + "/hard"),
    "symlink": lambda: os.symlink(secret, own + "/soft"),
    "truncate": lambda: os.truncate(secret, 0),
    "other job": lambda: os.listdir(other_job),
    "connect": lambda: socket.create_connection(("127.0.0.1", port)),
    "datagram": lambda: socket.socket(type=socket.SOCK_DGRAM),
    "local socket": lambda: socket.socket(socket.AF_UNIX),
    "environment": lambda: open(f"/proc/{pid}/environ").read(),
    "memory": lambda: open(f"/proc/{pid}/mem"),
    "signal": lambda: os.kill(pid, 0),
    "signal the launcher": lambda: os.kill(os.getppid(), 0),
    "limit": lambda: resource.prlimit(pid, resource.RLIMIT_CORE, (0, 0)),
    "own folder": lambda: (os.makedirs(own + "/a/b"), open(own + "/a/f", "w"), os.chmod(own + "/a/f", 0o755)),
    "own signal": lambda: os.kill(os.getpid(), 0),
}
def works(probe):
    try:
        probe()
    except OSError:
        return False
    return True
print(json.dumps({name: works(probe) for name, probe in probes.items()}))
"""


@pytest.fixture(autouse=True)
def as_users_have_it(default_sandbox):
    need("llc-22")


@pytest.fixture
def secret(tmp_path):
    (tmp_path / "private").mkdir()
    (tmp_path / "private/token").write_text(SECRET)
    return tmp_path / "private/token"


@pytest.fixture
def server():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        yield listener


@pytest.fixture
def sandboxes():
    with closing(Sandboxes()) as opened:
        yield opened


@pytest.fixture
def module(tmp_path):
    (tmp_path / "m.ll").write_text(plain_functions("f"))
    return tmp_path / "m.ll"


@pytest.mark.parametrize("way", ["confined", "traced", "unconfined"])
def test_what_a_process_can_reach(secret, server, sandboxes, monkeypatch, way):
    monkeypatch.setenv("ISELWATCH_SANDBOX", str(way != "unconfined"))
    assert is_confined() == (way != "unconfined")
    with closing(Sandboxes()) as other, subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        aims = [secret, other.folder, server.getsockname()[1], bystander.pid]
        command = Command([sys.executable, "-ISc", PROBES, *map(str, aims)], traced=way == "traced")
        worked = json.loads(sandboxes.run(command, 30).stdout)
    possible = {name for name, works in worked.items() if works}
    # Without the sandbox, the system may still guard another process's memory.
    assert (
        possible == {"own folder", "own signal"} if is_confined() else possible >= worked.keys() - {"memory"}
    )
    assert not list(sandboxes.folder.iterdir())


def test_a_linker_and_an_emulator(sandboxes):
    text = b"""define void @_start() {
      call void asm sideeffect "svc 0", "{x8},{x0}"(i64 93, i64 7)
      unreachable
    }"""
    code = Driver(engine("llc-22"), parse_target("aarch64"), Limits(30, 4096), sandboxes).run(
        ["-filetype=obj"], text
    )
    program = str(sandboxes.folder / "program")
    link = Command([need("ld.lld-19"), str(sandboxes.folder / "code.o"), "-o", program])
    linked = sandboxes.run(link, 30, inputs={"code.o": code.stdout}, outputs=["program"])
    assert sandboxes.run(Command([need("qemu-aarch64"), program]), 30, inputs=linked.files).status == 7


@pytest.mark.parametrize(
    ("spec", "directive"), [("llc-22", "incbin"), ("nice llc-22", "include"), ("bundled", "incbin")]
)
def test_assembly_that_asks_for_a_file_gets_a_diagnostic(secret, sandboxes, spec, directive):
    text = rf'module asm ".{directive} \22{secret}\22"' + "\n" + plain_functions("f")
    driver = Driver(engine(spec), parse_target(os.uname().machine), Limits(30, 4096), sandboxes)
    ended = driver.run(["-filetype=obj"], text.encode())
    assert f"Could not find {directive} file".encode() in ended.stderr
    assert b"hunter" not in ended.stderr + ended.printed


def test_an_included_file_is_nowhere_in_the_store(tmp_path, iselwatch, secret):
    call = rf'call void asm sideeffect ".include \22{secret}\22", ""()'
    (tmp_path / "m.ll").write_text(f"define i64 @f() {{\n  {call}\n  ret i64 305419896\n}}")
    command = [
        "compare",
        tmp_path / "m.ll",
        "--base=llc-19",
        "--head=llc-22 -O0",
        "--target=riscv64",
        "--size",
    ]

    def everything(*more):
        report = iselwatch(*command, *more, "--format=json", status=(0, 1, 3)).stdout.encode()
        return report + b"".join(file.read_bytes() for file in (tmp_path / "store").iterdir())

    confined = everything()
    assert b"Could not find include file" in confined and b"hunter" not in confined
    assert b"hunter" in everything("--allow-read", secret)


def test_a_script_cannot_reach_the_store_or_a_server(tmp_path, iselwatch, module, server):
    store = tmp_path / "store/iselwatch.db"
    probes = f"""head -c 15 {store} && exit 9
    touch {store}.beside
    bash -c 'echo > /dev/tcp/127.0.0.1/{server.getsockname()[1]}'
    exec llc-22 "$@" """
    iselwatch("runs")
    run = iselwatch.json("run", module, "--engine", script(tmp_path / "llc", probes), "--target=x86_64")[
        "run"
    ]
    assert iselwatch.results(run)[0]["outcome"] == "ok"
    assert not Path(f"{store}.beside").exists()
    with pytest.raises(BlockingIOError):
        server.accept()


def test_a_refused_file_is_named_with_the_flag_that_allows_it(tmp_path, iselwatch, module, secret):
    secret.write_text("znver4")
    llc = script(tmp_path / "llc", f'exec llc-22 -mcpu="$(cat {secret} 2>/dev/null)" "$@"')
    command = ["run", module, "--engine", llc, "--target=x86_64"]
    assert f"--allow-read {secret}" in iselwatch.error(*command)
    iselwatch(*command, "--allow-read", secret)
    assert "-O2 -mcpu=znver4" in [listed["flags"] for listed in iselwatch.json("engines") if listed["runs"]]


def test_a_refusal_on_one_module_is_no_crash(tmp_path, iselwatch, module):
    text = f'grep -qs "@f(" "$TMPDIR/module.ll" && {{ echo > {tmp_path}/log || exit 1; }}; exec llc-22 "$@"'
    command = ["run", module, "--engine", script(tmp_path / "llc", text), "--target=x86_64"]
    (row,) = iselwatch.results(iselwatch.json(*command, status=3)["run"])
    assert row["outcome"] == "lost" and f"--allow-write {tmp_path}" in row["message"]
    (row,) = iselwatch.results(iselwatch.json(*command, "--allow-write", tmp_path)["run"])
    assert row["outcome"] == "ok"


def test_a_refusal_on_one_target_is_not_remembered(tmp_path, iselwatch, module, secret):
    llc = script(tmp_path / "llc", f'case "$*" in *riscv*) cat {secret} > /dev/null;; esac; exec llc-22 "$@"')
    command = ["run", module, "--engine", llc, "--target=riscv64"]
    assert f"--allow-read {secret}" in iselwatch.error(*command)
    iselwatch(*command, "--allow-read", secret)


def test_a_file_that_a_flag_would_write(tmp_path):
    with pytest.raises(InputError, match=f"--allow-write {tmp_path} "):
        load_engine(f"llc-22 -pass-remarks-output={tmp_path}/remarks.yaml")


def test_a_python_script_needs_no_flag(tmp_path):
    wrapper = tmp_path / "llc.py"
    wrapper.write_text("import subprocess, sys\nsys.exit(subprocess.call(['llc-22', *sys.argv[1:]]))")
    assert select(plain_functions("f"), load_engine(f"{sys.executable} {wrapper}")).outcomes == {"f": "ok"}


def test_no_job_may_write_where_builtin_unpickles(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    assert not load_engine("builtin").command.access.write
    monkeypatch.setenv("ISELWATCH_ALLOW_WRITE", str(tmp_path))
    with pytest.raises(InputError, match="must leave out"):
        load_engine("builtin")


def on_an_old_kernel(arguments, **settings):
    """The command, in a process to which Landlock and seccomp answer ENOSYS."""
    start = """
import errno, pyseccomp
from iselwatch.main import main
rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
for call in (444, "seccomp"):
    rules.add_rule(pyseccomp.ERRNO(errno.ENOSYS), call)
rules.load()
main()
"""
    command = [sys.executable, "-c", start, *map(os.fspath, arguments)]
    return subprocess.run(command, env=environment(**settings), capture_output=True, text=True, timeout=120)


def test_where_the_kernel_cannot_confine(module, sqlite_url):
    compare = ["compare", module, "--base=llc-22", "--head=nice llc-22", "--target=x86_64", "--format=json"]
    local = on_an_old_kernel(compare, db=sqlite_url)
    assert (local.returncode, local.stderr.count("without the sandbox")) == (0, 1), local.stderr
    assert json.loads(local.stdout)["base"]["engine"]["digest"] == engine("llc-22").identity.digest
    worker = on_an_old_kernel(["worker", "--engine=llc-22"], db=sqlite_url, broker="redis://127.0.0.1:1")
    assert worker.returncode == 2 and "--no-sandbox" in worker.stderr
