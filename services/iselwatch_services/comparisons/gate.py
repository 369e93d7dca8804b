"""Holding a report against a policy."""

from collections.abc import Iterator

from iselwatch_services.comparisons.models import Breach, Gate, Report
from iselwatch_services.comparisons.policy import Limits, Policy
from iselwatch_services.comparisons.verdict import decide


def judge(report: Report, policy: Policy) -> Report:
    """The report with its gate and its verdict. An excused failure still counts as a new failure."""
    known = {entry.signature: entry for entry in policy.known_failure}
    new_failures = [
        group.model_copy(update={"known": known.get(group.signature)}) for group in report.new_failures
    ]
    head_totals = [target.totals for target in report.head.targets if target.totals]
    occurring = {signature for totals in head_totals for signature in totals.signatures}
    gate = Gate(
        excused=sum(group.count for group in new_failures if group.known),
        no_longer_occurring=[entry for entry in policy.known_failure if entry.signature not in occurring],
        breaches=[breach for breach in _growths(report, policy.limits) if breach.percent > breach.allowed],
        unchecked=list(_unchecked(report, policy.limits)),
    )
    lost = any(
        target.totals.lost for run in (report.base, report.head) for target in run.targets if target.totals
    )
    verdict = decide(
        report.counts,
        anything_lost=lost or bool(gate.unchecked),
        excused=gate.excused,
        breached=bool(gate.breaches),
    )
    unknown_first = sorted(new_failures, key=lambda group: group.known is not None)
    return report.model_copy(update={"verdict": verdict, "gate": gate, "new_failures": unknown_first})


def _growths(report: Report, limits: Limits) -> Iterator[Breach]:
    """How much everything grew that has a limit."""

    def growth(
        limit: str, target: str, ratio: float, module: str | None = None, function: str | None = None
    ) -> Iterator[Breach]:
        if (allowed := getattr(limits, limit)) is not None:
            percent = round(100 * (ratio - 1), 6)
            yield Breach(
                limit=limit, allowed=allowed, percent=percent, target=target, module=module, function=function
            )

    for target in report.targets:
        yield from growth(
            "instructions_percent", target.target, target.head_instructions / max(1, target.base_instructions)
        )
        if worst := target.steepest_growth:
            ratio = worst.head_instructions / max(1, worst.base_instructions)
            yield from growth(
                "function_instructions_percent", target.target, ratio, worst.module, worst.function
            )
    for size in report.sizes:
        yield from growth("bytes_percent", size.target, size.head_bytes / max(1, size.base_bytes))
    for timing in report.timings:
        if timing.total:
            yield from growth("time_percent", timing.target, timing.total.low)
        for slower in timing.slower:
            yield from growth(
                "function_time_percent", timing.target, slower.ratio.low, slower.module, slower.function
            )


def _unchecked(report: Report, limits: Limits) -> Iterator[str]:
    if limits.bytes_percent is not None and any(size.unmeasured for size in report.sizes):
        yield "bytes_percent"
    for limit in ("time_percent", "function_time_percent"):
        if getattr(limits, limit) is not None and any(timing.unmeasured for timing in report.timings):
            yield limit
