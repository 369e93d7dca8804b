"""The table in which an Itanium personality routine looks up landing pads.

MIR cannot hold what llc would need to write it, so it is written by assembler directives among the
instructions. Call sites must be listed by address, and llc is yet to order the blocks. So each call site adds
its own entry where it stands, and subsections keep the head and the tail of the table around those entries.
"""

from __future__ import annotations

import hashlib
from collections.abc import Sequence

from iselwatch_engine.mir import inline_asm
from iselwatch_engine.mir.function import MachineFunction, MachineInstr
from iselwatch_engine.mir.inline_asm import AsmInfo, Group, Kind

#: A type to catch, by its reference, or None for any; or a tuple of the only types that may pass.
Clause = str | None | tuple[str | None, ...]

# DWARF's encodings of values. Addresses are relative, so that the table suits every relocation model.
_OMITTED, _ULEB128, _WORD, _RELATIVE, _RELATIVE_INDIRECT = 0xFF, 0x01, 0x03, 0x1B, 0x9B
_HEAD, _CALL_SITES, _TAIL = range(3)
_ANY_LENGTH = 0x7FFFFFFF


def _leb128(value: int, is_signed: bool) -> bytes:
    last = range(-64, 64) if is_signed else range(128)
    if value in last:
        return bytes([value & 0x7F])
    return bytes([value & 0x7F | 0x80]) + _leb128(value >> 7, is_signed)


class ExceptionTable:
    def __init__(self, function: MachineFunction, personality: str, has_fixed_width: bool) -> None:
        """`has_fixed_width` is for linkers that shorten code, and must then rewrite the table's offsets."""
        self.function = function
        self.personality = personality
        self.has_fixed_width = has_fixed_width
        self.call_sites = 0
        # Labels must differ within a module, yet not depend on the other functions in it.
        self._name = hashlib.sha256(function.reference.encode()).hexdigest()[:12]
        self._types: dict[str | None, int] = {}
        self._filters = bytearray()
        self._actions = bytearray()
        self._records: dict[tuple[int, int], int] = {}
        self._filter_ids: dict[tuple[str | None, ...], int] = {}

    def label(self, what: str) -> str:
        return f".Leh{self._name}.{what}"

    def type_id(self, reference: str | None) -> int:
        """The selector with which a landing pad is entered for this type."""
        return self._types.setdefault(reference, len(self._types) + 1)

    def _selector(self, clause: Clause) -> int:
        if not isinstance(clause, tuple):
            return self.type_id(clause)
        if clause not in self._filter_ids:
            self._filter_ids[clause] = -1 - len(self._filters)
            self._filters += b"".join(_leb128(self.type_id(each), False) for each in clause) + b"\0"
        return self._filter_ids[clause]

    def action(self, clauses: Sequence[Clause], is_cleanup: bool) -> int:
        """One more than the offset of the first record in the list of these clauses, or 0 for no list."""
        selectors = [self._selector(clause) for clause in clauses] + [0] * (is_cleanup and bool(clauses))
        following = 0
        for selector in reversed(selectors):
            if (selector, following) not in self._records:
                self._records[selector, following] = len(self._actions) + 1
                self._actions += _leb128(selector, True)
                self._actions += _leb128(following and following - 1 - len(self._actions), True)
            following = self._records[selector, following]
        return following

    def new_call_site(self) -> str:
        """The label to put before the call."""
        self.call_sites += 1
        return self.label(f"call{self.call_sites}")

    def call_site_end(self, begin: str, pad: str, action: int) -> AsmInfo:
        """What follows the call.

        The first entry that holds an address counts, and an address in none ends the program. So an entry
        without a landing pad comes first, for all calls before this one that have no entry yet.
        """
        start, end = self.label("start"), f"{begin}.end"
        entries = self._entries(
            (0, f"{begin}-{start}", 0, 0), (f"{begin}-{start}", f"{end}-{begin}", f"{pad}-{start}", action)
        )
        return AsmInfo("\n".join([f"{end}:", self._section(_CALL_SITES), *entries, ".popsection"]))

    def _entries(self, *entries: tuple[object, object, object, int]) -> list[str]:
        if not self.has_fixed_width:
            return [".uleb128 " + ", ".join(str(field) for entry in entries for field in entry)]
        return [f".4byte {at}, {size}, {pad}\n.uleb128 {action}" for at, size, pad, action in entries]

    def _section(self, part: int) -> str:
        """With `?`, it is in the function's own group, and is discarded with it."""
        return f'.pushsection .gcc_except_table.{self._name}, {part}, "a?", @progbits'

    def _cell(self, reference: str) -> str:
        """A constant that holds the address of a global, which may be in another library."""
        name = reference[1:]
        cell = f'@"DW.ref.{name[1:]}' if name.startswith('"') else f"@DW.ref.{name}"
        self.function.declarations[cell] = f"{cell} = private unnamed_addr constant ptr {reference}"
        return cell

    def definition(self) -> MachineInstr:
        """All but the call sites. Symbols are operands, since only llc knows how it will spell them."""
        table, types, after_offset, first, last = map(self.label, ("table", "types", "from", "first", "last"))
        symbols = [self.function.reference, self._cell(self.personality)]
        lines = [
            f".set {self.label('start')}, ${{0:c}}",
            f".cfi_personality {_RELATIVE_INDIRECT}, ${{1:c}}",
            f".cfi_lsda {_RELATIVE}, {table}",
            self._section(_HEAD),
            f"{table}: .byte {_OMITTED}, {_RELATIVE_INDIRECT if self._actions else _OMITTED}",
            *([f".uleb128 {types}-{after_offset}"] if self._actions else []),
            f"{after_offset}: .byte {_WORD if self.has_fixed_width else _ULEB128}",
            f".uleb128 {last}-{first}",
            f"{first}: .subsection {_TAIL}",
            *self._entries((0, _ANY_LENGTH, 0, 0)),
            f"{last}: {_bytes(self._actions)}",
        ]
        for reference in reversed(self._types):
            lines.append(f".4byte ${{{len(symbols)}:c}}-." if reference else ".4byte 0")
            symbols += [self._cell(reference)] if reference else []
        lines += (f"{types}: {_bytes(self._filters)}", ".popsection")
        asm = AsmInfo("\n".join(lines), groups=[Group(Kind.IMMEDIATE, 1)] * len(symbols))
        return inline_asm.instructions(self.function, asm, symbols)[0]


def _bytes(data: bytearray) -> str:
    return f".byte {', '.join(map(str, data))}" if data else ""
