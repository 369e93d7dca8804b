"""Putting work on the queue, and taking back work that nobody wants."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    bindparam,
    delete,
    exists,
    func,
    insert,
    literal_column,
    select,
    update,
)

from iselwatch_services.store.bulk import batches, insert_or_ignore
from iselwatch_services.store.database import now
from iselwatch_services.store.schema import jobs, run_jobs

# Part of every key. Raise it when the same engine and input would now give another stored result.
PIPELINE_VERSION = 1

BACKGROUND_TURN = 1 << 60
"""Jobs from this turn on are done only when nothing else waits."""


class JobKind(StrEnum):
    PROBE = "probe"
    LIST = "list"
    SELECT = "select"
    CONFIRM = "confirm"
    REDUCE = "reduce"
    EXPLAIN = "explain"
    SIZE = "size"
    TIME = "time"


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


@dataclass(frozen=True)
class JobSpec:
    kind: JobKind
    engine_id: int | None
    payload: Mapping[str, Any]
    partner_id: int | None = None  # a second engine that the same worker must have

    @property
    def key(self) -> str:
        described = json.dumps(
            [PIPELINE_VERSION, self.kind, self.engine_id, self.partner_id, self.payload], sort_keys=True
        )
        return hashlib.sha256(described.encode()).hexdigest()[:32]


def enqueue(
    conn: Connection,
    run_id: int | None,
    specs: Sequence[JobSpec],
    *,
    reuse: bool = True,
    background: bool = False,
) -> list[int]:
    """Return a job for each spec, and make the run wait for them. The caller holds `Lock.PLANNING`.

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
    # Fair queueing: this run's turns start at the head of the queue, so it interleaves with those before it.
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
    if run_id is not None and ids:
        done = {key for key, row in known.items() if row.state == JobState.DONE}
        links = [{"run_id": run_id, "job_id": job_id, "reused": key in done} for key, job_id in ids.items()]
        conn.execute(insert_or_ignore(conn, run_jobs), links)
    return [ids[key] for key in keys]


def of_run(run_id: int) -> ColumnElement[bool]:
    return jobs.c.id.in_(select(run_jobs.c.job_id).where(run_jobs.c.run_id == run_id))


def has_jobs(conn: Connection, run_id: int, *conditions: ColumnElement[bool]) -> bool:
    return bool(conn.scalar(select(exists().where(of_run(run_id), *conditions))))


def release_jobs(conn: Connection, run_id: int, *conditions: ColumnElement[bool]) -> None:
    """Unlink the run's unfinished jobs, and cancel those that no other run waits for."""
    unfinished = conn.scalars(select(jobs.c.id).where(of_run(run_id), IS_OPEN, *conditions)).all()
    for batch in batches(unfinished):
        conn.execute(delete(run_jobs).where(run_jobs.c.run_id == run_id, run_jobs.c.job_id.in_(batch)))
        cancel_unwanted(conn, batch)


def cancel_unwanted(conn: Connection, job_ids: Sequence[int]) -> None:
    """Jobs that a run waits for go on."""
    conn.execute(
        update(jobs)
        .where(jobs.c.id.in_(job_ids), IS_OPEN, ~exists().where(run_jobs.c.job_id == jobs.c.id))
        .values(state=JobState.CANCELLED, key=None, finished_at=now())
    )


def give_up(conn: Connection, which: ColumnElement[bool], reason: str) -> None:
    conn.execute(
        update(jobs)
        .where(in_state(JobState.QUEUED), which)
        .values(state=JobState.LOST, key=None, error=reason)
    )


def stop_reuse(conn: Connection, job_id: int) -> None:
    """Later runs do this job's work afresh; the runs that have it keep it."""
    conn.execute(update(jobs).where(jobs.c.id == job_id).values(key=None))
