"""How far a run has come."""

from sqlalchemy import Connection, func, select

from iselwatch_services.fleet.workers import engine_ids_by_worker
from iselwatch_services.queue.jobs import JobKind, JobState, has_jobs, in_state
from iselwatch_services.runs.models import Progress, Run, RunState
from iselwatch_services.store.schema import jobs, run_jobs, shards

_KIND_OF_STAGE = {RunState.PROBING: JobKind.PROBE, RunState.LISTING: JobKind.LIST}


def run_progress(conn: Connection, run: Run) -> Progress:
    rows = conn.execute(
        select(jobs.c.state, run_jobs.c.reused, func.sum(func.coalesce(shards.c["count"], 1)).label("size"))
        .select_from(run_jobs.join(jobs).outerjoin(shards))
        .where(run_jobs.c.run_id == run.id, jobs.c.kind == _KIND_OF_STAGE.get(run.state, JobKind.SELECT))
        .group_by(jobs.c.state, run_jobs.c.reused)
    ).all()
    return Progress(
        stage=run.state,
        done=sum(row.size for row in rows if row.state in (JobState.DONE, JobState.LOST)),
        total=sum(row.size for row in rows),
        reused=sum(row.size for row in rows if row.reused),
        waiting_for=[run.engine.name] if run.is_open and lacks_worker(conn, run.id) else [],
    )


def lacks_worker(conn: Connection, run_id: int) -> bool:
    """Whether the run has queued work for an engine that no live worker offers."""
    offered = set[int]().union(*engine_ids_by_worker(conn))
    stranded = [jobs.c.engine_id.not_in(offered)] if offered else []  # any worker lists modules
    return has_jobs(conn, run_id, in_state(JobState.QUEUED), *stranded)
