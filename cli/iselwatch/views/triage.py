"""Reductions, bisections and pattern reports as text."""

import sys
import time

from iselwatch.views.layout import block, heading, table, where
from iselwatch_services.text import one_line, plural
from iselwatch_services.triage.explain.patterns import Coverage, PatternChanges
from iselwatch_services.triage.models import Bisection, Reduction, State

_LOG_INTERVAL = 5
_PATTERN_LENGTH = 90


class ReductionLog:
    """Progress on stderr. It remembers the last that it saw, for an interrupt."""

    def __init__(self) -> None:
        self.latest: Reduction | None = None
        self._logged = time.monotonic()

    def __call__(self, reduction: Reduction) -> None:
        self.latest = reduction
        if time.monotonic() - self._logged < _LOG_INTERVAL:
            return
        self._logged = time.monotonic()
        detail = "waiting for a worker" if reduction.state == State.QUEUED else "checking the original"
        if case := reduction.case:
            detail = (
                f"{plural(case.ir_instructions, 'instruction')} after {plural(case.candidates, 'candidate')}"
            )
        print(f"reducing: {detail}", file=sys.stderr, flush=True)


def reduction_lines(reduction: Reduction) -> list[str]:
    lines = [f"reduction {reduction.id}: {where(reduction.module, reduction.function, reduction.target)}"]
    case = reduction.case
    if case is None:
        return lines
    finding = f"{case.outcome} [{case.signature}]: {case.summary}"
    if case.needs:
        finding = f"the code needs {case.needs}"
    elif case.growth and case.growth.bytes is not None:
        finding = f"{case.growth.base_bytes} bytes became {case.growth.bytes}"
    elif case.growth:
        finding = f"{case.growth.base_instructions} selected instructions became {case.growth.instructions}"
    lines += [
        f"  {plural(case.original_ir_instructions, 'instruction')} -> {case.ir_instructions}"
        f", after {plural(case.candidates, 'candidate')} in {case.seconds:g} s"
        + ("" if case.minimal else "; cut short, so a larger --budget may shrink it further"),
        f"  {one_line(finding)}",
        f"  cause: {one_line(case.cause)}",
    ]
    if case.script:
        lines += [f"  {one_line(line)}" for line in (case.message or "").splitlines()]
    elif reduction.base and case.signature:
        verb = "selects" if case.stage == "selection" else "compiles"
        lines.append(f"  {one_line(reduction.base.name)} still {verb} it")
    return [*lines, f"  the report to file: iselwatch bug-report {reduction.id}"]


def bisection_lines(bisection: Bisection) -> list[str]:
    rows = [
        [
            s.engine,
            s.judgement,
            s.outcome,
            s.instructions,
            s.bytes,
            "stored" if s.reused else "",
            (s.reason or "").replace("\n", "; "),
        ]
        for s in bisection.steps
    ]
    return [
        f"bisection {bisection.id}: {where(bisection.module, bisection.function, bisection.target)}",
        *table(["engine", "judged", "outcome", "instructions", "bytes", "", ""], rows, "  "),
        "",
        one_line(bisection.summary),
    ]


def coverage_lines(found: Coverage, limit: int, *, unused: bool) -> list[str]:
    share = found.used / found.total if found.total else 0
    chosen = [pattern for pattern in found.patterns if (pattern.uses == 0) == unused]
    shown = chosen if unused else chosen[:limit]
    rows = [[p.location, p.uses, p.functions, _brief(p.text)] for p in shown]
    return [
        *heading(
            one_line(f"{found.target}: {found.used} of {plural(found.total, 'pattern')} used ({share:.0%})")
        ),
        *table(["pattern", "uses", "functions", ""], rows, "  "),
        *_more(len(chosen) - len(shown)),
    ]


def change_lines(found: PatternChanges, limit: int) -> list[str]:
    rows = [
        [
            p.head_location or p.base_location,
            "new" if p.base_location is None else "gone" if p.head_location is None else "",
            p.functions,
            p.base_uses,
            p.head_uses,
            f"{p.instructions:+,}",
            _brief(p.text),
        ]
        for p in found.patterns[:limit]
    ]
    header = ["pattern", "", "functions", "base uses", "head uses", "instructions", ""]
    unexplained = f"{plural(found.unexplained, 'function')} changed with the same patterns in use"
    return [
        *heading(one_line(f"{found.target}: {plural(found.changed, 'changed function')}")),
        *(table(header, rows, "  ") if rows else []),
        *_more(len(found.patterns) - len(rows)),
        *(block(unexplained, "  ") if found.unexplained else []),
    ]


def _brief(text: str) -> str:
    first, *others = text.split("\n")
    shown = first if len(first) <= _PATTERN_LENGTH else f"{first[: _PATTERN_LENGTH - 3]}..."
    return f"{shown} (+{len(others)})" if others else shown


def _more(count: int) -> list[str]:
    return [f"  ... {count:,} more"] if count else []
