"""A job's life on a worker: claim, renew, finish or give back. `attempt` fences out a stale holder."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Update, case, exists, null, select, update

from iselwatch_services.queue.jobs import JobKind, JobState, in_state
from iselwatch_services.store.database import Database, clock, now
from iselwatch_services.store.schema import engines, jobs, run_jobs


@dataclass(frozen=True)
class Claim:
    id: int
    attempt: int
    kind: JobKind
    engine_digest: str | None
    payload: dict[str, Any]
    run_ids: list[int]


def claim(
    db: Database,
    worker: str,
    digests: Collection[str],
    seconds: float,
    run_ids: Collection[int] | None = None,
) -> Claim | None:
    """Take the queued job whose turn is next, among those for these engines (and runs, if given)."""
    ours = select(engines.c.id).where(engines.c.digest.in_(digests))
    waiting = select(jobs.c.id).where(
        in_state(JobState.QUEUED), jobs.c.engine_id.is_(None) | jobs.c.engine_id.in_(ours)
    )
    if run_ids is not None:
        waiting = waiting.where(
            exists().where(run_jobs.c.job_id == jobs.c.id, run_jobs.c.run_id.in_(run_ids))
        )
    waiting = (
        waiting.order_by(jobs.c.turn, jobs.c.id).limit(1).with_for_update(skip_locked=True).correlate(None)
    )
    with db.write() as conn:
        job = conn.execute(
            update(jobs)
            .where(jobs.c.id == waiting.scalar_subquery())
            .values(
                state=JobState.RUNNING,
                attempt=jobs.c.attempt + 1,
                worker=worker,
                lease_until=clock(conn) + seconds,
            )
            .returning(jobs.c.id, jobs.c.attempt, jobs.c.kind, jobs.c.engine_id, jobs.c.payload)
        ).first()
        if job is None:
            return None
        digest = conn.scalar(select(engines.c.digest).where(engines.c.id == job.engine_id))
        waiters = list(conn.scalars(select(run_jobs.c.run_id).where(run_jobs.c.job_id == job.id)))
    return Claim(job.id, job.attempt, JobKind(job.kind), digest, job.payload, waiters)


def renew(db: Database, held: Claim, seconds: float) -> bool:
    """Extend the lease. False means that the job was cancelled or given to another worker."""
    with db.write() as conn:
        return conn.execute(_while_held(held).values(lease_until=clock(conn) + seconds)).rowcount == 1


def finish(conn: Connection, held: Claim, output: dict[str, Any] | None = None) -> bool:
    """Mark the job done. Its results go into the same transaction, and only if this returns True."""
    done = _while_held(held).values(state=JobState.DONE, output=output, error=None, finished_at=now())
    return conn.execute(done).rowcount == 1


def give_back(db: Database, held: Claim, error: str, max_attempts: int) -> None:
    with db.write() as conn:
        conn.execute(_failed(_while_held(held), error, max_attempts))


def reclaim(conn: Connection, which: ColumnElement[bool], error: str, max_attempts: int) -> list[int]:
    """Take running jobs from their workers: each is queued again, or lost once its attempts are used up."""
    held = update(jobs).where(in_state(JobState.RUNNING), which)
    return list(conn.scalars(_failed(held, error, max_attempts).returning(jobs.c.id)))


def expire_leases(conn: Connection, max_attempts: int) -> list[int]:
    return reclaim(
        conn, jobs.c.lease_until < clock(conn), "its worker died or stopped answering", max_attempts
    )


def _while_held(held: Claim) -> Update:
    return update(jobs).where(
        jobs.c.id == held.id, jobs.c.attempt == held.attempt, jobs.c.state == JobState.RUNNING
    )


def _failed(which: Update, error: str, max_attempts: int) -> Update:
    spent = jobs.c.attempt >= max_attempts
    return which.values(
        state=case((spent, JobState.LOST.value), else_=JobState.QUEUED.value),
        key=case((spent, null()), else_=jobs.c.key),
        error=error,
    )
