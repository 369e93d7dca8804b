"""A quick way to tell that a build is right on an input, for a function that only computes its result.

It finds no fault itself: whatever it does not pass is left to an `Expectation`.
"""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from iselwatch_engine.ir import types as ty
from iselwatch_engine.ir.module import Function
from iselwatch_workers.checks.execute.expectations import Bench
from iselwatch_workers.checks.execute.plans import Record, applied
from iselwatch_workers.checks.execute.reference import World
from iselwatch_workers.checks.execute.runtime import Status

Screen = Callable[[int], tuple[int, Collection[str]] | None]
"""For a row that is plainly right, the steps and the blocks that the reference ran."""


def screen_for(bench: Bench, records: Sequence[Record], steps: int) -> Screen:
    trial, setting, inputs, result = (
        bench.trial,
        bench.setting,
        bench.trial.inputs,
        bench.trial.prototype.result,
    )
    only_computes = not (bench.places or trial.conducts or result.type is ty.VOID)
    if (
        not only_computes
        or trial.prototype.fixed is not None
        or not all(isinstance(each, Function) for each in trial.reach)
    ):
        return lambda row: None
    after, is_plain = applied(records, bench.images, setting.form.machine)
    is_plain &= np.array([record.status == Status.RETURNED for record in records])
    for span in bench.preserved:
        is_plain &= (after[:, span] == bench.images[:, span]).all(axis=1)
    rows, form, read = is_plain.tolist(), setting.form, result.reader(setting.form, setting.vscale)
    probe = setting.program.prober(
        trial.function.name, World(addresses=setting.addresses, vscale=setting.vscale, steps=steps)
    )
    given = memoryview(bench.images[:, inputs.arguments.offset :][:, : inputs.arguments.size].tobytes())
    returned = memoryview(after[:, inputs.result.offset :][:, : inputs.result.size].tobytes())

    def screen(row: int) -> tuple[int, Collection[str]] | None:
        area, outcome = given[row * inputs.arguments.size :], returned[row * inputs.result.size :]
        if rows[row] and result.is_extended(outcome, form):
            return probe([each(area) for each in bench.parameters], read(outcome))
        return None

    return screen
