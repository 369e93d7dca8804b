"""Running a program in a folder of its own: confined, and limited in time, memory and output."""

import marshal
import os
import re
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, BinaryIO

from iselwatch_services.settings import MIB, load_settings
from iselwatch_workers.sandbox import kernel, launcher, syscalls
from iselwatch_workers.sandbox.access import Access, Policy, installation_of, own_installation
from iselwatch_workers.sandbox.clock import POLL_SECONDS, Allowance, MachineError
from iselwatch_workers.sandbox.room import NO_ROOM_MESSAGE, has_room, no_room
from iselwatch_workers.sandbox.trace import Event, Refusal, find_refusals

# Everything else stays behind: the database's password and the API token among it.
INHERITED = (
    "PATH",
    "HOME",
    "XDG_CACHE_HOME",
    "LD_LIBRARY_PATH",
    "PYTHONPATH",
    "ASAN_OPTIONS",
    "UBSAN_OPTIONS",
)
# Symbolizing a backtrace costs five times as much as the crash itself.
_SET = {"LLVM_DISABLE_SYMBOLIZATION": "1", "LC_ALL": "C", "PYTHONUTF8": "1"}
_STACK_DUMP_SECONDS = 0.5
_STDERR_HEAD = 48 * MIB
_STDERR_TAIL = MIB
# No compiler's fault raises these. The status is the process's own, a shell's, or Python's for its child.
_FROM_OUTSIDE = {
    status: name
    for name, number in {"SIGHUP": 1, "SIGINT": 2, "SIGKILL": 9, "SIGTERM": 15}.items()
    for status in {-number, 128 + number, 256 - number} - {255}
}
_SHELL_SAW_A_KILL = re.compile(rb"^(?:.*: line \d+: +\d+ )?(Killed|Terminated|Hangup)(?:$|  )", re.MULTILINE)
_SAW_NO_ROOM = re.compile(f": {NO_ROOM_MESSAGE}$".encode(), re.MULTILINE)

Host = str | None
"""What a launcher forks: a Python module, or nothing but programs to execute."""

Watchdog = Callable[[BinaryIO], float | None]
"""Reads what is new on stderr, and returns a fresh allowance in seconds if the program has moved on."""


class AbandonedError(Exception):
    """The job was cancelled, or given to another worker."""


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]  # with the program's path first, unless there is a host
    host: Host = None
    access: Access = field(
        default_factory=Access
    )  # beyond the system, the program's installation and the folder
    environment: tuple[tuple[str, str], ...] = ()
    traced: bool = False  # note what it opens and starts, which costs a few milliseconds


@dataclass(frozen=True)
class Exit:
    status: int  # negative for a signal
    printed: bytes  # standard output, if the program ended by itself with status 0 or 1
    stderr: bytes
    expired: bool
    overflowed: bool
    files: Mapping[str, bytes] = field(default_factory=dict)  # each of `outputs`; empty if it was not made
    events: Sequence[Event] = ()
    refusals: Sequence[Refusal] = ()

    @property
    def stdout(self) -> bytes:
        """Empty unless the program succeeded."""
        return b"" if self.status else self.printed


class Sandboxes:
    """A folder, and a launcher for each host. Both are made when first needed. One program runs at a time."""

    def __init__(self) -> None:
        self.abandon = threading.Event()
        self.ran_unknown_code = (
            False  # set where files beyond the digest had a say: the job is not to be reused
        )
        self._launchers: dict[Host, _Launcher] = {}
        self._installation = cache(self._installation_of)

    @cached_property
    def policy(self) -> Policy:
        return Policy(load_settings())

    @cached_property
    def is_confined(self) -> bool:
        return kernel.is_confined()

    @cached_property
    def folder(self) -> Path:
        """Where the next program finds its inputs and may write. It is emptied after each."""
        return Path(tempfile.mkdtemp(prefix="iselwatch-")).resolve()

    def run(
        self,
        command: Command,
        seconds: float,
        *,
        memory: int = 0,
        output: int = 256 * MIB,
        inputs: Mapping[str, bytes] | None = None,
        outputs: Iterable[str] = (),
        watchdog: Watchdog | None = None,
    ) -> Exit:
        """`seconds` is CPU time. `inputs` and `outputs` name files in `folder`; an input can be run."""
        if command.host not in self._launchers:
            try:
                self._launchers[command.host] = _Launcher(command.host, self.folder)
            except MachineError:
                self.close()  # it took the folder with it
                raise
        access = self.policy.common | command.access | Access(write=(str(self.folder),))
        access |= self._installation(None if command.host else command.argv[0])
        try:
            for name, content in (inputs or {}).items():
                with open(
                    self.folder / name, "wb", opener=lambda path, how: os.open(path, how, 0o700)
                ) as file:
                    file.write(content)
            with open(self.folder / "stdout", "w+b") as stdout, open(self.folder / "stderr", "w+b") as stderr:
                status, expired, events = self._launchers[command.host].run(
                    self._request(command, access, memory, output),
                    seconds,
                    partial(self._look, watchdog, stderr),
                    self.abandon,
                )
                self._require_room()
                overflowed = max(_size(stdout), _size(stderr)) >= output
                printed = stdout.read() if status in (0, 1) and not overflowed and not expired else b""
                said = _read_ends(stderr)
            if not expired and (status or not printed):
                self._blame_the_machine(status, said)
            made = {name: self.folder / name for name in outputs}
            files = {name: file.read_bytes() if file.is_file() else b"" for name, file in made.items()}
        finally:
            self._empty_folder()
        refusals = find_refusals(events, access, self.policy.store) if events and self.is_confined else []
        return Exit(status, printed, said, expired, overflowed, files, events, refusals)

    @contextmanager
    def sibling(self) -> Iterator["Sandboxes"]:
        """For another thread of the same job."""
        other = Sandboxes()
        other.abandon, other.policy = self.abandon, self.policy
        try:
            yield other
        finally:
            other.close()
            if other.ran_unknown_code:
                self.ran_unknown_code = True

    def close(self) -> None:
        while self._launchers:
            self._launchers.popitem()[1].close()
        if folder := vars(self).pop("folder", None):
            shutil.rmtree(folder, ignore_errors=True)

    def _installation_of(self, program: str | None) -> Access:
        return self.policy.reading(installation_of(program) if program else own_installation())

    def _request(self, command: Command, access: Access, memory: int, output: int) -> launcher.Request:
        traced = command.traced and kernel.obstacle_to_tracing() is None
        is_filtered = traced or self.is_confined
        return launcher.Request(
            argv=list(command.argv),
            environment={"PYTHONDONTWRITEBYTECODE": "1", **dict(command.environment)},
            memory=memory,
            output=output,
            allowlist=syscalls.allowlist() if self.is_confined else b"",
            readable=list(access.read),
            writable=list(access.write),
            filter=syscalls.supervised(confined=self.is_confined, traced=traced) if is_filtered else b"",
            syscalls=syscalls.numbers() if is_filtered else {},
        )

    def _blame_the_machine(self, status: int, stderr: bytes) -> None:
        seen = _SHELL_SAW_A_KILL.search(stderr[-2000:]) if 0 <= status < 128 else None
        if cause := _FROM_OUTSIDE.get(status) or (seen and seen[1].decode()):
            raise MachineError(f"the engine was ended from outside ({cause}), perhaps for lack of memory")
        if status and _SAW_NO_ROOM.search(stderr[:2000] + b"\n" + stderr[-20_000:]):
            raise no_room(self.folder)

    def _look(self, watchdog: Watchdog | None, stderr: BinaryIO) -> float | None:
        self._require_room()
        return watchdog(stderr) if watchdog else None

    def _require_room(self) -> None:
        if not has_room(self.folder):
            raise no_room(self.folder)

    def _empty_folder(self) -> None:
        pending, emptied = [str(self.folder)], []
        while pending:
            for entry in list(os.scandir(pending.pop())):
                if entry.is_dir(follow_symlinks=False):
                    os.chmod(entry, 0o700)
                    # Moved to the top, because folders can be nested deeper than a path can be long.
                    emptied.append(tempfile.mkdtemp(dir=self.folder))
                    os.rename(entry, emptied[-1])
                    pending.append(emptied[-1])
                else:
                    os.unlink(entry)
        for folder in emptied:
            os.rmdir(folder)


class _Launcher:
    def __init__(self, host: Host, folder: Path) -> None:
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        inherited = {name: os.environ[name] for name in INHERITED if name in os.environ}
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", launcher.__file__, str(theirs.fileno()), folder, host or ""],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                env={**inherited, **_SET, "TMPDIR": str(folder)},
                start_new_session=True,
            )
        try:
            self._receive()  # it is ready, so its start-up counts against no engine's time
        except MachineError:
            self.close()
            raise

    def close(self) -> None:
        self._socket.close()
        self._process.wait()

    def run(
        self,
        request: launcher.Request,
        seconds: float,
        progress: Callable[[], float | None],
        abandon: threading.Event,
    ) -> tuple[int, bool, list[Event]]:
        """The status, whether the time ran out, and what was noted."""
        self._send(tuple(request))
        allowance, expired, events = Allowance(self._process.pid, seconds), False, []
        try:
            while not expired and not self._has_ended(POLL_SECONDS):
                if abandon.is_set():
                    raise AbandonedError
                allowance.look()
                if renewed := progress():
                    allowance.renew(renewed)
                expired = allowance.is_spent()
            if expired:
                self._send(signal.SIGABRT.value)  # LLVM answers by naming the running function
                self._has_ended(_STACK_DUMP_SECONDS)
        finally:
            if not self._has_ended(0):
                self._send(signal.SIGKILL.value)
            while isinstance(answer := self._receive(), tuple):
                events.append(Event(*answer))
        if abandon.is_set():
            raise AbandonedError
        if isinstance(answer, str):
            raise MachineError(f"the engine could not be started: {answer}")
        return answer, expired, events

    def _send(self, message: Any) -> None:
        self._socket.send(marshal.dumps(message))

    def _receive(self) -> Any:
        if packet := self._socket.recv(launcher.PACKET_SIZE):
            return marshal.loads(packet)
        raise MachineError("the process that launches engines has died")

    def _has_ended(self, within: float) -> bool:
        return bool(select.select([self._socket], [], [], within)[0])


def _size(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_size


def _read_ends(file: BinaryIO) -> bytes:
    file.seek(0)
    head = file.read(min(_size(file), _STDERR_HEAD))
    file.seek(max(len(head), _size(file) - _STDERR_TAIL))
    return head + file.read()
