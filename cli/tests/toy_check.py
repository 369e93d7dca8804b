"""iselwatch with one more check, as an outsider would add it: the growth of each function's MIR as text."""

from iselwatch_services.blocks import Code, Section, Table
from iselwatch_services.checks.catalog import CHECKS
from iselwatch_services.checks.check import (
    AppliesTo,
    Check,
    CheckJob,
    CheckOutput,
    Growth,
    Limit,
    TargetFindings,
)
from iselwatch_services.queue.types import JobType


class Lengths(CheckOutput[list[int]]):
    pass


class TargetLength(TargetFindings):
    base_length: int = 0
    head_length: int = 0


def measure(context, job):
    names = context.names(job.module, job.ordinals)
    sides = [
        driver.select(context.source(job.module, driver).whole(names.values()), watched=False).selected
        for driver in context.drivers(job)
    ]
    return Lengths(findings={n: [len(side[name].listing.mir) for side in sides] for n, name in names.items()})


def summarize(summary, batches, _everything):
    for batch in batches:
        for before, after in batch.output.findings.values():
            summary.base_length += before
            summary.head_length += after


def section(summaries):
    rows = [(Code(each.target), each.base_length, each.head_length) for each in summaries]
    return Section("Letters of MIR", [Table(["target", "base", "head"], rows)])


CHECKS.append(
    Check(
        name="length",
        help="Count the letters of MIR.",
        applies_to=AppliesTo.CHANGED,
        job=JobType("length", CheckJob, Lengths, "__main__:measure"),
        key="lengths",
        summary=TargetLength,
        summarize=summarize,
        limits={"length_percent": Limit("Of a target.", lambda s: [Growth(s.head_length / s.base_length)])},
        section=section,
    )
)

if __name__ == "__main__":
    from iselwatch.main import main

    main()
