"""The command that shows a failure again."""

import shlex
from typing import Any

from iselwatch_services.back_ends import FINISHER, FROM_MIR, finish_flag
from iselwatch_services.fleet.engines import EngineIdentity
from iselwatch_services.results.outcomes import Outcome, Stage
from iselwatch_services.runs.models import Run, RunOptions
from iselwatch_services.settings import MIB
from iselwatch_services.targets import Target

_SELECT = "-stop-after=finalize-isel"
_VERIFY = "-verify-machineinstrs"


def llc_arguments(
    engine: EngineIdentity, target: Target, outcome: str, stage: str, source: str, output: str
) -> str:
    """All after the program. `source` and `output` are as a shell reads them."""
    flags = shlex.join(target.under(shlex.split(engine.flags)).flags)
    files = f"-o {output} -" if source == "-" else f"{source} -o {output}"
    if stage == Stage.SELECTION:
        return f"{flags} {_SELECT} {files}"
    last = _VERIFY if outcome == Outcome.INVALID_MIR else finish_flag(target.triple)
    if engine.kind == "builtin":
        return f"{flags} -o - {source} | {shlex.join([FINISHER, *target.flags, *FROM_MIR, last])} -o {output}"
    return f"{flags} {f'{_SELECT} ' * (last == _VERIFY)}{last} {files}"


def llc_command(
    engine: EngineIdentity, target: Target, options: RunOptions, outcome: str, stage: str, *files: str
) -> str:
    limit = {
        Outcome.TIMEOUT.value: f"timeout {options.timeout:g} ",
        Outcome.OUT_OF_MEMORY.value: f"prlimit --as={options.memory_mib * MIB or 'unlimited'} ",
    }.get(outcome, "")
    return f"{limit}{engine.command} {llc_arguments(engine, target, outcome, stage, *files)}"


def reproduce_command(run: Run, target: str, outcome: str, stage: str, failure: Any) -> str | None:
    """`failure` has `case_digest` and `command`."""
    if failure.command or failure.case_digest is None:
        return failure.command or None
    output = "-" if outcome == Outcome.OK else "/dev/null"  # with an unknown intrinsic, the call shows there
    command = llc_command(run.engine.identity, Target.of(target), run.options, outcome, stage, "-", output)
    return f"iselwatch case {failure.case_digest} | {command}"
