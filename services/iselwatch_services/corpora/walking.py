"""The files under a folder, and which of them may hold bitcode."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from iselwatch_services.corpora.content import is_bitcode
from iselwatch_services.corpora.files import is_litter
from iselwatch_services.corpora.objects import HEAD, is_library, may_hold_bitcode

OBJECT_SUFFIXES = (".o", ".obj", ".os", ".lo")
# What CMake and Meson compile to try the compiler.
_TRIALS = re.compile(r"(^|/)(CMakeFiles/[^/]+(?<!\.dir)|meson-private|\.git)/")


def walk(root: Path) -> Iterator[Path]:
    def stop(error: OSError) -> None:
        raise error

    seen = set()
    tops = [root]  # linked folders come last, so that a folder which is also there itself keeps its own name
    for top in tops:
        for folder, subfolders, names in os.walk(top, onerror=stop):
            real = os.path.realpath(folder)
            if real in seen:
                subfolders.clear()
                continue
            seen.add(real)
            subfolders.sort()
            tops.extend(path for name in subfolders if (path := Path(folder, name)).is_symlink())
            yield from (Path(folder, name) for name in sorted(names))


def head_of(file: Path) -> bytes:
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as opened:
                return opened.read(HEAD)
    return b""


def is_product(path: str) -> bool:
    """Of the build itself."""
    return not (is_litter(path) or _TRIALS.search(path))


def compiled_files(root: Path, files: Iterable[Path]) -> list[tuple[Path, bool]]:
    """Objects, then libraries, then programs; with whether each may only repeat other files."""
    found = []
    for file in files:
        if is_product(file.relative_to(root).as_posix()) and may_hold_bitcode(head := head_of(file)):
            is_object = is_bitcode(head) or file.suffix in OBJECT_SUFFIXES
            found.append((0 if is_object else 1 if is_library(head) else 2, file.is_symlink(), file))
    return [(file, bool(rank or is_link)) for rank, is_link, file in sorted(found)]
