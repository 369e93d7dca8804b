"""The picker, a comparison, the functions that differ in it, and its report as a file."""

from typing import Annotated, Literal

from fastapi import Query, Response
from pydantic import BaseModel
from sqlalchemy import Connection, select

from iselwatch_dashboards.exports import RENDERERS
from iselwatch_dashboards.pages.context import (
    HEADERS,
    PAGE_SIZE,
    Filters,
    TheContext,
    TheForm,
    page_router,
    see,
)
from iselwatch_dashboards.templating import url
from iselwatch_services.comparisons import catalog
from iselwatch_services.comparisons.models import OPEN_STATES, ComparisonState
from iselwatch_services.comparisons.pairs import PairQuery, Pairs
from iselwatch_services.comparisons.verdict import Change, Verdict
from iselwatch_services.paging import Id, Phrase
from iselwatch_services.reports.queries import OfSeries
from iselwatch_services.runs.models import RunState
from iselwatch_services.runs.series import SeriesIndex
from iselwatch_services.runs.summary import load_signatures
from iselwatch_services.store.schema import comparisons, corpora, runs
from iselwatch_services.submissions import ComparisonRequest

router = page_router()
OFFERED_RUNS = 200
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
    cursor: Id | None = None


class ChangesFilters(Filters):
    change: Change | None = None
    target: Phrase | None = None
    function: Phrase | None = None
    signature: Phrase | None = None
    cursor: Phrase | None = None


@router.get("/comparisons")
def comparisons_page(context: TheContext, filters: Annotated[ComparisonsFilters, Query()]) -> Response:
    conditions = [comparisons.c.verdict == filters.verdict] if filters.verdict else []
    if filters.cursor:
        conditions.append(comparisons.c.id < filters.cursor)
    with context.read() as conn:
        if filters.base and filters.head and (stored := _stored(conn, filters.base, filters.head)):
            return see(f"/comparisons/{stored}")
        found = catalog.find_comparisons(conn, conditions, PAGE_SIZE + 1)
        base, head = _newest_two(conn)
        base, head = filters.base or base, filters.head or head
        return context.page(
            "comparisons.html",
            filters=filters,
            comparisons=found[:PAGE_SIZE],
            cursor=found[PAGE_SIZE - 1].id if found[PAGE_SIZE:] else None,
            offered=_offered(conn, base, head),
            base=base,
            head=head,
            verdicts=list(Verdict),
        )


@router.post("/comparisons")
def compare_runs(context: TheContext, form: TheForm) -> Response:
    sides = Sides.model_validate(form)
    with context.read() as conn:
        stored = _stored(conn, sides.base, sides.head)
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
            report=catalog.get_report(conn, comparison_id) if is_finished else None,
            progress=catalog.comparison_progress(conn, comparison) if comparison.is_open else None,
            offered=_offered(conn, comparison.base.id, comparison.head.id),
        )


@router.get("/comparisons/{comparison_id}/changes")
def changes_page(
    context: TheContext, comparison_id: Id, filters: Annotated[ChangesFilters, Query()]
) -> Response:
    with context.read() as conn:
        comparison = catalog.get_finished(conn, comparison_id)
        pairs = Pairs(comparison.base, comparison.head).page(
            conn, PairQuery(**dict(filters), limit=PAGE_SIZE)
        )
        keys = {key for pair in pairs.items for key in (pair.base_signature, pair.head_signature) if key}
        known = load_signatures(conn, keys)
    return context.page("changes.html", comparison=comparison, filters=filters, pairs=pairs, known=known)


@router.get("/comparisons/{comparison_id}/report.{suffix}")
def comparison_file(context: TheContext, comparison_id: Id, suffix: Literal["md", "xml", "html"]) -> Response:
    name, media_type = _FILES[suffix]
    download = {"Content-Disposition": f'attachment; filename="comparison-{comparison_id}.{suffix}"'}
    return Response(
        RENDERERS[name](context.service.get_report(comparison_id)), 200, HEADERS | download, media_type
    )


def _stored(conn: Connection, base: int, head: int) -> int | None:
    found: int | None = conn.scalar(
        select(comparisons.c.id)
        .where(
            comparisons.c.base_run_id == base,
            comparisons.c.head_run_id == head,
            comparisons.c.state.in_((*OPEN_STATES, ComparisonState.FINISHED)),
        )
        .order_by(comparisons.c.id.desc())
        .limit(1)
    )
    return found


def _newest_two(conn: Connection) -> tuple[int | None, int | None]:
    index = SeriesIndex(conn)
    versions = index.find(OfSeries()).versions if index.keys() else []
    return (versions[-2].run, versions[-1].run) if len(versions) > 1 else (None, None)


def _offered(conn: Connection, *chosen: int | None) -> dict[int, str]:
    """The picker's options: the newest finished runs, and those that are chosen already."""
    newest = select(runs.c.id).where(runs.c.state == RunState.FINISHED).order_by(runs.c.id.desc())
    query = (
        select(*runs.c["id", "engine_name", "release", "branch", "commit"], *corpora.c["name", "version"])
        .join_from(runs, corpora)
        .where(runs.c.id.in_(newest.limit(OFFERED_RUNS)) | runs.c.id.in_([run for run in chosen if run]))
        .order_by(runs.c.id.desc())
    )
    offered = {}
    for row in conn.execute(query):
        labels = " ".join(filter(None, (row.engine_name, row.release, row.branch, (row.commit or "")[:12])))
        offered[row.id] = f"{labels} on {row.name}@{row.version} (run {row.id})"
    return offered
