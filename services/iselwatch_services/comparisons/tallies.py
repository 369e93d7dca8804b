"""Counting a stream of pairs in bounded memory."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from iselwatch_services.comparisons.groups import GroupKey, group_of

EXTREMES, DIFFED = 10, 3
LISTED_FUNCTIONS = 100


@dataclass
class Group:
    """Pairs with something in common: how many, and the smallest."""

    count: int = 0
    marked: int = 0
    smallest: Any = None
    smallest_rank: tuple[Any, ...] = ()

    def add(self, row: Any, size: float, mark: int = 0) -> None:
        self.count += 1
        self.marked += mark
        rank = (size, row.position, row.target, row.ordinal)
        if self.smallest is None or rank < self.smallest_rank:
            self.smallest, self.smallest_rank = row, rank


@dataclass
class Leaders:
    """The few rows that rank first, in bounded memory."""

    size: int
    count: int = 0
    _rows: list[tuple[tuple[Any, ...], Any]] = field(default_factory=list)

    def add(self, row: Any, weight: float = 0) -> None:
        self.count += 1
        self._rows.append(((-weight, row.position, row.target, row.ordinal), row))
        if len(self._rows) > 20 * self.size:
            self._rows = self._best()

    def rows(self) -> list[Any]:
        return [row for _, row in self._best()]

    def _best(self) -> list[tuple[tuple[Any, ...], Any]]:
        return heapq.nsmallest(self.size, self._rows, key=lambda entry: entry[0])


@dataclass
class TargetTally:
    counts: Counter[str] = field(default_factory=Counter)
    base_instructions: int = 0
    head_instructions: int = 0
    helped: Counter[str] = field(default_factory=Counter)
    hurt: Counter[str] = field(default_factory=Counter)
    most_helped: Leaders = field(default_factory=lambda: Leaders(EXTREMES))
    most_hurt: Leaders = field(default_factory=lambda: Leaders(EXTREMES))
    steepest: Leaders = field(default_factory=lambda: Leaders(1))
    new_libcalls: Counter[str] = field(default_factory=Counter)
    groups: defaultdict[GroupKey, Group] = field(default_factory=lambda: defaultdict(Group))
    same_code: int = 0

    def add_changed(self, row: Any, renames: Mapping[str, str]) -> None:
        before, after = row.base_instructions, row.head_instructions
        self.base_instructions += before
        self.head_instructions += after
        in_bytes = None if None in (row.base_bytes, row.head_bytes) else row.head_bytes - row.base_bytes
        if growth := after - before if in_bytes is None else in_bytes:
            shift, leaders = (self.helped, self.most_helped) if growth < 0 else (self.hurt, self.most_hurt)
            shift.update(functions=1, instructions=after - before, bytes=in_bytes or 0)
            leaders.add(row, abs(growth))
        if after > before:
            self.steepest.add(row, after / max(1, before))
        if row.head_libcalls != row.base_libcalls:
            self.new_libcalls.update(
                set(row.head_libcalls.splitlines()) - set(row.base_libcalls.splitlines())
            )
        self.groups[group_of(row, renames)].add(row, before + after, after - before)


def largest_first(groups: dict[Any, Group]) -> list[tuple[Any, Group]]:
    return sorted(groups.items(), key=lambda item: (-item[1].count, item[1].smallest_rank))
