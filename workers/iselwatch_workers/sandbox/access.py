"""Which files a confined process may read and write."""

import os
import re
import site
import sys
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from glob import escape, glob
from pathlib import Path

from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from iselwatch_services.errors import InputError
from iselwatch_services.settings import Settings
from iselwatch_workers.sandbox.supervisor import is_within

_DISTRIBUTION = (
    *("/bin", "/sbin", "/lib*", "/usr/bin", "/usr/sbin", "/usr/lib*", "/usr/share", "/usr/*-linux-*"),
    *("/etc/ld.so.*", "/etc/ld-musl-*", "/etc/localtime", "/etc/python3*", "/etc/perl"),
    *("/dev/zero", "/dev/urandom", "/dev/random", "/sys/devices/system/cpu"),
    *("/proc/cpuinfo", "/proc/meminfo", "/proc/filesystems", "/proc/sys/vm"),
)
_ADDED = ("/usr/local/bin", "/usr/local/sbin", "/usr/local/lib*", "/nix/store", "/gnu/store")


@dataclass(frozen=True)
class Access:
    """Files and whole folders, by their real paths. What may be read may also be executed."""

    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()

    def __or__(self, other: "Access") -> "Access":
        return Access(_distinct(self.read + other.read), _distinct(self.write + other.write))

    def permits(self, path: str, *, writing: bool) -> bool:
        return is_within(path, self.write if writing else self.write + self.read)


class Policy:
    """What the settings allow to every process, and what is never allowed unasked."""

    def __init__(self, settings: Settings) -> None:
        self.store = _store_files(settings.db)
        self._private = [
            *self.store,
            *map(os.path.realpath, (os.path.expanduser("~"), tempfile.gettempdir())),
        ]
        self.given = Access(_given(settings.allow_read, "read"), _given(settings.allow_write, "write"))
        self.common = (
            self.reading(_existing(_DISTRIBUTION + _ADDED)) | Access(write=(os.devnull,)) | self.given
        )

    def reading(self, paths: Iterable[str]) -> Access:
        """These, except for the store and the other jobs' folders, and never the home folder as a whole."""
        return Access(_distinct(part for path in paths for part in self._public(os.path.realpath(path))))

    def _public(self, path: str) -> list[str]:
        if not any(is_within(private, [path]) for private in self._private):
            return [path]
        entries = [] if path in self._private else glob(f"{escape(path.rstrip('/'))}/*")
        return [part for entry in entries if not os.path.islink(entry) for part in self._public(entry)]


def is_of_distribution(path: str) -> bool:
    return is_within(path, _existing(_DISTRIBUTION))


def installation_of(program: str) -> list[str]:
    """A program, and the libraries that are installed with it."""
    found = [program]
    for folder in {Path(program).parent, Path(os.path.realpath(program)).parent}:
        prefix = folder.parent
        if folder.name == "shims":  # of a version manager, such as pyenv
            found.append(str(prefix))
        elif folder.name == "bin":
            found += [str(prefix / name) for name in ("lib", "lib64", "pyvenv.cfg")]
            for file in prefix.glob("lib/python*/site-packages/*.pth"):  # editable installations
                with suppress(OSError):
                    found += re.findall(r"^/.*", os.fsdecode(file.read_bytes()), re.MULTILINE)
    return [path for path in found if os.path.exists(path)]


@cache
def own_installation() -> list[str]:
    """What a fork of one of our modules may still import."""
    packages = [str(Path(__file__).parents[1]), site.getusersitepackages()]
    return [*installation_of(sys.executable), *packages, *python_path()]


def python_path() -> list[str]:
    entries = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    folders = [os.path.abspath(entry) for entry in entries if entry]
    # A project's folder may be on the path; only its packages and modules are code.
    packages = [
        os.path.dirname(file) for folder in folders for file in glob(f"{escape(folder)}/*/__init__.py")
    ]
    return packages + [file for folder in folders for file in glob(f"{escape(folder)}/*.py")]


@cache
def _existing(patterns: tuple[str, ...]) -> tuple[str, ...]:
    return _distinct(os.path.realpath(path) for pattern in patterns for path in glob(pattern))


def _given(paths: str, verb: str) -> tuple[str, ...]:
    listed = [path for path in paths.split(os.pathsep) if path]
    if missing := next((path for path in listed if not os.path.exists(path)), None):
        raise InputError(f"--allow-{verb}: {missing} does not exist")
    return tuple(map(os.path.realpath, listed))


def _store_files(url: str) -> list[str]:
    with suppress(ArgumentError, ValueError):  # opening the store will say what is wrong
        if url.startswith("sqlite") and (file := make_url(url).database):
            return [os.path.realpath(file) + suffix for suffix in ("", "-wal", "-shm", "-journal")]
    return []


def _distinct(paths: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(paths))
