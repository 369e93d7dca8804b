"""The commands that print reports: statistics of a run, and trends over versions."""

import sys
from collections.abc import Callable, Iterable
from enum import StrEnum
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from iselwatch.backend import open_backend
from iselwatch.commands.options import ComparisonId, OnlyModule, OnlyTarget, RunId

if TYPE_CHECKING:
    from iselwatch_services.reports.tables import Table

app = typer.Typer()
stats = typer.Typer(no_args_is_help=True)
app.add_typer(stats, name="stats", help="Print a run's statistics per target.")


class TableFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    CSV = "csv"


AsFormat = Annotated[TableFormat, typer.Option("--format")]
Corpus = Annotated[str | None, typer.Option(metavar="NAME", help="The series on this corpus.")]
Branch = Annotated[str | None, typer.Option(metavar="NAME", help="The series on this branch; '' for none.")]
Selector = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The series of this selector, as `iselwatch series` prints it."),
]
Last = Annotated[int, typer.Option(metavar="N", help="The newest N versions.")]


@stats.command()
def targets(run: RunId, target: OnlyTarget = None, output_format: AsFormat = TableFormat.TEXT) -> None:
    """Outcomes, instructions and selection times."""
    _show("targets", output_format, run=run, target=target)


@stats.command()
def opcodes(run: RunId, target: OnlyTarget = None, output_format: AsFormat = TableFormat.TEXT) -> None:
    """How often each opcode was selected."""
    _show("opcodes", output_format, run=run, target=target)


@stats.command()
def libcalls(run: RunId, target: OnlyTarget = None, output_format: AsFormat = TableFormat.TEXT) -> None:
    """How many functions make each library call."""
    _show("libcalls", output_format, run=run, target=target)


@stats.command()
def slowest(
    run: RunId,
    target: OnlyTarget = None,
    limit: Annotated[int, typer.Option(metavar="N", help="So many for each target.")] = 20,
    output_format: AsFormat = TableFormat.TEXT,
) -> None:
    """The functions that took longest to select."""
    _show("slowest", output_format, run=run, target=target, limit=limit)


@stats.command()
def selecting(
    run: RunId,
    opcode: Annotated[str, typer.Argument(metavar="OPCODE", help="As MIR spells it.")],
    target: OnlyTarget = None,
    limit: Annotated[int, typer.Option(metavar="N", help="At most so many.")] = 1000,
    offset: Annotated[int, typer.Option(metavar="N", help="Leave out the first N.")] = 0,
    output_format: AsFormat = TableFormat.TEXT,
) -> None:
    """The functions that select an opcode."""
    _show("selecting", output_format, run=run, opcode=opcode, target=target, limit=limit, offset=offset)


@stats.command()
def calling(
    run: RunId,
    symbol: Annotated[str, typer.Argument(metavar="SYMBOL", help="Or a glob.")],
    target: OnlyTarget = None,
    output_format: AsFormat = TableFormat.TEXT,
) -> None:
    """The functions whose code calls a library routine."""
    _show("calling", output_format, run=run, symbol=symbol, target=target)


@stats.command()
def opcode_changes(
    comparison: ComparisonId, target: OnlyTarget = None, output_format: AsFormat = TableFormat.TEXT
) -> None:
    """The opcodes that a comparison gains and loses."""
    _show("opcode_changes", output_format, comparison=comparison, target=target)


@stats.command()
def support(
    run: RunId,
    target: OnlyTarget = None,
    operation: Annotated[str | None, typer.Option(metavar="GLOB", help="Only these operations.")] = None,
    type_: Annotated[str | None, typer.Option("--type", metavar="GLOB", help="Only these types.")] = None,
    only: Annotated[
        str | None, typer.Option(metavar="WORD", help="native, expanded, library-call, fails or miscompiled.")
    ] = None,
    forms: Annotated[bool, typer.Option("--forms", help="A row for each form of an operation.")] = False,
    output_format: AsFormat = TableFormat.TEXT,
) -> None:
    """The grid of a sweep's run: what became of each operation on each type."""
    from iselwatch.views.support import support_lines

    wanted = {"operation": operation, "type": type_, "support": only and only.lower().replace("-", " ")}
    as_text = partial(support_lines, forms=forms)
    _show("support", output_format, as_text, run=run, target=target, forms=forms, **wanted)


@app.command()
def series(output_format: AsFormat = TableFormat.TEXT) -> None:
    """List the series of versions that trends can follow."""
    _show("series", output_format)


@app.command()
def trend(
    corpus: Corpus = None,
    branch: Branch = None,
    selector: Selector = None,
    target: OnlyTarget = None,
    last: Last = 30,
    output_format: AsFormat = TableFormat.TEXT,
) -> None:
    """Print each target's failures over a series of versions."""
    _show("trend", output_format, corpus=corpus, branch=branch, selector=selector, target=target, last=last)


@app.command()
def history(
    signature: Annotated[
        str | None, typer.Argument(metavar="[SIGNATURE]", help="Follow this one through each version.")
    ] = None,
    corpus: Corpus = None,
    branch: Branch = None,
    selector: Selector = None,
    target: OnlyTarget = None,
    output_format: AsFormat = TableFormat.TEXT,
) -> None:
    """Print when each failure was first seen, fixed or back."""
    chosen = {"corpus": corpus, "branch": branch, "selector": selector, "target": target}
    if signature is None:
        _show("signatures", output_format, **chosen)
    else:
        _show("signature", output_format, signature=signature, **chosen)


@app.command()
def function(
    name: Annotated[str, typer.Argument(metavar="NAME", help="As in the IR, without the @.")],
    module: OnlyModule = None,
    corpus: Corpus = None,
    branch: Branch = None,
    selector: Selector = None,
    target: OnlyTarget = None,
    last: Last = 30,
    output_format: AsFormat = TableFormat.TEXT,
) -> None:
    """Print one function's results across targets and versions."""
    chosen = {"corpus": corpus, "branch": branch, "selector": selector, "target": target}
    _show("function", output_format, function=name, module=module, last=last, **chosen)


def _show(
    name: str,
    output_format: TableFormat,
    as_text: "Callable[[Table], Iterable[str]] | None" = None,
    /,
    **parameters: Any,
) -> None:
    from iselwatch.reports import fetch_table
    from iselwatch.views.layout import show, show_json
    from iselwatch.views.tables import table_lines
    from iselwatch_services.text import one_line

    table = fetch_table(open_backend(), name, **parameters)
    if output_format == TableFormat.JSON:
        show_json(table)
    elif output_format == TableFormat.CSV:
        sys.stdout.buffer.write(table.csv().encode())
        for note in table.notes:
            print(f"iselwatch: {one_line(note)}", file=sys.stderr)
    else:
        show((as_text or table_lines)(table))
