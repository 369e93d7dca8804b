"""A run's answer: its totals per target, and its failures by signature."""

from collections import Counter

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from iselwatch_services.results.totals import Totals
from iselwatch_services.runs.models import Progress, Run
from iselwatch_services.runs.progress import run_progress
from iselwatch_services.signatures.catalog import FailureGroup, failure_groups
from iselwatch_services.signatures.history import known_miscompiles


class TargetSummary(Totals):
    target: str


class RunSummary(BaseModel):
    run: int
    about: Run
    progress: Progress
    targets: list[TargetSummary]
    failures: list[FailureGroup]
    wrong_code: dict[str, int] = Field(
        {}, description="By signature: functions that comparisons found wrong."
    )


def summarize_run(conn: Connection, run: Run) -> RunSummary:
    """What `iselwatch run --format json` prints."""
    return RunSummary(
        run=run.id,
        about=run,
        progress=run_progress(conn, run),
        targets=summarize_targets(conn, run),
        failures=failure_groups(conn, run),
        wrong_code=dict(sum(known_miscompiles(conn, [run.id]).values(), Counter[str]()).most_common()),
    )


def summarize_targets(_conn: Connection, run: Run) -> list[TargetSummary]:
    """Totals per target; empty until the run is finished."""
    return [TargetSummary(target=t.name, **dict(t.totals)) for t in run.targets if t.totals]
