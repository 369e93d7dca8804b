"""Compares what a block does after each phase with what it did as it was built."""

from __future__ import annotations

import random
from collections import Counter

from iselwatch_engine.dag import isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Node
from iselwatch_engine.errors import InvariantError
from iselwatch_engine.evaluation.machine import Run, World, awkward_bits
from iselwatch_engine.evaluation.values import Garbage, NotEvaluable, extend
from iselwatch_engine.mir.function import MachineBlock
from iselwatch_engine.pipeline import PHASES, Phase

_REFERENCE_RUNS = 6


class Reference:
    """What the first DAG does in one world. Bits that change with the undefined bits are left open."""

    def __init__(self, dag: DAG, seed: object) -> None:
        self.world = World(seed, dag.pointer.bits)
        self.world.own_objects = len(dag.function.stack)
        self._keep_promises(dag)
        self.noise: Garbage = random.Random(repr(seed)).getrandbits
        asked: list[int] = []

        def zeros(bits: int) -> int:
            asked.append(bits)
            return 0

        runs = [Run(dag, self.world, zeros).effects]
        if any(asked):
            fillings: list[Garbage] = [lambda bits: (1 << bits) - 1, *[self.noise] * _REFERENCE_RUNS]
            runs += [Run(dag, self.world, garbage).effects for garbage in fillings]
        self.effects = runs[0]
        self.open_bits: Counter[str] = Counter()
        for run in runs[1:]:
            for what in run.keys() | self.effects.keys():
                both = what in run and what in self.effects
                self.open_bits[what] |= run[what] ^ self.effects[what] if both else -1

    def _keep_promises(self, dag: DAG) -> None:
        """A register that is asserted to be extended must be."""
        for node in dag.nodes():
            if node.op in (isd.ASSERT_SEXT, isd.ASSERT_ZEXT):
                if node.ops[0].op != isd.COPY_FROM_REG:
                    raise NotEvaluable("an extended result of a call, or an extended stack argument")
                extension = isd.SIGN_EXTEND if node.op == isd.ASSERT_SEXT else isd.ZERO_EXTEND
                value = awkward_bits(self.world.random, node.attr.bits)
                self.world.values[node.ops[0].attr] = extend(
                    value, node.attr.bits, extension, node.vt.bits, int
                )

    def difference(self, dag: DAG) -> str | None:
        effects = Run(dag, self.world, self.noise).effects
        for what in sorted(effects.keys() | self.effects.keys()):
            before, after = self.effects.get(what), effects.get(what)
            if before is None or after is None:
                if not self.open_bits[what]:
                    return f"{what} is {'now' if before is None else 'no longer'} set"
            elif (before ^ after) & ~self.open_bits[what]:
                return f"{what} was {before:#x} and is now {after:#x}"
        return None


class Checker:
    """An observer of the pipeline. It counts the DAGs that it `compared`, and why it `skipped` others."""

    def __init__(self, worlds: int = 8, seed: object = 0) -> None:
        self.worlds = worlds
        self.seed = seed
        self.compared = 0
        self.skipped: Counter[str] = Counter()
        self._references: list[Reference] = []
        self._obstacle = ""
        self._root: Node | None = None

    def summary(self) -> str:
        skipped = [f"  {count} not evaluated: {reason}" for reason, count in self.skipped.most_common()]
        return "\n".join([f"{self.compared} DAGs do what they did when they were built", *skipped])

    def __call__(self, phase: Phase, block: MachineBlock, dag: DAG) -> None:
        if phase is PHASES[0]:
            self._references = []
            for index in range(self.worlds):
                try:
                    self._references.append(Reference(dag, (self.seed, index)))
                except NotEvaluable as obstacle:
                    self._obstacle = str(obstacle)
            self._root = dag.root
            return
        if dag.root is self._root and self._references and phase is not PHASES[-1]:
            return  # the phase had nothing to do
        self._root, compared = dag.root, False
        for reference in self._references:
            try:
                difference = reference.difference(dag)
            except NotEvaluable as obstacle:
                self._obstacle = str(obstacle)
                continue
            if difference:
                raise InvariantError(
                    f"The phase {phase.name} changed what a block does", f"In {block}, {difference}."
                )
            compared = True
        if compared:
            self.compared += 1
        else:
            self.skipped[self._obstacle] += 1
