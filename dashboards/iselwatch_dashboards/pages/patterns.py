"""The built-in engine's patterns: those that a run used, and those behind a comparison's changes."""

from typing import Annotated, Literal

from fastapi import Query, Response

from iselwatch_dashboards.pages.context import Paged, TheContext, page_router
from iselwatch_services.comparisons.catalog import get_finished
from iselwatch_services.paging import Id, Phrase
from iselwatch_services.runs.catalog import get_run
from iselwatch_services.runs.models import Run
from iselwatch_services.triage.explain.patterns import changes_on, coverage_on, shared_targets

router = page_router()


class PatternFilters(Paged):
    target: Phrase | None = None
    q: Phrase = ""

    def spec(self, run: Run, default: str) -> str:
        return run.target_spec(self.target) if self.target else default

    def fits(self, *texts: str | None) -> bool:
        return any(self.q.strip().lower() in text.lower() for text in texts if text is not None)


class CoverageFilters(PatternFilters):
    only: Literal["used", "unused"] | None = None


@router.get("/runs/{run_id}/patterns")
def coverage_page(context: TheContext, run_id: Id, filters: Annotated[CoverageFilters, Query()]) -> Response:
    with context.read() as conn:
        run = get_run(conn, run_id)
        coverage = coverage_on(conn, run, filters.spec(run, run.targets[0].target))
    fitting = [
        pattern
        for pattern in coverage.patterns
        if filters.fits(pattern.location, pattern.text)
        and filters.only in (None, "used" if pattern.uses else "unused")
    ]
    return context.page(
        "coverage.html", run=run, filters=filters, coverage=coverage, **filters.cut("patterns", fitting)
    )


@router.get("/comparisons/{comparison_id}/patterns")
def pattern_changes_page(
    context: TheContext, comparison_id: Id, filters: Annotated[PatternFilters, Query()]
) -> Response:
    with context.read() as conn:
        comparison = get_finished(conn, comparison_id)
        head, shared = comparison.head, shared_targets(comparison)
        changes = changes_on(conn, comparison, filters.spec(head, next(iter(shared), head.targets[0].target)))
    fitting = [p for p in changes.patterns if filters.fits(p.text, p.base_location, p.head_location)]
    return context.page(
        "pattern_changes.html",
        comparison=comparison,
        filters=filters,
        targets=list(map(head.target_name, shared)),
        changes=changes,
        **filters.cut("patterns", fitting),
    )
