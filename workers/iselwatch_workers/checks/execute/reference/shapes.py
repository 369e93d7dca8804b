"""Types under a data layout and a vscale: their sizes, and their values as bytes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import TypeAlias

from iselwatch_engine.ir import types as ty
from iselwatch_engine.ir.layout import DataLayout
from iselwatch_engine.ir.types import Type
from iselwatch_workers.checks.execute.reference import integers
from iselwatch_workers.checks.execute.reference.ieee import FORMATS, Format
from iselwatch_workers.checks.execute.reference.interface import CannotTell
from iselwatch_workers.checks.execute.reference.memory import ByteOrder, Bytes
from iselwatch_workers.checks.execute.reference.values import (
    POISON,
    Open,
    Operation,
    Pointer,
    Poison,
    Value,
    as_open,
    joined,
    ones,
    split,
)

Reader: TypeAlias = Callable[[Bytes, int], Value]
Writer: TypeAlias = Callable[[Bytes, int, Value], None]

_MOST_MEMBERS = 1 << 20
_SEQUENCES = (ty.VectorType, ty.ArrayType, ty.StructType)


def element(type_: Type) -> Type:
    return type_.element if isinstance(type_, ty.VectorType) else type_


def format_of(type_: Type) -> Format:
    """Of a float, or of a vector's lanes."""
    name = element(type_).text
    if name not in FORMATS:
        raise CannotTell(f"arithmetic on {name}")
    return FORMATS[name]


def lanewise(operation: Operation, type_: Type) -> Operation:
    if not isinstance(type_, ty.VectorType):
        return operation
    return lambda *operands: tuple(map(operation, *operands))


def _scalable(type_: Type) -> bool:
    if isinstance(type_, ty.StructType):  # one that has a size is scalable in all its members or in none
        return any(map(_scalable, type_.elements[:1]))
    if isinstance(type_, ty.ArrayType):
        return _scalable(type_.element)
    return isinstance(type_, ty.VectorType) and type_.scalable


class Shapes:
    def __init__(self, layout: DataLayout, vscale: int) -> None:
        self.layout, self.vscale = layout, vscale
        self.order: ByteOrder = "big" if layout.big_endian else "little"
        self.pointer_bits = layout.pointer_bits()
        self._codecs: dict[Type, tuple[Reader, Writer]] = {}
        self._sizes: dict[Type, int] = {}
        self.ones: Callable[[Type], int] = cache(lambda type_: ones(self.width(type_)))

    def scale(self, type_: Type) -> int:
        return self.vscale if self.vscale > 1 and _scalable(type_) else 1

    def width(self, type_: Type) -> int:
        """Of a scalar, or of a vector's lanes, in bits."""
        scalar = element(type_)
        if not isinstance(scalar, ty.IntType | ty.FloatType | ty.PointerType):
            raise CannotTell("a value of a target's own type")
        return self.layout.size_in_bits(scalar)

    def lanes(self, type_: Type) -> int:
        return type_.count * self.scale(type_) if isinstance(type_, ty.VectorType) else 1

    def size(self, type_: Type) -> int:
        """The bytes that a store writes."""
        size = self._sizes.get(type_)
        if size is None:
            size = self._sizes[type_] = (self.layout.size_in_bits(type_) * self.scale(type_) + 7) // 8
        return size

    def stride(self, type_: Type) -> int:
        return self.layout.alloc_size(type_) * self.scale(type_)

    def members(self, type_: Type) -> Sequence[Type]:
        if isinstance(type_, ty.StructType):
            return type_.elements
        assert isinstance(type_, ty.ArrayType | ty.VectorType)
        if type_.count > _MOST_MEMBERS:
            raise CannotTell("a value that is too large")
        return [type_.element] * (self.lanes(type_) if isinstance(type_, ty.VectorType) else type_.count)

    def offsets(self, type_: Type) -> Sequence[int]:
        """Of the members; a vector's must be whole bytes."""
        if isinstance(type_, ty.StructType):
            offsets, scale = self.layout.field_offsets(type_), self.scale(type_)
            return offsets if scale == 1 else [offset * scale for offset in offsets]
        member = ty.member_type(type_, 0)
        step = self.size(member) if isinstance(type_, ty.VectorType) else self.stride(member)
        return [index * step for index in range(len(self.members(type_)))]

    def filled(self, type_: Type, scalar: Callable[[int], Value]) -> Value:
        """A value whose scalars are made from their widths."""
        if isinstance(type_, ty.StructType):
            return tuple(self.filled(member, scalar) for member in type_.elements)
        if isinstance(type_, ty.ArrayType | ty.VectorType):
            return (self.filled(type_.element, scalar),) * len(self.members(type_))
        return scalar(self.width(type_))

    def mapped(self, type_: Type, make: Callable[[Type], Operation]) -> Operation:
        """An operation on each scalar of a value, made from the scalar's type."""
        if not isinstance(type_, _SEQUENCES):
            return make(type_)
        made = {member: self.mapped(member, make) for member in set(self.members(type_))}
        operations = [made[member] for member in self.members(type_)]
        return lambda value: tuple(apply(each) for apply, each in zip(operations, value, strict=True))

    def bitcast(self, source: Type, target: Type) -> Operation:
        """Poison spreads only to the lanes that share bits with it."""
        source_width, width = self.width(source), self.width(target)
        from_vector, to_vector = isinstance(source, ty.VectorType), isinstance(target, ty.VectorType)
        count, step = self.lanes(target), -1 if self.order == "big" else 1
        if step < 0 and source_width != width and ty.PPC_FP128 in (element(source), element(target)):
            raise CannotTell("arithmetic on ppc_fp128")

        def piece(lanes: Sequence[Value], index: int) -> Value:
            first, skipped = divmod(index * width, source_width)
            covering = lanes[first : -(-(index + 1) * width // source_width)]
            whole = joined(covering, source_width)
            if isinstance(whole, Poison):
                return whole
            known = as_open(whole)
            return split(Open(known.bits >> skipped, known.mask >> skipped, known.undef), 1, width)[0]

        def cast(value: Value) -> Value:
            lanes = value if from_vector else (value,)
            if source_width != width:
                lanes = lanes[::step]
                if all(type(lane) is int for lane in lanes):
                    lanes = split(joined(lanes, source_width), count, width)[::step]
                else:
                    lanes = [piece(lanes, index) for index in range(count)][::step]
            return tuple(lanes) if to_vector else lanes[0]

        return cast

    def codec(self, type_: Type) -> tuple[Reader, Writer]:
        found = self._codecs.get(type_)
        if found is None:
            found = self._codecs[type_] = self._make_codec(type_)
        return found

    def _make_codec(self, type_: Type) -> tuple[Reader, Writer]:
        if isinstance(type_, ty.VectorType) and self.width(type_) % 8:
            packed = ty.int_type(self.lanes(type_) * self.width(type_))
            get, put = self.codec(packed)
            unpack, pack = self.bitcast(packed, type_), self.bitcast(type_, packed)
            return lambda store, at: unpack(get(store, at)), lambda store, at, value: put(
                store, at, pack(value)
            )
        if isinstance(type_, _SEQUENCES):
            return self._sequence_codec(type_)
        if type_ is ty.PPC_FP128 and self.order == "big":  # its two doubles keep their order
            get, put = self.codec(ty.array_type(2, ty.I64))
            return lambda store, at: joined(get(store, at), 64), lambda s, at, value: put(
                s, at, split(value, 2, 64)
            )
        width, size = self.width(type_), self.size(type_)
        if width % 8:
            return _padded_codec(width, size)

        def read_number(store: Bytes, at: int) -> Value:
            value = store.get(at, size)
            return (
                value.address() if type(value) is Pointer and value.allocation.address is not None else value
            )

        def write(store: Bytes, at: int, value: Value) -> None:
            # A pointer that is inside its object can be found again from its address.
            if type(value) is Pointer and not value.tags:
                allocation = value.allocation
                if allocation.address is not None and 0 <= value.offset < allocation.size:
                    value = allocation.address + value.offset
            store.put(at, size, value)

        return (lambda store, at: store.get(at, size)) if isinstance(
            type_, ty.PointerType
        ) else read_number, write

    def _sequence_codec(self, type_: Type) -> tuple[Reader, Writer]:
        members, size = self.members(type_), self.size(type_)
        parts = [
            (*self.codec(member), offset) for member, offset in zip(members, self.offsets(type_), strict=True)
        ]
        padded = sum(map(self.size, members)) < size

        def write(store: Bytes, at: int, value: Value) -> None:
            if padded:
                store.forget(at, size)
            for (_, put, offset), member in zip(parts, value, strict=True):
                put(store, at + offset, member)

        return lambda store, at: tuple([get(store, at + offset) for get, _, offset in parts]), write

    def encode(self, type_: Type, value: Value) -> Bytes:
        store = Bytes(bytes(self.size(type_)), self.order)
        self.codec(type_)[1](store, 0, value)
        return store


def _padded_codec(width: int, size: int) -> tuple[Reader, Writer]:
    """An integer that does not fill its bytes may only be loaded from where one was stored.

    LLVM stores zeros in the padding and counts on them, though the IR leaves those bits open.
    """
    padding, narrow = ones(8 * size) ^ ones(width), integers.resize("trunc", 8 * size, width)

    def read(store: Bytes, at: int) -> Value:
        value = store.get(at, size)
        if isinstance(value, Poison):
            return value
        known = as_open(value)
        return (
            POISON
            if known.bits & padding or (known.mask & padding and known.mask & ~padding)
            else narrow(value)
        )

    def write(store: Bytes, at: int, value: Value) -> None:
        if not isinstance(value, Poison):
            known = as_open(value)
            value = Open(known.bits, known.mask | padding, known.undef)
        store.put(at, size, value)

    return read, write
