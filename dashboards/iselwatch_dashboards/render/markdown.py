"""Markdown for a pull-request comment. All that a user or an engine wrote stands in code spans or blocks."""

from collections.abc import Iterable, Iterator
from html import escape

from iselwatch_dashboards.render.document import Document, inlines, numeric_columns, plain, without_figures
from iselwatch_services.blocks import Block, Code, Entry, Inline, Paragraph, Rank, Section, Table, Text
from iselwatch_services.comparisons.verdict import Verdict
from iselwatch_services.reports.markdown import code_span, escaped, fenced, table_row
from iselwatch_services.results.functions import FunctionRef

LIMIT_BYTES = 60_000
"""GitHub refuses a comment above 65,536 characters; the rest is for what a script adds."""

MARKER = "<!-- iselwatch -->"
"""Lets a script find its earlier comment."""

_SIGNS = {Verdict.PASS: ":white_check_mark:", Verdict.FAIL: ":x:", Verdict.UNDETERMINED: ":warning:"}
_DIFF_LINES = 16
_LONGEST_CODE = 240


def render_markdown(document: Document) -> str:
    title = f"{MARKER}\n### {_SIGNS[document.verdict]} {document.headline} (iselwatch)"
    subject = _text(document.subject)
    return "\n\n".join([title, subject[:1].upper() + subject[1:], *_blocks(document.blocks)]) + "\n"


def _blocks(blocks: Iterable[Block]) -> Iterator[str]:
    for block in blocks:
        match block:
            case Paragraph(text, tone):
                yield "> " * bool(tone) + _text(text)
            case Table():
                table = without_figures(block)
                rules = ["--:" if is_number else ":--" for is_number in numeric_columns(table)]
                rows = [map(str.capitalize, table.header), rules, *(map(_text, row) for row in table.rows)]
                yield "\n".join(map(table_row, rows))
            case Entry(title, facts, command, diff):
                yield "\n".join([_text(title), *(f"- {label}: {_text(text)}" for label, text in facts)])
                if command:
                    yield fenced(command, "sh")
                if diff:
                    lines = [line[:200] for line in diff.split("\n")]
                    yield fenced(
                        "\n".join(lines[:_DIFF_LINES] + ["..."] * (len(lines) > _DIFF_LINES)), "diff"
                    )
            case Section(title, inner, rank, more):
                body = [*_blocks(inner), *[f"All of them: {code_span(more)}"] * bool(more)]
                if rank >= Rank.HIGH:
                    yield from (f"#### {escaped(title)}", *body)
                else:
                    yield from (f"<details><summary>{escape(title)}</summary>", *body, "</details>")


def _text(text: Text) -> str:
    def code(words: str) -> str:
        return code_span(words if len(words) <= _LONGEST_CODE else f"{words[:_LONGEST_CODE]}...")

    def spell(inline: Inline) -> str:
        if isinstance(inline, FunctionRef) and len(name := inline.demangled or "") > _LONGEST_CODE // 2:
            inline = inline.model_copy(
                update={"demangled": f"{name[: _LONGEST_CODE // 2]}..."}
            )  # to keep its place
        return code(plain(inline)) if isinstance(inline, Code | FunctionRef) else escaped(plain(inline))

    return "".join(map(spell, inlines(text)))
