"""How the code changed in a comparison, as blocks."""

from collections.abc import Iterator, Sequence

from iselwatch_dashboards.render.failures import case_name
from iselwatch_dashboards.render.units import shown_targets
from iselwatch_dashboards.templating import url
from iselwatch_services.blocks import Block, Case, Code, Entry, Number, Paragraph, Rank, Section, Table, Text
from iselwatch_services.comparisons.groups import Likeness
from iselwatch_services.comparisons.models import ChangeGroup, InstructionChange, NewSymbol, Report, Shift
from iselwatch_services.text import plural


def symbol_sections(report: Report, listed: int, *, forbidden: bool) -> Iterator[Section]:
    symbols = [each for each in report.new_symbols if each.forbidden == forbidden]
    blocks: list[Block] = [
        Entry(
            (Code(each.symbol), " on ", Code(each.target), f", by {plural(each.count, 'function')}"),
            [("needed by", function) for function in each.functions[: max(1, listed // 4)]],
        )
        for each in symbols[:listed]
    ]
    if symbols:
        cases = [case for each in symbols if forbidden for case in _symbol_cases(each)]
        title = "Forbidden calls" if forbidden else "Symbols that the code newly needs"
        yield Section(
            f"{title}: {len(symbols):,}", [*blocks, *cases], Rank.URGENT if forbidden else Rank.USUAL
        )


def most_grown(report: Report) -> list[InstructionChange]:
    return sorted((each for t in report.targets for each in t.most_hurt), key=lambda each: -each.growth)


def growth_sections(report: Report, listed: int) -> Iterator[Section]:
    entries = [Entry((each, f": {figures_of(each)}"), diff=each.diff) for each in most_grown(report)]
    if count := sum(target.hurt.functions for target in report.targets):
        diff = "--code-diff" if report.sizes else "--diff"
        more = f"iselwatch changes {report.comparison} --sort bytes --top 20 {diff}"
        page = url(f"/comparisons/{report.comparison}/changes", sort="bytes")
        yield Section(
            f"Grew, the most first: {count:,}", entries[: min(10, listed // 2)], Rank.HIGH, more, page
        )


def size_sections(report: Report, listed: int) -> Iterator[Section]:
    shown = {target.target: target for target in shown_targets(report, listed)}
    targets = [target for target in shown.values() if target.counts.changed][: 2 * listed]
    sizes = [size for size in report.sizes if size.functions and size.target in shown][: 2 * listed]
    moved = [
        Paragraph(
            (
                *("with the functions of these modules that one side lacks, on ", Code(s.target)),
                *(f": {before:,} to {after:,} bytes, ", _percent(before, after)),
            )
        )
        for s in sizes
        for before, after in [(s.base_bytes + s.base_only_bytes, s.head_bytes + s.head_only_bytes)]
        if s.base_only_bytes or s.head_only_bytes
    ]
    rows = [
        (
            *(Code(s.target), s.functions, s.base_bytes, s.head_bytes, _percent(s.base_bytes, s.head_bytes)),
            *(
                s.grew,
                s.shrank,
                _delta(s.base_frame_bytes, s.head_frame_bytes),
                _delta(s.base_spills, s.head_spills),
            ),
        )
        for s in sizes
    ]
    helped = sorted((each for t in targets for each in t.most_helped), key=lambda each: each.growth)
    leaders = [Paragraph(("most helped: ", each, f": {figures_of(each)}")) for each in helped[: listed // 10]]
    if sizes:
        header = ["target", "functions", "base", "head", "change", "grew", "shrank", "stack", "spills"]
        yield Section(
            "Bytes, over the functions that both sides finished",
            [Table(header, rows), *moved, *leaders],
            more=f"iselwatch changes {report.comparison} --sort bytes",
        )
    if targets:
        header = ["target", "base", "head", "change", *["functions helped", "functions hurt"] * (not sizes)]
        counts: list[Sequence[Text]] = [
            (
                *(Code(t.target), t.base_instructions, t.head_instructions),
                *(_percent(t.base_instructions, t.head_instructions), _shift(t.helped), _shift(t.hurt)),
            )[: len(header)]
            for t in targets
        ]
        calls = [
            Paragraph(("new library calls on ", Code(t.target), ": ", Code(_few(names))))
            for t in targets
            if not sizes and (names := [f"{name} ({count:,})" for name, count in t.new_libcalls.items()])
        ]
        title = "Instructions, over the functions that both sides selected (no pseudos)"
        yield Section(
            title,
            [Table(header, counts), *leaders * (not sizes), *calls],
            Rank.LOW if sizes else Rank.USUAL,
            f"iselwatch changes {report.comparison} --sort instructions",
        )


def change_sections(report: Report, listed: int) -> Iterator[Section]:
    see = f"iselwatch changes {report.comparison}"
    groups = sorted((g for g in report.changes if g.group != Likeness.SAME_CODE), key=lambda g: -g.count)
    entries = [
        Entry(
            (group.count, " x on ", Code(group.target), ": ", *_opcode_change(group)),
            [("group", (Code(group.group, _address(report, group)), ", smallest ", group.smallest))]
            if group.group
            else [("smallest", group.smallest)],
            diff=group.diff,
        )
        for group in groups[: listed // 2]
    ]
    same = [target.same_code for target in report.targets if target.same_code]
    renames = sorted({f"{old} is {new}" for target in report.targets for old, new in target.renames.items()})
    renamed = [Paragraph(("renamed, which groups ignore: ", Code(", ".join(renames))))] * bool(renames)
    if groups:
        count, kinds = report.counts.changed - sum(same), report.change_groups - len(same)
        title = f"Changed: {count:,} in {plural(kinds, 'group')}"
        blocks: list[Block] = [*entries[:3], *renamed, *entries[3:]]
        title += ", which count copies once" * bool(report.repeats)
        yield Section(f"{title}, the largest first", blocks, more=f"{see} --group GROUP --diff")
    if same:
        title = f"Changed in selection, with the same finished code: {sum(same):,}"
        yield Section(title, [], Rank.LOW, f"{see} --group {Likeness.SAME_CODE}")


def _address(report: Report, group: ChangeGroup) -> str:
    return url(f"/comparisons/{report.comparison}/changes", group=group.group, target=group.target)


def _symbol_cases(each: NewSymbol) -> Iterator[Case]:
    for f in each.functions:
        name, message = f"{case_name(f)} needs {each.symbol}", f"forbidden call: {each.symbol}"
        yield Case(f.target, f"{f.target}.{f.module}", name, "failure", message, str(f))


def figures_of(change: InstructionChange) -> str:
    if change.base_bytes is None or change.head_bytes is None:
        return f"{change.base_instructions:,} to {change.head_instructions:,} instructions"
    return f"{change.base_bytes:,} to {change.head_bytes:,} bytes"


def _percent(before: int, after: int) -> Number | str:
    return Number.growth(after / before - 1, "+.2%") if before else "-"


def _delta(before: int | None, after: int | None) -> Text:
    return "-" if before is None or after is None else Number.growth(after - before)


def _shift(moved: Shift) -> Number:
    return Number(f"{moved.functions:,} ({moved.instructions:+,})" if moved.functions else "0")


def _opcode_change(group: ChangeGroup) -> tuple[str | Code, ...]:
    if group.only_code:
        return ("the same selection, finished to other code",)
    fewer = ("fewer ", Code(_few(group.removed))) if group.removed else ()
    more = ("; more " if fewer else "more ", Code(_few(group.added))) if group.added else ()
    change: tuple[str | Code, ...] = fewer + more or (
        "the same opcodes, with other operands or constants, or in another order",
    )
    return (*change, f" ({group.instructions:+,} instructions)")


def _few(items: Sequence[str], shown: int = 6) -> str:
    return " ".join(items[:shown]) + (f" and {plural(len(items) - shown, 'other')}" if items[shown:] else "")
