"""Holding a report against a policy."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from iselwatch_services.checks.check import Check, Growth
from iselwatch_services.comparisons.models import Breach, Gate, Report
from iselwatch_services.comparisons.pairs import change_of
from iselwatch_services.comparisons.policy import Limits, Policy
from iselwatch_services.comparisons.sizes import UNFINISHED
from iselwatch_services.comparisons.tallies import Leaders
from iselwatch_services.comparisons.verdict import Change, Gap, Verdict, decide
from iselwatch_services.results.functions import FunctionRef
from iselwatch_services.results.outcomes import Stage

LISTED_BREACHES = 1000


class FunctionLimits:
    """It is given each pair that differs, and keeps those past a limit on one function's size."""

    def __init__(self, limits: Limits) -> None:
        allowed = {name: getattr(limits, f"function_{name}_percent") for name in ("instructions", "bytes")}
        self._limits = [
            (name, it, Leaders(LISTED_BREACHES)) for name, it in allowed.items() if it is not None
        ]

    def add(self, row: Any) -> None:
        for name, allowed, past in self._limits:
            if (percent := _grown(row, name)) > allowed:
                past.add(row, percent)

    def gate(self, ref: Callable[[Any], FunctionRef]) -> Gate:
        breaches = [
            Breach(
                **dict(ref(row)), limit=f"function_{name}_percent", allowed=allowed, percent=_grown(row, name)
            )
            for name, allowed, past in self._limits
            for row in past.rows()
        ]
        found = sum(past.count for *_, past in self._limits)
        return Gate(breaches=breaches, unlisted_breaches=found - len(breaches))


def _grown(row: Any, figure: str) -> float:
    before, after = getattr(row, f"base_{figure}"), getattr(row, f"head_{figure}")
    is_judged = None not in (before, after) and (figure == "bytes" or change_of(row) == Change.CHANGED)
    return _percent(after / max(1, before)) if is_judged else 0


def _percent(ratio: float) -> float:
    return round(100 * (ratio - 1), 6)


def judge(
    report: Report,
    policy: Policy,
    checks: Sequence[Check[Any, Any]],
    also_occurring: set[str],
    *,
    lost_checks: bool,
) -> None:
    """Fill in the gate and the verdict. An excused failure still counts as a new failure."""
    gate, limits = report.gate, policy.limits
    occurring = {key for target in report.head.targets if target.totals for key in target.totals.signatures}
    occurring |= {group.signature for group in report.new_failures} | also_occurring
    gate.excused = sum(group.count for group in report.new_failures if group.is_excused)
    gate.no_longer_occurring = [entry for entry in policy.known_failure if entry.signature not in occurring]
    gate.breaches[:0] = _breaches(report, limits, checks)
    gate.unchecked = list(_unchecked_in_code(report, policy)) + [
        key
        for check in checks
        for key in check.limits
        if getattr(limits, key) is not None and any(found.unmeasured for found in getattr(report, check.key))
    ]
    lost = any(t.totals.lost for run in (report.base, report.head) for t in run.targets if t.totals)
    unread = Gap.UNREADABLE_BY_BASE in report.not_compared and limits.unreadable_percent is None
    doubts = {
        "base cannot read modules that head can": unread,
        "some results were lost": lost or lost_checks,
        "a limit could not be checked": gate.unchecked,
        "nothing could be compared": not report.counts.compared,
    }
    gate.doubts = [doubt for doubt, holds in doubts.items() if holds]
    report.verdict = verdict_of(report)


def verdict_of(report: Report) -> Verdict:
    gate, counts = report.gate, report.counts
    if gate.accepted:
        return decide(counts, in_doubt=bool(gate.doubts), excused=counts.new_failure)
    calls = [each for each in report.new_symbols if each.forbidden]
    breached = bool(gate.breaches or report.unmet_expectations or calls)
    return decide(counts, in_doubt=bool(gate.doubts), excused=gate.excused, breached=breached)


def _unchecked_in_code(report: Report, policy: Policy) -> Iterator[str]:
    is_finished, limits = Stage.FINISH in report.stages, policy.limits
    if policy.forbidden_calls and (not is_finished or any(UNFINISHED in s.unmeasured for s in report.sizes)):
        yield "forbidden_calls"
    if not is_finished or any(size.unmeasured for size in report.sizes):
        yield from (
            key for key in ("bytes_percent", "function_bytes_percent") if getattr(limits, key) is not None
        )
    has_frames = is_finished and all(s.head_frame_bytes is not None or not s.functions for s in report.sizes)
    if limits.frame_bytes_percent is not None and not has_frames:
        yield "frame_bytes_percent"


def _breaches(report: Report, limits: Limits, checks: Sequence[Check[Any, Any]]) -> Iterator[Breach]:
    for key, target, (ratio, place) in _growths(report, checks):
        allowed, percent = getattr(limits, key), _percent(ratio)
        if allowed is not None and percent > allowed:
            names = dict(place) if place else {"module": None, "function": None}
            yield Breach(**names | {"target": target}, limit=key, allowed=allowed, percent=percent)


def _growths(report: Report, checks: Sequence[Check[Any, Any]]) -> Iterator[tuple[str, str, Growth]]:
    """Each figure that can have a limit, with the limit's key and the target."""
    unread = sum(report.not_compared.get(gap, 0) for gap in (Gap.UNREADABLE, Gap.UNREADABLE_BY_BASE))
    yield "unreadable_percent", "all", Growth(1 + unread / max(1, report.counts.total))
    for t in report.targets:
        before = t.base_instructions + t.base_only_instructions
        yield (
            "instructions_percent",
            t.target,
            Growth((t.head_instructions + t.head_only_instructions) / max(1, before)),
        )
    for s in report.sizes:
        before = s.base_bytes + s.base_only_bytes
        yield "bytes_percent", s.target, Growth((s.head_bytes + s.head_only_bytes) / max(1, before))
        yield (
            "frame_bytes_percent",
            s.target,
            Growth((s.head_frame_bytes or 0) / max(1, s.base_frame_bytes or 0)),
        )
    for check in checks:
        for key, limit in check.limits.items():
            for found in getattr(report, check.key):
                yield from ((key, found.target, growth) for growth in limit.growths(found))
