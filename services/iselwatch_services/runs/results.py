"""Searching a run's results."""

import json
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing
from itertools import islice
from typing import Any, NamedTuple

from pydantic import BaseModel, Field
from sqlalchemy import (
    ColumnElement,
    Connection,
    FromClause,
    Join,
    Text,
    case,
    cast,
    exists,
    func,
    select,
    true,
    tuple_,
)

from iselwatch_services.paging import Page, Paging, Phrase, decode_cursor, page_of
from iselwatch_services.results.functions import NamedFunction
from iselwatch_services.results.listings import unpack_body
from iselwatch_services.results.outcomes import ONLY_LATE, Outcome, Stage, stage_of
from iselwatch_services.results.records import INPUT_NAME
from iselwatch_services.runs.models import Run
from iselwatch_services.runs.names import function_filter, module_filter, name_search
from iselwatch_services.runs.reproducers import reproduce_command
from iselwatch_services.store import blobs
from iselwatch_services.store.database import AnyRow, AnySelect
from iselwatch_services.store.schema import (
    codes,
    corpus_modules,
    failures,
    function_sources,
    functions,
    listings,
    profiles,
    results,
    run_jobs,
    shards,
    signatures,
    wrong_code,
)
from iselwatch_services.targets import may_fail
from iselwatch_services.text import decode

BRIEF: tuple[Any, ...] = (
    corpus_modules.c.path.label("module"),
    functions.c.name.label("function"),
    shards.c.target,
    *results.c["outcome", "signature", "instructions", "select_us", "late", "bytes"],
    *functions.c["ir_instructions", "demangled", "source"],
)
"""The columns of a result in a list."""
_BY_FUNCTION = (corpus_modules.c.position, results.c.ordinal, shards.c.target)


class Failed(NamedTuple):
    stage: Stage
    outcome: str
    signature: str
    message: str


class Finish(BaseModel):
    """A figure that the target cannot give is null."""

    outcome: Outcome = Outcome.OK
    message: str | None = None
    signature: str | None = None
    bytes: int | None
    frame_bytes: int | None
    spills: int | None
    needs: list[str] = Field(description="Undefined symbols that the code refers to, and the IR does not.")
    code: str | None = Field(None, description="Only with `full`.")


class Result(NamedFunction):
    outcome: Outcome = Field(description="Of selection, like `message` and `signature`.")
    message: str | None
    signature: str | None
    opcodes: list[str]
    select_us: int | None
    instructions: int | None = Field(description="Without copies, PHIs and other pseudos.")
    ir_instructions: int | None
    libcalls: list[str]
    suspect: bool = Field(description="An llvm.* intrinsic became a plain call, which counts as a failure.")
    fallback: bool = Field(False, description="GlobalISel left the function to SelectionDAG.")
    flaky: bool = Field(description="The failure did not always repeat.")
    expected: bool = Field(False, description="It fails, and its RUN line expects llc to.")
    stderr: str | None
    reproduce: str | None
    finish: Finish | None = Field(None, description="Null if it was not asked for, or selection failed.")
    execution: dict[str, Any] | None = Field(None, description="Only from a run with `execute`.")
    wrong_code: str | None = Field(None, description="The signature, if a comparison found this code wrong.")
    mir: str | None = Field(None, description="Only with `full`.")
    ir: str | None = Field(None, description="Only with `full`.")
    profile: dict[str, Any] | None = Field(None, description="Only with `full`, from the built-in engine.")

    @property
    def failure(self) -> Failed | None:
        if self.signature:
            return Failed(Stage.SELECTION, self.outcome, self.signature, self.message or "")
        if (finish := self.finish) and finish.signature:
            return Failed(Stage.FINISH, finish.outcome, finish.signature, finish.message or "")
        if (found := self.execution) and found["signature"]:
            parts = [(name, found["witness"][name]) for name in ("inputs", "right", "head")]
            witness = "\n".join(f"{name}: {'; '.join(values)}" for name, values in parts if values)
            return Failed(Stage.EXECUTION, found["outcome"], found["signature"], witness)
        return None


class ResultFilter(BaseModel):
    target: Phrase | None = None
    module: Phrase | None = None
    function: Phrase | None = Field(None, description="A symbol, a demangled name, or a glob.")
    outcome: Outcome | None = Field(None, description="Of selection, unless only a later stage can have it.")
    any_stage: bool = Field(False, description="`outcome` is that of whichever stage failed.")
    signature: Phrase | None = None
    failed: bool = Field(False, description="Only failures, at any stage; lost results are none.")
    fallback: bool = Field(False, description="Only functions that GlobalISel left to SelectionDAG.")
    opcode: Phrase | None = Field(None, description="Only functions that select it.")
    search: Phrase = Field(
        "", description="A part of the function's symbol or demangled name, in either letter case."
    )


class ResultQuery(ResultFilter, Paging):
    full: bool = Field(False, description="Add the MIR listing, the IR and the profile.")


def of_result(table: FromClause, result: FromClause) -> ColumnElement[bool]:
    return (table.c.shard_id == result.c.shard_id) & (table.c.ordinal == result.c.ordinal)


def of_function(table: FromClause, shard: FromClause, result: FromClause) -> ColumnElement[bool]:
    return (table.c.module_id == shard.c.module_id) & (table.c.ordinal == result.c.ordinal)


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
        .outerjoin(functions, of_function(functions, shards, results))
    )


def search(
    conn: Connection,
    run: Run,
    query: AnySelect,
    order: Sequence[ColumnElement[Any]],
    limit: int,
    *,
    cursor: str | None = None,
    is_rare: bool = False,
    keep: Callable[[AnyRow], bool] = bool,
) -> list[AnyRow]:
    """The first rows of a query whose order starts with the module's position.

    It looks at a window of modules that grows until there are enough, so that no page sorts a whole run.
    """
    start, width = decode_cursor(cursor, 3)[0] if cursor else 0, run.corpus.module_count if is_rare else 8
    query = query.where(after_cursor(run, order, cursor))
    query = (query.limit(limit) if keep is bool else query.execution_options(yield_per=500)).order_by(*order)
    rows: list[AnyRow] = []
    while len(rows) < limit and start < run.corpus.module_count:
        with closing(conn.execute(query.where(order[0].between(start, start + width - 1)))) as found:
            rows += islice(filter(keep, found), limit - len(rows))
        start, width = start + width, width * 6
    return rows


def after_cursor(run: Run, order: Sequence[ColumnElement[Any]], cursor: str | None) -> ColumnElement[bool]:
    if not (cursor and run.targets):
        return true()
    position, index, ordinal = decode_cursor(cursor, 3)
    return tuple_(*order) > (position, run.targets[index % len(run.targets)].target, ordinal)


def cursor_of(run: Run, row: AnyRow) -> tuple[int, int, int]:
    return row.position, [target.target for target in run.targets].index(row.target), row.ordinal


def page_results(conn: Connection, run: Run, query: ResultQuery) -> Page[Result]:
    """Results in order of module, then of target, then as the module defines the functions."""
    place = tuple_(shards.c.module_id, shards.c.target, results.c.ordinal, results.c.finished)
    known = wrong_code.alias("known")
    wanted = (
        _filtered(conn, run, query)
        .outerjoin(failures, of_result(failures, results))
        .add_columns(corpus_modules.c.position, *results.c["ordinal", "suspect", "fell_back"])
        .add_columns(*results.c["finished", "frame_bytes", "spills", "needs", "execution"])
        .add_columns(*failures.c["message", "stderr", "case_digest", "command", "flaky"])
        .add_columns(*listings.c["libcalls", "body"])
        .outerjoin(known, tuple_(*known.c["module_id", "target", "ordinal", "finished"]) == place)
        .add_columns(known.c.signature.label("wrong_code"))
    )
    if query.full:
        wanted = (
            wanted.outerjoin(profiles, of_result(profiles, results))
            .outerjoin(function_sources, of_function(function_sources, shards, results))
            .outerjoin(codes, codes.c.digest == results.c.finished)
            .add_columns(function_sources.c.ir, profiles.c.profile, codes.c.text)
        )
    order = (corpus_modules.c.position, shards.c.target, results.c.ordinal)
    rows = search(conn, run, wanted, order, query.limit + 1, cursor=query.cursor, is_rare=bool(query.module))
    return page_of(
        rows, query.limit, lambda row: _result(run, row, query.full), lambda row: cursor_of(run, row)
    )


def full_result(conn: Connection, run: Run, module: str, function: str | None, target: str) -> Result:
    query = ResultQuery(module=module, function=function, target=target, full=True, limit=1)
    return page_results(conn, run, query).items[0]


def find_results(
    conn: Connection,
    run: Run,
    wanted: ResultFilter,
    offset: int,
    limit: int,
    specs: Collection[str] | None = None,
) -> list[AnyRow]:
    """Brief rows, with a function's targets together. With `wanted.opcode`, they have `opcode_counts`."""
    return search(conn, run, _brief(conn, run, wanted, specs), _BY_FUNCTION, offset + limit)[offset:]


def every_result(
    conn: Connection, run: Run, wanted: ResultFilter, specs: Collection[str] | None = None
) -> Iterator[AnyRow]:
    """Those of `find_results`, as a stream."""
    query = _brief(conn, run, wanted, specs).order_by(*_BY_FUNCTION)
    yield from conn.execute(query.execution_options(yield_per=2000))


def _brief(conn: Connection, run: Run, wanted: ResultFilter, specs: Collection[str] | None) -> AnySelect:
    query = _filtered(conn, run, wanted).add_columns(*[listings.c.opcode_counts] * bool(wanted.opcode))
    return query if specs is None else query.where(shards.c.target.in_(specs))


def with_path(text: str | None, path: str) -> str | None:
    return text and text.replace(INPUT_NAME, path)


def _filtered(conn: Connection, run: Run, wanted: ResultFilter) -> AnySelect:
    joined = results_of(run).outerjoin(listings, listings.c.digest == results.c.listing)
    return select(*BRIEF).select_from(joined).where(*_conditions(conn, run, wanted))


def _conditions(conn: Connection, run: Run, wanted: ResultFilter) -> Iterator[ColumnElement[bool]]:
    def holds(text: ColumnElement[str], part: str) -> ColumnElement[bool]:
        return func.replace(text, part, "") != text  # LIKE would ignore letter case on SQLite

    is_late = wanted.any_stage or wanted.outcome in ONLY_LATE
    end = func.coalesce(
        results.c.late, case((results.c.suspect, Outcome.CANNOT_SELECT.value)), results.c.outcome
    )
    equal = [
        (shards.c.target, wanted.target and run.target_spec(wanted.target)),
        (end if is_late else results.c.outcome, wanted.outcome),
        (results.c.fell_back, wanted.fallback or None),
    ]
    yield from (column == value for column, value in equal if value is not None)
    if wanted.signature is not None:
        yield _has_signature(conn, wanted.signature)
    if wanted.module is not None:
        yield module_filter(conn, [run.corpus.id], wanted.module, corpus_modules.c.path)
    if wanted.function is not None:
        yield function_filter(conn, [run.corpus.id], wanted.function, wanted.module)
    if wanted.failed:
        yield results.c.signature.is_not(None)  # only failures are in that index
        yield end != Outcome.LOST
    if wanted.outcome not in (None, Outcome.OK):
        of_kind = select(signatures.c.signature).where(signatures.c.outcome == wanted.outcome)
        having = select(results.c.shard_id).where(results.c.signature.in_(of_kind)).correlate(None)
        # Only to rule out whole shards early. IS TRUE keeps PostgreSQL from making a slow join of it.
        yield shards.c.id.in_(having).is_(True)
    if wanted.search:
        yield name_search(conn, wanted.search)
    if wanted.opcode:
        # A shard's totals name its opcodes, which spares the listings of all other shards.
        yield holds(cast(shards.c.totals, Text), f"{json.dumps(wanted.opcode)}:")
        yield holds(" " + listings.c.opcode_counts, f" {wanted.opcode}=")


def _has_signature(conn: Connection, signature: str) -> ColumnElement[bool]:
    """As in a history, a miscompile that a comparison found counts wherever the code is the same."""
    is_its, its_own = wrong_code.c.signature == signature, results.c.signature == signature
    if not conn.scalar(select(exists().where(is_its))):
        return its_own
    place = tuple_(shards.c.module_id, shards.c.target, results.c.ordinal, results.c.finished)
    found = select(*wrong_code.c["module_id", "target", "ordinal", "finished"]).where(is_its)
    return its_own | (results.c.signature.is_(None) & place.in_(found))


def _result(run: Run, row: AnyRow, full: bool) -> Result:
    body = unpack_body(row.body) if row.body else None
    shared = ("module", "function", "outcome", "select_us", "instructions", "ir_instructions")
    stage = stage_of(row.late)
    failure = {"signature": row.signature, "message": with_path(row.message, row.module)}
    return Result(
        **{name: getattr(row, name) for name in (*shared, "demangled", "source")},
        target=run.target_name(row.target),
        **dict.fromkeys(failure) if row.late else failure,
        finish=_finish(row, failure if stage == Stage.FINISH else None, full),
        execution=json.loads(row.execution) if row.execution else None,
        wrong_code=row.wrong_code,
        opcodes=body.opcodes if body else [],
        libcalls=row.libcalls.split("\n") if row.libcalls else [],
        suspect=row.suspect,
        fallback=bool(row.fell_back),
        flaky=bool(row.flaky),
        expected=row.signature is not None and may_fail(row.target),
        stderr=with_path(row.stderr, row.module),
        reproduce=reproduce_command(run, row.target, row.late or row.outcome, stage, row),
        mir=body.mir if full and body else None,
        ir=decode(blobs.unpack(row.ir)) if full and row.ir else None,
        profile=json.loads(blobs.unpack(row.profile)) if full and row.profile else None,
    )


def _finish(row: AnyRow, failure: dict[str, Any] | None, full: bool) -> Finish | None:
    if not (failure or row.finished):
        return None
    return Finish(
        **{"outcome": row.late, **failure} if failure else {},
        **{name: getattr(row, name) for name in ("bytes", "frame_bytes", "spills")},
        needs=row.needs.split("\n") if row.needs else [],
        code=blobs.unpack(row.text).decode() if full and row.text else None,
    )
