"""Signatures, and a run's failures grouped by them."""

from collections.abc import Collection
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection, func, select

from iselwatch_services.paging import Page, Paging, Phrase, decode_cursor, page_of
from iselwatch_services.results.functions import FunctionRef
from iselwatch_services.results.outcomes import Outcome, Stage, stage_of
from iselwatch_services.runs.models import Run
from iselwatch_services.runs.reproducers import reproduce_command
from iselwatch_services.runs.results import of_result, results_of, with_path
from iselwatch_services.store.bulk import batches
from iselwatch_services.store.schema import corpus_modules, failures, functions, results, shards, signatures


class SignatureInfo(BaseModel):
    signature: str
    outcome: Outcome
    architecture: str
    pass_name: str
    summary: str
    vague: bool
    stage: Stage = Stage.SELECTION


class FailureExample(FunctionRef):
    ir_instructions: int | None
    message: str
    reproduce: str | None


class FailureGroup(SignatureInfo):
    count: int
    smallest: FailureExample


class FailureQuery(Paging):
    target: Phrase | None = None
    outcome: Outcome | None = None


def load_signatures(conn: Connection, keys: Collection[str]) -> dict[str, SignatureInfo]:
    return {
        row.signature: SignatureInfo(**row._asdict())
        for batch in batches(list(keys))
        for row in conn.execute(select(signatures).where(signatures.c.signature.in_(batch)))
    }


def page_failures(conn: Connection, run: Run, query: FailureQuery) -> Page[FailureGroup]:
    """Failures by signature, the most frequent first."""
    groups = [g for g in failure_groups(conn, run, query.target) if query.outcome in (None, g.outcome)]
    start = decode_cursor(query.cursor, 1)[0] + 1 if query.cursor else 0
    return page_of(
        list(enumerate(groups))[start:], query.limit, lambda entry: entry[1], lambda entry: entry[:1]
    )


def failure_groups(
    conn: Connection, run: Run, target: str | None = None, signature: str | None = None
) -> list[FailureGroup]:
    """The run's failures by signature, the most frequent first, each with its smallest function."""
    smallest_first = (
        functions.c.ir_instructions.nulls_last(),
        corpus_modules.c.position,
        results.c.ordinal,
        shards.c.target,
    )
    equal = [(shards.c.target, target and run.target_spec(target)), (results.c.signature, signature)]
    ranked = (
        select(
            *results.c["shard_id", "ordinal", "signature", "outcome", "late"],
            corpus_modules.c.path,
            shards.c.target,
            *functions.c["name", "ir_instructions"],
            func.count().over(partition_by=results.c.signature).label("size"),
            func.row_number().over(partition_by=results.c.signature, order_by=smallest_first).label("rank"),
        )
        .select_from(results_of(run))
        .where(results.c.signature.is_not(None), *(a == b for a, b in equal if b is not None))
        .subquery()
    )
    rows = conn.execute(
        select(ranked, *failures.c["message", "case_digest", "command"])
        .join(failures, of_result(failures, ranked))
        .where(ranked.c.rank == 1)
    ).all()
    known = load_signatures(conn, [row.signature for row in rows])
    groups = [
        FailureGroup(
            **dict(known[row.signature]),
            count=row.size,
            smallest=failure_example(run, row.outcome, row.late, row, row),
        )
        for row in rows
    ]
    return sorted(groups, key=lambda group: (-group.count, group.signature))


def failure_example(run: Run, outcome: str, late: str | None, row: Any, failure: Any) -> FailureExample:
    """From a row with `path`, `name`, `target` and `ir_instructions`, and one of `failures`."""
    return FailureExample(
        module=row.path,
        function=row.name,
        target=run.target_name(row.target),
        ir_instructions=row.ir_instructions,
        message=with_path(failure.message, row.path) or "",
        reproduce=reproduce_command(run, row.target, late or outcome, stage_of(late), failure),
    )
