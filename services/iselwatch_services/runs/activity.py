"""How the shards of recent runs fared."""

from datetime import timedelta

from pydantic import BaseModel
from sqlalchemy import Connection, func, select

from iselwatch_services.queue.jobs import JobState
from iselwatch_services.runs.jobs import SELECT, SELECT_AND_EXECUTE
from iselwatch_services.store.database import now
from iselwatch_services.store.schema import jobs, run_jobs, runs

RECENT = timedelta(hours=24)


class RecentShards(BaseModel):
    """Over the runs that are open or ended lately. A running total would fall with every pruning."""

    cache_hits: int
    cache_misses: int
    retries: int
    lost: int


def recent_shards(conn: Connection) -> RecentShards:
    recent = select(runs.c.id).where(runs.c.finished_at.is_(None) | (runs.c.finished_at > now() - RECENT))
    uses = (
        select(
            run_jobs.c.job_id,
            func.count().label("runs"),
            func.count().filter(run_jobs.c.reused).label("hits"),
        )
        .where(run_jobs.c.run_id.in_(recent))
        .group_by(run_jobs.c.job_id)
        .subquery()
    )
    hits, misses, retries, lost = conn.execute(
        select(
            func.sum(uses.c.hits),
            func.sum(uses.c.runs - uses.c.hits),
            func.sum(jobs.c.attempt - 1).filter(jobs.c.attempt > 1, uses.c.runs > uses.c.hits),
            func.count().filter(jobs.c.state == JobState.LOST),
        )
        .select_from(uses.join(jobs, jobs.c.id == uses.c.job_id))
        .where(jobs.c.kind.in_((SELECT.name, SELECT_AND_EXECUTE.name)))
    ).one()
    return RecentShards(cache_hits=hits or 0, cache_misses=misses or 0, retries=retries or 0, lost=lost)
