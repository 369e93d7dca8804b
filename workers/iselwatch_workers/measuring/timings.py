"""Timing the same functions on base and head, in turn, in one process's share of one machine."""

import random
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from iselwatch_services.measurements.statistics import ROUNDS, TOTAL_ROUNDS
from iselwatch_workers.engines.driver import Driver
from iselwatch_workers.ir.slices import Skip
from iselwatch_workers.source import Source

SUSPECT_RATIO = 1.25
"""A function stays suspect while its best time on head is this much above its best on base."""


class _Side:
    def __init__(self, source: Source, names: Mapping[int, str], is_whole_module: bool) -> None:
        self.driver: Driver = source.driver
        self.symbols = {ordinal: source.symbol(ordinal, name) for ordinal, name in names.items()}
        self.samples: dict[int, list[int]] = {ordinal: [] for ordinal in names}
        # Functions that failed must stay out: one that hangs would use up the time of them all.
        is_whole_module = is_whole_module and len(names) == len(source.module.functions)
        live = list(self.symbols.values())
        self._ways: list[Callable[[], bytes]] = (
            [lambda: source.whole(names.values())] if is_whole_module else []
        )
        self._ways += [
            lambda: source.module.slice(live, Skip.STUB),
            lambda: source.module.slice(live, Skip.DECLARATION),
        ]
        self._content = b""

    def warm_up(self) -> bool:
        """Find a module on which the engine selects all the functions. This first sample is not kept."""
        for way in self._ways:
            self._content = way()
            if self._times() is not None:
                return True
        return False

    def sample(self) -> bool:
        times = self._times()
        for ordinal, microseconds in (times or {}).items():
            self.samples[ordinal].append(microseconds)
        return times is not None

    def _times(self) -> dict[int, int] | None:
        times = self.driver.time(self._content, len(self.symbols))
        if not all(symbol in times for symbol in self.symbols.values()):
            return None
        return {ordinal: times[symbol] for ordinal, symbol in self.symbols.items()}


def measure_times(
    sources: Sequence[Source], names: Mapping[int, str], *, is_whole_module: bool
) -> dict[str, Any]:
    """Each side's total in the first rounds, and all samples of the functions that stayed suspect."""
    base, head = sides = [_Side(source, names, is_whole_module) for source in sources]
    failed = {"error": "an engine failed when it was timed"}
    if not all(side.warm_up() for side in sides):
        return failed
    suspects = list(names)
    for finished in range(1, ROUNDS + 1):
        if not all(side.sample() for side in random.sample(sides, 2)):
            return failed
        if finished >= TOTAL_ROUNDS:
            # Dropping a suspect can only prevent an alarm, so the test at the end keeps its level.
            suspects = [n for n in suspects if min(head.samples[n]) > SUSPECT_RATIO * min(base.samples[n])]
            if not suspects:
                break
    return {
        "totals": [
            [sum(times[n] for times in side.samples.values()) for n in range(TOTAL_ROUNDS)] for side in sides
        ],
        "suspects": {ordinal: [side.samples[ordinal] for side in sides] for ordinal in suspects},
    }
