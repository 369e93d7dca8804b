"""Finding llvm-reduce, and running it with this process as its judge.

Its test is a shell script that passes each candidate's path through a FIFO and exits with the answer. So a
candidate costs no Python start-up, meets the engine under the usual limits, and is never lost.
"""

import os
import re
import select
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from iselwatch_services.settings import MIB
from iselwatch_services.text import decode
from iselwatch_workers.engines.engine import Engine
from iselwatch_workers.sandbox.discovery import explore
from iselwatch_workers.sandbox.process import Command, Exit, Sandboxes

# Those that swap operations or plant constants are left out: they find other faults, and undefined behaviour.
_PASSES = (
    *("strip-debug-info", "special-globals", "aliases", "ifuncs", "function-bodies", "functions"),
    *("simplify-conditionals-true", "simplify-conditionals-false", "invokes", "unreachable-basic-blocks"),
    *("basic-blocks", "simplify-cfg", "instructions", "simplify-instructions", "operands-skip", "arguments"),
    *("function-data", "global-initializers", "global-variables", "global-values", "global-objects"),
    *("named-metadata", "metadata", "di-metadata", "dbg-records", "operand-bundles", "attributes"),
    *(
        "target-features-attr",
        "module-data",
        "volatile",
        "atomic-ordering",
        "syncscopes",
        "instruction-flags",
    ),
    *("operands-to-args", "instructions", "instructions-to-return", "arguments"),
)
_TEST = 'echo "$2" > "$1/ask"; read status < "$1/answer"; exit "$status"\n'
_MEMORY = 8192 * MIB
_OUTPUT = 1024 * MIB
_FOREVER = 86_400


@dataclass(frozen=True)
class Reducer:
    command: Command  # only the program
    major: int
    flags: tuple[str, ...]
    sandboxes: Sandboxes  # its own, since the engine runs while it waits

    def reprint(self, module: str, tick: Callable[[], None]) -> str | None:
        """The module in this release's syntax; None if it cannot read it."""
        printed: list[str] = []

        def note(candidate: str) -> bool:
            printed.append(candidate)
            return False

        self._run(module, [], note, tick)
        return printed[0] if printed else None

    def reduce(self, module: str, is_interesting: Callable[[str], bool], tick: Callable[[], None]) -> None:
        """One round of passes. It may crash on the way, and the caller has seen every candidate by then."""
        self.sandboxes.abandon.clear()
        listed = self._start(["--print-delta-passes", "--test=-", "-"], 60)
        known = decode(listed.stdout + listed.stderr).split()
        passes = ",".join(name for name in _PASSES if name in known)
        self._run(module, [f"--delta-passes={passes}", "--max-pass-iterations=1"], is_interesting, tick)

    def _start(self, arguments: list[str], seconds: float) -> Exit:
        command = replace(self.command, argv=[*self.command.argv, *arguments])
        return self.sandboxes.run(command, seconds, memory=_MEMORY, output=_OUTPUT)

    def _run(
        self, module: str, flags: list[str], judge: Callable[[str], bool], tick: Callable[[], None]
    ) -> None:
        """`judge` and `tick` may raise, to stop it."""
        folder = self.sandboxes.folder
        with ExitStack() as stack:
            (folder / "input.ll").write_text(module, "latin-1")
            (folder / "test.sh").write_text(_TEST)
            ask, answer = (_open_fifo(stack, folder / name) for name in ("ask", "answer"))
            test = ["--test=/bin/sh", f"--test-arg={folder}/test.sh", f"--test-arg={folder}"]
            argv = [*self.flags, *flags, *test, "--in-place", str(folder / "input.ll")]
            self.sandboxes.abandon.clear()
            thread = stack.enter_context(ThreadPoolExecutor(1))
            stack.callback(self.sandboxes.abandon.set)
            running = thread.submit(self._start, argv, _FOREVER)
            while not running.done():
                tick()
                if select.select([ask], [], [], 0.02)[0]:
                    # The path comes from a process that has read IR, so it may lead nowhere else.
                    file = folder / os.path.basename(os.fsdecode(os.read(ask, 4096).rstrip(b"\n")))
                    is_kept = file.is_file() and judge(file.read_text("latin-1"))
                    os.write(answer, b"0\n" if is_kept else b"1\n")
            running.result()


def find_reducers(engines: Sequence[Engine], sandboxes: Sandboxes) -> list[Reducer]:
    """The likeliest first: the newest that is no newer than any engine, since none reads later syntax."""
    beside = [Path(e.disassembler or e.compiler).resolve().parent for e in engines if not e.command.host]
    paths = [
        os.path.realpath(file)
        for folder in [*beside, *map(Path, os.get_exec_path())]
        for file in sorted(folder.glob("llvm-reduce*"))
        if re.fullmatch(r"llvm-reduce(-[\d.]+)?", file.name) and os.access(file, os.X_OK)
    ]
    pointer_mode = tuple({flag for e in engines for flag in e.pointer_mode})
    found = []
    for path in dict.fromkeys(paths):
        sandboxes.abandon.clear()
        command, ended = explore(sandboxes, Command([path, "--version"]), 60)
        if version := re.search(r"LLVM version (\d+)", decode(ended.stdout)):
            major = int(version[1])
            found.append(
                Reducer(replace(command, argv=[path]), major, pointer_mode if major <= 16 else (), sandboxes)
            )
    oldest = oldest_major(engines)
    return sorted(found, key=lambda reducer: (reducer.major > oldest, abs(reducer.major - oldest)))


def oldest_major(engines: Sequence[Engine]) -> int:
    return min(engine.llvm_major for engine in engines)


def _open_fifo(stack: ExitStack, path: Path) -> int:
    os.mkfifo(path)
    descriptor = os.open(path, os.O_RDWR)  # both ends, so that neither side's open or close blocks the other
    stack.callback(os.close, descriptor)
    return descriptor
