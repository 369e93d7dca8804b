"""The rows of the report `support`, laid out by operation and type for the terminal and the dashboard."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from iselwatch_services.corpora.sweep_names import type_order
from iselwatch_services.reports.queries import Support
from iselwatch_services.reports.tables import Cell

MARKS = dict(zip(Support, "+elFM?", strict=True))


class Grid(NamedTuple):
    types: list[str]
    cells: dict[tuple[str, str], dict[str, dict[str, Cell]]]  # by operation and form, then by type
    counts: Counter[str]

    @classmethod
    def of(cls, rows: Iterable[dict[str, Cell]], *, forms: bool) -> "Grid":
        cells: defaultdict[tuple[str, str], dict[str, dict[str, Cell]]] = defaultdict(dict)
        for row in rows:
            cells[str(row["operation"]), str(row["form"]) * forms][str(row["type"])] = row
        types = sorted({name for line in cells.values() for name in line}, key=type_order)
        counts = Counter(str(row["support"]) for line in cells.values() for row in line.values())
        return cls(types, dict(sorted(cells.items())), counts)
