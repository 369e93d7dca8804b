"""Reading files out of tar and zip archives. Nothing is ever unpacked to disk."""

import lzma
import os
import posixpath
import re
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import IO

from iselwatch_services.errors import InputError, TooLargeError
from iselwatch_services.settings import MIB, Settings

_ZIP_ENCRYPTED, _ZIP_UTF8 = 0x1, 0x800
# zipfile raises RuntimeError for an unknown compression.
DAMAGE = (
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    OSError,
    RuntimeError,
    ValueError,
)


@dataclass(frozen=True)
class _Member:
    name: str
    size: int
    is_folder: bool
    link: Callable[[], str] | None  # the target, from the archive's root
    open: Callable[[], IO[bytes] | None]


@dataclass
class Budget:
    """What an archive may expand to, with the archives in it."""

    settings: Settings
    label: str
    size: int = 0
    entries: int = 0

    def expand(self, size: int, entries: int = 0) -> None:
        self.size, self.entries = self.size + size, self.entries + entries
        mib, most = self.settings.max_archive_mib, self.settings.max_files
        if self.entries > most:
            raise TooLargeError(f"{self.label} has more than {most:,} entries (ISELWATCH_MAX_FILES)")
        if self.size > mib * MIB:
            raise TooLargeError(f"{self.label} expands to more than {mib} MiB (ISELWATCH_MAX_ARCHIVE_MIB)")


def read_archive(
    file: IO[bytes], label: str, budget: Budget, wanted: Callable[[str], bool]
) -> Iterator[tuple[str, IO[bytes]]]:
    """Yield each file and each wanted link: its path, and the file, open until the next is asked for."""
    try:
        is_zip = file.read(4) in (b"PK\3\4", b"PK\5\6")
        file.seek(0)
        for member in _zip_members(file) if is_zip else _tar_members(file):
            budget.expand(member.size, 1)
            path = _normal(member.name)
            if _escapes(path) or (member.link and _escapes(_normal(member.link()))):
                raise InputError(f"{label}: entry {member.name!r} escapes the archive's folder")
            if member.is_folder or (member.link and not wanted(path)):
                continue
            try:
                opened = member.open()
            except (KeyError, RecursionError):
                opened = None
            if opened is None and not wanted(path):
                continue
            if opened is None:
                raise InputError(f"{label}: entry {member.name!r} is neither a file nor a link to one")
            with opened:
                yield path, opened
                budget.expand(opened.tell() if member.link else 0)
    except DAMAGE as error:
        raise InputError(f"{label} is not a readable tar or zip archive: {error}") from None


def _normal(name: str) -> str:
    return posixpath.normpath(name.replace("\\", "/"))


def _escapes(path: str) -> bool:
    return re.match(r"/|\.\.(/|$)|[A-Za-z]:/", path) is not None


def _tar_members(file: IO[bytes]) -> Iterator[_Member]:
    def target(info: tarfile.TarInfo) -> str:
        return posixpath.join(posixpath.dirname(info.name), info.linkname) if info.issym() else info.linkname

    start = file.read(16)
    file.seek(0)
    try:
        archive = tarfile.open(fileobj=file, encoding="utf-8")  # noqa: SIM115
    except tarfile.ReadError:
        raise tarfile.ReadError(f"it starts with {repr(start)[1:]}" if start else "it is empty") from None
    with archive:
        for info in archive:
            link = partial(target, info) if info.issym() or info.islnk() else None
            yield _Member(info.name, info.size, info.isdir(), link, partial(archive.extractfile, info))
        # tarfile takes a missing or damaged header for the end, and stops short of gzip's checksum.
        archive.fileobj.seek(archive.offset)
        end = archive.fileobj.read(MIB)
        if len(end) < tarfile.BLOCKSIZE or end.strip(b"\0"):
            raise tarfile.ReadError(f"it is cut short or damaged at byte {archive.offset:,}")


def _zip_members(file: IO[bytes]) -> Iterator[_Member]:
    def name(info: zipfile.ZipInfo) -> str:
        # zip on Linux and macOS writes UTF-8 without saying so, and zipfile then reads it as CP437.
        with suppress(UnicodeError):  # Windows does mean CP437
            return info.orig_filename.encode("utf-8" if info.flag_bits & _ZIP_UTF8 else "cp437").decode()
        return info.orig_filename

    def is_link(info: zipfile.ZipInfo) -> bool:
        return stat.S_ISLNK(info.external_attr >> 16)

    def target(info: zipfile.ZipInfo) -> str:
        with archive.open(info) as link:
            return posixpath.join(posixpath.dirname(name(info)), os.fsdecode(link.read(4096)))

    def follow(info: zipfile.ZipInfo) -> IO[bytes]:
        return follow(by_name[_normal(target(info))]) if is_link(info) else archive.open(info)

    with zipfile.ZipFile(file) as archive:
        by_name = {_normal(name(info)): info for info in archive.infolist()}
        for info in archive.infolist():
            if info.flag_bits & _ZIP_ENCRYPTED:
                raise zipfile.BadZipFile("it has a password")
            link = partial(target, info) if is_link(info) else None
            yield _Member(name(info), info.file_size, info.is_dir(), link, partial(follow, info))
