"""A worker's part in triage. Each job returns the step that stores its answer."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from sqlalchemy import Connection

from iselwatch_services.errors import InputError, UnavailableError
from iselwatch_services.queue.jobs import JobKind
from iselwatch_services.queue.leases import Claim, has_waited
from iselwatch_services.store import triage_schema
from iselwatch_services.store.database import Database
from iselwatch_services.triage import requests
from iselwatch_services.triage.explain import explanations, patterns
from iselwatch_services.triage.models import ReducedCase, State
from iselwatch_services.triage.reduce import reductions
from iselwatch_workers.engines.driver import Driver
from iselwatch_workers.engines.engine import Engine
from iselwatch_workers.jobs.explain.tracing import trace_function
from iselwatch_workers.jobs.reduce.search import Search
from iselwatch_workers.jobs.subject import load_subject

Store = Callable[[Connection], None]
_STARVED = timedelta(seconds=1)
"""A job that has waited this long has found no idle worker."""


def do(job: Claim, db: Database, driver: Driver, engines: Mapping[str, Engine]) -> Store:
    """`engines` is all that this worker offers, by digest."""
    is_reduction = job.kind == JobKind.REDUCE
    try:
        return _reduce(job, db, driver, engines) if is_reduction else _explain(job, db, driver)
    except InputError as error:
        table, reason = triage_schema.reductions if is_reduction else triage_schema.explanations, str(error)
        return lambda conn: requests.close(conn, table, job.payload["inquiry"], State.REJECTED, reason)


def list_patterns(driver: Driver) -> Store:
    """Kept with the probe, so that a run's coverage can be told when its engine is long gone."""
    engine = driver.engine
    if (listed := engine.adapter.patterns(driver)) is not None:
        return lambda conn: patterns.store_pattern_list(
            conn, engine.identity.digest, driver.asked.spec, listed
        )
    return lambda conn: None


def _reduce(job: Claim, db: Database, head: Driver, engines: Mapping[str, Engine]) -> Store:
    with db.read() as conn:
        reduction = reductions.get_reduction(conn, job.payload["inquiry"])
        request = reductions.get_request(conn, reduction.id)
    drivers = [replace(head, engine=engines[reduction.base.digest]), head] if reduction.base else [head]

    def report(case: ReducedCase) -> bool:
        with suppress(UnavailableError), db.write() as conn:
            reductions.keep_best(conn, job, case)
            return not (reduction.automatic and has_waited(conn, engines, _STARVED))
        return True

    search = Search(load_subject(db, reduction, drivers), drivers, request, report)
    case = search.run(reduction.case)

    def store(conn: Connection) -> None:
        if search.was_asked_to_stop:
            reductions.postpone_reduction(conn, reduction.id, case)
        else:
            reductions.finish_reduction(conn, reduction.id, case)

    return store


def _explain(job: Claim, db: Database, driver: Driver) -> Store:
    with db.read() as conn:
        explanation = explanations.get_explanation(conn, job.payload["inquiry"])
    trace = trace_function(driver, load_subject(db, explanation, [driver]))
    return lambda conn: explanations.finish_explanation(conn, explanation.id, trace)
