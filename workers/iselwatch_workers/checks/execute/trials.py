"""The functions of a module that are to be run, each with its inputs; and the driver that they share."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from iselwatch_engine.ir import types as ty
from iselwatch_engine.ir.module import Function, GlobalValue, GlobalVariable
from iselwatch_workers.checks.execute.callees import (
    Conduct,
    Prototype,
    conduct_of,
    key_of,
    prototype_of,
    stand_ins_for,
)
from iselwatch_workers.checks.execute.cells import Format, NotRunnableError, lane_count
from iselwatch_workers.checks.execute.drivers import driver_ir, thunk, thunk_name
from iselwatch_workers.checks.execute.inputs import Inputs
from iselwatch_workers.checks.execute.runtime import answer_index
from iselwatch_workers.checks.execute.shapes import Shapes
from iselwatch_workers.checks.execute.survey import Site, Survey, instructions

_INPUTS = ((120, 400), (1500, 4000))
"""By whether a function is small, without loops and calls; and then by whether it is delicate."""
_SMALL_LINES = 40
_FEWEST_ALONE, _MOST_ALONE, _LANES_ALONE = 120, 800, 1600
# They treat all values alike.
_MOVES = {"ret", "call", "load", "store", "alloca", "shufflevector", "insertvalue", "extractvalue", "va_arg"}
# Operations whose faults may show on one input in hundreds.
_DELICATE = re.compile(
    r"\b(half|bfloat|float|double|fp128|x86_fp80|i128|[us](div|rem)|atomicrmw|cmpxchg)\b|\d x [ihbfd]\w+>"
    r"|@llvm\.(?!mem|lifetime|dbg|assume|expect|va_|experimental.noalias)"
)


@dataclass(frozen=True, eq=False)
class Trial:
    function: Function
    reach: Sequence[GlobalValue]
    prototype: Prototype
    thunk: str
    conducts: dict[str, Conduct]  # by `key_of`
    inputs: Inputs

    @cached_property
    def conduct_by_id(self) -> dict[int, Conduct]:
        return {conduct.stand_in.id: conduct for conduct in self.conducts.values()}

    def answer_at(self, conduct: Conduct, calls: int) -> int:
        """Where in an image a stand-in's answer lies, after so many calls with an effect."""
        first, distance = self.inputs.answers[conduct.stand_in.id]
        return first if conduct.is_pure else first + distance * answer_index(calls)


class Trials:
    def __init__(self, survey: Survey, names: Sequence[str], form: Format) -> None:
        self.survey, self.form = survey, form
        self.stand_ins = stand_ins_for(survey, form)
        self.prototypes: dict[str, Prototype] = {}
        self.refused: dict[str, str] = {}  # why, by name
        for name in names:
            try:
                if name not in survey.functions or "@" in name:  # to a linker, that starts a version
                    raise NotRunnableError("its name cannot be linked")
                self.prototypes[name] = prototype_of(survey.functions[name], survey, form)
            except NotRunnableError as error:
                self.refused[name] = str(error)
        texts = {name: thunk(prototype, form) for name, prototype in self.prototypes.items()}
        distinct = {text: index for index, text in enumerate(dict.fromkeys(texts.values()))}
        self._thunks = {name: thunk_name(distinct[text]) for name, text in texts.items()}
        variables = survey.module.globals.values()
        externals = [each for each in variables if isinstance(each, GlobalVariable) and each.is_declaration]
        self.driver_ir = driver_ir(list(distinct), self.stand_ins.values(), externals, form)

    def prepare(self, name: str, *, has_base: bool) -> Trial:
        survey, prototype = self.survey, self.prototypes[name]
        function = survey.functions[name]
        reach = survey.reach(function)
        sites: dict[str, list[Site]] = defaultdict(list)
        for each in reach:
            if isinstance(each, Function) and each.is_declaration:
                sites.setdefault(each.name, [])
            elif isinstance(each, Function):
                for site in survey.sites(each):
                    sites[key_of(site.call)].append(site)
        conducts = {
            key: conduct_of(self.stand_ins[key], found, self.form)
            for key, found in sites.items()
            if key in self.stand_ins
        }
        shapes = Shapes(survey, function, prototype.parameters, conducts)
        variables = [each for each in reach if isinstance(each, GlobalVariable) and survey.is_writable(each)]
        is_cheap = len(function.lines) < _SMALL_LINES and not shapes.has_loop and not conducts
        most = _INPUTS[is_cheap][bool(_DELICATE.search(survey.text(function)))]
        if not has_base:
            most = min(most, self._most_alone(prototype, reach))
        inputs = Inputs(name, prototype, conducts, variables, shapes, self.form, most)
        return Trial(function, reach, prototype, self._thunks[name], conducts, inputs)

    def _most_alone(self, prototype: Prototype, reach: Sequence[GlobalValue]) -> int:
        """Without a base, the reference follows every input, at a cost for each lane."""
        reached = [each for each in reach if isinstance(each, Function)]
        defined = [each for each in reached if not each.is_declaration]
        opcodes = {each.opcode for function in defined for each in instructions(self.survey.body(function))}
        if opcodes <= _MOVES and not any(each.name.startswith("llvm.") for each in reached):
            return _FEWEST_ALONE
        # Scalar code beside a vector must not pay for it, so only the narrowest argument counts.
        cells = [cell for each in prototype.parameters for cell in each.cells if cell.type is not ty.PTR]
        lanes = min((lane_count(cell.type, 1) for cell in cells), default=1)
        return max(_FEWEST_ALONE, min(_MOST_ALONE, _LANES_ALONE // lanes))
