"""COFF objects."""

from typing import Any

import lief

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
_FUNCLETS = ("?catch$", "?dtor$", "?fin$")
_ARM64_PAGE, _ARM64_ADD, _ARM64_LOAD, _ARM64_ADDRESS, _AMD64_ADDRESS = 4, 6, 7, 14, 1


def read_coff(content: bytes) -> ObjectFile:
    binary: Any = lief.COFF.parse(content)
    machine, tables = binary.header.machine.name, list(binary.sections)
    sections = [
        Section(
            bytearray(b"" if table.characteristics & _ZEROS else table.content),
            is_code=bool(table.characteristics & _CODE),
            is_constant=not table.characteristics & _WRITABLE,
        )
        for table in tables
    ]

    def read_symbol(each: Any) -> Symbol:
        name = each.name if isinstance(each.name, str) else decode(each.name)
        if each.section_idx <= 0:
            return Symbol(name, None)
        section = sections[each.section_idx - 1]
        is_function = each.is_function and not name.startswith(_FUNCLETS)  # those are part of their function
        is_start = name == tables[each.section_idx - 1].name or (
            each.auxiliary_symbols and name.startswith(".")
        )
        return Symbol("" if is_start else name, section, each.value, None, is_function, machine == "ARMNT")

    for table, section in zip(tables, sections, strict=True):
        for each in table.relocations if section.data and not table.name.startswith(".debug") else ():
            kind = each.type.value & 0xFFFF
            addend = _addend(machine, section, each.address, kind)
            section.relocations.append(Relocation(each.address, kind, read_symbol(each.symbol), addend))
    return ObjectFile(list(map(read_symbol, binary.symbols)), sections, "_" if machine == "I386" else "")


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
