"""The geometry of the charts; `parts/charts.html` draws them as SVG.

Widths are percentages and heights are pixels, so a chart fills any width without stretching its text.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from math import ceil
from typing import NamedTuple

TOP, BOTTOM, HEIGHT = 18, 170, 194
LEFT = 9.0
MOST_LABELS = 6


@dataclass(frozen=True)
class Column:
    label: str
    parts: Mapping[str, int] | None  # by kind, from the bottom up; None where nothing was measured
    href: str | None = None
    after_break: bool = False  # not like for like with the column before


class Block(NamedTuple):
    kind: str
    start: float
    size: float


class PlacedColumn(NamedTuple):
    column: Column
    left: float
    width: float
    bar_width: float
    top: float
    total: int
    blocks: list[Block]
    is_labelled: bool


class ColumnChart(NamedTuple):
    columns: list[PlacedColumn]
    ticks: list[tuple[int, float]]


def column_chart(columns: Sequence[Column], highest: int = 0) -> ColumnChart:
    """Charts that are given the same `highest` share their scale."""
    totals = [sum((column.parts or {}).values()) for column in columns]
    highest = max(1, highest, *totals)
    step = next(s for power in count() for s in (10**power, 2 * 10**power, 5 * 10**power) if 4 * s >= highest)
    ceiling = ceil(highest / step) * step
    pixels = (BOTTOM - TOP) / ceiling
    width = (100 - LEFT) / max(1, len(columns))
    longest = max((len(column.label) for column in columns), default=0)
    stride = ceil(len(columns) / (MOST_LABELS if longest <= 8 else MOST_LABELS // 2))
    placed = []
    for index, (column, total) in enumerate(zip(columns, totals, strict=True)):
        blocks, top = [], float(BOTTOM)
        for kind, value in (column.parts or {}).items():
            if value:
                top -= value * pixels
                blocks.append(Block(kind, top, value * pixels))
        is_labelled = (len(columns) - 1 - index) % stride == 0
        left = LEFT + index * width
        placed.append(
            PlacedColumn(column, left, width, min(0.7 * width, 12), top, total, blocks, is_labelled)
        )
    return ColumnChart(placed, [(tick, BOTTOM - tick * pixels) for tick in range(0, ceiling + 1, step)])


def shares(parts: Iterable[tuple[str, int]], least: float = 0.6) -> list[Block]:
    """One bar, in percent. A rare kind is widened to `least`: one failure in a million must still show."""
    present = [(kind, value) for kind, value in parts if value]
    total = sum(value for _, value in present)
    sizes = [max(least, 100 * value / total) for _, value in present]
    blocks, start = [], 0.0
    for (kind, _), size in zip(present, sizes, strict=True):
        blocks.append(Block(kind, start, 100 * size / sum(sizes)))
        start += blocks[-1].size
    return blocks
