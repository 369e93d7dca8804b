"""The commands that make a corpus."""

import re
from pathlib import Path
from typing import Annotated

import typer

from iselwatch.commands.options import Processes
from iselwatch.commands.sandbox import with_sandbox_options
from iselwatch.exits import Status
from iselwatch_services.errors import InputError

app = typer.Typer()

Output = Annotated[Path, typer.Option("-o", "--output", metavar="FOLDER", help="Where to write the corpus.")]


@app.command()
def capture(
    build: Annotated[
        Path,
        typer.Argument(
            metavar="BUILD",
            help="A compile_commands.json, a build folder, a Cargo.toml, or a file with bitcode.",
        ),
    ],
    output: Output,
    flags: Annotated[
        list[str] | None,
        typer.Argument(metavar="-- FLAG", help="More flags for each compile, or for `cargo build`."),
    ] = None,
    clang: Annotated[
        str | None,
        typer.Option(metavar="PROGRAM", help="Replay with this clang, in place of the build's compiler."),
    ] = None,
    processes: Processes = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 1 if a file was not captured.")] = False,
) -> None:
    """Make a corpus from a finished build, which stays as it is."""
    from iselwatch.views.captures import capture_lines
    from iselwatch.views.layout import show
    from iselwatch.views.progress import ProgressDisplay
    from iselwatch_services.runs.models import Progress
    from iselwatch_services.settings import load_settings
    from iselwatch_workers.corpora.capture import builds
    from iselwatch_workers.corpora.capture.findings import Request
    from iselwatch_workers.sandbox.clock import usable_cores

    if flags and not flags[0].startswith("-"):
        raise InputError(f"capture takes one BUILD, and after `--` only flags; {flags[0]} is neither")
    with ProgressDisplay(on_server=False) as display:

        def advance(done: int, total: int) -> None:
            display(Progress(stage="capturing", done=done, total=total, reused=0))

        request = Request(processes or usable_cores(), clang, tuple(flags or ()), advance)
        findings = builds.capture(build, output, request, load_settings())
    show(capture_lines(findings))
    if strict and findings.failed:
        raise typer.Exit(Status.GATE_FAILED)


@app.command()
@with_sandbox_options
def sweep(
    output: Output,
    engine: Annotated[
        str | None,
        typer.Option(
            metavar="OLDEST",
            help="The oldest engine that has to read it, or the number of its LLVM release. [default: 22]",
        ),
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Most operations, on a few types.")] = False,
) -> None:
    """Write a corpus of every operation on every type. It needs no LLVM."""
    from iselwatch.views.layout import show
    from iselwatch_services.text import one_line
    from iselwatch_workers.corpora.sweep.corpus import write_sweep
    from iselwatch_workers.corpora.sweep.functions import NEWEST

    release = NEWEST if engine is None else min(_release_of(engine), NEWEST)
    counts = write_sweep(output, release, quick=quick)
    written = f"Wrote {sum(counts.values()):,} functions in {len(counts):,} modules to {output}"
    hint = "" if engine else " For an older engine, name it with --engine."
    show([one_line(f"{written}, for LLVM {release} and later.{hint}")])


def _release_of(engine: str) -> int:
    from iselwatch.backend import open_backend
    from iselwatch_services.settings import load_settings
    from iselwatch_workers.corpora.sweep.functions import NEWEST

    if number := re.fullmatch(r"([0-9]{1,4})(\.[0-9]+)*", engine.strip()):
        return int(number[1])
    if not load_settings().server:
        from iselwatch_workers.engines.engine import load_engine

        return load_engine(engine).llvm_major
    releases = [
        int(each.version.partition(".")[0]) if each.kind == "llc" else NEWEST
        for each in open_backend().list_engines()
        if engine == each.name or (f"{each.name}@{each.digest}".startswith(engine) and "@" in engine)
    ]
    if not releases:
        raise InputError(
            f"the server knows no engine {engine!r}; name one of its own, or a release such as 19"
        )
    return min(releases)
