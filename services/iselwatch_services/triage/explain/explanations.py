"""Stored explanations."""

from sqlalchemy import Connection, select

from iselwatch_services.errors import ConflictError, InputError
from iselwatch_services.fleet.context import Context
from iselwatch_services.llc_flags import FlagError
from iselwatch_services.paging import Page
from iselwatch_services.queue.types import JobType, Output
from iselwatch_services.store import blobs
from iselwatch_services.store.database import AnyRow
from iselwatch_services.store.triage_schema import explanations
from iselwatch_services.triage import requests
from iselwatch_services.triage.explain.traces import Trace
from iselwatch_services.triage.models import OPEN_STATES, ExplainRequest, Explanation, State, SubjectQuery

EXPLAIN = JobType("explain", requests.TriageJob, Output, "iselwatch_workers.jobs.triage:explain")


def submit_explanation(context: Context, request: ExplainRequest) -> Explanation:
    with context.planning() as conn:
        engines = [context.engine(conn, request.engine)]
        key = requests.key_of(request, engines)
        same = requests.find_same(conn, explanations, key)
        if same and (
            same.state in OPEN_STATES or (request.options.use_cache and same.state == State.FINISHED)
        ):
            explanation_id = same.id
        else:
            explanation_id = requests.create(conn, explanations, key, request, engines)
            try:
                requests.queue_job(conn, explanations, explanation_id, EXPLAIN)
            except FlagError as error:
                raise InputError(f"flags: {error}") from None
        explanation = get_explanation(conn, explanation_id)
        requests.require_worker(context, conn, explanation, engines)
        return explanation


def cancel_explanation(conn: Connection, explanation_id: int) -> Explanation:
    requests.cancel(conn, explanations, explanation_id)
    return get_explanation(conn, explanation_id)


def get_explanation(conn: Connection, explanation_id: int) -> Explanation:
    return _explanation(requests.get_row(conn, explanations, explanation_id))


def page_explanations(conn: Connection, query: SubjectQuery) -> Page[Explanation]:
    return requests.page_rows(conn, explanations, query, _explanation)


def get_trace(conn: Connection, explanation_id: int) -> Trace:
    state = get_explanation(conn, explanation_id).state
    blob = conn.scalar(select(explanations.c.trace).where(explanations.c.id == explanation_id))
    if blob is None:
        raise ConflictError(f"explanation {explanation_id} is {state}, not finished")
    return Trace.model_validate_json(blobs.unpack(blob))


def finish_explanation(conn: Connection, explanation_id: int, trace: Trace) -> None:
    packed = blobs.pack(trace.model_dump_json().encode())
    requests.close(conn, explanations, explanation_id, State.FINISHED, trace=packed)


def _explanation(row: AnyRow) -> Explanation:
    return Explanation(
        **requests.common_fields(row), engine=row.engines[0], flags=row.request.get("flags", [])
    )
