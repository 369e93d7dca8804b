"""Finding single results among millions, without reading more than the answer needs."""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate
from math import ceil

from sqlalchemy import ColumnElement, Connection, func, or_, select

from iselwatch_services.results.totals import TIME_BUCKETS_US, Totals
from iselwatch_services.runs.models import Run
from iselwatch_services.runs.results import BRIEF, of_result, results_of
from iselwatch_services.store.database import AnyRow
from iselwatch_services.store.schema import (
    corpus_modules,
    failures,
    functions,
    listings,
    modules,
    results,
    run_jobs,
    runs,
    shards,
)


def opcode_count(row: AnyRow, opcode: str) -> int:
    return int(f" {row.opcode_counts}".partition(f" {opcode}=")[2].partition(" ")[0])


def callers(conn: Connection, run: Run, specs: Collection[str]) -> Iterator[tuple[AnyRow, set[str]]]:
    """The results whose selection or code refers to symbols that the IR does not, each with those."""
    query = (
        select(*BRIEF, results.c.needs, listings.c.libcalls)
        .select_from(results_of(run).join(listings, listings.c.digest == results.c.listing))
        .where(shards.c.target.in_(specs), (results.c.needs != "") | (listings.c.libcalls != ""))
        .order_by(corpus_modules.c.position, results.c.ordinal, shards.c.target)
    )
    for row in conn.execute(query.execution_options(yield_per=2000)):
        yield row, {*row.libcalls.splitlines(), *(row.needs or "").splitlines()}


def slowest_results(conn: Connection, run: Run, target: str, totals: Totals, limit: int) -> Sequence[AnyRow]:
    timed = sum(totals.time_buckets.values())
    if not timed:
        return []
    bucket, _ = _bucket_of_rank(totals, max(1, timed - limit + 1))
    query = select(*BRIEF).select_from(results_of(run))
    return conn.execute(
        query.where(shards.c.target == target, results.c.select_us > _lower_bound(bucket))
        .order_by(results.c.select_us.desc(), corpus_modules.c.position, results.c.ordinal)
        .limit(limit)
    ).all()


def time_percentiles(
    conn: Connection, run: Run, target: str, totals: Totals, percents: Sequence[int]
) -> list[int | None]:
    """Exact, by nearest rank. The histogram says which bucket holds each, and only those are counted."""
    timed = sum(totals.time_buckets.values())
    if not timed:
        return [None] * len(percents)
    places = [_bucket_of_rank(totals, ceil(timed * percent / 100)) for percent in percents]
    time = results.c.select_us
    counted = conn.execute(
        select(time, func.count())
        .select_from(results_of(run))
        .where(shards.c.target == target, or_(*(_in_bucket(bucket) for bucket, _ in places)))
        .group_by(time)
        .order_by(time)
    ).all()
    found: list[int | None] = []
    for bucket, rank in places:
        above = [(value, count) for value, count in counted if value > _lower_bound(bucket)]
        found.append(above[bisect_left(list(accumulate(count for _, count in above)), rank)][0])
    return found


def function_results(
    conn: Connection, run_ids: Collection[int], name: str | None, module: str | None
) -> Sequence[AnyRow]:
    """What some runs made of the functions of one name, mangled or not; with none, of an unlisted module."""
    places = select(*corpus_modules.c["corpus_id", "module_id", "path"], functions.c.ordinal)
    places = places.select_from(
        corpus_modules.outerjoin(functions, functions.c.module_id == corpus_modules.c.module_id)
    ).where(
        functions.c.name.is_(None)
        if name is None
        else (functions.c.name == name) | (functions.c.demangled == name),
        corpus_modules.c.corpus_id.in_(select(runs.c.corpus_id).where(runs.c.id.in_(run_ids))),
    )
    if module is not None:
        places = places.where(corpus_modules.c.path == module)
    place = places.add_columns(functions.c.ir_instructions).cte("place").prefix_with("MATERIALIZED")
    joined = (
        place.join(shards, shards.c.module_id == place.c.module_id)
        .join(run_jobs, run_jobs.c.job_id == shards.c.id)
        .join(runs, (runs.c.id == run_jobs.c.run_id) & (runs.c.corpus_id == place.c.corpus_id))
        .join(
            results,
            (results.c.shard_id == shards.c.id) & (results.c.ordinal == func.coalesce(place.c.ordinal, -1)),
        )
        .outerjoin(failures, of_result(failures, results))
    )
    return conn.execute(
        select(
            runs.c.id.label("run"),
            place.c.path.label("module"),
            *place.c["module_id", "ir_instructions"],
            shards.c.target,
            *results.c["ordinal", "outcome", "signature", "instructions", "select_us", "listing"],
            *results.c["code", "detail", "late", "finished", "bytes", "needs"],
            failures.c.message,
        )
        .select_from(joined)
        .where(runs.c.id.in_(run_ids))
    ).all()


def newest_run_with(conn: Connection, module_digest: str, function: str, target: str) -> int | None:
    """Of those that have a result for this function."""
    its_function = (functions.c.module_id == shards.c.module_id) & (functions.c.name == function)
    joined = (
        modules.join(shards, shards.c.module_id == modules.c.id)
        .join(functions, its_function)
        .join(results, (results.c.shard_id == shards.c.id) & (results.c.ordinal == functions.c.ordinal))
        .join(run_jobs, run_jobs.c.job_id == shards.c.id)
    )
    query = select(func.max(run_jobs.c.run_id)).select_from(joined)
    run_id: int | None = conn.scalar(
        query.where(modules.c.digest == module_digest, shards.c.target == target)
    )
    return run_id


def path_in(conn: Connection, run: Run, module_digest: str) -> str | None:
    query = select(func.min(corpus_modules.c.path)).join_from(corpus_modules, modules)
    path: str | None = conn.scalar(
        query.where(corpus_modules.c.corpus_id == run.corpus.id, modules.c.digest == module_digest)
    )
    return path


def _bucket_of_rank(totals: Totals, rank: int) -> tuple[int, int]:
    """The bucket that holds the rank-th shortest time, and its rank within that bucket."""
    for bucket, count in sorted(totals.time_buckets.items()):
        if rank <= count:
            return bucket, rank
        rank -= count
    raise ValueError("the rank is past the last time")


def _lower_bound(bucket: int) -> int:
    return TIME_BUCKETS_US[bucket - 1] if bucket else -1


def _in_bucket(bucket: int) -> ColumnElement[bool]:
    above = results.c.select_us > _lower_bound(bucket)
    return (
        above & (results.c.select_us <= TIME_BUCKETS_US[bucket]) if bucket < len(TIME_BUCKETS_US) else above
    )
