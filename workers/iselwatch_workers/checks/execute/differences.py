"""Telling apart two builds' records, without the reference."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import chain, zip_longest

from iselwatch_workers.checks.execute.plans import Record
from iselwatch_workers.checks.execute.runtime import ARGUMENT, CALL, Status
from iselwatch_workers.checks.execute.tools import Executable


class Names:
    """An address as a symbol and an offset, which is what two builds can agree on."""

    def __init__(self, executable: Executable) -> None:
        symbols = executable.elf.symbols.items()
        self._symbols = sorted((*symbol, name) for name, symbol in symbols if symbol.size)
        self._starts = [start for start, _, _ in self._symbols]

    def of(self, address: int) -> Hashable:
        if index := bisect_right(self._starts, address):
            start, size, name = self._symbols[index - 1]
            if address <= start + size:
                return name, address - start
        return address


def compare(
    base: Sequence[Record], head: Sequence[Record], names: tuple[Names, Names]
) -> tuple[int, list[int]]:
    """How many inputs ended alike, and the rows that differ, with each kind of difference among the first."""
    alike, kinds = 0, defaultdict(list)
    for row, (old, new) in enumerate(zip(base, head, strict=True)):
        kind = None if old.data == new.data else _difference(old, new, names)
        if kind is None:
            alike += old.has_ended and new.has_ended
        else:
            kinds[kind].append(row)
    return alike, [row for row in chain.from_iterable(zip_longest(*kinds.values())) if row is not None]


def _difference(old: Record, new: Record, names: tuple[Names, Names]) -> Hashable:
    if Status.SKIPPED in (old.status, new.status):
        return None
    callee = None
    for (key, before), (other, after) in zip(old.pairs, new.pairs, strict=False):
        is_call = ARGUMENT <= key <= CALL and ARGUMENT <= other <= CALL
        if not is_call and not old.has_ended and not new.has_ended:
            return None  # how far each got before a fault is no promise
        callee = before if key == CALL else callee
        if key != other or (before != after and names[0].of(before) != names[1].of(after)):
            return old.status, new.status, callee, key >> 6, other >> 6
    return None
