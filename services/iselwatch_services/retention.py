"""Deleting runs, and then whatever no remaining run needs."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection, delete, exists, func, select

from iselwatch_services.comparisons.catalog import uses_run
from iselwatch_services.fleet.context import Context
from iselwatch_services.queue.jobs import IS_OPEN, delete_owners
from iselwatch_services.results.writer import BY_JOB
from iselwatch_services.runs.catalog import get_run
from iselwatch_services.runs.models import OPEN_STATES
from iselwatch_services.runs.series import SeriesIndex
from iselwatch_services.signatures.regressions import open_regressions
from iselwatch_services.store import schema
from iselwatch_services.store.bulk import batches
from iselwatch_services.store.database import Lock, now
from iselwatch_services.store.ownership_schema import signature_edits
from iselwatch_services.store.schema import (
    comparisons,
    corpora,
    corpus_modules,
    job_owners,
    jobs,
    modules,
    runs,
    shards,
)
from iselwatch_services.triage.requests import prune_requests

ABANDONED_AFTER = timedelta(days=7)
UPLOAD_GRACE = timedelta(days=1)
"""How long a module or corpus that no run uses is kept: its run may be on the way."""


class PruneRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    older_than_days: float = Field(ge=0, le=36_500)


class Pruned(BaseModel):
    runs: int
    shards: int
    corpora: int
    modules: int


def delete_run(conn: Connection, run_id: int) -> None:
    """Delete a run and its comparisons. Other runs keep every result that they share with it."""
    _delete_runs(conn, [get_run(conn, run_id).id])


def prune(context: Context, request: PruneRequest) -> Pruned:
    """Delete the runs that ended before a time, and then all that no run uses."""
    older_than = timedelta(days=request.older_than_days)
    with context.db.write(Lock.PLANNING) as conn:
        prune_requests(conn, now() - older_than)
        old = _without_baselines(conn, _old_runs(conn, now() - older_than))
        _delete_runs(conn, old)
        shard_count = _delete_unused_jobs(conn)
        stale = now() - max(older_than, UPLOAD_GRACE)
        unused_corpora = delete(corpora).where(
            corpora.c.created_at < stale, ~exists().where(runs.c.corpus_id == corpora.c.id)
        )
        corpus_count = conn.execute(unused_corpora).rowcount
        unused_modules = delete(modules).where(
            modules.c.created_at < now() - UPLOAD_GRACE,
            ~exists().where(corpus_modules.c.module_id == modules.c.id),
            ~exists().where(shards.c.module_id == modules.c.id),
        )
        module_count = conn.execute(unused_modules).rowcount
    with context.db.write(Lock.CONTENT) as conn:
        _delete_unused_content(conn)
    return Pruned(runs=len(old), shards=shard_count, corpora=corpus_count, modules=module_count)


def _old_runs(conn: Connection, before: datetime) -> Sequence[int]:
    """Those that ended earlier, or that a killed command left open. A newer comparison keeps its runs."""
    compared = uses_run(runs.c.id)
    in_use = exists().where(
        compared, func.coalesce(comparisons.c.finished_at, comparisons.c.created_at) >= before
    )
    awaited = exists().where(
        compared, comparisons.c.finished_at.is_(None), comparisons.c.created_at >= now() - ABANDONED_AFTER
    )
    abandoned = runs.c.state.in_(OPEN_STATES) & (runs.c.created_at < min(before, now() - ABANDONED_AFTER))
    return conn.scalars(
        select(runs.c.id).where((runs.c.finished_at < before) | abandoned, ~in_use, ~awaited)
    ).all()


def _without_baselines(conn: Connection, old: Sequence[int]) -> list[int]:
    """The last good run of a regression that is still open stays, or its alert would end."""
    index, doomed = SeriesIndex(conn), set(old)
    for key in index.keys() if old else ():
        versions = (series := index.load(key)).versions
        if not doomed.issuperset(versions[-1].runs) and any(doomed.intersection(v.runs) for v in versions):
            for baseline in {each.baseline for each in open_regressions(conn, series)}:
                doomed -= {point.run for point in versions[baseline].points.values()}
    return sorted(doomed)


def _delete_runs(conn: Connection, run_ids: Sequence[int]) -> None:
    for run_id in run_ids:
        theirs = select(comparisons.c.id).where(uses_run(run_id))
        delete_owners(conn, comparisons, conn.scalars(theirs).all())
    delete_owners(conn, runs, run_ids)


def _delete_unused_jobs(conn: Connection) -> int:
    unused = conn.scalars(
        select(jobs.c.id).where(~IS_OPEN, ~exists().where(job_owners.c.job_id == jobs.c.id))
    ).all()
    count = 0
    for batch in batches(unused):
        for table in BY_JOB:
            conn.execute(delete(table).where(table.c.shard_id.in_(batch)))
        count += conn.execute(delete(shards).where(shards.c.id.in_(batch))).rowcount
        conn.execute(delete(jobs).where(jobs.c.id.in_(batch)))
    return count


def _delete_unused_content(conn: Connection) -> None:
    found = (schema.wrong_code.c.signature, *schema.check_results.c["base_signature", "head_signature"])
    for key, *uses in (
        (schema.listings.c.digest, schema.results.c.listing),
        (schema.codes.c.digest, schema.results.c.finished),
        (schema.cases.c.digest, schema.failures.c.case_digest),
        (schema.signatures.c.signature, schema.results.c.signature, signature_edits.c.signature, *found),
    ):
        # EXCEPT is one pass on both databases; NOT EXISTS would need an index that slows every insertion.
        conn.execute(delete(key.table).where(key.in_(select(key).except_(*map(select, uses)))))
