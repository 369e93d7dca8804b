"""What a capture comes to, and the paths that its modules get."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from iselwatch_services.corpora.sources import storable_path
from iselwatch_workers.corpora.folders import CorpusFolder
from iselwatch_workers.ir.bitcode import Bitcode, DamagedBitcodeError

_HASH = re.compile(r"[-.][0-9a-f]{16,}(?![0-9a-z])")


@dataclass(frozen=True)
class Request:
    jobs: int
    clang: str | None = None
    flags: tuple[str, ...] = ()  # for each compile, or for cargo
    progress: Callable[[int, int], None] = lambda done, total: None


class Omission(NamedTuple):
    file: str
    cause: str


@dataclass
class Findings:
    folder: CorpusFolder
    modules: dict[str, tuple[Path, dict[str, Any]]] = field(default_factory=dict)
    failed: list[Omission] = field(default_factory=list)
    skipped: list[Omission] = field(default_factory=list)  # they have no IR, or only what is there already
    notes: list[str] = field(default_factory=list)
    _claimed: Counter[str] = field(default_factory=Counter)

    def claim(self, path: str, tag: str = "") -> str:
        """The first to ask gets the path. Others get PATH@TAG, or else a number."""
        name = f"{path}@{tag}" if tag and self._claimed[path.lower()] else path
        self._claimed[name.lower()] += 1  # the corpus may be copied to a disk that ignores letter case
        count = self._claimed[name.lower()]
        return name if count == 1 else f"{name}@{count}"

    def add(self, path: str, content: bytes, **origin: Any) -> None:
        about: dict[str, Any] = {}
        with suppress(DamagedBitcodeError):  # an engine will say what is wrong with it
            bitcode = Bitcode(content)
            about = {"producer": bitcode.producer, "triple": bitcode.triple}
        self.modules[f"{path}.bc"] = self.folder.stage(content), origin | about

    @property
    def release(self) -> int | None:
        """The newest LLVM that wrote a module."""
        found = (re.match(r"LLVM(\d+)", origin.get("producer", "")) for _, origin in self.modules.values())
        return max((int(each[1]) for each in found if each), default=None)


def tidy(path: str) -> str:
    """Without what changes from one build to the next, and never leading out of the corpus."""
    parts = [part for part in PurePosixPath(path).parts if part not in ("/", "..", "CMakeFiles")]
    return storable_path(
        "/".join(_HASH.sub("", part.removesuffix(".dir")).lstrip(".") or "_" for part in parts)
    )
