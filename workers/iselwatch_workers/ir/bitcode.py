"""The little of LLVM bitcode that is needed without an LLVM: the triple, function names, string attributes.

Editing attributes in place lets an engine read the user's own bitcode, whichever LLVM wrote it.
"""

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial

from iselwatch_services.corpora.content import WRAPPER_MAGIC

_END_BLOCK, _ENTER_BLOCK, _DEFINE_ABBREVIATION, _UNABBREVIATED = range(4)
_LITERAL, _FIXED, _VBR, _ARRAY, _CHAR6, _BLOB = range(6)
_MODULE_BLOCK, _ATTRIBUTE_GROUP_BLOCK, _STRING_TABLE_BLOCK = 8, 10, 23
_TRIPLE_RECORD, _VARIABLE_RECORD, _FUNCTION_RECORD, _ALIAS_RECORD, _IFUNC_RECORD = 2, 7, 8, 14, 15
_IDENTIFICATION_BLOCK, _SOURCE_NAME_RECORD = 13, 16
_STRING_ATTRIBUTE = 4
_PRIVATE, _AVAILABLE_EXTERNALLY = 9, 12
_CHAR6_ALPHABET = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._"


class DamagedBitcodeError(Exception):
    pass


@dataclass(frozen=True)
class _Block:
    id: int
    start: int  # in bits
    width: int  # of its abbreviation ids
    words: int = 0


@dataclass(frozen=True)
class _Record:
    code: int
    values: list[int]
    blob: bytes = b""
    values_at: int = 0  # in bits, if it is not abbreviated


class Bitcode:
    def __init__(self, content: bytes) -> None:
        self._content = content
        self._offset = int.from_bytes(content[8:12], "little") if content.startswith(WRAPPER_MAGIC) else 0

    @property
    def triple(self) -> str:
        return _characters(self._head[0].values)

    @property
    def producer(self) -> str:
        """Such as `LLVM19.1.7`."""
        entries = self._entries(self._top(_IDENTIFICATION_BLOCK))
        return next((_characters(entry.values) for entry in entries if isinstance(entry, _Record)), "")

    @property
    def source_name(self) -> str:
        records = (entry for entry in self._entries(self._top(_MODULE_BLOCK)) if isinstance(entry, _Record))
        name = next((record.values for record in records if record.code == _SOURCE_NAME_RECORD), [])
        return os.fsdecode(_characters(name).encode("latin-1"))

    @property
    def string_table(self) -> bytes:
        """The names of all globals, with nothing between them."""
        entries = self._entries(self._top(_STRING_TABLE_BLOCK))
        return next((entry.blob for entry in entries if isinstance(entry, _Record)), b"")

    def attribute_values(self, key: str) -> set[str]:
        values = set()
        for _, end in self._find_attribute(key):
            cursor = _Cursor(self._content, end)
            values.add(_characters(list(iter(partial(cursor.vbr, 6), 0))))
        return values

    def without(self, attributes: Collection[str], *, triple: bool = False) -> bytes:
        """Spoil the first letter of each; nothing moves, and LLVM ignores what it does not know."""
        # An attribute's key comes after its kind.
        letters = [start + 6 for key in attributes for start, _ in self._find_attribute(key)]
        if triple and self._head[0].values and self._head[0].values_at:
            letters.append(self._head[0].values_at)
        edited = bytearray(self._content)
        for start in letters:
            edited[start + 3 >> 3] ^= 1 << (start + 3 & 7)
        return bytes(edited)

    def global_names(self) -> list[bytes]:
        table = self.string_table
        return [table[each.values[0] : each.values[0] + each.values[1]] for each in self._globals]

    def function_names(self) -> list[bytes]:
        """Of the functions that get code, in order. An unnamed one gives b''."""
        named = zip(self.global_names(), map(_linkage, self._globals), strict=True)
        return [name for name, linkage in named if linkage not in (None, _AVAILABLE_EXTERNALLY)]

    @property
    def has_private_function(self) -> bool:
        return _PRIVATE in map(_linkage, self._globals)

    @cached_property
    def _globals(self) -> list[_Record]:
        kinds = (_VARIABLE_RECORD, _FUNCTION_RECORD, _ALIAS_RECORD, _IFUNC_RECORD)
        records = (entry for entry in self._entries(self._top(_MODULE_BLOCK)) if isinstance(entry, _Record))
        return [record for record in records if record.code in kinds and len(record.values) > 5]

    @cached_property
    def _head(self) -> tuple[_Record, _Block | None]:
        """The triple and the block of attribute groups, which come before any global."""
        groups = None
        for entry in self._entries(self._top(_MODULE_BLOCK)):
            if isinstance(entry, _Block):
                groups = entry if entry.id == _ATTRIBUTE_GROUP_BLOCK else groups
            elif entry.code == _TRIPLE_RECORD:
                return entry, groups
            elif entry.code == _FUNCTION_RECORD:
                break
        return _Record(_TRIPLE_RECORD, []), groups

    @cached_property
    def _attribute_bits(self) -> tuple[int, str]:
        """Where the attribute groups start, and their bits in stream order.

        LLVM never abbreviates these records, so a key is a fixed pattern of bits. Searching for it is
        thirty times faster than decoding every record.
        """
        block = self._head[1]
        if block is None:
            return 0, ""
        raw = self._content[block.start // 8 :][: 4 * block.words]
        return block.start, f"{int.from_bytes(raw, 'little'):0{8 * len(raw)}b}"[::-1]

    def _find_attribute(self, key: str) -> Iterator[tuple[int, int]]:
        """Where each string attribute with this key starts, and where its value does."""
        start, bits = self._attribute_bits
        return ((start + found.start(), start + found.end()) for found in re.finditer(_key_bits(key), bits))

    def _top(self, block_id: int) -> _Block:
        for entry in self._entries(_Block(-1, 8 * self._offset + 32, 2)):
            if isinstance(entry, _Block) and entry.id == block_id:
                return entry
        raise DamagedBitcodeError

    def _entries(self, block: _Block) -> Iterator[_Block | _Record]:
        """The block's records, and its sub-blocks unread."""
        cursor = _Cursor(self._content, block.start)
        abbreviations = []
        while (kind := cursor.fixed(block.width)) != _END_BLOCK:
            if kind == _ENTER_BLOCK:
                block_id, width = cursor.vbr(8), cursor.vbr(4)
                cursor.align()
                words = cursor.fixed(32)
                yield _Block(block_id, cursor.position, width, words)
                cursor.position += 32 * words
            elif kind == _DEFINE_ABBREVIATION:
                abbreviations.append(cursor.abbreviation())
            elif kind == _UNABBREVIATED:
                yield cursor.plain_record()
            elif kind - 4 < len(abbreviations):
                yield cursor.abbreviated_record(abbreviations[kind - 4])
            else:
                raise DamagedBitcodeError


def _linkage(record: _Record) -> int | None:
    """Of a function's definition."""
    is_declaration, linkage = record.values[4:6]
    return linkage if record.code == _FUNCTION_RECORD and not is_declaration else None


def _characters(values: list[int]) -> str:
    return "".join([chr(min(value, 255)) for value in values])


@cache
def _key_bits(key: str) -> str:
    """The start of a string attribute, in the 6-bit chunks of an unabbreviated record."""
    values = [_STRING_ATTRIBUTE, *key.encode(), 0]
    chunks = [
        chunk for value in values for chunk in ([value] if value < 32 else [value & 31 | 32, value >> 5])
    ]
    return "".join([f"{chunk:06b}"[::-1] for chunk in chunks])


class _Cursor:
    def __init__(self, content: bytes, position: int) -> None:
        self._content = content
        self._end = 8 * len(content)
        self.position = position

    def fixed(self, width: int) -> int:
        start = self.position
        self.position += width
        if self.position > self._end or width > 64:
            raise DamagedBitcodeError
        return int.from_bytes(self._content[start >> 3 : (self.position + 7) >> 3], "little") >> (
            start & 7
        ) & ~(-1 << width)

    def vbr(self, width: int) -> int:
        more = 1 << width >> 1
        value = shift = 0
        while (chunk := self.fixed(width)) & more:
            value |= (chunk ^ more) << shift
            shift += width - 1
            if shift > 64:
                raise DamagedBitcodeError
        return value | chunk << shift

    def align(self) -> None:
        self.position += -self.position % 32

    def length(self, width: int) -> range:
        count = self.vbr(width)
        if count > self._end - self.position:
            raise DamagedBitcodeError
        return range(count)

    def abbreviation(self) -> list[tuple[int, int]]:
        fields = []
        for _ in self.length(5):
            if self.fixed(1):
                fields.append((_LITERAL, self.vbr(8)))
            else:
                encoding = self.fixed(3)
                fields.append((encoding, self.vbr(5) if encoding in (_FIXED, _VBR) else 0))
        return fields

    def plain_record(self) -> _Record:
        """Most records are such, so its 6-bit chunks are taken from a window, and not one by one."""
        code, count, start = self.vbr(6), len(self.length(6)), self.position
        values: list[int] = []
        value = shift = 0
        while len(values) < count:
            window = int.from_bytes(self._content[self.position >> 3 : (self.position >> 3) + 25], "little")
            window >>= self.position & 7
            for offset in range(0, 192, 6):
                chunk = window >> offset & 63
                value |= (chunk & 31) << shift
                shift += 5
                if chunk < 32:
                    values.append(value)
                    value = shift = 0
                    if len(values) == count:
                        break
            self.position += offset + 6
            if self.position > self._end or shift > 64:
                raise DamagedBitcodeError
        return _Record(code, values, values_at=start)

    def abbreviated_record(self, fields: list[tuple[int, int]]) -> _Record:
        values, blob = [], b""
        for index, (encoding, argument) in enumerate(fields):
            if encoding == _ARRAY:
                values += (
                    [self._scalar(*fields[-1]) for _ in self.length(6)] if index == len(fields) - 2 else []
                )
                break
            if encoding == _BLOB:
                size = len(self.length(6))
                self.align()
                blob = self._content[self.position >> 3 :][:size]
                self.position += 8 * size
                self.align()
            else:
                values.append(self._scalar(encoding, argument))
        if not values:
            raise DamagedBitcodeError
        return _Record(values[0], values[1:], blob)

    def _scalar(self, encoding: int, argument: int) -> int:
        if encoding == _LITERAL:
            return argument
        if encoding == _CHAR6:
            return _CHAR6_ALPHABET[self.fixed(6)]
        if encoding not in (_FIXED, _VBR):
            raise DamagedBitcodeError
        return self.fixed(argument) if encoding == _FIXED else self.vbr(argument)
