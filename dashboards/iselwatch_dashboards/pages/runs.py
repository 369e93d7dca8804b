"""The list of runs, and one run with its progress and failures."""

from collections import Counter
from typing import Annotated

from fastapi import Query, Response

from iselwatch_dashboards.pages.context import PAGE_SIZE, Filters, Paged, TheContext, page_router
from iselwatch_dashboards.templating import FAILURES
from iselwatch_services.paging import Id, Phrase
from iselwatch_services.reports.support import is_sweep
from iselwatch_services.results.outcomes import Outcome
from iselwatch_services.runs.catalog import RunQuery, get_run, page_runs
from iselwatch_services.runs.models import RunState
from iselwatch_services.runs.progress import run_progress
from iselwatch_services.signatures.catalog import load_signatures
from iselwatch_services.signatures.history import known_miscompiles

router = page_router()


class RunsFilters(Filters):
    q: Phrase = ""
    state: RunState | None = None
    cursor: Phrase | None = None


@router.get("/runs")
def runs_page(context: TheContext, filters: Annotated[RunsFilters, Query()]) -> Response:
    query = RunQuery(search=filters.q, state=filters.state, cursor=filters.cursor, limit=PAGE_SIZE)
    with context.read() as conn:
        found = page_runs(conn, query)
        progress = {run.id: run_progress(conn, run) for run in found.items if run.is_open}
    return context.page(
        "runs.html",
        filters=filters,
        runs=found.items,
        progress=progress,
        states=list(RunState),
        cursor=found.next,
    )


@router.get("/runs/{run_id}")
def run_page(context: TheContext, run_id: Id, filters: Annotated[Paged, Query()]) -> Response:
    with context.read() as conn:
        run = get_run(conn, run_id)
        totals = {target.name: target.totals for target in run.targets if target.totals}
        kinds = ["ok", *(kind for kind in (*FAILURES, "lost") if any(t.ends[kind] for t in totals.values()))]
        counts = sum((Counter(t.signatures) for t in totals.values()), Counter[str]())
        counts.update(sum(known_miscompiles(conn, [run_id]).values(), Counter[str]()))
        known = load_signatures(conn, counts)
        failing = [key for key in counts if known[key].outcome != Outcome.LOST]
        shown = sorted(failing, key=lambda key: (-counts[key], key))[filters.offset :][:PAGE_SIZE]
        return context.page(
            "run.html",
            run=run,
            filters=filters,
            progress=run_progress(conn, run),
            failures=[(known[key], counts[key]) for key in shown],
            kinds=kinds,
            is_sweep=run.state == RunState.FINISHED and is_sweep(conn, run),
            shares={name: [(kind, t.ends[kind]) for kind in kinds] for name, t in totals.items()},
            warnings=[f"{name}: {text}" for name, t in totals.items() for text in sorted(t.warnings)],
            lost=sum(each.lost for each in totals.values()),
            signature_count=len(failing),
            has_more=filters.offset + len(shown) < len(failing),
        )
