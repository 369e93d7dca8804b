"""`bisect`, and its exit statuses for git."""

import sys
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer.core import TyperCommand

from iselwatch.backend import open_backend
from iselwatch.commands.options import (
    ENGINE_HELP,
    Format,
    OutputFormat,
    options_of,
)
from iselwatch.commands.sandbox import with_sandbox_options
from iselwatch.commands.selecting import AllowUnknown, Memory, NoCache, NoFinish, Timeout
from iselwatch.commands.triage.subject import File, Function, Target
from iselwatch_services import defaults
from iselwatch_services.errors import InputError, IselwatchError

if TYPE_CHECKING:
    from iselwatch_services.triage.models import Bisection

app = typer.Typer()

# What `git bisect run` understands. To git, this command's usual 2 and 3 would mean "bad".
_GIT_STATUS = {"good": 0, "bad": 1, "skipped": 125}
_GIT_ABORT = 128


class _StopsGitOnWrongUsage(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        is_for_git = "--git" in args
        try:
            return super().parse_args(ctx, args)
        except Exception as error:
            if is_for_git and getattr(error, "exit_code", None):
                vars(error)["exit_code"] = _GIT_ABORT
            raise


@app.command(cls=_StopsGitOnWrongUsage)
@with_sandbox_options
def bisect(
    file: File,
    *,
    function: Function,
    engines: Annotated[
        list[str], typer.Option("--engine", metavar="ENGINE", help=f"Repeat, the oldest first. {ENGINE_HELP}")
    ],
    target: Target,
    symptom: Annotated[
        Literal["failure", "growth", "change", "symbol"] | None,
        typer.Option(help="What is bad. [default: a failure at either end, or else a new symbol or growth]"),
    ] = None,
    signature: Annotated[
        str | None, typer.Option(metavar="KEY", help="Only this failure is bad; skip builds with another.")
    ] = None,
    max_instructions: Annotated[
        int | None, typer.Option(metavar="N", help="More is bad. [default: halfway from oldest to newest]")
    ] = None,
    max_bytes: Annotated[int | None, typer.Option(metavar="N", help="Likewise, in bytes of code.")] = None,
    measure: Annotated[
        Literal["instructions", "bytes"] | None,
        typer.Option(help="Of a growth. [default: whichever grew, instructions first]"),
    ] = None,
    needs: Annotated[
        str | None, typer.Option(metavar="GLOB", help="Code that needs such a symbol is bad.")
    ] = None,
    no_finish: NoFinish = False,
    no_execute: Annotated[bool, typer.Option("--no-execute", help="Do not look for a miscompile.")] = False,
    git: Annotated[
        bool,
        typer.Option(
            "--git", help="For `git bisect run`: exit 0, 1 or 125 as the last engine is good, bad or unfit."
        ),
    ] = False,
    timeout: Timeout = defaults.TIMEOUT,
    memory: Memory = defaults.MEMORY_MIB,
    no_cache: NoCache = False,
    allow_unknown_features: AllowUnknown = False,
    output_format: OutputFormat = Format.TEXT,
) -> None:
    """Find the build where a function fails, grows or changes."""
    from iselwatch.arguments import add_subject
    from iselwatch.views.layout import show, show_json
    from iselwatch.views.triage import bisection_lines
    from iselwatch.waiting import wait_for
    from iselwatch_services.text import one_line
    from iselwatch_services.triage.models import BisectRequest

    status_on_error = _GIT_ABORT
    try:
        backend = open_backend(2)
        options = options_of(timeout, memory, no_cache, allow_unknown_features) | {"finish": not no_finish}
        subject = add_subject(backend, file, function, target)
        asked = {"symptom": symptom, "signature": signature, "max_instructions": max_instructions}
        asked |= {"max_bytes": max_bytes, "measure": measure, "needs": needs, "execute": not no_execute}
        request = BisectRequest.model_validate({**subject, **asked, "engines": engines, "options": options})
        backend.prepare_engines(engines[:-1])
        status_on_error = _GIT_STATUS["skipped"]  # this commit did not build
        backend.prepare_engines(engines)
        status_on_error = _GIT_ABORT
        bisection = backend.submit_bisection(request)
        try:
            bisection = wait_for(backend, bisection)
        except InputError:
            status_on_error = _git_status(backend.get_bisection(bisection.id))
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


def _git_status(bisection: "Bisection") -> int:
    reference, last = bisection.steps[0].judgement, bisection.steps[-1].judgement
    if len(bisection.steps) > 1 and reference != "good" and last != "skipped":
        return _GIT_ABORT  # there is nothing sound to compare with
    return _GIT_STATUS.get(last, _GIT_ABORT)
