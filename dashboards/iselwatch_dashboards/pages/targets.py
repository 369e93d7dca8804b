"""A run's statistics on one target, and any report as CSV."""

from typing import Annotated

from fastapi import Query, Response

from iselwatch_dashboards.charts import Column, column_chart
from iselwatch_dashboards.pages.choice import SeriesFilters, choose
from iselwatch_dashboards.pages.context import Paged, TheContext, page_router, see
from iselwatch_dashboards.templating import duration, url
from iselwatch_services.api.reports import csv_response
from iselwatch_services.errors import NotFoundError
from iselwatch_services.paging import Id, Phrase
from iselwatch_services.reports.catalog import REPORTS, build_table
from iselwatch_services.reports.queries import OpcodesQuery
from iselwatch_services.results.totals import TIME_BUCKETS_US, Totals
from iselwatch_services.runs.catalog import get_run
from iselwatch_services.runs.lookups import slowest_results, time_percentiles
from iselwatch_services.runs.series import SeriesIndex
from iselwatch_services.targets import Target

router = page_router()
PERCENTS = (50, 90, 99, 100)
SLOWEST = 10


class TargetFilters(Paged):
    target: Phrase | None = None
    q: Phrase = ""


@router.get("/targets")
def newest_targets_page(context: TheContext, filters: Annotated[SeriesFilters, Query()]) -> Response:
    with context.read() as conn:
        choice = choose(conn, filters)
    if choice is None:
        return context.page("welcome.html", has_runs=False)
    point = next(iter(choice.series.versions[-1].points.values()))
    return see(url(f"/runs/{point.run}/targets", target=point.target))


@router.get("/runs/{run_id}/targets")
def target_page(context: TheContext, run_id: Id, filters: Annotated[TargetFilters, Query()]) -> Response:
    """From the totals and not through the reports, so that no page waits for pandas to load."""
    with context.read() as conn:
        run = get_run(conn, run_id)
        if not run.targets:  # its modules are still being listed
            return see(f"/runs/{run_id}")
        spec = run.target_spec(filters.target) if filters.target else run.targets[0].target
        target = next(target for target in run.targets if target.target == spec)
        if (totals := target.totals) is None:
            return see(f"/runs/{run_id}")
        percentiles = time_percentiles(conn, run, spec, totals, PERCENTS)
        slowest = slowest_results(conn, run, spec, totals, SLOWEST)
        series = SeriesIndex(conn).around(run_id)
    version = series and series.version_of(run_id)
    own = {each.target for each in run.targets}
    opcodes = _most_first(totals.opcodes)
    query = OpcodesQuery(run=run_id, search=filters.q)
    matching = [entry for entry in opcodes if query.admits(entry[0])]
    return context.page(
        "target.html",
        run=run,
        target=target,
        totals=totals,
        elsewhere=[point for key, point in version.points.items() if key not in own] if version else [],
        flags=Target.of(spec).flags,
        filters=filters,
        percentiles=dict(zip(PERCENTS, percentiles, strict=True)),
        **filters.cut("opcodes", matching),
        libcalls=_most_first(totals.libcalls),
        slowest=slowest,
        times=column_chart(_time_columns(totals)),
    )


@router.get("/reports/{name}.csv")
def report_file(context: TheContext, name: str) -> Response:
    """The API has the same, but takes no cookie."""
    if name not in REPORTS:
        raise NotFoundError(f"no report {name!r}")
    query = REPORTS[name].csv_query.model_validate(dict(context.request.query_params))
    return csv_response(name, build_table(context.service.db, name, query).csv())


def _most_first(counts: dict[str, int]) -> list[tuple[str, int]]:
    return sorted(counts.items(), key=lambda entry: (-entry[1], entry[0]))


def _time_columns(totals: Totals) -> list[Column]:
    buckets = totals.time_buckets
    labels = [*map(duration, TIME_BUCKETS_US), "more"]
    used = range(min(buckets, default=0), max(buckets, default=-1) + 1)
    return [Column(labels[bucket], {"functions": buckets.get(bucket, 0)}) for bucket in used]
