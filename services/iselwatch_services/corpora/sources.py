"""Finding a corpus in the files, folders and archives that a user names."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO

from iselwatch_services.corpora.archives import Budget
from iselwatch_services.corpora.content import clean
from iselwatch_services.corpora.files import (
    ARCHIVE_SUFFIXES,
    belongs,
    is_archive_name,
    is_policy_name,
    read_file,
)
from iselwatch_services.corpora.names import checked_name
from iselwatch_services.corpora.uploads import POLICY_LENGTH, Manifest
from iselwatch_services.errors import InputError, TooLargeError
from iselwatch_services.settings import MIB, Settings
from iselwatch_services.text import decode, one_line


class Sources:
    """The modules and policy files under some paths, named from the deepest folder that the paths share."""

    def __init__(self, paths: Sequence[str | os.PathLike[str]], settings: Settings) -> None:
        if not paths:
            raise InputError("no file, folder or archive was given")
        self._settings = settings
        self._paths = {Path(os.path.abspath(path)): os.fspath(path) for path in paths}
        for path, label in self._paths.items():
            if not os.path.exists(path):
                cause = "a link that leads nowhere" if os.path.islink(path) else "no such file or folder"
                raise InputError(f"{label}: {cause}")
            if not (path.is_dir() or belongs(path.name)):
                archives = " ".join(ARCHIVE_SUFFIXES)
                raise InputError(f"{label} is not a .ll or .bc file, a folder, or an archive ({archives})")
        self._root = os.path.commonpath(
            [path if path.is_dir() or is_archive_name(path.name) else path.parent for path in self._paths]
        )

    @property
    def name(self) -> str:
        """What to call the corpus if the user does not. An @ would start a version."""
        only, *others = self._paths
        return storable_path((Path(self._root) if others else only).name).replace("@", "-")[:200] or "corpus"

    def __iter__(self) -> Iterator[tuple[str, bytes]]:
        """Yield each file's name and cleaned content. Only one is in memory at a time."""
        count = 0
        above = {
            folder for path in self._paths for folder in path.parents if folder.is_relative_to(self._root)
        }
        try:
            for path, label in self._paths.items():
                before = count
                for name, content in self._read(_walk(path) if path.is_dir() else [path]):
                    count += not is_policy_name(name)
                    if count > (most := self._settings.max_files):
                        raise TooLargeError(f"more than {most:,} modules (ISELWATCH_MAX_FILES)")
                    yield name, content
                if count == before and not is_policy_name(path.name):
                    raise InputError(f"{label} holds no .ll or .bc file")
            for folder in sorted(above):  # so that corpus/*.ll and corpus/*/ are judged like corpus/
                yield from self._read(file for file in sorted(folder.iterdir()) if is_policy_name(file.name))
        except OSError as error:
            raise InputError(f"{error.filename or self._root}: {error.strerror}") from None

    def _read(self, files: Iterable[Path]) -> Iterator[tuple[str, bytes]]:
        for file in files:
            if not file.is_file():
                raise InputError(f"{file} is neither a file nor a link to one")
            with file.open("rb") as opened:
                budget = Budget(self._settings, str(file))
                for inner, content in read_file(opened, file.name, str(file), budget):
                    yield storable_path(os.path.relpath(file.parent / inner, self._root)), content


def read_upload(file: IO[bytes], settings: Settings) -> Iterator[tuple[str, bytes]]:
    """Like `Sources`, for an archive that has no name."""
    for path, content in read_file(file, "upload.tar", "the upload", Budget(settings, "the upload")):
        yield storable_path(path.partition("/")[2]), content


def manifest_of(name: str, files: Iterable[tuple[str, bytes]], digest: Callable[[bytes], str]) -> Manifest:
    name, modules, policies = checked_name(name), {}, {}
    for path, content in files:
        if is_policy_name(path):
            policies[path] = policy_text(path, content)
        else:
            modules[path] = digest(content)
    return Manifest(name=name, modules=modules, policy_files=policies)


def policy_text(path: str, content: bytes) -> str:
    if len(content) > POLICY_LENGTH:
        raise TooLargeError(f"{path}: a policy may have at most {POLICY_LENGTH // MIB} MiB")
    try:
        return clean(content).decode()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text, as TOML must be; save it as UTF-8") from None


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
                if belongs(file.relative_to(root).as_posix()):
                    yield file
