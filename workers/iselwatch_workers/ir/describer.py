"""Demangling names and reading RUN lines, as a program that a sandbox forks.

The demangler is native code, and a test's conditions are regular expressions of its author's.
It takes what to do, and a file: the test, or a JSON list of names.
"""

import json
from contextlib import suppress
from pathlib import Path

from iselwatch_services.text import decode
from iselwatch_workers.ir.demangling import demangle
from iselwatch_workers.ir.lit import read_run_lines

NAMES, RUN_LINES = "names", "run-lines"


def warm() -> None:
    with suppress(ImportError):
        demangle("_Z1fv")


def main(argv: list[str]) -> int:
    """It prints a line of JSON for each answer, so that one name that stops it costs no earlier one."""
    content = Path(argv[1]).read_bytes()
    for answer in map(demangle, json.loads(content)) if argv[0] == NAMES else read_run_lines(decode(content)):
        print(json.dumps(answer), flush=True)
    return 0
