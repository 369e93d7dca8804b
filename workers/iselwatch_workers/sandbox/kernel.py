"""Whether this machine can trace and confine a process."""

import ctypes
import logging
import os
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import landlock

from iselwatch_services.errors import InputError
from iselwatch_services.settings import load_settings
from iselwatch_workers.sandbox import supervisor, syscalls

log = logging.getLogger(__name__)
_unsaid = threading.Lock()


def is_confined() -> bool:
    """Whether what a `Sandbox` runs is confined. Code that was made from IR may be executed only then."""
    return load_settings().sandbox and obstacle() is None


def require_confinement() -> None:
    """For a process that takes other people's IR."""
    if load_settings().sandbox and (reason := obstacle()):
        raise InputError(f"engines cannot be confined here: {reason}; --no-sandbox runs them unconfined")


def warn_if_unconfined() -> None:
    if load_settings().sandbox and (reason := obstacle()) and _unsaid.acquire(blocking=False):
        log.warning("engines run without the sandbox, and no compiled code is executed: %s", reason)


@cache
def obstacle() -> str | None:
    """Why nothing can be confined here, if so."""
    try:
        ctypes.set_errno(0)  # the library takes an old error for its own
        landlock.landlock_abi_version()
    except (OSError, ValueError):
        return (
            "the kernel offers no Landlock (Linux 5.13 or later, with `landlock` among its security modules)"
        )
    return obstacle_to_tracing()


@cache
def obstacle_to_tracing() -> str | None:
    if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < (5, 5):
        return "the kernel is older than Linux 5.5"
    try:
        harmless = syscalls.supervised(confined=False, traced=False)
        with ThreadPoolExecutor(1) as thread:  # a filter ends with its thread
            os.close(thread.submit(supervisor.install, syscalls.numbers()["seccomp"], harmless).result())
    except RuntimeError:
        return "libseccomp is not installed"
    except OSError as error:
        return f"the kernel refuses a seccomp filter with a listener ({error.strerror})"
    return None
