"""A document as one page of text, however much it holds.

Each block can be told in several lengths. All start out hidden, and grow in turn for as long as the page has
room: a section's first blocks before its later ones, and an urgent section's before another's.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from typer import style

from iselwatch_dashboards.render.document import Document, inlines
from iselwatch_dashboards.render.lines import clipped, continued, fitted, width_of
from iselwatch_dashboards.render.text import coloured, diff_lines, headline_of, table_lines
from iselwatch_services.blocks import Block, Case, Entry, Paragraph, Rank, Section, Table
from iselwatch_services.comparisons.diffs import hunk_growth
from iselwatch_services.text import one_line, printable

LINES, WIDTH = 80, 120
_OPENING_ROWS, _SHORT_DIFF, _LONG_DIFF, _LONGEST_COMMAND = 6, 7, 16, 5
_FACT = 6 + 11  # the indent, and the label


@dataclass
class _Part:
    """A section, and the lines that each of its blocks has been given."""

    title: list[str]
    rank: Rank
    blocks: Sequence[Block]
    shown: dict[int, list[str]] = field(default_factory=dict)

    def lines(self) -> list[str]:
        body = [line for index in sorted(self.shown) for line in self.shown[index]]
        return [*[""] * bool(body), *self.title, *body]


def render_page(document: Document) -> str:
    first, *rest = fitted(headline_of(document), WIDTH, 4)
    opening = [coloured(document, first), *rest]
    for block in document.blocks:
        if isinstance(block, Table):
            opening += ["", *_table(block, _OPENING_ROWS, "")]
        elif isinstance(block, Paragraph):
            opening += _paragraph(block, "", 2)
    parts = [
        _Part(_title(each), each.rank, [block for block in each.blocks if not isinstance(block, Case)])
        for each in document.blocks
        if isinstance(each, Section)
    ]
    end = [f"In full: {document.in_full}"] * bool(document.in_full)
    steps = [(*step, number) for number, part in enumerate(parts) for step in _steps(part)]
    for _, index, lines, number in sorted(steps, key=lambda step: step[0]):
        shown = parts[number].shown
        if index == 0 or index - 1 in shown:
            parts[number].shown = shown | {index: lines}
            if len(opening) + len(_body(parts)) + len(end) > LINES:
                parts[number].shown = shown
    return "\n".join([*[*opening, *_body(parts)][: LINES - len(end)], *end, ""])


def _body(parts: Sequence[_Part]) -> list[str]:
    """Sections of which only the title is left stand together."""
    lines, was_bare = [], False
    for part in parts:
        lines += [""] * (not part.shown and not was_bare) + part.lines()
        was_bare = not part.shown
    return lines


def _steps(part: _Part) -> Iterator[tuple[float, int, list[str]]]:
    """When to take each step, for which block, and its lines from then on."""
    for index, block in enumerate(part.blocks[:LINES]):
        for delay, lines in _lengths(block, is_first=index == 0 and part.rank >= Rank.HIGH):
            yield ((index + 1) * delay / part.rank if delay else -part.rank), index, lines


def _lengths(block: Block, *, is_first: bool) -> Iterator[tuple[float, list[str]]]:
    match block:
        case Paragraph():
            yield 1, _paragraph(block, "  ", 1)
            yield 3, _paragraph(block, "  ", 3)
        case Table():
            for delay, rows in ((1.5, 4), (4, 10), (12, 30)):
                yield delay, _table(block, rows, "  ")
        case Entry():
            yield 0 if is_first else 1, _entry(replace(block, facts=block.facts[:1], command=None), 1, 0)
            yield 0.1 if is_first else 2.5, _entry(block, 2, 0)
            yield 0.5 if is_first else 4, _entry(block, 2, _SHORT_DIFF)
            yield 16, _entry(block, 3, _LONG_DIFF)


def _title(section: Section) -> list[str]:
    title, more = clipped(one_line(section.title), WIDTH), f"({section.more})"
    if not section.more:
        return [style(title, bold=True)]
    if width_of(title + more) + 2 > WIDTH:
        return [style(title, bold=True), clipped(f"  {more}", WIDTH)]
    return [f"{style(title, bold=True)}  {more}"]


def _paragraph(block: Paragraph, indent: str, lines: int) -> list[str]:
    text = ("notice: " * (block.tone == "notice"), *inlines(block.text))
    return [indent + line for line in fitted(text, WIDTH - len(indent), lines)]


def _table(table: Table, rows: int, indent: str) -> list[str]:
    """The last row stays, since it may be a sum."""
    if (rest := len(table.rows) - rows) <= 1:
        return [clipped(line, WIDTH) for line in table_lines(table, indent, WIDTH)]
    *lines, last = _table(Table(table.header, [*table.rows[: rows - 1], table.rows[-1]]), rows, indent)
    return [*lines, f"{indent}... {rest:,} more", last]


def _entry(entry: Entry, lines: int, diff: int) -> list[str]:
    found = [f"  {line}" for line in fitted(entry.title, WIDTH - 2, lines)]
    facts = [
        (label, fitted(text, WIDTH - _FACT, max(1, lines - (label != "witness"))))
        for label, text in entry.facts
    ]
    if entry.command:
        command = continued(one_line(entry.command), WIDTH - _FACT)
        is_short = command and len(command) <= _LONGEST_COMMAND
        facts.append(("reproduce", command if command and is_short else ["(too long for this page)"]))
    for label, said in facts:
        found += [f"      {label[:10] * (not n):<10} {line}" for n, line in enumerate(said)]
    return found + (diff_lines(_excerpt(entry.diff, diff), " " * 6) if entry.diff and diff else [])


def _excerpt(diff: str, room: int) -> str:
    """Of a long diff, the hunk that grows most, with some of both sides."""
    lines = everything = printable(diff).expandtabs(2).split("\n")
    if len(everything) > room + 1:
        hunk = max(re.split(r"\n(?=@@)", "\n".join(everything)), key=hunk_growth).split("\n")[1:]
        if len(hunk) > room:
            hunk = [line for line in hunk if line.startswith(("+", "-"))]
            old = [n for n, line in enumerate(hunk) if line[0] == "-"]
            dropped = set(old[max(room // 3, room - len(hunk) + len(old)) :])
            hunk = [line for n, line in enumerate(hunk) if n not in dropped][:room]
        unstored = sum(map(int, re.findall(r"^@@ (\d+) more lines", everything[-1])))
        lines = [*hunk, f"... {len(everything) - len(hunk) + unstored - bool(unstored):,} more lines"]
    return "\n".join(clipped(line, WIDTH - 6) for line in lines)
