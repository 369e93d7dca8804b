"""The reports on one run."""

from collections.abc import Callable
from difflib import get_close_matches
from fnmatch import fnmatchcase

import pandas as pd
from sqlalchemy import Connection

from iselwatch_services.errors import ConflictError
from iselwatch_services.reports.frames import COUNTED, frame_of, totals_row, with_rates
from iselwatch_services.reports.queries import OfRun, OpcodeFileQuery, OpcodesQuery, SlowestQuery, SymbolQuery
from iselwatch_services.reports.tables import Table
from iselwatch_services.results.totals import Totals
from iselwatch_services.runs import lookups
from iselwatch_services.runs.catalog import get_run
from iselwatch_services.runs.models import Run, RunState
from iselwatch_services.runs.results import ResultFilter, find_results

PERCENTILES = {"p50_us": 50, "p90_us": 90, "p99_us": 99, "max_us": 100}
_NAMES = ("demangled", "source")
_SIZES = ["instructions", "ir_instructions", "select_us"]


def targets(conn: Connection, query: OfRun) -> Table:
    run, totals = _finished(conn, query)
    rows = []
    for spec, sums in totals.items():
        times = lookups.time_percentiles(conn, run, spec, sums, list(PERCENTILES.values()))
        rows.append([run.target_name(spec), *totals_row(sums), *times])
    return Table.of(_title("Targets", run), with_rates(frame_of(rows, ["target", *COUNTED, *PERCENTILES])))


def opcodes(conn: Connection, query: OpcodesQuery) -> Table:
    run, frame = _histogram(conn, query, lambda totals: totals.opcodes, "opcode", "count")
    frame["share"] = (frame["count"] / frame.groupby("target")["count"].transform("sum")).round(6)
    return Table.of(_title("Opcodes", run), frame.loc[list(map(query.admits, frame["opcode"]))])


def libcalls(conn: Connection, query: OfRun) -> Table:
    run, frame = _histogram(conn, query, lambda totals: totals.libcalls, "libcall", "functions")
    return Table.of(_title("Library calls", run), frame)


def slowest(conn: Connection, query: SlowestQuery) -> Table:
    run, totals = _finished(conn, query)
    rows = [
        [
            run.target_name(spec),
            row.module,
            row.function,
            row.instructions,
            row.ir_instructions,
            row.select_us,
            row.demangled or row.function,
            row.source,
        ]
        for spec, sums in totals.items()
        for row in lookups.slowest_results(conn, run, spec, sums, query.limit)
    ]
    return Table.of(
        _title("Slowest functions", run), frame_of(rows, ["target", "module", "function", *_SIZES, *_NAMES])
    )


def selecting(conn: Connection, query: OpcodeFileQuery) -> Table:
    run, totals = _finished(conn, query)
    limit = query.limit or sum(sums.functions for sums in totals.values())
    known = {opcode for sums in totals.values() for opcode in sums.opcodes}
    found, notes = [], []
    if query.opcode in known:
        wanted = ResultFilter(target=query.target, opcode=query.opcode)
        found = find_results(conn, run, wanted, query.offset, limit + 1)
    else:
        spellings = {opcode.lower(): opcode for opcode in known}
        close = ", ".join(spellings[name] for name in get_close_matches(query.opcode.lower(), spellings))
        notes.append(f"No function selects {query.opcode}." + (f" Close to it: {close}." if close else ""))
    if len(found) > limit:
        notes.append(f"More functions follow from offset {query.offset + limit}.")
    rows = [
        [
            run.target_name(row.target),
            row.module,
            row.function,
            lookups.opcode_count(row, query.opcode),
            row.instructions,
            row.demangled or row.function,
            row.source,
        ]
        for row in found[:limit]
    ]
    frame = frame_of(rows, ["target", "module", "function", "count", "instructions", *_NAMES])
    return Table.of(_title(f"Functions that select {query.opcode}", run), frame, notes)


def calling(conn: Connection, query: SymbolQuery) -> Table:
    run, totals = _finished(conn, query)
    wanted, known, rows = query.symbol.strip().removeprefix("@"), set(), []
    for row, symbols in lookups.callers(conn, run, list(totals)):
        known |= symbols
        place, names = (
            [run.target_name(row.target), row.module, row.function],
            [row.demangled or row.function, row.source],
        )
        rows += [
            [*place, symbol, *names]
            for symbol in sorted(symbols)
            if symbol == wanted or fnmatchcase(symbol, wanted)
        ]
    close = ", ".join(get_close_matches(wanted, known))
    note = f"Code generation made no call of {wanted}; calls that the IR has are not listed."
    frame = frame_of(rows, ["target", "module", "function", "symbol", *_NAMES])
    notes = [] if rows else [note + f" Close to it: {close}." * bool(close)]
    return Table.of(_title(f"Functions that call {wanted}", run), frame, notes)


def _finished(conn: Connection, query: OfRun) -> tuple[Run, dict[str, Totals]]:
    run = get_run(conn, query.run)
    if run.state != RunState.FINISHED:
        raise ConflictError(f"run {run.id} is {run.state}; only a finished run has statistics")
    only = None if query.target is None else run.target_spec(query.target)
    return run, {t.target: t.totals or Totals() for t in run.targets if only in (None, t.target)}


def _histogram(
    conn: Connection, query: OfRun, counts: Callable[[Totals], dict[str, int]], name: str, measure: str
) -> tuple[Run, pd.DataFrame]:
    run, totals = _finished(conn, query)
    rows = [
        [place, run.target_name(spec), *entry]
        for place, (spec, sums) in enumerate(totals.items())
        for entry in counts(sums).items()
    ]
    frame = frame_of(rows, ["place", "target", name, measure]).astype({measure: "Int64"})
    return run, frame.sort_values(["place", measure, name], ascending=[True, False, True]).drop(
        columns="place"
    )


def _title(subject: str, run: Run) -> str:
    return f"{subject} in run {run.id}, {run.engine.name} on {run.corpus.name}@{run.corpus.version}"
