"""What an engine's command comes to: its compiler, its flags, its files, and the digest of them all."""

import hashlib
import importlib.util
import os
import re
import secrets
import shlex
import shutil
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from iselwatch_services.back_ends import FINISHER
from iselwatch_services.errors import InputError
from iselwatch_services.fleet.engines import EngineIdentity
from iselwatch_services.text import decode
from iselwatch_workers.engines.adapters import BUNDLED_MODULE, Adapter, adapter_for, llvm_version
from iselwatch_workers.engines.flags import is_level, named_path, split_settings, without
from iselwatch_workers.engines.inspection import Inspector, Sighting, build_files, hash_file, holds_llvm
from iselwatch_workers.engines.scripts import dropped_variable
from iselwatch_workers.sandbox.process import Command, Sandboxes
from iselwatch_workers.sandbox.supervisor import is_within
from iselwatch_workers.sandbox.trace import Refusal

_OURS = re.compile(
    r"--?(o|mtriple|march|filetype|(stop|start)-(after|before)|run-pass|debug-pass|time-trace.*)(=.*)?"
)
# The new pass manager logs no executions and has other names in the time trace.
_LEGACY_PASSES = "-enable-new-pm=false"
_FIRST_WITH_NEW_PASSES, _FIRST_TO_PREFER_THEM = 19, 23


class Identification:
    """Of a program with its arguments, or of an embedded engine with its flags."""

    def __init__(self, name: str, program: str | Adapter, arguments: list[str], sandboxes: Sandboxes) -> None:
        self.name, self.sandboxes = name, sandboxes
        if isinstance(program, Adapter):
            self.host, self.shown = program.module, program.program
            self.launch = [sys.executable, "-P", "-c", f"from {self.host} import run; run()"]
        else:
            self.host, self.launch = None, [_find(program)]
            self.shown = self.launch[0] if os.sep in program else program
        is_compiler = bool(self.host) or holds_llvm(self.launch[0])
        self._refuse_ours(arguments if is_compiler else ())  # before --version can stumble over them
        self.inspector = Inspector(name, [*self.launch, *arguments], sandboxes)
        self.sightings = [self.inspector.ask_version()]
        self.banner = decode(self.sightings[0].ended.stdout)
        if not (major := re.match(r"\d+", llvm_version(self.banner))):
            raise InputError(f"engine {name!r} is not an llc: its --version names no LLVM version")
        self.major, self.adapter = int(major[0]), adapter_for(self.banner)
        start = 0 if self.host else _first_flag(arguments, self.sightings[0])
        self.prefix, self.flags = arguments[:start], arguments[start:]
        self._refuse_ours(self.flags)
        self.legacy = [] if self.host else self._try_selecting()
        self.events = [event for each in self.sightings for event in each.events]
        self.compiler, self.cwd, self.words = self.launch[0], os.getcwd(), self.flags
        for seen in self.sightings if self.inspector.can_trace and not self.host else ():
            if seen.compiler:
                self.compiler, self.cwd = seen.compiler.path, seen.compiler.cwd
                # What mentions the job's folder is a script's way to hand the module on.
                self.words = [word for word in seen.words if str(sandboxes.folder) not in word]
        if is_compiler and not self.inspector.can_trace:
            self.words = self.sightings[-1].words
        self.settings, self.others = split_settings(self.words)
        self.hidden = without(self.settings, split_settings(self.flags)[0])
        self._refuse_ours(word for word in self.hidden if word.startswith("-march="))
        self.level = [] if any(map(is_level, self.settings + split_settings(self.flags)[0])) else ["-O2"]
        for file in self.files if not is_compiler else ():
            if variable := dropped_variable(file, arguments):
                raise InputError(
                    f"engine {self.name!r}: {file} reads ${variable}, which engines do not inherit; "
                    f"put `env {variable}=VALUE` before the command, or unset it"
                )

    def identity(self) -> EngineIdentity:
        flags = [*self.settings, *split_settings(self.flags)[1]] if self.hidden else self.flags
        shown = [
            self.shown,
            *self._arguments(),
            *(self.legacy if self.major >= _FIRST_TO_PREFER_THEM else ()),
        ]
        if self.major == 14 and not all(map(is_level, self.hidden)):  # it takes no flag of a target twice
            expanded = [word for word in self.others if not word.startswith("@")]
            shown = [self.compiler, *self.level, *filter(is_level, self.settings), *expanded]
        return EngineIdentity(
            name=self.name,
            digest=self._digest(),
            kind=self.adapter.kind,
            version=self.adapter.version(self.banner),
            flags=decode(os.fsencode(shlex.join([*self.level, *flags]))),
            command=decode(os.fsencode(shlex.join(shown))),
        )

    def command(self) -> Command:
        """A plain llc does the same every time. Anything else is watched."""
        argv = (*(() if self.host else self.launch), *self._arguments(), *self.legacy)
        is_plain = self.host or (self.compiler == self.launch[0] and holds_llvm(self.compiler))
        traced = self.inspector.can_trace and not is_plain
        return replace(self.inspector.command, argv=argv, host=self.host, traced=traced)

    def harmless(self) -> frozenset[Refusal]:
        return frozenset(r for each in self.sightings if each.ended.stdout for r in each.ended.refusals)

    def _arguments(self) -> list[str]:
        """Without the flags that are part of a target, since those follow with the target's own."""
        settings, others = split_settings(self.flags)
        if without(settings, self.settings) or without(others, self.others):  # a script's own options
            return [*self.prefix, *self.flags, *self.level]
        kept = self.flags if all(map(is_level, settings)) else [*filter(is_level, settings), *others]
        return [*self.prefix, *self.level, *kept]

    def _refuse_ours(self, flags: Iterable[str]) -> None:
        if taken := next(filter(_OURS.fullmatch, flags), None):
            raise InputError(f"engine {self.name!r}: {taken} is a flag that iselwatch sets itself")

    def _try_selecting(self) -> list[str]:
        """Returns the flag for the legacy pass manager, if the engine takes it and has made no choice."""
        default = re.search(r"Default target: (\S+)", self.banner)
        triple = default[1] if default else "x86_64-linux-gnu"
        if self.adapter.has_own_digest:  # only its command line is of interest, and it fails quickly so
            triple = "unknown"
        may_choose = self.adapter.writes_time_trace and self.major >= _FIRST_WITH_NEW_PASSES
        legacy = [_LEGACY_PASSES] if may_choose else []
        seen = self.inspector.select(triple, legacy)
        if legacy and "enable-new-pm" in " ".join([decode(seen.ended.stderr), *seen.words, *self.flags]):
            seen, legacy = self.inspector.select(triple, []), []
        self.sightings.append(seen)
        return legacy

    @cached_property
    def files(self) -> list[str]:
        if self.host == BUNDLED_MODULE:
            return _bundled_files()
        named = [*self.inspector.named, *(named_path(word, self.cwd) or "" for word in self.words)]
        refused = {refusal.path for each in self.sightings for refusal in each.ended.refusals}
        written = {os.path.realpath(event.path) for event in self.events if event.action == "write"}
        named = [path for path in named if os.path.isfile(path)]
        used = build_files(self.events, self.sandboxes.folder)
        if self.host:  # all that it loads of ours stays in its launcher
            used = [path for path in used if path.startswith(tuple(self.inspector.named))]
        return [
            path for path in dict.fromkeys(used + named) if os.path.realpath(path) not in refused | written
        ]

    def signposts(self) -> list[str]:
        """Links that led to its files, and programs and libraries that would be used if they appeared."""
        found = []
        for action, path, _, _ in self.events:
            if action == "follow":
                found += [path] if os.path.realpath(path) != os.path.abspath(path) else []
            elif action == "run" or re.search(r"/libLLVM[^/]*$", path):
                found += [] if os.path.exists(path) else [path]
        elsewhere = ["/proc", "/dev", str(self.sandboxes.folder)]
        return [path for path in dict.fromkeys(found) if not is_within(path, elsewhere)]

    @cached_property
    def hashes(self) -> dict[str, str]:
        """Of the files that the digest covers."""
        files = self.files
        if self.adapter.has_own_digest:
            scripts = {event.path for event in self.events if event.action == "run"} - {self.compiler}
            files = [file for file in files if file in scripts]
        return {file: hash_file(file) for file in files}

    def _digest(self) -> str:
        """Paths count by their content and the host's CPU not at all: one build is one engine everywhere."""
        hashes = {os.path.realpath(file): content for file, content in self.hashes.items()}

        def portable(word: str, cwd: str) -> str:
            path = named_path(word, cwd)
            content = path and hashes.get(os.path.realpath(path))
            return f"{word.partition('=')[0] if word.startswith('-') else ''}={content}" if content else word

        facts = [
            self.adapter.kind,
            *(portable(word, os.getcwd()) for word in self.prefix + self.level + self.flags),
            *(portable(word, self.cwd) for word in without(self.words, self.prefix + self.flags)),
            *re.findall(r"LLVM version \S+|Digest: \S+", self.banner),
            *sorted(set(hashes.values())),
        ]
        if not self.adapter.finishes_itself:
            with suppress(InputError):  # without it, nothing is finished and nothing is reused
                facts.append(Identification(FINISHER, FINISHER, [], self.sandboxes).identity().digest)
        if "-mcpu=native" in self.settings:
            facts += re.findall(r"Host CPU: .*", self.banner)
        if not self.is_certain():
            facts.append(secrets.token_hex())
        return hashlib.sha256(os.fsencode("\0".join(facts))).hexdigest()

    def is_certain(self) -> bool:
        """Whether we saw the compiler itself, and all that it was told."""
        if self.host:
            return True
        saw_compiler = holds_llvm(self.compiler) or (self.adapter.module and self.inspector.can_trace)
        is_blind = any(event.action in ("unknown", "network socket") for event in self.events)
        return bool(saw_compiler) and not (is_blind and not self.sandboxes.is_confined)

    def disassembler(self) -> str | None:
        programs = [self.compiler, self.launch[0]] if self.adapter.module is None else []
        for candidate in dict.fromkeys(str(Path(path).resolve().with_name("llvm-dis")) for path in programs):
            if os.path.isfile(candidate):
                command = Command([candidate, "--version"], access=self.inspector.command.access)
                if llvm_version(decode(self.sandboxes.run(command, 20).stdout)) == llvm_version(self.banner):
                    return candidate
        return None


def _find(program: str) -> str:
    if (path := shutil.which(program)) is None:
        problem = "is not executable" if os.path.exists(program) else "was not found"
        raise InputError(
            f"engine {program!r} {problem}; an engine is `builtin`, `bundled`, or an llc on PATH or by path"
        )
    return os.path.abspath(path)


def _first_flag(arguments: Sequence[str], version: Sighting) -> int:
    """Where the compiler's flags begin, after words such as `-c 0 llc-22` for taskset."""
    started = {(*event.argv[1:-1],) for event in version.events if event.action == "run"}
    programs = {os.path.basename(event.path) for event in version.events if event.action in ("run", "read")}
    ends = [
        index + 1
        for index, word in enumerate(arguments)
        if (os.path.basename(word) in programs and (*arguments[index + 1 :],) in started)
        or (index < 2 and word.endswith((".py", ".sh")) and not word.startswith(("-", "@")))
    ]
    start = max(ends, default=0)
    return next((at for at in range(start, len(arguments)) if arguments[at][:1] in "-@"), len(arguments))


def _bundled_files() -> list[str]:
    """Found without importing llvmlite, which would load all of LLVM into this process."""
    package, driver = importlib.util.find_spec("llvmlite"), importlib.util.find_spec(BUNDLED_MODULE)
    assert package and package.origin and driver and driver.origin
    return [driver.origin, *map(str, Path(package.origin).parent.glob("binding/libllvmlite*"))]
