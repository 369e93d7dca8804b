"""Finding a corpus in the files, folders and archives that a user names."""

import os
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO

from iselwatch_services.corpora.archives import Budget
from iselwatch_services.corpora.content import clean, digest_of
from iselwatch_services.corpora.files import (
    ARCHIVE_SUFFIXES,
    belongs,
    is_archive_name,
    is_policy_name,
    read_file,
)
from iselwatch_services.corpora.names import checked_name
from iselwatch_services.corpora.objects import labelled, may_hold_bitcode, members_of
from iselwatch_services.corpora.uploads import POLICY_LENGTH, Manifest
from iselwatch_services.corpora.walking import compiled_files, head_of, walk
from iselwatch_services.errors import InputError, TooLargeError
from iselwatch_services.settings import MIB, Settings
from iselwatch_services.text import decode, one_line

_BUILD_FILES = ("compile_commands.json", "Cargo.toml", "CMakeCache.txt", "build.ninja")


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
            if not (path.is_dir() or belongs(path.name) or may_hold_bitcode(head_of(path))):
                raise _refusal(path, label)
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
                for name, content in self._read_all(path):
                    count += not is_policy_name(name)
                    if count > (most := self._settings.max_files):
                        raise TooLargeError(f"more than {most:,} modules (ISELWATCH_MAX_FILES)")
                    yield name, content
                if count == before and not is_policy_name(path.name):
                    raise _refusal(path, label)
            for folder in sorted(above):  # so that corpus/*.ll and corpus/*/ are judged like corpus/
                yield from self._read(file for file in sorted(folder.iterdir()) if is_policy_name(file.name))
        except OSError as error:
            raise InputError(f"{error.filename or self._root}: {error.strerror}") from None

    def _read_all(self, path: Path) -> Iterator[tuple[str, bytes]]:
        root, files = (path, list(walk(path))) if path.is_dir() else (path.parent, [path])
        named = dict.fromkeys(file for file in files if belongs(file.relative_to(root).as_posix()))
        yield from self._read(named)
        seen = set()
        for file, may_repeat in compiled_files(root, (file for file in files if file not in named)):
            with file.open("rb") as opened:
                members = members_of(opened, str(file), self._settings, file.parent)
                for name, content in labelled(os.path.relpath(file, self._root), members):
                    if (digest := digest_of(content)) not in seen or not may_repeat:
                        seen.add(digest)
                        yield storable_path(name), content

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


def _refusal(path: Path, label: str) -> InputError:
    """For a path that has no module."""
    capture = f"`iselwatch capture {shlex.quote(label)} -o FOLDER` makes a corpus of it"
    if path.name in _BUILD_FILES or any((path / name).exists() for name in _BUILD_FILES):
        return InputError(f"{label} is a build, and not IR; {capture}")
    if path.is_dir() or is_archive_name(path.name):
        return InputError(f"{label} holds no .ll or .bc file, and no bitcode under another name")
    if may_hold_bitcode(head_of(path)):
        return InputError(
            f"{label} holds no LLVM bitcode; compile with clang -flto, or `iselwatch capture` its build"
        )
    archives = " ".join(ARCHIVE_SUFFIXES)
    return InputError(f"{label} is not a .ll or .bc file, bitcode, a folder, or an archive ({archives})")
