"""The symbols of an object or an executable. A general reader is too slow to use on every link."""

import struct
from typing import NamedTuple

from iselwatch_services.text import decode

DAMAGE = (struct.error, IndexError, OverflowError)
_SYMTAB, _PT_LOAD, _PT_TLS, _STT_SECTION, _STT_FILE, _STT_TLS = 2, 1, 7, 3, 4, 6


class Symbol(NamedTuple):
    address: int
    size: int


class _Segment(NamedTuple):
    kind: int
    offset: int
    address: int
    file_size: int
    size: int
    align: int


class Elf:
    """Raises one of `DAMAGE` if it is damaged."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self.symbols: dict[str, Symbol] = {}  # a local one hides a global of its name
        self.undefined: set[str] = set()
        self._order, self._is_wide = "<>"[content[5] == 2], content[4] == 2
        segments, sections, self.flags, segment_size, segment_count, section_size, section_count = self._read(
            "32xQQI2xHHHH", "28xIII2xHHHH", 0
        )
        found = [
            _Segment(*self._read("I4xQQ8xQQQ", "III4xII4xI", segments + index * segment_size))
            for index in range(segment_count)
        ]
        self._loaded = [each for each in found if each.kind == _PT_LOAD]
        self.thread_block = next(
            ((each.address, each.size, each.align) for each in found if each.kind == _PT_TLS), None
        )
        """The address, the size and the alignment of the thread-local variables."""
        headers = [
            self._read("4xI16xQQI", "4xI8xIII", sections + index * section_size)
            for index in range(section_count)
        ]
        for kind, offset, size, link in headers:
            if kind == _SYMTAB:
                self._read_symbols(content[offset : offset + size], headers[link][1])

    def initial(self, address: int, size: int) -> bytes:
        """What a program holds there when it starts."""
        for each in self._loaded:
            if 0 <= (start := address - each.address) < each.file_size:
                end = min(start + size, each.file_size)
                return self.content[each.offset + start : each.offset + end].ljust(size, b"\0")
        return bytes(size)

    def _read(self, wide: str, narrow: str, offset: int) -> tuple[int, ...]:
        return struct.unpack_from(self._order + (wide if self._is_wide else narrow), self.content, offset)

    def _read_symbols(self, table: bytes, names: int) -> None:
        for fields in struct.iter_unpack(self._order + ("IBxHQQ" if self._is_wide else "IIIBxH"), table):
            at, info, section, value, size = (
                fields if self._is_wide else (fields[0], *fields[3:], *fields[1:3])
            )
            name = decode(self.content[names + at : self.content.find(b"\0", names + at)])
            if not name or info & 15 in (_STT_SECTION, _STT_FILE):
                continue
            if section == 0:
                self.undefined.add(name)
            else:
                base = self.thread_block[0] if info & 15 == _STT_TLS and self.thread_block else 0
                self.symbols.setdefault(name, Symbol(base + value, size))
