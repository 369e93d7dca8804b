"""The types that are swept, and their constants."""

import math
import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple


@dataclass(frozen=True)
class Type:
    element: str  # as the IR spells it
    short: str  # the element, as in an intrinsic's name
    bits: int  # of an element
    lanes: int = 0
    scalable: bool = False

    def __str__(self) -> str:
        return f"<{'vscale x ' * self.scalable}{self.lanes} x {self.element}>" if self.lanes else self.element

    @property
    def name(self) -> str:
        return f"{'nx' * self.scalable}v{self.lanes}{self.short}" if self.lanes else self.short

    @property
    def scalar(self) -> "Type":
        return replace(self, lanes=0, scalable=False)

    @property
    def is_float(self) -> bool:
        return self.short in _FLOATS

    @property
    def is_pointer(self) -> bool:
        return self.element.endswith("*")

    @property
    def size(self) -> int:
        """In bits, with a vscale of one."""
        return self.bits * max(self.lanes, 1)

    @property
    def pointer(self) -> "Type":
        """With its pointee, which LLVM 14 needs. For later releases, the writer drops that."""
        return Type(f"{self}*", f"p0{self.name}", 64)

    def of(self, element: "Type") -> "Type":
        """The same shape with another element."""
        return replace(element, lanes=self.lanes, scalable=self.scalable)

    def times(self, lanes: int) -> "Type":
        return replace(self, lanes=lanes)

    def constant(self, number: float) -> "Value":
        """In every lane."""
        literal = f"{self.element} {_literal(self, number)}"
        if not self.lanes:
            return Value(self, _literal(self, number))
        if not self.scalable:
            return self.elements([number] * self.lanes)
        first = f"{self} insertelement ({self} poison, {literal}, i32 0)"
        return Value(self, f"shufflevector ({first}, {self} poison, {self.of(I32)} zeroinitializer)")

    def elements(self, numbers: Iterable[float | None]) -> "Value":
        spelt = ("poison" if number is None else _literal(self, number) for number in numbers)
        return Value(self, f"<{', '.join(f'{self.element} {each}' for each in spelt)}>")

    @property
    def poison(self) -> "Value":
        return Value(self, "poison")

    @property
    def zero(self) -> "Value":
        return Value(self, "zeroinitializer")


class Value(NamedTuple):
    type: Type
    text: str
    attribute: str = ""

    def __str__(self) -> str:
        return " ".join(filter(None, (str(self.type), self.attribute, self.text)))


_FLOATS = {
    "f16": ("half", 16),
    "bf16": ("bfloat", 16),
    "f32": ("float", 32),
    "f64": ("double", 64),
    "f80": ("x86_fp80", 80),
    "f128": ("fp128", 128),
    "ppcf128": ("ppc_fp128", 128),
}


def integer(bits: int) -> Type:
    return Type(f"i{bits}", f"i{bits}", bits)


def struct_of(*members: Type) -> Type:
    return Type(f"{{ {', '.join(map(str, members))} }}", "struct", sum(each.size for each in members))


def named(names: str) -> list[Type]:
    """From names such as `i8 v4f32 nxv2i64`."""
    types = []
    for name in names.split():
        shape, _, rest = name.rpartition("v")
        short = rest.lstrip("0123456789")
        element, bits = _FLOATS.get(short) or (short, int(short[1:]))
        types.append(Type(element, short, bits, int(rest.removesuffix(short) or 0), shape == "nx"))
    return types


def _literal(type_: Type, number: float) -> str:
    if not type_.is_float:
        half = 1 << type_.bits - 1
        return str((int(number) + half) % (2 * half) - half)
    [double] = struct.unpack("<Q", struct.pack("<d", number))
    sign, exponent, fraction = double >> 63, double >> 52 & 0x7FF, double & (1 << 52) - 1
    # The tables hold no denormals, and only numbers that every format has.
    wide = sign << 15 | (0 if not number else exponent + 15360 if math.isfinite(number) else 0x7FFF)
    quad = wide << 112 | fraction << 60
    return {
        "f16": f"0xH{struct.pack('>e', number).hex().upper()}",
        "bf16": f"0xR{struct.pack('>f', number)[:2].hex().upper()}",
        "f80": f"0xK{wide:04X}{bool(number) << 63 | fraction << 11:016X}",
        "f128": f"0xL{quad % (1 << 64):016X}{quad >> 64:016X}",
        "ppcf128": f"0xM{double:016X}{0:016X}",
    }.get(type_.short, f"0x{double:016X}")


def vectors(types: Sequence[Type]) -> list[Type]:
    return [each for each in types if each.lanes]


def fixed(types: Sequence[Type]) -> list[Type]:
    return [each for each in types if each.lanes and not each.scalable]


def scalars(types: Sequence[Type]) -> list[Type]:
    return [each for each in types if not each.lanes]


VOID, METADATA = Type("void", "void", 0), Type("metadata", "metadata", 0)
I1, I8, I16, I32, I64, F16, F32, F64 = named("i1 i8 i16 i32 i64 f16 f32 f64")
PTR = I8.pointer

INTEGERS = named(
    "i1 i7 i8 i16 i17 i24 i32 i33 i48 i64 i65 i128 i256"
    " v1i1 v2i1 v4i1 v8i1 v16i1 v64i1 v4i7 v2i8 v3i8 v4i8 v8i8 v16i8 v32i8 v64i8"
    " v2i16 v4i16 v7i16 v8i16 v16i16 v32i16"
    " v1i32 v2i32 v3i32 v4i32 v6i32 v8i32 v16i32 v1i64 v2i64 v4i64 v8i64 v1i128 v2i128"
    " nxv16i1 nxv16i8 nxv8i16 nxv2i32 nxv4i32 nxv8i32 nxv1i64 nxv2i64"
)
FLOATS = named(
    "f16 bf16 f32 f64 f80 f128 ppcf128"
    " v1f16 v2f16 v4f16 v8f16 v16f16 v4bf16 v8bf16"
    " v1f32 v2f32 v3f32 v4f32 v8f32 v16f32 v1f64 v2f64 v3f64 v4f64 v8f64 v2f128"
    " nxv8f16 nxv8bf16 nxv2f32 nxv4f32 nxv2f64"
)
NUMBERS = [*INTEGERS, *FLOATS]

# For the many forms of an operation: the types that have registers somewhere, and a few that have none.
COMMON_INTEGERS = named(
    "i8 i16 i24 i32 i33 i64 i128 v8i8 v16i8 v4i16 v8i16 v16i16 v2i32 v3i32 v4i32 v8i32 v2i64 v4i64 nxv4i32"
)
COMMON_FLOATS = named("f16 bf16 f32 f64 f80 f128 v8f16 v2f32 v4f32 v8f32 v2f64 nxv4f32")
COMMON = [*COMMON_INTEGERS, *COMMON_FLOATS]

QUICK = {*named("i8 i32 i33 i64 i128 f16 f32 f64 v8i16 v4i32 v4f32 nxv4i32"), VOID, PTR}
