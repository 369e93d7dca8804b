"""The folder that a corpus is written to. Only what an earlier `capture` or `sweep` put there is replaced."""

import json
import os
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, Self

from iselwatch_services.errors import InputError

RECORD = "origins.json"


class CorpusFolder:
    """Nothing in it changes before `commit`."""

    def __init__(self, path: Path) -> None:
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is not a folder")
        self.path = path
        self._earlier = _recorded(path)
        self._numbers = count()

    def __enter__(self) -> Self:
        self._is_new = not self.path.exists()
        self.path.mkdir(parents=True, exist_ok=True)
        self._staging = tempfile.TemporaryDirectory(prefix=".iselwatch-", dir=self.path.absolute())
        return self

    def __exit__(self, *_: object) -> None:
        self._staging.cleanup()
        if self._is_new:
            with suppress(OSError):
                self.path.rmdir()

    def stage(self, content: bytes) -> Path:
        """It has no suffix, so that what a killed command leaves is in no corpus."""
        file = Path(self._staging.name, str(next(self._numbers)))
        file.write_bytes(content)
        return file

    def commit(self, modules: Mapping[str, tuple[Path, Mapping[str, Any]]], **about: Any) -> None:
        """`modules` has the staged file and the origin of each, by its path in the corpus."""
        for name in modules:
            if name not in self._earlier and os.path.lexists(self.path / name):
                raise InputError(f"{self.path / name} is in the way, and not ours; choose another folder")
        # First claim both, so that an interrupted command can be repeated.
        self._record({name: {} for name in (*self._earlier, *modules)}, about)
        for name in self._earlier.difference(modules):
            (self.path / name).unlink(missing_ok=True)
            for parent in Path(name).parents[:-1]:
                with suppress(OSError):
                    (self.path / parent).rmdir()
        for name, (staged, _) in modules.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            staged.replace(self.path / name)
        self._record({name: modules[name][1] for name in sorted(modules)}, about)

    def _record(self, origins: Mapping[str, Any], about: Mapping[str, Any]) -> None:
        text = json.dumps({"written_by": "iselwatch", **about, "modules": origins}, indent=1)
        self.stage(f"{text}\n".encode()).replace(self.path / RECORD)


def is_corpus_folder(path: Path) -> bool:
    with suppress(InputError):
        return bool(_recorded(path))
    return False


def _recorded(path: Path) -> set[str]:
    if not (path / RECORD).exists():
        return set()
    with suppress(ValueError, KeyError, TypeError):
        record = json.loads((path / RECORD).read_bytes())
        if record["written_by"] == "iselwatch":
            root = path.resolve()
            return {name for name in record["modules"] if (root / name).resolve().is_relative_to(root)}
    raise InputError(f"{path / RECORD} is in the way, and not ours; choose another folder")
