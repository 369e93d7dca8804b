"""The jobs of a run. Bisections queue the very same, so that each finds what the other has stored."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from iselwatch_services.queue.jobs import JobKind, JobSpec, enqueue
from iselwatch_services.runs.models import RunOptions, limits_of
from iselwatch_services.store.bulk import insert_or_ignore
from iselwatch_services.store.database import AnyRow
from iselwatch_services.store.schema import shards


class Place(NamedTuple):
    module: AnyRow  # with `id` and `parts`
    target: str
    first: int
    size: int


def probe_spec(engine_id: int, target: str, memory_mib: int) -> JobSpec:
    return JobSpec(JobKind.PROBE, engine_id, {"target": target, "memory_mib": memory_mib})


def enqueue_shards(
    conn: Connection, run_id: int | None, engine_id: int, options: RunOptions, places: Sequence[Place]
) -> list[int]:
    limits = limits_of(options)
    spans = [{"target": place.target, "first": place.first, "count": place.size} for place in places]
    specs = [
        JobSpec(
            JobKind.SELECT,
            engine_id,
            {"module": module.id, **span, "whole": len(module.parts or ()) == 1, **limits},
        )
        for (module, *_), span in zip(places, spans, strict=True)
    ]
    job_ids = enqueue(conn, run_id, specs, reuse=options.use_cache)
    rows = [
        {"id": job_id, "module_id": place.module.id, **span}
        for job_id, place, span in zip(job_ids, places, spans, strict=True)
    ]
    if rows:
        conn.execute(insert_or_ignore(conn, shards), rows)
    return job_ids
