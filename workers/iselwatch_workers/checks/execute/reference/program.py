"""A module, read once, whose functions can be run on many inputs."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from functools import partial

from iselwatch_engine.errors import EngineError
from iselwatch_engine.ir import types as ty
from iselwatch_engine.ir.module import Function
from iselwatch_engine.ir.types import Type
from iselwatch_workers.checks.execute.reference.context import Context
from iselwatch_workers.checks.execute.reference.interface import (
    CannotTell,
    Concrete,
    Ended,
    Ending,
    Outcome,
    Prober,
    Undefined,
    World,
)
from iselwatch_workers.checks.execute.reference.machine import Machine, Placement
from iselwatch_workers.checks.execute.reference.observations import MemoryView, Observable, admits, taken
from iselwatch_workers.checks.execute.reference.routine import Routine
from iselwatch_workers.checks.execute.reference.shapes import Shapes
from iselwatch_workers.checks.execute.reference.source import Source

_INDEX_WIDTH = re.compile(r"(?:^|-)p0?:(\d+):\d+:\d+:(\d+)")
_PLACEMENTS = 8


class Program:
    """`text` is as LLVM 22 prints it, with its data layout. `flags` are llc's: some loosen floating point."""

    def __init__(self, text: str | Source, triple: str = "", flags: Sequence[str] = ()) -> None:
        self._source = Source(text) if isinstance(text, str) else text
        self.module = self._source.module
        self._triple, self._flags = triple or self.module.triple, flags
        self._shapes: dict[int, Shapes] = {}
        self._routines: dict[tuple[Shapes, Function], Routine] = {}
        self._placements: dict[int, Placement] = {}  # by the identity of their addresses, which they hold
        widths = _INDEX_WIDTH.search(self.module.data_layout)
        self._has_fat_pointers = bool(widths and widths[1] != widths[2])

    def run(
        self,
        function: str,
        arguments: Sequence[Concrete],
        world: World | None = None,
        variadic: Sequence[tuple[Type, Concrete]] = (),
    ) -> Outcome:
        """Run a function, named without @ or quotes. A `byval` argument is the address of what is copied."""
        symbol, machine = self._defined(function), self._machine(world := world or World())
        shapes, signature = machine.shapes, symbol.function_type
        ending, reason, result = Ending.RETURNED, "", None
        try:
            given = [
                taken(shapes, type_, each)
                for type_, each in zip(signature.parameters, arguments, strict=True)
            ]
            rest = [(type_, taken(shapes, type_, each)) for type_, each in variadic]
            value = machine.routine(symbol)(machine, given, rest)
            result = None if signature.result is ty.VOID else Observable(shapes, signature.result, value)
        except Ended as end:
            ending, reason = end.ending, str(end)
        except RecursionError:
            ending, reason = Ending.CANNOT_TELL, "calls nested too deep"
        machine.watchers = []
        blocks, steps = machine.blocks.get(symbol, set()), world.steps - max(machine.steps, 0)
        return Outcome(
            ending, reason, result, MemoryView(machine, shapes), machine.calls, blocks, steps, machine.where
        )

    def prober(self, function: str, world: World) -> Prober:
        """For many runs of a function that refers to no variable, in a world without memory or answers."""
        symbol, machine = self._defined(function), self._machine(world)
        ran = machine.blocks[symbol] = set()

        def probe(arguments: list[Concrete], result: Concrete) -> tuple[int, Collection[str]] | None:
            machine.steps, machine.depth, machine.watchers = world.steps, 0, []
            ran.clear()
            try:
                value = machine.routine(symbol)(machine, arguments, ())
            except (Ended, RecursionError):
                return None
            return (world.steps - machine.steps, ran) if value == result or admits(value, result) else None

        return probe

    def _defined(self, function: str) -> Function:
        symbol = self._source.symbols.get(function)
        if not isinstance(symbol, Function) or symbol.is_declaration:
            raise ValueError(f"the module does not define a function {function}")
        return symbol

    def _machine(self, world: World) -> Machine:
        if (shapes := self._shapes.get(world.vscale)) is None:
            shapes = self._shapes[world.vscale] = Shapes(self._source.layout, world.vscale)
        if (placement := self._placements.get(id(world.addresses))) is None:
            if len(self._placements) >= _PLACEMENTS:
                self._placements.clear()
            placement = self._placements[id(world.addresses)] = Placement(self._source, world.addresses)
        return Machine(self._source, shapes, world, placement, partial(self._routine, shapes))

    def _routine(self, shapes: Shapes, function: Function) -> Routine:
        routine = self._routines.get((shapes, function))
        if routine is None:
            routine = self._routines[shapes, function] = self._prepare(shapes, function)
        return routine

    def _prepare(self, shapes: Shapes, function: Function) -> Routine:
        if self._has_fat_pointers:
            raise CannotTell("pointers that are wider than their index")
        if "naked" in function.attributes:
            raise CannotTell("a naked function")
        least, most = map(int, [*str(function.attributes.get("vscale_range", "1 0")).split() * 2][:2])
        if not least <= shapes.vscale <= (most or shapes.vscale):
            raise Undefined("a vscale outside the function's vscale_range")
        try:
            body = self._source.body(function)
        except EngineError as error:
            raise CannotTell(str(error)) from error
        return Routine(Context(self._source, shapes, function, body, self._triple, self._flags), body)
