"""Plain text for a terminal or a log. Names and messages are never interpreted as markup."""

import json
from collections.abc import Iterable, Sequence
from datetime import datetime

import typer
from pydantic import BaseModel

from iselwatch_services.text import one_line, printable


def table(header: Sequence[str], rows: Iterable[Sequence[object]], indent: str = "") -> list[str]:
    body = list(rows)
    cells = [list(header), *([_cell(value) for value in row] for row in body)]
    columns = range(len(header))
    widths = [max(len(row[i]) for row in cells) for i in columns]
    to_right = [any(isinstance(row[i], int | float) for row in body) for i in columns]
    return [
        indent
        + "  ".join(
            row[i].rjust(widths[i]) if to_right[i] else row[i].ljust(widths[i]) for i in columns
        ).rstrip()
        for row in cells
    ]


def _cell(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, datetime):
        return value.astimezone().strftime("%Y-%m-%d %H:%M")
    return f"{value:,}" if isinstance(value, int) else one_line(str(value))


def heading(text: str) -> list[str]:
    return ["", typer.style(text, bold=True)]


def block(text: str, indent: str) -> list[str]:
    return [indent + line for line in printable(text).split("\n")]


def diff_block(diff: str, indent: str, limit: int | None = None) -> list[str]:
    lines = printable(diff).split("\n")
    colours = {"-": "red", "+": "green", "@": "cyan"}
    shown = [indent + typer.style(line, fg=colours.get(line[:1])) for line in lines[:limit]]
    return shown + ([f"{indent}... {len(lines) - len(shown)} more lines"] if len(shown) < len(lines) else [])


def where(module: str, function: str | None, target: str) -> str:
    return one_line(f"{module}{'' if function is None else f' @{function}'} [{target}]")


def show(lines: Iterable[str]) -> None:
    typer.echo("\n".join(lines))


def show_json(answer: BaseModel | Sequence[BaseModel]) -> None:
    plain = (
        answer.model_dump(mode="json")
        if isinstance(answer, BaseModel)
        else [item.model_dump(mode="json") for item in answer]
    )
    print(json.dumps(plain, indent=2))
