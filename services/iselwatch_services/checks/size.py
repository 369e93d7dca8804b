"""The bytes of the changed functions' object code."""

from collections.abc import Sequence

from iselwatch_services.blocks import Code, Number, Paragraph, Section, Table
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
from iselwatch_services.queue.types import JobType
from iselwatch_services.results.functions import FunctionRef


class Sizes(CheckOutput[tuple[int, int]]):
    pass


class SizeChange(FunctionRef):
    base_bytes: int
    head_bytes: int


class TargetSize(TargetFindings):
    base_bytes: int = 0
    head_bytes: int = 0
    grew: int = 0
    shrank: int = 0
    most_grown: list[SizeChange] = []


def _summarize(size: TargetSize, batches: Sequence[Batch[Sizes]], _everything: int) -> None:
    changes = [
        SizeChange(**dict(batch.functions[ordinal]), base_bytes=before, head_bytes=after)
        for batch in batches
        for ordinal, (before, after) in batch.output.findings.items()
    ]
    grown = [change for change in changes if change.head_bytes > change.base_bytes]
    size.base_bytes, size.head_bytes = sum(c.base_bytes for c in changes), sum(c.head_bytes for c in changes)
    size.grew, size.shrank = len(grown), sum(c.head_bytes < c.base_bytes for c in changes)
    size.most_grown = sorted(grown, key=lambda change: change.base_bytes - change.head_bytes)[:10]


def _section(sizes: Sequence[TargetSize]) -> Section:
    rows = [
        (
            Code(s.target),
            s.functions,
            s.base_bytes,
            s.head_bytes,
            Number.growth(s.head_bytes - s.base_bytes),
            s.grew,
            s.shrank,
        )
        for s in sizes
    ]
    grown = [
        Paragraph(("most grown: ", change, ": ", change.base_bytes, " -> ", change.head_bytes))
        for size in sizes
        for change in size.most_grown[:3]
    ]
    table = Table(["target", "functions", "base", "head", "change", "grew", "shrank"], rows)
    return Section("Object code of the changed functions, in bytes", [table, *grown])


SIZE = Check(
    name="size",
    help="Finish the changed functions and report their bytes.",
    applies_to=AppliesTo.CHANGED,
    job=JobType("size", CheckJob, Sizes, "iselwatch_workers.checks.size:measure"),
    key="sizes",
    summary=TargetSize,
    summarize=_summarize,
    limits={
        "bytes_percent": Limit(
            "Of one target's changed functions together.",
            lambda s: [Growth(s.head_bytes / max(1, s.base_bytes))],
        )
    },
    section=_section,
)
