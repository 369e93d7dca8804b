"""Finding single results among millions, without reading more than the answer needs."""

import json
from bisect import bisect_left
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import ceil
from typing import Any

from sqlalchemy import ColumnElement, Connection, Text, cast, func, or_, select

from iselwatch_services.results.listings import unpack_body
from iselwatch_services.results.outcomes import Outcome
from iselwatch_services.results.totals import TIME_BUCKETS_US, Totals
from iselwatch_services.runs.models import Run
from iselwatch_services.runs.reproducers import reproduce_command
from iselwatch_services.runs.results import Result, results_of, with_path
from iselwatch_services.store import blobs
from iselwatch_services.store.database import AnyRow, AnySelect
from iselwatch_services.store.schema import (
    corpus_modules,
    failures,
    function_sources,
    functions,
    listings,
    results,
    run_jobs,
    runs,
    shards,
    signatures,
)
from iselwatch_services.text import decode

_COLUMNS: tuple[Any, ...] = (
    corpus_modules.c.path.label("module"),
    functions.c.name.label("function"),
    shards.c.target,
    *results.c["outcome", "signature", "instructions", "select_us"],
    functions.c.ir_instructions,
)


@dataclass(frozen=True)
class Filter:
    target: str | None = None  # a spec
    outcome: Outcome | None = None
    failed: bool = False
    signature: str | None = None
    opcode: str | None = None
    text: str | None = None  # a part of the function's name, in either letter case


def find_results(conn: Connection, run: Run, wanted: Filter, offset: int, limit: int) -> list[AnyRow]:
    """Results in the corpus's order. With `wanted.opcode`, each row also has its `opcode_counts`."""
    query = select(*_COLUMNS).select_from(results_of(run))
    for column, value in (
        (shards.c.target, wanted.target),
        (results.c.outcome, wanted.outcome),
        (results.c.signature, wanted.signature),
    ):
        if value is not None:
            query = query.where(column == value)
    if wanted.failed:
        query = query.where(results.c.signature.is_not(None))  # only failures are in that index
    if wanted.outcome not in (None, Outcome.OK):
        of_kind = select(signatures.c.signature).where(signatures.c.outcome == wanted.outcome)
        having = select(results.c.shard_id).where(results.c.signature.in_(of_kind)).correlate(None)
        # Only to rule out whole shards early. IS TRUE keeps PostgreSQL from making a slow join of it.
        query = query.where(shards.c.id.in_(having).is_(True))
    if wanted.text:
        query = query.where(functions.c.name.icontains(wanted.text, autoescape=True))
    if wanted.opcode is not None:
        query = _with_opcode(query, wanted.opcode)
    query = query.order_by(corpus_modules.c.position, results.c.ordinal, shards.c.target)
    # A window of modules that grows until there are enough rows, so that no page sorts the whole run.
    rows: list[AnyRow] = []
    start, width = 0, 4
    while len(rows) < offset + limit and start < run.corpus.module_count:
        window = corpus_modules.c.position.between(start, start + width - 1)
        rows += conn.execute(query.where(window).limit(offset + limit - len(rows))).all()
        start, width = start + width, width * 6
    return rows[offset:]


def opcode_count(row: AnyRow, opcode: str) -> int:
    return int(f" {row.opcode_counts}".partition(f" {opcode}=")[2].partition(" ")[0])


def slowest_results(conn: Connection, run: Run, target: str, totals: Totals, limit: int) -> Sequence[AnyRow]:
    timed = sum(totals.time_buckets.values())
    if not timed:
        return []
    bucket, _ = _bucket_of_rank(totals, max(1, timed - limit + 1))
    query = select(*_COLUMNS).select_from(results_of(run))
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
    """What some runs made of the functions of one name; with no name, of a module that cannot be listed."""
    places = select(*corpus_modules.c["corpus_id", "module_id", "path"], functions.c.ordinal)
    places = places.select_from(
        corpus_modules.outerjoin(functions, functions.c.module_id == corpus_modules.c.module_id)
    ).where(
        functions.c.name == name,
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
        .outerjoin(
            failures, (failures.c.shard_id == results.c.shard_id) & (failures.c.ordinal == results.c.ordinal)
        )
    )
    return conn.execute(
        select(
            runs.c.id.label("run"),
            place.c.path.label("module"),
            *place.c["module_id", "ir_instructions"],
            shards.c.target,
            *results.c["ordinal", "outcome", "signature", "instructions", "select_us", "listing", "code"],
            *results.c["shard_id", "suspect"],
            failures.c.message,
        )
        .select_from(joined)
        .where(runs.c.id.in_(run_ids))
    ).all()


def full_result(conn: Connection, run: Run, name: str | None, row: AnyRow) -> Result:
    """For a row of `function_results`. Three look-ups by key cost less than planning one large join."""
    listing = conn.execute(select(listings).where(listings.c.digest == row.listing)).first()
    failure = conn.execute(select(failures).filter_by(shard_id=row.shard_id, ordinal=row.ordinal)).first()
    ir = conn.scalar(select(function_sources.c.ir).filter_by(module_id=row.module_id, ordinal=row.ordinal))
    body = unpack_body(listing.body) if listing else None
    shared = ("module", "outcome", "signature", "select_us", "instructions", "ir_instructions", "suspect")
    return Result(
        **{column: getattr(row, column) for column in shared},
        function=name,
        target=run.target_name(row.target),
        message=with_path(row.message, row.module),
        opcodes=body.opcodes if body else [],
        libcalls=listing.libcalls.splitlines() if listing else [],
        flaky=failure is not None and failure.flaky,
        stderr=with_path(failure.stderr, row.module) if failure else None,
        reproduce=reproduce_command(run, row.target, row.outcome, failure.case_digest) if failure else None,
        mir=body.mir if body else None,
        ir=decode(blobs.unpack(ir)) if ir else None,
    )


def _with_opcode(query: AnySelect, opcode: str) -> AnySelect:
    def holds(text: ColumnElement[str], part: str) -> ColumnElement[bool]:
        return func.replace(text, part, "") != text  # LIKE would ignore letter case on SQLite

    return (
        query.join(listings, listings.c.digest == results.c.listing)
        .add_columns(listings.c.opcode_counts)
        .where(
            # A shard's totals name its opcodes, which spares the listings of all other shards.
            holds(cast(shards.c.totals, Text), f"{json.dumps(opcode)}:"),
            holds(" " + listings.c.opcode_counts, f" {opcode}="),
        )
    )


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
