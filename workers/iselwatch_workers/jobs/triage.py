"""The handlers of reductions and explanations."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta

from sqlalchemy import Table

from iselwatch_services.errors import InputError, UnavailableError
from iselwatch_services.queue.leases import has_waited
from iselwatch_services.store import triage_schema
from iselwatch_services.triage.explain import explanations
from iselwatch_services.triage.models import ReducedCase, State
from iselwatch_services.triage.reduce import reductions
from iselwatch_services.triage.requests import TriageJob, close
from iselwatch_workers.jobs.context import JobContext
from iselwatch_workers.jobs.explain.tracing import trace_function
from iselwatch_workers.jobs.reduce.goals import Finder
from iselwatch_workers.jobs.reduce.search import Search
from iselwatch_workers.jobs.subject import load_subject

_STARVED = timedelta(seconds=1)
"""A job that has waited this long has found no idle worker."""


def reduce(context: JobContext, job: TriageJob, finders: Sequence[Finder]) -> None:
    db, drivers = context.db, context.drivers(job)
    with db.read() as conn:
        reduction = reductions.get_reduction(conn, job.request)
        request = reductions.get_request(conn, job.request)

    def on_progress(case: ReducedCase) -> bool:
        with suppress(UnavailableError), db.write() as conn:
            reductions.keep_best(conn, context.claim, case)
            return not (reduction.automatic and has_waited(conn, context.offered, _STARVED))
        return True

    with _rejecting(context, triage_schema.reductions, job):
        search = Search(load_subject(db, reduction, drivers), drivers, request, on_progress, finders)
        case = search.run(reduction.case)
        store = reductions.postpone_reduction if search.was_asked_to_stop else reductions.finish_reduction
        context.on_commit.append(lambda conn: store(conn, job.request, case))


def explain(context: JobContext, job: TriageJob) -> None:
    [driver] = context.drivers(job)
    with context.db.read() as conn:
        explanation = explanations.get_explanation(conn, job.request)
    with _rejecting(context, triage_schema.explanations, job):
        trace = trace_function(driver, load_subject(context.db, explanation, [driver]))
        context.on_commit.append(lambda conn: explanations.finish_explanation(conn, job.request, trace))


@contextmanager
def _rejecting(context: JobContext, table: Table, job: TriageJob) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        reason = str(error)
        context.on_commit.append(lambda conn: close(conn, table, job.request, State.REJECTED, reason))
