"""How far a run has come."""

from sqlalchemy import Connection, func, select

from iselwatch_services.fleet.workers import engine_ids_by_worker, stranded_jobs
from iselwatch_services.queue.jobs import IS_OPEN, JobState, has_jobs, in_state
from iselwatch_services.runs.jobs import OUTLINE, PROBE
from iselwatch_services.runs.models import Progress, Run, RunState
from iselwatch_services.store.schema import job_owners, jobs, shards

_KIND_OF_STAGE = {RunState.PROBING: PROBE.name, RunState.LISTING: OUTLINE.name}


def run_progress(conn: Connection, run: Run) -> Progress:
    stage = run.state
    if stage == RunState.LISTING and has_jobs(conn, run.owner, IS_OPEN & (jobs.c.kind == PROBE.name)):
        stage = RunState.PROBING  # the targets that its modules name
    kind = _KIND_OF_STAGE.get(stage)
    rows = conn.execute(
        select(jobs.c.state, job_owners.c.reused, func.sum(func.coalesce(shards.c["count"], 1)).label("size"))
        .select_from(job_owners.join(jobs).outerjoin(shards))
        .where(run.owner.links, jobs.c.kind == kind if kind else shards.c.id.is_not(None))
        .group_by(jobs.c.state, job_owners.c.reused)
    ).all()
    queued = (run.owner.jobs, in_state(JobState.QUEUED))
    lacks_worker = run.is_open and stranded_jobs(conn, engine_ids_by_worker(conn), *queued)
    return Progress(
        stage=stage,
        done=sum(row.size for row in rows if row.state in (JobState.DONE, JobState.LOST)),
        total=sum(row.size for row in rows),
        reused=sum(row.size for row in rows if row.reused),
        waiting_for=[run.engine.name] if lacks_worker else [],
    )
