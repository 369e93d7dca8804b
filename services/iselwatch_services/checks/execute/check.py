"""Running both builds of a function, to find wrong code."""

from collections import Counter
from collections.abc import Iterator, Sequence

from pydantic import BaseModel, Field

from iselwatch_services.blocks import Block, Code, Entry, Number, Paragraph, Quote, Section, Table, Text
from iselwatch_services.checks.check import AppliesTo, Batch, Check, CheckJob, TargetFindings
from iselwatch_services.checks.execute.findings import ExecutionOutcome, Executions, Witness
from iselwatch_services.queue.types import JobType
from iselwatch_services.results.functions import FunctionRef
from iselwatch_services.text import plural

LISTED_DOUBTS = 20
_SHOWN_DOUBTS, _SHOWN_REASONS, _SHOWN_TARGETS = 5, 8, 40


class Doubt(FunctionRef):
    """Builds that differ where the reference cannot say which is right."""

    reason: str
    witness: Witness


class ExecutionCounts(BaseModel):
    agrees: int = 0
    miscompile: int = 0
    abi_change: int = 0
    inconclusive: int = 0
    not_executed: int = 0


class TargetExecution(ExecutionCounts, TargetFindings):
    blocks: int = Field(0, description="Of a third of the functions that agree.")
    blocks_run: int = Field(0, description="At least: only a sample of the inputs is followed.")
    reasons: dict[str, int] = Field({}, description="Why functions are inconclusive or were not executed.")
    doubts: list[Doubt] = Field([], description="The first 20 at most.")
    doubt_count: int = 0


def _summarize(summary: TargetExecution, batches: Sequence[Batch[Executions]], tests: int) -> None:
    found = [(batch.functions[n], each) for batch in batches for n, each in batch.output.findings.items()]
    for outcome, count in Counter(each.outcome for _, each in found).items():
        setattr(summary, outcome.name.lower(), count)
    agreeing = [each for _, each in found if each.outcome == ExecutionOutcome.AGREES]
    summary.blocks = sum(each.blocks for each in agreeing)
    summary.blocks_run = sum(each.blocks_run for each in agreeing)
    undecided = [(function, each) for function, each in found if each.reason and not each.wrong]
    summary.reasons = dict(Counter(str(each.reason) for _, each in undecided).most_common())
    doubts = [
        Doubt(**dict(function), reason=str(each.reason), witness=each.witness)
        for function, each in undecided
        if each.witness
    ]
    summary.doubts, summary.doubt_count = doubts[:LISTED_DOUBTS], len(doubts)


def count_executions(summaries: Sequence[TargetExecution], planned: int) -> ExecutionCounts:
    """Whatever has no other outcome was not executed."""
    names = [name for name in ExecutionCounts.model_fields if name != "not_executed"]
    counts = {name: sum(getattr(each, name) for each in summaries) for name in names}
    return ExecutionCounts(**counts, not_executed=planned - sum(counts.values()))


def _section(summaries: Sequence[TargetExecution]) -> Section:
    shown = summaries
    if len(shown) > _SHOWN_TARGETS:
        ranked = sorted(shown, key=lambda each: (-each.miscompile - each.abi_change, -each.functions))
        shown = ranked[: _SHOWN_TARGETS // 2]
    rows: list[Sequence[Text]] = [
        (
            Code(each.target),
            each.agrees,
            *(Number(f"{n:,}", "bad" if n else "muted") for n in (each.miscompile, each.abi_change)),
            *(each.inconclusive, each.not_executed),
            Number(f"{each.blocks_run / each.blocks:.0%}" if each.blocks else "-"),
        )
        for each in shown
    ]
    table = Table(["target", *ExecutionOutcome, "blocks run"], rows)
    rest = [Paragraph(f"And {len(summaries) - len(shown):,} more targets in the JSON.")] * (
        shown != summaries
    )
    return Section("Execution", [table, *rest], more="iselwatch changes {} --differs code")


def _doubts(summaries: Sequence[TargetExecution]) -> Iterator[Block]:
    if count := sum(each.doubt_count for each in summaries):
        yield Paragraph(
            f"The builds of {plural(count, 'function')} differ, and it is not known which is right."
        )
    entries = [
        Entry((doubt, ": ", Quote(doubt.reason)), [(label, Code(text)) for label, _, text in parts])
        for each in summaries
        for doubt in each.doubts
        for parts in [(line.partition(": ") for line in doubt.witness.lines)]
    ]
    yield from entries[:1]
    for reason, count in sum((Counter(each.reasons) for each in summaries), Counter[str]()).most_common(
        _SHOWN_REASONS
    ):
        yield Paragraph((count, " undecided by execution: ", Quote(reason)))
    yield from entries[1:_SHOWN_DOUBTS]


EXECUTE = Check(
    name="execute",
    help="Run both builds of each function whose code differs, and report wrong code.",
    applies_to=AppliesTo.NEW_CODE,
    job=JobType("execute", CheckJob, Executions, "iselwatch_workers.checks.execute.job:execute"),
    key="executions",
    summary=TargetExecution,
    summarize=_summarize,
    limits={},
    section=_section,
    doubts=_doubts,
    line_key="execution",
    is_default=True,
)
