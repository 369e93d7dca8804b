"""Finding the modules in the files, folders and archives that a user names."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from iselwatch_services.corpora.archives import (
    ARCHIVE_SUFFIXES,
    is_archive,
    is_module_name,
    read_archive,
    read_module,
)
from iselwatch_services.corpora.content import clean
from iselwatch_services.errors import InputError, TooLargeError
from iselwatch_services.settings import Settings
from iselwatch_services.text import decode, one_line


class Sources:
    """The modules under some paths. Each is named from the deepest folder that the paths share."""

    def __init__(self, paths: Sequence[str | os.PathLike[str]], settings: Settings) -> None:
        if not paths:
            raise InputError("no file, folder or archive was given")
        self._settings = settings
        self._paths = {Path(os.path.abspath(path)): os.fspath(path) for path in paths}
        for path, label in self._paths.items():
            if not os.path.exists(path):
                cause = "a link that leads nowhere" if os.path.islink(path) else "no such file or folder"
                raise InputError(f"{label}: {cause}")
            if not (path.is_dir() or is_archive(path) or path.suffix.lower() in (".ll", ".bc")):
                archives = " ".join(ARCHIVE_SUFFIXES)
                raise InputError(f"{label} is not a .ll or .bc file, a folder, or an archive ({archives})")
        self._root = Path(
            os.path.commonpath(
                [path if path.is_dir() or is_archive(path) else path.parent for path in self._paths]
            )
        )

    @property
    def name(self) -> str:
        """What to call the corpus if the user does not. An @ would start a version."""
        only, *others = self._paths
        return storable_path((self._root if others else only).name).replace("@", "-")[:200] or "corpus"

    def __iter__(self) -> Iterator[tuple[str, bytes]]:
        """Yield each module's name and cleaned content. Only one module is in memory at a time."""
        count = 0
        for path, label in self._paths.items():
            before = count
            try:
                for file, content in self._read(path, label):
                    count += 1
                    if count > self._settings.max_files:
                        raise TooLargeError(
                            f"more than {self._settings.max_files:,} modules (ISELWATCH_MAX_FILES)"
                        )
                    yield storable_path(file.relative_to(self._root).as_posix()), clean(content)
            except OSError as error:
                raise InputError(f"{error.filename or label}: {error.strerror}") from None
            if count == before:
                raise InputError(f"{label} holds no .ll or .bc file")

    def _read(self, path: Path, label: str) -> Iterator[tuple[Path, bytes]]:
        if is_archive(path):
            with path.open("rb") as archive:
                for name, content in read_archive(archive, label, self._settings):
                    yield path / name, content
            return
        for file in _walk(path) if path.is_dir() else [path]:
            if not file.is_file():
                raise InputError(f"{file} is neither a file nor a link to one")
            with file.open("rb") as opened:
                yield file, read_module(opened, str(file), self._settings)


def storable_path(path: str) -> str:
    return one_line(decode(path.encode("utf-8", "surrogateescape")))


def _walk(root: Path) -> Iterator[Path]:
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
            for name in sorted(names):
                file = Path(folder, name)
                if is_module_name(file.relative_to(root).as_posix()):
                    yield file
