"""Pages of a long answer. A cursor names the last item, so a page costs the same wherever it is."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from iselwatch_services.errors import InputError

T = TypeVar("T")
R = TypeVar("R")
Q = TypeVar("Q", bound="Paging")

Line = Annotated[str, StringConstraints(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f\x7f]+$")]
"""A short name that a user chose."""
Phrase = Annotated[str, StringConstraints(max_length=20_000, pattern=r"^[^\x00]*$")]
"""Text to look for."""

Id = Annotated[int, Field(ge=1, le=2**31 - 1)]


class Paging(BaseModel):
    model_config = ConfigDict(extra="forbid")

    limit: int = Field(100, ge=1, le=2000)
    cursor: Phrase | None = Field(None, description="The `next` of the page before.")


class Page(BaseModel, Generic[T]):
    items: list[T]
    next: str | None


def page_of(
    rows: Sequence[R], limit: int, item: Callable[[R], T], key: Callable[[R], Sequence[int]]
) -> Page[T]:
    """Make a page from up to `limit + 1` rows; the extra one shows that another page follows."""
    cursor = ".".join(map(str, key(rows[limit - 1]))) if len(rows) > limit else None
    return Page(items=[item(row) for row in rows[:limit]], next=cursor)


def decode_cursor(cursor: str, length: int) -> list[int]:
    parts = cursor.split(".")
    if len(parts) != length or not all(re.fullmatch(r"-1|[0-9]{1,9}", part) for part in parts):
        raise InputError("cursor is not one that this listing gave out")
    return [int(part) for part in parts]


def every_item(fetch: Callable[[Q], Page[T]], query: Q) -> Iterator[T]:
    while True:
        page = fetch(query)
        yield from page.items
        if page.next is None:
            return
        query = query.model_copy(update={"cursor": page.next})
