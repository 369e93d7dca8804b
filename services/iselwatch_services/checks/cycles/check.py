"""What llvm-mca makes of each changed function, with loops weighted."""

from collections.abc import Sequence

from pydantic import Field

from iselwatch_services.blocks import Code, Entry, Number, Rank, Section, Table, Text
from iselwatch_services.checks.check import (
    AppliesTo,
    Batch,
    Check,
    CheckJob,
    CheckOutput,
    Figures,
    Growth,
    Limit,
    TargetFindings,
)
from iselwatch_services.queue.types import JobType
from iselwatch_services.results.functions import DiffedFunction

LISTED = 100
_NOISE = 1.05  # less than this says more about the model than about the code


class Estimates(CheckOutput[Figures]):
    cpu: str = ""


class CycleChange(DiffedFunction):
    base_cycles: float
    head_cycles: float


class TargetCycles(TargetFindings):
    """Over the functions whose code differs."""

    cpus: list[str] = Field([], description="Whose scheduling models were used.")
    base_cycles: float = 0
    head_cycles: float = 0
    slower: int = Field(0, description="By more than 5%.")
    faster: int = 0
    most_slowed: list[CycleChange] = Field([], description="By their ratio; 100 at most.")


def _ratio(change: CycleChange | TargetCycles) -> float:
    return change.head_cycles / max(change.base_cycles, 0.1)


def _summarize(summary: TargetCycles, batches: Sequence[Batch[Estimates]], tests: int) -> None:
    changes = [
        CycleChange(**dict(batch.functions[ordinal]), base_cycles=found.base, head_cycles=found.head)
        for batch in batches
        for ordinal, found in batch.output.findings.items()
    ]
    slower = sorted((each for each in changes if _ratio(each) > _NOISE), key=_ratio, reverse=True)
    summary.cpus = sorted({batch.output.cpu for batch in batches if batch.output.findings})
    summary.base_cycles = round(sum(each.base_cycles for each in changes), 1)
    summary.head_cycles = round(sum(each.head_cycles for each in changes), 1)
    summary.slower, summary.most_slowed = len(slower), slower[:LISTED]
    summary.faster = sum(_ratio(each) < 1 / _NOISE for each in changes)


def _section(summaries: Sequence[TargetCycles]) -> Section:
    rows: list[Sequence[Text]] = [
        (
            *(Code(each.target), Code(" ".join(each.cpus)), each.functions),
            *(Number.growth(_ratio(each) - 1, "+.2%"), each.slower, each.faster),
        )
        for each in summaries
        if each.functions
    ]
    slowed = sorted((each for found in summaries for each in found.most_slowed), key=_ratio, reverse=True)
    entries = [
        Entry((each, f": {each.base_cycles:,.1f} to {each.head_cycles:,.1f} cycles"), diff=each.diff)
        for each in slowed
    ]
    table = Table(["target", "model", "functions", "change", "slower", "faster"], rows)
    title = f"Slower, by llvm-mca's estimate of cycles: {sum(each.slower for each in summaries):,}"
    return Section(
        title, [*entries[:1], table, *entries[1:]], rank=Rank.HIGH, more="iselwatch changes {} --sort cycles"
    )


CYCLES = Check(
    name="cycles",
    help="Estimate the cycles of each changed function with llvm-mca, weighting loops.",
    applies_to=AppliesTo.CHANGED,
    job=JobType("cycles", CheckJob, Estimates, "iselwatch_workers.checks.cycles:estimate"),
    key="cycles",
    summary=TargetCycles,
    summarize=_summarize,
    limits={
        "cycles_percent": Limit(
            "Of one target's changed functions together, as llvm-mca estimates them.",
            lambda found: [Growth(_ratio(found))],
        ),
        "function_cycles_percent": Limit(
            "Of any one function, likewise; a growth of up to 5% is taken for noise.",
            lambda found: [Growth(_ratio(each), each) for each in found.most_slowed],
        ),
    },
    section=_section,
    has_figures=True,
    worst=lambda found: found.most_slowed,
)
