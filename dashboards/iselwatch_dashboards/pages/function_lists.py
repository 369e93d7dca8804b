"""Searching the results of a run, or of a version that several runs make up."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import Query, Response
from sqlalchemy import Connection

from iselwatch_dashboards.pages.choice import Choice, SeriesFilters, points_with
from iselwatch_dashboards.pages.context import PAGE_SIZE, Paged, TheContext, page_router, see
from iselwatch_dashboards.templating import url
from iselwatch_services.api.reports import csv_response
from iselwatch_services.errors import NotFoundError
from iselwatch_services.paging import Id, Phrase
from iselwatch_services.reports.tables import Cell, csv_text
from iselwatch_services.results.outcomes import Outcome
from iselwatch_services.runs.catalog import find_runs, get_run
from iselwatch_services.runs.lookups import opcode_count
from iselwatch_services.runs.models import Run
from iselwatch_services.runs.results import ResultFilter, every_result, find_results
from iselwatch_services.runs.series import Point, SeriesIndex
from iselwatch_services.signatures.catalog import SignatureInfo, load_signatures
from iselwatch_services.signatures.history import load_histories
from iselwatch_services.store.database import AnyRow

router = page_router()
_COPIED = (
    "module",
    "function",
    "demangled",
    "source",
    "ir_instructions",
    "instructions",
    "bytes",
    "select_us",
)


class FunctionsFilters(Paged):
    q: Phrase = ""
    target: Phrase | None = None
    outcome: Outcome | Literal["failed"] | None = None
    signature: Phrase | None = None
    opcode: Phrase | None = None

    @property
    def asked(self) -> dict[str, Any]:
        return {name: getattr(self, name) or None for name in FunctionsFilters.model_fields if name != "page"}

    @property
    def wanted(self) -> ResultFilter:
        return ResultFilter(
            outcome=self.outcome if isinstance(self.outcome, Outcome) else None,
            any_stage=True,
            failed=self.outcome == "failed",
            signature=self.signature and self.signature.lower(),
            opcode=self.opcode,
            search=self.q.removeprefix("@"),
        )


class VersionFilters(FunctionsFilters, SeriesFilters):
    version: Phrase | None = None


@dataclass(frozen=True)
class Part:
    run: Run
    specs: Sequence[str] | None  # None for all of its targets


@router.get("/runs/{run_id}/functions")
def functions_page(
    context: TheContext, run_id: Id, filters: Annotated[FunctionsFilters, Query()]
) -> Response:
    with context.read() as conn:
        part = _of_run(conn, run_id, filters)
        found = _page(conn, [part], filters)
    targets = [target.name for target in part.run.targets]
    return context.page("functions.html", run=part.run, targets=targets, kept={}, **found)


@router.get("/runs/{run_id}/functions.csv")
def functions_file(
    context: TheContext, run_id: Id, filters: Annotated[FunctionsFilters, Query()]
) -> Response:
    with context.read() as conn:
        return _file(conn, [_of_run(conn, run_id, filters)], filters)


@router.get("/functions")
def version_functions_page(context: TheContext, filters: Annotated[VersionFilters, Query()]) -> Response:
    with context.read() as conn:
        if not (index := SeriesIndex(conn)).keys():
            runs = find_runs(conn, [], 1)
            return see(url(f"/runs/{runs[0].id}/functions", **filters.asked) if runs else "/")
        choice, points = _points(conn, index, filters)
        parts = _parts(conn, choice, points, filters.target)
        if len(parts) == 1 and parts[0].specs is None and not filters.target:
            return see(url(f"/runs/{parts[0].run.id}/functions", **filters.asked))
        found = _page(conn, parts, filters)
    kept = choice.parameters | {"version": filters.version}
    return context.page(
        "functions.html",
        run=None,
        series=choice.series,
        parts=parts,
        targets=choice.targets,
        kept=kept,
        **found,
    )


@router.get("/functions.csv")
def version_functions_file(context: TheContext, filters: Annotated[VersionFilters, Query()]) -> Response:
    with context.read() as conn:
        choice, points = _points(conn, SeriesIndex(conn), filters)
        return _file(conn, _parts(conn, choice, points, filters.target), filters)


def _of_run(conn: Connection, run_id: int, filters: FunctionsFilters) -> Part:
    run = get_run(conn, run_id)
    return Part(run, [run.target_spec(filters.target)] if filters.target else None)


def _points(conn: Connection, index: SeriesIndex, filters: VersionFilters) -> tuple[Choice, dict[str, Point]]:
    series = index.load(index.find(filters.of_series()).key)
    if filters.version:
        points = series.version(filters.version).points
    else:
        points, signature = series.newest_points(), filters.wanted.signature
        for history in load_histories(conn, series, signature) if signature else ():
            points |= points_with(series, history)
    return Choice(series, {}, list(series.targets.values())), points


def _parts(conn: Connection, choice: Choice, points: Mapping[str, Point], target: str | None) -> list[Part]:
    by_run = defaultdict(list)
    for spec, point in points.items():
        if target in (None, spec, point.target, choice.series.targets[spec]):
            by_run[point.run].append(spec)
    if not by_run:
        raise NotFoundError(f"that version was not run on {target!r}")
    runs = [get_run(conn, run_id) for run_id in sorted(by_run)]
    return [Part(run, None if len(by_run[run.id]) == len(run.targets) else by_run[run.id]) for run in runs]


def _page(conn: Connection, parts: Sequence[Part], filters: FunctionsFilters) -> dict[str, Any]:
    wanted, end = filters.wanted, filters.offset + PAGE_SIZE + 1
    rows: list[tuple[Run, AnyRow]] = []
    for part in parts:
        rows += (
            (part.run, row) for row in find_results(conn, part.run, wanted, 0, end - len(rows), part.specs)
        )
    shown = rows[filters.offset : end - 1]
    known = load_signatures(conn, {key for _, row in shown if (key := row.signature or wanted.signature)})
    return {
        "filters": filters,
        "rows": [(run, row, known.get(row.signature or wanted.signature or "")) for run, row in shown],
        "uses": [opcode_count(row, wanted.opcode) for _, row in shown] if wanted.opcode else None,
        "has_more": len(rows) == end,
    }


def _file(conn: Connection, parts: Sequence[Part], filters: FunctionsFilters) -> Response:
    wanted = filters.wanted
    known: dict[str, SignatureInfo] = {}

    def lines() -> Iterator[list[Cell]]:
        for part in parts:
            names = {target.target: target.name for target in part.run.targets}
            for row in every_result(conn, part.run, wanted, part.specs):
                if (key := row.signature or wanted.signature) and key not in known:
                    known.update(load_signatures(conn, [key]))
                failure = [known[key].outcome.value, key, known[key].summary] if key else ["ok", None, None]
                uses = [opcode_count(row, wanted.opcode)] if wanted.opcode else []
                copied = [getattr(row, name) for name in _COPIED]
                yield [part.run.id, names[row.target], *copied, *failure, *uses]

    columns = ["run", "target", *_COPIED, "outcome", "signature", "summary", *["count"] * bool(wanted.opcode)]
    return csv_response("functions", csv_text(columns, lines()))
