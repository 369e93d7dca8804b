"""The commands that select: run, compare and demo."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from iselwatch.backend import Backend, open_backend
from iselwatch.commands.comparing import FILE_FORMATS, CompareCommand
from iselwatch.commands.options import (
    ENGINE_HELP,
    ComparisonFormat,
    Format,
    OutputFormat,
    Processes,
    ReportFormat,
    options_of,
)
from iselwatch.commands.sandbox import with_sandbox_options
from iselwatch.exits import OF_VERDICT, Status
from iselwatch.outputs import check_reports, withdraw_reports
from iselwatch_services import defaults
from iselwatch_services.errors import InputError

if TYPE_CHECKING:
    from iselwatch_services.comparisons.models import Comparison, Report
    from iselwatch_services.runs.models import Labels, Run, RunOptions

app = typer.Typer()

Paths = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="PATH", show_default=False, help="IR, objects and libraries with bitcode, folders, archives."
    ),
]
Targets = Annotated[
    list[str] | None,
    typer.Option(
        "--target",
        metavar="TARGET",
        help="A preset, TRIPLE[:CPU[:FEATURES[:ABI[:RELOCATION]]]], or `module` for the triple that each "
        "module names. Repeat for more.",
    ),
]
RunLines = Annotated[
    bool,
    typer.Option(
        "--run-lines",
        help="Run each llc RUN line of a lit test, with its flags. A --target is for lines that name none.",
    ),
]
CorpusName = Annotated[
    str | None,
    typer.Option(
        "--corpus",
        metavar="NAME[@VERSION]",
        help="The name to store PATH under; without PATH, a stored corpus.",
    ),
]
Timeout = Annotated[float | None, typer.Option(metavar="SECONDS", help="The CPU time for one function.")]
Memory = Annotated[
    int | None, typer.Option(metavar="MIB", help="The address space of one engine process; 0 for no limit.")
]
NoCache = Annotated[bool, typer.Option("--no-cache", help="Select again what is stored already.")]
NoFinish = Annotated[bool, typer.Option("--no-finish", help="Stop after selection.")]
AllowUnknown = Annotated[
    bool,
    typer.Option(
        "--allow-unknown-features", help="Let the engine ignore a target feature that it does not know."
    ),
]
Commit = Annotated[str | None, typer.Option("--commit", metavar="SHA", help="Label: the engine's commit.")]
CommitTime = Annotated[
    str | None, typer.Option(metavar="TIME", help="Label: its time, as `git show -s --format=%cI` prints it.")
]
Release = Annotated[str | None, typer.Option(metavar="NUMBER", help="Label: the engine's release.")]
Branch = Annotated[str | None, typer.Option(metavar="NAME", help="Label: its branch.")]
PullRequest = Annotated[str | None, typer.Option(metavar="ID", help="Label: its pull request.")]
IdempotencyKey = Annotated[
    str | None, typer.Option(metavar="KEY", help="A second submission with this key joins the first.")
]
WaitForWorker = Annotated[
    float,
    typer.Option(
        metavar="SECONDS", min=0, help="On a server: how long to wait for a worker to offer the engine."
    ),
]


@app.command()
@with_sandbox_options
def run(
    context: typer.Context,
    paths: Paths = None,
    *,
    engine: Annotated[str, typer.Option("--engine", metavar="ENGINE", help=ENGINE_HELP)],
    targets: Targets = None,
    run_lines: RunLines = False,
    processes: Processes = None,
    timeout: Timeout = defaults.TIMEOUT,
    memory: Memory = defaults.MEMORY_MIB,
    no_cache: NoCache = False,
    no_finish: NoFinish = False,
    allow_unknown_features: AllowUnknown = False,
    corpus: CorpusName = None,
    commit: Commit = None,
    commit_time: CommitTime = None,
    release: Release = None,
    branch: Branch = None,
    pull_request: PullRequest = None,
    idempotency_key: IdempotencyKey = None,
    wait_for_worker: WaitForWorker = 0,
    execute: Annotated[
        bool, typer.Option("--execute", help="Run every function, and set it against the IR.")
    ] = False,
    output_format: OutputFormat = Format.TEXT,
) -> None:
    """Select and finish every function of a corpus with one engine."""
    from iselwatch_services.submissions import RunRequest

    options, labels = _options_and_labels(context.params)
    _check_targets(targets, run_lines, allow_unknown_features)
    backend = open_backend(processes)
    backend.prepare_engines([engine], wait_for_worker)
    name, version = _corpus(backend, paths, corpus)
    request = RunRequest(
        corpus=name,
        corpus_version=version,
        engine=engine,
        targets=targets or [],
        run_lines=run_lines,
        options=options,
        labels=labels,
    )
    finish_run(backend, backend.submit_run(request, idempotency_key), output_format)


@app.command(cls=CompareCommand)
@with_sandbox_options
def compare(
    context: typer.Context,
    paths: Paths = None,
    *,
    base: Annotated[str | None, typer.Option(metavar="ENGINE", help=ENGINE_HELP)] = None,
    head: Annotated[
        str | None, typer.Option(metavar="ENGINE", help="The engine under test. The labels are its.")
    ] = None,
    base_paths: Annotated[
        list[str] | None,
        typer.Option(
            "--base-path", metavar="PATH", help="Base's own corpus, as from an older clang. Repeat for more."
        ),
    ] = None,
    base_run: Annotated[
        int | None, typer.Option(metavar="RUN", help="A stored run, in place of --base.")
    ] = None,
    head_run: Annotated[
        int | None, typer.Option(metavar="RUN", help="A stored run, in place of --head.")
    ] = None,
    targets: Targets = None,
    run_lines: RunLines = False,
    processes: Processes = None,
    timeout: Timeout = None,
    memory: Memory = None,
    no_cache: NoCache = False,
    no_finish: NoFinish = False,
    allow_unknown_features: AllowUnknown = False,
    corpus: CorpusName = None,
    commit: Commit = None,
    commit_time: CommitTime = None,
    release: Release = None,
    branch: Branch = None,
    pull_request: PullRequest = None,
    idempotency_key: IdempotencyKey = None,
    wait_for_worker: WaitForWorker = 0,
    policy: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="The gate's policy. [default: the corpus's iselwatch.toml]",
        ),
    ] = None,
    size: Annotated[bool, typer.Option("--size", help="Sizes are reported with or without it.")] = False,
    output_format: ComparisonFormat = ReportFormat.TEXT,
    markdown: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the report for a pull request.")
    ] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write it as JUnit XML.")] = None,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write it as one HTML page.")] = None,
) -> None:
    """Compare two engines on a corpus, or two stored runs.

    Limits default to those of a stored side, or else to those of `run`.
    Exits with 0 if the gate passes, 1 if it fails, and 3 if there is no verdict.
    """
    from iselwatch.arguments import policy_fields
    from iselwatch_services.comparisons.policy import Checks
    from iselwatch_services.submissions import ComparisonRequest

    options, labels = _options_and_labels(context.params)
    for side, engine, stored in (("base", base, base_run), ("head", head, head_run)):
        if (engine is None) == (stored is None):
            raise InputError(f"give either --{side} ENGINE or --{side}-run RUN")
    if base_paths and base is None:
        raise InputError("a stored base run has its own corpus: leave out --base-path, or give --base ENGINE")
    engines = [engine for engine in (base, head) if engine is not None]
    if not engines and (paths or corpus or targets or run_lines):
        raise InputError(
            "two stored runs are compared as they are: leave out PATH, --corpus, --target and --run-lines"
        )
    if targets or len(engines) == 2:
        _check_targets(targets, run_lines, allow_unknown_features)
    checks = Checks(size=size, **context.meta["checks"], **policy_fields(policy))
    files = {name: file for name, file in zip(FILE_FORMATS, (markdown, junit, html), strict=True) if file}
    check_reports(
        [
            *(paths or ()),
            *(base_paths or ()),
            policy,
            *(word for each in engines for word in re.split("[ =]", each)),
        ],
        files,
    )
    withdraw_reports(files, "the comparison has not ended")  # in case that this process is killed
    backend = open_backend(processes)
    backend.prepare_engines(engines, wait_for_worker)
    name, version = _corpus(backend, paths, corpus) if paths or corpus or len(engines) == 2 else (None, None)
    request = ComparisonRequest(
        corpus=name,
        corpus_version=version,
        **_base_corpus(backend, base_paths, name or backend.get_run(head_run or 0).corpus.name)
        if base_paths
        else {},
        base=base,
        head=head,
        base_run=base_run,
        head_run=head_run,
        targets=targets or [],
        run_lines=run_lines,
        options=options,
        labels=labels,
        checks=checks,
    )
    report = _wait(backend, backend.submit_comparison(request, idempotency_key))
    for name, file in files.items():
        file.write_text(_render(report, name), "utf-8")
    show_report(report, output_format)
    raise typer.Exit(OF_VERDICT[report.verdict])


@app.command()
def demo(processes: Processes = None, output_format: ComparisonFormat = ReportFormat.TEXT) -> None:
    """Compare SelectionDAG with GlobalISel. The corpus is built in, and no LLVM is needed."""
    from importlib.resources import files

    from iselwatch.local import Local
    from iselwatch_services.settings import load_settings
    from iselwatch_services.submissions import ComparisonRequest

    base, head = "SelectionDAG=bundled", "GlobalISel=bundled -global-isel"
    backend = Local(load_settings(), processes)
    backend.prepare_engines([base, head])
    corpus = backend.add_corpus([str(files("iselwatch") / "demo_corpus")], "demo")
    request = ComparisonRequest(
        corpus=corpus.name,
        corpus_version=corpus.version,
        base=base,
        head=head,
        targets=["aarch64", "riscv64"],
    )
    show_report(_wait(backend, backend.submit_comparison(request)), output_format)


def finish_run(backend: Backend, started: "Run", output_format: Format, *, is_retry: bool = False) -> None:
    from iselwatch.views.layout import show, show_json
    from iselwatch.views.progress import ProgressDisplay
    from iselwatch.views.runs import summary_lines
    from iselwatch.waiting import wait_for_run

    with ProgressDisplay(on_server=bool(backend.settings.server)) as display:
        summary = wait_for_run(backend, started, display)
    if is_retry:
        backend.decide_again(started)
    if output_format == Format.JSON:
        show_json(summary)
    else:
        show(summary_lines(summary))
    if any(target.lost for target in summary.targets):
        raise typer.Exit(Status.NO_VERDICT)


def _wait(backend: Backend, started: "Comparison") -> "Report":
    from iselwatch.views.progress import ProgressDisplay
    from iselwatch.waiting import wait_for_comparison

    with ProgressDisplay(on_server=bool(backend.settings.server)) as display:
        return wait_for_comparison(backend, started, display)


def show_report(report: "Report", output_format: ReportFormat, *, in_full: bool = False) -> None:
    from iselwatch.views.layout import show_json

    if output_format == ReportFormat.JSON:
        show_json(report)
    else:
        typer.echo(_render(report, output_format, in_full), nl=False)


def _render(report: "Report", name: str, in_full: bool = False) -> str:
    from iselwatch_dashboards.render import render_report

    return render_report(report, name, in_full=in_full)


def _options_and_labels(given: dict[str, Any]) -> "tuple[RunOptions, Labels]":
    """From the flags that `run` and `compare` share."""
    from iselwatch_services.runs.models import Labels, RunOptions

    limits = options_of(given["timeout"], given["memory"], given["no_cache"], given["allow_unknown_features"])
    limits |= {"finish": False} if given["no_finish"] else {}
    if given.get("execute"):
        if given["no_finish"]:
            raise InputError("--execute needs finished code; leave out --no-finish")
        limits["execute"] = True
    return RunOptions(**limits), Labels.model_validate({name: given[name] for name in Labels.model_fields})


def _check_targets(targets: list[str] | None, run_lines: bool, allow_unknown: bool) -> None:
    from iselwatch_services.runs.units import units_for
    from iselwatch_services.targets import PRESETS

    if units_for(targets or [], run_lines, allow_unknown).is_empty:
        raise InputError(
            f"give at least one --target: {', '.join(PRESETS)}, a triple, or `module`; or give --run-lines"
        )


def _base_corpus(backend: Backend, paths: list[str], head_name: str) -> dict[str, Any]:
    """Under head's name, the two would become new versions of each other in turn."""
    from iselwatch_services.corpora.sources import Sources

    name = Sources(paths, backend.settings).name
    corpus = backend.add_corpus(paths, f"{name[:190]}-base" if name == head_name else name)
    return {"base_corpus": corpus.name, "base_corpus_version": corpus.version}


def _corpus(backend: Backend, paths: list[str] | None, reference: str | None) -> tuple[str, int | None]:
    from iselwatch_services.corpora.names import split_version

    if paths:
        corpus = backend.add_corpus(paths, reference)
        return corpus.name, corpus.version
    if not reference:
        raise InputError("give a PATH with IR, or --corpus with the name of a stored corpus")
    return split_version(reference)
