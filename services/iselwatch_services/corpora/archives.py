"""Reading modules out of tar and zip archives. Nothing is ever unpacked to disk."""

import lzma
import posixpath
import re
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from iselwatch_services.errors import InputError, TooLargeError
from iselwatch_services.settings import MIB, Settings

ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz")
_MACOS_FOLDERS = {"__MACOSX", ".AppleDouble"}
_ZIP_ENCRYPTED, _ZIP_UTF8 = 0x1, 0x800
# zipfile raises RuntimeError for an unknown compression.
_DAMAGE = (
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


def is_module_name(path: str) -> bool:
    """Whether a path names IR, and not the shadow of it that macOS leaves behind, or Emacs's lock."""
    *folders, name = path.split("/")
    is_litter = name.startswith(("._", ".#")) or not _MACOS_FOLDERS.isdisjoint(folders)
    return name.lower().endswith((".ll", ".bc")) and not is_litter


def read_module(file: IO[bytes], label: str, settings: Settings) -> bytes:
    limit = settings.max_module_mib * MIB
    chunks: list[bytes] = []
    while chunk := file.read(MIB):
        chunks.append(chunk)
        if len(chunks) * MIB > limit:
            raise TooLargeError(
                f"{label} is larger than {settings.max_module_mib} MiB (ISELWATCH_MAX_MODULE_MIB)"
            )
    return b"".join(chunks)


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(ARCHIVE_SUFFIXES) and path.is_file()


def read_archive(
    file: IO[bytes], label: str, settings: Settings, wanted: Callable[[str], bool] = is_module_name
) -> Iterator[tuple[str, bytes]]:
    """Yield the path and content of each wanted file."""
    try:
        is_zip = file.read(4) in (b"PK\3\4", b"PK\5\6")
        file.seek(0)
        yield from _files(_zip_members(file) if is_zip else _tar_members(file), label, settings, wanted)
    except _DAMAGE as error:
        raise InputError(f"{label} is not a readable tar or zip archive: {error}") from None


def _files(
    members: Iterator[_Member], label: str, settings: Settings, wanted: Callable[[str], bool]
) -> Iterator[tuple[str, bytes]]:
    expanded = 0

    def expand(size: int) -> None:
        nonlocal expanded
        expanded += size
        if expanded > settings.max_archive_mib * MIB:
            raise TooLargeError(
                f"{label} expands to more than {settings.max_archive_mib} MiB (ISELWATCH_MAX_ARCHIVE_MIB)"
            )

    for count, member in enumerate(members, 1):
        if count > settings.max_files:
            raise TooLargeError(f"{label} has more than {settings.max_files:,} entries (ISELWATCH_MAX_FILES)")
        expand(member.size)
        path = _normal(member.name)
        if _escapes(path) or (member.link and _escapes(_normal(member.link()))):
            raise InputError(f"{label}: entry {member.name!r} escapes the archive's folder")
        if member.is_folder or not wanted(path):
            continue
        try:
            opened = member.open()
        except (KeyError, RecursionError):
            opened = None
        if opened is None:
            raise InputError(f"{label}: entry {member.name!r} is neither a file nor a link to one")
        with opened:
            content = read_module(opened, f"{label}: {path}", settings)
        if member.link:
            expand(len(content))
        yield path, content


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
        return _utf8(info.orig_filename.encode("utf-8" if info.flag_bits & _ZIP_UTF8 else "cp437"))

    def is_link(info: zipfile.ZipInfo) -> bool:
        return stat.S_ISLNK(info.external_attr >> 16)

    def target(info: zipfile.ZipInfo) -> str:
        with archive.open(info) as link:
            return posixpath.join(posixpath.dirname(name(info)), _utf8(link.read(4096)))

    def follow(info: zipfile.ZipInfo) -> IO[bytes]:
        return follow(by_name[_normal(target(info))]) if is_link(info) else archive.open(info)

    with zipfile.ZipFile(file) as archive:
        by_name = {_normal(name(info)): info for info in archive.infolist()}
        for info in archive.infolist():
            if info.flag_bits & _ZIP_ENCRYPTED:
                raise zipfile.BadZipFile("it has a password")
            link = partial(target, info) if is_link(info) else None
            yield _Member(name(info), info.file_size, info.is_dir(), link, partial(follow, info))


def _utf8(name: bytes) -> str:
    return name.decode("utf-8", "surrogateescape")
