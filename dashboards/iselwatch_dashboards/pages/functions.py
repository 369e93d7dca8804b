"""One function with its IR, its history and its MIR diff."""

from math import inf
from typing import Annotated, Any

from fastapi import Path, Query, Response
from sqlalchemy import Connection

from iselwatch_dashboards.listings import side_by_side
from iselwatch_dashboards.pages.context import HEADERS, Filters, TheContext, page_router
from iselwatch_dashboards.pages.triage import triage_about
from iselwatch_services.comparisons.diffs import diff_codes, diff_listings
from iselwatch_services.errors import NotFoundError
from iselwatch_services.paging import Id, Phrase
from iselwatch_services.results.outcomes import Outcome
from iselwatch_services.runs.catalog import get_run
from iselwatch_services.runs.lookups import function_results
from iselwatch_services.runs.results import full_result
from iselwatch_services.runs.series import Series, SeriesIndex
from iselwatch_services.signatures.catalog import load_signatures
from iselwatch_services.signatures.witnesses import known_wrong, newest_witness
from iselwatch_services.store.database import AnyRow

router = page_router()
SHOWN_VERSIONS = 12
CONTEXT_LINES = 4


class FunctionFilters(Filters):
    module: Phrase
    name: Phrase | None = None
    target: Phrase | None = None
    base: Id | None = None
    whole: bool = False


@router.get("/runs/{run_id}/function")
def function_page(context: TheContext, run_id: Id, filters: Annotated[FunctionFilters, Query()]) -> Response:
    with context.read() as conn:
        run = get_run(conn, run_id)
        if filters.target:
            spec = run.target_spec(filters.target)
        else:  # with units of their own, modules do not have every target
            found = {row.target for row in function_results(conn, [run_id], filters.name, filters.module)}
            spec = next((target.target for target in run.targets if target.target in found), "")
        series = SeriesIndex(conn).around(run_id)
        base_id = _base(conn, series, run_id, spec, filters.base)
        versions = series.window(run_id, SHOWN_VERSIONS) if series else []
        run_ids = {run_id, base_id or run_id, *(p.run for v in versions for p in v.points.values())}
        cells = {(r.run, r.target): r for r in function_results(conn, run_ids, filters.name, filters.module)}
        if (run_id, spec) not in cells:
            raise NotFoundError(
                f"run {run_id} has no result for {filters.name or 'a module'} in {filters.module}"
            )
        base = get_run(conn, base_id) if base_id else None
        ours, theirs = cells[run_id, spec], cells.get((base_id, spec))
        result = full_result(conn, run, filters.module, filters.name, spec)
        earlier = full_result(conn, base, filters.module, filters.name, spec) if base and theirs else None
        for each in filter(None, (result, earlier)):
            each.reproduce = context.runnable(conn, each.reproduce)
        better = base.engine if base and _is_better(theirs, ours) else None
        bases = {v.points[spec].run: v.name for v in versions if spec in v.points and run_id not in v.runs}
        if base:
            bases.setdefault(base.id, f"{base.engine.name} (run {base.id})")
        names = (series.targets if series else {}) | {target.target: target.name for target in run.targets}
        wrong = {
            place: key for place, row in cells.items() if row.finished and (key := known_wrong(conn, row))
        }
        key = None if ours.signature else wrong.get((run_id, spec))
        witness = newest_witness(conn, key, ours) if key else None
        having = {target for _, target in cells}
        return context.page(
            "function.html",
            run=run,
            base=base,
            spec=spec,
            filters=filters,
            bases=bases,
            versions=versions,
            targets={target: name for target, name in names.items() if target in having},
            cells=cells,
            wrong=wrong,
            about=load_signatures(conn, [key])[key] if key else None,
            witness=witness and witness._replace(command=context.runnable(conn, witness.command)),
            result=result,
            earlier=earlier,
            ir_changed=theirs is not None and theirs.module_id != ours.module_id,
            diff=_diff(conn, theirs, ours, whole=filters.whole) if theirs else None,
            code_diff=_code_diff(conn, theirs, ours, whole=filters.whole) if theirs else None,
            triage=None if filters.name is None else triage_about(conn, run, result, ours.module_id, better),
        )


@router.get("/cases/{digest}")
def case_file(context: TheContext, digest: Annotated[str, Path(pattern=r"^[0-9a-f]{1,64}$")]) -> Response:
    download = {"Content-Disposition": f'attachment; filename="case-{digest}"'}
    return Response(context.service.get_case(digest), 200, HEADERS | download, "application/octet-stream")


def _base(conn: Connection, series: Series | None, run_id: int, spec: str, asked: int | None) -> int | None:
    """A base that lacks the target stands for its version, which may have that in another run."""
    if asked is None or asked == run_id:
        return series.before(run_id, spec) if series else None
    version = series and series.version_of(asked)
    if version and spec in version.points and spec not in (t.target for t in get_run(conn, asked).targets):
        return version.points[spec].run
    return asked


def _is_better(base: AnyRow | None, head: AnyRow) -> bool:
    if base is None or base.module_id != head.module_id or base.signature:
        return False
    if head.signature:
        return Outcome.LOST not in (head.outcome, head.late)
    return bool(head.instructions > base.instructions or (head.bytes or 0) > (base.bytes or inf))


def _diff(conn: Connection, base: AnyRow, head: AnyRow, *, whole: bool) -> list[Any] | None:
    """None if either failed; empty if alike."""
    if base.signature or head.signature:
        return None
    diff = diff_listings(
        conn, (base.listing, head.listing), (base.detail, head.detail), 1 << 30 if whole else CONTEXT_LINES
    )
    return list(side_by_side(diff))


def _code_diff(conn: Connection, base: AnyRow, head: AnyRow, *, whole: bool) -> list[Any] | None:
    if base.finished is None or head.finished is None:
        return None
    return list(
        side_by_side(diff_codes(conn, (base.finished, head.finished), 1 << 30 if whole else CONTEXT_LINES))
    )
