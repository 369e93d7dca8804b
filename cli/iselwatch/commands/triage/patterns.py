"""`patterns`."""

from typing import Annotated, Any

import typer

from iselwatch.backend import open_backend
from iselwatch.commands.options import (
    LARGEST_ID,
    Format,
    OutputFormat,
)
from iselwatch_services.errors import InputError

app = typer.Typer()


@app.command()
def patterns(
    run: Annotated[
        int | None, typer.Argument(metavar="[RUN]", min=1, max=LARGEST_ID, help="A run of `builtin`.")
    ] = None,
    comparison: Annotated[
        int | None,
        typer.Option(metavar="ID", min=1, max=LARGEST_ID, help="A comparison of two, in place of RUN."),
    ] = None,
    unused: Annotated[bool, typer.Option("--unused", help="List those that the run never used.")] = False,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="Show the first N for each target.")] = 30,
    output_format: OutputFormat = Format.TEXT,
) -> None:
    """Show which of the built-in engine's patterns were used.

    For a run, their coverage; for a comparison, those behind its changes.
    """
    from iselwatch.views.layout import show, show_json
    from iselwatch.views.triage import change_lines, coverage_lines

    backend = open_backend()
    if run is not None and comparison is None:
        covered = backend.pattern_coverage(run)
        answer: list[Any] = covered
        lines = [line for target in covered for line in coverage_lines(target, limit, unused=unused)]
    elif comparison is not None and run is None:
        answer = backend.pattern_changes(comparison)
        lines = [line for target in answer for line in change_lines(target, limit)]
    else:
        raise InputError("give either RUN or --comparison ID")
    if output_format == Format.JSON:
        show_json(answer)
    else:
        show(lines[1:])
