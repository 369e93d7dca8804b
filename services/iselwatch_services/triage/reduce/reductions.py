"""Stored reductions, and the causes that they show under a signature."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import Connection, exists, select, update

from iselwatch_services.fleet.context import Context
from iselwatch_services.fleet.engines import EngineIdentity
from iselwatch_services.paging import Page
from iselwatch_services.queue.jobs import JobState, in_state
from iselwatch_services.queue.leases import Claim
from iselwatch_services.queue.types import JobType, Output
from iselwatch_services.store import blobs
from iselwatch_services.store.database import AnyRow
from iselwatch_services.store.schema import jobs
from iselwatch_services.store.triage_schema import reductions
from iselwatch_services.triage import requests
from iselwatch_services.triage.models import (
    Cause,
    ReducedCase,
    ReduceRequest,
    Reduction,
    ReductionQuery,
    State,
)

REDUCE = JobType(
    "reduce", requests.TriageJob, Output, "iselwatch_workers.checks.execute.reducing:reduce", resumable=True
)


def submit_reduction(context: Context, request: ReduceRequest) -> Reduction:
    """The same request again gives the same reduction, unless that was cut short."""
    with context.planning() as conn:
        engines = [context.engine(conn, name) for name in (request.base, request.engine) if name is not None]
        reduction = get_reduction(conn, start_reduction(conn, request, engines))
        requests.require_worker(context, conn, reduction, engines)
        return reduction


def cancel_reduction(conn: Connection, reduction_id: int) -> Reduction:
    """The best case so far stays."""
    requests.cancel(conn, reductions, reduction_id)
    return get_reduction(conn, reduction_id)


def start_reduction(
    conn: Connection, request: ReduceRequest, engines: Sequence[EngineIdentity], signature: str | None = None
) -> int:
    """`engines` is the base, if any, and the head. The server gives the `signature` that it expects."""
    automatic = signature is not None
    key = requests.key_of(request, engines, automatic=automatic)
    if same := requests.find_same(conn, reductions, key):
        earlier = _reduction(same)
        if earlier.is_open or (request.options.use_cache and earlier.case and earlier.case.minimal):
            return earlier.id
    created = requests.create(
        conn, reductions, key, request, engines, automatic=automatic, signature=signature
    )
    requests.queue_job(conn, reductions, created, REDUCE, background=automatic)
    return created


def get_reduction(conn: Connection, reduction_id: int) -> Reduction:
    return _reduction(requests.get_row(conn, reductions, reduction_id))


def get_request(conn: Connection, reduction_id: int) -> ReduceRequest:
    return ReduceRequest(**requests.get_row(conn, reductions, reduction_id).request)


def page_reductions(conn: Connection, query: ReductionQuery) -> Page[Reduction]:
    conditions = [] if query.signature is None else [reductions.c.signature == query.signature]
    return requests.page_rows(conn, reductions, query, _reduction, *conditions)


def signature_causes(conn: Connection, signature: str) -> list[Cause]:
    """The signature's reduced cases, grouped by the operations that are left in them.

    The most frequent come first. A function that was reduced several times counts once, by its best case.
    """
    rows = conn.execute(
        select(*reductions.c["id", "cause", "module", "function", "target"])
        .where(reductions.c.signature == signature, reductions.c.state == State.FINISHED)
        .order_by(reductions.c.ir_instructions, reductions.c.id)
    )
    best: dict[tuple[str, str, str], AnyRow] = {}
    for row in rows:
        best.setdefault((row.module, row.function, row.target), row)
    members = defaultdict(list)
    for row in best.values():
        members[row.cause].append(row.id)
    causes = [
        Cause(cause=cause, count=len(ids), smallest=get_reduction(conn, ids[0]))
        for cause, ids in members.items()
    ]
    return sorted(causes, key=lambda cause: -cause.count)


def keep_best(conn: Connection, job: Claim, case: ReducedCase) -> None:
    """Record progress, unless the job has passed to another worker."""
    held = exists().where(jobs.c.id == job.id, jobs.c.attempt == job.attempt, in_state(JobState.RUNNING))
    conn.execute(update(reductions).where(reductions.c.job_id == job.id, held).values(_columns(case)))


def finish_reduction(conn: Connection, reduction_id: int, case: ReducedCase) -> None:
    requests.close(conn, reductions, reduction_id, State.FINISHED)
    conn.execute(update(reductions).where(reductions.c.id == reduction_id).values(_columns(case)))


def postpone_reduction(conn: Connection, reduction_id: int, case: ReducedCase) -> None:
    """It goes on from this case when the workers have nothing else to do."""
    conn.execute(update(reductions).where(reductions.c.id == reduction_id).values(_columns(case)))
    requests.queue_job(conn, reductions, reduction_id, REDUCE, background=True)


def _columns(case: ReducedCase) -> dict[str, object]:
    return {
        "signature": case.signature,
        "cause": case.cause,
        "ir_instructions": case.ir_instructions,
        "best": blobs.pack(case.model_dump_json().encode()),
    }


def _reduction(row: AnyRow) -> Reduction:
    *base, head = row.engines
    return Reduction(
        **requests.common_fields(row),
        engine=head,
        base=base[0] if base else None,
        automatic=row.automatic,
        case=ReducedCase.model_validate_json(blobs.unpack(row.best)) if row.best else None,
    )
