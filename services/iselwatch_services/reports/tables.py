"""A report as it travels and is saved: named columns, rows, and notes on how to read them."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from pydantic import BaseModel, Field

from iselwatch_services.text import printable

if TYPE_CHECKING:
    import pandas as pd

Cell = bool | int | float | str | None

_NOT_KEPT_AS_TEXT = re.compile(
    r"\s*[-=+@']|[\t\r\n]"  # a formula
    r"|[\s.$]*\d[-\d\s.,:/%]*(e[-+]?\d+)?$|(true|false)$"  # a number, a time or a truth value
    r"|(jan|feb|mar(ch)?|apr(il)?|may|june?|july?|aug|sept?|oct|nov|dec)[- ]?\d+$",  # a date, such as dec1
    re.IGNORECASE,
)


class Table(BaseModel):
    title: str
    notes: list[str] = Field(description="What a reader must know, such as that the corpus changed.")
    columns: list[str]
    rows: list[dict[str, Cell]]

    @classmethod
    def of(cls, title: str, frame: "pd.DataFrame", notes: list[str] | None = None) -> "Table":
        plain = frame.astype(object).where(frame.notna(), None)
        return cls(title=title, notes=notes or [], columns=list(frame), rows=plain.to_dict("records"))

    def frame(self) -> "pd.DataFrame":
        import pandas as pd

        frame = pd.DataFrame({name: pd.array([row[name] for row in self.rows]) for name in self.columns})
        frame.attrs = {"title": self.title, "notes": self.notes}
        return frame

    def csv(self) -> str:
        return csv_text(self.columns, ([row[name] for name in self.columns] for row in self.rows))


def csv_text(columns: Sequence[str], rows: Iterable[Iterable[Cell]]) -> str:
    """Text that a spreadsheet would not leave alone gets an apostrophe in front."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows(map(_spreadsheet_cell, row) for row in rows)
    return text.getvalue()


def _spreadsheet_cell(value: Cell) -> Cell:
    if not isinstance(value, str):
        return value
    return printable(f"'{value}" if _NOT_KEPT_AS_TEXT.match(value) else value)
