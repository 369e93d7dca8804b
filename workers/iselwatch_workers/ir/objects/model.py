"""An object file, whatever its format."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple


class DamagedObjectError(Exception):
    pass


@dataclass(eq=False)
class Section:
    data: bytearray  # empty if it only holds zeros. Addends are taken out.
    is_code: bool
    is_constant: bool
    entry_size: int = 0  # of a section of literals
    has_strings: bool = False
    relocations: list["Relocation"] = field(default_factory=list)

    def take(self, offset: int, bits: int, order: Literal["little", "big"] = "little") -> int:
        """Clear these bits of the word at an offset, and return what they held."""
        size = 8 if bits >> 32 else 4
        word = int.from_bytes(self.data[offset : offset + size], order)
        self.data[offset : offset + size] = (word & ~bits).to_bytes(size, order)
        return word & bits


class Symbol(NamedTuple):
    name: str  # empty for the start of a section
    section: Section | None  # None if it is undefined
    offset: int = 0
    size: int | None = None
    is_function: bool = False
    is_thumb: bool = False


class Relocation(NamedTuple):
    offset: int
    kind: int
    symbol: Symbol
    addend: int


class ObjectFile(NamedTuple):
    symbols: list[Symbol]
    sections: list[Section]
    prefix: str = ""  # of the symbols of C names
    is_mips_r6: bool = False
    has_symbol_types: bool = True  # or any label in code looks like a function


class Code(NamedTuple):
    """What is read of one function."""

    size: int | None
    undefined: list[str]
    digest: str
    text: str


WORD, DOUBLE_WORD = 0xFFFF_FFFF, 0xFFFF_FFFF_FFFF_FFFF


def signed(value: int, bits: int) -> int:
    return value - (value >> bits - 1 << bits)
