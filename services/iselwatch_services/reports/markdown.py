"""Others' text in Markdown, where it must stay text."""

import re
from collections.abc import Iterable

from iselwatch_services.text import one_line, printable


def escaped(text: str) -> str:
    return re.sub(r"[\\`*<>&|@#~]|(?<![^\W_])_|_(?![^\W_])|(?<=\])\(", r"\\\g<0>", text)


def code_span(text: str) -> str:
    text = one_line(text)
    ticks = _longer_than_any_in(text, 1)
    return f"{ticks} {text} {ticks}" if "`" in text or not text else f"`{text}`"


def fenced(text: str, language: str) -> str:
    ticks = _longer_than_any_in(text, 3)
    return f"{ticks}{language}\n{printable(text.rstrip())}\n{ticks}"


def table_row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _longer_than_any_in(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
