"""An engine on this machine: what to run, and the digest of what really runs."""

import hashlib
import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from iselwatch_services.errors import InputError
from iselwatch_services.fleet.engines import EngineIdentity
from iselwatch_services.text import decode
from iselwatch_workers.engines.adapters import ADAPTERS, BUNDLED_MODULE, Adapter, adapter_for, llvm_version
from iselwatch_workers.sandbox.process import engine_environment

EMBEDDED = {kind: adapter for kind, adapter in ADAPTERS.items() if adapter.module}
_OURS = re.compile(
    r"--?(o|mtriple|march|filetype|(stop|start)-(after|before)|run-pass|debug-pass|time-trace.*)(=.*)?"
)
_VERSION_SECONDS = 60


@dataclass(frozen=True)
class Engine:
    identity: EngineIdentity
    llvm_major: int  # of the IR that it reads
    module: str | None  # None for a program
    argv: tuple[str, ...]
    disassembler: str | None  # the llvm-dis of the same build
    stamps: tuple[tuple[str, tuple[int, ...]], ...]

    @property
    def adapter(self) -> Adapter:
        return ADAPTERS[self.identity.kind]

    @property
    def pointer_mode(self) -> list[str]:
        """The flags that LLVM's other tools need to read the same IR."""
        return [flag for flag in self.argv if flag.lstrip("-").startswith("opaque-pointers")]

    def is_intact(self) -> bool:
        """Whether its files are still those that the digest was taken from."""
        return all(stamp(path) == before for path, before in self.stamps)


def stamp(path: str) -> tuple[int, ...]:
    try:
        status = os.stat(path)
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns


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


def identify(name: str, program: str, flags: list[str]) -> Engine:
    if sys.platform != "linux":
        raise InputError("engines run only on Linux; from here, use a server through ISELWATCH_SERVER")
    if taken := next(filter(_OURS.fullmatch, flags), None):
        raise InputError(f"engine {name!r}: {taken} is a flag that iselwatch sets itself")
    if not any(re.fullmatch(r"--?O=?\d", flag) for flag in flags):
        flags = ["-O2", *flags]
    if program in EMBEDDED:
        module, shown = EMBEDDED[program].module, EMBEDDED[program].program
        launch, argv = [sys.executable, "-P", "-c", f"from {module} import run; run()"], flags
    else:
        path = shutil.which(program)
        if path is None:
            problem = "is not executable" if os.path.exists(program) else "was not found"
            raise InputError(
                f"engine {program!r} {problem}; "
                "an engine is `builtin`, `bundled`, or an llc on PATH or by path"
            )
        path = os.path.abspath(path)
        module, shown = None, path if os.sep in program else program
        launch, argv = [path], [path, *flags]
    banner, loaded = _ask_version(name, [*launch, *flags])
    version = llvm_version(banner)
    if not (major := re.match(r"\d+", version)):
        raise InputError(f"engine {name!r} is not an llc: its --version names no LLVM version")
    adapter = adapter_for(banner)
    files = [] if adapter.has_own_digest else _bundled_files() if module else [launch[0], *loaded]
    stamps = tuple((file, stamp(file)) for file in files)
    # The host's CPU is in the banner, but one build is one engine on every machine.
    facts = [
        adapter.kind,
        *flags,
        *re.findall(r"LLVM version \S+|Digest: \S+", banner),
        *sorted(set(map(_hash_file, files))),
    ]
    identity = EngineIdentity(
        name=name,
        digest=hashlib.sha256(os.fsencode("\0".join(facts))).hexdigest(),
        kind=adapter.kind,
        version=adapter.version(banner),
        flags=decode(os.fsencode(shlex.join(flags))),
        command=decode(os.fsencode(shlex.join([shown, *flags]))),
    )
    return Engine(identity, int(major[0]), module, tuple(argv), _disassembler(files, version), stamps)


def _ask_version(name: str, command: list[str]) -> tuple[str, list[str]]:
    """The banner, and the LLVM programs and libraries that were loaded to print it, even behind a script."""
    try:
        answer = subprocess.run(
            [*command, "--version"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_VERSION_SECONDS,
            env={**engine_environment(), "LD_DEBUG": "libs"},
        )
    except subprocess.TimeoutExpired:
        raise InputError(f"engine {name!r} did not answer --version within {_VERSION_SECONDS} s") from None
    except OSError as error:
        raise InputError(f"engine {name!r} cannot be started: {error.strerror}") from None
    log = os.fsdecode(answer.stderr)
    if answer.returncode:
        said = [
            line for line in decode(answer.stderr).splitlines() if not re.match(r"\s*\d+:(\t|$)|\s*$", line)
        ]
        raise InputError(
            f"engine {name!r} failed on --version: {said[-1] if said else f'status {answer.returncode}'}"
        )
    libraries = re.findall(r"calling init: (.*/libLLVM[^/\n]*)$", log, re.MULTILINE)
    programs = re.findall(r"initialize program: ((?:.*/)?[^/\n]*llc[^/\n]*)$", log, re.MULTILINE)
    return decode(answer.stdout), [*filter(None, map(shutil.which, programs)), *libraries]


def _bundled_files() -> list[str]:
    """Found without importing llvmlite, which would load all of LLVM into this process."""
    package, driver = importlib.util.find_spec("llvmlite"), importlib.util.find_spec(BUNDLED_MODULE)
    assert package and package.origin and driver and driver.origin
    return [driver.origin, *map(str, Path(package.origin).parent.glob("binding/libllvmlite*"))]


def _hash_file(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def _disassembler(files: list[str], version: str) -> str | None:
    for folder in dict.fromkeys(Path(file).resolve().parent for file in files):
        candidate = folder / "llvm-dis"
        try:
            if (
                candidate.is_file()
                and f"LLVM version {version}\n" in _ask_version("llvm-dis", [str(candidate)])[0]
            ):
                return str(candidate)
        except InputError:
            continue
    return None
