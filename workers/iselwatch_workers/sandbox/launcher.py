"""The small process that starts engines, one at a time, and makes sure that none outlives its worker.

Being single-threaded, it can safely set limits between fork and exec. Being in a session of its own, it
survives whatever kills the worker, sees the connection close, and cleans up. Given the name of a module
with `warm()` and `main(argv)`, it forks that instead of executing a program.

It imports little, because each module makes every fork dearer. Messages are marshalled packets.
"""

import ctypes
import gc
import marshal
import os
import resource
import select
import signal
import sys
from collections.abc import Callable
from contextlib import suppress

PACKET_SIZE = 1 << 16
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_libc = ctypes.CDLL(None)

Main = Callable[[list[str]], int]


def die_with_parent(parent: int) -> None:
    _libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:  # it died before the request took effect
        os._exit(1)


def serve(worker: int, scratch: str, main: Main | None) -> None:
    _libc.prctl(_PR_SET_CHILD_SUBREAPER, 1)
    launcher = os.getpid()
    os.write(worker, marshal.dumps(None))
    while True:
        request = marshal.loads(os.read(worker, PACKET_SIZE))
        if isinstance(request, int):  # a signal for an engine that had already ended
            continue
        if not (pid := os.fork()):
            os.close(worker)
            _become_engine(launcher, scratch, main, *request)
        try:
            _relay_signals(worker, pid)
        finally:
            status = _end(pid)
        os.write(worker, marshal.dumps(status))


def _relay_signals(worker: int, pid: int) -> None:
    ended = os.pidfd_open(pid)
    while ended not in select.select([worker, ended], [], [])[0]:
        number = marshal.loads(os.read(worker, PACKET_SIZE))
        with suppress(ProcessLookupError):
            os.killpg(pid, number)
    os.close(ended)


def _end(pid: int) -> int:
    """Kill whatever is left of an engine, processes that left its group included."""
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


def _become_engine(
    launcher: int, scratch: str, main: Main | None, argv: list[str], memory: int, output: int
) -> None:
    status = 127
    try:
        os.setsid()
        die_with_parent(launcher)
        for number in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)
        for descriptor, name in ((1, "stdout"), (2, "stderr")):
            os.dup2(os.open(os.path.join(scratch, name), os.O_WRONLY), descriptor)
        _lower_limit(resource.RLIMIT_CORE, 0)
        _lower_limit(resource.RLIMIT_FSIZE, output)
        if memory:
            _lower_limit(resource.RLIMIT_AS, memory)
        if main is None:
            os.execv(argv[0], argv)
        status = 1
        status = main(argv)
    except SystemExit as stop:
        status = stop.code if isinstance(stop.code, int) else 1
    except BaseException as error:
        print(f"LLVM ERROR: {type(error).__name__}: {error}", file=sys.stderr)
    finally:
        with suppress(OSError):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(status)


def _lower_limit(kind: int, limit: int) -> None:
    hard = resource.getrlimit(kind)[1]
    limit = limit if hard == resource.RLIM_INFINITY else min(limit, hard)
    resource.setrlimit(kind, (limit, limit))


def _warm(module_name: str) -> Main:
    module = __import__(module_name, fromlist=["main"])
    module.warm()
    main: Main = module.main
    gc.freeze()  # or a collection in each child would copy every page
    return main


def _start(descriptor: str, scratch: str, module_name: str) -> None:
    # A service manager signals every process of a unit; the engine must go on while its worker drains.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    try:
        with suppress(EOFError, ConnectionError):  # the worker is gone
            serve(int(descriptor), scratch, _warm(module_name) if module_name else None)
    finally:
        import shutil

        shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    _start(*sys.argv[1:])
