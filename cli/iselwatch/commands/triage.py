"""The commands that go from a finding to a bug report: reduce, bisect and explain."""

import os
import re
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from iselwatch.backend import Backend, open_backend
from iselwatch.commands.inspection import list_as
from iselwatch.commands.options import (
    ENGINE_HELP,
    Format,
    Limit,
    OnlyFunction,
    OnlyModule,
    OnlySignature,
    OnlyTarget,
    OutputFormat,
)
from iselwatch.commands.selecting import AllowUnknown, Memory, NoCache, Timeout
from iselwatch_services.errors import InputError, IselwatchError

if TYPE_CHECKING:
    from iselwatch_services.triage.models import Bisection, Reduction

app = typer.Typer()

File = Annotated[str, typer.Argument(metavar="FILE", help="A .ll or .bc file.")]
Function = Annotated[str, typer.Option("--function", metavar="NAME", help="Unquoted, and without @.")]
Engine = Annotated[str, typer.Option("--engine", metavar="ENGINE", help=ENGINE_HELP)]
Target = Annotated[
    str,
    typer.Option(
        "--target", metavar="TARGET", help="A preset, or TRIPLE[:CPU[:FEATURES[:ABI[:RELOCATION]]]]."
    ),
]
_LARGEST_ID = 2**31 - 1
# What `git bisect run` understands. To git, this command's usual 2 and 3 would mean "bad".
_GIT_STATUS = {"good": 0, "bad": 1, "skipped": 125}
_GIT_ABORT = 128


class Symptom(StrEnum):
    FAILURE = "failure"
    GROWTH = "growth"
    CHANGE = "change"


class ReportFormat(StrEnum):
    MARKDOWN = "markdown"
    LIT = "lit"
    JSON = "json"


@app.command()
def reduce(
    file: File,
    *,
    function: Function,
    engine: Engine,
    target: Target,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="OUT.ll", help="[default: print the case]")
    ] = None,
    base: Annotated[
        str | None,
        typer.Option(
            metavar="ENGINE", help="It must keep passing; if both pass, the growth from it is kept."
        ),
    ] = None,
    min_growth: Annotated[
        int | None, typer.Option(metavar="N", help="Instructions over the base to keep. [default: half]")
    ] = None,
    budget: Annotated[float, typer.Option(metavar="SECONDS", help="The time for the search.")] = 120,
    report: Annotated[Path | None, typer.Option(metavar="FILE.md", help="Write the bug report.")] = None,
    lit: Annotated[Path | None, typer.Option(metavar="FILE.ll", help="Write the case as a lit test.")] = None,
    timeout: Timeout = 10,
    memory: Memory = 4096,
    no_cache: NoCache = False,
    allow_unknown_features: AllowUnknown = False,
    output_format: OutputFormat = Format.TEXT,
) -> None:
    """Shrink a function to the smallest IR that still fails in the same way, or still grows."""
    from iselwatch.triage import triage_of, wait_for
    from iselwatch.views.layout import block, show, show_json
    from iselwatch.views.triage import ReductionLog, reduction_lines
    from iselwatch_services.triage.models import ReduceRequest

    if min_growth is not None and base is None:
        raise InputError("--min-growth needs --base")
    output = None if output == Path("-") else output
    _check_outputs(file, output, report, lit)
    backend = open_backend()
    backend.prepare_engines([engine] if base is None else [base, engine])
    subject = _subject(backend, file, function, target, timeout, memory, no_cache, allow_unknown_features)
    request = ReduceRequest(**subject, engine=engine, base=base, budget=budget, min_growth=min_growth)
    triage, log = triage_of(backend), ReductionLog()
    try:
        started = triage.submit_reduction(request)
        reduction = wait_for(backend, started, triage.get_reduction, triage.cancel_reduction, log)
    except KeyboardInterrupt:
        if log.latest and log.latest.case and output:
            _write_case(log.latest, output, report, lit)
            print(f"iselwatch: interrupted; the best case so far is in {output}", file=sys.stderr)
        raise
    _write_case(reduction, output, report, lit)
    if output_format == Format.JSON:
        show_json(reduction)
    elif output is None and reduction.case:
        print(*reduction_lines(reduction), sep="\n", file=sys.stderr)
        show(block(reduction.case.ir.rstrip(), ""))
    else:
        show(reduction_lines(reduction))


@app.command()
def bug_report(
    reduction: Annotated[int, typer.Argument(metavar="REDUCTION", min=1, max=_LARGEST_ID, help="Its id.")],
    output_format: Annotated[ReportFormat, typer.Option("--format")] = ReportFormat.MARKDOWN,
) -> None:
    """Print a reduced case as a report that is ready to file, or as a lit test."""
    from iselwatch.triage import triage_of
    from iselwatch.views.layout import show_json
    from iselwatch_services.text import printable

    found = triage_of(open_backend()).get_bug_report(reduction)
    if output_format == ReportFormat.JSON:
        show_json(found)
    else:
        print(printable(found.lit_test if output_format == ReportFormat.LIT else found.markdown), end="")


@app.command()
def reductions(
    signature: OnlySignature = None,
    module: OnlyModule = None,
    function: OnlyFunction = None,
    target: OnlyTarget = None,
    limit: Limit = 50,
    output_format: OutputFormat = Format.TEXT,
) -> None:
    """List reductions, the newest first. A server makes some by itself."""
    from iselwatch.triage import triage_of
    from iselwatch.views.layout import where
    from iselwatch_services.triage.models import ReductionQuery

    query = ReductionQuery(signature=signature, module=module, function=function, target=target, limit=limit)
    list_as(
        triage_of(open_backend()).list_reductions(query).items,
        output_format,
        ["reduction", "state", "engine", "function", "signature", "instructions", "cause"],
        lambda r: [
            str(r.id),
            r.state,
            r.engine.name,
            where(r.path, r.function, r.target),
            r.case and r.case.signature,
            r.case and r.case.ir_instructions,
            r.error or (r.case and r.case.cause),
        ],
    )


@app.command()
def causes(
    signature: Annotated[str, typer.Argument(metavar="SIGNATURE", help="A failure's signature.")],
    output_format: OutputFormat = Format.TEXT,
) -> None:
    """Group a signature's reduced cases by the operations that are left in them."""
    from iselwatch.triage import triage_of
    from iselwatch.views.layout import where

    if not re.fullmatch(r"[0-9a-f]{16}", signature):
        raise InputError(f"{signature!r} is not a signature, which has 16 hexadecimal digits")
    list_as(
        triage_of(open_backend()).list_causes(signature),
        output_format,
        ["cause", "functions", "reduction", "smallest"],
        lambda c: [
            c.cause,
            c.count,
            str(c.smallest.id),
            where(c.smallest.path, c.smallest.function, c.smallest.target),
        ],
    )


@app.command()
def bisect(
    file: File,
    *,
    function: Function,
    engines: Annotated[
        list[str], typer.Option("--engine", metavar="ENGINE", help=f"Repeat, the oldest first. {ENGINE_HELP}")
    ],
    target: Target,
    symptom: Annotated[
        Symptom | None,
        typer.Option(help="What is bad. [default: a failure at either end, or else growth]"),
    ] = None,
    signature: Annotated[
        str | None, typer.Option(metavar="KEY", help="Only this failure is bad; skip builds with another.")
    ] = None,
    max_instructions: Annotated[
        int | None, typer.Option(metavar="N", help="More is bad. [default: halfway from oldest to newest]")
    ] = None,
    git: Annotated[
        bool,
        typer.Option(
            "--git", help="For `git bisect run`: exit 0, 1 or 125 as the last engine is good, bad or unfit."
        ),
    ] = False,
    timeout: Timeout = 30,
    memory: Memory = 4096,
    no_cache: NoCache = False,
    allow_unknown_features: AllowUnknown = False,
    output_format: OutputFormat = Format.TEXT,
) -> None:
    """Find the first engine on which a function fails, grows or changes."""
    from iselwatch.triage import triage_of, wait_for
    from iselwatch.views.layout import show, show_json
    from iselwatch.views.triage import bisection_lines
    from iselwatch_services.text import one_line
    from iselwatch_services.triage.models import BisectRequest

    status_on_error = _GIT_ABORT
    try:
        backend = open_backend()
        subject = _subject(backend, file, function, target, timeout, memory, no_cache, allow_unknown_features)
        asked = {"symptom": symptom, "signature": signature, "max_instructions": max_instructions}
        request = BisectRequest.model_validate({**subject, **asked, "engines": engines})
        backend.prepare_engines(engines[:-1])
        status_on_error = _GIT_STATUS["skipped"]  # this commit did not build
        backend.prepare_engines(engines[-1:])
        status_on_error = _GIT_ABORT
        triage = triage_of(backend)
        bisection = triage.submit_bisection(request)
        try:
            bisection = wait_for(backend, bisection, triage.get_bisection, triage.cancel_bisection)
        except InputError:
            status_on_error = _git_status(triage.get_bisection(bisection.id))
            raise
    except (IselwatchError, OSError, ValueError) as error:
        if not git:
            raise
        print(f"iselwatch: error: {one_line(str(error))}", file=sys.stderr)
        raise typer.Exit(status_on_error) from None
    if output_format == Format.JSON:
        show_json(bisection)
    else:
        show(bisection_lines(bisection))
    raise typer.Exit(_git_status(bisection) if git else 0)


@app.command()
def explain(
    file: File,
    *,
    function: Function,
    target: Target,
    engine: Engine = "builtin",
    phases: Annotated[
        list[str] | None, typer.Option("--phase", metavar="NAME", help="Only this phase. Repeat for more.")
    ] = None,
    block: Annotated[str | None, typer.Option(metavar="NAME", help="Only this block, such as bb.0.")] = None,
    node: Annotated[
        str | None,
        typer.Option(metavar="tN", help="Show where one node came from, and the matcher's attempts."),
    ] = None,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write one page with drawn graphs.")
    ] = None,
    timeout: Timeout = 30,
    memory: Memory = 4096,
    no_cache: NoCache = False,
    allow_unknown_features: AllowUnknown = False,
    output_format: OutputFormat = Format.TEXT,
) -> None:
    """Show a function's DAG after each phase, and where each node came from."""
    from iselwatch.triage import triage_of, wait_for
    from iselwatch.views.explanations import node_lines, trace_lines
    from iselwatch.views.layout import show, show_json
    from iselwatch_services.triage.models import ExplainRequest

    _check_outputs(file, html)
    backend = open_backend()
    backend.prepare_engines([engine])
    subject = _subject(backend, file, function, target, timeout, memory, no_cache, allow_unknown_features)
    triage = triage_of(backend)
    started = triage.submit_explanation(ExplainRequest(**subject, engine=engine))
    explanation = wait_for(backend, started, triage.get_explanation, triage.cancel_explanation)
    trace = triage.get_trace(explanation.id)
    if html:
        from iselwatch_dashboards.explain.page import render

        html.write_text(render(explanation, trace), "utf-8")
    if output_format == Format.JSON:
        show_json(trace)
    elif node:
        show(node_lines(trace, block, node))
    elif block or phases or not html:
        show(trace_lines(trace, block, phases or []))


@app.command()
def patterns(
    run: Annotated[
        int | None, typer.Argument(metavar="[RUN]", min=1, max=_LARGEST_ID, help="A run of `builtin`.")
    ] = None,
    comparison: Annotated[
        int | None,
        typer.Option(metavar="ID", min=1, max=_LARGEST_ID, help="A comparison of two, in place of RUN."),
    ] = None,
    unused: Annotated[bool, typer.Option("--unused", help="List those that the run never used.")] = False,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="Show the first N for each target.")] = 30,
    output_format: OutputFormat = Format.TEXT,
) -> None:
    """Show the built-in engine's pattern coverage of a run, or the patterns behind a comparison's changes."""
    from iselwatch.triage import triage_of
    from iselwatch.views.layout import show, show_json
    from iselwatch.views.triage import change_lines, coverage_lines

    triage = triage_of(open_backend())
    if run is not None and comparison is None:
        covered = triage.pattern_coverage(run)
        answer: list[Any] = covered
        lines = [line for target in covered for line in coverage_lines(target, limit, unused=unused)]
    elif comparison is not None and run is None:
        answer = triage.pattern_changes(comparison)
        lines = [line for target in answer for line in change_lines(target, limit)]
    else:
        raise InputError("give either RUN or --comparison ID")
    if output_format == Format.JSON:
        show_json(answer)
    else:
        show(lines[1:])


def _subject(
    backend: Backend,
    file: str,
    function: str,
    target: str,
    timeout: float,
    memory: int,
    no_cache: bool,
    allow_unknown_features: bool,
) -> dict[str, Any]:
    from iselwatch.triage import add_module
    from iselwatch_services.text import decode

    path, digest = add_module(backend, file)
    options = {
        "timeout": timeout,
        "memory_mib": memory,
        "use_cache": not no_cache,
        "allow_unknown_features": allow_unknown_features,
    }
    name = decode(os.fsencode(function))
    return {"module": digest, "path": path, "function": name, "target": target, "options": options}


def _check_outputs(file: str, *outputs: Path | None) -> None:
    """Before the work, and not after it."""
    taken = {Path(file).resolve()}
    for output in filter(None, outputs):
        if output.resolve() in taken:
            raise InputError(f"{output} would overwrite the input or another output")
        if output.is_dir() or not output.parent.is_dir():
            raise InputError(
                f"{output} is a folder" if output.is_dir() else f"{output.parent}: no such folder"
            )
        taken.add(output.resolve())


def _write_case(reduction: "Reduction", output: Path | None, report: Path | None, lit: Path | None) -> None:
    from iselwatch_services.triage import bug_report

    texts = bug_report.bug_report(reduction)
    ir = reduction.case.ir if reduction.case else ""
    for path, text in ((output, ir), (report, texts.markdown), (lit, texts.lit_test)):
        if path:
            path.write_text(text, "utf-8")


def _git_status(bisection: "Bisection") -> int:
    reference, last = bisection.steps[0].judgement, bisection.steps[-1].judgement
    if len(bisection.steps) > 1 and reference != "good" and last != "skipped":
        return _GIT_ABORT  # there is nothing sound to compare with
    return _GIT_STATUS.get(last, _GIT_ABORT)
