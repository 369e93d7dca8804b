"""Failures by signature, as blocks."""

from collections.abc import Iterator, Sequence
from typing import Literal

from iselwatch_services.blocks import Block, Case, Code, Entry, Paragraph, Quote, Section, Text
from iselwatch_services.comparisons.models import PairGroup
from iselwatch_services.results.functions import FunctionRef
from iselwatch_services.results.outcomes import OF_EXECUTION, Outcome, Stage
from iselwatch_services.signatures.catalog import FailureGroup, SignatureInfo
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
    groups: Sequence[FailureGroup], run: int, listed: int, see_all: str, *, reproduce: bool
) -> Iterator[Block]:
    for group in groups[:listed]:
        title = (
            group.count,
            f" x {group.outcome}{' after selection' * (group.stage == Stage.FINISH)} on ",
            Quote(group.architecture),
            ": ",
            summary_of(group, run),
        )
        yield Entry(title, list(_facts(group)), group.smallest.reproduce if reproduce else None)
    if groups[listed:]:
        yield Paragraph((f"And {plural(len(groups) - listed, 'more signature')}: ", Code(see_all)))


def failure_section(
    title: str, groups: Sequence[FailureGroup], blocks: Sequence[Block], *, is_urgent: bool = False
) -> list[Section]:
    total = f"{sum(group.count for group in groups):,} with {plural(len(groups), 'signature')}"
    return [Section(f"{title}: {total}", blocks, is_urgent)] if groups else []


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
        group.known and f"known: {group.known.reason}",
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
    example = group.smallest
    in_pass = (" in ", Quote(group.pass_name)) if group.pass_name else ()
    yield "signature", (Code(group.signature), *in_pass, " (vague: may hide several faults)" * group.vague)
    size = example.ir_instructions
    yield "smallest", (example, "" if size is None else f", {plural(size, 'IR instruction')}")
    if group.expected:
        yield "expected", (group.expected, ", by RUN lines that expect llc to fail")
    if group.outcome in OF_EXECUTION:
        yield from (("witness", Quote(line)) for line in example.message.splitlines())
    elif group.outcome in _SAYS_MORE and example.message != group.summary:
        yield "message", Quote(example.message)
    if isinstance(group, PairGroup):
        if group.flaky:
            yield "flaky", (group.flaky, " did not always repeat")
        if group.known:
            yield "known", Quote(group.known.reason, group.known.link)
