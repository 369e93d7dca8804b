"""Bitcode by its content: under any name, embedded in object code, in a static library, or several in one."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from io import BytesIO
from pathlib import Path
from typing import IO, NamedTuple

from iselwatch_services.corpora.content import BITCODE_MAGIC, is_bitcode
from iselwatch_services.errors import InputError, TooLargeError
from iselwatch_services.settings import MIB, Settings
from iselwatch_services.text import plural

HEAD = 8
_DEEPEST_LIBRARY = 4
_LIBRARY, _THIN_LIBRARY = b"!<arch>\n", b"!<thin>\n"
# ELF, Mach-O and its universal files, wasm, and COFF for x86 and Arm or with many sections.
_OBJECT = re.compile(
    rb"\x7fELF|[\xce\xcf]\xfa\xed\xfe|\xca\xfe\xba\xbe\0\0\0[\1-\7]|\0asm|\x64[\x86\xaa]|[\x4c\xc4]\x01|\0\0\xff\xff"
)
_SECTIONS = (b".llvmbc", b".llvm.lto", b"__bitcode")
_MODULE_START = BITCODE_MAGIC + b"\x35\x14\0\0"  # with the header of its identification block
_MODULE, _IDENTIFICATION, _STRING_TABLE = 8, 13, 23
_MEMBER = re.compile(rb"(.{16}).{32}([0-9]+) *`\n", re.DOTALL)


class Member(NamedTuple):
    """A file of bitcode or object code, or one such member of a library."""

    name: str  # in its library; else empty
    modules: list[bytes]
    is_gcc_lto: bool = False


def is_library(head: bytes) -> bool:
    return head.startswith((_LIBRARY, _THIN_LIBRARY))


def may_hold_bitcode(head: bytes) -> bool:
    return is_bitcode(head) or is_library(head) or _OBJECT.match(head) is not None


def members_of(
    file: IO[bytes], label: str, settings: Settings, folder: Path | None = None, depth: int = 0
) -> Iterator[Member]:
    """A thin library only names its members, so it is read only if its `folder` is known."""
    head = file.read(HEAD)
    if not is_library(head):
        yield from _object(file, head, "", 1 << 62, label, settings)
        return
    if depth == _DEEPEST_LIBRARY:
        raise InputError(f"{label}: libraries are nested too deep")
    is_thin, gone = head == _THIN_LIBRARY, []
    for name, size in _entries(file, label, is_thin):
        inner = f"{label}: {name}"
        if not is_thin and is_library(start := file.read(min(size, HEAD))):
            nested = BytesIO(start + _within_limit(file, size - HEAD, inner, settings))
            for each in members_of(nested, inner, settings, depth=depth + 1):
                yield each._replace(name=f"{name}/{each.name}")
        elif not is_thin:
            yield from _object(file, start, name, size, inner, settings)
        elif folder and (folder / name).is_file():
            with (folder / name).open("rb") as member:
                for each in members_of(member, inner, settings, depth=depth + 1):
                    yield each._replace(name=each.name or Path(name).name)
        elif folder:
            gone.append(name)
    if gone:
        others = f", like {plural(len(gone) - 1, 'other')}" * (len(gone) > 1)
        raise InputError(f"{label} is a thin library, and its member {gone[0]} is gone{others}")


def labelled(path: str, members: Iterable[Member]) -> Iterator[tuple[str, bytes]]:
    """PATH or PATH/MEMBER; and #2 after the second module of one name."""
    seen: Counter[str] = Counter()
    for member in members:
        name = f"{path}/{member.name}" if member.name else path
        for module in member.modules:
            seen[name] += 1
            yield name if seen[name] == 1 else f"{name}#{seen[name]}", module


def split_bitcode(content: bytes) -> list[bytes]:
    """A split LTO unit has two modules, and llc reads only one. Anything else is left as it is."""
    modules = _modules(content) if is_bitcode(content) else []
    return modules if len(modules) > 1 else [content]


def _object(
    file: IO[bytes], head: bytes, name: str, size: int, label: str, settings: Settings
) -> Iterator[Member]:
    if not may_hold_bitcode(head):
        return
    limit, chunks, length = settings.max_module_mib * MIB, [head], len(head)
    has_section = is_gcc_lto = False
    while chunk := file.read(min(MIB, size - length)):
        length, seam = length + len(chunk), chunks[-1][-16:] + chunk
        has_section |= any(section in seam for section in _SECTIONS)
        is_gcc_lto |= b".gnu.lto_" in seam
        chunks = [*chunks, chunk] if length <= limit else [chunk]
        if length > limit and (has_section or is_bitcode(head)):
            raise _too_large(label, settings)
    if is_bitcode(head):
        yield Member(name, split_bitcode(b"".join(chunks)))
    else:
        yield Member(name, _modules(b"".join(chunks)) if has_section else [], is_gcc_lto)


def _within_limit(file: IO[bytes], size: int, label: str, settings: Settings) -> bytes:
    if size > settings.max_module_mib * MIB:
        raise _too_large(label, settings)
    return file.read(size)


def _too_large(label: str, settings: Settings) -> TooLargeError:
    return TooLargeError(f"{label} is larger than {settings.max_module_mib} MiB (ISELWATCH_MAX_MODULE_MIB)")


def _entries(file: IO[bytes], label: str, is_thin: bool) -> Iterator[tuple[str, int]]:
    """The name and size of each member of a GNU, BSD or COFF library, with the file at its start."""
    names = b""
    while header := file.read(60):
        if not (found := _MEMBER.fullmatch(header)):
            raise InputError(
                f"{label} is a damaged library: it has no member at byte {file.tell() - len(header):,}"
            )
        name, size, start = found[1].rstrip(), int(found[2]), file.tell()
        is_table = name in (b"/", b"//") or name.startswith((b"/SYM64/", b"/<"))
        if name == b"//":
            names = file.read(min(size, 64 * MIB))
        elif offset := re.match(rb"/([0-9]+)", name):
            name = re.split(rb"/?[\n\0]", names[int(offset[1]) :][:4096])[0]
        elif length := re.fullmatch(rb"#1/([0-9]{1,4})", name):
            name = file.read(min(int(length[1]), size)).rstrip(b"\0")
        if not is_table:
            yield name.removesuffix(b"/").decode("utf-8", "surrogateescape"), size - (file.tell() - start)
        if size and (is_table or not is_thin):
            if file.tell() < start + size:
                file.seek(start + size - 1)
                if not file.read(1):
                    raise InputError(f"{label} is a library that was cut short")
            file.read(size % 2)


def _modules(content: bytes) -> list[bytes]:
    """Each top-level block states its length, so no object format has to be known to find the end."""
    modules, at = [], 0
    while (at := content.find(_MODULE_START, at)) >= 0:
        start = at = at + len(BITCODE_MAGIC)
        waiting = []
        while (word := int.from_bytes(content[at : at + 4], "little")) & 3 == 1 and word < 1 << 14:
            block, end = word >> 2 & 0xFF, at + 8 + 4 * int.from_bytes(content[at + 4 : at + 8], "little")
            if end > len(content):
                break
            if block == _IDENTIFICATION:
                start = at
            elif block == _MODULE:
                waiting.append(content[start:end])
                start = end
            elif block == _STRING_TABLE:
                modules += [BITCODE_MAGIC + module + content[at:end] for module in waiting]
                waiting = []
            at = end
    return modules
