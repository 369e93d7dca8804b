"""How arguments and results lie in the memory through which the driver hands them over."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from struct import Struct

from iselwatch_engine.ir import types as ty
from iselwatch_engine.ir.layout import DataLayout, align_to
from iselwatch_engine.ir.values import Attributes
from iselwatch_workers.checks.execute.machines import Machine
from iselwatch_workers.checks.execute.reference import Concrete
from iselwatch_workers.checks.execute.runtime import AREA_SIZE

_MOST_MEMBERS = 512
_UNSUPPORTED = ("inalloca", "preallocated", "swifterror", "byref")
_UNSIGNED = {1: "B", 2: "H", 4: "I", 8: "Q"}

Area = bytes | memoryview
Reader = Callable[[Area], Concrete]


class NotRunnableError(Exception):
    """Its text is a reason that is fit to be counted."""


@dataclass(frozen=True)
class Format:
    """What the size of a value depends on."""

    machine: Machine
    layout: DataLayout
    vscale: int  # the largest at which anything runs


@dataclass(frozen=True)
class Cell:
    """A scalar or a vector. An integer lane is widened, so that the driver's loads and stores are plain."""

    type: ty.Type
    path: tuple[int, ...]  # in an aggregate
    at: int
    lane_size: int
    is_signed: bool

    @property
    def element(self) -> ty.Type:
        return element_of(self.type)

    @property
    def stored(self) -> ty.Type:
        if not isinstance(self.element, ty.IntType):
            return self.type
        lane = ty.int_type(8 * self.lane_size)
        is_vector = isinstance(self.type, ty.VectorType)
        return ty.vector_type(self.type.count, lane, self.type.scalable) if is_vector else lane  # type: ignore[attr-defined]

    def size(self, vscale: int) -> int:
        return lane_count(self.type, vscale) * self.lane_size

    def lanes(self, area: Area, form: Format, vscale: int) -> list[int]:
        starts = range(self.at, self.at + self.size(vscale), self.lane_size)
        return [int.from_bytes(area[at : at + self.lane_size], form.machine.order) for at in starts]

    def reader(self, form: Format, vscale: int) -> Reader:
        order, bits = form.machine.order, form.layout.size_in_bits(self.element)
        mask, start, end = (1 << bits) - 1, self.at, self.at + self.lane_size
        if not isinstance(self.type, ty.VectorType):
            return lambda area: int.from_bytes(area[start:end], order) & mask
        if self.lane_size not in _UNSIGNED:
            return lambda area: tuple([lane & mask for lane in self.lanes(area, form, vscale)])
        lanes = f"{'>' if order == 'big' else '<'}{lane_count(self.type, vscale)}{_UNSIGNED[self.lane_size]}"
        unpack = Struct(lanes).unpack_from
        if bits == 8 * self.lane_size:
            return lambda area: unpack(area, start)
        return lambda area: tuple([lane & mask for lane in unpack(area, start)])


@dataclass(frozen=True)
class Parcel:
    """One argument or result."""

    type: ty.Type
    attributes: Attributes
    cells: tuple[Cell, ...]

    def reader(self, form: Format, vscale: int) -> Reader:
        """What takes the value from an area. It is made once for hundreds of inputs."""
        cells = iter(self.cells)

        def build(type_: ty.Type) -> Reader:
            if not isinstance(type_, ty.StructType | ty.ArrayType):
                return next(cells).reader(form, vscale)
            members = [build(member) for member in _members(type_)]
            return lambda area: tuple([read(area) for read in members])

        return build(self.type)

    def as_stored(self, area: bytes, form: Format, vscale: int) -> bytes:
        """The bytes that a `store` of the value would write."""
        layout, order = form.layout, form.machine.order
        scale = vscale if any(is_scalable(cell.type) for cell in self.cells) else 1
        stored = bytearray(layout.store_size(self.type) * scale)
        for cell in self.cells:
            bits, lanes = layout.size_in_bits(cell.element), cell.lanes(area, form, vscale)
            ordered = lanes[::-1] if order == "big" else lanes
            number = sum((lane & (1 << bits) - 1) << bits * index for index, lane in enumerate(ordered))
            at, size = member_offset(self.type, cell.path, layout) * scale, (bits * len(lanes) + 7) // 8
            stored[at : at + size] = number.to_bytes(size, order)
        return bytes(stored[: (bits * len(lanes) + 7) // 8] if self.cells and not cell.path else stored)

    def is_extended(self, area: Area, form: Format) -> bool:
        """The driver relies on `signext` and `zeroext` to widen an integer, so a broken promise shows."""
        for cell in self.cells:
            if isinstance(cell.type, ty.IntType):
                wide = int.from_bytes(area[cell.at : cell.at + cell.lane_size], form.machine.order)
                bits = cell.type.bits
                is_negative = cell.is_signed and wide >> bits - 1 & 1
                if wide >> bits != ((1 << 8 * cell.lane_size - bits) - 1 if is_negative else 0):
                    return False
        return True


def lay_out(values: Sequence[tuple[ty.Type, Attributes]], form: Format) -> tuple[tuple[Parcel, ...], int]:
    """And the size of them all."""
    parcels, at = [], 0
    for type_, attributes in values:
        if unsupported := next((name for name in _UNSUPPORTED if name in attributes), None):
            raise NotRunnableError(f"an argument is `{unsupported}`")
        cells: list[Cell] = []
        for path, leaf in _leaves(type_, ()):
            at = align_to(at, 16 if form.layout.store_size(leaf) > 8 else 8)
            cells.append(Cell(leaf, path, at, _lane_size(leaf, form), "signext" in attributes))
            at += cells[-1].size(form.vscale)
            if len(cells) > _MOST_MEMBERS or at > AREA_SIZE // 4:
                raise NotRunnableError("its arguments or its result are too large")
        parcels.append(Parcel(type_, attributes, tuple(cells)))
    return tuple(parcels), align_to(at, 8)


def element_of(type_: ty.Type) -> ty.Type:
    return type_.element if isinstance(type_, ty.VectorType) else type_


def is_scalable(type_: ty.Type) -> bool:
    return isinstance(type_, ty.VectorType) and type_.scalable


def lane_count(type_: ty.Type, vscale: int) -> int:
    return type_.count * (vscale if type_.scalable else 1) if isinstance(type_, ty.VectorType) else 1


def member_offset(type_: ty.Type, path: Sequence[int], layout: DataLayout) -> int:
    offset = 0
    for index in path:
        member = ty.member_type(type_, index)
        is_struct = isinstance(type_, ty.StructType)
        offset += layout.field_offsets(type_)[index] if is_struct else index * layout.alloc_size(member)  # type: ignore[arg-type]
        type_ = member
    return offset


def spelt(type_: ty.Type) -> str:
    """Without the module's names for its types."""
    if isinstance(type_, ty.StructType):
        members = "{" + ", ".join(map(spelt, type_.elements)) + "}"
        return f"<{members}>" if type_.packed else members
    return f"[{type_.count} x {spelt(type_.element)}]" if isinstance(type_, ty.ArrayType) else str(type_)


def _members(type_: ty.StructType | ty.ArrayType) -> Iterator[ty.Type]:
    return (
        iter(type_.elements)
        if isinstance(type_, ty.StructType)
        else (type_.element for _ in range(type_.count))
    )


def _leaves(type_: ty.Type, path: tuple[int, ...]) -> Iterator[tuple[tuple[int, ...], ty.Type]]:
    if isinstance(type_, ty.ArrayType) and type_.count > _MOST_MEMBERS:
        raise NotRunnableError("its arguments or its result are too large")
    if isinstance(type_, ty.StructType | ty.ArrayType):
        for index, member in enumerate(_members(type_)):
            yield from _leaves(member, (*path, index))
    elif type_ is not ty.VOID:
        yield path, type_


def _lane_size(type_: ty.Type, form: Format) -> int:
    element = element_of(type_)
    size = form.layout.store_size(element)
    if isinstance(element, ty.IntType):
        return align_to(size, form.machine.word) if element is type_ else 1 << (size - 1).bit_length()
    if element is ty.PTR or isinstance(element, ty.FloatType):
        return size
    raise NotRunnableError(f"no value of type {element} can be made")
