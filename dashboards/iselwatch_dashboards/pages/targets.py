"""A run's statistics on one target, and any report as CSV."""

from typing import Annotated

from fastapi import Query, Response

from iselwatch_dashboards.charts import Column, column_chart
from iselwatch_dashboards.pages.choice import SeriesFilters, choose
from iselwatch_dashboards.pages.visit import PAGE_SIZE, Paged, TheVisit, page_router, see
from iselwatch_dashboards.templating import duration, url
from iselwatch_services.api.reports import csv_response
from iselwatch_services.errors import NotFoundError
from iselwatch_services.paging import Id, Phrase
from iselwatch_services.reports.catalog import REPORTS, build_table
from iselwatch_services.reports.queries import OfRun, SlowestQuery
from iselwatch_services.results.queries import target_spec
from iselwatch_services.results.totals import TIME_BUCKETS_US, Totals
from iselwatch_services.targets import parse_target

router = page_router()


class TargetFilters(Paged):
    target: Phrase | None = None
    q: Phrase = ""


@router.get("/targets")
def newest_targets_page(visit: TheVisit, filters: Annotated[SeriesFilters, Query()]) -> Response:
    with visit.read() as conn:
        choice = choose(conn, filters)
    if choice is None:
        return visit.page("welcome.html", has_runs=False)
    return see(url(f"/runs/{choice.series.versions[-1].run}/targets", target=filters.target))


@router.get("/runs/{run_id}/targets")
def target_page(visit: TheVisit, run_id: Id, filters: Annotated[TargetFilters, Query()]) -> Response:
    run, db = visit.service.get_run(run_id), visit.service.db
    spec = target_spec(run, filters.target) if filters.target else run.targets[0].target
    target = next(target for target in run.targets if target.target == spec)
    if target.totals is None:
        return see(f"/runs/{run_id}")
    query = OfRun(run=run_id, target=spec)
    opcodes = build_table(db, "opcodes", query).rows
    matching = [row for row in opcodes if filters.q.strip().lower() in str(row["opcode"]).lower()]
    return visit.page(
        "target.html",
        run=run,
        target=target,
        flags=parse_target(spec).flags,
        filters=filters,
        figures=build_table(db, "targets", query).rows[0],
        opcodes=matching[filters.offset :][:PAGE_SIZE],
        opcode_count=len(opcodes),
        most=opcodes[0]["count"] if opcodes else 0,
        has_more=len(matching) > filters.offset + PAGE_SIZE,
        libcalls=build_table(db, "libcalls", query).rows,
        slowest=build_table(db, "slowest", SlowestQuery(run=run_id, target=spec, limit=10)).rows,
        times=column_chart(_time_columns(target.totals)),
    )


@router.get("/reports/{name}.csv")
def report_file(visit: TheVisit, name: str) -> Response:
    """The API has the same, but takes no cookie."""
    if name not in REPORTS:
        raise NotFoundError(f"no report {name!r}")
    query = REPORTS[name].query.model_validate(dict(visit.request.query_params))
    return csv_response(name, build_table(visit.service.db, name, query))


def _time_columns(totals: Totals) -> list[Column]:
    buckets = totals.time_buckets
    labels = [*map(duration, TIME_BUCKETS_US), "more"]
    used = range(min(buckets, default=0), max(buckets, default=-1) + 1)
    return [Column(labels[bucket], {"functions": buckets.get(bucket, 0)}) for bucket in used]
