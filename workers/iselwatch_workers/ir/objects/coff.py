"""COFF objects. The libraries read only linked images, or miss a name that is the end of another."""

import struct
from collections.abc import Iterator

from iselwatch_services.text import decode
from iselwatch_workers.ir.objects.model import (
    DOUBLE_WORD,
    WORD,
    ObjectFile,
    Relocation,
    Section,
    Symbol,
    signed,
)

_CODE, _ZEROS, _WRITABLE = 0x20, 0x80, 0x8000_0000
MACHINES = {0x8664: "AMD64", 0x14C: "I386", 0xAA64: "ARM64", 0xA641: "ARM64EC", 0x1C4: "ARMNT"}
_MANY_RELOCATIONS, _DISCARDED = 0x100_0000, 0x200_0000
_FUNCTION, _STATIC, _WEAK = 0x20, 3, 105
_SYMBOL = struct.Struct("<8sIhHBB")
_FUNCLETS = ("?catch$", "?dtor$")  # they are part of their function
_ARM64_PAGE, _ARM64_ADD, _ARM64_LOAD, _ARM64_ADDRESS, _AMD64_ADDRESS = 4, 6, 7, 14, 1


def read_coff(content: bytes) -> ObjectFile:
    number, count, _, table_at, entries = struct.unpack_from("<HHIII", content)
    machine, tables = (
        MACHINES[number],
        list(struct.iter_unpack("<16xIII4xH2xI", content[20 : 20 + 40 * count])),
    )
    sections = [
        Section(
            bytearray(b"" if flags & _ZEROS else content[at : at + size]),
            bool(flags & _CODE),
            not flags & _WRITABLE,
        )
        for size, at, _, _, flags in tables
    ]
    symbols = dict(_symbols(content[table_at:], entries, sections, machine))
    for (_, _, at, listed, flags), section in zip(tables, sections, strict=True):
        if flags & _MANY_RELOCATIONS:  # the first entry has their number
            at, listed = at + 10, int.from_bytes(content[at : at + 4], "little") - 1
        for offset, index, kind in struct.iter_unpack("<IIH", content[at : at + 10 * listed]):
            if not flags & _DISCARDED:
                section.relocations.append(
                    Relocation(offset, kind, symbols[index], _addend(machine, section, offset, kind))
                )
    return ObjectFile(list(symbols.values()), sections, "_" if machine == "I386" else "")


def _symbols(
    table: bytes, entries: int, sections: list[Section], machine: str
) -> Iterator[tuple[int, Symbol]]:
    index, strings_at = 0, entries * _SYMBOL.size
    while index < entries:
        name, value, number, kind, storage, extra = _SYMBOL.unpack_from(table, index * _SYMBOL.size)
        if name.startswith(b"\0\0\0\0"):
            at = strings_at + int.from_bytes(name[4:], "little")
            name = table[at : table.index(0, at)]
        if storage == _WEAK:  # its definition, if any, has a name of its own
            default = int.from_bytes(table[(index + 1) * _SYMBOL.size :][:4], "little")
            _, value, number, kind, _, _ = _SYMBOL.unpack_from(table, default * _SYMBOL.size)
        spelt = "" if storage == _STATIC and extra else decode(name.rstrip(b"\0"))
        is_function = number > 0 and kind == _FUNCTION and not spelt.startswith(_FUNCLETS)
        yield (
            index,
            Symbol(
                spelt,
                sections[number - 1] if number > 0 else None,
                value,
                None,
                is_function,
                machine == "ARMNT",
            ),
        )
        index += 1 + extra


def _addend(machine: str, section: Section, offset: int, kind: int) -> int:
    is_arm64 = machine.startswith("ARM64")
    if (is_arm64 and kind == _ARM64_ADDRESS) or (machine == "AMD64" and kind == _AMD64_ADDRESS):
        return signed(section.take(offset, DOUBLE_WORD), 64)
    if machine in ("AMD64", "I386") or not section.is_code:
        return signed(section.take(offset, WORD), 32)
    if is_arm64 and kind == _ARM64_PAGE:
        return signed(section.take(offset, 0xFF_FFE0) >> 3 | section.take(offset, 0x6000_0000) >> 29, 21)
    if is_arm64 and kind in (_ARM64_ADD, _ARM64_LOAD):  # the page's relocation has the whole addend
        low = section.take(offset, 0x3F_FC00) >> 10
        pages = (each.addend for each in reversed(section.relocations[-64:]) if each.kind == _ARM64_PAGE)
        scales = (0,) if kind == _ARM64_ADD else (section.data[offset + 3] >> 6, 4)
        return next(
            (page for page in pages if any(page & 0xFFF == low << s for s in scales)), low << scales[0]
        )
    return 0
