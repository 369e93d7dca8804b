"""What a run or a comparison was made of, as blocks: RUN lines, many targets, and two corpora."""

from collections.abc import Iterator

from iselwatch_services.blocks import Block, Case, Code, Paragraph, Quote, Rank, Section, Table, Text
from iselwatch_services.comparisons.models import LoneFunction, Report, TargetComparison
from iselwatch_services.runs.models import RunLines
from iselwatch_services.text import plural


def shown_targets(report: Report, listed: int) -> list[TargetComparison]:
    """All, unless there are many: then those where most happened."""
    if len(report.targets) <= 2 * listed + 10:
        return report.targets
    ranked = sorted(report.targets, key=lambda t: (-t.counts.new_failure, -t.counts.fixed, -t.counts.changed))
    return ranked[: listed + 1]


def run_lines_paragraph(lines: RunLines) -> Paragraph:
    left_out = f"; {plural(lines.modules_left_out, 'module')} without a usable one"
    said = f"RUN lines: {lines.used:,} of the {lines.lines:,} that call llc are used"
    return Paragraph(f"{said}, as {plural(lines.units, 'unit')}{left_out * bool(lines.modules_left_out)}")


def unused_sections(lines: RunLines | None, listed: int) -> Iterator[Section]:
    if lines and lines.unused:
        rows = [(each.count, Quote(each.reason), Code(each.example)) for each in lines.unused[:listed]]
        rest = [Paragraph(f"And {plural(len(lines.unused) - listed, 'more reason')} in the JSON.")]
        yield Section(
            f"RUN lines that are not used: {lines.lines - lines.used:,}",
            [Table(["lines", "because", "such as"], rows), *rest * (len(lines.unused) > listed)],
            Rank.LOW,
        )


def unmet_sections(report: Report, listed: int) -> Iterator[Section]:
    unmet, blocks = report.unmet_expectations, list[Block]()
    for index, each in enumerate(unmet):
        said = f"base failed as the line expects, and head {each.head}"
        blocks += [Paragraph((Code(each.module), " on ", Code(each.target), f": {said}"))] * (index < listed)
        blocks.append(
            Case(each.target, f"{each.target}.{each.module}", "(expected to fail)", "failure", said)
        )
    if unmet:
        yield Section(f"No longer failing as expected: {len(unmet):,}", blocks, Rank.URGENT)


def one_sided_sections(report: Report, listed: int) -> Iterator[Section]:
    see = f"iselwatch changes {report.comparison} --change not_compared"
    for side, found in (("head", report.only_in_head), ("base", report.only_in_base)):
        shown = found.functions[:listed]
        blocks = [Paragraph(_lone(each)) for each in shown]
        if (rest := found.count - sum(each.modules for each in shown)) > 0:
            blocks.append(Paragraph(f"And {rest:,} more."))
        if found.count:
            title = f"Only in {side}: {found.count:,}" + f", {found.failing:,} failing" * bool(found.failing)
            yield Section(title, blocks, Rank.HIGH if side == "head" and found.failing else Rank.LOW, see)


def _lone(function: LoneFunction) -> Text:
    if function.signature:
        return (function, f": {function.outcome}, signature ", Code(function.signature))
    return (function, "" if function.bytes is None else f": {plural(function.bytes, 'byte')}")
