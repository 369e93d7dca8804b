"""The phases, as one table, and the driver that takes a function through them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from time import perf_counter_ns
from typing import NamedTuple

from iselwatch_engine import invariants as holds
from iselwatch_engine.builder.function import FunctionBuilder, ModuleContext
from iselwatch_engine.combine import combine
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.ir.module import Function
from iselwatch_engine.legalize.operations import legalize_operations
from iselwatch_engine.legalize.types import legalize_types
from iselwatch_engine.mir.checks import check_dominance, check_function
from iselwatch_engine.mir.emitter import Emitter
from iselwatch_engine.mir.function import MachineBlock, MachineFunction
from iselwatch_engine.schedule import schedule
from iselwatch_engine.selection import select


class Phase(NamedTuple):
    name: str
    title: str  # LLVM's, for dumps
    run: Callable[[DAG], object]
    invariants: tuple[Callable[[DAG], None], ...]
    only_after_change: bool = False  # skipped if the phase before it had nothing to do


_TYPED = (holds.well_typed,)
_LEGAL_TYPES = (*_TYPED, holds.only_legal_types)
_LEGAL = (*_LEGAL_TYPES, holds.only_legal_operations)

PHASES = (
    Phase("build", "Initial selection DAG", DAG.nodes, _TYPED),
    Phase("combine1", "Optimized lowered selection DAG", combine, _TYPED),
    Phase("legalize-types", "Type-legalized selection DAG", legalize_types, _LEGAL_TYPES),
    Phase(
        "combine2", "Optimized type-legalized selection DAG", combine, _LEGAL_TYPES, only_after_change=True
    ),
    Phase("legalize-ops", "Legalized selection DAG", legalize_operations, _LEGAL),
    Phase("combine3", "Optimized legalized selection DAG", combine, _LEGAL, only_after_change=True),
    Phase("select", "Selected selection DAG", select, (holds.only_machine_nodes,)),
)
PHASE_NAMES = (*(phase.name for phase in PHASES), "schedule", "emit")

#: Called with each block's DAG after each phase.
Observer = Callable[[Phase, MachineBlock, DAG], None]


@dataclass
class Selection:
    """A selected function, and what it took. Both lists follow PHASE_NAMES, summed over the blocks."""

    function: MachineFunction
    nanoseconds: list[int] = field(default_factory=lambda: [0] * len(PHASE_NAMES))
    nodes: list[int] = field(default_factory=lambda: [0] * len(PHASE_NAMES))

    def release(self) -> None:
        """Break the cycles among blocks and instructions, which spares the collector a search for them."""
        for block in self.function.blocks:
            block.instructions.clear()
            block.successors.clear()


def select_function(
    module: ModuleContext, function: Function, verify: bool = False, observer: Observer | None = None
) -> Selection:
    """With `verify`, every invariant is checked after every phase."""
    clock = perf_counter_ns()
    builder = FunctionBuilder(module, function)
    emitter = Emitter(module.target, builder.machine)
    selection = Selection(builder.machine)
    times, nodes = selection.nanoseconds, selection.nodes
    for built in builder.dags():
        dag, changed, size = built.dag, True, len(built.dag.nodes())
        for index, phase in enumerate(PHASES):
            if changed or not phase.only_after_change:
                dag.step = phase.name
                before = dag.root
                phase.run(dag)
                changed = dag.root is not before
                if changed and phase.run is not select:
                    size = len(dag.nodes())
            nodes[index] += size
            times[index] -= clock - (clock := perf_counter_ns())
            if verify:
                for invariant in phase.invariants:
                    invariant(dag)
            if observer:
                observer(phase, built.block, dag)
        order = schedule(dag.root)
        nodes[-3] = nodes[-2] = nodes[-2] + len(order)
        times[-2] -= clock - (clock := perf_counter_ns())
        emitter.emit_block(built.block, order)
        times[-1] -= clock - (clock := perf_counter_ns())
    check_function(builder.finish())
    if verify:
        check_dominance(selection.function)
    builder.release()
    nodes[-1] = sum(len(block.instructions) for block in selection.function.blocks)
    times[-1] += perf_counter_ns() - clock
    return selection
