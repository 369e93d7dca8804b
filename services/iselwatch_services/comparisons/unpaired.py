"""In one corpus, the results that only one of two runs has: mostly those of a target that the other lacks."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, Connection, case, exists, func, select

from iselwatch_services.comparisons.models import Comparison
from iselwatch_services.runs.results import of_function
from iselwatch_services.store.database import AnyRow
from iselwatch_services.store.schema import corpus_modules, functions, results, run_jobs, shards

PATH, TARGET = corpus_modules.c.path, shards.c.target


def find_unpaired(
    conn: Connection,
    comparison: Comparison,
    conditions: Sequence[ColumnElement[bool]],
    after: int,
    limit: int,
) -> Sequence[AnyRow]:
    """Rows like those of `find_one_sided`."""
    if comparison.counts and not comparison.counts.not_compared:
        return []
    base, head = (
        func.max(shards.c.id).filter(run_jobs.c.run_id == run.id)
        for run in (comparison.base, comparison.head)
    )
    lone = (
        select(base.label("base"), head.label("head"))
        .join_from(run_jobs, shards, shards.c.id == run_jobs.c.job_id)
        .where(run_jobs.c.run_id.in_([comparison.base.id, comparison.head.id]))
        .group_by(*shards.c["module_id", "target", "first"])
        # A module without functions has a result only where it fails.
        .having(base.is_(None) | head.is_(None) | (func.max(shards.c["count"]) == 0))
        .cte("lone")
        .prefix_with("MATERIALIZED")
    )
    of_head = results.alias("of_head")
    its_paths = corpus_modules.c.corpus_id == comparison.head.corpus.id
    joined = (
        lone.join(shards, shards.c.id == func.coalesce(lone.c.base, lone.c.head))
        .join(corpus_modules, its_paths & (corpus_modules.c.module_id == shards.c.module_id))
        .join(results, results.c.shard_id == shards.c.id)
        .outerjoin(functions, of_function(functions, shards, results))
    )
    order = (corpus_modules.c.position, TARGET, results.c.ordinal)
    query = (
        select((func.row_number().over(order_by=order) - 1).label("number"), PATH, TARGET)
        .add_columns(case((lone.c.base.is_(None), "head"), else_="base").label("side"))
        .add_columns(*functions.c["name", "demangled", "source"])
        .add_columns(*results.c["outcome", "late", "signature", "instructions", "bytes"])
        .select_from(joined)
        .where(lone.c.base.is_(None) | ~exists().where(of_head.c.shard_id == lone.c.head), *conditions)
    )
    return conn.execute(query.order_by(*order).offset(after + 1).limit(limit)).all()
