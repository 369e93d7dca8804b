"""The programs that running code takes: an llc for the runtime and the library, a linker and an emulator."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from iselwatch_services.settings import MIB
from iselwatch_services.targets import Target
from iselwatch_services.text import decode
from iselwatch_workers.checks.execute.elf import DAMAGE, Elf
from iselwatch_workers.checks.execute.library.routines import library_ir, provides
from iselwatch_workers.checks.execute.machines import Machine
from iselwatch_workers.checks.execute.runtime import NO_ROOM, PAGE_SIZE, linker_script, missing_ir, runtime_ir
from iselwatch_workers.engines.driver import run_on_module
from iselwatch_workers.engines.tools import newest
from iselwatch_workers.sandbox.process import Command, Exit, Sandboxes
from iselwatch_workers.sandbox.room import no_room

_LINKER_FLAGS = (
    "-static",
    "-O0",
    "--discard-none",
    "--no-eh-frame-hdr",
    "-z",
    "norelro",
    "-z",
    f"max-page-size={PAGE_SIZE}",
)
_LINKER_SYMBOLS = re.compile(
    r"iselwatch\..*|_GLOBAL_OFFSET_TABLE_|\.TOC\.|_gp(_disp)?|__gnu_local_gp|_TLS_MODULE_BASE_"
)
_SECONDS, _MEMORY_MIB, _REMEMBERED = 120, 4096, 512

_compiled: dict[tuple[str, ...], "Part"] = {}
_cpus: dict[tuple[str, str], bool] = {}


class UnavailableToolError(Exception):
    """The machine's trouble: its text says what to install."""


class BuildError(Exception):
    """Its text is a reason that is fit to be counted."""


@dataclass(frozen=True, eq=False)
class Part:
    """An object, and how it was made."""

    ir: bytes
    commands: Sequence[str]  # a pipeline, for a shell, without the input and the output
    elf: Elf

    @classmethod
    def of(cls, ir: bytes, commands: Sequence[str], ended: Exit, what: str) -> "Part":
        try:
            if ended.stdout.startswith(b"\x7fELF"):
                return cls(ir, commands, Elf(ended.stdout))
        except DAMAGE:
            pass
        raise BuildError(f"{what} could not be compiled{_complaint(ended)}")


@dataclass(frozen=True, eq=False)
class Executable:
    parts: Mapping[str, Part]  # by the stem of the file's name
    script: str
    elf: Elf
    missing: Sequence[str]
    flags: str  # of the runtime


class Tools:
    def __init__(self, machine: Machine, sandboxes: Sandboxes) -> None:
        self.machine, self._sandboxes = machine, sandboxes
        self.is_host = os.uname().machine == machine.host
        self.emulator = shutil.which(machine.emulator) or shutil.which(f"{machine.emulator}-static")
        llc, linker = newest("llc"), newest(machine.linker[0])
        needed = {
            (machine.emulator, "qemu-user"): self.emulator or self.is_host,
            machine.linker: linker,
            ("llc", "llvm-22"): llc,
        }
        if absent := [each for each, is_there in needed.items() if not is_there]:
            programs, packages = (" and ".join(names) for names in zip(*absent, strict=True))
            raise UnavailableToolError(f"no {programs} on this machine; install {packages}")
        self.llc, self.linker = str(llc), str(linker)
        self.linker_flags = [*_LINKER_FLAGS, *machine.linker_flags]

    def compile(self, ir: str, flags: Sequence[str], what: str) -> Part:
        """With an llc that is not under test."""
        key = (ir, self.llc, *flags)
        if key not in _compiled:
            if len(_compiled) > _REMEMBERED:
                _compiled.clear()
            argv, content = [self.llc, *flags, "-filetype=obj"], ir.encode()
            ended = run_on_module(self._sandboxes, Command(argv), content, _SECONDS, _MEMORY_MIB)
            _compiled[key] = Part.of(
                content, [" ".join([os.path.basename(self.llc), *argv[1:]])], ended, what
            )
        return _compiled[key]

    def link(self, function: Part, driver: Part, target: Target, attributes: str) -> Executable:
        """`attributes` are for the library's routines."""
        features = ",".join(filter(None, (target.features, self.machine.runtime_features)))
        flags = replace(target, features=features, relocation="static").flags
        runtime = self.compile(runtime_ir(self.machine, " ".join(flags)), flags, "the runtime")
        parts = {"function": function, "driver": driver, "runtime": runtime}
        while True:
            wanted = {name for part in parts.values() for name in part.elf.undefined}
            wanted -= {name for part in parts.values() for name in part.elf.symbols}
            if not (routines := sorted(name for name in wanted if provides(self.machine, name))):
                break
            ir = library_ir(self.machine, routines, attributes)
            parts[f"library{len(parts) - 2}"] = self.compile(ir, flags, "the library")
        missing = sorted(name for name in wanted if not _LINKER_SYMBOLS.fullmatch(name) and '"' not in name)
        if missing:
            parts["missing"] = self.compile(missing_ir(missing), flags, "the library")
        script, folder = linker_script(), self._sandboxes.folder
        files = {f"{stem}.o": part.elf.content for stem, part in parts.items()}
        argv = [
            self.linker,
            *self.linker_flags,
            "-T",
            f"{folder}/script",
            *(f"{folder}/{name}" for name in files),
        ]
        ended = self._sandboxes.run(
            Command([*argv, "-o", f"{folder}/program", *["--threads=1"] * ("lld" in self.linker)]),
            _SECONDS,
            inputs={**files, "script": script.encode()},
            outputs=["program"],
        )
        if ended.status or not ended.files["program"]:
            raise BuildError(f"it could not be linked{_complaint(ended)}")
        return Executable(parts, script, Elf(ended.files["program"]), missing, " ".join(flags))

    def emulation(self, executable: Executable, flags: str, bits: int) -> list[str]:
        """The command before the program's name, for vectors of so many bits. Empty for the host itself."""
        if not self.emulator:
            return []
        length = self.machine.vector_length.format(bits=bits, bytes=bits // 8) if bits else ""
        if not (models := [model for pattern, model in self.machine.cpus if re.search(pattern, flags)]):
            raise BuildError("the emulator has no CPU with its features")
        for model in models:
            cpu = ",".join(filter(None, (model, length)))
            if (self.emulator, cpu) not in _cpus:
                ended = self.run([self.emulator, "-cpu", cpu], executable, b"", 10)
                if ended.status and not re.search(rb"(?i)cpu|property|assertion", ended.stderr):
                    raise BuildError(f"{self.machine.emulator} cannot start it{_complaint(ended)}")
                _cpus[self.emulator, cpu] = not ended.status
            if _cpus[self.emulator, cpu]:
                return [self.emulator, "-cpu", cpu]
        raise UnavailableToolError(f"{self.machine.emulator} has no such CPU; install a newer qemu-user")

    @cached_property
    def emulator_release(self) -> int:
        said = self._sandboxes.run(Command([str(self.emulator), "--version"]), 10).stdout
        return int(found[1]) if (found := re.search(rb"version (\d+)", said)) else 0

    def run(self, emulation: Sequence[str], executable: Executable, plan: bytes, seconds: float) -> Exit:
        """What it printed is in `files["stdout"]`, however it ended."""
        folder = self._sandboxes.folder
        ended = self._sandboxes.run(
            Command([*emulation, f"{folder}/program", f"{folder}/plan"]),
            seconds,
            memory=16384 * MIB,  # address space, of which qemu reserves 4 GiB for a 32-bit guest
            inputs={"program": executable.elf.content, "plan": plan},
            outputs=["stdout"],
        )
        if ended.status == NO_ROOM and not ended.overflowed:
            raise no_room(folder)
        return ended


def _complaint(ended: Exit) -> str:
    lines = decode(ended.stderr).strip().splitlines()
    line = next((line for line in lines if "error" in line.lower()), lines[0] if lines else "")
    said = re.sub(r"\S*/|(?i:^.*error: )|0x[0-9a-f]{8,}:? ?", "", line)[:120]
    return f": {said}" if said else ""
