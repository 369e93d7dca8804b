"""What differs between the kinds of engine: one adapter for each."""

import json
import re
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Any

from iselwatch_services.fleet.engines import EngineKind
from iselwatch_workers.sandbox.process import Exit

if TYPE_CHECKING:
    from iselwatch_workers.engines.driver import Driver

BUNDLED_MODULE = "iselwatch_workers.engines.bundled"
_FIRST_PASS = "pre-isel-intrinsic-lowering"
_FINISHER = "llc-22"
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
    has_global_isel = True
    has_own_digest = False  # its --version covers its files

    def version(self, banner: str) -> str:
        return llvm_version(banner)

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

    def finish(self, driver: "Driver", content: bytes, seconds: float) -> Exit | str:
        """Make object code, or say why that cannot be tried."""
        return driver.run(["-filetype=obj"], content, seconds)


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
        ended = driver.run(flags, content, seconds)
        log = (driver.sandboxes.get(None).scratch / "stderr").read_bytes()
        start = re.search(rb"^; ModuleID = ", log, re.MULTILINE)
        is_whole = start and not ended.expired and not ended.overflowed
        return _NOT_IR.sub(b"", log[start.start() :]) if start and is_whole else b"", ended


class Bundled(Adapter):
    kind = "bundled"
    program = "iselwatch-bundled"
    module = BUNDLED_MODULE


class Builtin(Adapter):
    kind = "builtin"
    program = "iselwatch-llc"
    module = "iselwatch_engine.llc"
    explains_itself = True
    has_global_isel = False
    has_own_digest = True

    def version(self, banner: str) -> str:
        return banner.split()[1]

    def report_flags(self, file: Path) -> list[str]:
        return [f"-selection-report={file}"]

    def profiles(self, report: bytes) -> dict[str, Any]:
        return {profile.pop("function"): profile for profile in map(json.loads, report.splitlines())}

    def patterns(self, driver: "Driver") -> Any:
        return json.loads(driver.run(["-list-patterns"]).stdout or "null")

    def finish(self, driver: "Driver", content: bytes, seconds: float) -> Exit | str:
        if (finisher := shutil.which(_FINISHER)) is None:
            return f"finishing the built-in engine's code needs {_FINISHER}"
        selected = driver.run([], content, seconds)
        flags = [*driver.target.flags, "-x=mir", "-start-after=finalize-isel", "-filetype=obj"]
        return driver.run_tool([finisher, *flags], selected.stdout, seconds) if selected.stdout else selected


ADAPTERS: dict[str, Adapter] = {adapter.kind: adapter for adapter in (Bundled(), Builtin(), Llc())}


def adapter_for(banner: str) -> Adapter:
    return next(adapter for adapter in ADAPTERS.values() if banner.startswith(adapter.program))


def llvm_version(banner: str) -> str:
    found = re.search(r"LLVM version (\S+)", banner)
    return found[1] if found else ""
