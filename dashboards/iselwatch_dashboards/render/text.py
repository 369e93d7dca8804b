"""Plain text for a terminal or a log. Names and messages are never interpreted as markup."""

from collections.abc import Iterable, Iterator

from typer import style

from iselwatch_dashboards.render.document import Document, inlines, numeric_columns, plain, without_figures
from iselwatch_dashboards.render.lines import elided, shares, width_of
from iselwatch_services.blocks import Block, Entry, Paragraph, Section, Table, Text
from iselwatch_services.comparisons.verdict import Verdict
from iselwatch_services.text import one_line, printable

_COLOURS = {Verdict.PASS: "green", Verdict.FAIL: "red", Verdict.UNDETERMINED: "yellow"}
_DIFF_LINES = 40


def render_text(document: Document) -> str:
    """All of it, however long."""
    return "\n".join([coloured(document, plain(headline_of(document))), *block_lines(document.blocks), ""])


def headline_of(document: Document) -> Text:
    pause = "," * (document.verdict == Verdict.UNDETERMINED)
    return (f"{document.verdict.upper()}: {document.finding}{pause} ", *inlines(document.subject))


def coloured(document: Document, headline: str) -> str:
    verdict, colon, rest = headline.partition(":")
    return style(verdict, fg=_COLOURS[document.verdict], bold=True) + colon + rest


def block_lines(blocks: Iterable[Block], indent: str = "") -> Iterator[str]:
    for block in blocks:
        match block:
            case Paragraph(text, tone):
                yield f"{indent}{'notice: ' * (tone == 'notice')}{plain(text)}"
            case Table():
                yield from [""] * (not indent) + table_lines(block, indent)
            case Entry(title, facts, command, diff):
                yield indent + plain(title)
                for label, text in (*facts, *[("reproduce", command or "")] * bool(command)):
                    yield f"{indent}    {label:<10} {plain(text)}"
                yield from diff_lines(diff, f"{indent}    ", _DIFF_LINES) if diff else ()
            case Section(title, inner, _, more):
                more *= not more.endswith("--full")
                yield from ("", indent + style(one_line(title), bold=True) + f"  ({more})" * bool(more))
                yield from block_lines(inner, f"{indent}  ")


def table_lines(table: Table, indent: str = "", width: int | None = None) -> list[str]:
    table = without_figures(table)
    cells = [list(table.header), *(list(map(plain, row)) for row in table.rows)]
    widths = [max(map(width_of, column)) for column in zip(*cells, strict=True)]
    if width:
        most = shares(widths, width - len(indent) - 2 * (len(widths) - 1), 8)
        cells, widths = (
            [[elided(cell, most) for cell in row] for row in cells],
            [min(most, w) for w in widths],
        )
    pads = [str.rjust if is_number else str.ljust for is_number in numeric_columns(table)]
    return [
        (indent + "  ".join(pad(cell, w) for pad, cell, w in zip(pads, row, widths, strict=True))).rstrip()
        for row in cells
    ]


def diff_lines(diff: str, indent: str, limit: int | None = None) -> list[str]:
    lines = printable(diff).split("\n")
    colours = {"-": "red", "+": "green", "@": "cyan"}
    shown = [indent + style(line, fg=colours.get(line[:1])) for line in lines[:limit]]
    return shown + ([f"{indent}... {len(lines) - len(shown)} more lines"] if len(shown) < len(lines) else [])
