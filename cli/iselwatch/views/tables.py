"""A report's table as text."""

from collections.abc import Iterator

from iselwatch.views.layout import table
from iselwatch_services.blocks import Number
from iselwatch_services.reports.tables import Cell, Table
from iselwatch_services.results.outcomes import Outcome
from iselwatch_services.text import one_line

# A terminal is narrow; JSON and CSV have every column.
_ONLY_IF_USED = {
    *Outcome,
    *("stage", "bytes", "corpus_changed", "came_back", "signature", "message", "branch", "source"),
    *("changed", "was", "became", "owner", "link", "muted_until", "renamed_to"),
}
_NEVER = {"engine", "release", "commit", "commit_time", "corpus_version", "ir_instructions", "last_seen"}
_DECIMALS = {"success_rate": "{:.2%}", "share": "{:.2%}", "instructions_per_ir": "{:.2f}"}


def table_lines(report: Table) -> Iterator[str]:
    yield one_line(report.title)
    columns = [
        name
        for name in report.columns
        if name not in _NEVER and (name not in _ONLY_IF_USED or any(row[name] for row in report.rows))
    ]
    if "demangled" in columns:  # in the place of the symbol
        columns = [name if name != "function" else "demangled" for name in columns if name != "demangled"]
    if report.rows:
        yield ""
        yield from table(
            [name.replace("_", " ").replace("demangled", "function") for name in columns],
            ([_cell(name, row[name]) for name in columns] for row in report.rows),
        )
    elif not report.notes:
        yield "None."
    for note in report.notes:
        yield one_line(f"note: {note}")


def _cell(column: str, value: Cell) -> object:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if column in _DECIMALS and isinstance(value, int | float):
        return Number(_DECIMALS[column].format(value))
    return value
