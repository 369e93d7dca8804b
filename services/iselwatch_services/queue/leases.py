"""A job's life on a worker: claim, renew, finish or give back. `attempt` fences out a stale holder."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Executable,
    Update,
    bindparam,
    case,
    exists,
    null,
    or_,
    select,
    update,
)

from iselwatch_services.queue.jobs import BACKGROUND_TURN, JobState, Owner, in_state
from iselwatch_services.store.database import Database, clock, now
from iselwatch_services.store.schema import engines, job_owners, jobs

# Built once: for a small shard, building its statements would take longer than running them.
_WHILE_HELD = update(jobs).where(
    jobs.c.id == bindparam("job"), jobs.c.attempt == bindparam("held"), in_state(JobState.RUNNING)
)
_offered = select(engines.c.id).where(engines.c.digest.in_(bindparam("digests", expanding=True)))
_WAITING = select(jobs.c.id).where(
    in_state(JobState.QUEUED),
    *(engine.is_(None) | engine.in_(_offered) for engine in (jobs.c.engine_id, jobs.c.partner_id)),
)
_partner = engines.alias()
_ABOUT_JOB = (
    select(engines.c.digest, _partner.c.digest.label("partner"), *job_owners.c["kind", "owner_id"])
    .select_from(
        jobs.outerjoin(engines).outerjoin(job_owners).outerjoin(_partner, _partner.c.id == jobs.c.partner_id)
    )
    .where(jobs.c.id == bindparam("job"))
)


@dataclass(frozen=True)
class Claim:
    id: int
    attempt: int
    kind: str
    engine_digest: str | None
    payload: dict[str, Any]
    owners: list[Owner]
    partner_digest: str | None = None


def claim(
    db: Database,
    worker: str,
    digests: Collection[str],
    seconds: float,
    owners: Collection[Owner] = (),
) -> Claim | None:
    """Take the queued job whose turn is next, among those for these engines (and owners, if given)."""
    given = {"claimant": worker, "digests": list(digests), "seconds": seconds}
    with db.write() as conn:
        job = conn.execute(_claim_statement(clock(conn), tuple(owners)), given).first()
        if job is None:
            return None
        about = conn.execute(_ABOUT_JOB, {"job": job.id}).all()
    waiters = [Owner(row.kind, row.owner_id) for row in about if row.kind]
    return Claim(job.id, job.attempt, job.kind, about[0].digest, job.payload, waiters, about[0].partner)


def has_waited(conn: Connection, digests: Collection[str], longer_than: timedelta) -> bool:
    """Whether a job for these engines, background work aside, is still unclaimed after so long."""
    old = _WAITING.where(jobs.c.turn < BACKGROUND_TURN, jobs.c.created_at < now() - longer_than)
    return bool(conn.scalar(select(old.exists()), {"digests": list(digests)}))


def renew(db: Database, held: Claim, seconds: float) -> bool:
    """Extend the lease. False means that the job was cancelled or given to another worker."""
    with db.write() as conn:
        extended = _WHILE_HELD.values(lease_until=clock(conn) + seconds)
        return conn.execute(extended, _fence(held)).rowcount == 1


def finish(conn: Connection, held: Claim, output: dict[str, Any] | None = None) -> bool:
    """Mark the job done. Its results go into the same transaction, and only if this returns True."""
    done = {"state": JobState.DONE, "output": output, "error": None, "finished_at": now()}
    return conn.execute(_WHILE_HELD, {**_fence(held), **done}).rowcount == 1


def give_back(db: Database, held: Claim, error: str, max_attempts: int) -> None:
    with db.write() as conn:
        conn.execute(_failed(_WHILE_HELD, error, max_attempts), _fence(held))


def reclaim(conn: Connection, which: ColumnElement[bool], error: str, max_attempts: int) -> list[int]:
    """Take running jobs from their workers: each is queued again, or lost once its attempts are used up."""
    held = update(jobs).where(in_state(JobState.RUNNING), which)
    return list(conn.scalars(_failed(held, error, max_attempts).returning(jobs.c.id)))


def expire_leases(conn: Connection, max_attempts: int) -> list[int]:
    return reclaim(
        conn, jobs.c.lease_until < clock(conn), "its worker died or stopped answering", max_attempts
    )


def _fence(held: Claim) -> dict[str, int]:
    return {"job": held.id, "held": held.attempt}


@lru_cache(maxsize=8)
def _claim_statement(time: ColumnElement[float], owners: tuple[Owner, ...]) -> Executable:
    waiting = _WAITING
    if owners:
        theirs = or_(*(owner.links for owner in owners))
        waiting = waiting.where(exists().where(job_owners.c.job_id == jobs.c.id, theirs))
    first = waiting.order_by(jobs.c.turn, jobs.c.id).limit(1).with_for_update(skip_locked=True)
    return (
        update(jobs)
        .where(jobs.c.id == first.correlate(None).scalar_subquery())
        .values(
            state=JobState.RUNNING,
            attempt=jobs.c.attempt + 1,
            worker=bindparam("claimant"),
            lease_until=time + bindparam("seconds"),
        )
        .returning(*jobs.c["id", "attempt", "kind", "payload"])
    )


def _failed(which: Update, error: str, max_attempts: int) -> Update:
    spent = jobs.c.attempt >= max_attempts
    return which.values(
        state=case((spent, JobState.LOST.value), else_=JobState.QUEUED.value),
        key=case((spent, null()), else_=jobs.c.key),
        error=error,
    )
