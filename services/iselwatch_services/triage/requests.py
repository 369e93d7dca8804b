"""What reductions, bisections and explanations share: their rows, their states and their jobs."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace
from datetime import datetime
from difflib import get_close_matches
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Connection, Table, case, func, insert, select, update

from iselwatch_services.corpora.catalog import missing_modules
from iselwatch_services.errors import ConflictError, InputError, NotFoundError
from iselwatch_services.fleet.context import Context
from iselwatch_services.fleet.engines import EngineIdentity, register_engine
from iselwatch_services.llc_flags import FlagError, read_arguments
from iselwatch_services.paging import Page, decode_cursor, page_of
from iselwatch_services.queue.jobs import IS_OPEN, delete_owners, enqueue, owner_of, release_jobs
from iselwatch_services.queue.types import KEY_PREFIX, EngineJob, JobType
from iselwatch_services.runs.models import RunOptions
from iselwatch_services.runs.units import checked_target
from iselwatch_services.store.database import AnyRow, AnySelect, now
from iselwatch_services.store.schema import jobs, signatures
from iselwatch_services.store.triage_schema import bisections, explanations, reductions
from iselwatch_services.targets import Target, parse_target, target_of_line
from iselwatch_services.triage.models import OPEN_STATES, State, Subject, SubjectQuery, TriageRequest

T = TypeVar("T")


class TriageJob(EngineJob):
    request: int
    after: int | None  # the request's job before this one


def state_of(table: Table) -> ColumnElement[str]:
    """For a query that joins `jobs`. A job that ended without an answer was lost, or cancelled by pruning."""
    return func.coalesce(table.c.state, case((IS_OPEN, jobs.c.state), else_=State.LOST.value))


def select_requests(table: Table) -> AnySelect:
    columns = [column for column in table.c if column.name not in ("state", "error", "trace")]
    state = state_of(table)
    error = func.coalesce(table.c.error, case((state == State.LOST, jobs.c.error)))
    return select(*columns, state.label("state"), error.label("error")).outerjoin_from(table, jobs)


def get_row(conn: Connection, table: Table, request_id: int) -> AnyRow:
    row = conn.execute(select_requests(table).where(table.c.id == request_id)).first()
    if row is None:
        raise NotFoundError(f"no {table.name.removesuffix('s')} {request_id}")
    return row


def common_fields(row: AnyRow) -> dict[str, Any]:
    names = ("id", "state", "error", "function", "created_at", "finished_at")
    asked = {name: row.request[name] for name in ("module", "module_digest", "target", "options")}
    return {**{name: getattr(row, name) for name in names}, **asked}


def page_rows(
    conn: Connection,
    table: Table,
    query: SubjectQuery,
    item: Callable[[AnyRow], T],
    *conditions: ColumnElement[bool],
) -> Page[T]:
    """The newest first."""
    equal = [
        (table.c.path, query.module),
        (table.c.module, query.module_digest),
        (table.c.function, query.function),
        (table.c.target, query.target and parse_target(query.target).spec),
    ]
    wanted = select_requests(table).where(*conditions, *(a == b for a, b in equal if b is not None))
    if query.cursor:
        wanted = wanted.where(table.c.id < decode_cursor(query.cursor, 1)[0])
    rows = conn.execute(wanted.order_by(table.c.id.desc()).limit(query.limit + 1)).all()
    return page_of(rows, query.limit, item, lambda row: [row.id])


def key_of(request: Subject, engines: Sequence[EngineIdentity], *, automatic: bool = False) -> str:
    described = [
        KEY_PREFIX,
        request.model_dump_json(),
        str(automatic),
        *(engine.digest for engine in engines),
    ]
    return hashlib.sha256("\0".join(described).encode()).hexdigest()[:32]


def find_same(conn: Connection, table: Table, key: str) -> AnyRow | None:
    query = select_requests(table).where(table.c.key == key).order_by(table.c.id.desc()).limit(1)
    return conn.execute(query).first()


def create(
    conn: Connection, table: Table, key: str, request: Subject, engines: Sequence[EngineIdentity], **more: Any
) -> int:
    target = checked_target(request.target, request.options.allow_unknown_features)
    if missing_modules(conn, [request.module_digest]):
        raise NotFoundError(f"module {request.module_digest} has not been uploaded")
    row = insert(table).values(
        key=key,
        module=request.module_digest,
        path=request.module,
        function=request.function,
        target=target.spec,
        request=request.model_dump(mode="json"),
        engines=[asdict(engine) for engine in engines],
        created_at=now(),
        **more,
    )
    return int(conn.execute(row.returning(table.c.id)).scalar_one())


def queue_job(
    conn: Connection, table: Table, request_id: int, job: JobType[TriageJob, Any], *, background: bool = False
) -> None:
    """Queue the request's next job, for a worker that has all of its engines."""
    row = get_row(conn, table, request_id)
    *base, head = (register_engine(conn, EngineIdentity(**engine)) for engine in row.engines)
    limits = RunOptions(**row.request["options"]).limits
    target = with_flags(row.target, row.request.get("flags", []))
    spec = job.spec(TriageJob(request=request_id, after=row.job_id, target=target, **limits), head, *base)
    [job_id] = enqueue(conn, owner_of(table, request_id), [spec], background=background)
    conn.execute(update(table).where(table.c.id == request_id).values(job_id=job_id))


def with_flags(spec: str, flags: Sequence[str]) -> str:
    """A request never names a command, so its flags reach the engine as a part of the target."""
    if not flags:
        return spec
    read = read_arguments(flags)
    if read.inputs:
        raise FlagError("it has a word that is no flag of llc")
    target = Target.of(spec).under(flags)
    # As a RUN line, to have each value checked.
    checked = target_of_line(["llc", *target.flags, *read.options], None)
    return replace(checked, expects=target.expects).spec


def require_worker(
    context: Context, conn: Connection, request: TriageRequest, engines: Sequence[EngineIdentity]
) -> None:
    if request.is_open and not context.can_run(conn, *engines):
        names = " together with ".join(repr(engine.name) for engine in reversed(engines))
        raise ConflictError(f"no worker offers engine {names}")


def find_function(path: str, typed: str, defined: Sequence[tuple[str, str | None]]) -> int:
    """Its ordinal, given each function's symbol and demangled name. The parameters may be left out."""
    readings: list[Callable[[str, str], bool]] = [
        lambda symbol, _: symbol == typed,
        lambda _, demangled: demangled == typed,
        lambda _, demangled: f" {typed}(" in f" {demangled}",
    ]
    for fits in readings:
        found = [ordinal for ordinal, (symbol, name) in enumerate(defined) if fits(symbol, name or symbol)]
        if len(found) == 1:
            return found[0]
        if found:
            some = "; ".join(f"{defined[each][0]} for {defined[each][1]}" for each in found[:5])
            raise InputError(f"{path} defines {len(found)} functions {typed!r}; give one's symbol: {some}")
    raise no_such_function(path, typed, [name for names in defined for name in names if name])


def no_such_function(path: str, name: str, defined: Iterable[str]) -> InputError:
    close = get_close_matches(name, defined, 3)
    return InputError(
        f"{path} defines no function {name!r}" + (f"; close to it: {', '.join(close)}" if close else "")
    )


def close(
    conn: Connection, table: Table, request_id: int, state: State, error: str | None = None, **values: Any
) -> None:
    closed = {"state": state, "error": error, "finished_at": now(), **values}
    conn.execute(update(table).where(table.c.id == request_id).values(closed))


def cancel(conn: Connection, table: Table, request_id: int) -> None:
    if get_row(conn, table, request_id).state in OPEN_STATES:
        release_jobs(conn, owner_of(table, request_id))
        close(conn, table, request_id, State.CANCELLED)


def prune_requests(conn: Connection, before: datetime) -> None:
    """A reduction stays for as long as its signature does."""
    for table in (reductions, bisections, explanations):
        old = select_requests(table).with_only_columns(table.c.id)
        old = old.where(table.c.created_at < before, state_of(table).not_in(OPEN_STATES))
        if table is reductions:
            old = old.where(
                table.c.signature.is_(None) | table.c.signature.not_in(select(signatures.c.signature))
            )
        delete_owners(conn, table, conn.scalars(old).all())
