"""A sweep's grid as text."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from iselwatch.views.layout import heading, table
from iselwatch_services.corpora.sweep_names import shape_of
from iselwatch_services.reports.grids import MARKS, Grid
from iselwatch_services.reports.tables import Table
from iselwatch_services.text import one_line

_WIDTH, _CAUSES = 120, 10


def support_lines(report: Table, *, forms: bool) -> Iterator[str]:
    yield one_line(report.title)
    grids = {
        str(target): Grid.of(rows, forms=forms)
        for target, rows in groupby(report.rows, lambda row: row["target"])
    }
    for target, grid in grids.items():
        for shape, types in groupby(grid.types, shape_of):
            yield from heading(one_line(f"{target}: {shape}s"))
            yield from _blocks(grid, list(types))
    if grids:  # last, where a terminal leaves it in sight
        shown = [
            kind for kind in MARKS if kind != "lost" or any(grid.counts[kind] for grid in grids.values())
        ]
        yield ""
        yield from table(
            ["target", *(f"{kind} ({MARKS[kind]})" for kind in shown)],
            ([target, *(grid.counts[kind] for kind in shown)] for target, grid in grids.items()),
        )
    for target in grids:
        failed = (row for row in report.rows if row["target"] == target and row["signature"])
        if causes := Counter((row["signature"], row["cause"]) for row in failed):
            yield from heading(one_line(f"{target}: the commonest of {len(causes):,} causes"))
            yield from table(
                ["cells", "signature", "cause"], ([n, *each] for each, n in causes.most_common(_CAUSES))
            )
    yield from (one_line(f"note: {note}") for note in report.notes)


def _blocks(grid: Grid, types: list[str]) -> Iterator[str]:
    """As many types side by side as fit."""
    labels = {key: " ".join(key).strip() for key, line in grid.cells.items() if line.keys() & types}
    margin, blocks = max(map(len, ["operation", *labels.values()])), [list[str]()]
    for name in types:
        if blocks[-1] and margin + len(" ".join(["", *blocks[-1], name])) > _WIDTH:
            blocks.append([])
        blocks[-1].append(name)
    marks = {kind.value: mark for kind, mark in MARKS.items()}
    for index, block in enumerate(blocks):
        yield from [""] * bool(index)
        yield " ".join(["operation".ljust(margin), *block])
        for key, label in labels.items():
            if (line := grid.cells[key]).keys() & block:
                row = (
                    (marks[str(line[name]["support"])] if name in line else "").center(len(name))
                    for name in block
                )
                yield " ".join([label.ljust(margin), *row]).rstrip()
