"""Plain text for a terminal or a log. Names and messages are never interpreted as markup."""

import json
from collections.abc import Iterable, Sequence
from datetime import datetime

import typer
from pydantic import BaseModel

from iselwatch_dashboards.render.text import table_lines
from iselwatch_services.blocks import Number, Table, Text
from iselwatch_services.text import one_line, printable


def table(header: Sequence[str], rows: Iterable[Sequence[object]], indent: str = "") -> list[str]:
    return table_lines(Table(header, [list(map(_cell, row)) for row in rows]), indent)


def _cell(value: object) -> Text:
    if isinstance(value, datetime):
        return value.astimezone().strftime("%Y-%m-%d %H:%M")
    return "-" if value is None else value if isinstance(value, int | Number) else str(value)


def heading(text: str) -> list[str]:
    return ["", typer.style(text, bold=True)]


def block(text: str, indent: str) -> list[str]:
    return [indent + line for line in printable(text).split("\n")]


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
