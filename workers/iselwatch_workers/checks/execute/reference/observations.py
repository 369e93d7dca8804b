"""Values and memory as the caller sees them."""

from __future__ import annotations

from functools import cached_property

from iselwatch_engine.ir import types as ty
from iselwatch_engine.ir.types import Type
from iselwatch_workers.checks.execute.reference.interface import Allowed, Concrete, Undefined
from iselwatch_workers.checks.execute.reference.memory import AddressSpace, Bytes
from iselwatch_workers.checks.execute.reference.shapes import Shapes
from iselwatch_workers.checks.execute.reference.values import (
    POISON,
    Choice,
    NonZero,
    Pointer,
    Poison,
    Value,
    as_open,
    plain,
)

_MOST_SHOWN = 4


class Observable:
    """A value, or with `store` a stretch of memory. It is an `Allowed`."""

    def __init__(self, shapes: Shapes, type_: Type, value: Value, store: Bytes | None = None) -> None:
        self.shapes, self.type, self.value, self._stored = shapes, type_, value, store

    @cached_property
    def store(self) -> Bytes:
        return self._stored or self.shapes.encode(self.type, self.value)

    @property
    def data(self) -> bytes:
        return bytes(self.store.data)

    @property
    def open(self) -> bytes:
        return bytes(self.store.mask or len(self.store.data))

    @property
    def number(self) -> int | None:
        value = plain(self._stored.get(0, len(self._stored.data)) if self._stored else self.value)
        if type(value) is Choice and not value.mask:
            return value.bits
        return value if type(value) is int else None

    @property
    def doubt(self) -> str:
        cells = self.store.cells.values()
        return next((value.doubt for value, _, _ in cells if isinstance(value, Poison) and value.doubt), "")

    def allows(self, observed: bytes) -> bool:
        return not self.wrong(observed)

    def admits(self, value: Concrete) -> bool:
        return self.value == value or admits(self.value, value)

    def wrong(self, observed: bytes) -> list[int]:
        store, size = self.store, len(self.store.data)
        if len(observed) < size:
            raise ValueError(f"{len(observed)} bytes were observed of {size}")
        observed = observed[:size]
        if store.mask is None and observed == store.data:
            return []
        differing = int.from_bytes(observed) ^ int.from_bytes(store.data)
        differing &= ~int.from_bytes(store.mask or b"")
        found = {at for at, byte in enumerate(differing.to_bytes(size)) if byte} if differing else set()
        for at, (value, index, length) in store.cells.items():
            if type(value) not in (Choice, NonZero) or index or store.whole(at, length) is None:
                continue
            bits = int.from_bytes(observed[at : at + length], store.order)
            if not (value.admits(bits) if type(value) is Choice else bits):
                found.update(range(at, at + length))
        return sorted(found)

    def __str__(self) -> str:
        if self._stored:
            return " ".join(_digits(*pair, 8) for pair in zip(self.data, self.open, strict=True))
        return _show(self.shapes, self.type, self.value)

    def __repr__(self) -> str:
        return f"{self.type} {self}"


def admits(value: Value, observed: Value) -> bool:
    """True only where that is plain: `Observable.wrong` knows more."""
    if type(value) is tuple:
        return all(map(admits, value, observed))
    return value.admits(observed) if type(value) is Choice else value is POISON or value == observed


def _digits(bits: int, mask: int, width: int) -> str:
    places = reversed(range(0, width, 4))
    return "".join("?" if mask >> at & 15 else f"{bits >> at & 15:x}" for at in places)


def _show(shapes: Shapes, type_: Type, value: Value) -> str:
    if type(value) is tuple:
        brackets = (
            "<>" if isinstance(type_, ty.VectorType) else "[]" if isinstance(type_, ty.ArrayType) else "{}"
        )
        members = (_show(shapes, *pair) for pair in zip(shapes.members(type_), value, strict=True))
        return brackets[0] + ", ".join(members) + brackets[1]
    if isinstance(value, Poison):
        return "poison" if value is POISON else "unknown"
    if type(value) is Pointer and value.allocation.address is None:
        name = value.allocation.name
        return f"{'@' + name if name else 'stack'}{value.offset:+}"
    if type(value) is Choice:
        options = [hex(each) for each in sorted(value.options)]
        if len(options) > _MOST_SHOWN:
            options = [f"one of {len(options)} from {options[0]} to {options[-1]}"]
        return " or ".join(options + ["a NaN"] * bool(value.nan))
    if type(value) is NonZero:
        return "not 0" if value.mask >> shapes.width(type_) - 1 else "above 0"
    known = as_open(value)
    return f"0x{_digits(known.bits, known.mask, shapes.width(type_))}" if known.mask else hex(known.bits)


def taken(shapes: Shapes, type_: Type, given: Concrete | Allowed) -> Value:
    """A value from the caller."""
    if isinstance(given, int):
        return given & shapes.ones(type_)
    if type(given) is tuple and type(type_) is ty.VectorType and len(given) == shapes.lanes(type_):
        mask = shapes.ones(type_)
        return given if max(given) <= mask and min(given) >= 0 else tuple([lane & mask for lane in given])
    if isinstance(given, Observable):
        return (
            given.value
            if given.type is type_ and given.value is not None
            else _read(shapes, type_, given.store)
        )
    if isinstance(given, bytes | bytearray):
        return _read(shapes, type_, Bytes(given, shapes.order))
    assert isinstance(given, list | tuple)
    return tuple(taken(shapes, *pair) for pair in zip(shapes.members(type_), given, strict=True))


def _read(shapes: Shapes, type_: Type, store: Bytes) -> Value:
    if len(store.data) < shapes.size(type_):
        raise ValueError(f"{len(store.data)} bytes were given for {type_}")
    return shapes.codec(type_)[0](store, 0)


class MemoryView:
    """A `Memory`. Its writes are held to the same promises as the function's own."""

    def __init__(self, space: AddressSpace, shapes: Shapes) -> None:
        self._space, self._shapes = space, shapes

    def _place(self, address: int | Allowed, offset: int = 0, whole_region: bool = False) -> Value:
        value = address.value if isinstance(address, Observable) else address
        if type(value) is Pointer:
            return Pointer(value.allocation, value.offset + offset, value.tags)
        if type(value) is not int:
            return value
        region = self._space.region_at(value + offset) if whole_region else None
        if region and region.address is not None and value + offset < region.address + region.size:
            return Pointer(region, value + offset - region.address)
        return self._space.resolve(value + offset)

    def read(self, address: int | Allowed, size: int, offset: int = 0) -> Allowed:
        store = Bytes(b"", self._shapes.order)
        if size:
            place = self._space.locate(self._place(address, offset, whole_region=True), size)
            store = place.allocation.store.slice(place.allocation.start + place.offset, size)
        return Observable(self._shapes, ty.array_type(size, ty.I8), None, store)

    def write(self, address: int | Allowed, data: bytes, offset: int = 0) -> None:
        if data:
            store, at = self._space.access(self._place(address, offset), len(data), 1, True)
            store.paste(at, Bytes(data, store.order))

    def extent(self, address: int | Allowed) -> int:
        try:
            place = self._place(address)
            return (
                self._space.locate(place, 0).allocation.size - place.offset if type(place) is Pointer else 0
            )
        except Undefined:
            return 0

    def on_stack(self, address: Allowed) -> bool:
        place = self._place(address)
        return type(place) is Pointer and place.allocation.address is None
