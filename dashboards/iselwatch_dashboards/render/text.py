"""Plain text for a terminal or a log. Names and messages are never interpreted as markup."""

from collections.abc import Iterable, Iterator

from typer import style

from iselwatch_dashboards.render.document import Document, numeric_columns, plain, without_figures
from iselwatch_services.blocks import Block, Entry, Paragraph, Section, Table
from iselwatch_services.comparisons.verdict import Verdict
from iselwatch_services.text import one_line, printable

_COLOURS = {Verdict.PASS: "green", Verdict.FAIL: "red", Verdict.UNDETERMINED: "yellow"}
_DIFF_LINES = 14


def render_text(document: Document) -> str:
    verdict = style(document.verdict.upper(), fg=_COLOURS[document.verdict], bold=True)
    pause = "," * (document.verdict == Verdict.UNDETERMINED)
    headline = f"{verdict}: {document.finding}{pause} {plain(document.subject)}"
    return "\n".join([headline, *block_lines(document.blocks), ""])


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
            case Section(title, inner):
                yield from ("", indent + style(one_line(title), bold=True))
                yield from block_lines(inner, f"{indent}  ")


def table_lines(table: Table, indent: str = "") -> list[str]:
    table = without_figures(table)
    cells = [list(table.header), *(list(map(plain, row)) for row in table.rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    pads = [str.rjust if is_number else str.ljust for is_number in numeric_columns(table)]
    return [
        (
            indent + "  ".join(pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True))
        ).rstrip()
        for row in cells
    ]


def diff_lines(diff: str, indent: str, limit: int | None = None) -> list[str]:
    lines = printable(diff).split("\n")
    colours = {"-": "red", "+": "green", "@": "cyan"}
    shown = [indent + style(line, fg=colours.get(line[:1])) for line in lines[:limit]]
    return shown + ([f"{indent}... {len(lines) - len(shown)} more lines"] if len(shown) < len(lines) else [])
