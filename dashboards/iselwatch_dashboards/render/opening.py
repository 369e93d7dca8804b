"""How a report opens: the verdict, what it covers, what to do, and the counts."""

from collections.abc import Iterator, Sequence
from typing import Literal

from iselwatch_dashboards.render.code import figures_of, most_grown
from iselwatch_dashboards.render.units import run_lines_paragraph, shown_targets
from iselwatch_dashboards.templating import url
from iselwatch_services.blocks import Block, Case, Code, Figure, Number, Paragraph, Quote, Table, Text
from iselwatch_services.checks.catalog import CHECKS
from iselwatch_services.checks.execute.check import EXECUTE, TargetExecution
from iselwatch_services.comparisons.models import Report
from iselwatch_services.comparisons.sizes import UNFINISHED
from iselwatch_services.comparisons.verdict import Change, Counts, Gap, Verdict
from iselwatch_services.results.outcomes import Stage
from iselwatch_services.text import one_line, plural

_GAPS = {
    Gap.LOST: "lost by our own infrastructure",
    Gap.FLAKY: "flaky",
    Gap.UNREADABLE: "unreadable by both engines",
    Gap.UNREADABLE_BY_BASE: "unreadable by base",
    Gap.ONE_SIDED: "in only one of the runs",
}
_TONES: dict[str, Literal["good", "bad"]] = {Change.NEW_FAILURE: "bad", Change.FIXED: "good"}


def opening_blocks(report: Report, listed: int) -> Iterator[Block]:
    yield from _advice(report)
    for each in most_grown(report)[:1]:
        yield Paragraph(("Grew most: ", each, f": {figures_of(each)}"))
    yield from _coverage(report)
    yield from _counts(report, listed)


def scope_of(report: Report) -> str:
    """What was not looked at, or could not be decided."""
    executions: Sequence[TargetExecution] = getattr(report, EXECUTE.key)
    causes = dict.fromkeys(reason for each in executions for reason in each.unmeasured)
    unfinished = sum(size.unmeasured.get(UNFINISHED, 0) for size in report.sizes)
    skipped, doubts = report.execution.not_executed, sum(each.doubt_count for each in executions)
    notes = {
        "selection only": Stage.FINISH not in report.stages,
        "selection and finish only": report.stages[-1] == Stage.FINISH,
        f"{report.only_in_head.failing:,} failing that only head has": report.only_in_head.failing,
        f"{unfinished:,} not finished": unfinished,
        f"{doubts:,} with different outputs and no reference": doubts,
        f"{skipped:,} not executed{': ' * bool(causes)}{'; '.join(list(causes)[:3])}": skipped and executions,
    }
    said = "; ".join(note for note, holds in notes.items() if holds)
    return f" ({one_line(said)})" if said else ""


def _advice(report: Report) -> Iterator[Block]:
    if accepted := report.gate.accepted:
        when = f" on {accepted.at:%Y-%m-%d %H:%M} UTC, in comparison {accepted.comparison}: "
        yield Paragraph(("Accepted by ", Quote(accepted.by), when, Quote(accepted.reason)))
    if undone := report.gate.withdrawn:
        yield Paragraph(
            ("An acceptance was withdrawn by ", Quote(undone.by), f" on {undone.at:%Y-%m-%d %H:%M} UTC")
        )
    failing = [group for group in report.new_failures if not group.is_excused]
    failing.sort(key=lambda group: group.stage != Stage.EXECUTION)
    if report.verdict == Verdict.FAIL:
        for first in failing[:1]:
            narrowed = " --function GLOB" * first.vague
            mute = f"iselwatch signature set {first.signature} --mute-until DATE --reason TEXT{narrowed}"
            yield Paragraph(
                (
                    "To mend it: the commands below show each fault, and ",
                    Code("iselwatch reduce"),
                    " makes a bug report of one.",
                )
            )
            yield Paragraph(("If it must wait: ", Code(mute)))
        yield Paragraph(("If it is intended: ", Code(f"iselwatch accept {report.comparison} --reason TEXT")))
    for run in (report.base, report.head) if Gap.LOST in report.not_compared else ():
        if any("lost" in (t.outcomes or {}) | (t.late_failures or {}) for t in run.targets):
            yield Paragraph(("To get what was lost: ", Code(f"iselwatch retry {run.id}")))


def _coverage(report: Report) -> Iterator[Block]:
    counts, corpus = report.counts, report.head.corpus
    gaps = ", ".join(f"{count:,} {_GAPS[gap]}" for gap, count in report.not_compared.items())
    unmeasured = [
        f"; {check.name} not measured for {count:,}"
        for check in CHECKS
        if (count := sum(sum(each.unmeasured.values()) for each in getattr(report, check.key)))
    ]
    compared = f"Compared {counts.compared:,} of {counts.total:,} (functions x targets)"
    yield Paragraph(
        (f"{compared}; {counts.not_compared:,} not compared", f": {gaps}" * bool(gaps), *unmeasured)
    )
    runs = f"comparison {report.comparison} of runs {report.base.id} and {report.head.id}"
    copies = f"; {report.repeats:,} further copies of inline functions are not weighed" * bool(report.repeats)
    about = f" v{corpus.version}, {plural(corpus.module_count, 'module')}; {runs}{copies}"
    yield Paragraph(("Corpus ", Code(corpus.name), about))
    if (old := report.base.corpus).digest != corpus.digest:
        paired = f" v{old.version}, {plural(old.module_count, 'module')}; paired by path and name"
        yield Paragraph(("Base's corpus ", Code(old.name), paired))
    if report.head.run_lines:
        yield run_lines_paragraph(report.head.run_lines)
    yield Paragraph(f"Stages: {', '.join(report.stages)}")
    if report.gate.policy:
        yield Paragraph(("Policy: ", Quote(report.gate.policy)))


def _counts(report: Report, listed: int) -> Iterator[Block]:
    def row(target: str | None, counts: Counts) -> list[Text]:
        address = f"/comparisons/{report.comparison}/changes"
        numbers = [
            Number(f"{count:,}", _TONES.get(kind), url(address, change=kind, target=target))
            if count
            else Number("0", "muted")
            for kind, count in counts
        ]
        return ["all" if target is None else Code(target), Figure(list(counts)), *numbers]

    targets, shown = report.targets, shown_targets(report, listed)
    rows = [row(t.target, t.counts) for t in sorted(shown, key=lambda t: not t.counts.new_failure)]
    header = ["target", "shares", *(name.replace("_", " ") for name in Counts.model_fields)]
    yield Table(header, rows + [row(None, report.counts)] * (len(targets) > 1))
    if rest := len(targets) - len(shown):
        yield Paragraph(f"And {plural(rest, 'more target')}, in the sums and in the JSON.")
    for t in targets:
        details = ", ".join(f"{count} {name.replace('_', ' ')}" for name, count in t.counts)
        mark: Literal["skipped"] | None = None if t.counts.compared else "skipped"
        yield Case(t.target, t.target, "compared", mark, "nothing was compared", details)
