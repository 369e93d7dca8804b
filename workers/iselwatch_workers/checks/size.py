"""Finishing functions to object code, to count their bytes."""

from collections.abc import Mapping

from iselwatch_services.checks.check import CheckJob
from iselwatch_services.checks.size import Sizes
from iselwatch_services.results.records import Failure
from iselwatch_workers.engines.finishing import Finisher
from iselwatch_workers.jobs.context import JobContext
from iselwatch_workers.jobs.finish import finish_functions
from iselwatch_workers.jobs.isolation import Scope
from iselwatch_workers.jobs.source import Source


def measure(context: JobContext, job: CheckJob) -> Sizes:
    names, found = context.names(job.module, job.ordinals), Sizes()
    sides = [
        measure_sizes(context.source(job.module, d), names, is_whole_module=job.whole)
        for d in context.drivers(job)
    ]
    for ordinal in names:
        before, after = (side[str(ordinal)] for side in sides)
        if isinstance(before, str) or isinstance(after, str):
            found.unmeasured[ordinal] = before if isinstance(before, str) else str(after)
        else:
            found.findings[ordinal] = before, after
    return found


def measure_sizes(source: Source, names: Mapping[int, str], *, is_whole_module: bool) -> dict[str, int | str]:
    """By ordinal: the function's bytes, or why there are none."""
    symbols = {ordinal: source.symbol(ordinal, name) for ordinal, name in names.items()}
    scope = Scope.WHOLE if is_whole_module else Scope.PART
    finished = finish_functions(Finisher(source.driver), source, scope, list(symbols.values()), None)
    found: dict[str, int | str] = {}
    for ordinal, symbol in symbols.items():
        code = finished[symbol]
        if isinstance(code, Failure):
            found[str(ordinal)] = code.message
        elif code is None:
            found[str(ordinal)] = "`bundled` reads assembly only for the machine that it runs on"
        else:
            found[str(ordinal)] = "the target has no object code" if code.bytes is None else code.bytes
    return found
