"""What a traced process tried to do, and what of that the sandbox refused."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from iselwatch_services.errors import InputError
from iselwatch_workers.sandbox.access import Access

# Programs look at these by the way, and get along without them.
_INCIDENTAL = re.compile(
    r"/(?:proc|sys|dev|run)(?:/|$)|/etc/(?:passwd|group|nsswitch\.conf|hosts?(?:\.conf)?|resolv\.conf|gai\.conf"
    r"|services|locale\.alias|mtab|timezone|debian_version|lsb-release|(?:ssl|pki|selinux|gnutls)/.*)$"
)


class Event(NamedTuple):
    action: str  # run, read, write, follow, network socket, local socket; unknown if it could not be noted
    path: str = ""  # absolute, but with its links as they were spelt
    argv: tuple[str, ...] = ()
    cwd: str = ""


class Refusal(NamedTuple):
    action: str
    path: str  # real
    misleads: bool = False  # a program that goes on without this file may do something else than usual
    incidental: bool = False

    def __str__(self) -> str:
        if not self.path:
            return f"the sandbox refused it a {self.action}; only --no-sandbox allows that"
        flag, allowed = "--allow-read", "/proc" if self.path.startswith("/proc/") else self.path
        if self.action == "write":  # a rule for a file lets nobody make or replace it
            flag, allowed = "--allow-write", os.path.dirname(self.path)
        remedy = f"{flag} {shlex.quote(allowed)}"
        return f"the sandbox refused to let it {self.action} {self.path}; {remedy} allows that"


class SandboxError(InputError):
    """An engine needs more than the sandbox allows. That is no failure of the engine's."""

    def __init__(self, name: str, refusal: Refusal) -> None:
        super().__init__(f"engine {name!r}: {refusal}")


def find_refusals(events: list[Event], access: Access, store: list[str]) -> list[Refusal]:
    # Python lists the folder of its script, the current one and those on its path.
    listed = {os.getcwd(), *map(os.path.realpath, os.environ.get("PYTHONPATH", "").split(os.pathsep))}
    for event in events:
        if event.action == "run":
            scripts = [event.path, *(os.path.join(event.cwd, word) for word in event.argv[1:3])]
            listed |= {os.path.dirname(os.path.realpath(file)) for file in scripts if os.path.isfile(file)}
    return list(dict.fromkeys(_refusals(events, access, {*store, *listed})))


def _refusals(events: Iterable[Event], access: Access, dispensable: set[str]) -> Iterator[Refusal]:
    for action, spelt, _, _ in events:
        if action in ("network socket", "local socket"):
            yield Refusal(
                action, "", incidental=action != "network socket"
            )  # the C library tries a name cache
        elif action in ("run", "read", "write"):
            # Here, /proc/self and /dev/stdout would lead to our own.
            path = spelt if spelt.startswith(("/proc/", "/dev/")) else os.path.realpath(spelt)
            writing = action == "write"
            exists = os.path.exists(os.path.dirname(path) if writing else path)
            if exists and not access.permits(path, writing=writing):
                incidental = bool(
                    _INCIDENTAL.match(spelt) and not spelt.startswith(("/dev/shm/", "/run/user/"))
                )
                incidental |= not writing and path in dispensable and os.path.isdir(path)
                yield Refusal(action, path, not (writing or incidental or path in dispensable), incidental)
