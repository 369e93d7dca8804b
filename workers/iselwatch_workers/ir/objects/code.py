"""Each function's code in an object, described so that it does not depend on where things were laid out."""

import hashlib
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator

from iselwatch_services.back_ends import back_end_of
from iselwatch_workers.ir.objects.disassembly import Instruction, disassemble, paired_addresses
from iselwatch_workers.ir.objects.model import Code, ObjectFile, Relocation, Section, Symbol
from iselwatch_workers.ir.symbols import Symbols

_DEPTH = 2
"""Code refers to a table, and that to strings. What lies deeper goes by its name alone."""
_SHOWN = 80
_NOPS = (
    rb"(?:(?<!\xeb)\x90|\xcc|\x66\x90"
    rb"|\x66*\x2e?\x0f\x1f(?:\x00|\x40\x00|\x44\x00\x00|\x80\x00{4}|\x84\x00{5}))"
)
_PADDING = {"X86": re.compile(_NOPS + rb"+\Z"), "AArch64": re.compile(rb"(?:\x1f\x20\x03\xd5)+\Z")}
_STANDS_FOR = re.compile(r"^(?:__imp_(?:aux_)?|__emutls_v\.)")
_CONVENTION = re.compile(r"(?<!@)@++\d++$")


def read_functions(file: ObjectFile, symbols: Symbols, triple: str) -> dict[str, Code]:
    layout = _Layout(file, symbols, triple)
    if not file.has_symbol_types:
        labels = {
            symbol: symbol._replace(is_function=False)
            for symbol in file.symbols
            if symbol.is_function and symbol not in layout.names and "OUTLINED_FUNCTION" not in symbol.name
        }
        for section in file.sections:
            section.relocations = [
                r._replace(symbol=labels.get(r.symbol, r.symbol)) for r in section.relocations
            ]
        layout = _Layout(file._replace(symbols=[labels.get(s, s) for s in file.symbols]), symbols, triple)
    return {
        name: _Function(layout, symbol).read() for symbol, name in layout.names.items() if symbol.is_function
    }


class _Layout:
    """Which bytes of the object belong together, and which of those have a name in the IR."""

    def __init__(self, file: ObjectFile, symbols: Symbols, triple: str) -> None:
        self.triple, self.back_end = triple, back_end_of(triple).name
        self.prefix, self.is_mips_r6, self.symbols = file.prefix, file.is_mips_r6, symbols
        self.described: dict[tuple[Symbol, int], str] = {}
        defined = [symbol for symbol in file.symbols if symbol.section and symbol.name]
        self.names = {symbol: name for symbol in defined if (name := self.name_in_ir(symbol)) is not None}
        self.data_marks = {
            (s.section, s.offset): s.name[1] == "d" for s in defined if re.match(r"\$[adtx]\b", s.name)
        }
        owners: defaultdict[Section | None, dict[int, Symbol]] = defaultdict(dict)
        starts: defaultdict[Section | None, set[int]] = defaultdict(set)
        for symbol in sorted(defined, key=lambda each: (each.size != 0, each in self.names, each.name)):
            if (
                self.back_end == "PowerPC"
                and not symbol.is_function
                and symbol.section
                and symbol.section.is_constant
            ):
                continue  # its code reaches many constants from the address of the first
            if symbol.is_function or symbol in self.names:
                owners[symbol.section][symbol.offset] = symbol
            if symbol.is_function or not (symbol.section and symbol.section.is_code):
                starts[symbol.section].add(symbol.offset)
        for section in file.sections:
            section.relocations.sort(key=_offset)
            for each in section.relocations:
                if not each.symbol.name and each.symbol.section and not each.symbol.section.is_code:
                    # On x86, a byte of immediate makes an aligned constant seem to start early.
                    is_early = self.back_end == "X86" and each.addend % 16 == 15
                    starts[each.symbol.section].add(each.symbol.offset + each.addend + is_early)
        self._owners = {section: sorted(found.values(), key=_offset) for section, found in owners.items()}
        self._starts = {section: sorted(found) for section, found in starts.items()}

    def name_in_ir(self, symbol: Symbol) -> str | None:
        name = self.plain(symbol)
        for candidate in (f"\x01{symbol.name}", name, self.symbols.original(name)):
            if candidate in self.symbols.names:
                return candidate
        bare = _CONVENTION.sub("", name).removeprefix("@")  # of stdcall and its like
        return bare if bare in self.symbols.names else None

    def plain(self, symbol: Symbol) -> str:
        return _STANDS_FOR.sub("", symbol.name).removeprefix(self.prefix)

    def owner(self, section: Section, offset: int) -> Symbol | None:
        owners = self._owners.get(section, [])
        index = bisect_right(owners, offset, key=_offset)
        if not index:
            return None
        symbol = owners[index - 1]
        return symbol if offset == symbol.offset or offset < self.end(symbol) or not section.data else None

    def end(self, symbol: Symbol) -> int:
        section, start = symbol.section, symbol.offset
        assert section
        if symbol.size is not None:
            return start + symbol.size
        if section.has_strings:
            found = re.compile(rb"(?s:.{%d})*?\0{%d}" % (section.entry_size, section.entry_size)).match(
                section.data, start
            )
            return found.end() if found else start
        if section.entry_size:
            return start - start % section.entry_size + section.entry_size
        starts = self._starts.get(section, [])
        index = bisect_right(starts, start)
        if index == len(starts):
            return len(section.data)
        pattern = _PADDING.get(self.back_end) if section.is_code else None
        padding = pattern and pattern.search(section.data, max(start + 1, starts[index] - 15), starts[index])
        return padding.start() if padding else starts[index]


class _Function:
    def __init__(self, layout: _Layout, symbol: Symbol, depth: int = 0) -> None:
        assert symbol.section
        self._layout, self._symbol, self._section, self._depth = layout, symbol, symbol.section, depth
        self._start, self._end = symbol.offset, layout.end(symbol)
        self._undefined: set[str] = set()
        self._seen: dict[tuple[Symbol, int], str] = {}

    def read(self) -> Code:
        start, code = self._start, bytearray(self._section.data[self._start : self._end])
        instructions = self._instructions(bytes(code))
        offsets = [each.offset for each in instructions]
        notes = []
        comments: defaultdict[int, list[str]] = defaultdict(list)
        for each in _within(self._section, start, self._end):
            index = bisect_right(offsets, each.offset - start) - 1
            offset, size, text, _ = instructions[index]
            if "[{}]" in text and (
                immediate := start + offset + size - each.offset - 4
            ):  # x86 counts from after it
                each = each._replace(addend=each.addend + immediate)
            notes.append((each.offset - start, each.kind, self._refer(each, self._depth)))
            comments[index].append(notes[-1][2])
        inner = {each.target for index, each in enumerate(instructions) if index not in comments}
        labels = {offset: f"bb.{number}" for number, offset in enumerate(filter(inner.__contains__, offsets))}
        lines = []
        for index, (offset, size, text, target) in enumerate(instructions):
            if offset in labels:
                lines.append(f"{labels[offset]}:")
            comment = ", ".join(dict.fromkeys(comments[index])) if index in comments else ""
            if target is not None:
                if comment:
                    text, comment = text.replace("{}", comment), ""
                elif target in labels or not (neighbour := self._neighbour(start + target)):
                    text = text.replace("{}", labels.get(target) or f".{target - offset:+}")
                else:  # the assembler has filled in the distance to another function
                    text = text.replace("{}", self._describe(neighbour, 0, self._depth))
                    code[offset : offset + size] = bytes(size)
                    notes.append((offset, -1, text))
            lines.append(f"  {text} ; {comment}" if comment else f"  {text}")
        digest = _digest(bytes(code), notes)
        return Code(len(code), sorted(self._undefined), digest, "\n".join(lines))

    def _instructions(self, code: bytes) -> list[Instruction]:
        layout, found = self._layout, []
        for first, last, is_data in self._stretches():
            piece = code[first:last]
            if is_data:
                words = ((at, piece[at : at + 4]) for at in range(0, len(piece), 4))
                found += [Instruction(first + at, len(word), f".byte {word.hex(' ')}") for at, word in words]
            else:
                found += disassemble(
                    piece, first, layout.triple, is_variant=self._symbol.is_thumb or layout.is_mips_r6
                )
        return paired_addresses(found, code) if layout.back_end == "RISCV" else found

    def _stretches(self) -> Iterator[tuple[int, int, bool]]:
        """ARM keeps literals and jump tables among its instructions, and marks them with symbols."""
        first, is_data, size = 0, False, self._end - self._start
        for offset in range(0, size, 2) if self._layout.back_end == "ARM" else ():
            if (
                mark := self._layout.data_marks.get((self._section, self._start + offset), is_data)
            ) != is_data:
                yield first, offset, is_data
                first, is_data = offset, mark
        yield first, size, is_data

    def _neighbour(self, target: int) -> Symbol | None:
        owner = None if self._start <= target < self._end else self._layout.owner(self._section, target)
        return owner if owner and owner.offset == target else None

    def _refer(self, relocation: Relocation, depth: int) -> str:
        layout, (_, _, symbol, addend) = self._layout, relocation
        section = symbol.section
        if section is None:
            if symbol.name and not layout.name_in_ir(symbol):
                self._undefined.add(layout.plain(symbol).removeprefix("#"))
            return _with_addend(symbol.name, addend)
        if symbol in layout.names or symbol.is_function or (symbol.name and not section.is_code):
            return self._describe(symbol, addend, depth)
        place = symbol.offset + addend
        owner = layout.owner(section, place)
        # An entry of a relative jump table is off by its own place in the table, and may point past the end.
        is_entry = depth > self._depth and not (owner and owner.offset == place)
        if section is self._section and (self._start <= place < self._end or is_entry):
            return f".{place - self._start:+}"
        if owner:
            return self._describe(owner, place - owner.offset, depth)
        return self._describe(Symbol("", section, max(place, 0)), 0, depth)

    def _describe(self, symbol: Symbol, addend: int, depth: int) -> str:
        """By its name in the IR, and by its content if that is constant or it has no name."""
        layout, key = self._layout, (symbol, depth)
        name = layout.names.get(symbol)
        assert symbol.section
        if name and (symbol.is_function or not symbol.section.is_constant or depth):
            return _with_addend(name, addend)
        known = layout.described if name else self._seen  # a table of the IR is the same for every function
        if key not in known:
            known[key] = self._content(symbol, symbol.section, depth + 1, is_named=bool(name))
        return _with_addend(name or known[key], addend) + (f" = {known[key]}" if name else "")

    def _content(self, symbol: Symbol, section: Section, depth: int, *, is_named: bool) -> str:
        if symbol.offset < 0:
            return symbol.name
        if depth > _DEPTH or not section.data:
            return "_"
        if symbol.is_function:  # outlined from this one
            outlined = _Function(self._layout, symbol, depth).read()
            self._undefined.update(outlined.undefined)
            return f"code#{outlined.digest[:16]}"
        end, undefined = self._layout.end(symbol), set(self._undefined)
        pointers = [self._refer(each, depth) for each in _within(section, symbol.offset, end)]
        if is_named:  # what the IR's own table needs, the code does not
            self._undefined = undefined
        data = bytes(section.data[symbol.offset : end]).rstrip(b"\0")
        is_text = section.has_strings or (len(data) > 3 and data.isascii() and data.decode().isprintable())
        shown = ascii(data[:_SHOWN].decode("latin-1")) if is_text else f"[{data[:_SHOWN].hex(' ', -4)}]"
        shown = f"{shown if data else ''}[{', '.join(pointers)}]" if pointers else shown
        is_cut = len(shown) > _SHOWN or len(data) > _SHOWN
        return f"{shown[: _SHOWN - 20]}...#{_digest(data, pointers)[:12]}" if is_cut else shown


def _offset(item: Symbol | Relocation) -> int:
    return item.offset


def _within(section: Section, start: int, end: int) -> list[Relocation]:
    first, last = (bisect_left(section.relocations, at, key=_offset) for at in (start, end))
    return section.relocations[first:last]


def _with_addend(text: str, addend: int) -> str:
    return f"{text}{addend:+}" if addend else text


def _digest(data: bytes, notes: object) -> str:
    return hashlib.sha256(data + repr(notes).encode()).hexdigest()[:32]
