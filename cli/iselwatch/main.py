"""The `iselwatch` command. Commands import what they need when they run, so that it starts quickly."""

import gc
import signal
import sys
from typing import Annotated, NoReturn

import typer

from iselwatch.commands import admin, corpora, inspection, ownership, reports, selecting, servers, triage
from iselwatch.exits import Status
from iselwatch.streams import tolerate_closing
from iselwatch_services.errors import IselwatchError, UnavailableError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for commands in (selecting, corpora, inspection, ownership, reports, triage, servers, admin):
    app.add_typer(commands.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"iselwatch {version('iselwatch')}")
        raise typer.Exit


@app.callback()
def root(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Find out what instruction selection gets wrong in a new LLVM build."""


def main() -> None:
    gc.set_threshold(50_000)  # imports and reports make many objects and few cycles
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # CI cancels a job so; clean up as for Ctrl-C
    tolerate_closing()
    try:
        try:
            app(prog_name="iselwatch")
        finally:
            sys.stdout.flush()
    except IselwatchError as error:
        _fail(str(error), Status.NO_VERDICT if isinstance(error, UnavailableError) else Status.USAGE)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), Status.USAGE)
    except Exception as error:
        import traceback

        from pydantic import ValidationError

        from iselwatch_services.text import describe_problem

        if isinstance(error, ValidationError):
            _fail(describe_problem(error.errors()[0]), Status.USAGE)
        traceback.print_exc()
        _fail("this is a fault in iselwatch", Status.NO_VERDICT)  # Python's status, 1, means a failed gate


def _fail(reason: str, status: Status) -> NoReturn:
    from iselwatch_services.text import one_line

    print(f"iselwatch: error: {one_line(reason)}", file=sys.stderr)
    sys.exit(status)
