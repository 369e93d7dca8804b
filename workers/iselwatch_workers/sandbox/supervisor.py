"""Answering the system calls that a seccomp filter hands to the launcher.

Signals, sockets and changes to a file's mode or times are decided here, since Landlock covers them in no
kernel or only in the newest. Calls that take a path are only noted, and Landlock decides them.
"""

import ctypes
import errno
import os
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count

# The positions of the folder's descriptor, the path and the flags.
TRACED: dict[str, tuple[int | None, int, int | None]] = {
    "open": (None, 0, 1),
    "openat": (0, 1, 2),
    **dict.fromkeys(("execve", "creat", "mkdir", "rmdir", "unlink", "chdir", "readlink"), (None, 0, None)),
    **dict.fromkeys(("execveat", "mkdirat", "unlinkat", "readlinkat"), (0, 1, None)),
    "rename": (None, 1, None),
    **dict.fromkeys(("renameat", "renameat2"), (2, 3, None)),
}
SIGNALS = ("kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo")
# The positions of the descriptor, the path and the mode.
METADATA: dict[str, tuple[int | None, int | None, int | None]] = {
    "chmod": (None, 0, 1),
    "fchmod": (0, None, 1),
    "fchmodat": (0, 1, 2),
    "utimensat": (0, 1, None),
}
_REQUEST, _RESPONSE = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")
RECEIVE, SEND = 0xC050_2100, 0xC018_2101
_PR_SET_NO_NEW_PRIVS = 38
_FULL_SPEED, _NEW_LISTENER = 4, 8  # before Linux 5.16, a filter would also turn off speculation
_AT_FDCWD = -100
_AF_UNIX = 1
_MOST_EVENTS = 20_000
_MOST_BYTES = 1 << 16
libc = ctypes.CDLL(None, use_errno=True)

Note = tuple[str, str, tuple[str, ...], str]
"""The fields of a `trace.Event`."""


def install(seccomp: int, program: bytes, *, listening: bool = True) -> int:
    """Filter this thread and what it starts. Returns the descriptor on which their calls arrive."""
    flags = _FULL_SPEED | _NEW_LISTENER * listening
    code = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(code))
    if (
        libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        or (listener := libc.syscall(seccomp, 1, flags, header)) < 0
    ):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return int(listener)


def is_within(path: str, folders: Sequence[str]) -> bool:
    return f"{path}/".startswith(tuple(folder.rstrip("/") + "/" for folder in folders))


class Supervisor:
    def __init__(self, listener: int, numbers: dict[str, int], writable: Sequence[str]) -> None:
        self._listener = listener
        self._names = {number: name for name, number in numbers.items()}
        self._writable = writable
        self.notes: dict[Note, None] = {}

    def answer(self) -> None:
        request = ctypes.create_string_buffer(_REQUEST.size)
        if libc.ioctl(self._listener, ctypes.c_ulong(RECEIVE), request):  # the caller was interrupted
            return
        call, pid, _, number, _, _, *arguments = _REQUEST.unpack(request.raw)
        try:
            error = self._decide(self._names[number], pid, arguments)
        except (OSError, OverflowError) as problem:
            error = getattr(problem, "errno", None) or errno.EFAULT
        libc.ioctl(
            self._listener, ctypes.c_ulong(SEND), _RESPONSE.pack(call, 0, -(error or 0), error is None)
        )

    def _decide(self, name: str, pid: int, arguments: list[int]) -> int | None:
        """The call's errno or 0, or None to let the kernel go on with it."""
        if name in SIGNALS:
            target = ctypes.c_int(arguments[0]).value
            return None if target == 0 or _is_descendant(abs(target)) else errno.EPERM
        if name == "socket":
            self._note("local socket" if arguments[0] == _AF_UNIX else "network socket")
            return errno.EACCES
        if name in METADATA:
            # Done here or not at all: the caller could swap the path after we have read it.
            folder, text, mode = METADATA[name]
            path = os.path.realpath(_path(pid, arguments, folder, text))
            self._note("write", path)
            if not is_within(path, self._writable):
                return errno.EACCES
            if path in self._writable:  # /dev/null, or a folder that is ours to keep private
                return 0
            if mode is None:
                os.utime(path)
            else:
                os.chmod(path, arguments[mode] & 0o777 | 0o700)
            return 0
        try:
            self._trace(name, pid, arguments)
        except PermissionError:  # the kernel hides this process's memory
            self._note("unknown")
        except (OSError, OverflowError):  # a bad argument, or the caller has died
            pass
        return None

    def _trace(self, name: str, pid: int, arguments: list[int]) -> None:
        folder, text, flags = TRACED[name]
        path = _path(pid, arguments, folder, text)
        if name.startswith("exec"):
            self._note("run", path, tuple(_words(pid, arguments[text + 1])), os.readlink(f"/proc/{pid}/cwd"))
        elif name.startswith(("chdir", "readlink")):
            self._note("follow", path)
        elif flags is None or arguments[flags] & (os.O_ACCMODE | os.O_CREAT):
            if not (name.startswith("mkdir") and os.path.lexists(path)):
                self._note("write", path)
        elif not arguments[flags] & os.O_PATH:
            self._note("read", path)

    def _note(self, action: str, path: str = "", argv: tuple[str, ...] = (), cwd: str = "") -> None:
        fits = len(self.notes) < _MOST_EVENTS and sum(map(len, argv)) + 8 * len(argv) < _MOST_BYTES // 2
        self.notes[(action, path, argv, cwd) if fits else ("unknown", "", (), "")] = None


def _is_descendant(pid: int) -> bool:
    while pid > 1:
        try:
            with open(f"/proc/{pid}/stat", "rb") as status:
                pid = int(status.read().rpartition(b")")[2].split()[1])
        except OSError:
            raise ProcessLookupError(errno.ESRCH, "") from None
        if pid == os.getpid():
            return True
    return False


def _path(pid: int, arguments: list[int], folder: int | None, text: int | None) -> str:
    path = _string(pid, arguments[text]) if text is not None and arguments[text] else ""
    if path.startswith("/"):
        return path
    descriptor = _AT_FDCWD if folder is None else ctypes.c_int(arguments[folder]).value
    start = os.readlink(f"/proc/{pid}/cwd" if descriptor == _AT_FDCWD else f"/proc/{pid}/fd/{descriptor}")
    return os.path.join(start, path) if path else start


def _words(pid: int, array: int) -> Iterator[str]:
    with suppress(struct.error):
        for place in count(array, struct.calcsize("P")):
            if not (address := struct.unpack_from("P", _memory(pid, place))[0]):
                return
            yield _string(pid, address)


def _string(pid: int, address: int) -> str:
    return os.fsdecode(_memory(pid, address).partition(b"\0")[0])


def _memory(pid: int, address: int) -> bytes:
    descriptor = os.open(f"/proc/{pid}/mem", os.O_RDONLY)
    try:
        return os.pread(descriptor, 4096, address)
    finally:
        os.close(descriptor)
