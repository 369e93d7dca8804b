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
    TheContext,
    TheForm,
    page_router,
    see,
)
from iselwatch_dashboards.render import render_report
from iselwatch_dashboards.render.html import render_part
from iselwatch_dashboards.render.report import report_document
from iselwatch_dashboards.templating import function_url, url
from iselwatch_services.comparisons import catalog
from iselwatch_services.comparisons.models import ComparisonState, Report
from iselwatch_services.comparisons.pairs import PairQuery
from iselwatch_services.comparisons.verdict import Change, Verdict
from iselwatch_services.paging import Id, Phrase
from iselwatch_services.results.functions import FunctionRef
from iselwatch_services.runs.catalog import name_finished_runs
from iselwatch_services.runs.series import OfSeries, SeriesIndex
from iselwatch_services.signatures.catalog import load_signatures
from iselwatch_services.submissions import ComparisonRequest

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
    cursor: Phrase | None = None


@router.get("/comparisons")
def comparisons_page(context: TheContext, filters: Annotated[ComparisonsFilters, Query()]) -> Response:
    query = catalog.ComparisonQuery(verdict=filters.verdict, cursor=filters.cursor, limit=PAGE_SIZE)
    with context.read() as conn:
        if (
            filters.base
            and filters.head
            and (stored := catalog.newest_comparison(conn, filters.base, filters.head))
        ):
            return see(f"/comparisons/{stored}")
        found = catalog.page_comparisons(conn, query)
        base, head = _newest_two(conn)
        base, head = filters.base or base, filters.head or head
        return context.page(
            "comparisons.html",
            filters=filters,
            comparisons=found.items,
            cursor=found.next,
            offered=_offered(conn, base, head),
            base=base,
            head=head,
            verdicts=list(Verdict),
        )


@router.post("/comparisons")
def compare_runs(context: TheContext, form: TheForm) -> Response:
    sides = Sides.model_validate(form)
    with context.read() as conn:
        stored = catalog.newest_comparison(conn, sides.base, sides.head)
    if stored is None and not context.may_submit:
        return see(url("/comparisons", **dict(sides)))
    request = ComparisonRequest(base_run=sides.base, head_run=sides.head)
    return see(f"/comparisons/{stored or context.service.submit_comparison(request).id}")


@router.get("/comparisons/{comparison_id}")
def comparison_page(context: TheContext, comparison_id: Id) -> Response:
    with context.read() as conn:
        comparison = catalog.get_comparison(conn, comparison_id)
        is_finished = comparison.state == ComparisonState.FINISHED
        return context.page(
            "comparison.html",
            comparison=comparison,
            report=_report(catalog.get_report(conn, comparison_id)) if is_finished else None,
            progress=catalog.comparison_progress(conn, comparison) if comparison.is_open else None,
            offered=_offered(conn, comparison.base.id, comparison.head.id),
        )


@router.get("/comparisons/{comparison_id}/changes")
def changes_page(
    context: TheContext, comparison_id: Id, filters: Annotated[ChangesFilters, Query()]
) -> Response:
    with context.read() as conn:
        comparison = catalog.get_finished(conn, comparison_id)
        pairs = catalog.page_changes(
            conn, comparison_id, PairQuery(**dict(filters), fold=True, limit=PAGE_SIZE)
        )
        keys = {key for pair in pairs.items for key in (pair.base_signature, pair.head_signature) if key}
        known = load_signatures(conn, keys)
    return context.page("changes.html", comparison=comparison, filters=filters, pairs=pairs, known=known)


@router.get("/comparisons/{comparison_id}/report.{suffix}")
def comparison_file(context: TheContext, comparison_id: Id, suffix: Literal["md", "xml", "html"]) -> Response:
    name, media_type = _FILES[suffix]
    download = {"Content-Disposition": f'attachment; filename="comparison-{comparison_id}.{suffix}"'}
    return Response(
        render_report(context.service.get_report(comparison_id), name), 200, HEADERS | download, media_type
    )


def _newest_two(conn: Connection) -> tuple[int | None, int | None]:
    index = SeriesIndex(conn)
    versions = index.find(OfSeries()).versions if index.keys() else []
    return (versions[-2].run, versions[-1].run) if len(versions) > 1 else (None, None)


def _offered(conn: Connection, *chosen: int | None) -> dict[int, str]:
    return name_finished_runs(conn, OFFERED_RUNS, [run for run in chosen if run])


def _report(report: Report) -> Markup:
    def page_of(place: FunctionRef) -> str:
        run = report.base if any(place is each for each in report.only_in_base.functions) else report.head
        return function_url(run.id, place.module, place.function, place.target, report.base.id)

    return render_part(report_document(report, LISTED), page_of)
