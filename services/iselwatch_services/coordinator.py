"""Keeping work moving. It needs only the database, and any number of processes may do it at once."""

import logging
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import Connection, exists, select

from iselwatch_services.comparisons import models as comparison_models
from iselwatch_services.comparisons.planner import advance_comparison
from iselwatch_services.errors import NotFoundError, UnavailableError
from iselwatch_services.fleet.workers import Available, can_run, engine_ids_by_worker
from iselwatch_services.queue.jobs import IS_OPEN, JobState, give_up, in_state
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
        with _apart(only_runs, run=run_id), db.write(Lock.PLANNING) as conn:
            advance_run(conn, run_id)
        log.info("run advanced", extra={"run": run_id})
    with db.read() as conn:
        ready = _ready_comparisons(conn, only_runs)
    for comparison_id in ready:
        with _apart(only_runs, comparison=comparison_id), suppress(NotFoundError):  # deleted meanwhile
            advance_comparison(db, comparison_id, available)


class StrandedWork:
    """Gives up the queued jobs of engines that no worker has offered for a while, so that their runs end."""

    def __init__(self, db: Database, seconds: float) -> None:
        self._db = db
        self._seconds = seconds
        self._since: dict[tuple[int | None, int | None], float] = {}

    def __call__(self) -> None:
        needs = select(jobs.c.engine_id, jobs.c.partner_id).where(in_state(JobState.QUEUED)).distinct()
        with self._db.read() as conn:
            available = engine_ids_by_worker(conn)
            stranded = [
                (one, other) for one, other in conn.execute(needs) if not can_run(available, one, other)
            ]
        self._since = {engines: self._since.get(engines, time.monotonic()) for engines in stranded}
        for (engine_id, partner_id), since in self._since.items():
            if time.monotonic() - since >= self._seconds:
                which = (jobs.c.engine_id == engine_id) & (jobs.c.partner_id == partner_id)
                with self._db.write(Lock.PLANNING) as conn:
                    give_up(conn, which, f"no worker offers {'both engines' if partner_id else 'the engine'}")


@contextmanager
def _apart(only_runs: Collection[int] | None, **subject: int) -> Iterator[None]:
    """On a server, a fault in one run must not hold up those after it."""
    try:
        yield
    except Exception as error:
        if only_runs is not None or isinstance(error, UnavailableError):
            raise
        log.exception("cannot advance", extra=subject)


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
        conn.scalars(
            query if only_runs is None else query.where(its_runs.where(runs.c.id.in_(only_runs)).exists())
        )
    )
