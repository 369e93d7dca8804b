"""The options of every command that runs engines. Each sets its ISELWATCH_* variable, for the workers too."""

import inspect
import os
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer


def _apply(
    *,
    allow_read: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="Let engines read this file or folder. Repeat for more."),
    ] = None,
    allow_write: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="Let engines write there as well.")
    ] = None,
    no_sandbox: Annotated[
        bool, typer.Option("--no-sandbox", help="Run engines unconfined, and execute no compiled code.")
    ] = False,
) -> None:
    for variable, paths in (("ISELWATCH_ALLOW_READ", allow_read), ("ISELWATCH_ALLOW_WRITE", allow_write)):
        if paths:
            os.environ[variable] = os.pathsep.join([os.environ.get(variable, ""), *paths])
    if no_sandbox:
        os.environ["ISELWATCH_SANDBOX"] = "false"


def with_sandbox_options(command: Callable[..., None]) -> Callable[..., None]:
    own, added = inspect.signature(command), inspect.signature(_apply).parameters

    @wraps(command)
    def extended(**arguments: Any) -> None:
        _apply(**{name: arguments.pop(name) for name in added})
        command(**arguments)

    vars(extended)["__signature__"] = own.replace(parameters=[*own.parameters.values(), *added.values()])
    extended.__annotations__ = command.__annotations__ | _apply.__annotations__
    return extended
