"""Mach-O objects."""

import struct
from collections.abc import Iterator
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

_STRINGS, _LITERAL_SIZES, _ZEROS = 2, {3: 4, 4: 8, 14: 16}, (1, 18)
_INSTRUCTIONS, _THUMB = 0x8000_0400, 8
_ARM64_ADDEND = 10


def read_macho(content: bytes) -> ObjectFile:
    binary: Any = lief.MachO.parse(content).at(0)  # type: ignore[union-attr]
    tables = list(binary.sections)
    sections = list(map(_section, tables))
    starts = [table.virtual_address for table in tables]
    symbols = []
    for each in binary.symbols:
        name = each.name if isinstance(each.name, str) else decode(each.name)
        if number := each.numberof_sections:
            section = sections[number - 1]
            is_function = section.is_code and not name.startswith(("ltmp", "L"))
            offset = each.value - starts[number - 1]
            symbols.append(Symbol(name, section, offset, None, is_function, bool(each.description & _THUMB)))
        else:
            symbols.append(Symbol(name, None))
    cpu = binary.header.cpu_type.name
    for table, section in zip(tables, sections, strict=True):
        # LIEF's own relocations take symbol 0 for none, and a section's number for the next one's.
        entries = content[table.relocation_offset :][: 8 * table.numberof_relocations]
        section.relocations = list(
            _relocations(entries, cpu, section, symbols, dict(zip(sections, starts, strict=True)))
        )
    return ObjectFile(symbols, sections, "_")


def _section(table: Any) -> Section:
    kind = table.type.value
    return Section(
        bytearray(b"" if kind in _ZEROS else table.content),
        is_code=bool(table.flags.value & _INSTRUCTIONS),
        is_constant=table.segment_name == "__TEXT" or table.name == "__const",
        entry_size=_LITERAL_SIZES.get(kind, int(kind == _STRINGS)),
        has_strings=kind == _STRINGS,
    )


def _relocations(
    entries: bytes, cpu: str, section: Section, symbols: list[Symbol], starts: dict[Section, int]
) -> Iterator[Relocation]:
    sections, extra = list(starts), 0
    for offset, info in struct.iter_unpack("<II", entries):
        number, is_relative, length, is_symbol = (
            info & 0xFF_FFFF,
            info >> 24 & 1,
            info >> 25 & 3,
            info >> 27 & 1,
        )
        kind, addend = info >> 28, extra
        if offset >> 31:  # scattered, on 32-bit targets: it gives an address, and the next entry is its pair
            if offset >> 24 & 15 != 1:
                home = max((each for each in sections if starts[each] <= info), key=starts.__getitem__)
                section.take(offset & 0xFF_FFFF, WORD)
                yield Relocation(offset & 0xFF_FFFF, 0, Symbol("", home), info - starts[home])
            continue
        if cpu == "ARM" and kind == 1:
            continue
        if cpu.startswith("ARM64") and kind == _ARM64_ADDEND:
            extra = signed(number, 24)
            continue
        if cpu.startswith("X86") or not section.is_code or cpu == "ARM":
            addend = signed(
                section.take(offset, DOUBLE_WORD if length == 3 else WORD), 64 if length == 3 else 32
            )
            if is_relative and (not is_symbol or cpu == "X86"):
                addend += starts[section] + offset + 4
            addend *= cpu != "ARM" or not section.is_code
        symbol = symbols[number] if is_symbol else Symbol("", sections[number - 1])
        yield Relocation(offset, kind, symbol, addend if is_symbol else addend - starts[sections[number - 1]])
        extra = 0
