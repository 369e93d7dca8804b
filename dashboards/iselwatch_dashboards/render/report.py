"""A comparison's report as blocks, the most urgent first."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal

from iselwatch_dashboards.render.code import change_sections, size_sections, symbol_sections
from iselwatch_dashboards.render.document import Document, plain
from iselwatch_dashboards.render.failures import (
    SUSPECT,
    failure_blocks,
    failure_cases,
    failure_section,
    summary_of,
)
from iselwatch_dashboards.render.units import (
    one_sided_sections,
    run_lines_paragraph,
    shown_targets,
    unmet_sections,
    unused_sections,
)
from iselwatch_dashboards.templating import url
from iselwatch_services.blocks import (
    Block,
    Case,
    Code,
    Entry,
    Figure,
    Number,
    Paragraph,
    Quote,
    Section,
    Table,
    Text,
)
from iselwatch_services.checks.catalog import CHECKS
from iselwatch_services.checks.check import TargetFindings
from iselwatch_services.checks.execute.check import EXECUTE, TargetExecution
from iselwatch_services.comparisons.models import (
    Breach,
    MarkedFunction,
    PairGroup,
    Report,
)
from iselwatch_services.comparisons.sizes import UNFINISHED
from iselwatch_services.comparisons.verdict import Change, Counts, Gap, Verdict
from iselwatch_services.results.functions import FunctionRef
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


def report_document(report: Report, listed: int) -> Document:
    """No list has more than `listed` entries."""
    base, head = report.base.engine, report.head.engine
    was, now = ((Code(engine.name), " (", Quote(engine.release), ")") for engine in (base, head))
    subject = ("from ", *was, " to ", *now)
    blocks = list(_Blocks(report, listed))
    return Document(
        report.verdict, _finding(report) + _scope(report), subject, blocks, (base.name, head.name)
    )


def _finding(report: Report) -> str:
    gate = report.gate
    if report.verdict == Verdict.UNDETERMINED:
        return "; ".join(gate.doubts) or "not all could be compared"
    found = plural(report.counts.new_failure, "new failure")
    found += f" ({gate.excused:,} known)" * bool(gate.excused)
    unmet = len(report.unmet_expectations)
    found += f", {plural(unmet, 'RUN line')} no longer failing as expected" * bool(unmet)
    limits = {breach.limit for breach in gate.breaches}
    found += f", {plural(len(limits), 'limit')} exceeded" * bool(limits)
    calls = {each.symbol for each in report.new_symbols if each.forbidden}
    return found + f", {plural(len(calls), 'forbidden call')}" * bool(calls)


def _scope(report: Report) -> str:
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


class _Blocks:
    def __init__(self, report: Report, listed: int) -> None:
        self.report, self.listed = report, listed
        self.see = f"iselwatch changes {report.comparison}"
        self.checked = [
            (check, found)
            for check in CHECKS
            for found in [getattr(report, check.key)]
            if any(each.functions or each.unmeasured for each in found)
        ]

    def __iter__(self) -> Iterator[Block]:
        report = self.report
        yield from self._coverage()
        yield from self._counts()
        yield from self._gate()
        unexcused = [group for group in report.new_failures if not (group.known or group.expected)]
        known = [group for group in report.new_failures if group.known]
        flaky = report.flaky if Gap.FLAKY in report.not_compared else []
        yield from self._failures("New failures", unexcused, Change.NEW_FAILURE, "new", "failure")
        yield from unmet_sections(report, self.listed)
        yield from symbol_sections(report, self.listed, forbidden=True)
        sections = [
            replace(section, blocks=[*section.blocks, *self._unmeasured(found)])
            for check, found in self.checked
            for section in [check.section(found)]
        ]
        yield from (section for section in sections if section.is_urgent)
        yield from self._failures(
            "New, but known to the policy", known, Change.NEW_FAILURE, "known", "skipped"
        )
        expected = [group for group in report.new_failures if group.expected and not group.known]
        yield from self._failures(
            "New, but expected by the RUN line", expected, Change.NEW_FAILURE, "expected", "skipped"
        )
        yield from one_sided_sections(report, self.listed)
        yield from self._failures("Flaky, so not compared", flaky, Change.NOT_COMPARED, "flaky", "skipped")
        yield from self._failures(
            "Unreadable, so not compared", report.unreadable, Change.NOT_COMPARED, "unreadable", "skipped"
        )
        yield from self._failures("Fixed", report.fixes, Change.FIXED, "fixed", None)
        yield from self._kind_changes()
        yield from symbol_sections(report, self.listed, forbidden=False)
        yield from size_sections(report, self.listed)
        yield from (section for section in sections if not section.is_urgent)
        yield from change_sections(report, self.listed)
        yield from self._marked("Left by GlobalISel to SelectionDAG", report.fallbacks, report.fallback_count)
        yield from self._marked(f"Calling {SUSPECT}", report.suspects, report.suspect_count)
        yield from unused_sections(report.head.run_lines, self.listed)
        if warnings := [Paragraph(Quote(warning)) for warning in report.warnings]:
            yield Section(f"Warnings: {len(warnings):,}", self._some(warnings))
        if report.counts.total > report.counts.unchanged:
            yield Section(
                "Every function that differs", [Paragraph(Code(f"{self.see} [--change KIND] [--diff]"))]
            )

    def _coverage(self) -> Iterator[Block]:
        report, counts, corpus = self.report, self.report.counts, self.report.head.corpus
        gaps = ", ".join(f"{count:,} {_GAPS[gap]}" for gap, count in report.not_compared.items())
        unmeasured = [
            f"; {check.name} not measured for {count:,}"
            for check, found in self.checked
            if (count := sum(sum(each.unmeasured.values()) for each in found))
        ]
        compared = f"Compared {counts.compared:,} of {counts.total:,} (functions x targets)"
        yield Paragraph(
            (f"{compared}; {counts.not_compared:,} not compared", f": {gaps}" * bool(gaps), *unmeasured)
        )
        runs = f"comparison {report.comparison} of runs {report.base.id} and {report.head.id}"
        yield Paragraph(
            (
                "Corpus ",
                Code(corpus.name),
                f" v{corpus.version}, {plural(corpus.module_count, 'module')}; {runs}",
            )
        )
        if (old := report.base.corpus).digest != corpus.digest:
            paired = f" v{old.version}, {plural(old.module_count, 'module')}; paired by path and name"
            yield Paragraph(("Base's corpus ", Code(old.name), paired))
        if report.head.run_lines:
            yield run_lines_paragraph(report.head.run_lines)
        if report.repeats:
            yield Paragraph(
                f"Further copies of inline functions: {report.repeats:,}, counted but not weighed or shown"
            )
        yield Paragraph(f"Stages: {', '.join(report.stages)}")
        if report.gate.policy:
            yield Paragraph(("Policy: ", Quote(report.gate.policy)))

    def _counts(self) -> Iterator[Block]:
        def row(target: str | None, counts: Counts) -> list[Text]:
            address = f"/comparisons/{self.report.comparison}/changes"
            numbers = [
                Number(f"{count:,}", _TONES.get(kind), url(address, change=kind, target=target))
                if count
                else Number("0", "muted")
                for kind, count in counts
            ]
            return ["all" if target is None else Code(target), Figure(list(counts)), *numbers]

        targets, shown = self.report.targets, shown_targets(self.report, self.listed)
        rows = [row(target.target, target.counts) for target in shown]
        header = ["target", "shares", *(name.replace("_", " ") for name in Counts.model_fields)]
        yield Table(header, rows + [row(None, self.report.counts)] * (len(targets) > 1))
        if rest := len(targets) - len(shown):
            yield Paragraph(f"And {plural(rest, 'more target')}, in the sums and in the JSON.")
        for t in targets:
            details = ", ".join(f"{count} {name.replace('_', ' ')}" for name, count in t.counts)
            mark: Literal["skipped"] | None = None if t.counts.compared else "skipped"
            yield Case(t.target, t.target, "compared", mark, "nothing was compared", details)

    def _gate(self) -> Iterator[Block]:
        gate = self.report.gate
        yield from self._some([Paragraph(_breach(breach), "breach") for breach in gate.breaches])
        for breach in gate.breaches:
            name = " ".join(filter(None, (breach.limit, breach.module, breach.demangled or breach.function)))
            yield Case(breach.target, f"{breach.target}.limits", name, "failure", plain(_breach(breach)))
        notices: list[Text] = [
            *(
                (Code(key), " was not checked, because not every function could be measured")
                for key in gate.unchecked
            ),
            *(
                (f"known failure {k.signature} does not occur in head: ", Quote(k.reason))
                for k in gate.no_longer_occurring
            ),
        ]
        yield from self._some([Paragraph(notice, "notice") for notice in notices])

    def _failures(
        self,
        title: str,
        groups: Sequence[PairGroup],
        change: Change,
        word: str,
        mark: Literal["failure", "skipped"] | None,
    ) -> list[Section]:
        run, is_new = self.report.base if change == Change.FIXED else self.report.head, mark == "failure"
        entries = failure_blocks(
            groups, run.id, self.listed, f"{self.see} --change {change}", reproduce=is_new
        )
        cases = [case for group in groups for case in failure_cases(group, word, mark)]
        return failure_section(title, groups, [*entries, *cases], is_urgent=is_new)

    def _kind_changes(self) -> Iterator[Block]:
        report = self.report
        entries = [
            Entry(
                (
                    *(
                        change.count,
                        f" x {change.base.outcome} to {change.head.outcome} on ",
                        Quote(change.head.architecture),
                    ),
                    f" ({change.unstable:,} not the same on every try)" * bool(change.unstable),
                ),
                [
                    ("was", summary_of(change.base, report.base.id)),
                    ("now", summary_of(change.head, report.head.id)),
                    ("smallest", change.smallest),
                ],
            )
            for change in report.kind_changes
        ]
        if entries:
            yield Section(
                f"Failing in another way: {sum(c.count for c in report.kind_changes):,}", self._some(entries)
            )

    def _unmeasured(self, found: Sequence[TargetFindings]) -> list[Block]:
        return self._some(
            [
                Paragraph(
                    ("not measured on ", Code(each.target), f": {plural(count, 'function')}: ", Quote(reason))
                )
                for each in found
                for reason, count in each.unmeasured.items()
            ]
        )

    def _marked(self, title: str, functions: Sequence[MarkedFunction], count: int) -> Iterator[Block]:
        lines = [
            Paragraph(
                (
                    each,
                    " in both"
                    if each.in_base == each.in_head
                    else " in base"
                    if each.in_base
                    else " in head",
                )
            )
            for each in functions
        ]
        if count:
            yield Section(f"{title}: {count:,}", self._some(lines))

    def _some(self, blocks: Sequence[Block]) -> list[Block]:
        rest = len(blocks) - self.listed
        return [*blocks[: self.listed], *[Paragraph(f"And {rest:,} more in the JSON.")] * (rest > 0)]


def _breach(found: Breach) -> Text:
    allowed = (f" {found.percent:.2f}%; ", Code(found.limit), f" allows {found.allowed:g}%")
    if found.limit == "unreadable_percent":
        return ("Past the limit: base cannot read", *allowed)
    place = FunctionRef(**dict(found)) if found.module else None
    return ("Past the limit: ", place or Code(found.target), " grew by", *allowed)
