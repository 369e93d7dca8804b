"""WebAssembly objects. The libraries that read modules leave out the sections that a linker needs."""

from collections.abc import Iterator

from iselwatch_services.text import decode
from iselwatch_workers.ir.objects.model import ObjectFile, Relocation, Section, Symbol

_CUSTOM, _TYPES, _IMPORTS, _CODE, _DATA = 0, 1, 2, 10, 11
_FUNCTION, _TABLE, _MEMORY = 0, 1, 2
_SEGMENT_INFO, _SYMBOL_TABLE = 5, 8
_DATA_SYMBOL, _SECTION_SYMBOL = 1, 3
_UNDEFINED, _NAMED = 0x10, 0x40
_TYPE_INDEX = 6
_WITH_ADDEND = {3, 4, 5, 8, 9, 11, 14, 15, 16, 17, 21, 22, 23, 25}
_WIDTHS = {
    **dict.fromkeys((2, 5, 8, 9, 13, 23, 26), 4),
    16: 8,
    19: 8,
    22: 8,
    **dict.fromkeys((14, 15, 17, 18, 24, 25), 10),
}


class _Reader:
    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def number(self, *, is_signed: bool = False) -> int:
        value = shift = 0
        while True:
            byte = self.data[self.at]
            self.at, value, shift = self.at + 1, value | (byte & 127) << shift, shift + 7
            if byte < 128:
                return value - (1 << shift if is_signed and byte & 64 else 0)

    def chunk(self) -> bytes:
        size = self.number()
        self.at += size
        return self.data[self.at - size : self.at]

    def each(self) -> range:
        return range(self.number())

    def parts(self) -> Iterator[tuple[int, "_Reader"]]:
        while self.at < len(self.data):
            yield self.number(), _Reader(self.chunk())


def read_wasm(content: bytes) -> ObjectFile:
    parts = list(_Reader(content[8:]).parts())
    known = {decode(part.chunk()) if kind == _CUSTOM else kind: part for kind, part in parts}
    code, data = known.get(_CODE, _Reader(b"\0")), known.get(_DATA, _Reader(b"\0"))
    sections = {
        _CODE: Section(bytearray(code.data), True, True),
        _DATA: Section(bytearray(data.data), False, True),
    }
    variables = Section(bytearray(), False, False)
    bodies = [(start, code.at - start) for _ in code.each() if (start := code.at, code.chunk())]
    segments = list(_segments(data))
    imports = _imports(known.get(_IMPORTS, _Reader(b"\0")))
    known["linking"].number()
    linking = dict(known["linking"].parts())
    info, table = linking.get(_SEGMENT_INFO, _Reader(b"\0")), linking.get(_SYMBOL_TABLE, _Reader(b"\0"))
    is_constant = [
        (info.chunk().startswith(b".rodata"), info.number(), info.number())[0] for _ in info.each()
    ]
    symbols = []
    for _ in table.each():
        kind, flags = table.number(), table.number()
        if kind == _DATA_SYMBOL:
            symbol = Symbol(decode(table.chunk()), None)
            if not flags & _UNDEFINED:
                segment, offset, size = table.number(), table.number(), table.number()
                section = sections[_DATA] if is_constant[segment] else variables
                symbol = Symbol(symbol.name, section, segments[segment] + offset, size)
        elif (index := table.number()) >= 0 and kind == _SECTION_SYMBOL:
            symbol = Symbol("", variables)
        elif flags & _UNDEFINED:
            imported = imports.get({2: 3, 5: _TABLE}.get(kind, kind), [])
            symbol = Symbol(decode(table.chunk()) if flags & _NAMED else imported[index], None)
        elif kind == _FUNCTION:
            body = bodies[index - len(imports.get(_FUNCTION, []))]
            symbol = Symbol(decode(table.chunk()), sections[_CODE], *body, is_function=True)
        else:
            symbol = Symbol(decode(table.chunk()), variables)
        symbols.append(symbol)
    types = known.get(_TYPES, _Reader(b"\0"))
    signatures = [
        Symbol(f"type{types.number():x}_{types.chunk().hex()}_{types.chunk().hex()}", variables, -1)
        for _ in types.each()
    ]
    for name, section in (("reloc.CODE", sections[_CODE]), ("reloc.DATA", sections[_DATA])):
        entries = known.get(name, _Reader(b"\0\0"))
        entries.number()
        for _ in entries.each():
            kind, offset, index = entries.number(), entries.number(), entries.number()
            addend = entries.number(is_signed=True) if kind in _WITH_ADDEND else 0
            width = _WIDTHS.get(kind, 5)
            section.data[offset : offset + width] = (
                bytes(width) if width in (4, 8) else b"\x80" * (width - 1) + b"\0"
            )
            section.relocations.append(
                Relocation(offset, kind, (signatures if kind == _TYPE_INDEX else symbols)[index], addend)
            )
    return ObjectFile(symbols, list(sections.values()))


def _segments(data: _Reader) -> Iterator[int]:
    """Where each one's bytes start."""
    for _ in data.each():
        if not data.number() & 1:  # active: a constant, and `end`
            data.number(), data.number(), data.number()
        size = len(data.chunk())
        yield data.at - size


def _imports(imports: _Reader) -> dict[int, list[str]]:
    found: dict[int, list[str]] = {}
    for _ in imports.each():
        _, name, kind = imports.chunk(), imports.chunk(), imports.number()
        found.setdefault(kind, []).append(decode(name))
        if kind != _MEMORY:
            imports.number()
        flags = 0 if kind == _FUNCTION else imports.number()
        for _ in range(1 + (flags & 1) if kind in (_TABLE, _MEMORY) else 0):  # its limits
            imports.number()
    return found
