"""The grid of a sweep's run."""

from typing import Annotated

from fastapi import Query, Response

from iselwatch_dashboards.pages.context import Filters, TheContext, page_router
from iselwatch_services.corpora.sweep_names import Shape
from iselwatch_services.paging import Id, Phrase
from iselwatch_services.reports.grids import MARKS, Grid
from iselwatch_services.reports.queries import Support, SupportQuery
from iselwatch_services.reports.support import support
from iselwatch_services.runs.catalog import get_run

router = page_router()


class SupportFilters(Filters):
    target: Phrase | None = None
    shape: Shape = Shape.SCALAR
    q: Phrase = ""
    operation: Phrase | None = None  # one operation, with its forms
    only: Support | None = None


@router.get("/runs/{run_id}/support")
def support_page(context: TheContext, run_id: Id, filters: Annotated[SupportFilters, Query()]) -> Response:
    with context.read() as conn:
        run = get_run(conn, run_id)
        part = filters.q.strip().removeprefix("llvm.")
        query = SupportQuery(
            run=run_id,
            target=run.target_name(run.target_spec(filters.target or run.targets[0].name)),
            operation=filters.operation or (f"*{part}*" if part else None),
            shape=filters.shape,
            forms=bool(filters.operation),
        )
        report = support(conn, query)
    grid = Grid.of(report.rows, forms=query.forms)
    lines = {
        key: line
        for key, line in grid.cells.items()
        if not filters.only or any(cell["support"] == filters.only for cell in line.values())
    }
    return context.page(
        "support.html",
        run=run,
        filters=filters,
        query=query,
        notes=report.notes,
        grid=grid,
        lines=lines,
        marks=MARKS,
        shapes=list(Shape),
    )
