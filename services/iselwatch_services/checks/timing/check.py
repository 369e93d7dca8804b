"""Selection time, measured afresh with base and head in turn."""

from collections.abc import Sequence
from statistics import median

from pydantic import BaseModel, Field

from iselwatch_services.blocks import Code, Entry, Number, Rank, Section, Table
from iselwatch_services.checks.check import (
    AppliesTo,
    Batch,
    Check,
    CheckJob,
    CheckOutput,
    Growth,
    Limit,
    TargetFindings,
)
from iselwatch_services.checks.timing.statistics import Ratio, is_slowdown, shift, total_ratio
from iselwatch_services.queue.types import JobType
from iselwatch_services.results.functions import DiffedFunction

LISTED_SLOWDOWNS = 100


class Samples(BaseModel):
    base_us: list[int]
    head_us: list[int]


class Timings(CheckOutput[Samples]):
    """Only the functions that kept looking slower have findings."""

    totals: Samples | None = None


class Slowdown(DiffedFunction):
    base_us: int = Field(description="The median of the samples.")
    head_us: int
    ratio: Ratio


class TargetTiming(TargetFindings):
    total: Ratio | None = None
    slower: list[Slowdown] = Field([], description="The 100 worst at most.")
    slower_count: int = 0


def _summarize(timing: TargetTiming, batches: Sequence[Batch[Timings]], tests: int) -> None:
    totals = [(found.base_us, found.head_us) for batch in batches if (found := batch.output.totals)]
    slower = [
        Slowdown(
            **dict(batch.functions[ordinal]),
            base_us=round(median(samples.base_us)),
            head_us=round(median(samples.head_us)),
            ratio=ratio,
        )
        for batch in batches
        for ordinal, samples in batch.output.findings.items()
        if is_slowdown(ratio := shift(samples.base_us, samples.head_us, tests))
    ]
    timing.total = total_ratio(totals) if totals else None
    timing.slower_count = len(slower)
    timing.slower = sorted(slower, key=lambda slowdown: -slowdown.ratio.low)[:LISTED_SLOWDOWNS]


def _section(timings: Sequence[TargetTiming]) -> Section:
    rows = [(Code(t.target), t.functions, Number(str(t.total or "-")), t.slower_count) for t in timings]
    slower = [
        Entry((slow, f": {slow.ratio}, {slow.base_us:,} -> {slow.head_us:,} us"), diff=slow.diff)
        for timing in timings
        for slow in timing.slower[:10]
    ]
    table = Table(["target", "functions", "total", "surely slower"], rows)
    return Section("Selection time, head over base, measured in turn", [table, *slower], rank=Rank.HIGH)


TIMING = Check(
    name="timing",
    help="Time base and head in turn, and report what is surely slower.",
    applies_to=AppliesTo.ALL,
    job=JobType("time", CheckJob, Timings, "iselwatch_workers.checks.timing:measure"),
    key="timings",
    summary=TargetTiming,
    summarize=_summarize,
    limits={
        "time_percent": Limit(
            "Of one target's total, at the low end of its interval.",
            lambda timing: [Growth(timing.total.low)] if timing.total else [],
        ),
        "function_time_percent": Limit(
            "Of any one function, likewise.",
            lambda timing: [Growth(slow.ratio.low, slow) for slow in timing.slower],
        ),
    },
    section=_section,
    worst=lambda timing: timing.slower,
    is_repeatable=False,  # times belong to one machine and one moment
)
