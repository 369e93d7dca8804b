"""Trying an engine's command, to see which compiler it starts, with which flags, from which files."""

import hashlib
import importlib.util
import mmap
import os
import re
import stat
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from iselwatch_services.errors import InputError
from iselwatch_services.text import decode
from iselwatch_workers.engines import flags
from iselwatch_workers.sandbox import kernel
from iselwatch_workers.sandbox.access import is_of_distribution
from iselwatch_workers.sandbox.discovery import explore, starts_with
from iselwatch_workers.sandbox.process import Command, Exit, Sandboxes
from iselwatch_workers.sandbox.supervisor import is_within
from iselwatch_workers.sandbox.trace import Event, Refusal, SandboxError

STOP = "-stop-after=finalize-isel"
PROBE = b"define i32 @probe(i32 %a, i32 %b) {\n  %sum = add i32 %a, %b\n  ret i32 %sum\n}\n"
_VERSION_SECONDS, _TRIAL_SECONDS = 20, 10
_LOADER_LOG = re.compile(r"^\s*\d+:(?:\t.*|)$\n?", re.MULTILINE)
_PYTHON_ITSELF = re.compile(
    r"/lib/python3[\d.]*/(?!\w+-packages/)|/(?:lib)?python[\d.]*(?:\.so[\d.]*)?$|/pyvenv\.cfg$"
)
_INCLUDES = re.compile(rb"error: Could not find (?:incbin|include) file")
_ERROR = re.compile(rb"^.*(?:LLVM ERROR|error:|Error:|Assertion|UNREACHABLE).*", re.MULTILINE)


@dataclass(frozen=True)
class Sighting:
    """What one run of the command did."""

    ended: Exit
    events: Sequence[Event]
    compiler: Event | None
    arguments: list[str]  # ours

    @property
    def words(self) -> list[str]:
        """The compiler's arguments that are not ours, with response files expanded."""
        found = self.compiler
        return flags.without(flags.expand(found.argv[1:], found.cwd), self.arguments) if found else []


class Inspector:
    """Each try may widen `command.access`."""

    def __init__(self, name: str, words: Sequence[str], sandboxes: Sandboxes) -> None:
        self._name = name
        self._words = words
        self._sandboxes = sandboxes
        self.named = [path for word in words[1:] if (path := flags.named_path(word, os.getcwd()))]
        self.command = Command(words, access=sandboxes.policy.reading(self.named))
        self.can_trace = kernel.obstacle_to_tracing() is None

    def ask_version(self) -> Sighting:
        seen = self._try(["--version"], "--version", _VERSION_SECONDS)
        if seen.ended.status and self.can_trace and not self._sandboxes.is_confined:
            self.can_trace = False  # a traced process gains no privileges, which sudo and its like need
            seen = self._try(["--version"], "--version", _VERSION_SECONDS)
        ended = seen.ended
        if ended.expired:
            raise InputError(f"engine {self._name!r} did not answer --version in time")
        if ended.status:
            said = _LOADER_LOG.sub("", decode(ended.stderr)).strip().splitlines() or [
                f"status {ended.status}"
            ]
            # Only a hint, since programs are refused these all the time.
            by_the_way = [r for r in ended.refusals if not r.path.startswith(("/dev/", "/etc/", "/sys/"))]
            hint = f" (perhaps because {by_the_way[-1]})" if by_the_way else ""
            raise InputError(
                f"engine {self._name!r} failed on --version: {said[-1].removeprefix('LLVM ERROR: ')}{hint}"
            )
        return seen

    def select(self, triple: str, more: Sequence[str]) -> Sighting:
        """Whether it succeeds is for the probe of each target to tell."""
        module = str(self._sandboxes.folder / "module.ll")
        return self._try([f"-mtriple={triple}", *more, STOP, module, "-o", "-"], STOP, _TRIAL_SECONDS)

    def _try(self, arguments: list[str], marker: str, seconds: float) -> Sighting:
        command = replace(self.command, argv=[*self._words, *arguments])
        inputs = {"module.ll": PROBE}
        if self.can_trace:
            self.command, ended = explore(
                self._sandboxes, command, seconds, inputs, lambda ended: _own_data(ended, marker)
            )
            events = list(ended.events)
        else:  # the loader can still tell what one program loads
            logged = replace(command, environment=(("LD_DEBUG", "libs"),))
            ended = self._sandboxes.run(logged, seconds, inputs=inputs)
            loaded = re.findall(r"calling init: (/.*)", os.fsdecode(ended.stderr))
            events = [Event("run", self._words[0], tuple(command.argv), os.getcwd())]
            events += [Event("read", path) for path in loaded]
        if refusal := blame(ended):
            raise SandboxError(self._name, refusal)
        return Sighting(ended, events, find_compiler(events, marker), arguments)


def blame(ended: Exit, harmless: Collection[Refusal] = ()) -> Refusal | None:
    """The refusal that may have changed what the engine did, if there is one."""
    if _INCLUDES.search(ended.stderr):  # the module's own assembly asked, and that is its diagnostic
        return None
    refusals = [refusal for refusal in ended.refusals if refusal not in harmless]
    if misleading := [refusal for refusal in refusals if refusal.misleads]:
        return misleading[0]
    if not refusals or not (ended.status or ended.expired):
        return None
    errors = _ERROR.findall(ended.stderr)
    has_own_reason = bool(errors) or (not ended.expired and not 0 < ended.status < 128)
    if has_own_reason and not any(b"Permission denied" in line for line in errors):
        return None
    mentioned = set(map(os.fsdecode, re.findall(rb"/[^\s'\":]+", ended.stderr[-10_000:])))
    return next((r for r in reversed(refusals) if not r.incidental or r.path in mentioned), None)


def find_compiler(events: Iterable[Event], marker: str) -> Event | None:
    """The last program that got this argument of ours, and preferably one that holds LLVM."""
    started = [e for e in events if e.action == "run" and os.path.isfile(e.path)]
    started = [e for e in started if marker in flags.expand(e.argv[1:], e.cwd)]
    return max(reversed(started), key=lambda event: holds_llvm(event.path), default=None)


def holds_llvm(program: str) -> bool:
    return _holds_llvm(program, stamp(program))


@lru_cache(maxsize=256)
def _holds_llvm(program: str, _stamp: tuple[int, ...]) -> bool:
    if starts_with(program, rb"\x7fELF"):
        with open(program, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
            return content.find(b"libLLVM", 0, 1 << 22) >= 0 or content.find(b"finalize-isel") >= 0
    return False


def stamp(path: str) -> tuple[int, ...]:
    try:
        status = os.stat(path)
    except OSError:
        return ()
    if stat.S_ISDIR(status.st_mode):
        return (status.st_ino,)
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def hash_file(path: str) -> str:
    """Once for each state of a file: many engines share one libLLVM."""
    return _hash(os.path.realpath(path), stamp(path))


@lru_cache(maxsize=4096)
def _hash(path: str, state: tuple[int, ...]) -> str:
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def build_files(events: Sequence[Event], folder: Path) -> list[str]:
    """Those that decide what the engine does. The shell, the C library and Python differ between machines."""
    written = {os.path.realpath(event.path) for event in events if event.action == "write"}
    found = []
    for event in events:
        path = event.path
        if event.action not in ("run", "read") or is_within(path, ["/proc", "/sys", "/dev", str(folder)]):
            continue
        if path.endswith(".pyc"):  # it holds its source's time, and may or may not exist
            with suppress(ValueError):
                path = importlib.util.source_from_cache(path)
        real = os.path.realpath(path)
        if real in written or _PYTHON_ITSELF.search(real) or not os.path.isfile(real):
            continue
        is_program = event.action == "run" and (holds_llvm(real) or _is_wrapper(event))
        if is_program or not is_of_distribution(real) or re.search(r"/libLLVM[^/]*$|/libllvmlite", real):
            found.append(path)
    return list(dict.fromkeys(found))


def _is_wrapper(event: Event) -> bool:
    return STOP in event.argv and starts_with(event.path, rb"#!") is not None


def _own_data(ended: Exit, marker: str) -> Iterator[str]:
    """What a script hands to its compiler or keeps beside itself, where that is plainly no secret."""
    programs = [event.path for event in ended.events if event.action == "run"]
    folders = {Path(os.path.realpath(path)).parent for path in programs if starts_with(path, rb"#!")}
    folders |= {folder.parent for folder in folders if folder.name == "bin"}
    folders -= {Path.home(), *Path.home().parents}

    def is_near(path: str) -> bool:
        inner = [Path(path).relative_to(folder) for folder in folders if Path(path).is_relative_to(folder)]
        return any(not re.search(r"(^|/)\.", str(rest)) for rest in inner)

    def holds_flags(path: str) -> bool:
        return bool(starts_with(path, rb"(?:\xef\xbb\xbf)?\s*(?:\Z|[\"']?(?:--?[A-Za-z]|@))"))

    compiler = find_compiler(ended.events, marker)
    if compiler and holds_llvm(compiler.path):
        for word in flags.expand(compiler.argv[1:], compiler.cwd):
            if (path := flags.named_path(word, compiler.cwd)) and os.path.isfile(
                path := os.path.realpath(path)
            ):
                yield from [path] if is_near(path) or (word.startswith("@") and holds_flags(path)) else []
    for refusal in ended.refusals:
        if refusal.misleads and is_near(refusal.path):
            is_code = refusal.path.endswith((".sh", ".bash", ".py"))
            yield from [refusal.path] if is_code or holds_flags(refusal.path) else []
