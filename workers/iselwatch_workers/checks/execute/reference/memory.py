"""Memory: bytes that may be partly open, the objects that own them, and the rules of an access."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Literal, TypeAlias

from iselwatch_workers.checks.execute.reference.interface import CannotTell, Region, Undefined
from iselwatch_workers.checks.execute.reference.values import (
    POISON,
    Open,
    Pointer,
    Poison,
    Value,
    as_open,
    certain,
    ones,
)

ByteOrder: TypeAlias = Literal["little", "big"]
# It is told of each access, with its size and whether it writes, and raises if that breaks a promise.
Watcher: TypeAlias = Callable[[Pointer, int, bool], None]

LARGEST_OBJECT = 1 << 24

_ADDRESS = attrgetter("address")


class Bytes:
    """`mask` marks open bits. `cells` says of a byte which scalar it is part of, unless that was an int.

    A cell is the scalar, the byte's place in it, and its size. An open byte without a cell is undef.
    """

    __slots__ = ("cells", "data", "mask", "order")

    def __init__(self, data: bytes | bytearray, order: ByteOrder) -> None:
        self.data, self.order = bytearray(data), order
        self.mask: bytearray | None = None
        self.cells: dict[int, tuple[Value, int, int]] = {}

    @classmethod
    def undefined(cls, size: int, order: ByteOrder) -> Bytes:
        if size > LARGEST_OBJECT:
            raise CannotTell("an object that is too large")
        made = cls(bytes(size), order)
        made.mask = bytearray(b"\xff" * size)
        return made

    def whole(self, at: int, size: int) -> Value | None:
        """The scalar that was stored at just these bytes, if it is still there and is no int."""
        first = self.cells.get(at)
        if first is None or first[1] or first[2] != size:
            return None
        value, cells = first[0], self.cells
        for index in range(1, size):
            cell = cells.get(at + index)
            if cell is None or cell[0] is not value or cell[1] != index:
                return None
        return value

    def get(self, at: int, size: int) -> Value:
        bits = int.from_bytes(self.data[at : at + size], self.order)
        if self.mask is None:
            return bits
        if at in self.cells and (value := self.whole(at, size)) is not None:
            return value
        mask = int.from_bytes(self.mask[at : at + size], self.order)
        if not mask:
            return bits
        undef, doubtful = False, None
        for index in range(at, at + size):
            if self.mask[index]:
                value = self.cells[index][0] if index in self.cells else None
                if value is POISON:
                    return value
                if isinstance(value, Poison):
                    doubtful = value
                undef = undef or value is None or (isinstance(value, Open) and value.undef)
        return doubtful or Open(bits, mask, undef)

    def put(self, at: int, size: int, value: Value) -> None:
        if type(value) is int:
            self.data[at : at + size] = value.to_bytes(size, self.order)
            if self.mask is not None:
                self._mark(at, bytes(size))
            return
        known = Open(0, ones(8 * size), False) if isinstance(value, Poison) else as_open(value)
        self.data[at : at + size] = known.bits.to_bytes(size, self.order)
        self._mark(at, known.mask.to_bytes(size, self.order))
        for index in range(size):
            self.cells[at + index] = value, index, size

    def _mark(self, at: int, mask: bytes | bytearray) -> None:
        if self.mask is None:
            self.mask = bytearray(len(self.data))
        self.mask[at : at + len(mask)] = mask
        if self.cells:
            for index in self._cells_in(at, len(mask)):
                del self.cells[index]

    def _cells_in(self, at: int, size: int) -> list[int]:
        if size < len(self.cells):
            return [index for index in range(at, at + size) if index in self.cells]
        return [index for index in self.cells if at <= index < at + size]

    def forget(self, at: int, size: int) -> None:
        """Make these bytes undef."""
        self.data[at : at + size] = bytes(size)
        self._mark(at, b"\xff" * size)

    def slice(self, at: int, size: int) -> Bytes:
        made = Bytes(self.data[at : at + size], self.order)
        if self.mask is not None:
            made.mask = self.mask[at : at + size]
            made.cells = {index - at: self.cells[index] for index in self._cells_in(at, size)}
        return made

    def paste(self, at: int, source: Bytes) -> None:
        self.data[at : at + len(source.data)] = source.data
        if self.mask is not None or source.mask is not None:
            self._mark(at, source.mask or bytes(len(source.data)))
            self.cells.update((at + index, cell) for index, cell in source.cells.items())


class Allocation:
    """An object: `size` bytes of `store` from `start` on. `born` counts the allocas made up to it."""

    __slots__ = ("address", "align", "alive", "born", "name", "ones", "size", "start", "store", "writable")

    def __init__(self, store: Bytes, size: int, address: int | None, align: int, pointer_ones: int) -> None:
        self.store, self.size, self.address, self.align, self.ones = store, size, address, align, pointer_ones
        self.start = self.born = 0
        self.writable = self.alive = True
        self.name = ""  # of a global or a function


class AddressSpace:
    """The objects of one run. Those that the caller gave are copied when they are first touched."""

    def __init__(self, regions: Sequence[Region], order: ByteOrder, pointer_bits: int) -> None:
        self.order, self.ones = order, ones(pointer_bits)
        self.watchers: list[Watcher] = []
        self.allocas = 0
        self._regions = sorted(regions, key=_ADDRESS)
        self._starts = list(map(_ADDRESS, self._regions))
        self._touched: dict[int, Allocation] = {}

    def region_at(self, address: int) -> Allocation | None:
        """The end of a region counts as in it, unless another begins there."""
        index = bisect_right(self._starts, address) - 1
        if index < 0:
            return None
        found = self._touched.get(index)
        if found is None:
            region = self._regions[index]
            found = Allocation(Bytes(region.data, self.order), len(region.data), region.address, 1, self.ones)
            found.writable = region.writable
            self._touched[index] = found
        return found if address <= self._starts[index] + found.size else None

    def object_at(self, address: int) -> Allocation | None:
        return self.region_at(address)

    def resolve(self, value: Value) -> Value:
        """A bare address as a pointer into the object that lies there, if one does."""
        if type(value) is int and (found := self.object_at(value)) and found.address is not None:
            return Pointer(found, value - found.address)
        return value

    def allocate(self, size: int, align: int) -> Pointer:
        made = Allocation(Bytes.undefined(size, self.order), size, None, align, self.ones)
        made.born = self.allocas = self.allocas + 1
        return Pointer(made, 0)

    def locate(self, pointer: Value, size: int, align: int = 1) -> Pointer:
        """The pointer with its object, if that many bytes are there."""
        if type(pointer) is not Pointer:
            pointer = self.resolve(certain(pointer, "an access through"))
            if type(pointer) is not Pointer:
                raise Undefined("an access outside every object")
        allocation, offset = pointer.allocation, pointer.offset
        if offset < 0 or offset + size > allocation.size:
            raise Undefined("an access out of bounds")
        if not allocation.alive:
            raise Undefined("an access to a dead object")
        address = allocation.address
        if (allocation.align | offset if address is None else address + offset) & align - 1:
            raise Undefined("a misaligned access")
        located: Pointer = pointer
        return located

    def access(self, pointer: Value, size: int, align: int, writes: bool) -> tuple[Bytes, int]:
        """Where the bytes are, if the access is defined."""
        place = self.locate(pointer, size, align)
        allocation = place.allocation
        if writes and not allocation.writable:
            raise Undefined("a write to a constant")
        for watcher in self.watchers:
            watcher(place, size, writes)
        return allocation.store, allocation.start + place.offset
