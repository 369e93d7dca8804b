"""Finding a program's own files by running it, confined, until it is refused none of them."""

import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.segments import InterpSegment

from iselwatch_workers.sandbox.access import installation_of, is_of_distribution, python_path
from iselwatch_workers.sandbox.process import Command, Exit, Sandboxes

_MOST_ROUNDS = 500  # the loader stops at each library that it is refused


def explore(
    sandboxes: Sandboxes,
    command: Command,
    seconds: float,
    inputs: Mapping[str, bytes] | None = None,
    also: Callable[[Exit], Iterable[str]] = lambda ended: (),
) -> tuple[Command, Exit]:
    """The command with access to the code that it loads, and to what `also` names; and how it ended then.

    Nobody's IR may be among the inputs, or it could ask for files too.
    """
    for _ in range(_MOST_ROUNDS):
        ended = sandboxes.run(replace(command, traced=True), seconds, inputs=inputs)
        wanted = sandboxes.policy.reading([*_code(ended), *also(ended)])
        known = command.access | sandboxes.policy.common
        new = tuple(path for path in wanted.read if not known.permits(path, writing=False))
        command = replace(command, access=command.access | replace(wanted, read=new))
        if not new or not sandboxes.is_confined or (ended.stdout and not _matters(ended)):
            break
    return command, ended


def starts_with(path: str, pattern: bytes) -> re.Match[bytes] | None:
    with suppress(OSError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return re.match(pattern, file.read(4096))
    return None


def _matters(ended: Exit) -> bool:
    """Whether it may have taken another way for lack of a file. An interpreter is refused unseen."""
    return any(r.misleads for r in ended.refusals) or b"Permission denied" in ended.stderr


def _code(ended: Exit) -> Iterator[str]:
    for event in ended.events:
        if event.action == "run" and os.path.isfile(event.path) and os.access(event.path, os.X_OK):
            yield from _program(event.path)
            yield from _mentioned(event.path)
    for refusal in ended.refusals:
        path = Path(refusal.path)
        if refusal.action == "read" and starts_with(refusal.path, rb"(?s)\x7fELF.{12}(?:\x03\0|\0\x03)"):
            yield refusal.path  # a shared library
        elif refusal.action == "read" and path.name in ("site-packages", "dist-packages"):
            yield refusal.path
        elif refusal.action == "read" and path.suffix in (".py", ".pyc"):
            yield from python_path()
            packages = [folder for folder in path.parents[:2] if os.path.exists(folder / "__init__.py")]
            yield from map(str, packages[:1])


def _mentioned(script: str) -> Iterator[str]:
    """The programs that a script may start for other targets or modules."""
    if starts_with(script, rb"#!") and not is_of_distribution(os.path.realpath(script)):
        for word in set(re.findall(r"[-\w./+]{3,}", os.fsdecode(Path(script).read_bytes()[: 1 << 16]))):
            places = (word, f"{os.path.dirname(script)}/{word}") if "/" in word else (word,)
            for program in filter(None, map(shutil.which, places)):
                yield from _program(os.path.abspath(program))


def _program(path: str, depth: int = 4) -> Iterator[str]:
    """With its interpreter, which the kernel opens."""
    yield from installation_of(path)
    if script := starts_with(path, rb"#![ \t]*(/\S+)"):
        yield from _program(os.fsdecode(script[1]), depth - 1) if depth else ()
    elif not is_of_distribution(os.path.realpath(path)):
        with suppress(ELFError, OSError), open(path, "rb") as file:
            for segment in ELFFile(file).iter_segments("PT_INTERP"):
                if isinstance(segment, InterpSegment):
                    yield segment.get_interp_name()
