"""Keeping work moving. It needs only the database, and any number of processes may do it at once."""

import logging
from collections.abc import Collection
from contextlib import suppress

from sqlalchemy import Connection, exists, select

from iselwatch_services.comparisons import models as comparison_models
from iselwatch_services.comparisons.planner import advance_comparison
from iselwatch_services.comparisons.stages import Available
from iselwatch_services.errors import NotFoundError
from iselwatch_services.queue.jobs import IS_OPEN, JobState, in_state
from iselwatch_services.queue.leases import expire_leases
from iselwatch_services.runs.models import OPEN_STATES, RunState
from iselwatch_services.runs.planner import advance_run
from iselwatch_services.store.database import Database, Lock, clock
from iselwatch_services.store.schema import comparisons, jobs, run_jobs, runs

log = logging.getLogger(__name__)


def sweep(db: Database, max_attempts: int) -> None:
    """Take jobs back from workers whose lease has run out."""
    with db.read() as conn:
        overdue = conn.scalar(
            select(exists().where(in_state(JobState.RUNNING), jobs.c.lease_until < clock(conn)))
        )
    if overdue:
        with db.write() as conn:
            for job_id in expire_leases(conn, max_attempts):
                log.warning("lease expired", extra={"shard": job_id})


def advance(db: Database, available: Available, only_runs: Collection[int] | None = None) -> None:
    """Plan the next stage of each run and comparison that is ready for it."""
    with db.read() as conn:
        ready = _ready_runs(conn, only_runs)
    for run_id in ready:
        with db.write(Lock.PLANNING) as conn:
            advance_run(conn, run_id)
        log.info("run advanced", extra={"run": run_id})
    with db.read() as conn:
        ready = _ready_comparisons(conn, only_runs)
    for comparison_id in ready:
        with suppress(NotFoundError):  # deleted meanwhile
            advance_comparison(db, comparison_id, available)


def _ready_runs(conn: Connection, only_runs: Collection[int] | None) -> list[int]:
    busy = exists().where(run_jobs.c.run_id == runs.c.id, run_jobs.c.job_id == jobs.c.id, IS_OPEN)
    query = select(runs.c.id).where(runs.c.state.in_(OPEN_STATES), ~busy).order_by(runs.c.id)
    return list(conn.scalars(query if only_runs is None else query.where(runs.c.id.in_(only_runs))))


def _ready_comparisons(conn: Connection, only_runs: Collection[int] | None) -> list[int]:
    its_runs = select(runs.c.id).where(
        (runs.c.id == comparisons.c.base_run_id) | (runs.c.id == comparisons.c.head_run_id)
    )
    working = its_runs.where(runs.c.state.in_(OPEN_STATES)).exists()
    stopped = its_runs.where(runs.c.state.in_((RunState.REJECTED, RunState.CANCELLED))).exists()
    query = select(comparisons.c.id).where(
        comparisons.c.state.in_(comparison_models.OPEN_STATES), ~working | stopped
    )
    return list(
        conn.scalars(query if only_runs is None else query.where(comparisons.c.head_run_id.in_(only_runs)))
    )
