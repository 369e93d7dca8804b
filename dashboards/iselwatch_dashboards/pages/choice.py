"""Which series a page shows."""

from dataclasses import dataclass

from sqlalchemy import Connection

from iselwatch_dashboards.pages.context import Filters
from iselwatch_services.paging import Phrase
from iselwatch_services.runs.series import OfSeries, Series, SeriesIndex, SeriesKey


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


def choose(conn: Connection, filters: SeriesFilters) -> Choice | None:
    """None while there is no series at all."""
    index = SeriesIndex(conn)
    return Choice.of(index, index.find(filters.of_series())) if index.keys() else None
