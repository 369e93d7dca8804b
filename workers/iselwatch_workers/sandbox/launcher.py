"""The small process that starts programs, one at a time, and makes sure that none outlives its worker.

Being single-threaded, it can safely limit and confine a child between fork and exec. Being in a session of
its own, it survives whatever kills the worker, sees the connection close, and cleans up. Given the name of
a module with `warm()` and `main(argv)`, it forks that instead of executing a program. It reads no IR itself.

It imports little, because each module makes every fork dearer. Messages are marshalled packets.
"""

import ctypes
import gc
import marshal
import os
import resource
import select
import signal
import socket
import stat
import struct
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from typing import NamedTuple

from landlock import FSAccess, Ruleset, plumbing

from iselwatch_workers.sandbox.supervisor import Note, Supervisor, install, libc

PACKET_SIZE = 1 << 17
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_USES_OF_A_RULESET = 50  # each adds a rule for its child's own folder in /proc
_CAPABILITIES_V3 = 0x2008_0522
_CAP_DAC_OVERRIDE = 1 << 1
_READ = FSAccess.EXECUTE | FSAccess.READ_FILE | FSAccess.READ_DIR
# Without links and special files, a worker can safely read what a job left in its folder.
_SPECIAL = (
    FSAccess.MAKE_SYM | FSAccess.MAKE_FIFO | FSAccess.MAKE_SOCK | FSAccess.MAKE_CHAR | FSAccess.MAKE_BLOCK
)

Main = Callable[[list[str]], int]


class Request(NamedTuple):
    """It is answered by a packet for each note of the supervisor, and then the status or an error's text."""

    argv: list[str]
    environment: dict[str, str]  # beyond the launcher's own
    memory: int
    output: int
    allowlist: bytes  # empty if it is not to be confined; the same in every request
    readable: list[str]
    writable: list[str]
    filter: bytes
    syscalls: dict[str, int]


def die_with_parent(parent: int) -> None:
    libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:  # it died before the request took effect
        os._exit(1)


def serve(worker: int, folder: str, main: Main | None) -> None:
    libc.prctl(_PR_SET_CHILD_SUBREAPER, 1)
    os.write(worker, marshal.dumps(0))
    while True:
        request = marshal.loads(os.read(worker, PACKET_SIZE))
        if not isinstance(request, int):  # or it is a signal for a program that had already ended
            for packet in _run(worker, folder, main, Request(*request)):
                os.write(worker, marshal.dumps(packet))


def _run(worker: int, folder: str, main: Main | None, request: Request) -> list[Note | int | str]:
    launcher = os.getpid()
    rules = None
    if request.allowlist:
        _restrict_self(request.syscalls["seccomp"], request.allowlist)
        rules = _RULES.of(request)
    ours, theirs = socket.socketpair()
    if not (pid := os.fork()):
        os.close(worker)
        ours.close()
        _become(launcher, theirs, folder, main, request, rules)
    theirs.close()
    with ours, ExitStack() as stack:

        def kept(descriptor: int) -> int:
            stack.callback(os.close, descriptor)
            return descriptor

        try:
            if rules:
                kept(os.open(f"/proc/{pid}", os.O_PATH))  # or the kernel may forget the rule for it
            said, listeners, _, _ = socket.recv_fds(ours, PACKET_SIZE, 1)
            if said != b"ready":
                return [said.decode() or "it was killed"]
            supervisor = Supervisor(listeners[0] if listeners else -1, request.syscalls, request.writable)
            _attend(worker, pid, [kept(os.pidfd_open(pid)), *map(kept, listeners)], supervisor)
        finally:
            status = _end(pid)
    return [*supervisor.notes, status]


def _attend(worker: int, pid: int, descriptors: list[int], supervisor: Supervisor) -> None:
    """Until the first descriptor, the child's, tells of its end."""
    waiting = select.poll()
    for descriptor in (worker, *descriptors):
        waiting.register(descriptor, select.POLLIN)
    while descriptors[0] not in (ready := dict(waiting.poll())):
        for descriptor, event in ready.items():
            if descriptor == worker:
                number = marshal.loads(os.read(worker, PACKET_SIZE))
                with suppress(ProcessLookupError):
                    os.killpg(pid, number)
            elif event & select.POLLIN:
                supervisor.answer()
            else:
                waiting.unregister(descriptor)


def _end(pid: int) -> int:
    """Kill whatever is left of a program, processes that left its group included."""
    os.kill(pid, signal.SIGKILL)
    with suppress(ProcessLookupError):
        os.killpg(pid, signal.SIGKILL)
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    with suppress(ChildProcessError, FileNotFoundError):  # no child is left, or the kernel cannot list them
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                with open("/proc/thread-self/children") as orphans:
                    for orphan in orphans.read().split():
                        os.kill(int(orphan), signal.SIGKILL)
    return status


@cache
def _restrict_self(seccomp: int, allowlist: bytes) -> None:
    """What need not be done for each child, which inherits it."""
    install(seccomp, allowlist, listening=False)
    # Root keeps only its way into other users' folders, which Landlock bounds.
    header, held = struct.pack("Ii", _CAPABILITIES_V3, 0), (ctypes.c_uint32 * 6)()
    libc.capget(header, held)
    kept = held[0] & _CAP_DAC_OVERRIDE
    if libc.capset(header, struct.pack("6I", kept, kept, 0, 0, 0, 0)):
        raise OSError(ctypes.get_errno(), "cannot drop capabilities")


class _Rules:
    """The last ruleset, since most requests are like the one before."""

    def __init__(self) -> None:
        self._key: object = None
        self._rules: Ruleset = None
        self._uses = 0

    def of(self, request: Request) -> Ruleset:
        readable, writable = _files(request.readable), _files(request.writable)
        self._uses += 1
        if (readable, writable) != self._key or self._uses > _USES_OF_A_RULESET:
            if self._rules:
                os.close(self._rules._fd)
            ctypes.set_errno(0)  # the library takes an old error for its own
            rules = self._rules = Ruleset()
            self._key, self._uses = (readable, writable), 0
            for files, rights in ((readable, _READ), (writable, rules.restrict_rules & ~_SPECIAL)):
                for path, (_, is_folder) in files.items():
                    rules.allow(path, rules=rights if is_folder else rights & FSAccess.all_file())
            plumbing.get_prctl(), plumbing.get_restrict_self()  # or each child would bind them anew
        return self._rules


_RULES = _Rules()


def _files(paths: list[str]) -> dict[str, tuple[int, bool]]:
    """A rule holds for an inode, and a file may have been replaced."""
    found = {}
    for path in paths:
        try:
            status = os.stat(path)
        except OSError:
            continue
        found[path] = status.st_ino, stat.S_ISDIR(status.st_mode)
    return found


def _become(
    launcher: int,
    channel: socket.socket,
    folder: str,
    main: Main | None,
    request: Request,
    rules: Ruleset | None,
) -> None:
    status = 127
    try:
        with channel:
            try:
                _limit(launcher, folder, request)
                if rules:
                    _confine(rules)
                listeners = [install(request.syscalls["seccomp"], request.filter)] if request.filter else []
            except OSError as error:
                channel.send(str(error).encode())
                return
            socket.send_fds(channel, [b"ready"], listeners)
            for listener in listeners:
                os.close(listener)
        if main is None:
            os.execv(request.argv[0], request.argv)
        status = 1
        status = main(request.argv)
    except SystemExit as stop:
        status = stop.code if isinstance(stop.code, int) else 1
    except BaseException as error:
        print(f"LLVM ERROR: {type(error).__name__}: {error}", file=sys.stderr)
    finally:
        with suppress(OSError):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(status)


def _limit(launcher: int, folder: str, request: Request) -> None:
    os.setsid()
    die_with_parent(launcher)
    os.environ.update(request.environment)
    for number in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    for descriptor, name in ((1, "stdout"), (2, "stderr")):
        os.dup2(os.open(f"{folder}/{name}", os.O_WRONLY), descriptor)
    _lower_limit(resource.RLIMIT_CORE, 0)
    _lower_limit(resource.RLIMIT_FSIZE, request.output)
    if request.memory:
        _lower_limit(resource.RLIMIT_AS, request.memory)


def _lower_limit(kind: int, limit: int) -> None:
    hard = resource.getrlimit(kind)[1]
    limit = limit if hard == resource.RLIM_INFINITY else min(limit, hard)
    resource.setrlimit(kind, (limit, limit))


def _confine(rules: Ruleset) -> None:
    rules.allow("/proc/self", rules=_READ)
    rules.apply()
    os.close(rules._fd)


def _warm(module_name: str) -> Main:
    module = __import__(module_name, fromlist=["main"])
    module.warm()
    main: Main = module.main
    return main


def _start(descriptor: str, folder: str, module_name: str) -> None:
    # A service manager signals every process of a unit; the engine must go on while its worker drains.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    try:
        main = _warm(module_name) if module_name else None
        gc.freeze()  # or a collection in each child would copy every page
        with suppress(EOFError, ConnectionError):  # the worker is gone
            serve(int(descriptor), folder, main)
    finally:
        import shutil

        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _start(*sys.argv[1:])
