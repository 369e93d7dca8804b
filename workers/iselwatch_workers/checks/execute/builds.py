"""Each side's object code for some functions of a module, linked with the driver of either side."""

import re
import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Literal, NamedTuple, TypeVar

from iselwatch_engine.errors import EngineError
from iselwatch_engine.ir.layout import DataLayout
from iselwatch_engine.ir.module import Function
from iselwatch_services.back_ends import FINISHER, back_end_of
from iselwatch_services.checks.execute.findings import Side
from iselwatch_services.targets import Target
from iselwatch_workers.checks.execute.cells import Format
from iselwatch_workers.checks.execute.plans import Process
from iselwatch_workers.checks.execute.reference import Program
from iselwatch_workers.checks.execute.survey import Survey
from iselwatch_workers.checks.execute.tools import BuildError, Executable, Part, Tools
from iselwatch_workers.checks.execute.trials import Trials
from iselwatch_workers.engines.adapters import BUNDLED_MODULE
from iselwatch_workers.engines.driver import Driver
from iselwatch_workers.engines.inspection import STOP
from iselwatch_workers.ir.lexer import NAME
from iselwatch_workers.ir.slices import Skip
from iselwatch_workers.jobs.source import Source

K = TypeVar("K")
V = TypeVar("V")
Author = Literal["base", "head", "neither"]
"""Who compiles a driver."""

_PRIVATE = re.compile(rf"^([ \t]*(?:define\s+|@{NAME}\s*=\s*))private\b".encode(), re.MULTILINE)
_SHORTEST_VECTOR, _LONGEST_VECTOR = 128, 1024

_layouts: dict[tuple[str, str], DataLayout] = {}


class Mode(NamedTuple):
    bits: int  # of a scalable vector; 0 if there are none
    is_native: bool = False


class Builds:
    """The module's functions that are `left_out` get stand-ins too. None: one may yet prove to hang."""

    def __init__(
        self,
        sources: Mapping[Side, Source],
        names: Sequence[str],
        tools: Tools,
        left_out: Collection[str] | None,
    ) -> None:
        self.sides, self.tools, self._sources = list(sources), tools, sources
        self.drivers = {side: source.driver for side, source in sources.items()}
        head = sources["head"]
        live = head.module.reachable(names, left_out or ())
        self.has_lost_callees = bool(left_out) and len(head.module.reachable(names)) > len(live)
        self.functions: dict[Side, Part] = {}
        for side, source in sources.items():
            ir, limits = _cut(source, live, bool(left_out)), source.driver.limits
            seconds = limits.hasty(ir).to_read(ir) if left_out is None and len(live) > len(names) else None
            self.functions[side] = compile_with(
                source.driver, ir, f"{side}'s code", len(live), seconds=seconds
            )
        self.survey = _surveyed(head.driver, head.module.slice(live, Skip.DECLARATION))
        lengths = [bits for name in names if name in self.survey.functions for bits in self.lengths(name)]
        vscale = max(max(lengths, default=0) // tools.machine.vscale_bits, 1)
        self.form = Format(tools.machine, self.survey.layout, vscale)
        self.trials = Trials(self.survey, names, self.form)
        self._drivers: dict[Author, Part | BuildError] = {}
        self._executables: dict[tuple[Side, Author], Executable | BuildError] = {}

    @cached_property
    def reference(self) -> Program:
        flags = [flag for side in self.sides for flag in self._flags(side)]
        return Program(self.survey.source, self.drivers["head"].target.triple, flags)

    @property
    def authors(self) -> list[Author]:
        return [*self.sides, "neither"]

    def process(self, side: Side, author: Author, mode: Mode) -> Process:
        executable = _remembered(self._executables, (side, author), lambda: self._link(side, author))
        flags = " ".join([*self._flags(side), self._features, self._architecture(side)])
        emulation = [] if mode.is_native else self.tools.emulation(executable, flags, mode.bits)
        return Process(self.tools, executable, emulation, len(self.trials.stand_ins))

    def can_link(self, side: Side, author: Author) -> bool:
        with suppress(BuildError):
            return bool(_remembered(self._executables, (side, author), lambda: self._link(side, author)))
        return False

    def lengths(self, name: str) -> list[int]:
        """Two, unless the function or the flags allow only one; [0] without scalable vectors."""
        machine, function = self.tools.machine, self.survey.functions[name]
        flags = [flag for side in self.sides for flag in (*self._flags(side), self._architecture(side))]
        said = " ".join([*flags, self._features])
        if not machine.scalable or not re.search(machine.scalable, said + self.survey.text(function)):
            return [0]
        least, most = _vscale_range(function)
        minima = [*map(int, re.findall(r"(?:zvl|vector-bits-min[= ])(\d+)", said))]
        maxima = [*map(int, re.findall(r"vector-bits-max[= ](\d+)", said)), most * machine.vscale_bits]
        shortest = max(_SHORTEST_VECTOR, least * machine.vscale_bits, *minima)
        longest = min(filter(None, [max(_LONGEST_VECTOR, shortest), *maxima]))
        return [bits for bits in (shortest, 2 * shortest) if bits <= longest] or [shortest]

    def layout(self, side: Side) -> DataLayout:
        """As that engine has it. The reference has the bundled LLVM's."""
        driver = self.drivers[side]
        key = driver.engine.identity.digest, driver.target.spec
        if key not in _layouts:
            found = re.search(rb'target datalayout = "([^"]*)"', driver.run([STOP]).stdout)
            _layouts[key] = DataLayout(found[1].decode()) if found else self.survey.layout
        return _layouts[key]

    def has_flag(self, pattern: str) -> bool:
        return any(re.search(pattern, flag) for side in self.sides for flag in self._flags(side))

    @cached_property
    def _features(self) -> str:
        functions = self.survey.functions.values()
        said = {
            (key, each.attributes.get(f'"target-{key}"')) for each in functions for key in ("cpu", "features")
        }
        return " ".join(sorted(f"{key}={value}" for key, value in said if value))

    def _architecture(self, side: Side) -> str:
        """A RISC-V object names the extensions that its CPU implies."""
        found = re.search(rb"\x05(rv\d\d[ie]\dp\w+)", self.functions[side].elf.content)
        return found[1].decode() if found else ""

    def _flags(self, side: Side) -> list[str]:
        driver = self.drivers[side]
        return [*driver.engine.words, *driver.target.options, *self._target(side).flags]

    def _target(self, side: Side) -> Target:
        """With all that decides the ABI, and nothing else of the engine's."""
        driver = self.drivers[side]
        said = " ".join([*driver.engine.words, *driver.target.options])
        options = tuple(f"-float-abi={abi}" for abi in re.findall(r"-float-abi[= ](\w+)", said)[-1:])
        abi = driver.target.abi or str(self.survey.module.flags.get("target-abi", ""))
        features, back_end = driver.target.features, back_end_of(driver.target.triple).name
        if back_end == "RISCV" and not abi:  # releases differ in their default
            suffix = {2: "f", 4: "d", 8: "e"}.get(self.functions[side].elf.flags & 14, "")
            abi = f"{'lp64' if self.tools.machine.word == 8 else 'ilp32'}{suffix}"
        if (
            back_end in ("RISCV", "LoongArch")
            and abi[-1:] in ("f", "d")
            and f"+{abi[-1]}" not in features.split(",")
        ):
            features = ",".join(filter(None, (features, f"+{abi[-1]}")))  # it may be in attributes alone
        return replace(driver.target, abi=abi, features=features, options=options)

    def _link(self, side: Side, author: Author) -> Executable:
        driver = _remembered(self._drivers, author, lambda: self._compile_driver(author))
        is_soft = any(
            each.attributes.get('"use-soft-float"') == "true" for each in self.survey.functions.values()
        )
        return self.tools.link(
            self.functions[side], driver, self._target(side), '"use-soft-float"="true"' * is_soft
        )

    def _compile_driver(self, author: Author) -> Part:
        ir = self.trials.driver_ir
        if author == "neither":
            return self.tools.compile(ir, [*self._target("head").flags, "-O0"], "the driver")
        driver, target = self.drivers[author], self._target(author)
        flags = ["-opaque-pointers"] * (driver.engine.llvm_major == 14 and not driver.engine.pointer_mode)
        if target.abi != driver.target.abi and driver.engine.adapter.finishes_itself:
            flags += [f"-target-abi={target.abi}", *[f"-mattr={target.features}"] * bool(target.features)]
        return compile_with(driver, ir.encode(), "the driver", ir.count("\ndefine "), flags)


def compile_with(
    driver: Driver,
    ir: bytes,
    what: str,
    functions: int,
    flags: Sequence[str] = (),
    seconds: float | None = None,
) -> Part:
    seconds = seconds or driver.limits.to_read(ir) + driver.limits.timeout * min(functions, 10)
    command = f"{driver.engine.identity.command} {shlex.join([*driver.target_flags, *flags])}"
    if driver.engine.adapter.finishes_itself:
        return Part.of(
            ir, [f"{command} -filetype=obj"], driver.run([*flags, "-filetype=obj"], ir, seconds), what
        )
    finisher = [*(driver.engine.adapter.finisher(driver) or [FINISHER]), "-filetype=obj"]
    ended = driver.run(list(flags), ir, 10 * seconds)
    if ended.stdout:
        ended = driver.run_tool(finisher, ended.stdout, seconds)
    return Part.of(ir, [command, shlex.join([FINISHER, *finisher[1:]])], ended, what)


def _cut(source: Source, live: Sequence[str], is_cut_off: bool) -> bytes:
    """What is private becomes internal: the same code, with a symbol to find it by."""
    back_end = back_end_of(source.driver.target.triple)
    if is_cut_off:
        text = source.module.slice(live, Skip.DECLARATION)
    elif back_end.merges_globals:
        text = source.module.slice_for_merging(live, constants=back_end.name == "PowerPC")
    else:
        text = source.module.slice(live, Skip.STUB)
    return _PRIVATE.sub(rb"\1internal", text)


def _surveyed(driver: Driver, ir: bytes) -> Survey:
    flags = ["-print-module", f"-mtriple={driver.target.triple}"]
    text = driver.run_tool(flags, ir, 10 * driver.limits.to_read(ir), host=BUNDLED_MODULE).stdout
    with suppress(EngineError):
        if text:
            return Survey(text.decode(errors="replace"))
    raise BuildError("the bundled LLVM cannot read it")


def _vscale_range(function: Function) -> tuple[int, int]:
    numbers = [int(each) for each in re.findall(r"\d+", str(function.attributes.get("vscale_range", "1 0")))]
    return numbers[0], numbers[-1]


def _remembered(known: dict[K, V | BuildError], key: K, make: Callable[[], V]) -> V:
    if key not in known:
        try:
            known[key] = make()
        except BuildError as error:
            known[key] = error
    if isinstance(found := known[key], BuildError):
        raise found
    return found
