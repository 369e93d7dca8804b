"""The overview: are failures rising, on which target, and of which kind?"""

from collections import Counter
from typing import Annotated, NamedTuple

from fastapi import Query, Response
from pydantic import Field

from iselwatch_dashboards.charts import Column, ColumnChart, column_chart
from iselwatch_dashboards.pages.choice import SeriesFilters, choose
from iselwatch_dashboards.pages.context import TheContext, page_router
from iselwatch_dashboards.templating import FAILURES, url
from iselwatch_services.comparisons.catalog import find_comparisons
from iselwatch_services.reports.queries import SignaturesQuery
from iselwatch_services.results.outcomes import Outcome
from iselwatch_services.runs.catalog import find_runs
from iselwatch_services.runs.series import Point, Version
from iselwatch_services.signatures.history import known_miscompiles, load_histories

router = page_router()


class OverviewFilters(SeriesFilters):
    outcome: Outcome | None = None
    last: int = Field(12, ge=1, le=200)


class TargetTrend(NamedTuple):
    name: str
    chart: ColumnChart
    version: Version  # the newest that has the target
    newest: Point
    failing: int
    change: int | None  # None where there is nothing like for like to set it against


@router.get("/")
def overview_page(context: TheContext, filters: Annotated[OverviewFilters, Query()]) -> Response:
    with context.read() as conn:
        choice = choose(conn, filters)
        if choice is None:
            return context.page("welcome.html", has_runs=bool(find_runs(conn, [], 1)))
        series = choice.series
        histories = load_histories(conn, series)
        versions = series.versions[-filters.last :]
        comparisons = find_comparisons(conn, [], 5)
        found = known_miscompiles(conn, [point.run for point in versions[-1].points.values()])
    kinds = [filters.outcome.value] if filters.outcome else FAILURES
    histories = [history for history in histories if filters.outcome in (None, history.about.outcome)]
    points = [point for version in versions for point in version.points.values()]
    highest = max(sum(_failures(point, kinds).values()) for point in points)
    trends = [
        _trend(versions, spec, name, filters.outcome, kinds, highest)
        for spec, name in series.targets.items()
        if any(spec in version.points for version in versions)
    ]
    newest = versions[-1]
    events = list(filter(SignaturesQuery(changed_in=newest.name).admits, histories))
    wrong = sum(found[point.run, spec].total() for spec, point in newest.points.items())
    told = {history.about.signature for history in events}
    changes = [trend.change for trend in trends if trend.change is not None]
    return context.page(
        "overview.html",
        choice=choice,
        filters=filters,
        versions=versions,
        trends=trends,
        kinds=[kind for kind in FAILURES if any(point.totals.ends[kind] for point in points)],
        failing=sum(sum(_failures(point, kinds).values()) for point in newest.points.values()),
        results=sum(point.totals.functions for point in newest.points.values()),
        lost=sum(point.totals.lost for point in newest.points.values()),
        wrong=wrong,
        change=sum(changes) if len(changes) == len(newest.points) and not wrong else None,
        events=events,
        tally=Counter(history.status for history in events),
        standing=[
            history for history in histories if history.functions and history.about.signature not in told
        ],
        comparisons=comparisons,
    )


def _failures(point: Point, kinds: list[str]) -> dict[str, int]:
    ends = point.totals.ends
    return {kind: ends[kind] for kind in kinds}


def _trend(
    versions: list[Version], spec: str, name: str, outcome: Outcome | None, kinds: list[str], highest: int
) -> TargetTrend:
    def column(version: Version) -> Column:
        point = version.points.get(spec)
        if point is None:
            return Column(version.name, None)
        href = url(f"/runs/{point.run}/functions", target=point.target, outcome=outcome or "failed")
        return Column(version.name, _failures(point, kinds), href, point.corpus_changed, point.totals.lost)

    having = [version for version in versions if spec in version.points]
    points = [version.points[spec] for version in having]
    counts = [sum(_failures(point, kinds).values()) for point in points]
    is_comparable = len(points) > 1 and spec in versions[-1].points and not points[-1].corpus_changed
    chart = column_chart([column(version) for version in versions], highest)
    change = counts[-1] - counts[-2] if is_comparable else None
    return TargetTrend(name, chart, having[-1], points[-1], counts[-1], change)
