"""`reduce`, and the commands that read its results."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from iselwatch.backend import open_backend
from iselwatch.commands.inspection import list_as
from iselwatch.commands.options import (
    LARGEST_ID,
    Format,
    Limit,
    OnlyFunction,
    OnlyModule,
    OnlySignature,
    OnlyTarget,
    OutputFormat,
    options_of,
)
from iselwatch.commands.sandbox import with_sandbox_options
from iselwatch.commands.selecting import AllowUnknown, Memory, NoCache, Timeout
from iselwatch.commands.triage.subject import Engine, File, Function, Target
from iselwatch.outputs import check_outputs
from iselwatch_services import defaults
from iselwatch_services.errors import InputError

if TYPE_CHECKING:
    from iselwatch_services.triage.models import Reduction

app = typer.Typer()


class BugFormat(StrEnum):
    MARKDOWN = "markdown"
    LIT = "lit"
    JSON = "json"


@app.command()
@with_sandbox_options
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
        int | None, typer.Option(metavar="N", help="The growth over the base to keep. [default: half]")
    ] = None,
    measure: Annotated[
        Literal["instructions", "bytes"] | None,
        typer.Option(help="Of a growth. [default: whichever grew, instructions first]"),
    ] = None,
    needs: Annotated[
        str | None,
        typer.Option(metavar="GLOB", help="Keep the code needing such a symbol, and the base's not."),
    ] = None,
    budget: Annotated[
        float, typer.Option(metavar="SECONDS", help="The time for the search.")
    ] = defaults.REDUCE_BUDGET,
    report: Annotated[Path | None, typer.Option(metavar="FILE.md", help="Write the bug report.")] = None,
    lit: Annotated[Path | None, typer.Option(metavar="FILE.ll", help="Write the case as a lit test.")] = None,
    timeout: Timeout = defaults.REDUCE_TIMEOUT,
    memory: Memory = defaults.MEMORY_MIB,
    no_cache: NoCache = False,
    allow_unknown_features: AllowUnknown = False,
    output_format: OutputFormat = Format.TEXT,
) -> None:
    """Shrink a function to the smallest IR that shows its fault.

    The fault is a failure at any stage, or growth or a new symbol since --base.
    """
    from iselwatch.arguments import add_subject
    from iselwatch.views.layout import block, show, show_json
    from iselwatch.views.triage import ReductionLog, reduction_lines
    from iselwatch.waiting import wait_for
    from iselwatch_services.triage.models import ReduceRequest

    if (min_growth is not None or measure) and base is None:
        raise InputError(f"{'--measure' if measure else '--min-growth'} needs --base")
    output = None if output == Path("-") else output
    check_outputs([file], output, report, lit)
    backend = open_backend(1)
    backend.prepare_engines([engine] if base is None else [base, engine])
    options = options_of(timeout, memory, no_cache, allow_unknown_features)
    subject = add_subject(backend, file, function, target)
    asked = {"budget": budget, "min_growth": min_growth, "measure": measure, "needs": needs}
    request = ReduceRequest.model_validate(
        {**subject, **asked, "options": options, "engine": engine, "base": base}
    )
    log = ReductionLog()
    try:
        started = backend.submit_reduction(request)
        reduction = wait_for(backend, started, log)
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
    reduction: Annotated[int, typer.Argument(metavar="REDUCTION", min=1, max=LARGEST_ID, help="Its id.")],
    output_format: Annotated[BugFormat, typer.Option("--format")] = BugFormat.MARKDOWN,
) -> None:
    """Print a reduced case as a report to file, or a lit test."""
    from iselwatch.views.layout import show_json
    from iselwatch_services.text import printable

    found = open_backend().get_bug_report(reduction)
    if output_format == BugFormat.JSON:
        show_json(found)
    else:
        print(printable(found.lit_test if output_format == BugFormat.LIT else found.markdown), end="")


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
    from iselwatch.views.layout import where
    from iselwatch_services.triage.models import ReductionQuery

    query = ReductionQuery(signature=signature, module=module, function=function, target=target, limit=limit)
    list_as(
        open_backend().list_reductions(query).items,
        output_format,
        ["reduction", "state", "engine", "function", "signature", "instructions", "cause"],
        lambda r: [
            str(r.id),
            r.state,
            r.engine.name,
            where(r.module, r.function, r.target),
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
    """Group a signature's reduced cases by their operations."""
    from iselwatch.arguments import checked_signature
    from iselwatch.views.layout import where

    list_as(
        open_backend().list_causes(checked_signature(signature)),
        output_format,
        ["cause", "functions", "reduction", "smallest"],
        lambda c: [
            c.cause,
            c.count,
            str(c.smallest.id),
            where(c.smallest.module, c.smallest.function, c.smallest.target),
        ],
    )


def _write_case(reduction: "Reduction", output: Path | None, report: Path | None, lit: Path | None) -> None:
    from iselwatch_services.triage.reduce import bug_report

    texts = bug_report.bug_report(reduction)
    ir = reduction.case.ir if reduction.case else ""
    for path, text in ((output, ir), (report, texts.markdown), (lit, texts.lit_test)):
        if path:
            path.write_text(text, "utf-8")
