"""What a renderer is given."""

from collections.abc import Sequence
from dataclasses import dataclass

from iselwatch_services.blocks import Block, Code, Figure, Inline, Number, Paragraph, Quote, Table, Text
from iselwatch_services.comparisons.verdict import Verdict
from iselwatch_services.text import one_line

_WORDS = {Verdict.PASS: "Pass", Verdict.FAIL: "Fail", Verdict.UNDETERMINED: "No verdict"}


@dataclass(frozen=True)
class Document:
    verdict: Verdict
    finding: str  # such as "2 new failures"
    subject: Text  # such as "from llc-19 to llc-22"
    blocks: Sequence[Block]
    sides: tuple[str, str] = ("base", "head")
    in_full: str = ""  # the command that prints all of it

    @property
    def headline(self) -> str:
        return f"{_WORDS[self.verdict]}: {self.finding}"


def no_verdict(reason: str) -> Document:
    return Document(
        Verdict.UNDETERMINED, "the command did not finish", "", [Paragraph(Quote(reason), "notice")]
    )


def inlines(text: Text) -> tuple[Inline, ...]:
    return text if isinstance(text, tuple) else (text,)


def plain(text: Text) -> str:
    def spell(inline: Inline) -> str:
        if isinstance(inline, Code | Number):
            is_elsewhere = inline.href not in (None, inline.text) and not str(inline.href).startswith("/")
            return f"{inline.text} <{inline.href}>" if is_elsewhere else inline.text
        return f"{inline:,}" if isinstance(inline, int) else str(inline)

    return one_line("".join(map(spell, inlines(text))))


def without_figures(table: Table) -> Table:
    kept = [i for i in range(len(table.header)) if not any(isinstance(row[i], Figure) for row in table.rows)]
    return Table([table.header[i] for i in kept], [[row[i] for i in kept] for row in table.rows])


def numeric_columns(table: Table) -> list[bool]:
    return [any(isinstance(row[i], int | Number) for row in table.rows) for i in range(len(table.header))]
