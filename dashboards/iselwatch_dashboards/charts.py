"""The geometry of the charts; `parts/charts.html` draws them as SVG.

Widths are percentages and heights are pixels, so a chart fills any width without stretching its text.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from math import ceil
from os.path import commonprefix
from typing import NamedTuple

TOP, BOTTOM, HEIGHT = 18, 170, 194
LEFT = 9.0
MOST_LABELS = 6
LABEL_LENGTH = 14


@dataclass(frozen=True)
class Column:
    label: str
    parts: Mapping[str, int] | None  # by kind, from the bottom up; None where nothing was measured
    href: str | None = None
    after_break: bool = False  # not like for like with the column before
    lost: int = 0  # results, for want of which it may be too low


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
    label: str | None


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
    labels, placed = short_labels([column.label for column in columns]), []
    for index, (column, total) in enumerate(zip(columns, totals, strict=True)):
        blocks, top = [], float(BOTTOM)
        for kind, value in (column.parts or {}).items():
            if value:
                top -= value * pixels
                blocks.append(Block(kind, top, value * pixels))
        label = None if (len(columns) - 1 - index) % stride else labels[index]
        left = LEFT + index * width
        placed.append(PlacedColumn(column, left, width, min(0.7 * width, 12), top, total, blocks, label))
    return ColumnChart(placed, [(tick, BOTTOM - tick * pixels) for tick in range(0, ceiling + 1, step)])


def short_labels(labels: Sequence[str]) -> list[str]:
    """Each keeps the part that tells it from the one most like it, so no two look alike."""

    def shorten(label: str) -> str:
        if len(label) <= LABEL_LENGTH:
            return label
        alike = (commonprefix([label, other]) for other in labels if other != label)  # noqa: RUF071
        shared = max(map(len, alike), default=0)
        # To the end of the word in which it differs, or of a number such as 19.1.7 or 2025-03-01.
        word = re.match(r"(?:[^\W_]|[.-](?=\d))*", label[shared:])
        end = shared + min(len(word[0]) or 1 if word else 1, LABEL_LENGTH // 2)
        if end < LABEL_LENGTH:
            return f"{label[: LABEL_LENGTH - 1]}…"
        if end >= len(label) - 1:
            return f"…{label[1 - LABEL_LENGTH :]}"
        return f"…{label[end + 2 - LABEL_LENGTH : end]}…"

    short = list(map(shorten, labels))
    uses = Counter(short)
    return [
        f"{label[:5]}…{text.strip('…')[-5:]} #{place}" if uses[text] > 1 else text
        for place, (label, text) in enumerate(zip(labels, short, strict=True), 1)
    ]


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
