"""Finding llvm-reduce, and running it with this process as its judge.

Its test is a shell script that passes each candidate's path through a FIFO and exits with the answer. So a
candidate costs no Python start-up, meets the engine under the usual limits, and is never lost.
"""

import os
import re
import select
import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from iselwatch_services.settings import MIB
from iselwatch_services.text import decode
from iselwatch_workers.engines.engine import Engine
from iselwatch_workers.sandbox.process import Sandboxes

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
    path: str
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
        known = _ask(self.sandboxes, [self.path, "--print-delta-passes", "--test=-", "-"]).split()
        passes = ",".join(name for name in _PASSES if name in known)
        self._run(module, [f"--delta-passes={passes}", "--max-pass-iterations=1"], is_interesting, tick)

    def _run(
        self, module: str, flags: list[str], judge: Callable[[str], bool], tick: Callable[[], None]
    ) -> None:
        """`judge` and `tick` may raise, to stop it."""
        sandbox = self.sandboxes.get(None)
        folder = sandbox.scratch / "reduce"
        with ExitStack() as stack:
            folder.mkdir()
            stack.callback(shutil.rmtree, folder)
            (folder / "input.ll").write_text(module, "latin-1")
            (folder / "test.sh").write_text(_TEST)
            ask, answer = (_open_fifo(stack, folder / name) for name in ("ask", "answer"))
            test = ["--test=/bin/sh", f"--test-arg={folder}/test.sh", f"--test-arg={folder}"]
            argv = [self.path, *self.flags, *flags, *test, "--in-place", str(folder / "input.ll")]
            self.sandboxes.abandon.clear()
            thread = stack.enter_context(ThreadPoolExecutor(1))
            stack.callback(self.sandboxes.abandon.set)
            running = thread.submit(
                sandbox.run, ["/usr/bin/env", f"TMPDIR={folder}", *argv], _FOREVER, _MEMORY, _OUTPUT
            )
            while not running.done():
                tick()
                if select.select([ask], [], [], 0.02)[0]:
                    candidate = Path(os.fsdecode(os.read(ask, 4096).rstrip(b"\n"))).read_text("latin-1")
                    os.write(answer, b"0\n" if judge(candidate) else b"1\n")
            running.result()


def find_reducers(engines: Sequence[Engine], sandboxes: Sandboxes) -> list[Reducer]:
    """The likeliest first: the newest that is no newer than any engine, since none reads later syntax."""
    beside = [Path(e.disassembler or e.argv[0]).resolve().parent for e in engines if e.module is None]
    paths = [
        os.path.realpath(file)
        for folder in [*beside, *map(Path, os.get_exec_path())]
        for file in sorted(folder.glob("llvm-reduce*"))
        if re.fullmatch(r"llvm-reduce(-[\d.]+)?", file.name) and os.access(file, os.X_OK)
    ]
    pointer_mode = tuple({flag for e in engines for flag in e.pointer_mode})
    found = []
    for path in dict.fromkeys(paths):
        if version := re.search(r"LLVM version (\d+)", _ask(sandboxes, [path, "--version"])):
            major = int(version[1])
            found.append(Reducer(path, major, pointer_mode if major <= 16 else (), sandboxes))
    oldest = oldest_major(engines)
    return sorted(found, key=lambda reducer: (reducer.major > oldest, abs(reducer.major - oldest)))


def oldest_major(engines: Sequence[Engine]) -> int:
    return min(engine.llvm_major for engine in engines)


def _ask(sandboxes: Sandboxes, argv: list[str]) -> str:
    sandboxes.abandon.clear()
    ended = sandboxes.get(None).run(argv, 60, _MEMORY, MIB)
    return decode(ended.stdout + ended.stderr)


def _open_fifo(stack: ExitStack, path: Path) -> int:
    os.mkfifo(path)
    descriptor = os.open(path, os.O_RDWR)  # both ends, so that neither side's open or close blocks the other
    stack.callback(os.close, descriptor)
    return descriptor
