"""A run's answer: its totals per target, and its failures by signature."""

from collections.abc import Collection
from typing import Any

from pydantic import BaseModel
from sqlalchemy import ColumnElement, Connection, func, select

from iselwatch_services.paging import Page, Paging, Phrase, decode_cursor, page_of
from iselwatch_services.results.outcomes import Outcome
from iselwatch_services.results.totals import Totals
from iselwatch_services.runs.models import Progress, Run
from iselwatch_services.runs.progress import run_progress
from iselwatch_services.runs.reproducers import reproduce_command
from iselwatch_services.runs.results import results_of, target_spec, with_path
from iselwatch_services.store.bulk import batches
from iselwatch_services.store.schema import corpus_modules, failures, functions, results, shards, signatures


class SignatureInfo(BaseModel):
    signature: str
    outcome: Outcome
    architecture: str
    pass_name: str
    summary: str
    vague: bool


class FunctionRef(BaseModel):
    module: str
    function: str | None
    target: str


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


class TargetSummary(Totals):
    target: str


class RunSummary(BaseModel):
    run: int
    about: Run
    progress: Progress
    targets: list[TargetSummary]
    failures: list[FailureGroup]


def summarize_run(conn: Connection, run: Run) -> RunSummary:
    return RunSummary(
        run=run.id,
        about=run,
        progress=run_progress(conn, run),
        targets=target_summaries(run),
        failures=failure_groups(conn, run),
    )


def target_summaries(run: Run) -> list[TargetSummary]:
    return [
        TargetSummary(target=target.name, **dict(target.totals)) for target in run.targets if target.totals
    ]


def load_signatures(conn: Connection, keys: Collection[str]) -> dict[str, SignatureInfo]:
    return {
        row.signature: SignatureInfo(**row._asdict())
        for batch in batches(list(keys))
        for row in conn.execute(select(signatures).where(signatures.c.signature.in_(batch)))
    }


def page_failures(conn: Connection, run: Run, query: FailureQuery) -> Page[FailureGroup]:
    conditions = [results.c.outcome == query.outcome] if query.outcome else []
    if query.target is not None:
        conditions.append(shards.c.target == target_spec(run, query.target))
    start = decode_cursor(query.cursor, 1)[0] + 1 if query.cursor else 0
    numbered = list(enumerate(failure_groups(conn, run, *conditions)))[start:]
    return page_of(numbered, query.limit, lambda entry: entry[1], lambda entry: entry[:1])


def failure_groups(conn: Connection, run: Run, *conditions: ColumnElement[bool]) -> list[FailureGroup]:
    """The run's failures by signature, the most frequent first, each with its smallest function."""
    smallest_first = (
        functions.c.ir_instructions.nulls_last(),
        corpus_modules.c.position,
        results.c.ordinal,
        shards.c.target,
    )
    ranked = (
        select(
            *results.c["shard_id", "ordinal", "signature"],
            corpus_modules.c.path,
            shards.c.target,
            *functions.c["name", "ir_instructions"],
            func.count().over(partition_by=results.c.signature).label("size"),
            func.row_number().over(partition_by=results.c.signature, order_by=smallest_first).label("rank"),
        )
        .select_from(results_of(run))
        .where(results.c.signature.is_not(None), *conditions)
        .subquery()
    )
    rows = conn.execute(
        select(ranked, failures.c.message, failures.c.case_digest)
        .join(failures, (failures.c.shard_id == ranked.c.shard_id) & (failures.c.ordinal == ranked.c.ordinal))
        .where(ranked.c.rank == 1)
    ).all()
    known = load_signatures(conn, [row.signature for row in rows])
    groups = [
        FailureGroup(
            **dict(known[row.signature]),
            count=row.size,
            smallest=failure_example(run, known[row.signature].outcome, row, row),
        )
        for row in rows
    ]
    return sorted(groups, key=lambda group: (-group.count, group.signature))


def failure_example(run: Run, outcome: Outcome, row: Any, failure: Any) -> FailureExample:
    """From a row with `path`, `name`, `target` and `ir_instructions`, and one of `failures`."""
    return FailureExample(
        module=row.path,
        function=row.name,
        target=run.target_name(row.target),
        ir_instructions=row.ir_instructions,
        message=with_path(failure.message, row.path) or "",
        reproduce=reproduce_command(run, row.target, outcome, failure.case_digest),
    )
