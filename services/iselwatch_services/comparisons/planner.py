"""A comparison's stages: wait for both runs, run the new failures again, measure, write the report."""

from collections.abc import Mapping

from sqlalchemy import Connection, insert, select, update

from iselwatch_services.comparisons import stages
from iselwatch_services.comparisons.catalog import get_comparison, load_checks
from iselwatch_services.comparisons.gate import judge
from iselwatch_services.comparisons.models import OPEN_STATES, Comparison, ComparisonState, Report
from iselwatch_services.comparisons.policy import Checks
from iselwatch_services.comparisons.report import build_report
from iselwatch_services.errors import ConflictError
from iselwatch_services.fleet.workers import Available
from iselwatch_services.measurements.plan import Plan
from iselwatch_services.measurements.summaries import summarize_sizes, summarize_timings
from iselwatch_services.queue.jobs import stop_reuse
from iselwatch_services.runs.catalog import get_run
from iselwatch_services.runs.models import RunState
from iselwatch_services.runs.planner import cancel_run, retry_run
from iselwatch_services.store import blobs
from iselwatch_services.store.database import Database, Lock, now
from iselwatch_services.store.schema import comparisons, failures


def start_comparison(
    conn: Connection, base_run_id: int, head_run_id: int, checks: Checks, *, owns_runs: bool
) -> int:
    """`owns_runs` says that the runs were started for this comparison, and are cancelled with it."""
    for run in (get_run(conn, base_run_id), get_run(conn, head_run_id)):
        if run.state in (RunState.CANCELLED, RunState.REJECTED) and not owns_runs:
            raise ConflictError(f"run {run.id} was {run.state}, so it cannot be compared")
    created = insert(comparisons).values(
        base_run_id=base_run_id,
        head_run_id=head_run_id,
        owns_runs=owns_runs,
        checks=checks.model_dump(exclude_defaults=True),
        state=ComparisonState.RUNNING,
        created_at=now(),
    )
    return int(conn.execute(created.returning(comparisons.c.id)).scalar_one())


def advance_comparison(db: Database, comparison_id: int, available: Available) -> None:
    """Move on if the runs allow it."""
    with db.write(Lock.PLANNING) as conn:
        comparison = get_comparison(conn, comparison_id)
        if not comparison.is_open or not _ready_to_report(conn, comparison, available):
            return
    # Outside the lock: a large report takes seconds, and submissions should not wait for it.
    with db.read() as conn:
        report = _report(conn, comparison)
    with db.write(Lock.PLANNING) as conn:
        current = get_comparison(conn, comparison_id)
        if current.state == ComparisonState.MEASURING and (current.base, current.head) == (
            comparison.base,
            comparison.head,
        ):
            _set_state(
                conn,
                comparison_id,
                ComparisonState.FINISHED,
                verdict=report.verdict,
                counts=report.counts.model_dump(),
                report=blobs.pack(report.model_dump_json().encode()),
                finished_at=now(),
            )


def cancel_comparison(conn: Connection, comparison_id: int) -> None:
    comparison = get_comparison(conn, comparison_id)
    if comparison.is_open:
        _end(conn, comparison, ComparisonState.CANCELLED, None)


def retry_comparison(conn: Connection, comparison_id: int) -> None:
    comparison = get_comparison(conn, comparison_id)
    if comparison.state == ComparisonState.REJECTED:
        raise ConflictError(f"comparison {comparison_id} was rejected: {comparison.error}")
    for run in (comparison.base, comparison.head):
        retry_with_comparisons(conn, run.id)
    if comparison.state == ComparisonState.CANCELLED:
        _reopen(conn, comparison_id)


def retry_with_comparisons(conn: Connection, run_id: int) -> None:
    """Retry a run, and withdraw the verdicts that rest on what it had lost."""
    before = get_run(conn, run_id)
    retry_run(conn, run_id)
    if get_run(conn, run_id) != before:
        uses_run = (comparisons.c.base_run_id == run_id) | (comparisons.c.head_run_id == run_id)
        decided = comparisons.c.state.in_((*OPEN_STATES, ComparisonState.FINISHED))
        for comparison_id in conn.scalars(select(comparisons.c.id).where(uses_run, decided)).all():
            _reopen(conn, comparison_id)


def record_confirmation(conn: Connection, shard_id: int, repeated: Mapping[int, bool]) -> None:
    """Note for some failures of a shard, by ordinal, whether they happened again."""
    for ordinal, failed in repeated.items():
        conn.execute(
            update(failures)
            .where(failures.c.shard_id == shard_id, failures.c.ordinal == ordinal)
            .values({"confirmed": True} if failed else {"confirmed": True, "flaky": True})
        )
    if not all(repeated.values()):
        stop_reuse(conn, shard_id)


def _ready_to_report(conn: Connection, comparison: Comparison, available: Available) -> bool:
    for run in (comparison.base, comparison.head):
        if run.state == RunState.REJECTED:
            _end(conn, comparison, ComparisonState.REJECTED, run.error)
            return False
        if run.state == RunState.CANCELLED:
            _end(conn, comparison, ComparisonState.CANCELLED, f"run {run.id} was cancelled")
            return False
    if comparison.base.is_open or comparison.head.is_open:
        return False
    state = comparison.state
    while state == ComparisonState.RUNNING or not stages.has_work(conn, comparison, state, available):
        if state == ComparisonState.MEASURING:
            return True
        state = ComparisonState.CONFIRMING if state == ComparisonState.RUNNING else ComparisonState.MEASURING
        stages.queue_work(conn, comparison, state, available)
        _set_state(conn, comparison.id, state)
    return False


def _report(conn: Connection, comparison: Comparison) -> Report:
    checks = load_checks(conn, comparison.id)
    report = build_report(conn, comparison.id, comparison.base, comparison.head)
    plan = Plan(conn, comparison.id, comparison.base, comparison.head)
    report.sizes = summarize_sizes(plan) if checks.wants_size else []
    report.timings = summarize_timings(plan) if checks.wants_timing else []
    return judge(report, checks.policy)


def _end(conn: Connection, comparison: Comparison, state: ComparisonState, error: str | None) -> None:
    if conn.scalar(select(comparisons.c.owns_runs).where(comparisons.c.id == comparison.id)):
        for run in (comparison.base, comparison.head):
            cancel_run(conn, run.id)
        stages.release_work(conn, comparison)
    _set_state(conn, comparison.id, state, error=error, finished_at=now())


def _reopen(conn: Connection, comparison_id: int) -> None:
    cleared = dict.fromkeys(("error", "verdict", "counts", "report", "finished_at"))
    _set_state(conn, comparison_id, ComparisonState.RUNNING, **cleared)


def _set_state(conn: Connection, comparison_id: int, state: ComparisonState, **more: object) -> None:
    conn.execute(update(comparisons).where(comparisons.c.id == comparison_id).values(state=state, **more))
