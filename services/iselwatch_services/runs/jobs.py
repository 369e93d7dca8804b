"""The jobs of a run. Bisections queue the very same, so that each finds what the other has stored."""

from collections.abc import Sequence

from pydantic import BaseModel
from sqlalchemy import Connection

from iselwatch_services.queue.jobs import Owner, enqueue
from iselwatch_services.queue.types import EngineJob, JobType, Output
from iselwatch_services.runs.models import RunOptions
from iselwatch_services.store.bulk import insert_or_ignore
from iselwatch_services.store.database import AnyRow
from iselwatch_services.store.schema import shards


class Probe(Output):
    """What trying an engine on a tiny function showed."""

    error: str | None = None
    unknown_features: list[str] = []
    soft_float: bool = False
    ignored: list[str] = []  # of a RUN line: what the engine says that it does without

    def objection(self, allow_unknown_features: bool) -> str | None:
        if self.unknown_features and not allow_unknown_features and not self.error:
            return (
                f"unknown feature {', '.join(self.unknown_features)} (--allow-unknown-features lets it pass)"
            )
        return self.error

    def warnings(self, *, is_for_all: bool = True) -> list[str]:
        """Where a module names the target, its functions bring their own features."""
        found = [
            f"the target's feature {feature} is unknown to the engine, and ignored"
            for feature in self.unknown_features
        ]
        if self.soft_float and is_for_all:
            found.append("this target does double arithmetic through library calls (soft float)")
        return found + self.ignored


class OutlineJob(BaseModel):
    module: int


class SelectJob(EngineJob):
    module: int
    first: int
    count: int
    whole: bool
    finish: bool = False
    execute: list[int] = []  # the ordinals to set against the reference
    objection: str | None = None  # of the probe; it becomes each function's result


PROBE = JobType("probe", EngineJob, Probe, "iselwatch_workers.jobs.runs:probe_target")
OUTLINE = JobType("list", OutlineJob, Output, "iselwatch_workers.jobs.runs:outline")
SELECT = JobType("select", SelectJob, Output, "iselwatch_workers.jobs.runs:select")
SELECT_AND_EXECUTE = JobType(
    "run", SelectJob, Output, "iselwatch_workers.checks.execute.job:select_and_execute"
)


def shard_job(
    module: AnyRow, part: Sequence[int], target: str, options: RunOptions, objection: str | None = None
) -> SelectJob:
    """`module` has `id` and `parts`."""
    return SelectJob(
        module=module.id,
        first=part[0],
        count=part[1],
        whole=len(module.parts or ()) == 1,
        target=target,
        objection=objection,
        finish=options.finish,
        execute=list(range(part[0], sum(part))) if options.execute else [],
        **options.limits,
    )


def enqueue_shards(
    conn: Connection, owner: Owner, engine_id: int, wanted: Sequence[SelectJob], *, reuse: bool
) -> list[int]:
    specs = [(SELECT_AND_EXECUTE if job.execute else SELECT).spec(job, engine_id) for job in wanted]
    job_ids = enqueue(conn, owner, specs, reuse=reuse)
    rows = [
        {"id": job_id, "module_id": job.module, "target": job.target, "first": job.first, "count": job.count}
        for job_id, job in zip(job_ids, wanted, strict=True)
    ]
    if rows:
        conn.execute(insert_or_ignore(conn, shards), rows)
    return job_ids
