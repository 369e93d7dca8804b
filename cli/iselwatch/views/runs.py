"""A run and its results as text."""

from collections.abc import Iterator, Sequence

from iselwatch.views.layout import block, heading, table, where
from iselwatch_dashboards.wording import SUSPECT
from iselwatch_services.results.outcomes import Outcome
from iselwatch_services.runs.models import Run
from iselwatch_services.runs.results import Result
from iselwatch_services.runs.summary import FailureGroup, RunSummary
from iselwatch_services.text import one_line, plural

LISTED_GROUPS = 20


def engine_of(run: Run) -> str:
    return one_line(
        f"{run.engine.name} ({'version' if run.engine.kind == 'builtin' else 'LLVM'} {run.engine.version})"
    )


def corpus_of(run: Run) -> str:
    return one_line(f"{run.corpus.name} v{run.corpus.version}, {plural(run.corpus.module_count, 'module')}")


def summary_lines(summary: RunSummary) -> Iterator[str]:
    run, progress = summary.about, summary.progress
    yield f"Run {run.id}, {run.state}: {engine_of(run)} on {corpus_of(run)}"
    if run.error:
        yield one_line(run.error)
    if run.is_open:
        yield f"{progress.done:,} of {progress.total:,} done"
    elif progress.reused:
        yield f"{progress.reused:,} of {progress.total:,} results were stored already"
    if summary.targets:
        seen = [
            outcome
            for outcome in Outcome
            if outcome == Outcome.OK or any(outcome in t.outcomes for t in summary.targets)
        ]
        yield ""
        yield from table(
            ["target", "functions", *seen, "instructions", "selection ms"],
            (
                [
                    t.target,
                    t.functions,
                    *(t.outcomes.get(outcome, 0) for outcome in seen),
                    t.instructions,
                    round(t.select_us / 1000),
                ]
                for t in summary.targets
            ),
        )
    for target in summary.targets:
        for warning in target.warning_lines():
            yield one_line(f"warning: {target.target}: {warning}")
        if target.suspects:
            yield f"suspect: {target.target}: {target.suspects:,} pass {SUSPECT}"
    yield from group_lines("Failures", summary.failures, f"iselwatch results {run.id} --failed")


def group_lines(
    title: str, groups: Sequence[FailureGroup], see_all: str, *, reproduce: bool = True, suspect: str = ""
) -> Iterator[str]:
    if groups:
        total = sum(group.count for group in groups)
        yield from heading(f"{title}: {total:,} with {plural(len(groups), 'signature')}")
    for group in groups[:LISTED_GROUPS]:
        example = group.smallest
        size = (
            ""
            if example.ir_instructions is None
            else f", {plural(example.ir_instructions, 'IR instruction')}"
        )
        yield one_line(f"  {group.count:,} x {group.outcome} on {group.architecture}: {group.summary}")
        in_pass = f" in {group.pass_name}" if group.pass_name else ""
        vague = " (vague: may hide several faults)" if group.vague else ""
        yield one_line(f"      signature  {group.signature}{in_pass}{vague}")
        yield f"      smallest   {where(example.module, example.function, example.target)}{size}"
        if (
            group.outcome in (Outcome.PARSE_ERROR, Outcome.DIAGNOSTIC, Outcome.LOST, Outcome.CRASH)
            and example.message != group.summary
        ):
            yield f"      message    {one_line(example.message)}"
        if reproduce and example.reproduce:
            yield f"      reproduce  {one_line(example.reproduce)}"
        if known := getattr(group, "known", None):
            yield one_line(f"      known      {known.reason}{f' <{known.link}>' if known.link else ''}")
        if count := getattr(group, "suspect", 0):
            yield f"      suspect    {count:,} {suspect} {SUSPECT}"
    if len(groups) > LISTED_GROUPS:
        yield f"  ... and {plural(len(groups) - LISTED_GROUPS, 'more signature')}: {see_all}"


def result_lines(result: Result, *, full: bool) -> Iterator[str]:
    marks = "".join(f" ({mark})" for mark in ("suspect", "flaky") if getattr(result, mark))
    if result.outcome == Outcome.OK:
        time = "" if result.select_us is None else f", {result.select_us:,} us"
        calls = f", calls {' '.join(result.libcalls)}" if result.libcalls else ""
        detail = f"{plural(result.instructions or 0, 'instruction')}{time}{calls}"
    else:
        detail = result.message or ""
    place = where(result.module, result.function, result.target)
    yield f"{place} {result.outcome}{marks}: {one_line(detail)}"
    if full:
        parts = {
            "signature": result.signature,
            "reproduce": result.reproduce,
            "IR": result.ir,
            "MIR": result.mir,
            "stderr": result.stderr,
        }
        for title, text in parts.items():
            if text:
                yield f"  {title}:"
                yield from block(text.rstrip(), "    ")
