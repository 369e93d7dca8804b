"""The commands that read what is stored."""

import os
import shlex
import stat
import sys
from collections.abc import Callable, Iterable, Sequence
from enum import StrEnum
from itertools import islice, takewhile
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

import typer

from iselwatch.backend import open_backend
from iselwatch.commands.options import (
    LARGEST_ID,
    ComparisonFormat,
    ComparisonId,
    Format,
    Limit,
    OnlyFunction,
    OnlyModule,
    OnlySignature,
    OnlyTarget,
    OutputFormat,
    ReportFormat,
    RowFormat,
    RowsFormat,
    RunId,
)
from iselwatch.commands.selecting import show_report
from iselwatch.streams import has_reader
from iselwatch_services.results.outcomes import Outcome, Stage

if TYPE_CHECKING:
    from pydantic import BaseModel

M = TypeVar("M", bound="BaseModel")
app = typer.Typer()


@app.command()
def results(
    run: RunId,
    target: OnlyTarget = None,
    module: OnlyModule = None,
    function: OnlyFunction = None,
    signature: OnlySignature = None,
    outcome: Annotated[Outcome | None, typer.Option(metavar="NAME", help="Only this outcome.")] = None,
    failed: Annotated[bool, typer.Option("--failed", help="Only failures, at any stage.")] = False,
    fallback: Annotated[
        bool, typer.Option("--fallback", help="Only what GlobalISel left to SelectionDAG.")
    ] = False,
    full: Annotated[bool, typer.Option("--full", help="Add the IR, the MIR, the code and stderr.")] = False,
    output_format: RowsFormat = RowFormat.TEXT,
) -> None:
    """Print a run's result for each function and target."""
    from iselwatch.views.runs import result_lines
    from iselwatch_services.paging import every_item
    from iselwatch_services.runs.results import ResultQuery

    backend = open_backend()
    if (state := backend.get_run(run).state) != "finished":
        print(f"iselwatch: run {run} is {state}, so its results are not complete", file=sys.stderr)
    query = ResultQuery(
        target=target,
        module=module,
        function=function,
        signature=signature,
        outcome=outcome,
        failed=failed,
        fallback=fallback,
        full=full,
        limit=200 if full else 2000,
    )
    found = every_item(lambda page: backend.list_results(run, page), query)
    if not _stream(found, output_format, lambda result: result_lines(result, full=full)):
        _say_no_match(f"no result of run {run}", query)


@app.command()
def changes(
    comparison: ComparisonId,
    kind: Annotated[
        str | None,
        typer.Option(
            "--change",
            metavar="KIND",
            help="new_failure, fixed, still_failing, changed, unchanged or not_compared.",
        ),
    ] = None,
    target: OnlyTarget = None,
    module: OnlyModule = None,
    function: OnlyFunction = None,
    signature: OnlySignature = None,
    stage: Annotated[
        Stage | None, typer.Option(case_sensitive=False, help="Only failures and fixes of this stage.")
    ] = None,
    differs: Annotated[
        Literal["selection", "code"] | None, typer.Option(help="Only where this differs.")
    ] = None,
    group: Annotated[str | None, typer.Option(metavar="NAME", help="Only this group of a report.")] = None,
    sort: Annotated[
        str | None, typer.Option(metavar="FIGURE", help="By growth in bytes, instructions or cycles.")
    ] = None,
    top: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=LARGEST_ID, help="The first N; without --sort, by bytes."),
    ] = None,
    diff: Annotated[bool, typer.Option("--diff", help="Add the diff of what was selected.")] = False,
    code_diff: Annotated[bool, typer.Option("--code-diff", help="Add that of the finished code.")] = False,
    output_format: RowsFormat = RowFormat.TEXT,
) -> None:
    """Print each function that differs in a comparison."""
    from iselwatch.views.runs import pair_lines
    from iselwatch_services.comparisons.search import PairQuery
    from iselwatch_services.paging import every_item

    backend = open_backend()
    filters = {
        "change": kind,
        "target": target,
        "module": module,
        "function": function,
        "signature": signature,
        "stage": stage,
        "differs": differs,
        "group": group,
        "sort": sort or ("bytes" if top else None),
    }
    limit = min(top or 2000, 200 if diff or code_diff else 2000)
    query = PairQuery.model_validate({**filters, "diff": diff, "code_diff": code_diff, "limit": limit})
    query.fold = output_format == RowFormat.TEXT
    found = islice(every_item(lambda page: backend.list_changes(comparison, page), query), top)
    if not _stream(found, output_format, pair_lines):
        _say_no_match(f"nothing {'' if kind else 'that differs '}in comparison {comparison}", query)


@app.command()
def case(digest: Annotated[str, typer.Argument(help="From a failure's `reproduce` command.")]) -> None:
    """Print the input that reproduces a failure."""
    try:
        content = open_backend().get_case(digest)
    except Exception:
        if stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode):
            print("exit 2 # iselwatch has no such case")  # llc and sh would take no input for a success
        raise
    sys.stdout.buffer.write(content)


@app.command()
def summary(run: RunId, output_format: OutputFormat = Format.TEXT) -> None:
    """Print a stored run's state, totals and failures."""
    from iselwatch.views.layout import show, show_json
    from iselwatch.views.runs import summary_lines

    found = open_backend().run_summary(run)
    if output_format == Format.JSON:
        show_json(found)
    else:
        show(summary_lines(found))


@app.command()
def report(
    comparison: ComparisonId,
    full: Annotated[bool, typer.Option("--full", help="Do not cut the text to one page.")] = False,
    output_format: ComparisonFormat = ReportFormat.TEXT,
) -> None:
    """Print a stored comparison's report."""
    show_report(open_backend().get_report(comparison), output_format, in_full=full)


@app.command()
def runs(
    engine: Annotated[str | None, typer.Option(metavar="NAME", help="Only runs of this engine.")] = None,
    corpus: Annotated[str | None, typer.Option(metavar="NAME", help="Only runs on this corpus.")] = None,
    branch: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only runs labelled with this branch.")
    ] = None,
    limit: Limit = 50,
    output_format: OutputFormat = Format.TEXT,
) -> None:
    """List runs, the newest first."""
    from iselwatch_services.runs.catalog import RunQuery

    list_as(
        open_backend().list_runs(RunQuery(engine=engine, corpus=corpus, branch=branch, limit=limit)).items,
        output_format,
        ["run", "started", "state", "engine", "corpus", "targets", "results", "failed", "labels"],
        lambda run: [
            str(run.id),
            run.created_at,
            run.state,
            run.engine.name,
            f"{run.corpus.name}@{run.corpus.version}",
            "RUN lines" if run.run_lines else " ".join(target.name for target in run.targets),
            sum(target.functions or 0 for target in run.targets),
            sum(target.failed or 0 for target in run.targets),
            " ".join(f"{name}={value}" for name, value in run.labels if value),
        ],
    )


@app.command()
def comparisons(limit: Limit = 50, output_format: OutputFormat = Format.TEXT) -> None:
    """List comparisons, the newest first."""
    from iselwatch_services.comparisons.catalog import ComparisonQuery

    list_as(
        open_backend().list_comparisons(ComparisonQuery(limit=limit)).items,
        output_format,
        ["comparison", "started", "verdict", "base", "head", "new failures", "fixed", "changed"],
        lambda c: [
            str(c.id),
            c.created_at,
            c.verdict or c.state,
            *(f"{run.engine.name} (run {run.id})" for run in (c.base, c.head)),
            *(c.counts and getattr(c.counts, name) for name in ("new_failure", "fixed", "changed")),
        ],
    )


@app.command()
def engines(output_format: OutputFormat = Format.TEXT) -> None:
    """List the engines: those at hand, and those of stored runs."""
    from iselwatch_services.fleet.engines import SHORT_DIGEST

    list_as(
        open_backend().engines_at_hand(),
        output_format,
        ["name", "digest", "kind", "version", "flags", "workers", "runs"],
        lambda e: [e.name, e.digest[:SHORT_DIGEST], e.kind, e.version, e.flags, e.workers, e.runs],
    )


@app.command()
def targets(output_format: OutputFormat = Format.TEXT) -> None:
    """List the target presets."""
    from iselwatch_services.targets import list_presets

    list_as(
        list_presets(),
        output_format,
        ["preset", "llc flags"],
        lambda preset: [preset.name, " ".join(preset.flags)],
    )


@app.command()
def corpora(output_format: OutputFormat = Format.TEXT) -> None:
    """List the stored corpora."""
    list_as(
        open_backend().list_corpora(),
        output_format,
        ["name", "version", "modules", "stored", "digest"],
        lambda corpus: [
            corpus.name,
            corpus.version,
            corpus.module_count,
            corpus.created_at,
            corpus.digest[:12],
        ],
    )


def list_as(
    items: Sequence[M], output_format: StrEnum, header: Sequence[str], row: Callable[[M], Sequence[object]]
) -> None:
    from iselwatch.views.layout import show, show_json, table

    if output_format == Format.JSON:
        show_json(items)
    else:
        show(table(header, map(row, items)))


def _say_no_match(subject: str, query: "BaseModel") -> None:
    from iselwatch_services.text import one_line

    names = (
        "change",
        "target",
        "module",
        "function",
        "signature",
        "outcome",
        "failed",
        "fallback",
        "stage",
        "differs",
        "group",
    )
    given = {name: value for name, value in query if name in names and value not in (None, False)}
    if flags := " ".join(
        f"--{name}" if it is True else f"--{name} {shlex.quote(it)}" for name, it in given.items()
    ):
        print(one_line(f"iselwatch: {subject} matches {flags}"), file=sys.stderr)


def _stream(items: Iterable[M], output_format: RowFormat, lines: Callable[[M], Iterable[str]]) -> bool:
    """Whether there was any."""
    import json

    from iselwatch.views.layout import show

    opening = "["
    for item in takewhile(lambda _: has_reader(), items):
        if output_format == RowFormat.TEXT:
            show(lines(item))
        elif output_format == RowFormat.JSONL:
            print(json.dumps(item.model_dump(mode="json")))
        else:
            print(opening, json.dumps(item.model_dump(mode="json")), sep="\n", end="")
        opening = ","
    if output_format == RowFormat.JSON:
        print("[]" if opening == "[" else "\n]")
    return opening != "[" or not has_reader()
