"""Signatures, and a run's failures grouped by them."""

from collections.abc import Collection
from typing import Any

from pydantic import Field
from sqlalchemy import Connection, case, func, select

from iselwatch_services.paging import Page, Paging, Phrase, decode_cursor, page_of
from iselwatch_services.results.functions import FunctionRef, names_in
from iselwatch_services.results.outcomes import Outcome, Stage, stage_of
from iselwatch_services.runs.models import Run
from iselwatch_services.runs.reproducers import reproduce_command
from iselwatch_services.runs.results import of_result, results_of, with_path
from iselwatch_services.signatures.ownership import Ownership, load_ownership
from iselwatch_services.store.bulk import batches
from iselwatch_services.store.schema import corpus_modules, failures, functions, results, shards, signatures


class SignatureInfo(Ownership):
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
    expected: int = Field(0, description="How many are of RUN lines that expect llc to fail.")


class FailureQuery(Paging):
    target: Phrase | None = None
    outcome: Outcome | None = None


def load_signatures(conn: Connection, keys: Collection[str]) -> dict[str, SignatureInfo]:
    owned = load_ownership(conn) if keys else {}
    return {
        row.signature: SignatureInfo(**row._asdict(), **dict(owned[row.signature]))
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
    is_expected = shards.c.target.in_([each.target for each in run.targets_to_fail])
    ranked = (
        select(
            *results.c["shard_id", "ordinal", "signature", "outcome", "late"],
            corpus_modules.c.path,
            shards.c.target,
            *functions.c["name", "demangled", "source", "odr", "ir_instructions"],
            func.count()
            .over(partition_by=(results.c.signature, shards.c.target, functions.c.odr))
            .label("alike"),
            func.count(case((is_expected, 1))).over(partition_by=results.c.signature).label("expected"),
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
            smallest=failure_example(run, row.target, row.outcome, row.late, ref, row.ir_instructions, row),
            expected=row.expected,
        )
        for row in rows
        for modules in [1 if row.odr is None else row.alike]
        for ref in [FunctionRef(**names_in(row), target=run.target_name(row.target), modules=modules)]
    ]
    return sorted(groups, key=lambda group: (-group.count, group.signature))


def failure_example(
    run: Run, spec: str, outcome: str, late: str | None, function: FunctionRef, size: int | None, failure: Any
) -> FailureExample:
    """`failure` is a row of `failures`."""
    return FailureExample(
        **dict(function),
        ir_instructions=size,
        message=with_path(failure.message, function.module) or "",
        reproduce=reproduce_command(run, spec, late or outcome, stage_of(late), failure),
    )
