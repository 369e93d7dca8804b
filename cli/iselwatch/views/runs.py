"""A run, its results and a comparison's pairs as text."""

from collections.abc import Iterator

from iselwatch.views.layout import block, table
from iselwatch_dashboards.render.document import plain
from iselwatch_dashboards.render.failures import SUSPECT, failure_blocks, failure_section
from iselwatch_dashboards.render.text import block_lines, diff_lines
from iselwatch_dashboards.render.units import run_lines_paragraph, unused_sections
from iselwatch_services.checks.catalog import CHECKS
from iselwatch_services.comparisons.models import Pair
from iselwatch_services.reports.summary import RunSummary
from iselwatch_services.results.outcomes import Outcome, Stage
from iselwatch_services.runs.results import Result
from iselwatch_services.targets import may_fail
from iselwatch_services.text import one_line, plural

LISTED_GROUPS, LISTED_TARGETS = 20, 40


def summary_lines(summary: RunSummary) -> Iterator[str]:
    run, progress = summary.about, summary.progress
    see, corpus = f"iselwatch results {run.id}", f"{run.corpus.name} v{run.corpus.version}"
    modules = plural(run.corpus.module_count, "module")
    yield one_line(
        f"Run {run.id}, {run.state}: {run.engine.name} ({run.engine.release}) on {corpus}, {modules}"
    )
    if run.error:
        yield one_line(run.error)
    if run.is_open:
        yield f"{progress.done:,} of {progress.total:,} done"
    elif progress.reused:
        yield f"{progress.reused:,} of {progress.total:,} results were stored already"
    if run.run_lines and run.run_lines.lines:
        yield from block_lines([run_lines_paragraph(run.run_lines)])
    shown = summary.targets
    if len(shown) > LISTED_TARGETS:
        shown = sorted(
            shown, key=lambda t: (may_fail(t.target), t.ends[Outcome.OK] - t.functions, -t.functions)
        )[: LISTED_TARGETS // 2]
    if shown:
        seen = [
            outcome
            for outcome in Outcome
            if outcome == Outcome.OK or any(outcome in t.ends for t in summary.targets)
        ]
        yield ""
        yield from table(
            ["target", "functions", *seen, "instructions", *["bytes"] * run.options.finish, "selection ms"],
            (
                [
                    t.target,
                    t.functions,
                    *(t.ends[outcome] for outcome in seen),
                    t.instructions,
                    *[t.bytes] * run.options.finish,
                    round(t.select_us / 1000),
                ]
                for t in shown
            ),
        )
    if rest := len(summary.targets) - len(shown):
        yield f"And {plural(rest, 'more target')}: iselwatch stats targets {run.id}"
    for target in shown:
        for warning in target.warning_lines():
            yield one_line(f"warning: {target.target}: {warning}")
        if counts := ", ".join(f"{count:,} {name}" for name, count in sorted(target.executions.items())):
            yield one_line(f"execution: {target.target}: {counts}")
        if target.suspects:
            yield one_line(f"suspect: {target.target}: {target.suspects:,} call {SUSPECT}")
        if target.fallbacks:
            count = plural(target.fallbacks, "function")
            yield one_line(
                f"fallback: {target.target}: GlobalISel left {count} to SelectionDAG: {see} --fallback"
            )
    for key, wrong in list(summary.wrong_code.items())[:LISTED_GROUPS]:
        yield f"wrong code, as comparisons found: {plural(wrong, 'function')}: {see} --signature {key}"
    entries = list(failure_blocks(summary.failures, run.id, LISTED_GROUPS, reproduce=True))
    yield from block_lines(failure_section("Failures", summary.failures, entries, f"{see} --failed"))
    yield from block_lines(unused_sections(run.run_lines, LISTED_GROUPS))


def pair_lines(pair: Pair) -> Iterator[str]:
    signature = pair.head_signature or pair.base_signature
    if pair.only_in:
        detail = (
            f"only in {pair.only_in}, {pair.head_outcome or pair.base_outcome}"
            + f" ({signature})" * bool(signature)
        )
    elif signature:
        detail = f"{pair.base_outcome} -> {pair.head_outcome} ({signature})"
        detail += f" at {pair.stage}" * (pair.stage not in (None, Stage.SELECTION))
    else:
        detail = f"{pair.base_instructions} -> {pair.head_instructions} instructions"
        if pair.base_bytes is not None and pair.head_bytes is not None:
            detail += f", {pair.base_bytes} -> {pair.head_bytes} bytes"
    for check in CHECKS:
        if (figure := getattr(pair, f"head_{check.name}", None)) is not None:
            detail += f", {getattr(pair, f'base_{check.name}'):g} -> {figure:g} {check.name}"
    if (ran := getattr(pair, "execution", None)) and not signature:
        detail += f", {ran['outcome']}" + one_line(f": {ran['reason']}") * bool(ran["reason"])
    detail += one_line(f", newly needs {' '.join(pair.new_symbols)}") * bool(pair.new_symbols)
    detail += one_line(f", owner {pair.owner}") * bool(pair.owner)
    detail += f", muted until {pair.muted.until}" if pair.muted else ""
    detail += f", group {pair.group}" * bool(pair.group)
    marks = "".join(f" ({mark})" for mark in (pair.gap, pair.flaky and "flaky") if mark)
    yield f"{plain(pair)} {pair.change}{marks}: {detail}"
    for diff in dict.fromkeys(filter(None, (pair.diff, pair.code_diff))):
        yield from diff_lines(diff, "    ")


def result_lines(result: Result, *, full: bool) -> Iterator[str]:
    marks = "".join(
        f" ({mark})" for mark in ("suspect", "fallback", "flaky", "expected") if getattr(result, mark)
    )
    failure, finish = result.failure, result.finish
    if failure is None or result.suspect:
        time = "" if result.select_us is None else f", {result.select_us:,} us"
        calls = f", calls {' '.join(result.libcalls)}" if result.libcalls else ""
        detail = f"{plural(result.instructions or 0, 'instruction')}{time}{calls}"
        detail += f", {plural(finish.bytes, 'byte')}" if finish and finish.bytes is not None else ""
    else:
        detail = failure.message.replace("\n", "; ")
        marks += f" at {failure.stage}" * (failure.stage != Stage.SELECTION)
    if result.wrong_code and failure is None:
        marks += f" (a comparison found its code wrong: {result.wrong_code})"
    outcome = failure.outcome if failure else result.outcome
    yield one_line(f"{result} {outcome}{marks}: {detail}")
    if full:
        parts = {
            "symbol": result.function if result.is_mangled else None,
            "signature": failure and failure.signature,
            "reproduce": result.reproduce,
            "IR": result.ir,
            "MIR": result.mir,
            "code": finish and finish.code,
            "stderr": result.stderr,
        }
        for title, text in parts.items():
            if text:
                yield f"  {title}:"
                yield from block(text.rstrip(), "    ")
