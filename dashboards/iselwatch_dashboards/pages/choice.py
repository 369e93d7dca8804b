"""Which series a page shows, and the addresses of its lists."""

from collections.abc import Mapping
from dataclasses import dataclass

from sqlalchemy import Connection

from iselwatch_dashboards.pages.context import Filters
from iselwatch_dashboards.templating import url
from iselwatch_services.paging import Phrase
from iselwatch_services.runs.series import OfSeries, Point, Series, SeriesIndex, SeriesKey, Version
from iselwatch_services.signatures.history import History


class SeriesFilters(Filters):
    corpus: Phrase | None = None
    branch: Phrase | None = None
    selector: Phrase | None = None
    target: Phrase | None = None

    def of_series(self) -> OfSeries:
        return OfSeries(corpus=self.corpus, branch=self.branch, selector=self.selector, target=self.target)


@dataclass(frozen=True)
class Choice:
    series: Series
    others: dict[SeriesKey, int]  # each series on offer, with its number of versions
    targets: list[str]  # all of the series, whichever the page is narrowed to

    @classmethod
    def of(cls, index: SeriesIndex, series: Series) -> "Choice":
        others = {key: index.size(key) for key in index.matching(OfSeries())}
        return cls(series, others, list(index.load(series.key).targets.values()))

    @property
    def parameters(self) -> dict[str, str]:
        return self.series.key._asdict()

    def functions(self, points: Mapping[str, Point], version: Version | None, **filters: object) -> str:
        """The address of the results on these targets, which may come from several runs."""
        if len(points) == 1:
            [point] = points.values()
            return url(f"/runs/{point.run}/functions", **filters | {"target": point.target})
        return url("/functions", **self.parameters, version=version and version.name, **filters)

    def affected(self, history: History, version: Version | None = None) -> str:
        """The functions that have a signature in a version, or else now."""
        points = points_with(self.series, history, version)
        return self.functions(points, version, signature=history.about.signature)


def points_with(series: Series, history: History, version: Version | None = None) -> dict[str, Point]:
    """Now, a target that was not run since, or lost results, counts as it last had the signature."""
    if version:
        return {spec: version.points[spec] for spec in history.counts.get(version.name, {})}
    having = (points_with(series, history, each) for each in series.versions)
    return {spec: point for points in having for spec, point in points.items() if spec in history.current}


def choose(conn: Connection, filters: SeriesFilters) -> Choice | None:
    """None while there is no series at all."""
    index = SeriesIndex(conn)
    return Choice.of(index, index.find(filters.of_series())) if index.keys() else None
