"""The command that shows a failure again."""

import shlex

from iselwatch_services.fleet.engines import EngineIdentity
from iselwatch_services.results.outcomes import Outcome
from iselwatch_services.runs.models import Run, RunOptions
from iselwatch_services.settings import MIB
from iselwatch_services.targets import Target


def llc_flags(engine: EngineIdentity, target: Target) -> str:
    return shlex.join([*target.under(shlex.split(engine.flags)).flags, "-stop-after=finalize-isel"])


def llc_command(engine: EngineIdentity, target: Target, options: RunOptions, outcome: str) -> str:
    """All but the input and the output."""
    limit = {
        Outcome.TIMEOUT.value: f"timeout {options.timeout:g} ",
        Outcome.OUT_OF_MEMORY.value: f"prlimit --as={options.memory_mib * MIB or 'unlimited'} ",
    }.get(outcome, "")
    return f"{limit}{engine.command} {llc_flags(engine, target)}"


def reproduce_command(run: Run, target: str, outcome: str, case: str | None) -> str | None:
    if case is None:
        return None
    command = llc_command(run.engine.identity, Target.of(target), run.options, outcome)
    # With an unknown intrinsic llc succeeds, and the call shows in its output.
    return f"iselwatch case {case} | {command} -o {'-' if outcome == Outcome.OK else '/dev/null'} -"
