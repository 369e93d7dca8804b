"""What `compare` needs beyond a plain command."""

from collections.abc import Iterator
from contextlib import contextmanager
from inspect import Parameter, Signature
from itertools import pairwise
from pathlib import Path
from typing import Any

import typer
from typer.core import TyperCommand

from iselwatch.outputs import withdraw_reports

FILE_FORMATS = ("markdown", "junit", "html")


class CompareCommand(TyperCommand):
    """It has a flag for each check. However it fails, its files do not keep an earlier verdict."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        flags = _check_flags()
        self.params += flags
        words = [part for word in args for part in (word.split("=", 1) if word.startswith("--") else [word])]
        self._files = {name: Path(b) for name in FILE_FORMATS for a, b in pairwise(words) if a == f"--{name}"}
        with self._withdrawing():
            rest = super().parse_args(ctx, args)
        ctx.meta["checks"] = {
            flag.name: it for flag in flags if (it := ctx.params.pop(flag.name)) != flag.default
        }
        return rest

    def invoke(self, ctx: Any) -> Any:
        with self._withdrawing():
            return super().invoke(ctx)

    @contextmanager
    def _withdrawing(self) -> Iterator[None]:
        try:
            yield
        except typer.Exit:
            raise
        except BaseException as error:
            withdraw_reports(self._files, str(error) or "the command was interrupted", only_ours=True)
            raise


def _check_flags() -> list[Any]:
    """Made only for this command, because importing the checks takes longer than `--help` may."""
    from iselwatch_services.checks.catalog import CHECKS

    def flags() -> None:
        pass

    options = {
        check.name: typer.Option(check.is_default, f"--{check.name}/--no-{check.name}", help=check.help)
        for check in CHECKS
    }
    vars(flags)["__signature__"] = Signature(
        [Parameter(name, Parameter.KEYWORD_ONLY, annotation=bool, default=it) for name, it in options.items()]
    )
    app = typer.Typer(add_completion=False)
    app.command()(flags)
    return list(typer.main.get_command(app).params)
