"""Reading comparisons and their reports."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, Connection, func, select

from iselwatch_services.comparisons.changes import Changes
from iselwatch_services.comparisons.confirming import CONFIRM
from iselwatch_services.comparisons.models import Comparison, ComparisonState, Pair, Report
from iselwatch_services.comparisons.policy import Checks
from iselwatch_services.comparisons.search import PairQuery
from iselwatch_services.comparisons.verdict import Verdict
from iselwatch_services.errors import ConflictError, NotFoundError
from iselwatch_services.paging import Page, Paging, decode_cursor, page_of
from iselwatch_services.queue.jobs import IS_OPEN
from iselwatch_services.runs.catalog import find_runs
from iselwatch_services.runs.models import OPEN_STATES, Progress, RunState
from iselwatch_services.runs.progress import run_progress
from iselwatch_services.signatures.ownership import load_ownership
from iselwatch_services.store import blobs
from iselwatch_services.store.schema import comparisons, jobs, runs


class ComparisonQuery(Paging):
    verdict: Verdict | None = None


def uses_run(run_id: int | ColumnElement[int]) -> ColumnElement[bool]:
    return (comparisons.c.base_run_id == run_id) | (comparisons.c.head_run_id == run_id)


def open_comparisons(conn: Connection, run_id: int) -> Sequence[int]:
    return conn.scalars(
        select(comparisons.c.id).where(uses_run(run_id), comparisons.c.finished_at.is_(None))
    ).all()


def get_comparison(conn: Connection, comparison_id: int) -> Comparison:
    found = find_comparisons(conn, [comparisons.c.id == comparison_id], 1)
    if not found:
        raise NotFoundError(f"no comparison {comparison_id}")
    return found[0]


def get_finished(conn: Connection, comparison_id: int) -> Comparison:
    comparison = get_comparison(conn, comparison_id)
    if comparison.state != ComparisonState.FINISHED:
        raise ConflictError(comparison.error or f"comparison {comparison_id} is {comparison.state}")
    return comparison


def page_comparisons(conn: Connection, query: ComparisonQuery) -> Page[Comparison]:
    conditions = [comparisons.c.verdict == query.verdict] if query.verdict else []
    if query.cursor:
        conditions.append(comparisons.c.id < decode_cursor(query.cursor, 1)[0])
    return page_of(
        find_comparisons(conn, conditions, query.limit + 1), query.limit, lambda c: c, lambda c: [c.id]
    )


def page_changes(conn: Connection, comparison_id: int, query: PairQuery) -> Page[Pair]:
    return Changes(conn, get_finished(conn, comparison_id), query).page()


def find_comparisons(
    conn: Connection, conditions: Sequence[ColumnElement[bool]], limit: int
) -> list[Comparison]:
    columns = [column for column in comparisons.c if column.name not in ("report", "checks")]
    rows = conn.execute(
        select(*columns).where(*conditions).order_by(comparisons.c.id.desc()).limit(limit)
    ).all()
    ids = {run_id for row in rows for run_id in (row.base_run_id, row.head_run_id)}
    found = {run.id: run for run in find_runs(conn, [runs.c.id.in_(ids)], len(ids))}
    return [
        Comparison(**row._asdict(), base=found[row.base_run_id], head=found[row.head_run_id])
        for row in rows
        if row.base_run_id in found and row.head_run_id in found  # else deleted between the two queries
    ]


def load_checks(conn: Connection, comparison_id: int) -> Checks:
    return Checks.model_validate(
        conn.scalar(select(comparisons.c.checks).where(comparisons.c.id == comparison_id)) or {}
    )


def get_report(conn: Connection, comparison_id: int) -> Report:
    """What `iselwatch compare --format json` prints; 409 until the comparison is finished."""
    get_finished(conn, comparison_id)
    blob = conn.scalar(select(comparisons.c.report).where(comparisons.c.id == comparison_id))
    if blob is None:
        raise ConflictError(f"comparison {comparison_id} has just been deleted or reopened")
    report, owned = Report.model_validate_json(blobs.unpack(blob)), load_ownership(conn)
    for about in report.signatures():  # its verdict stays, but it shows today's owners
        vars(about).update(owned[about.signature])
    return report


def comparison_progress(conn: Connection, comparison: Comparison) -> Progress:
    if comparison.state in (ComparisonState.CONFIRMING, ComparisonState.MEASURING):
        of_stage = (jobs.c.kind == CONFIRM.name) == (comparison.state == ComparisonState.CONFIRMING)
        counted = select(func.count(), func.count().filter(~IS_OPEN)).where(comparison.owner.jobs, of_stage)
        total, done = conn.execute(counted).one()
        return Progress(stage=comparison.state, done=done, total=total, reused=0)
    sides = [run_progress(conn, run) for run in (comparison.base, comparison.head)]
    stage = next(
        (stage for stage in OPEN_STATES if any(side.stage == stage for side in sides)), RunState.SELECTING
    )
    shown = sides if stage == RunState.SELECTING else [side for side in sides if side.stage == stage][:1]
    return Progress(
        stage=stage if comparison.is_open else comparison.state,
        done=sum(side.done for side in shown),
        total=sum(side.total for side in shown),
        reused=sum(side.reused for side in shown),
        waiting_for=sorted({name for side in sides for name in side.waiting_for}),
    )
