"""Comparing two versions, whose targets may be spread over several runs."""

from collections import defaultdict
from collections.abc import Collection
from typing import Annotated, NamedTuple

from fastapi import Query, Response
from sqlalchemy import Connection

from iselwatch_dashboards.pages.choice import SeriesFilters
from iselwatch_dashboards.pages.context import TheContext, page_router, see
from iselwatch_dashboards.pages.verdicts import comparison_of, stored_comparisons
from iselwatch_dashboards.templating import url
from iselwatch_services.comparisons.catalog import get_report
from iselwatch_services.comparisons.models import Comparison
from iselwatch_services.comparisons.verdict import Counts, Verdict
from iselwatch_services.paging import Phrase
from iselwatch_services.runs.series import Point, Series, SeriesIndex

router = page_router()


class VersionsFilters(SeriesFilters):
    before: Phrase
    after: Phrase


class Line(NamedTuple):
    target: str
    base: Point | None
    head: Point | None
    comparison: Comparison | None = None
    counts: Counts | None = None  # of this target alone


class Sides(NamedTuple):
    series: Series
    base: dict[str, Point]
    head: dict[str, Point]

    @classmethod
    def of(cls, conn: Connection, filters: VersionsFilters) -> "Sides":
        series = SeriesIndex(conn).find(filters.of_series().model_copy(update={"target": None}))
        return cls(series, series.version(filters.before).points, series.version(filters.after).points)

    def pairs(self) -> dict[tuple[int, int], list[str]]:
        """The runs to compare, each pair with the targets for which it counts."""
        found = defaultdict(list)
        for spec in self.base.keys() & self.head.keys():
            found[self.base[spec].run, self.head[spec].run].append(spec)
        return dict(sorted(found.items()))


@router.get("/compare")
def versions_page(context: TheContext, filters: Annotated[VersionsFilters, Query()]) -> Response:
    with context.read() as conn:
        sides = Sides.of(conn, filters)
        pairs = sides.pairs()
        if len(pairs) == 1 and sides.base.keys() == sides.head.keys():
            [(base, head)] = pairs
            return see(url("/comparisons", base=base, head=head))
        lines = {
            spec: Line(name, sides.base.get(spec), sides.head.get(spec))
            for spec, name in sides.series.targets.items()
            if spec in sides.base or spec in sides.head
        }
        for pair, specs in pairs.items():
            comparison = stored_comparisons(conn, *pair).standing
            targets = get_report(conn, comparison.id).targets if comparison and comparison.verdict else []
            for spec in specs:
                name = comparison.target_name(spec) if comparison else None
                counts = next((each.counts for each in targets if each.target == name), None)
                lines[spec] = lines[spec]._replace(comparison=comparison, counts=counts)
    shared = [line for line in lines.values() if line.base and line.head]
    return context.page(
        "versions.html",
        series=sides.series,
        filters=filters,
        lines=lines.values(),
        verdict=_verdict(lines.values()),
        unstarted=[line for line in shared if not line.comparison],
        is_open=any(line.comparison and line.comparison.is_open for line in shared),
    )


@router.post("/compare")
def compare_versions(context: TheContext, filters: Annotated[VersionsFilters, Query()]) -> Response:
    with context.read() as conn:
        pairs = Sides.of(conn, filters).pairs()
    for base, head in pairs:
        comparison_of(context, base, head)
    return see(context.here())


def _verdict(lines: Collection[Line]) -> Verdict | None:
    """None until it is known. A target that head was not run on keeps it from passing."""
    verdicts = {line.comparison and line.comparison.verdict for line in lines if line.base and line.head}
    if Verdict.FAIL in verdicts:
        return Verdict.FAIL
    if None in verdicts:
        return None
    is_whole = all(line.head for line in lines)
    return Verdict.PASS if is_whole and verdicts == {Verdict.PASS} else Verdict.UNDETERMINED
