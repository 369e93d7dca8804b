"""A comparison's stages: wait for both runs, run the new failures again, check, write the report.

It does without the jobs that no worker can do. The report says what was not measured. Whatever takes a
connection needs `Lock.PLANNING`.
"""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Select, insert, select, true, update

from iselwatch_services.checks.check import Check
from iselwatch_services.checks.execute.check import EXECUTE, count_executions
from iselwatch_services.comparisons.acceptance import apply_acceptance
from iselwatch_services.comparisons.catalog import get_comparison, load_checks, open_comparisons, uses_run
from iselwatch_services.comparisons.checking import check_jobs, count_planned, summarize_check
from iselwatch_services.comparisons.confirming import CONFIRM, confirmations
from iselwatch_services.comparisons.counterparts import match_counterparts
from iselwatch_services.comparisons.differences import store_differences
from iselwatch_services.comparisons.gate import judge
from iselwatch_services.comparisons.models import OPEN_STATES, Comparison, ComparisonState, Report
from iselwatch_services.comparisons.pairs import Pairs
from iselwatch_services.comparisons.policy import Checks, Policy
from iselwatch_services.comparisons.renames import find_renames
from iselwatch_services.comparisons.report import build_report
from iselwatch_services.errors import ConflictError
from iselwatch_services.fleet.workers import engine_ids_by_worker, stranded_jobs
from iselwatch_services.queue.jobs import IS_OPEN, JobState, enqueue, has_jobs, release_jobs
from iselwatch_services.results.outcomes import Stage
from iselwatch_services.runs import models as run_models
from iselwatch_services.runs import planner as run_planner
from iselwatch_services.runs.catalog import get_run
from iselwatch_services.runs.models import Run, RunState
from iselwatch_services.signatures.history import known_miscompiles
from iselwatch_services.store import blobs
from iselwatch_services.store.database import Database, Lock, now
from iselwatch_services.store.schema import comparisons, jobs, runs, workers

_STOPPED = (RunState.REJECTED, RunState.CANCELLED)
_its_runs = select(runs.c.id).where(uses_run(runs.c.id))
READY_COMPARISONS: Select[int] = select(comparisons.c.id).where(
    comparisons.c.state.in_(OPEN_STATES),
    ~_its_runs.where(runs.c.state.in_(run_models.OPEN_STATES)).exists()
    | _its_runs.where(runs.c.state.in_(_STOPPED)).exists(),
)
_LOST_CHECK = (jobs.c.state == JobState.LOST) & (jobs.c.kind != CONFIRM.name)


def start_comparison(conn: Connection, base: Run, head: Run, checks: Checks, *, owns_runs: bool) -> int:
    """`owns_runs` says that the runs were started for this comparison, and are cancelled with it."""
    for run in (base, head):
        if run.state in _STOPPED and not owns_runs:
            raise ConflictError(f"run {run.id} was {run.state}, so it cannot be compared")
    created = insert(comparisons).values(
        base_run_id=base.id,
        head_run_id=head.id,
        owns_runs=owns_runs,
        by_name=base.corpus.digest != head.corpus.digest,
        checks=checks.model_dump(exclude_defaults=True),
        state=ComparisonState.RUNNING,
        created_at=now(),
    )
    return int(conn.execute(created.returning(comparisons.c.id)).scalar_one())


def hand_over(conn: Connection, comparison_id: int, worker: str | None) -> None:
    """While that command lives, its engines are the only ones that count for the comparison."""
    _update(conn, comparison_id, worker=worker)


def advance_comparison(db: Database, comparison_id: int, known: Sequence[Check[Any, Any]]) -> None:
    """Move on if the runs allow it."""
    with db.write(Lock.PLANNING) as conn:
        comparison, asked = get_comparison(conn, comparison_id), load_checks(conn, comparison_id)
        checks = list(filter(asked.wants, known))
        if not comparison.is_open or not _ready_to_report(conn, comparison, checks):
            return
    # Outside the lock: a large report takes seconds, and submissions should not wait for it.
    with db.read() as conn:
        comparison.renames = find_renames(conn, Pairs(comparison))
        report, differences = build_report(conn, comparison, asked.policy or Policy())
        _check_and_judge(conn, comparison, report, asked, checks)
    with db.write(Lock.PLANNING) as conn:
        latest = get_comparison(conn, comparison_id)
        if (latest.state, latest.base, latest.head) == (
            ComparisonState.MEASURING,
            comparison.base,
            comparison.head,
        ):
            store_differences(conn, comparison_id, differences)
            apply_acceptance(conn, report)
            _update(
                conn,
                comparison_id,
                state=ComparisonState.FINISHED,
                verdict=report.verdict,
                renames=comparison.renames,
                is_indexed=True,
                counts=report.counts.model_dump(),
                report=blobs.pack(report.model_dump_json().encode()),
                finished_at=now(),
            )


def cancel_comparison(conn: Connection, comparison_id: int) -> Comparison:
    if (comparison := get_comparison(conn, comparison_id)).is_open:
        _end(conn, comparison, ComparisonState.CANCELLED, None)
    return get_comparison(conn, comparison_id)


def retry_comparison(conn: Connection, comparison_id: int) -> Comparison:
    """Retry both runs and the lost jobs of checks, and decide again."""
    comparison = get_comparison(conn, comparison_id)
    if comparison.state == ComparisonState.REJECTED:
        raise ConflictError(f"comparison {comparison_id} was rejected: {comparison.error}")
    for run in (comparison.base, comparison.head):
        retry_run(conn, run.id)
    if comparison.state == ComparisonState.CANCELLED or has_jobs(conn, comparison.owner, _LOST_CHECK):
        _reopen(conn, comparison)
    return get_comparison(conn, comparison_id)


def retry_run(conn: Connection, run_id: int) -> Run:
    """Queue again the lost shards, or what was left of a cancelled run, and withdraw the verdicts on it."""
    before = get_run(conn, run_id)
    if (run := run_planner.retry_run(conn, run_id)) != before:
        decided = comparisons.c.state.in_((*OPEN_STATES, ComparisonState.FINISHED))
        for comparison_id in conn.scalars(select(comparisons.c.id).where(uses_run(run_id), decided)).all():
            _reopen(conn, get_comparison(conn, comparison_id))
    return run


def _ready_to_report(conn: Connection, comparison: Comparison, checks: Sequence[Check[Any, Any]]) -> bool:
    for run in (comparison.base, comparison.head):
        if run.state in _STOPPED:
            _end(conn, comparison, ComparisonState(run.state), run.error or f"run {run.id} was cancelled")
            return False
    if comparison.base.is_open or comparison.head.is_open:
        return False
    state = comparison.state
    while not _has_work(conn, comparison):
        if state == ComparisonState.MEASURING:
            return True
        if state == ComparisonState.RUNNING:
            if comparison.by_name:
                match_counterparts(conn, comparison)
            state, specs = ComparisonState.CONFIRMING, confirmations(conn, comparison)
        else:
            state = ComparisonState.MEASURING
            specs = [spec for check in checks for spec in check_jobs(conn, comparison, check)]
        enqueue(conn, comparison.owner, specs)
        _update(conn, comparison.id, state=state)
    return False


def _has_work(conn: Connection, comparison: Comparison) -> bool:
    """Once those jobs are dropped that none of its workers can do."""
    its_own = select(comparisons.c.worker).where(comparisons.c.id == comparison.id)
    available = engine_ids_by_worker(conn, workers.c.name.in_(its_own)) or engine_ids_by_worker(conn)
    for stranded in stranded_jobs(conn, available, comparison.owner.jobs, IS_OPEN).values():
        release_jobs(conn, comparison.owner, stranded)
    return has_jobs(conn, comparison.owner, IS_OPEN)


def _check_and_judge(
    conn: Connection, comparison: Comparison, report: Report, asked: Checks, checks: Sequence[Check[Any, Any]]
) -> None:
    report.gate.policy = asked.policy_name
    for check in checks:
        setattr(report, check.key, summarize_check(conn, comparison, check))
    executions = getattr(report, EXECUTE.key)
    planned = sum(each.functions + sum(each.unmeasured.values()) for each in executions)
    report.execution = count_executions(
        executions, planned if EXECUTE in checks else count_planned(conn, comparison, EXECUTE)
    )
    if EXECUTE in checks and Stage.FINISH in report.stages:
        report.stages.append(Stage.EXECUTION)
    wrong = {key for found in known_miscompiles(conn, [comparison.head.id]).values() for key in found}
    lost = has_jobs(conn, comparison.owner, _LOST_CHECK)
    judge(report, asked.policy or Policy(), checks, wrong, lost_checks=lost)


def _end(conn: Connection, comparison: Comparison, state: ComparisonState, error: str | None) -> None:
    release_jobs(conn, comparison.owner)
    _update(conn, comparison.id, state=state, error=error, finished_at=now())
    if conn.scalar(select(comparisons.c.owns_runs).where(comparisons.c.id == comparison.id)):
        for run in (comparison.base, comparison.head):
            if not open_comparisons(conn, run.id):
                run_planner.cancel_run(conn, run.id)


def _reopen(conn: Connection, comparison: Comparison) -> None:
    release_jobs(conn, comparison.owner, true())
    cleared = dict.fromkeys(("error", "verdict", "counts", "report", "finished_at", "is_indexed"))
    _update(conn, comparison.id, state=ComparisonState.RUNNING, **cleared)


def _update(conn: Connection, comparison_id: int, **values: object) -> None:
    conn.execute(update(comparisons).where(comparisons.c.id == comparison_id).values(values))
