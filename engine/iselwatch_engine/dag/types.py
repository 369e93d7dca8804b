"""Value types. They are interned, so compare them with `is`."""

from __future__ import annotations

import re
from functools import cache

FLOAT_BITS = {"f16": 16, "bf16": 16, "f32": 32, "f64": 64, "f80": 80, "f128": 128, "ppcf128": 128}


class VT:
    """The type of one result of a node.

    For a vector, `is_integer` and `is_float` describe the elements. A scalar has one lane and is its own
    `element`. `mask` has a one for each bit of an element.
    """

    __slots__ = (
        "alone",
        "bits",
        "bytes",
        "element",
        "is_float",
        "is_integer",
        "is_vector",
        "kind",
        "lanes",
        "mask",
        "name",
    )

    def __init__(self, name: str, kind: str, bits: int, element: VT | None = None, lanes: int = 1) -> None:
        self.name = name
        self.kind = kind
        self.bits = bits
        self.bytes = (bits + 7) // 8  # how many a store of this type writes
        self.element: VT = element or self
        self.lanes = lanes
        self.is_vector = element is not None
        self.is_integer = kind == "integer"
        self.is_float = kind == "float"
        self.mask = (1 << bits // lanes) - 1
        self.alone: tuple[VT, ...] = (self,)

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[object, tuple[str]]:
        return parse_type, (self.name,)

    def with_element(self, element: VT) -> VT:
        """The type of the same shape, scalar or vector, with other elements."""
        return vector(element, self.lanes) if self.is_vector else element

    def with_lanes(self, lanes: int) -> VT:
        return vector(self.element, lanes)

    def as_integer(self) -> VT:
        """The type of the same shape and size whose elements are integers."""
        return self.with_element(integer(self.element.bits))


@cache
def integer(bits: int, /) -> VT:
    return VT(f"i{bits}", "integer", bits)


@cache
def vector(element: VT, lanes: int, /) -> VT:
    return VT(f"v{lanes}{element.name}", element.kind, element.bits * lanes, element, lanes)


_NAMED = {name: VT(name, "float", bits) for name, bits in FLOAT_BITS.items()}
_NAMED |= {name: VT(name, name, 0) for name in ("ch", "glue", "untyped")}


def parse_type(name: str) -> VT:
    """The type that is written `i32`, `f64`, `v4i32` or `ch`."""
    if name in _NAMED:
        return _NAMED[name]
    if found := re.fullmatch(r"i([1-9]\d*)", name):
        return integer(int(found[1]))
    if found := re.fullmatch(r"v([1-9]\d*)([a-uw-z]+\d+)", name):
        return vector(parse_type(found[2]), int(found[1]))
    raise ValueError(f"'{name}' is not a value type")


def signed(value: int, bits: int) -> int:
    """The low `bits` bits of `value`, read as two's complement."""
    sign = 1 << bits - 1
    return ((value & (sign << 1) - 1) ^ sign) - sign


def is_power_of_two(value: int) -> bool:
    return value > 0 and value & value - 1 == 0


def next_power_of_two(value: int) -> int:
    """The least power of two that is at least `value`."""
    return 1 << (value - 1).bit_length()


def common_alignment(align: int, offset: int) -> int:
    """The alignment of what lies `offset` bytes from an address that is aligned to `align`."""
    return min(align, offset & -offset) if offset else align


CHAIN, GLUE, UNTYPED = _NAMED["ch"], _NAMED["glue"], _NAMED["untyped"]
i1, i8, i16, i32, i64, i128 = (integer(bits) for bits in (1, 8, 16, 32, 64, 128))
f16, bf16, f32, f64, f80, f128 = (_NAMED[name] for name in ("f16", "bf16", "f32", "f64", "f80", "f128"))
ppcf128 = _NAMED["ppcf128"]
