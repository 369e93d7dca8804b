"""One engine at work on one target: its command lines, and what each attempt gave."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Generic, TypeVar

from iselwatch_services.corpora.content import is_bitcode
from iselwatch_services.results.outcomes import Outcome
from iselwatch_services.results.records import INPUT_NAME, Failure, Selected, Signature
from iselwatch_services.settings import MIB
from iselwatch_services.targets import Target
from iselwatch_services.text import decode
from iselwatch_workers.engines.diagnostics.classify import (
    Ending,
    as_refusal,
    called_intrinsic,
    classify,
    fallbacks,
    find_failures,
    is_refusal,
)
from iselwatch_workers.engines.diagnostics.passes import (
    FunctionWatchdog,
    PassLog,
    read_executions,
    read_trace,
)
from iselwatch_workers.engines.engine import Engine
from iselwatch_workers.ir.mir import read_mir
from iselwatch_workers.ir.symbols import Symbols
from iselwatch_workers.sandbox.process import Exit, Host, Sandboxes, Watchdog

_OUTPUT_LIMIT = 256 * MIB

T = TypeVar("T")


@dataclass(frozen=True)
class Limits:
    timeout: float
    memory_mib: int

    def to_read(self, content: bytes) -> float:
        """Seconds for starting up, reading and printing a module: nobody's function is to blame for those."""
        return self.timeout + 2 + 4 * len(content) / MIB


@dataclass(frozen=True)
class Attempt(Generic[T]):
    content: bytes
    watched: bool
    stderr: str
    selected: dict[str, T] = field(default_factory=dict)  # empty after any failure
    failures: dict[str | None, Failure] = field(default_factory=dict)  # by function; None where none is named
    went_on: bool = False  # the engine complained, but went on to see every function
    expired: bool = False
    despite_errors: dict[str, T] = field(default_factory=dict)  # of an unwatched attempt that went on

    @property
    def refusal(self) -> Failure | None:
        failure = self.failures.get(None)
        return failure if failure and failure.signature.outcome == Outcome.PARSE_ERROR else None


@dataclass(frozen=True)
class Stage(Generic[T]):
    """Something that an engine does to all functions of a module in one process."""

    attempt: Callable[[bytes, bool], Attempt[T]]  # given a module, and whether to watch
    silence: Failure  # of a function that is missing from the output


class RefusedError(Exception):
    """The engine cannot read the module."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure


@dataclass(frozen=True)
class Driver:
    engine: Engine
    target: Target
    limits: Limits
    sandboxes: Sandboxes = field(compare=False)

    @property
    def selection(self) -> Stage[Selected]:
        message = "the engine reported no error, but printed no MIR for the function"
        signature = Signature(Outcome.CRASH, self.target.architecture, "", message, vague=True)
        return Stage(
            lambda content, watched: self.select(content, watched=watched), Failure(signature, message)
        )

    def select(self, content: bytes, *, watched: bool) -> Attempt[Selected]:
        """Run the pipeline through instruction selection.

        Watching names the running function at all times, but doubles llc's time. Unwatched, the whole
        module gets the time of one function, and running out of it proves nothing.
        """
        adapter = self.engine.adapter
        watched |= not adapter.writes_time_trace
        side_file = self.sandboxes.get(self.engine.module).scratch / "side.json"
        side_file.unlink(missing_ok=True)
        flags = ["-stop-after=finalize-isel", "-simplify-mir", *adapter.report_flags(side_file)]
        if watched:
            seconds = self.limits.to_read(content)
            flags.append("-debug-pass=Executions")
            watchdog = FunctionWatchdog(self.limits.timeout, seconds)
        else:
            flags += ["-time-trace", "-time-trace-granularity=10", f"-time-trace-file={side_file}"]
            seconds, watchdog = self.limits.timeout, None
        ended = self.run(flags, content, seconds, watchdog)
        symbols = Symbols(content)
        log = read_executions(decode(ended.stderr))
        stderr = "".join(output.text for output in log.outputs)
        failures = {
            name and symbols.original(name): replace(failure, case=content)
            for name, failure in find_failures(log, self._ending(ended)).items()
        }
        if not failures:
            return Attempt(content, watched, stderr, self._read_selected(ended, symbols, log, side_file))
        went_on = adapter.survives_diagnostics and all(
            failure.signature.outcome == Outcome.DIAGNOSTIC for failure in failures.values()
        )
        despite = self._read_selected(ended, symbols, log, side_file) if went_on and not watched else {}
        return Attempt(content, watched, stderr, {}, failures, went_on, ended.expired, despite)

    def time(self, content: bytes, functions: int) -> dict[str, int]:
        """Selection time by function; nothing if the engine fails. All functions share their time limits."""
        patient = replace(self, limits=replace(self.limits, timeout=self.limits.timeout * functions))
        selected = patient.select(content, watched=False).selected
        return {name: result.select_us for name, result in selected.items() if result.select_us is not None}

    def finish(self, content: bytes) -> bytes | str:
        """The module's object code, or why there is none. The caller has emptied its assembly."""
        ended = self.engine.adapter.finish(self, content, 10 * self.limits.to_read(content))
        if isinstance(ended, str):
            return ended
        return ended.stdout or classify(decode(ended.stderr), "", self._ending(ended)).signature.summary

    def check(self, content: bytes) -> None:
        """Have the engine parse and verify a module without selecting it."""
        ended = self.engine.adapter.read(self, content, self.limits.to_read(content))
        if ended.status and is_refusal(decode(ended.stderr)):
            raise RefusedError(self._refusal(ended, content))

    def print_ir(self, bitcode: bytes) -> bytes:
        """The module as text, printed by the engine's own LLVM so that the engine can read it back."""
        text, ended = self.engine.adapter.print_ir(self, bitcode, 10 * self.limits.to_read(bitcode))
        if not text:
            raise RefusedError(self._refusal(ended, bitcode))
        return re.sub(rb"\A; ModuleID = .*\n", b"", text)

    def run(
        self, flags: list[str], content: bytes = b"\n", seconds: float = 60, watchdog: Watchdog | None = None
    ) -> Exit:
        """The engine, for the target, with these flags."""
        argv = [*self.engine.argv, *self.target.flags, *flags]
        memory = self.limits.memory_mib
        return run_on_module(self.sandboxes, self.engine.module, argv, content, seconds, memory, watchdog)

    def run_tool(self, argv: list[str], content: bytes, seconds: float, host: Host = None) -> Exit:
        """Another program that takes `FILE -o -`, under the engine's limits."""
        return run_on_module(self.sandboxes, host, argv, content, seconds, self.limits.memory_mib)

    def _read_selected(
        self, ended: Exit, symbols: Symbols, log: PassLog, side_file: Path
    ) -> dict[str, Selected]:
        side = side_file.read_bytes() if side_file.exists() else b""
        times = {symbols.original(name): time for name, time in (log.select_us or read_trace(side)).items()}
        profiles = self.engine.adapter.profiles(side)
        warned = set(map(symbols.original, fallbacks(ended.stderr)))
        return {
            name: Selected(
                function.listing,
                times.get(name),
                profiles.get(name),
                fell_back=name in warned or (self._asks_for_global_isel and not function.by_global_isel),
                suspect=called_intrinsic(function.called_intrinsics, self.target.architecture),
            )
            for name, function in read_mir(ended.printed, symbols).items()
        }

    @cached_property
    def _asks_for_global_isel(self) -> bool:
        """Only -global-isel-abort=2 makes the engine tell of a fallback. AArch64 needs no asking at -O0."""
        flags = " ".join(self.engine.argv)
        if asked := re.findall(r"-global-isel(?:=(\w+))?(?!\S)", flags):
            return asked[-1].lower() not in ("0", "false")
        is_default = self.target.architecture.startswith("aarch64") and "-fast-isel" not in flags
        return is_default and self.engine.adapter.has_global_isel and bool(re.search(r"-O=?0\b", flags))

    def _refusal(self, ended: Exit, content: bytes) -> Failure:
        return replace(as_refusal(classify(decode(ended.stderr), "", self._ending(ended))), case=content)

    def _ending(self, ended: Exit) -> Ending:
        return Ending(
            self.target.architecture,
            ended.status,
            self.limits.timeout if ended.expired else None,
            ended.overflowed,
        )


def run_on_module(
    sandboxes: Sandboxes,
    host: Host,
    argv: list[str],
    content: bytes,
    seconds: float,
    memory_mib: int,
    watchdog: Watchdog | None = None,
) -> Exit:
    """Run a tool that takes `FILE -o -`. Its messages come back free of this machine's scratch path."""
    sandbox = sandboxes.get(host)
    file = sandbox.scratch / ("module.bc" if is_bitcode(content) else "module.ll")
    file.unlink(missing_ok=True)
    file.write_bytes(content)
    output = max(_OUTPUT_LIMIT, 20 * len(content))
    ended = sandbox.run([*argv, str(file), "-o", "-"], seconds, memory_mib * MIB, output, watchdog)
    stderr = ended.stderr.replace(bytes(file), INPUT_NAME.encode()).replace(
        bytes(sandbox.scratch) + b"/", b""
    )
    return replace(ended, stderr=stderr)
