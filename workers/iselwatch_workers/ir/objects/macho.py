"""Mach-O objects."""

import io
import struct
from collections.abc import Iterator
from typing import Any

from macholib import mach_o
from macholib.MachO import MachOHeader

from iselwatch_services.text import decode
from iselwatch_workers.ir.objects.model import (
    WORD,
    ObjectFile,
    Relocation,
    Section,
    Symbol,
    signed,
)

_STRINGS, _LITERAL_SIZES, _ZEROS = 2, {3: 4, 4: 8, 14: 16}, (1, 18)
_INSTRUCTIONS, _THUMB = 0x8000_0400, 8
_CPU_X86, _CPU_ARM, _CPU_64_BITS = 7, 12, 1 << 24
_ARM_PAIR, _ARM64_ADDEND = 1, 10


def read_macho(content: bytes) -> ObjectFile:
    is_wide = content[0] == 0xCF
    layout = mach_o.mach_header_64 if is_wide else mach_o.mach_header
    file = MachOHeader(None, io.BytesIO(content), 0, len(content), 0, layout, "<", True)
    commands = {load.cmd: (command, data) for load, command, data in file.commands}
    tables = commands[mach_o.LC_SEGMENT_64 if is_wide else mach_o.LC_SEGMENT][1]
    starts = {_section(table, content): int(table.addr) for table in tables}
    sections, symbols = list(starts), []
    if mach_o.LC_SYMTAB in commands:
        table, entry = commands[mach_o.LC_SYMTAB][0], struct.Struct("<IBBHQ" if is_wide else "<IBBHI")
        for at, _, number, flags, address in entry.iter_unpack(
            content[table.symoff :][: table.nsyms * entry.size]
        ):
            name = decode(content[table.stroff + at : content.index(0, table.stroff + at)])
            home = sections[number - 1] if number else None
            is_function = bool(home and home.is_code) and not name.startswith(("ltmp", "L"))
            offset = address - starts[home] if home else 0
            symbols.append(Symbol(name, home, offset, None, is_function, bool(flags & _THUMB)))
    for table, section in zip(tables, sections, strict=True):
        entries = content[table.reloff :][: 8 * table.nreloc]
        section.relocations = list(_relocations(entries, int(file.header.cputype), section, symbols, starts))
    return ObjectFile(symbols, sections, "_", has_symbol_types=False)


def _section(table: Any, content: bytes) -> Section:
    kind = table.flags & 0xFF
    return Section(
        bytearray(b"" if kind in _ZEROS else content[table.offset : table.offset + table.size]),
        is_code=bool(table.flags & _INSTRUCTIONS),
        is_constant=table.segname.startswith(b"__TEXT") or table.sectname.startswith(b"__const"),
        entry_size=_LITERAL_SIZES.get(kind, int(kind == _STRINGS)),
        has_strings=kind == _STRINGS,
    )


def _relocations(
    entries: bytes, cpu: int, section: Section, symbols: list[Symbol], starts: dict[Section, int]
) -> Iterator[Relocation]:
    sections, is_x86, extra = list(starts), cpu & ~_CPU_64_BITS == _CPU_X86, 0
    for offset, info in struct.iter_unpack("<II", entries):
        kind, number, bits = info >> 28, info & 0xFF_FFFF, 8 << (info >> 25 & 3)
        is_relative, is_symbol = info >> 24 & 1, info >> 27 & 1
        if offset >> 31:  # scattered, on 32-bit targets: it gives an address, and the next entry is its pair
            if offset >> 24 & 15 != 1:
                home = max((each for each in sections if starts[each] <= info), key=starts.__getitem__)
                section.take(offset & 0xFF_FFFF, WORD)
                yield Relocation(offset & 0xFF_FFFF, 0, Symbol("", home), info - starts[home])
        elif cpu > _CPU_64_BITS and not is_x86 and kind == _ARM64_ADDEND:
            extra = signed(number, 24)
        elif (cpu, kind) != (_CPU_ARM, _ARM_PAIR):
            addend, extra = extra, 0
            if (is_x86 or not section.is_code) and bits >= 32:
                addend = signed(section.take(offset, ~(-1 << bits)), bits)
                if is_relative and (not is_symbol or cpu == _CPU_X86):
                    addend += starts[section] + offset + 4
            elif cpu == _CPU_ARM:
                section.take(offset, WORD)
            symbol = symbols[number] if is_symbol else Symbol("", sections[number - 1])
            yield Relocation(
                offset, kind, symbol, addend - (0 if is_symbol else starts[sections[number - 1]])
            )
