"""The arguments that name one function."""

from typing import Annotated

import typer

from iselwatch.commands.options import ENGINE_HELP

File = Annotated[str, typer.Argument(metavar="FILE", help="A .ll or .bc file.")]
Function = Annotated[str, typer.Option("--function", metavar="NAME", help="Unquoted, and without @.")]
Engine = Annotated[str, typer.Option("--engine", metavar="ENGINE", help=ENGINE_HELP)]
Target = Annotated[
    str,
    typer.Option(
        "--target", metavar="TARGET", help="A preset, or TRIPLE[:CPU[:FEATURES[:ABI[:RELOCATION]]]]."
    ),
]
