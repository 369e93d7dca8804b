"""The difference between two listings of one function."""

import difflib
import re
from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection

from iselwatch_services.results.listings import load_body

_NUMBERED = re.compile(r"(?<=%)\d+|(?<=bb\.)\d+")


def diff_of(conn: Connection, row: Any) -> str:
    """A unified diff of the two canonical listings, without its file header."""
    before = load_body(conn, row.base_listing).canonical.splitlines()
    after = load_body(conn, row.head_listing).canonical.splitlines()
    return "\n".join(aligned_diff(before, after))


def aligned_diff(before: list[str], after: list[str], context: int = 2) -> Iterator[str]:
    """One new instruction renumbers every later register, so lines are matched without those numbers."""
    matcher = difflib.SequenceMatcher(None, _shapes(before), _shapes(after), autojunk=len(before) > 2000)
    groups = list(matcher.get_grouped_opcodes(context))
    if not groups:  # the same instructions, wired differently
        groups = list(difflib.SequenceMatcher(None, before, after).get_grouped_opcodes(context))
    for group in groups:
        (_, base_start, _, head_start, _), (_, _, base_end, _, head_end) = group[0], group[-1]
        yield f"@@ -{base_start + 1},{base_end - base_start} +{head_start + 1},{head_end - head_start} @@"
        for tag, base_from, base_to, head_from, head_to in group:
            if tag != "equal":
                yield from (f"-{line}" for line in before[base_from:base_to])
            yield from (f"{' ' if tag == 'equal' else '+'}{line}" for line in after[head_from:head_to])


def _shapes(lines: list[str]) -> list[str]:
    return [_NUMBERED.sub("", line) for line in lines]
