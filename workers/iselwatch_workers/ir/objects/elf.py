"""ELF objects."""

import io
import struct
from collections.abc import Iterator
from typing import Any

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

from iselwatch_services.text import decode
from iselwatch_workers.ir.objects.model import WORD, ObjectFile, Relocation, Section, Symbol, signed

_FUNCTION, _SECTION, _FILE = 2, 3, 4
_EXTENDED_INDEX = 0xFFFF
# Kinds that releases use in turn for the same code. Kind 0 is only a hint to the linker.
_SAME_KIND = {
    "EM_X86_64": {4: 2, 41: 9, 42: 9},
    "EM_386": {4: 2, 43: 3},
    "EM_RISCV": {18: 19, 43: 0, 51: 0},
}
# By kind: how far the processor's origin for a relative address lies from the relocation.
_BIAS = {"EM_X86_64": {2: 4, 9: 4}, "EM_386": {2: 4}, "EM_S390": {19: -2, 20: -2}}
# Without RELA, these kinds have a whole word as their addend.
_WORD_KINDS = {"EM_386": {1, 2, 9}, "EM_ARM": {2, 3, 42}, "EM_MIPS": {2, 12}}
_MIPS_26, _MIPS_HIGH, _MIPS_LOW, _MIPS_GOT = 4, 5, 6, 9
_BPF_ADDRESS, _BPF_CALL = 1, 10


def read_elf(content: bytes) -> ObjectFile:
    """The library finds the tables. It would take longer over their entries than llc did."""
    elf: Any = ELFFile(io.BytesIO(content))
    tables = list(elf.iter_sections())
    sections = list(map(_section, tables))
    symbols = list(_symbols(elf, tables, sections))
    for table in tables:
        if table["sh_type"] in ("SHT_REL", "SHT_RELA") and (section := sections[table["sh_info"]]).data:
            section.relocations = list(_relocations(elf, table, section, symbols))
    descriptors = [section for table, section in zip(tables, sections, strict=True) if table.name == ".opd"]
    symbols = [_entry(symbol) if symbol.section in descriptors else symbol for symbol in symbols]
    return ObjectFile(
        symbols, sections, is_mips_r6=elf["e_machine"] == "EM_MIPS" and elf["e_flags"] >> 28 > 8
    )


def _section(table: Any) -> Section:
    flags = table["sh_flags"]
    has_data = flags & SH_FLAGS.SHF_ALLOC and table["sh_type"] != "SHT_NOBITS" and table.name != ".eh_frame"
    return Section(
        bytearray(table.data() if has_data else b""),
        is_code=bool(flags & SH_FLAGS.SHF_EXECINSTR),
        is_constant=not flags & SH_FLAGS.SHF_WRITE or table.name.startswith(".data.rel.ro"),
        entry_size=table["sh_entsize"] if flags & SH_FLAGS.SHF_MERGE else 0,
        has_strings=bool(flags & SH_FLAGS.SHF_STRINGS),
    )


def _symbols(elf: Any, tables: list[Any], sections: list[Section]) -> Iterator[Symbol]:
    order, is_arm = "<" if elf.little_endian else ">", elf["e_machine"] == "EM_ARM"
    by_type = {table["sh_type"]: table for table in tables}
    if (table := by_type.get("SHT_SYMTAB")) is None:
        return
    names, elsewhere = table.stringtable.data(), Section(bytearray(), False, False)
    entries = struct.iter_unpack(order + ("IBBHQQ" if elf.elfclass == 64 else "IIIBBH"), table.data())
    for number, entry in enumerate(entries):
        name, info, _, index, value, size = (
            entry if elf.elfclass == 64 else (entry[0], *entry[3:], *entry[1:3])
        )
        if index == _EXTENDED_INDEX:
            section: Section | None = sections[by_type["SHT_SYMTAB_SHNDX"].get_section_index(number)]
        else:
            section = None if not index else sections[index] if index < 0xFF00 else elsewhere
        kind = info & 15
        is_thumb = is_arm and kind == _FUNCTION and bool(value & 1)
        spelt = "" if kind in (_SECTION, _FILE) else decode(names[name : names.index(0, name)])
        yield Symbol(
            spelt,
            section,
            value - is_thumb,
            size if size or kind == _FUNCTION else None,
            kind == _FUNCTION,
            is_thumb,
        )


def _entry(descriptor: Symbol) -> Symbol:
    """On big-endian PowerPC 64, a function's symbol is that of a record which points at its code."""
    relocations = descriptor.section.relocations if descriptor.section and descriptor.is_function else []
    for pointer in (each for each in relocations if each.offset == descriptor.offset):
        return descriptor._replace(
            section=pointer.symbol.section, offset=pointer.symbol.offset + pointer.addend
        )
    return descriptor


def _relocations(elf: Any, table: Any, section: Section, symbols: list[Symbol]) -> Iterator[Relocation]:
    machine, has_addend = elf["e_machine"], table["sh_type"] == "SHT_RELA"
    layout = ("QQ" + "q" * has_addend) if elf.elfclass == 64 else ("II" + "i" * has_addend)
    entries = list(struct.iter_unpack(("<" if elf.little_endian else ">") + layout, table.data()))
    same, bias = _SAME_KIND.get(machine, {}), _BIAS.get(machine, {}) if section.is_code else {}
    shift = 32 if elf.elfclass == 64 else 8
    found = []
    for offset, info, *addend in entries:
        number, kind = info >> shift, info & ~(-1 << shift)
        if machine == "EM_MIPS" and shift == 32 and elf.little_endian:  # a word, and then four bytes
            number, kind = kind, number
        if kind := same.get(kind, kind):
            found.append(Relocation(offset, kind, symbols[number], sum(addend)))
    for each in found if has_addend else _with_addends(elf, section, found):
        yield each._replace(addend=each.addend + bias[each.kind]) if each.kind in bias else each


def _with_addends(elf: Any, section: Section, relocations: list[Relocation]) -> Iterator[Relocation]:
    """An offset into a section moves with what lies before it, so it must not stay in the code."""
    machine = elf["e_machine"]
    order: Any = "little" if elf.little_endian else "big"
    waiting: list[Relocation] = []
    high = 0
    for each in relocations:
        addend = 0
        if each.kind in _WORD_KINDS.get(machine, ()):
            addend = signed(section.take(each.offset, WORD, order), 32)
        elif machine == "EM_BPF" and each.kind in (_BPF_ADDRESS, _BPF_CALL):
            addend = signed(section.take(each.offset + 4, WORD, order), 32)
            addend = 8 * (addend + 1) if each.kind == _BPF_CALL else addend
        elif machine == "EM_MIPS" and not each.symbol.name:
            if each.kind == _MIPS_26:
                addend = section.take(each.offset, 0x3FF_FFFF, order) << 2
            elif each.kind in (_MIPS_HIGH, _MIPS_GOT):  # the table has the low half next
                high = section.take(each.offset, 0xFFFF, order) << 16
                waiting.append(each)
                continue
            elif each.kind == _MIPS_LOW:
                addend = signed(high, 32) + signed(section.take(each.offset, 0xFFFF, order), 16)
                yield from (half._replace(addend=addend) for half in waiting)
                waiting = []
        yield each._replace(addend=addend)
    yield from waiting
