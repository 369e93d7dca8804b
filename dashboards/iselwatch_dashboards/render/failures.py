"""Failures by signature, as blocks."""

from collections.abc import Iterator, Sequence
from typing import Literal

from iselwatch_dashboards.render.document import plain
from iselwatch_services.blocks import Block, Case, Code, Entry, Inline, Paragraph, Quote, Rank, Section, Text
from iselwatch_services.comparisons.models import PairGroup
from iselwatch_services.results.functions import FunctionRef
from iselwatch_services.results.outcomes import OF_EXECUTION, Outcome, Stage
from iselwatch_services.signatures.catalog import FailureGroup, SignatureInfo
from iselwatch_services.signatures.ownership import Mute, Ownership
from iselwatch_services.text import plural

SUSPECT = "an llvm.* intrinsic that the engine did not know"
_SAYS_MORE = (
    Outcome.PARSE_ERROR,
    Outcome.DIAGNOSTIC,
    Outcome.LOST,
    Outcome.CRASH,
    Outcome.INVALID_MIR,
)  # than its summary


def failure_blocks(
    groups: Sequence[FailureGroup], run: int, listed: int, *, reproduce: bool
) -> Iterator[Block]:
    for group in groups[:listed]:
        title = (
            group.count,
            f" x {group.outcome}{' after selection' * (group.stage == Stage.FINISH)} on ",
            Quote(group.architecture),
            *(": ", summary_of(group, run)) * (group.summary != group.outcome),
        )
        diff = group.diff if isinstance(group, PairGroup) else None
        yield Entry(title, list(_facts(group)), group.smallest.reproduce if reproduce else None, diff)
    if groups[listed:]:
        yield Paragraph(f"And {plural(len(groups) - listed, 'more signature')}.")


def standing_blocks(groups: Sequence[PairGroup], run: int, listed: int) -> Iterator[Block]:
    for group in groups[:listed]:
        since = (f" since {'at least ' * group.since_start}", Code(group.since or ""))
        owner = (" (", Code(group.owner), ")") if group.owner else ()
        facts = [fact for fact in _facts(group) if fact[0] != "witness"]
        yield Entry((group.count, f" x {group.outcome}", *since, *owner, ": ", summary_of(group, run)), facts)
    if groups[listed:]:
        yield Paragraph(f"And {plural(len(groups) - listed, 'more signature')}.")


def failure_section(
    title: str, groups: Sequence[FailureGroup], blocks: Sequence[Block], more: str, rank: Rank = Rank.USUAL
) -> list[Section]:
    total = f"{sum(group.count for group in groups):,} with {plural(len(groups), 'signature')}"
    return [Section(f"{title}: {total}", blocks, rank, more)] if groups else []


def ownership_facts(about: Ownership) -> Iterator[tuple[str, Text]]:
    if about.owner:
        yield "owner", Quote(about.owner)
    if about.link:
        yield "link", Code(about.link, about.link)
    yield from (("muted", mute_text(mute)) for mute in about.mutes)


def mute_text(mute: Mute) -> tuple[Inline, ...]:
    scope = (" for ", Code(mute.scope)) if mute.globs else ()
    return (f"until {mute.until}", *scope, " by ", Quote(mute.by), ": ", Quote(mute.reason))


def summary_of(about: SignatureInfo, run: int) -> Quote:
    return Quote(about.summary, f"/signatures/{about.signature}?run={run}")


def case_name(function: FunctionRef) -> str:
    """Several symbols may read the same, as a constructor's do."""
    return (
        f"{function.demangled} [{function.function}]"
        if function.is_mangled
        else function.function or "(module)"
    )


def failure_cases(group: PairGroup, word: str, mark: Literal["failure", "skipped"] | None) -> Iterator[Case]:
    example, message = group.smallest, f"{word} {group.outcome}: {group.summary}"
    lines = [
        f"signature {group.signature}, in {group.count} of the results",
        f"smallest: {example}",
        example.message,
        group.flaky and f"flaky: {group.flaky} did not always repeat",
        *(f"{label}: {plain(text)}" for label, text in _excuses(group)),
        example.reproduce and f"reproduce: {example.reproduce}",
    ]
    details = "\n".join(str(line) for line in lines if line)
    for each in group.functions:
        said = f"{each}\n" * bool(each.whereabouts) + details
        yield Case(each.target, f"{each.target}.{each.module}", case_name(each), mark, message, said)
    if (rest := group.count - sum(each.modules for each in group.functions)) > 0:
        yield Case(
            "iselwatch", f"iselwatch.{word}", f"{group.signature}, the rest", mark, message, f"{rest} more"
        )


def _facts(group: FailureGroup) -> Iterator[tuple[str, Text]]:
    """The first is all that a short report may have room for."""
    example, excuses = group.smallest, list(_excuses(group))
    is_excused = isinstance(group, PairGroup) and bool(group.known or group.muted)
    yield from excuses[:is_excused]
    size = example.ir_instructions
    yield "smallest", (example, "" if size is None else f", {plural(size, 'IR instruction')}")
    in_pass = (" in ", Quote(group.pass_name)) if group.pass_name else ()
    yield "signature", (Code(group.signature), *in_pass, " (vague: may hide several faults)" * group.vague)
    yield from excuses[is_excused:]
    if group.expected:
        yield "expected", (group.expected, ", by RUN lines that expect llc to fail")
    if group.outcome in OF_EXECUTION:
        yield from (("witness", Quote(line)) for line in example.message.splitlines())
    elif group.outcome in _SAYS_MORE and example.message != group.summary:
        yield "message", Quote(example.message)
    if isinstance(group, PairGroup) and group.flaky:
        yield "flaky", (group.flaky, " did not always repeat")


def _excuses(group: FailureGroup) -> Iterator[tuple[str, Text]]:
    known, muted = (group.known, group.muted) if isinstance(group, PairGroup) else (None, None)
    if known:
        yield "known", Quote(known.reason, known.link)
    if muted:
        yield "muted", mute_text(muted)
    yield from ownership_facts(group.model_copy(update={"mutes": []}))
    for mute in (mute for mute in group.mutes if mute != muted):
        it = group.smallest
        covers = mute.covers(it.module, it.function, it.target, it.demangled)
        yield (
            ("muted", mute_text(mute)) if covers else ("not muted", ("a mute is only for ", Code(mute.scope)))
        )
