"""One engine at work on one target: its command lines, and what each attempt gave."""

import os
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Generic, TypeVar

from iselwatch_services.corpora.content import is_bitcode
from iselwatch_services.errors import InputError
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
from iselwatch_workers.engines.flags import expand, find_override, split_settings, without
from iselwatch_workers.engines.inspection import STOP, blame, build_files, find_compiler
from iselwatch_workers.ir.mir import read_mir
from iselwatch_workers.ir.symbols import Symbols
from iselwatch_workers.sandbox.clock import usable_cores
from iselwatch_workers.sandbox.process import Command, Exit, Host, Sandboxes, Watchdog
from iselwatch_workers.sandbox.trace import SandboxError

_SIDE_FILE = "side.json"
_OUTPUT_LIMIT = 256 * MIB

T = TypeVar("T")
A = TypeVar("A")
R = TypeVar("R")


@dataclass(frozen=True)
class Limits:
    timeout: float
    memory_mib: int

    def hasty(self, content: bytes) -> "Limits":
        """For a first attempt: what a sound module of this size needs, so that a hang costs little more."""
        seconds = max(self.timeout / 20, 0.25) + 8 * len(content) / MIB
        return replace(self, timeout=seconds) if seconds < self.timeout / 2 else self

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
    printed: bytes = b""  # if nothing failed
    is_hasty: bool = False

    @property
    def is_merely_slow(self) -> bool:
        """It ran out of less time than each of its functions is allowed."""
        return self.expired and (self.is_hasty or not self.watched)

    @property
    def refusal(self) -> Failure | None:
        failure = self.failures.get(None)
        return failure if failure and failure.signature.outcome == Outcome.PARSE_ERROR else None


@dataclass(frozen=True)
class Stage(Generic[T]):
    """Something that an engine does to all functions of a module in one process."""

    driver: "Driver"
    run: Callable[["Driver", bytes, bool], Attempt[T]]  # given a module, and whether to watch
    silence: Failure  # of a function that is missing from the output
    uncut: Callable[["Driver", bytes], Attempt[T]] | None = None  # see `try_uncut`

    def attempt(self, content: bytes, watched: bool) -> Attempt[T]:
        return self.run(self.driver, content, watched)

    def hasten(self, content: bytes, watched: bool) -> Attempt[T]:
        limits = self.driver.limits.hasty(content)
        if limits == self.driver.limits:
            return self.attempt(content, watched)
        return replace(self.run(replace(self.driver, limits=limits), content, watched), is_hasty=True)


class RefusedError(Exception):
    """The engine cannot read the module."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class UnfinishableError(Exception):
    """Finishing cannot be tried here, or its output not read. That is no fault of the engine."""


@dataclass(frozen=True)
class Driver:
    engine: Engine
    asked: Target  # results are stored under this one
    limits: Limits
    sandboxes: Sandboxes = field(compare=False)

    @cached_property
    def target(self) -> Target:
        """What the engine compiles for, since its own flags win."""
        target = self.asked.under(self.engine.words)
        if target.architecture != self.asked.architecture:
            raise InputError(f"its own -mtriple={target.triple} contradicts the target's {self.asked.triple}")
        return target

    @cached_property
    def target_flags(self) -> list[str]:
        """Without those that a script adds anyway, which LLVM 14 would refuse to hear twice."""
        return [flag for flag in self.target.flags if flag not in self.engine.hidden or "-mattr" in flag]

    @property
    def selection(self) -> Stage[Selected]:
        return Stage(
            self,
            lambda driver, content, watched: driver.select(content, watched=watched),
            self.silence("printed no MIR"),
            lambda driver, content: driver.try_uncut(STOP, content),
        )

    def side_by_side(self, work: Callable[["Driver", A], R], items: Sequence[A]) -> list[R]:
        """For hangs, which would else be waited out one after another."""
        if len(items) < 2:
            return [work(self, item) for item in items]

        def apart(item: A) -> R:
            with self.sandboxes.sibling() as sandboxes:
                return work(replace(self, sandboxes=sandboxes), item)

        with ThreadPoolExecutor(usable_cores()) as threads:
            return list(threads.map(apart, items))

    def silence(self, what: str) -> Failure:
        message = f"the engine reported no error, but {what} for the function"
        return Failure(Signature(Outcome.CRASH, self.target.architecture, "", message, vague=True), message)

    def select(self, content: bytes, *, watched: bool, verify: bool = False) -> Attempt[Selected]:
        """Run the pipeline through instruction selection."""
        adapter = self.engine.adapter
        watched |= not adapter.writes_time_trace
        side_file = self.sandboxes.folder / _SIDE_FILE
        flags, seconds, watchdog = self.pace(content, watched)
        flags += [STOP, "-simplify-mir", *adapter.report_flags(side_file)]
        if verify:
            flags.append("-verify-machineinstrs")
        if not watched:
            flags += ["-time-trace", "-time-trace-granularity=10", f"-time-trace-file={side_file}"]
        ended = self.run(flags, content, seconds, watchdog, outputs=[_SIDE_FILE])
        return self.judge(ended, content, watched, partial(self._read_selected, ended))

    def pace(self, content: bytes, watched: bool) -> tuple[list[str], float, Watchdog | None]:
        """The flags and the time limits of an attempt.

        Watching names the running function at all times, but doubles llc's time. Unwatched, the whole
        module gets the time of one function, and running out of it proves nothing.
        """
        if not watched:
            return [], self.limits.timeout, None
        seconds = self.limits.to_read(content)
        return ["-debug-pass=Executions"], seconds, FunctionWatchdog(self.limits.timeout, seconds)

    def judge(
        self, ended: Exit, content: bytes, watched: bool, read: Callable[[Symbols, PassLog], dict[str, T]]
    ) -> Attempt[T]:
        """`read` takes each function's result from the output."""
        symbols = Symbols(content)
        log = read_executions(decode(ended.stderr))
        stderr = "".join(output.text for output in log.outputs)
        failures = {
            name and symbols.original(name): replace(failure, case=content)
            for name, failure in find_failures(log, self._ending(ended)).items()
        }
        if not failures:
            return Attempt(content, watched, stderr, read(symbols, log), printed=ended.stdout)
        went_on = self.engine.adapter.survives_diagnostics and all(
            failure.signature.outcome == Outcome.DIAGNOSTIC for failure in failures.values()
        )
        despite = read(symbols, log) if went_on and not watched else {}
        return Attempt(content, watched, stderr, {}, failures, went_on, ended.expired, despite)

    def try_uncut(self, flag: str, content: bytes) -> Attempt[T]:
        """A module of many shards in one process, for its failures alone. It has the time of one function."""
        if not self.engine.adapter.finishes_itself:  # nor has it a pass over the whole module
            return Attempt(content, False, "")
        return self.judge(
            self.run([flag], content, self.limits.timeout), content, False, lambda symbols, log: {}
        )

    def time(self, content: bytes, functions: int) -> dict[str, int]:
        """Selection time by function; nothing if the engine fails. All functions share their time limits."""
        patient = replace(self, limits=replace(self.limits, timeout=self.limits.timeout * functions))
        selected = patient.select(content, watched=False).selected
        return {name: result.select_us for name, result in selected.items() if result.select_us is not None}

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
        self,
        flags: list[str],
        content: bytes = b"\n",
        seconds: float = 60,
        watchdog: Watchdog | None = None,
        outputs: Sequence[str] = (),
    ) -> Exit:
        """The engine, for the target, with these flags. `outputs` names files in `sandboxes.folder`."""
        engine, memory = self.engine, self.limits.memory_mib
        engine.adapter.prepare(self)
        command = replace(engine.command, argv=[*engine.command.argv, *self.target_flags, *flags])
        ended = run_on_module(self.sandboxes, command, content, seconds, memory, watchdog, outputs)
        if not command.traced and (ended.status or ended.expired) and b"Permission denied" in ended.stderr:
            traced = replace(command, traced=True)  # to learn the path
            ended = run_on_module(self.sandboxes, traced, content, seconds, memory, watchdog, outputs)
        refusal = blame(ended, engine.harmless)
        # With other files in reach, the answer may be another.
        includes_files = b".incbin" in content or b".include" in content
        self.sandboxes.ran_unknown_code |= bool(refusal) or includes_files or not engine.is_certain
        if refusal:
            raise SandboxError(engine.identity.name, refusal)
        if command.traced:
            self._check_script(command, ended)
        return ended

    def run_tool(
        self,
        argv: list[str],
        content: bytes,
        seconds: float,
        host: Host = None,
        watchdog: Watchdog | None = None,
        outputs: Sequence[str] = (),
    ) -> Exit:
        """Another program that takes `FILE -o -`, under the engine's limits and with its libraries."""
        command = Command(argv, host, self.engine.command.access)
        return run_on_module(
            self.sandboxes, command, content, seconds, self.limits.memory_mib, watchdog, outputs
        )

    def _check_script(self, command: Command, ended: Exit) -> None:
        """It may treat this target or module otherwise than the one that it was identified on."""
        known = {os.path.realpath(path) for path, _ in self.engine.stamps}
        given = self.sandboxes.policy.given
        used = [e for e in ended.events if e.action != "read" or not given.permits(e.path, writing=True)]
        files = set(map(os.path.realpath, build_files(used, self.sandboxes.folder)))
        files -= known | {refusal.path for refusal in ended.refusals}
        self.sandboxes.ran_unknown_code |= bool(files) and not self.engine.adapter.has_own_digest
        if compiler := find_compiler(ended.events, command.argv[-1]):
            heard = split_settings(expand(compiler.argv[1:], compiler.cwd))[0]
            if clash := find_override(without(heard, split_settings(command.argv)[0]), heard):
                raise InputError(
                    f"its own {clash[0]} would lose to {clash[1]}; put it among the engine's flags"
                )

    def _read_selected(self, ended: Exit, symbols: Symbols, log: PassLog) -> dict[str, Selected]:
        side = ended.files[_SIDE_FILE]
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
        flags = " ".join([*self.engine.words, *self.target.options])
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
    command: Command,
    content: bytes,
    seconds: float,
    memory_mib: int,
    watchdog: Watchdog | None = None,
    outputs: Sequence[str] = (),
) -> Exit:
    """Run a tool that takes `FILE -o -`. Its messages come back free of this machine's scratch path."""
    file = sandboxes.folder / ("module.bc" if is_bitcode(content) else "module.ll")
    ended = sandboxes.run(
        replace(command, argv=[*command.argv, str(file), "-o", "-"]),
        seconds,
        memory=memory_mib * MIB,
        output=max(_OUTPUT_LIMIT, 20 * len(content)),
        inputs={file.name: content},
        outputs=outputs,
        watchdog=watchdog,
    )
    stderr = ended.stderr.replace(bytes(file), INPUT_NAME.encode()).replace(bytes(file.parent) + b"/", b"")
    return replace(ended, stderr=stderr)
