"""A report in no format yet. A plain string is our own wording; what others wrote is `Code` or `Quote`."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, NamedTuple, TypeAlias

from iselwatch_services.results.functions import FunctionRef


@dataclass(frozen=True)
class Code:
    text: str
    href: str | None = None  # a page of the dashboard, or an address elsewhere


@dataclass(frozen=True)
class Quote(Code):
    """Prose, such as a message."""


@dataclass(frozen=True)
class Number:
    text: str
    tone: Literal["good", "bad", "muted"] | None = None
    href: str | None = None

    @classmethod
    def growth(cls, value: float, form: str = "+,") -> "Number":
        """Less is better."""
        return cls(format(value, form), "bad" if value > 0 else "good" if value < 0 else "muted")


@dataclass(frozen=True)
class Figure:
    """The parts of a whole, as a bar. A format that cannot draw leaves out its column."""

    parts: Sequence[tuple[str, int]]


Inline: TypeAlias = str | int | Code | Number | Figure | FunctionRef
Text: TypeAlias = Inline | tuple[Inline, ...]


@dataclass(frozen=True)
class Paragraph:
    text: Text
    tone: Literal["breach", "notice"] | None = None


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[Text]]


@dataclass(frozen=True)
class Entry:
    """One finding."""

    title: Text
    facts: Sequence[tuple[str, Text]] = ()
    command: str | None = None  # that shows it again
    diff: str | None = None


class Case(NamedTuple):
    """A test's result, for a format that lists tests. The others tell the same in other blocks."""

    suite: str
    classname: str
    name: str
    mark: Literal["failure", "error", "skipped"] | None
    message: str
    details: str = ""


class Rank(IntEnum):
    """How much of a short report a section deserves."""

    LOW = 1
    USUAL = 2
    HIGH = 4  # a format may fold away what is below it
    URGENT = 8


@dataclass(frozen=True)
class Section:
    title: str
    blocks: "Sequence[Block]"  # the most important first
    rank: Rank = Rank.USUAL
    more: str = ""  # the command that shows the rest; a check writes {} for the comparison
    href: str = ""  # the page that does


Block: TypeAlias = Paragraph | Table | Entry | Case | Section
