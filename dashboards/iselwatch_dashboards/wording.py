"""How every format words a comparison."""

from collections.abc import Sequence

from iselwatch_services.comparisons.models import ChangeGroup, Report, TargetComparison
from iselwatch_services.comparisons.verdict import Gap, Verdict
from iselwatch_services.runs.models import Run
from iselwatch_services.runs.summary import FunctionRef
from iselwatch_services.text import plural

SUSPECT = "only by calling an llvm.* intrinsic like any function"
_GAPS = {
    Gap.LOST: "lost by our own infrastructure",
    Gap.FLAKY: "flaky",
    Gap.UNREADABLE: "unreadable by both engines",
    Gap.ONE_SIDED: "in only one of the runs",
}


def headline(report: Report) -> str:
    counts = report.counts
    if report.verdict == Verdict.UNDETERMINED:
        return "No verdict: " + ("some results were lost" if counts.compared else "nothing could be compared")
    found = plural(counts.new_failure, "new failure") if counts.new_failure else "no new failures"
    return f"{'Pass' if report.verdict == Verdict.PASS else 'Fail'}: {found}"


def coverage(report: Report) -> str:
    counts = report.counts
    gaps = ", ".join(f"{count:,} {_GAPS[gap]}" for gap, count in report.not_compared.items())
    left_out = f" Not compared: {gaps}." if gaps else ""
    return f"Compared {counts.compared:,} of {counts.total:,} results (functions times targets).{left_out}"


def engine_version(run: Run) -> str:
    return f"{'version' if run.engine.kind == 'builtin' else 'LLVM'} {run.engine.version}"


def place(function: FunctionRef) -> str:
    return function.module if function.function is None else f"{function.module} @{function.function}"


def growth(target: TargetComparison) -> float:
    return target.head_instructions / target.base_instructions - 1 if target.base_instructions else 0


def opcode_change(group: ChangeGroup) -> str:
    sides = (("fewer", group.removed), ("more", group.added))
    parts = [f"{verb} {some(opcodes)}" for verb, opcodes in sides if opcodes]
    return "; ".join(parts) or "the same opcodes, with other operands or in another order"


def some(items: Sequence[str], shown: int = 6) -> str:
    return " ".join(items[:shown]) + (f" and {plural(len(items) - shown, 'other')}" if items[shown:] else "")
