"""Arguments and options that several commands share."""

from enum import StrEnum
from typing import Annotated, Any

import typer


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


class RowFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    JSONL = "jsonl"


class ReportFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"
    JUNIT = "junit"
    HTML = "html"


LARGEST_ID = 2**31 - 1

OutputFormat = Annotated[Format, typer.Option("--format")]
ComparisonFormat = Annotated[ReportFormat, typer.Option("--format")]
RowsFormat = Annotated[RowFormat, typer.Option("--format")]
RunId = Annotated[int, typer.Argument(metavar="RUN", min=1, max=LARGEST_ID, help="A run's id.")]
ComparisonId = Annotated[
    int, typer.Argument(metavar="COMPARISON", min=1, max=LARGEST_ID, help="A comparison's id.")
]
Processes = Annotated[
    int | None,
    typer.Option(
        "-j", "--jobs", min=1, max=1024, metavar="N", help="Worker processes. [default: one per core]"
    ),
]
Limit = Annotated[int, typer.Option(min=1, max=2000, metavar="N", help="Show the newest N.")]
OnlyTarget = Annotated[str | None, typer.Option("--target", metavar="TARGET", help="Only this target.")]
OnlyModule = Annotated[
    str | None, typer.Option("--module", metavar="PATH", help="Only this module, or a glob.")
]
OnlyFunction = Annotated[
    str | None, typer.Option("--function", metavar="NAME", help="Only this symbol, demangled name or glob.")
]
OnlySignature = Annotated[
    str | None, typer.Option("--signature", metavar="KEY", help="Only failures with this signature.")
]

ENGINE_HELP = "[NAME=]COMMAND: `builtin`, `bundled`, or an llc with optional flags. On a server, a name."


def options_of(
    timeout: float | None, memory: int | None, no_cache: bool, allow_unknown_features: bool
) -> dict[str, Any]:
    """Only those that were given: a comparison takes the others from its stored side."""
    given = {
        "timeout": timeout,
        "memory_mib": memory,
        "use_cache": not no_cache,
        "allow_unknown_features": allow_unknown_features or None,
    }
    return {name: value for name, value in given.items() if value is not None}
