"""The small process that starts engines, one at a time, and makes sure that none outlives its worker.

Being single-threaded, it can safely set limits between fork and exec. Being in a session of its own, it
survives whatever kills the worker, sees the connection close, and cleans up. Given the name of a module
with `warm()` and `main(argv)`, it forks that instead of executing a program.
"""

import ctypes
import gc
import importlib
import os
import resource
import select
import shutil
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NoReturn

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_libc = ctypes.CDLL(None)

Main = Callable[[list[str]], int]


def die_with_parent(parent: int) -> None:
    _libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:  # it died before the request took effect
        os._exit(1)


def serve(worker: Connection, main: Main | None) -> None:
    _libc.prctl(_PR_SET_CHILD_SUBREAPER, 1)
    scratch = tempfile.mkdtemp(prefix="iselwatch-")
    try:
        worker.send(scratch)
        while True:
            request = worker.recv()
            if isinstance(request, int):  # a signal for an engine that had already ended
                continue
            launcher = os.getpid()
            if not (pid := os.fork()):
                worker.close()
                _become_engine(launcher, scratch, main, *request)
            try:
                _relay_signals(worker, pid)
            finally:
                status = _end(pid)
            worker.send(status)
    except (EOFError, ConnectionError):
        pass
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _relay_signals(worker: Connection, pid: int) -> None:
    with os.fdopen(os.pidfd_open(pid)) as ended:
        while ended.fileno() not in select.select([worker.fileno(), ended.fileno()], [], [])[0]:
            number = worker.recv()
            with suppress(ProcessLookupError):
                os.killpg(pid, number)


def _end(pid: int) -> int:
    """Kill whatever is left of an engine, processes that left its group included."""
    os.kill(pid, signal.SIGKILL)
    with suppress(ProcessLookupError):
        os.killpg(pid, signal.SIGKILL)
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    with suppress(FileNotFoundError):  # a kernel without CONFIG_PROC_CHILDREN
        while orphans := Path("/proc/thread-self/children").read_text().split():
            for orphan in map(int, orphans):
                os.kill(orphan, signal.SIGKILL)
                os.waitpid(orphan, 0)
    return status


def _become_engine(
    launcher: int, scratch: str, main: Main | None, argv: list[str], memory: int, output: int
) -> NoReturn:
    status = 127
    try:
        os.setsid()
        die_with_parent(launcher)
        for number in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)
        for descriptor, name in ((1, "stdout"), (2, "stderr")):
            os.dup2(os.open(os.path.join(scratch, name), os.O_WRONLY | os.O_APPEND), descriptor)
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
        print("LLVM ERROR:", *traceback.format_exception_only(error), file=sys.stderr, end="")
    finally:
        with suppress(OSError):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(status)


def _lower_limit(kind: int, limit: int) -> None:
    hard = resource.getrlimit(kind)[1]
    limit = limit if hard == resource.RLIM_INFINITY else min(limit, hard)
    resource.setrlimit(kind, (limit, limit))


def _start(descriptor: str, module_name: str | None = None) -> None:
    # A service manager signals every process of a unit; the engine must go on while its worker drains.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    main = None
    if module_name:
        module = importlib.import_module(module_name)
        module.warm()
        main = module.main
        gc.freeze()  # or a collection in each child would copy every page
    serve(Connection(int(descriptor)), main)


if __name__ == "__main__":
    _start(*sys.argv[1:])
