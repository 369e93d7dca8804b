"""The picker, a comparison, the functions that differ in it, and its report as a file."""

from typing import Annotated, Literal

from fastapi import Query, Response
from markupsafe import Markup
from pydantic import BaseModel
from sqlalchemy import Connection

from iselwatch_dashboards.pages.context import (
    HEADERS,
    PAGE_SIZE,
    Filters,
    PageContext,
    TheContext,
    TheForm,
    page_router,
    see,
)
from iselwatch_dashboards.pages.verdicts import Stored, comparison_of, stored_comparisons
from iselwatch_dashboards.render import render_report
from iselwatch_dashboards.render.html import render_part
from iselwatch_dashboards.render.report import report_document
from iselwatch_dashboards.templating import function_url, url
from iselwatch_services.comparisons import catalog
from iselwatch_services.comparisons.models import Comparison, ComparisonState
from iselwatch_services.comparisons.search import SORTS, PairQuery
from iselwatch_services.comparisons.verdict import Change, Verdict
from iselwatch_services.paging import Id, Phrase
from iselwatch_services.results.functions import FunctionRef
from iselwatch_services.results.outcomes import Stage
from iselwatch_services.runs.catalog import name_finished_runs
from iselwatch_services.runs.series import OfSeries, Series, SeriesIndex, Version
from iselwatch_services.signatures.catalog import load_signatures

router = page_router()
OFFERED_RUNS = 200
LISTED = 50
_FILES = {
    "md": ("markdown", "text/markdown"),
    "xml": ("junit", "application/xml"),
    "html": ("html", "text/html"),
}


class Sides(BaseModel):
    base: Id
    head: Id


class ComparisonsFilters(Filters):
    base: Id | None = None
    head: Id | None = None
    verdict: Verdict | None = None
    cursor: Phrase | None = None


class ChangesFilters(Filters):
    change: Change | None = None
    target: Phrase | None = None
    function: Phrase | None = None
    signature: Phrase | None = None
    stage: Stage | None = None
    differs: Literal["selection", "code"] | None = None
    group: Phrase | None = None
    sort: Phrase | None = None
    cursor: Phrase | None = None


@router.get("/comparisons")
def comparisons_page(context: TheContext, filters: Annotated[ComparisonsFilters, Query()]) -> Response:
    query = catalog.ComparisonQuery(verdict=filters.verdict, cursor=filters.cursor, limit=PAGE_SIZE)
    with context.read() as conn:
        stored = Stored(None, None)
        if filters.base and filters.head:
            stored = stored_comparisons(conn, filters.base, filters.head)
        if stored.standing:
            return see(f"/comparisons/{stored.standing.id}")
        found = catalog.page_comparisons(conn, query)
        index = SeriesIndex(conn)
        series = index.find(OfSeries()) if index.keys() else None
        newest = series.versions[-2:] if series and series.versions[1:] else []
        base, head = (version.run for version in newest) if newest else (None, None)
        base, head = filters.base or base, filters.head or head
        return context.page(
            "comparisons.html",
            filters=filters,
            comparisons=found.items,
            cursor=found.next,
            offered=_offered(conn, base, head),
            other=stored.other,
            newest=_of_versions(series, *newest) if series and newest else None,
            base=base,
            head=head,
            verdicts=list(Verdict),
        )


@router.post("/comparisons")
def compare_runs(context: TheContext, form: TheForm) -> Response:
    sides = Sides.model_validate(form)
    comparison = comparison_of(context, sides.base, sides.head)
    return see(f"/comparisons/{comparison.id}" if comparison else url("/comparisons", **dict(sides)))


@router.get("/comparisons/{comparison_id}")
def comparison_page(context: TheContext, comparison_id: Id) -> Response:
    with context.read() as conn:
        comparison = catalog.get_comparison(conn, comparison_id)
        is_finished = comparison.state == ComparisonState.FINISHED
        return context.page(
            "comparison.html",
            comparison=comparison,
            report=_report(context, conn, comparison_id) if is_finished else None,
            wider=_wider(conn, comparison),
            progress=catalog.comparison_progress(conn, comparison) if comparison.is_open else None,
            offered=_offered(conn, comparison.base.id, comparison.head.id),
        )


@router.get("/comparisons/{comparison_id}/changes")
def changes_page(
    context: TheContext, comparison_id: Id, filters: Annotated[ChangesFilters, Query()]
) -> Response:
    with context.read() as conn:
        comparison = catalog.get_finished(conn, comparison_id)
        # The counts that lead here include every copy of an inline function.
        query = PairQuery(**dict(filters), fold=filters.change is None, limit=PAGE_SIZE)
        pairs = catalog.page_changes(conn, comparison_id, query)
        keys = {key for pair in pairs.items for key in (pair.base_signature, pair.head_signature) if key}
        known = load_signatures(conn, keys)
    return context.page(
        "changes.html", comparison=comparison, filters=filters, pairs=pairs, known=known, sorts=SORTS
    )


@router.get("/comparisons/{comparison_id}/report.{suffix}")
def comparison_file(context: TheContext, comparison_id: Id, suffix: Literal["md", "xml", "html"]) -> Response:
    name, media_type = _FILES[suffix]
    download = {"Content-Disposition": f'attachment; filename="comparison-{comparison_id}.{suffix}"'}
    return Response(
        render_report(context.service.get_report(comparison_id), name), 200, HEADERS | download, media_type
    )


def _of_versions(series: Series, before: Version, after: Version) -> dict[str, str]:
    return {**series.key._asdict(), "before": before.name, "after": after.name}


def _wider(conn: Connection, comparison: Comparison) -> dict[str, str] | None:
    """The address of the two versions, if they have targets that these runs do not share."""
    series = SeriesIndex(conn).around(comparison.head.id)
    before, after = (series and series.version_of(run.id) for run in (comparison.base, comparison.head))
    if not (series and before and after) or before is after:
        return None
    base, head = ({target.target for target in run.targets} for run in (comparison.base, comparison.head))
    is_whole = before.points.keys() | after.points.keys() <= base & head
    return None if is_whole else _of_versions(series, before, after)


def _offered(conn: Connection, *chosen: int | None) -> dict[int, str]:
    return name_finished_runs(conn, OFFERED_RUNS, [run for run in chosen if run])


def _report(context: PageContext, conn: Connection, comparison_id: int) -> Markup:
    report = catalog.get_report(conn, comparison_id)
    for group in report.new_failures[:LISTED]:
        group.smallest.reproduce = context.runnable(conn, group.smallest.reproduce)

    def page_of(place: FunctionRef) -> str:
        run = report.base if any(place is each for each in report.only_in_base.functions) else report.head
        return function_url(run.id, place.module, place.function, place.target, report.base.id)

    return render_part(report_document(report, LISTED), page_of)
