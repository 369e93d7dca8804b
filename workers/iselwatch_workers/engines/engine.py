"""An engine on this machine: what to run, and what to expect of it."""

import os
import re
import shlex
import sys
from contextlib import closing
from dataclasses import dataclass

from iselwatch_services.errors import InputError, UnavailableError
from iselwatch_services.fleet.engines import EngineIdentity
from iselwatch_workers.engines.adapters import ADAPTERS, Adapter
from iselwatch_workers.engines.identification import Identification
from iselwatch_workers.engines.inspection import hash_file, stamp
from iselwatch_workers.sandbox.clock import MachineError
from iselwatch_workers.sandbox.kernel import warn_if_unconfined
from iselwatch_workers.sandbox.process import Command, Sandboxes
from iselwatch_workers.sandbox.trace import Refusal

EMBEDDED = {kind: adapter for kind, adapter in ADAPTERS.items() if adapter.module}


@dataclass(frozen=True)
class Engine:
    identity: EngineIdentity
    llvm_major: int  # of the IR that it reads
    command: Command  # without the flags that are part of a target
    words: tuple[str, ...]  # all that the compiler gets from the engine, in order
    hidden: tuple[str, ...]  # the settings among them that a script or a response file holds
    compiler: str  # the program behind any scripts
    is_certain: bool  # that the digest covers what runs
    disassembler: str | None  # the llvm-dis of the same build
    stamps: tuple[tuple[str, tuple[int, ...]], ...]
    hashes: tuple[tuple[str, str], ...]  # of the files
    harmless: frozenset[Refusal]  # it was seen to work in spite of these

    @property
    def adapter(self) -> Adapter:
        return ADAPTERS[self.identity.kind]

    @property
    def pointer_mode(self) -> list[str]:
        """The flags that LLVM's other tools need to read the same IR."""
        return [flag for flag in self.words if flag.lstrip("-").startswith("opaque-pointers")]

    def is_intact(self) -> bool:
        """Whether its files are still those that the digest was taken from."""
        return all(
            stamp(path) == before or self._is_only_touched(path, before) for path, before in self.stamps
        )

    def _is_only_touched(self, path: str, before: tuple[int, ...]) -> bool:
        """A new hard link or mode changes the last part of a stamp, as a write that hides itself does."""
        known = dict(self.hashes).get(path)
        return known is not None and stamp(path)[:-1] == before[:-1] and hash_file(path) == known


def load_engine(spec: str) -> Engine:
    """From [NAME=]COMMAND."""
    named = re.fullmatch(r"([^\s=/]+)=(.*)", spec, re.DOTALL)
    name, command = named.groups() if named and not os.path.isfile(spec) else (spec, spec)
    if not name.isprintable():
        raise InputError(f"engine {spec!r}: the name holds a control character")
    try:
        words = [command] if os.path.isfile(command) else shlex.split(command)
    except ValueError as error:
        raise InputError(f"engine {spec!r}: {error}") from None
    if not words:
        raise InputError(f"engine {spec!r} names no command")
    return identify(name, words[0], words[1:])


def identify(name: str, program: str, arguments: list[str]) -> Engine:
    if sys.platform != "linux":
        raise InputError("engines run only on Linux; from here, use a server through ISELWATCH_SERVER")
    warn_if_unconfined()
    try:
        with closing(Sandboxes()) as sandboxes:
            found = Identification(name, EMBEDDED.get(program, program), arguments, sandboxes)
            stamps = tuple(
                (path, stamp(path)) for path in [found.launch[0], *found.files, *found.signposts()]
            )
            identity = found.identity()
            return Engine(
                identity=identity,
                llvm_major=found.major,
                command=found.adapter.with_cache(found.command(), identity.command, sandboxes.policy),
                words=tuple(found.words),
                hidden=tuple(found.hidden),
                compiler=found.compiler,
                is_certain=found.is_certain(),
                disassembler=found.disassembler(),
                stamps=stamps,
                hashes=tuple(found.hashes.items()),
                harmless=found.harmless(),
            )
    except MachineError as error:
        raise UnavailableError(f"engine {name!r}: {error}") from None
