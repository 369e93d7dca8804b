"""`iselwatch-llc`: the built-in engine behind llc's command line. Importing this module is cheap."""

from __future__ import annotations

import argparse
import os
import signal
import sys
from functools import cache
from pathlib import Path
from typing import NoReturn

from iselwatch_engine.errors import PROGRAM


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(1, f"{PROGRAM}: error: {message}\n")


@cache
def _parser() -> _Parser:
    parser = _Parser(
        prog=PROGRAM,
        description="Select instructions for LLVM IR, and write MIR.",
        allow_abbrev=False,
        add_help=False,
    )
    add = parser.add_argument
    add("file", nargs="?", default="-", help="IR, as text or bitcode (default: stdin)")
    add("-help", "-h", action="help", help="show this text")
    add("-version", action="store_true", help="show the version, and a digest of the engine and its targets")
    add("-o", dest="output", metavar="FILE", help="default: the input's name with .mir, or stdout for stdin")
    add("-mtriple", default="", metavar="TRIPLE", help="default: the module's, or else this machine's")
    add("-mcpu", default="", metavar="CPU")
    add("-mattr", action="append", default=[], metavar="+A,-B", help="features to turn on or off")
    add("-target-abi", default="", metavar="ABI")
    add("-relocation-model", choices=("static", "pic"), default="static")
    add("-stop-after", choices=("finalize-isel",), help="where the engine always stops")
    add(
        "-load-target", action="append", default=[], type=Path, metavar="FOLDER", help="an out-of-tree target"
    )
    add(
        "-dump-after",
        action="append",
        default=[],
        metavar="PHASES",
        help="print DAGs on stderr; names, or all",
    )
    add("-dump-function", metavar="NAME", help="dump only this function")
    add("-explain", type=Path, metavar="FILE", help="append each function's DAGs and their origins, as JSON")
    add("-list-patterns", action="store_true", help="print the target's patterns, as JSON")
    add("-evaluate-dag", action="store_true", help="check that each phase keeps what each block computes")
    add("-verify-dag", action="store_true", help="check every invariant after every phase")
    add("-stackmap-encoding", choices=("registers", "slots"), default="registers", help="for illegal types")
    add(
        "-stackmap-layout",
        type=Path,
        metavar="FILE",
        help="write each stack map operand's locations, as JSON",
    )
    add(
        "-selection-report",
        type=Path,
        metavar="FILE",
        help="write times, node counts and patterns, as JSON lines",
    )
    add("-debug-pass", choices=("Executions",), help="print the time before and after each function")
    add("-O", choices=("0", "1", "2", "3"), help="accepted; there is one level")
    for flag in ("-simplify-mir", "-disable-verify", "-verify-machineinstrs"):
        add(flag, action="store_true", help="accepted, as by llc")
    return parser


def _normalized(argv: list[str]) -> list[str]:
    """llc takes one dash or two, and a value that itself starts with a dash, as in `-mattr -m`."""
    words = [word[1:] if word.startswith("--") and len(word) > 2 else word for word in argv]
    while "-mattr" in words[:-1]:
        at = words.index("-mattr")
        words[at : at + 2] = [f"-mattr={words[at + 1]}"]
    return words


def main(argv: list[str]) -> int:
    try:
        arguments = _parser().parse_args(_normalized(argv))
    except SystemExit as stop:
        return int(stop.code or 0)
    from iselwatch_engine.driver import run_llc

    return run_llc(arguments)


def warm() -> None:
    """Load all that a run could need, so that forked children start at once."""
    from iselwatch_engine.driver import warm_up

    _parser().parse_args([])
    warm_up()


def run() -> NoReturn:
    for number in (signal.SIGINT, signal.SIGPIPE):
        signal.signal(number, signal.SIG_DFL)  # end at once and quietly, as llc does
    status = main(sys.argv[1:])
    try:
        sys.stdout.flush()
    except OSError:
        status = 1
    sys.stderr.flush()
    os._exit(status)  # freeing every node one by one takes longer than many a selection


if __name__ == "__main__":
    run()
