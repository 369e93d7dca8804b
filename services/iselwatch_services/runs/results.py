"""Reading a run's results, a page at a time."""

import json
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Connection, FromClause, Join, select, tuple_

from iselwatch_services.errors import NotFoundError
from iselwatch_services.paging import Page, Paging, Phrase, decode_cursor, page_of
from iselwatch_services.results.listings import unpack_body
from iselwatch_services.results.outcomes import Outcome
from iselwatch_services.results.records import INPUT_NAME
from iselwatch_services.runs.models import Run
from iselwatch_services.runs.reproducers import reproduce_command
from iselwatch_services.store import blobs
from iselwatch_services.store.database import AnyRow, AnySelect
from iselwatch_services.store.schema import (
    corpus_modules,
    failures,
    function_sources,
    functions,
    listings,
    profiles,
    results,
    run_jobs,
    shards,
)
from iselwatch_services.text import decode


class Result(BaseModel):
    module: str
    function: str | None
    target: str
    outcome: Outcome
    message: str | None
    signature: str | None
    opcodes: list[str]
    select_us: int | None
    instructions: int | None = Field(description="Without copies, PHIs and other pseudos.")
    ir_instructions: int | None
    libcalls: list[str]
    suspect: bool = Field(description="An llvm.* intrinsic became a plain call.")
    flaky: bool = Field(description="The failure did not repeat.")
    stderr: str | None
    reproduce: str | None
    mir: str | None = Field(None, description="Only with `full`.")
    ir: str | None = Field(None, description="Only with `full`.")
    profile: dict[str, Any] | None = Field(None, description="Only with `full`, from the built-in engine.")


class ResultQuery(Paging):
    target: Phrase | None = None
    module: Phrase | None = None
    function: Phrase | None = None
    outcome: Outcome | None = None
    signature: Phrase | None = None
    failed: bool = Field(False, description="Only outcomes other than `ok`.")
    full: bool = Field(False, description="Add the MIR listing, the IR and the profile.")


def of_result(table: FromClause, result: FromClause) -> ColumnElement[bool]:
    return (table.c.shard_id == result.c.shard_id) & (table.c.ordinal == result.c.ordinal)


def results_of(run: Run) -> Join:
    """The run's results, once for each path under which the corpus holds their module."""
    return (
        run_jobs.join(shards, (shards.c.id == run_jobs.c.job_id) & (run_jobs.c.run_id == run.id))
        .join(
            corpus_modules,
            (corpus_modules.c.module_id == shards.c.module_id)
            & (corpus_modules.c.corpus_id == run.corpus.id),
        )
        .join(results, results.c.shard_id == shards.c.id)
        .outerjoin(
            functions,
            (functions.c.module_id == shards.c.module_id) & (functions.c.ordinal == results.c.ordinal),
        )
    )


def target_spec(run: Run, name: str) -> str:
    for target in run.targets:
        if name in (target.name, target.target):
            return target.target
    raise NotFoundError(
        f"run {run.id} has no target {name!r}; it has {', '.join(t.name for t in run.targets)}"
    )


def page_results(conn: Connection, run: Run, query: ResultQuery) -> Page[Result]:
    """Results in order of module, then of target, then as the module defines the functions."""
    conditions = _conditions(run, query)
    order = (corpus_modules.c.position, shards.c.target, results.c.ordinal)
    start = 0
    if query.cursor:
        start, index, ordinal = decode_cursor(query.cursor, 3)
        conditions.append(tuple_(*order) > (start, run.targets[index % len(run.targets)].target, ordinal))
    wanted = _select(run, query.full).where(*conditions).order_by(*order)
    # A window of modules that grows until the page is full, so that no page sorts the whole run.
    rows: list[AnyRow] = []
    width = 16
    while len(rows) <= query.limit and start < run.corpus.module_count:
        window = corpus_modules.c.position.between(start, start + width - 1)
        rows += conn.execute(wanted.where(window).limit(query.limit + 1 - len(rows))).all()
        start += width
        width *= 4
    indexes = {target.target: index for index, target in enumerate(run.targets)}
    return page_of(
        rows,
        query.limit,
        lambda row: _result(run, row, query.full),
        lambda row: (row.position, indexes[row.target], row.ordinal),
    )


def _conditions(run: Run, query: ResultQuery) -> list[ColumnElement[bool]]:
    equal = [
        (shards.c.target, query.target and target_spec(run, query.target)),
        (corpus_modules.c.path, query.module),
        (functions.c.name, query.function),
        (results.c.outcome, query.outcome),
        (results.c.signature, query.signature),
    ]
    conditions = [column == value for column, value in equal if value is not None]
    if query.failed:
        conditions.append(results.c.outcome != Outcome.OK)
    return conditions


def _select(run: Run, full: bool) -> AnySelect:
    joined = (
        results_of(run)
        .outerjoin(listings, listings.c.digest == results.c.listing)
        .outerjoin(failures, of_result(failures, results))
    )
    columns: list[Any] = [
        *corpus_modules.c["position", "path"],
        shards.c.target,
        *functions.c["name", "ir_instructions"],
        *results.c["ordinal", "outcome", "signature", "select_us", "instructions", "suspect"],
        *listings.c["libcalls", "body"],
        *failures.c["message", "stderr", "case_digest", "flaky"],
    ]
    if full:
        joined = joined.outerjoin(profiles, of_result(profiles, results)).outerjoin(
            function_sources,
            (function_sources.c.module_id == shards.c.module_id)
            & (function_sources.c.ordinal == results.c.ordinal),
        )
        columns += [function_sources.c.ir, profiles.c.profile]
    return select(*columns).select_from(joined)


def with_path(text: str | None, path: str) -> str | None:
    return text and text.replace(INPUT_NAME, path)


def _result(run: Run, row: AnyRow, full: bool) -> Result:
    body = unpack_body(row.body) if row.body else None
    return Result(
        module=row.path,
        function=row.name,
        target=run.target_name(row.target),
        outcome=row.outcome,
        message=with_path(row.message, row.path),
        signature=row.signature,
        opcodes=body.opcodes if body else [],
        select_us=row.select_us,
        instructions=row.instructions,
        ir_instructions=row.ir_instructions,
        libcalls=row.libcalls.split("\n") if row.libcalls else [],
        suspect=row.suspect,
        flaky=bool(row.flaky),
        stderr=with_path(row.stderr, row.path),
        reproduce=reproduce_command(run, row.target, row.outcome, row.case_digest),
        mir=body.mir if full and body else None,
        ir=decode(blobs.unpack(row.ir)) if full and row.ir else None,
        profile=json.loads(blobs.unpack(row.profile)) if full and row.profile else None,
    )
