"""Which changed functions changed alike."""

import hashlib
from collections import Counter
from collections.abc import Mapping
from enum import StrEnum
from typing import Any, NamedTuple

from iselwatch_services.results.listings import opcode_growth


class Likeness(StrEnum):
    """The groups that no opcode tells apart."""

    SAME_CODE = "same-code"
    SAME_SELECTION = "same-selection"
    SAME_OPCODES = "same-opcodes"


class GroupKey(NamedTuple):
    fewer: tuple[str, ...] = ()
    more: tuple[str, ...] = ()
    likeness: Likeness | None = None

    @property
    def name(self) -> str:
        """The same on every target, and in every comparison."""
        return self.likeness or hashlib.sha256(repr((self.fewer, self.more)).encode()).hexdigest()[:8]


def group_of(row: Any, renames: Mapping[str, str]) -> GroupKey:
    if row.base_finished and row.base_finished == row.head_finished:
        return GroupKey(likeness=Likeness.SAME_CODE)
    if not row.other_selection:
        return GroupKey(likeness=Likeness.SAME_SELECTION)
    growth = renamed_growth(row, renames)
    fewer, more = tuple(sorted(-growth)), tuple(sorted(+growth))
    return GroupKey(fewer, more, None if fewer or more else Likeness.SAME_OPCODES)


def renamed_growth(row: Any, renames: Mapping[str, str]) -> Counter[str]:
    growth = opcode_growth(row.base_counts, row.head_counts)
    for old in renames.keys() & growth.keys():
        growth[renames[old]] += growth.pop(old)
    return growth
