"""What differs between the kinds of engine: one adapter for each."""

import hashlib
import json
import os
import re
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from iselwatch_services.back_ends import FINISHER, FROM_MIR
from iselwatch_services.errors import InputError
from iselwatch_services.fleet.engines import EngineKind
from iselwatch_workers.sandbox.access import Access, Policy
from iselwatch_workers.sandbox.process import Command, Exit
from iselwatch_workers.sandbox.supervisor import is_within

if TYPE_CHECKING:
    from iselwatch_workers.engines.driver import Driver

BUNDLED_MODULE = "iselwatch_workers.engines.bundled"
_FIRST_PASS = "pre-isel-intrinsic-lowering"
_NOT_IR = re.compile(
    rb"^(?:'.*\(ignoring [-\w]+\)|warning: .*)\n|^(?:LLVM ERROR: |PLEASE submit )(?s:.*)", re.MULTILINE
)


class Adapter:
    """The defaults suit an engine that reads IR with the LLVM inside llvmlite."""

    kind: EngineKind
    program = ""  # the installed command, whose name starts its --version
    module: str | None = None  # does the same in a forked child
    writes_time_trace = False
    survives_diagnostics = False  # after an error it goes on to the other functions
    explains_itself = False  # it takes -explain, where LLVM has -debug-only
    finishes_itself = True
    writes_remarks = True  # to a file; else they are printed
    has_global_isel = True
    has_own_digest = False  # its --version covers its files

    def version(self, banner: str) -> str:
        return llvm_version(banner)

    def with_cache(self, command: Command, key: str, policy: Policy) -> Command:
        return command

    def prepare(self, driver: "Driver") -> None:
        """Called before each run of the engine."""

    def report_flags(self, file: Path) -> list[str]:
        return []

    def profiles(self, report: bytes) -> dict[str, Any]:
        """By function, from the file that `report_flags` named."""
        return {}

    def patterns(self, driver: "Driver") -> Any:
        """The target's selection patterns, if the engine can list them."""
        return None

    def read(self, driver: "Driver", content: bytes, seconds: float) -> Exit:
        """Parse and verify a module, and select nothing."""
        return self.print_ir(driver, content, seconds)[1]

    def print_ir(self, driver: "Driver", content: bytes, seconds: float) -> tuple[bytes, Exit]:
        flags = ["-print-module", f"-mtriple={driver.target.triple}"]
        ended = driver.run_tool(flags, content, seconds, host=BUNDLED_MODULE)
        return ended.stdout, ended

    def finisher(self, driver: "Driver") -> list[str] | None:
        """The command that finishes its MIR, unless it `finishes_itself`. None if that is not installed."""
        return None


class Llc(Adapter):
    kind = "llc"
    writes_time_trace = True
    survives_diagnostics = True

    def read(self, driver: "Driver", content: bytes, seconds: float) -> Exit:
        return driver.run(["-filetype=null", f"-stop-before={_FIRST_PASS}"], content, seconds)

    def print_ir(self, driver: "Driver", content: bytes, seconds: float) -> tuple[bytes, Exit]:
        engine = driver.engine
        if engine.disassembler:
            ended = driver.run_tool([engine.disassembler, *engine.pointer_mode], content, seconds)
            return ended.stdout, ended
        # Ten times slower than llvm-dis, because stderr is unbuffered.
        flags = ["-filetype=null", f"-print-before={_FIRST_PASS}", f"-stop-after={_FIRST_PASS}"]
        ended = driver.run(flags, content, seconds, outputs=["stderr"])
        log = ended.files["stderr"]
        start = re.search(rb"^; ModuleID = ", log, re.MULTILINE)
        is_whole = start and not ended.expired and not ended.overflowed
        return _NOT_IR.sub(b"", log[start.start() :]) if start and is_whole else b"", ended


class Bundled(Adapter):
    kind = "bundled"
    program = "iselwatch-bundled"
    module = BUNDLED_MODULE
    writes_remarks = False


class Builtin(Adapter):
    kind = "builtin"
    program = "iselwatch-llc"
    module = "iselwatch_engine.llc"
    explains_itself = True
    finishes_itself = False
    has_global_isel = False
    has_own_digest = True

    def __init__(self) -> None:
        self._prepared: set[tuple[str, str]] = set()

    def with_cache(self, command: Command, key: str, policy: Policy) -> Command:
        """Compiled target descriptions are pickles. Each engine has its own, which no job can write."""
        home = os.path.realpath(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
        ours = os.path.join(home, "iselwatch")
        if any(is_within(ours, [given]) or is_within(given, [ours]) for given in policy.given.write):
            raise InputError(
                f"--allow-write must leave out {ours}, from which the built-in engine loads code"
            )
        cache = os.path.join(ours, "engines", hashlib.sha256(key.encode()).hexdigest()[:16])
        return replace(
            command, access=command.access | Access((cache,)), environment=(("XDG_CACHE_HOME", cache),)
        )

    def prepare(self, driver: "Driver") -> None:
        """Let it compile the target's description and keep it, in a run that reads no IR."""
        command, task = driver.engine.command, (driver.engine.identity.digest, driver.target.triple)
        cache = dict(command.environment)["XDG_CACHE_HOME"]
        if task not in self._prepared:
            with suppress(OSError):
                os.makedirs(cache, 0o700, exist_ok=True)
            argv = [*command.argv, *driver.target_flags, "-list-patterns"]
            driver.sandboxes.run(
                replace(command, argv=argv, access=command.access | Access(write=(cache,))), 300
            )
            self._prepared.add(task)

    def version(self, banner: str) -> str:
        return banner.split()[1]

    def report_flags(self, file: Path) -> list[str]:
        return [f"-selection-report={file}"]

    def profiles(self, report: bytes) -> dict[str, Any]:
        return {profile.pop("function"): profile for profile in map(json.loads, report.splitlines())}

    def patterns(self, driver: "Driver") -> Any:
        return json.loads(driver.run(["-list-patterns"]).stdout or "null")

    def finisher(self, driver: "Driver") -> list[str] | None:
        program = shutil.which(FINISHER)
        return [program, *driver.target.flags, *FROM_MIR] if program else None


ADAPTERS: dict[str, Adapter] = {adapter.kind: adapter for adapter in (Bundled(), Builtin(), Llc())}


def adapter_for(banner: str) -> Adapter:
    return next(adapter for adapter in ADAPTERS.values() if banner.startswith(adapter.program))


def llvm_version(banner: str) -> str:
    found = re.search(r"LLVM version (\S+)", banner)
    return found[1] if found else ""
