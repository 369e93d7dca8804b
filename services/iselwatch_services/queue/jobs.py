"""Putting work on the queue for an owner, and taking back work that nobody wants."""

from collections.abc import Sequence
from contextlib import suppress
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    Table,
    bindparam,
    delete,
    exists,
    func,
    insert,
    literal_column,
    select,
    true,
    update,
)
from sqlalchemy.exc import IntegrityError

from iselwatch_services.queue.types import JobSpec
from iselwatch_services.store.bulk import batches, insert_or_ignore
from iselwatch_services.store.database import now
from iselwatch_services.store.schema import job_owners, jobs

BACKGROUND_TURN = 1 << 60
"""Jobs from this turn on are done only when nothing else waits."""


class JobState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    LOST = "lost"
    CANCELLED = "cancelled"


def in_state(state: JobState) -> ColumnElement[bool]:
    """A literal and not a parameter, so that the query planner can use the partial indexes."""
    return jobs.c.state == literal_column(f"'{state}'")


IS_OPEN = in_state(JobState.QUEUED) | in_state(JobState.RUNNING)


class Owner(NamedTuple):
    """A run, a comparison or a triage request: whatever waits for jobs. Several may own one job."""

    kind: str
    id: int

    @property
    def links(self) -> ColumnElement[bool]:
        return (job_owners.c.kind == self.kind) & (job_owners.c.owner_id == self.id)

    @property
    def jobs(self) -> ColumnElement[bool]:
        return jobs.c.id.in_(select(job_owners.c.job_id).where(self.links))


def owner_of(table: Table, owner_id: int) -> Owner:
    return Owner(table.name.removesuffix("s"), owner_id)


def enqueue(
    conn: Connection,
    owner: Owner,
    specs: Sequence[JobSpec],
    *,
    reuse: bool = True,
    background: bool = False,
) -> list[int]:
    """Return a job for each spec, and make the owner wait for them. The caller holds `Lock.PLANNING`.

    A job with the same key is shared, whether it is finished or still on its way.
    """
    keys = [spec.key for spec in specs]
    if not reuse:
        for batch in batches(keys):
            conn.execute(update(jobs).where(jobs.c.key.in_(batch)).values(key=None))
    known = {
        row.key: row
        for batch in batches(keys)
        for row in conn.execute(
            select(jobs.c.key, jobs.c.id, jobs.c.state, jobs.c.turn).where(jobs.c.key.in_(batch))
        )
    }
    # Fair queueing: an owner's turns start at the head of the queue, so it interleaves with earlier ones.
    head = select(func.min(jobs.c.turn)).where(in_state(JobState.QUEUED), jobs.c.turn < BACKGROUND_TURN)
    turn = BACKGROUND_TURN if background else conn.scalar(head) or 0
    fresh: list[dict[str, Any]] = []
    hastened = []
    for key, spec in dict(zip(keys, specs, strict=True)).items():
        if key not in known:
            fresh.append(
                {
                    "key": key,
                    "kind": spec.kind,
                    "engine_id": spec.engine_id,
                    "partner_id": spec.partner_id,
                    "payload": spec.payload,
                    "turn": turn,
                }
            )
        elif known[key].state != JobState.QUEUED:
            continue
        elif known[key].turn > turn:
            hastened.append({"job": known[key].id, "sooner": turn})
        turn += 1
    ids = {key: row.id for key, row in known.items()}
    if fresh:
        create = insert(jobs).values(state=JobState.QUEUED, attempt=0, created_at=now())
        ids.update({row.key: row.id for row in conn.execute(create.returning(jobs.c.key, jobs.c.id), fresh)})
    if hastened:
        conn.execute(
            update(jobs).where(jobs.c.id == bindparam("job")).values(turn=bindparam("sooner")), hastened
        )
    if ids:
        done = {key for key, row in known.items() if row.state == JobState.DONE}
        links = [{"job_id": job_id, "reused": key in done} for key, job_id in ids.items()]
        conn.execute(insert_or_ignore(conn, job_owners).values(kind=owner.kind, owner_id=owner.id), links)
    return [ids[key] for key in keys]


def has_jobs(conn: Connection, owner: Owner, *conditions: ColumnElement[bool]) -> bool:
    return bool(conn.scalar(select(exists().where(owner.jobs, *conditions))))


def is_waiting(kind: str, owner_id: ColumnElement[int]) -> ColumnElement[bool]:
    """For a query of owners: whether some job of one has not ended."""
    ours = (job_owners.c.kind == kind) & (job_owners.c.owner_id == owner_id)
    return exists().where(ours, job_owners.c.job_id == jobs.c.id, IS_OPEN)


def release_jobs(conn: Connection, owner: Owner, which: ColumnElement[bool] = IS_OPEN) -> None:
    """Unlink some of an owner's jobs, and cancel the unfinished ones that nobody else waits for."""
    for batch in batches(conn.scalars(select(jobs.c.id).where(owner.jobs, which)).all()):
        conn.execute(delete(job_owners).where(owner.links, job_owners.c.job_id.in_(batch)))
        conn.execute(
            update(jobs)
            .where(jobs.c.id.in_(batch), IS_OPEN, ~exists().where(job_owners.c.job_id == jobs.c.id))
            .values(state=JobState.CANCELLED, key=None, finished_at=now())
        )


def delete_owners(conn: Connection, table: Table, ids: Sequence[int]) -> None:
    """Delete runs, comparisons or triage requests. Their finished jobs stay until the next pruning."""
    for owner_id in ids:
        release_jobs(conn, owner_of(table, owner_id), true())
        conn.execute(delete(table).where(table.c.id == owner_id))


def give_up(conn: Connection, which: ColumnElement[bool], reason: str) -> None:
    conn.execute(
        update(jobs)
        .where(in_state(JobState.QUEUED), which)
        .values(state=JobState.LOST, key=None, error=reason)
    )


def reuse_as(conn: Connection, job_id: int, key: str) -> None:
    """Give the job another key, unless one has that."""
    with suppress(IntegrityError), conn.begin_nested():
        conn.execute(update(jobs).where(jobs.c.id == job_id).values(key=key))


def stop_reuse(conn: Connection, job_id: int) -> None:
    """Later owners have this job's work done afresh; those that have it keep it."""
    conn.execute(update(jobs).where(jobs.c.id == job_id).values(key=None))
