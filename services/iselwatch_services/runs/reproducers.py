"""The command that shows a failure again."""

import re
import shlex
from typing import Any

from sqlalchemy import Connection

from iselwatch_services.back_ends import FINISHER, FROM_MIR, finish_flag
from iselwatch_services.errors import NotFoundError
from iselwatch_services.fleet.engines import EngineIdentity
from iselwatch_services.results.cases import load_case
from iselwatch_services.results.outcomes import Outcome, Stage
from iselwatch_services.runs.models import Run, RunOptions
from iselwatch_services.settings import MIB
from iselwatch_services.targets import Target
from iselwatch_services.text import decode, printable

_SELECT = "-stop-after=finalize-isel"
_VERIFY = "-verify-machineinstrs"
_FROM_STORE = re.compile(r"iselwatch case ([0-9a-f]+) \| (.*)", re.DOTALL)
LONGEST_INLINE_CASE = 32 * 1024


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


def standing_alone(conn: Connection, command: str, cases_at: str) -> str:
    """The same for a shell without iselwatch or its store. A case that cannot be pasted is a file to save."""
    if not (found := _FROM_STORE.fullmatch(command)):
        return command
    digest, rest = found.groups()
    try:
        case = load_case(conn, digest)
    except NotFoundError:
        return command
    text, end = decode(case), f"END_{digest[:8]}"
    # A terminal takes a tab for completion, and drops what follows the first 4,095 characters of a line.
    is_plain = printable(text).encode() == case and not re.search(
        rf"\t|^.{{1000}}|^{end}$", text, re.MULTILINE
    )
    if is_plain and len(case) <= LONGEST_INLINE_CASE:
        return f"cat <<'{end}' | {rest}\n{text.removesuffix(chr(10))}\n{end}"
    return f"({rest}) < case-{digest}  # saved from {cases_at}{digest}"
