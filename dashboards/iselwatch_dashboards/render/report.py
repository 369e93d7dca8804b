"""A comparison's report as blocks, the most urgent first."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal

from iselwatch_dashboards.render.code import change_sections, growth_sections, size_sections, symbol_sections
from iselwatch_dashboards.render.document import Document, plain
from iselwatch_dashboards.render.failures import (
    SUSPECT,
    failure_blocks,
    failure_cases,
    failure_section,
    standing_blocks,
    summary_of,
)
from iselwatch_dashboards.render.opening import opening_blocks, scope_of
from iselwatch_dashboards.render.units import (
    one_sided_sections,
    unmet_sections,
    unused_sections,
)
from iselwatch_services.blocks import (
    Block,
    Case,
    Code,
    Entry,
    Paragraph,
    Quote,
    Rank,
    Section,
    Text,
)
from iselwatch_services.checks.catalog import CHECKS
from iselwatch_services.comparisons.models import (
    Breach,
    MarkedFunction,
    PairGroup,
    Report,
)
from iselwatch_services.comparisons.verdict import Change, Gap
from iselwatch_services.results.functions import FunctionRef
from iselwatch_services.results.outcomes import Stage
from iselwatch_services.text import plural


def report_document(report: Report, listed: int) -> Document:
    """No list has more than `listed` entries."""
    base, head = report.base.engine, report.head.engine
    was, now = ((Code(engine.name), " (", Quote(engine.release), ")") for engine in (base, head))
    subject = ("from ", *was, " to ", *now)
    finding, in_full = report.finding + scope_of(report), f"iselwatch report {report.comparison} --full"
    blocks = [
        replace(block, more=block.more or in_full) if isinstance(block, Section) else block
        for block in _Blocks(report, listed)
    ]
    return Document(report.verdict, finding, subject, blocks, (base.name, head.name), in_full)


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
        report, listed = self.report, self.listed
        yield from opening_blocks(report, listed)
        yield from map(self._as_accepted, self._against_the_gate())
        excuses = {
            "known": ("known to the policy", [g for g in report.new_failures if g.known]),
            "muted": ("muted", [g for g in report.new_failures if g.muted and not g.known]),
            "expected": (
                "expected by the RUN line",
                [g for g in report.new_failures if g.expected and not (g.known or g.muted)],
            ),
        }
        yield from self._unchecked()
        for word, (why, groups) in excuses.items():
            yield from self._failures(
                f"New, but {why}", groups, Change.NEW_FAILURE, word, "skipped", Rank.HIGH
            )
        yield from growth_sections(report, listed)
        sections = [
            replace(each, blocks=self._some(each.blocks), more=each.more.format(report.comparison))
            for check, found in self.checked
            for each in [check.section(found)]
        ]
        yield from (section for section in sections if section.rank >= Rank.HIGH)
        yield from symbol_sections(report, listed, forbidden=False)
        yield from one_sided_sections(report, listed)
        yield from self._failures("Fixed", report.fixes, Change.FIXED, "fixed", None, Rank.USUAL)
        yield from self._still_failing()
        yield from self._kind_changes()
        yield from size_sections(report, listed)
        yield from (section for section in sections if section.rank < Rank.HIGH)
        yield from change_sections(report, listed)
        yield from self._marked("Left by GlobalISel to SelectionDAG", report.fallbacks, report.fallback_count)
        yield from self._marked(f"Calling {SUSPECT}", report.suspects, report.suspect_count)
        yield from unused_sections(report.head.run_lines, listed)
        gone = [
            Paragraph((f"known failure {k.signature} does not occur in head: ", Quote(k.reason)), "notice")
            for k in report.gate.no_longer_occurring
        ]
        if warnings := [*(Paragraph(Quote(warning)) for warning in report.warnings), *gone]:
            yield Section(f"Warnings: {len(warnings):,}", self._some(warnings))

    def _against_the_gate(self) -> Iterator[Section]:
        report = self.report
        for title, is_wrong in (("Wrong code", True), ("New failures", False)):
            groups = [
                g
                for g in report.new_failures
                if not g.is_excused and (g.stage == Stage.EXECUTION) == is_wrong
            ]
            for each in self._failures(title, groups, Change.NEW_FAILURE, "new", "failure", Rank.URGENT):
                yield replace(each, more=each.more + " --stage execution --code-diff" * is_wrong)
        yield from unmet_sections(report, self.listed)
        yield from symbol_sections(report, self.listed, forbidden=True)
        if breaches := report.gate.breaches:
            cases = [
                Case(b.target, f"{b.target}.limits", name, "failure", plain(_breach(b)))
                for b in breaches
                for name in [" ".join(filter(None, (b.limit, b.module, b.demangled or b.function)))]
            ]
            lines = self._some([Paragraph(_breach(breach), "breach") for breach in breaches])
            count = len(breaches) + report.gate.unlisted_breaches
            yield Section(f"Past a limit: {count:,}", [*lines, *cases], Rank.URGENT)

    def _as_accepted(self, section: Section) -> Section:
        if not (accepted := self.report.gate.accepted):
            return section
        blocks = [
            each._replace(mark="skipped", message=f"accepted ({accepted.reason}): {each.message}")
            if isinstance(each, Case)
            else each
            for each in section.blocks
        ]
        return replace(section, title=f"{section.title}, accepted", blocks=blocks, rank=Rank.HIGH)

    def _unchecked(self) -> Iterator[Section]:
        report = self.report
        blocks: list[Block] = [
            Paragraph((Code(key), " was not checked, because not every function could be measured"))
            for key in report.gate.unchecked
        ]
        for check, found in self.checked:
            for reason, count in sum((Counter(each.unmeasured) for each in found), Counter[str]()).items():
                blocks.append(
                    Paragraph((f"{check.name} not measured for {plural(count, 'function')}: ", Quote(reason)))
                )
            blocks += check.doubts(found)
        if blocks:
            yield Section("Could not be checked", self._some(blocks), Rank.HIGH)
        flaky = report.flaky if Gap.FLAKY in report.not_compared else []
        for word, groups in (("flaky", flaky), ("unreadable", report.unreadable)):
            title = f"{word.capitalize()}, so not compared"
            yield from self._failures(title, groups, Change.NOT_COMPARED, word, "skipped", Rank.HIGH)

    def _failures(
        self,
        title: str,
        groups: Sequence[PairGroup],
        change: Change,
        word: str,
        mark: Literal["failure", "skipped"] | None,
        rank: Rank,
    ) -> list[Section]:
        run = self.report.base if change == Change.FIXED else self.report.head
        entries = failure_blocks(groups, run.id, self.listed, reproduce=mark == "failure")
        cases = [case for group in groups for case in failure_cases(group, word, mark)]
        return failure_section(title, groups, [*entries, *cases], f"{self.see} --change {change}", rank)

    def _still_failing(self) -> Iterator[Section]:
        if count := self.report.counts.still_failing:
            blocks = list(standing_blocks(self.report.still_failing, self.report.head.id, self.listed))
            yield Section(f"Still failing: {count:,}", blocks, more=f"{self.see} --change still_failing")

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
                f"Failing in another way: {sum(c.count for c in report.kind_changes):,}",
                self._some(entries),
                Rank.LOW,
                f"{self.see} --change still_failing",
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
            yield Section(f"{title}: {count:,}", self._some(lines), Rank.LOW)

    def _some(self, blocks: Sequence[Block]) -> list[Block]:
        rest = len(blocks) - self.listed
        return [*blocks[: self.listed], *[Paragraph(f"And {rest:,} more in the JSON.")] * (rest > 0)]


def _breach(found: Breach) -> Text:
    figure = found.limit.removeprefix("function_").removesuffix("_percent").replace("_", " ")
    allowed = (
        f" {found.percent:.2f}%",
        f" in {figure}" * (figure != "unreadable"),
        "; ",
        Code(found.limit),
        f" allows {found.allowed:g}%",
    )
    if found.limit == "unreadable_percent":
        return ("base cannot read", *allowed)
    place = FunctionRef(**dict(found)) if found.module else None
    return (place or Code(found.target), " grew by", *allowed)
