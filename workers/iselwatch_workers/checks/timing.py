"""Timing the same functions on base and head, in turn, in one process's share of one machine."""

import random
from collections.abc import Callable, Collection, Sequence
from statistics import median

from iselwatch_services.checks.check import CheckJob
from iselwatch_services.checks.timing.check import Samples, Timings
from iselwatch_services.checks.timing.statistics import ROUNDS, TOTAL_ROUNDS
from iselwatch_workers.ir.slices import Skip
from iselwatch_workers.jobs.context import CheckedSide, JobContext

SLOWER_BEST, SLOWER_MEDIAN = 1.25, 1.5
"""A function stays a candidate while head is this much slower, by the best times or in the median round."""

NARROWING_ROUNDS = 6
WARMING_FUNCTIONS = 8
"""A shard's first functions stay in every cut, or a candidate would pay for the engine's cold start."""


class _EngineFailedError(Exception):
    pass


class _Side:
    def __init__(self, side: CheckedSide, is_whole_module: bool) -> None:
        source, names = side.source, side.names
        self._source = source
        self._symbols = side.symbols
        self.samples: dict[int, list[int]] = {ordinal: [] for ordinal in names}
        self._live = list(self._symbols)
        self._ways: list[Callable[[list[str]], bytes]] = [
            lambda live: source.module.slice(live, Skip.STUB),
            lambda live: source.module.slice(live, Skip.DECLARATION),
        ]
        # Functions that failed must stay out: one that hangs would use up the time of them all.
        if is_whole_module and len(names) == len(source.module.functions):
            self._ways.insert(
                0, lambda live: source.whole(names.values()) if len(live) == len(names) else b""
            )
        self._content = b""

    def keep(self, ordinals: Collection[int]) -> None:
        """Time only these from now on."""
        live = sorted({*list(self._symbols)[:WARMING_FUNCTIONS], *ordinals})
        if live != self._live:
            self._live, self._content = live, b""

    def sample(self) -> None:
        live = [self._symbols[ordinal] for ordinal in self._live]
        for content in filter(None, [self._content] if self._content else (way(live) for way in self._ways)):
            times = self._source.driver.time(content, len(live))
            if times.keys() >= set(live):
                self._content = content
                for ordinal in self._live:
                    self.samples[ordinal].append(times[self._symbols[ordinal]])
                return
        raise _EngineFailedError


def measure(context: JobContext, job: CheckJob) -> Timings:
    """Each side's total in the first rounds, and fresh samples of the functions that kept looking slower."""
    base, head = sides = [_Side(side, job.whole) for side in context.sides(job)]

    def play_round() -> None:
        for side in random.sample(sides, 2):
            side.sample()

    def still_slow(ordinals: Collection[int]) -> list[int]:
        return [n for n in ordinals if _looks_slower(base.samples[n], head.samples[n])]

    try:
        for _ in range(TOTAL_ROUNDS):
            play_round()
        totals = [list(map(sum, zip(*side.samples.values(), strict=True))) for side in sides]
        candidates = still_slow(job.ordinals)
        # The last ROUNDS are all on one module, and had no part in choosing it. Dropping a candidate during
        # them can only prevent an alarm, so the test at the end keeps its level.
        for finished in range(NARROWING_ROUNDS + ROUNDS):
            if not candidates:
                break
            if finished <= NARROWING_ROUNDS:
                for side in sides:
                    side.keep(candidates)
            play_round()
            candidates = still_slow(candidates)
    except _EngineFailedError:
        return Timings(unmeasured=dict.fromkeys(job.ordinals, "an engine failed when it was timed"))
    return Timings(
        totals=Samples(base_us=totals[0], head_us=totals[1]),
        findings={
            n: Samples(base_us=base.samples[n][-ROUNDS:], head_us=head.samples[n][-ROUNDS:])
            for n in candidates
        },
    )


def _looks_slower(base: Sequence[int], head: Sequence[int]) -> bool:
    if min(head) > SLOWER_BEST * min(base):
        return True
    return median(after / max(before, 1) for before, after in zip(base, head, strict=True)) > SLOWER_MEDIAN
