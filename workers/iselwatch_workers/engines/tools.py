"""Finding LLVM's tools that are not under test."""

import os
import shutil
from functools import lru_cache
from glob import escape, glob


def newest(program: str) -> str | None:
    """Debian puts the release after the name."""
    return _newest(program, tuple((folder, _changed_at(folder)) for folder in os.get_exec_path()))


@lru_cache(maxsize=32)
def _newest(program: str, folders: tuple[tuple[str, int], ...]) -> str | None:
    numbered = [
        (int(number), path)
        for folder, _ in folders
        for path in glob(f"{escape(os.path.join(folder, program))}-[0-9]*")
        if (number := path.rpartition("-")[2]).isdigit() and int(number) >= 19 and os.access(path, os.X_OK)
    ]
    return max(numbered, key=lambda each: each[0])[1] if numbered else shutil.which(program)


def _changed_at(folder: str) -> int:
    return os.stat(folder).st_mtime_ns if os.path.isdir(folder) else 0
