"""Running one engine process under limits of time, memory and output."""

import errno
import marshal
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from iselwatch_services.settings import MIB
from iselwatch_workers.sandbox import launcher

# Everything else stays behind: the database's password and the API token among it.
_INHERITED = (
    "PATH",
    "HOME",
    "TMPDIR",
    "XDG_CACHE_HOME",
    "LD_LIBRARY_PATH",
    "PYTHONPATH",
    "ASAN_OPTIONS",
    "UBSAN_OPTIONS",
)
_POLL_SECONDS = 0.1
_STACK_DUMP_SECONDS = 0.5
_STDERR_HEAD = 48 * MIB
_STDERR_TAIL = MIB

Host = str | None
"""What a launcher forks: a Python module, or nothing but programs to execute."""

Watchdog = Callable[[BinaryIO], float | None]
"""Reads what is new on stderr, and returns a fresh allowance in seconds if the engine has moved on."""


class AbandonedError(Exception):
    """The job was cancelled, or given to another worker."""


@dataclass(frozen=True)
class Exit:
    status: int  # negative for a signal
    printed: bytes  # standard output, if the program ended by itself with status 0 or 1
    stderr: bytes
    expired: bool
    overflowed: bool

    @property
    def stdout(self) -> bytes:
        """Empty unless the program succeeded."""
        return b"" if self.status else self.printed


def engine_environment() -> dict[str, str]:
    kept = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    # Symbolizing a backtrace costs five times as much as the crash itself.
    return {
        **kept,
        "LLVM_DISABLE_SYMBOLIZATION": "1",
        "LC_ALL": "C",
        "PYTHONUTF8": "1",
    }


class Sandbox:
    """A launcher process and its scratch folder."""

    def __init__(self, host: Host, abandon: threading.Event) -> None:
        self._abandon = abandon
        self.scratch = Path(tempfile.mkdtemp(prefix="iselwatch-"))
        self._launcher, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        python = [sys.executable, "-P"] if host else [sys.executable, "-I", "-S"]
        with theirs:
            self._process = subprocess.Popen(
                [*python, launcher.__file__, str(theirs.fileno()), self.scratch, host or ""],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                env=engine_environment(),
                start_new_session=True,
            )
        try:
            self._receive()  # it is ready, so its start-up counts against no engine's time
        except ChildProcessError:
            self.close()
            raise

    def close(self) -> None:
        self._launcher.close()
        self._process.wait()

    def run(
        self, argv: list[str], seconds: float, memory: int, output: int, watchdog: Watchdog | None = None
    ) -> Exit:
        stdout, stderr = self.scratch / "stdout", self.scratch / "stderr"
        for file in (stdout, stderr):
            file.unlink(missing_ok=True)
            file.touch()
        self._send((argv, memory, output))
        with stderr.open("rb") as log:
            expired = not self._wait(seconds, lambda: watchdog and watchdog(log))
        if expired:
            self._send(signal.SIGABRT.value)  # LLVM answers by naming the running function
            self._has_ended(_STACK_DUMP_SECONDS)
            self._send(signal.SIGKILL.value)
        status = self._receive()
        if self._abandon.is_set():
            raise AbandonedError
        if status and not os.statvfs(self.scratch).f_bavail:  # our fault and not the engine's
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(self.scratch))
        overflowed = max(stdout.stat().st_size, stderr.stat().st_size) >= output
        good = status in (0, 1) and not overflowed and not expired
        return Exit(status, stdout.read_bytes() if good else b"", _read_ends(stderr), expired, overflowed)

    def _send(self, message: Any) -> None:
        self._launcher.send(marshal.dumps(message))

    def _receive(self) -> Any:
        if packet := self._launcher.recv(launcher.PACKET_SIZE):
            return marshal.loads(packet)
        raise ChildProcessError("the process that launches engines has died")

    def _has_ended(self, within: float) -> bool:
        return bool(select.select([self._launcher], [], [], within)[0])

    def _wait(self, seconds: float, progress: Callable[[], float | None]) -> bool:
        """Whether the engine ended in time."""
        while True:
            before = time.monotonic()
            if self._has_ended(min(_POLL_SECONDS, seconds)):
                return True
            # A longer gap means that we were suspended, and the engine probably with us.
            seconds = progress() or seconds - min(time.monotonic() - before, 5 * _POLL_SECONDS)
            if seconds <= 0 or self._abandon.is_set():
                return False


class Sandboxes:
    """One sandbox for each host, started when first needed."""

    def __init__(self) -> None:
        self.abandon = threading.Event()
        self._open: dict[Host, Sandbox] = {}

    def get(self, host: Host) -> Sandbox:
        if host not in self._open:
            self._open[host] = Sandbox(host, self.abandon)
        return self._open[host]

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()


def _read_ends(path: Path) -> bytes:
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        head = file.read(min(size, _STDERR_HEAD))
        file.seek(max(len(head), size - _STDERR_TAIL))
        return head + file.read()
