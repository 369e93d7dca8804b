"""The difference between two listings of one function."""

import difflib
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection

from iselwatch_services.results.listings import load_body, load_code, without_details
from iselwatch_services.results.records import DETAIL

_NAME = re.compile(r"%\d+|bb\.\d+")
_NUMBER = re.compile(r"(?<=%)\d+|(?<=bb\.)\d+")
KEPT_LINES = 200
_LONG = 2000  # lines; from here on, exact matching is too slow


def diff_of(conn: Connection, row: Any, renames: Mapping[str, str] | None = None) -> str:
    """A unified diff of the two listings, without its file header; if they are alike, of the code."""
    digests, details = (row.base_listing, row.head_listing), (row.base_detail, row.head_detail)
    if row.other_selection and (found := diff_listings(conn, digests, details, renames=renames)):
        return found
    return code_diff_of(conn, row) if row.other_code else ""


def short_diff(diff: str) -> str:
    """For a stored report. Of a long one, it keeps the hunks that grow most."""
    hunks, kept, room = re.split(r"\n(?=@@)", diff), set(), KEPT_LINES
    for index in sorted(range(len(hunks)), key=lambda index: -hunk_growth(hunks[index])):
        if room > 0:
            kept.add(index)
            hunks[index] = "\n".join(lines := hunks[index].split("\n")[:room])
            room -= len(lines)
    shown = "\n".join(hunks[index] for index in sorted(kept))
    rest = diff.count("\n") - shown.count("\n")
    return shown + f"\n@@ {rest} more lines @@" * bool(rest)


def hunk_growth(hunk: str) -> int:
    return hunk.count("\n+") - hunk.count("\n-")


def code_diff_of(conn: Connection, row: Any) -> str:
    return diff_codes(conn, (row.base_finished, row.head_finished))


def diff_codes(conn: Connection, digests: Sequence[bytes], context: int = 2) -> str:
    before, after = (load_code(conn, digest).splitlines() for digest in digests)
    return "\n".join(aligned_diff(before, after, context))


def diff_listings(
    conn: Connection,
    digests: Sequence[bytes],
    details: Sequence[int | None],
    context: int = 2,
    renames: Mapping[str, str] | None = None,
) -> str:
    texts = [load_body(conn, digest).canonical for digest in digests]
    if renames:
        texts[0] = re.sub(r"(?<!\S)\w+(?!\S)", lambda word: renames.get(word[0], word[0]), texts[0])
    before, after = (text.split("\n") for text in (map(without_details, texts) if None in details else texts))
    return "\n".join(aligned_diff(before, after, context))


def aligned_diff(before: list[str], after: list[str], context: int = 2) -> Iterator[str]:
    """One new instruction renumbers every later register, so base's are first renamed to match head's."""
    before, after = ([line.replace(DETAIL, "  ; ") for line in lines] for lines in (before, after))
    shown = _renamed(before, after)
    matcher = difflib.SequenceMatcher(None, shown, after, autojunk=len(after) > _LONG)
    for group in matcher.get_grouped_opcodes(context):
        (_, base_start, _, head_start, _), (_, _, base_end, _, head_end) = group[0], group[-1]
        yield f"@@ -{base_start + 1},{base_end - base_start} +{head_start + 1},{head_end - head_start} @@"
        for tag, base_from, base_to, head_from, head_to in group:
            if tag != "equal":
                yield from (f"-{line}" for line in shown[base_from:base_to])
            yield from (f"{' ' if tag == 'equal' else '+'}{line}" for line in after[head_from:head_to])


def _renamed(before: list[str], after: list[str]) -> list[str]:
    """What lines of the same shape define is the same register or block. The rest get unused numbers."""
    shapes = [[_NUMBER.sub("", line) for line in lines] for lines in (before, after)]
    names: dict[str, str] = {}
    matcher = difflib.SequenceMatcher(None, shapes[0], shapes[1], autojunk=len(after) > _LONG)
    for _, base_from, base_to, head_from, head_to in matcher.get_opcodes():
        if base_to - base_from == head_to - head_from:
            for old, new in zip(before[base_from:base_to], after[head_from:head_to], strict=True):
                pairs = zip(_defined(old), _defined(new), strict=False)
                names.update(pair for pair in pairs if pair[0][0] == pair[1][0])
    unused = itertools.count(1 + max(map(int, _NUMBER.findall("\n".join(after))), default=0))

    def rename(match: re.Match[str]) -> str:
        if match[0] not in names:
            names[match[0]] = _NUMBER.sub(str(next(unused)), match[0])
        return names[match[0]]

    return [_NAME.sub(rename, line) for line in before]


def _defined(line: str) -> list[str]:
    return _NAME.findall(line.partition(" = ")[0] if " = " in line or line.endswith(":") else "")
