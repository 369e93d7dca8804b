"""What is waiting, for which engine."""

from datetime import datetime

from pydantic import BaseModel, Field
from sqlalchemy import Connection, func, select

from iselwatch_services.fleet.engines import list_engines
from iselwatch_services.queue.jobs import BACKGROUND_TURN, IS_OPEN, JobState, in_state
from iselwatch_services.store.schema import engines, jobs


class Queue(BaseModel):
    digest: str | None = Field(
        description="Of the engine; null for the listing of modules, which any worker does."
    )
    names: list[str]
    queued: int
    running: int
    oldest_queued_at: datetime | None


def queue_depths(conn: Connection) -> dict[str | None, int]:
    """How many jobs wait, by engine digest."""
    query = select(engines.c.digest, func.count()).select_from(jobs.outerjoin(engines))
    rows = conn.execute(query.where(in_state(JobState.QUEUED)).group_by(engines.c.digest))
    return {row[0]: row[1] for row in rows}


def list_queues(conn: Connection) -> list[Queue]:
    queued = in_state(JobState.QUEUED)
    rows = conn.execute(
        select(
            engines.c.digest,
            func.count().filter(queued),
            func.count().filter(~queued),
            func.min(jobs.c.created_at).filter(queued, jobs.c.turn < BACKGROUND_TURN),
        )
        .select_from(jobs.outerjoin(engines))
        .where(IS_OPEN)
        .group_by(engines.c.digest)
        .order_by(engines.c.digest.nulls_first())
    ).all()
    known = list_engines(conn) if rows else []
    return [
        Queue(
            digest=digest,
            names=[engine.name for engine in known if engine.digest == digest],
            queued=waiting,
            running=running,
            oldest_queued_at=oldest,
        )
        for digest, waiting, running, oldest in rows
    ]
