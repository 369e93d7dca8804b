"""Seeded inputs for one function. Each is an image: a row of bytes that holds all that the function is given.

The first rows are tame, so that loops end and pointers lead somewhere. Later ones go to the edges.
"""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from iselwatch_engine.ir import types as ty
from iselwatch_engine.ir.layout import align_to
from iselwatch_engine.ir.module import GlobalVariable
from iselwatch_workers.checks.execute import pools, runtime
from iselwatch_workers.checks.execute.callees import Conduct, Prototype
from iselwatch_workers.checks.execute.cells import Format, Parcel, element_of, lane_count
from iselwatch_workers.checks.execute.drivers import kept_size, variable_size
from iselwatch_workers.checks.execute.pools import Bytes
from iselwatch_workers.checks.execute.shapes import Object, Shapes, Slot

REGISTERS_SIZE = 8 * 40
_SCRATCH, _MARGIN, _ELEMENTS = 512, 128, 8
_LARGEST_OBJECT, _LARGEST_ARENA, _LARGEST_VARIABLES = 4096, 16384, 16384
_VARIABLES_OF_A_PROGRAM = 1 << 17  # a function without arguments has no other input
_FEWEST_ROWS, _MANY_ROWS, _USUAL_ROW_SIZE = 48, 400, 3000
_MOST_BYTES = 3_000_000
_OWN_MEMORY = {"noalias", "byval", "sret"}
_EDGE_ODDS = ((0.93, 1.0), (0.65, 0.92), (0.35, 0.8), (0.1, 0.55), (0.0, 0.1))
"""For each fifth of the rows: up to which draw a value is tame, and up to which it is an edge."""

Offsets = NDArray[np.int64]


class Segment(NamedTuple):
    """A part of an image that is copied to its place before the call, and compared after it."""

    name: str
    address: int | GlobalVariable
    offset: int
    size: int
    is_aligned: bool = True


@dataclass
class _Column:
    slot: Slot
    offsets: Offsets  # of each lane, in each instance
    lanes: int = 1


class Inputs:
    def __init__(
        self,
        name: str,
        prototype: Prototype,
        conducts: Mapping[str, Conduct],
        variables: Sequence[GlobalVariable],
        shapes: Shapes,
        form: Format,
        most: int,
    ) -> None:
        self._form, self._shapes, self._word = form, shapes, form.machine.word
        self._chance = np.random.default_rng(zlib.crc32(name.encode()))
        self._columns: list[_Column] = []
        self._instances: dict[Object, Offsets] = {}
        self._size = 0
        self.segments: list[Segment] = []
        self.answers: dict[int, tuple[int, int]] = {}  # by stand-in: the first one's offset, and the distance
        self.callees: list[tuple[str, Offsets, NDArray[np.bool_]]] = []  # where its address is to be put
        self.untouched: list[tuple[Segment, NDArray[np.bool_]]] = []  # the rows with a variable's initializer

        self.registers = self._segment("registers", runtime.STATE + runtime.REGISTERS, REGISTERS_SIZE)
        self.arguments = self._segment("arguments", runtime.ARGUMENTS, prototype.size)
        self.result = self._segment("result", runtime.RESULT, prototype.result_size)
        self.kept = self._segment("kept values", runtime.KEPT, kept_size(prototype, form))
        for parcel, slots in zip(prototype.parameters, shapes.parameters, strict=True):
            self._add_parcel(parcel, slots, np.array([self.arguments.offset]))
        given = list(self._columns)
        self._add_answers(conducts)
        start = self._size
        self._add_variables(
            variables, _LARGEST_VARIABLES if prototype.parameters else _VARIABLES_OF_A_PROGRAM
        )
        self._add_arena()

        self.memory = self.segments[4:]  # all that the function can point to

        count = min(most, max(_FEWEST_ROWS, most * _USUAL_ROW_SIZE // self._size), _MOST_BYTES // self._size)
        self._odds = np.array(_EDGE_ODDS, np.float32)[np.arange(count) * len(_EDGE_ODDS) // count]
        self.images = self._random((count, align_to(self._size, 16)))
        self._fill_background(start)
        for column in self._columns:
            self._fill(column)
        self._let_values_meet(given)
        self._let_pointers_overlap(given)
        self._keep_initializers()
        self.images[:, : self._word] = self._ordered(
            pools.as_rows([runtime.stack_pointer(form.machine)], 8 * self._word)
        )

    def _segment(
        self, name: str, address: int | GlobalVariable, size: int, is_aligned: bool = True
    ) -> Segment:
        self.segments.append(Segment(name, address, self._reserve(size), size, is_aligned))
        return self.segments[-1]

    def _reserve(self, size: int) -> int:
        offset = align_to(self._size, 16)
        self._size = offset + size
        return offset

    def _add_parcel(self, parcel: Parcel, slots: Sequence[Slot], starts: Offsets) -> None:
        for cell, slot in zip(parcel.cells, slots, strict=True):
            lanes, size = lane_count(cell.type, self._form.vscale), self._form.layout.store_size(cell.element)
            low = cell.at + (cell.lane_size - size if self._form.machine.order == "big" else 0)
            offsets = (starts[:, None] + low + cell.lane_size * np.arange(lanes)).ravel()
            self._columns.append(_Column(slot, offsets, lanes))

    def _add_answers(self, conducts: Mapping[str, Conduct]) -> None:
        for key, conduct in conducts.items():
            distance = 1 << max(conduct.answer_size - 1, 0).bit_length()
            count = 1 if conduct.is_pure else runtime.ANSWERS
            starts = self._reserve(distance * count * bool(conduct.answer_size)) + distance * np.arange(count)
            self.answers[conduct.stand_in.id] = int(starts[0]), distance
            self._add_parcel(conduct.stand_in.prototype.result, self._shapes.results[key], starts)
            for pointee in conduct.pointees:
                if at := self._shapes.written.get((key, pointee.parameter)):
                    origins = starts + pointee.written_at - at.offset
                    self._add_fields(at.object, origins, range(at.offset, at.offset + pointee.written_size))

    def _add_variables(self, variables: Sequence[GlobalVariable], room: int) -> None:
        """One that there is no room for keeps its initializer, and is not compared."""
        shapes = self._shapes.variables
        for each in sorted(variables, key=lambda each: (each not in shapes, variable_size(each, self._form))):
            size = variable_size(each, self._form)
            if 0 < size <= (room if each in shapes else min(room, 256)):
                room -= size
                is_aligned = each.is_declaration or self._form.layout.global_align(each) >= self._word
                offset = self._segment(each.reference, each, size, is_aligned).offset
                self._add_fields(shapes.get(each, Object()), np.array([offset]), range(size))

    def _add_arena(self) -> None:
        """Its first bytes are where pointers of unknown shape lead."""
        start, address = self._reserve(0), runtime.arena_address(self._form.machine)
        self._to_address, self._scratch = address - start, address + _MARGIN
        end = _MARGIN + _SCRATCH
        for column in self._columns:  # the list grows
            slot = column.slot
            promised = [slot.attributes.get(name, 0) for name in ("dereferenceable", "byval", "sret")]
            least = max(n if isinstance(n, int) else self._form.layout.alloc_size(n) for n in promised)  # type: ignore[arg-type]
            target = slot.pointee = slot.pointee or (
                Object() if least or slot.attributes.get("align") else None
            )
            if target is None or target in self._instances:
                continue
            target.align = max(target.align, int(str(slot.attributes.get("align", 1))))
            low = max(target.low - _ELEMENTS * target.stride * (target.low < 0), -_LARGEST_OBJECT)
            high = max(target.high + _ELEMENTS * target.stride, least, 16) + 64 * target.is_array
            high, align = min(high, _LARGEST_OBJECT), min(max(target.align, 16), _LARGEST_OBJECT)
            is_list = any(each.pointee is target for each, _ in target.fields.values())
            count = 3 if is_list else 2 if len(column.offsets) > 1 else 1
            first, step = align_to(end - low, align), align_to(high - low, align)
            if first + count * step <= _LARGEST_ARENA:
                end = first + low + count * step
                self._instances[target] = start + first + step * np.arange(count)
                self._add_fields(target, self._instances[target], range(low, high))
        is_used = any(each.slot.pointee or element_of(each.slot.type) is ty.PTR for each in self._columns)
        self.arena = self._segment("memory", address, align_to(end + _MARGIN, 16) * is_used)

    def _add_fields(self, target: Object, origins: Offsets, within: range) -> None:
        layout = self._form.layout
        # Arrays first, so that a field with a shape of its own wins.
        for offset, (slot, stride) in sorted(target.fields.items(), key=lambda item: not item[1][1]):
            element, lanes = element_of(slot.type), lane_count(slot.type, self._form.vscale)
            size, stride = layout.store_size(element), stride or target.stride
            is_packed = lanes > 1 and layout.size_in_bits(element) % 8
            if is_packed or not isinstance(element, ty.IntType | ty.FloatType | ty.PointerType):
                continue
            places = range(offset, within.stop, stride)[: 2 * _ELEMENTS] if stride else [offset]
            inside = [at for at in places if at in within and at + size * lanes <= within.stop]
            if inside:
                offsets = origins[:, None, None] + np.array(inside)[:, None] + size * np.arange(lanes)
                self._columns.append(_Column(slot, offsets.ravel(), lanes))

    def _random(self, shape: tuple[int, ...]) -> Bytes:
        size = int(np.prod(shape))
        return self._chance.bit_generator.random_raw(size // 8 + 1).view(np.uint8)[:size].reshape(shape)

    def _pick(self, pool: Bytes, shape: tuple[int, ...]) -> Bytes:
        return pool[(self._chance.random(shape) * len(pool)).astype(np.intp)]

    def _ordered(self, values: Bytes) -> Bytes:
        return values[..., ::-1] if self._form.machine.order == "big" else values

    def _fill_background(self, start: int) -> None:
        """In the tamer rows, a word of unknown use is small, or points to more of its kind."""
        start, rows = align_to(start, 16), len(self.images) * 3 // 5
        pool = [*pools.SMALL, *range(self._scratch, self._scratch + _SCRATCH // 2, 16)]
        shape = (rows, (self.images.shape[1] - start) // self._word)
        words = np.array(pool, np.dtype(f"u{self._word}").newbyteorder(self._form.machine.order))
        self.images[:rows, start:] = words[self._random(shape) % len(pool)].view(np.uint8)

    def _fill(self, column: _Column) -> None:
        slot, shape = column.slot, (len(self.images), len(column.offsets))
        element = element_of(slot.type)
        bits, draw = self._form.layout.size_in_bits(element), self._chance.random(shape, np.float32)
        if slot.callee and bits == 8 * self._word:
            self.callees.append((slot.callee, column.offsets, draw[:, 0] < (0.7 if 0 in slot.hints else 1)))
            values = np.zeros((*shape, self._word), np.uint8)
        elif slot.pointee or isinstance(element, ty.PointerType):
            values = self._pointers(column, draw)[..., : bits // 8]
        else:
            values = self._numbers(slot, element, bits, draw)
            if column.lanes > 1:
                lanes = values.reshape(shape[0], -1, column.lanes, values.shape[-1])
                lanes[3::11] = lanes[3::11, :, :1]  # splats
        self.images[:, column.offsets[:, None] + np.arange(values.shape[-1])] = self._ordered(values)

    def _pointers(self, column: _Column, draw: NDArray[np.float32]) -> Bytes:
        slot, target = column.slot, column.slot.pointee
        if target is None or target not in self._instances:
            addresses = self._scratch + 16 * self._chance.integers(_SCRATCH // 32, size=draw.shape)
        else:
            instances = self._instances[target]
            addresses = self._to_address + instances[self._chance.integers(len(instances), size=draw.shape)]
            if any(each is slot for each, _ in target.fields.values()):  # each node leads to the next
                following = np.searchsorted(instances, column.offsets, "right")
                addresses[:] = np.append(self._to_address + instances, 0)[following]
            elif target.align < 16 and not any(each.pointee for each, _ in target.fields.values()):
                addresses[len(addresses) // 2 :: 5] += target.align  # no more aligned than was promised
        if 0 in slot.hints and "nonnull" not in slot.attributes and "dereferenceable" not in slot.attributes:
            addresses[draw < (0.3 if slot.favourite is None else 0.9 if slot.favourite == 0 else 0.04)] = 0
        return addresses.astype("<u8").view(np.uint8).reshape(*draw.shape, 8)

    def _numbers(self, slot: Slot, element: ty.Type, bits: int, draw: NDArray[np.float32]) -> Bytes:
        if not slot.bounds:
            return self._unbounded(slot, element, bits, draw)
        low, span = slot.bounds[0], (slot.bounds[1] - slot.bounds[0]) % (1 << bits) or 1 << bits
        steps = [*pools.COUNTS, -1, -2, span // 2, span // 3, *(hint - low for hint in slot.hints)]
        values = self._pick(pools.as_rows((low + step % span for step in steps), bits), draw.shape)
        if (
            len(values) > _MANY_ROWS and "noundef" not in slot.attributes
        ):  # poison that is not used does no harm
            is_beyond = self._chance.random(draw.shape) < 0.1
            values[is_beyond] = self._unbounded(slot, element, bits, draw)[is_beyond]
        return values

    def _unbounded(self, slot: Slot, element: ty.Type, bits: int, draw: NDArray[np.float32]) -> Bytes:
        tame, edges = self._pools(slot, element, bits)
        values = self._random((*draw.shape, tame.shape[1]))
        values[..., -1] &= 0xFF >> -bits % 8
        is_tame, is_edge = draw < self._odds[:, :1], draw < self._odds[:, 1:]
        is_edge[: len(draw) * 9 // 10 if slot.is_count else len(draw) * (element is ty.X86_FP80)] = True
        pool = np.concatenate([tame, edges])
        spread = self._chance.random(draw.shape)
        chosen = np.where(is_tame, spread * len(tame), len(tame) + spread * len(edges)).astype(np.intp)
        np.copyto(values, pool[chosen], where=is_edge[..., None])
        if isinstance(element, ty.FloatType):  # zeros of both signs would else hardly ever meet
            values[5::23] = self._pick(pools.as_rows([0, 1 << bits - 1], bits), draw[5::23].shape)
        if slot.favourite is not None:
            values[spread * 997 % 1 < 0.8] = pools.as_rows([slot.favourite], bits)
        return values

    def _pools(self, slot: Slot, element: ty.Type, bits: int) -> tuple[Bytes, Bytes]:
        """The tame values, and the edges."""
        as_float = element if isinstance(element, ty.FloatType) else slot.as_float
        hints = list(dict.fromkeys(slot.hints))[:64]
        near = [hint + step for hint in hints for step in (0, 0, 0, -1, 1)]
        if as_float and as_float.bits == bits:
            own = [*near, *self._constants(as_float)]
            repeated = pools.as_rows(own * (64 // max(len(own), 1)), bits)
            return np.concatenate([pools.plain_floats(as_float), repeated]), pools.float_edges(as_float)
        tame = pools.as_rows([*pools.SMALL, *near * (3 if len(hints) < 3 else 1)], bits)
        if slot.is_count:
            counts = pools.as_rows(pools.COUNTS * 4, bits)
            return tame, np.concatenate([counts, tame, pools.integer_edges(bits)[:8]])
        ties = [pools.integer_ties(bits)] * 4 * (slot.is_converted and bits > 10)
        return tame, np.concatenate(
            [pools.integer_edges(bits), pools.as_rows(self._constants(None), bits), *ties]
        )

    def _constants(self, float_type: ty.Type | None) -> Iterator[int]:
        """The function's own, and their neighbours."""
        wanted = (
            value
            for type_, value in self._shapes.constants
            if (type_ is float_type if float_type else isinstance(type_, ty.IntType) and abs(value) > 2)
        )
        return (value + step for value, _ in zip(wanted, range(16), strict=False) for step in (-1, 0, 1))

    def _let_values_meet(self, given: Sequence[_Column]) -> None:
        """Some rows get equal values where two are compared, and in two arguments of one type."""
        columns = {column.slot: column for column in self._columns}
        pairs = [
            (column, columns[other], 0.2)
            for column in self._columns
            for other in dict.fromkeys(column.slot.partners)
            if other in columns
        ]
        for index, column in enumerate(given[:16]):
            alike = [other for other in given[:index] if other.slot.type is column.slot.type]
            pairs += [(column, other, 0.05) for other in alike[-3:]]
        for column, other, odds in pairs[:64]:
            ours, theirs = column.slot, other.slot
            is_barred = any(each.bounds or "noalias" in each.attributes for each in (ours, theirs))
            if ours.type is theirs.type and ours is not theirs and not is_barred:
                rows = np.flatnonzero(self._chance.random(len(self.images)) < odds)[:, None, None]
                span = np.arange(self._form.layout.store_size(element_of(ours.type)))
                to, source = (each.offsets[: column.lanes, None] + span for each in (column, other))
                self.images[rows, to] = self.images[rows, source]

    def _let_pointers_overlap(self, given: Sequence[_Column]) -> None:
        """In some rows, a pointer argument leads to just before or behind where another does."""
        word = np.dtype(f"u{self._word}").newbyteorder(self._form.machine.order)
        free = [
            (each.slot.pointee, slice(each.offsets[0], each.offsets[0] + self._word))
            for each in given[:16]
            if each.slot.type is ty.PTR and each.slot.pointee and _OWN_MEMORY.isdisjoint(each.slot.attributes)
        ]
        for (_, theirs), (target, ours) in pairwise(free):
            rows = np.flatnonzero(self._chance.random(len(self.images)) < 0.08)
            steps = self._chance.choice([-2, -1, 1, 2, 3], (len(rows), 1)) * target.align
            addresses = self.images[rows, theirs].view(word).astype(np.int64)
            self.images[rows, ours] = (addresses + steps * (addresses != 0)).astype(word).view(np.uint8)

    def _keep_initializers(self) -> None:
        """A program's own data is the input that it was written for. Every eighth row has all of it."""
        rows = np.arange(len(self.images))
        for segment in self.memory:
            if isinstance(segment.address, GlobalVariable) and not segment.address.is_declaration:
                is_lucky = self._chance.random(len(rows)) < 0.75
                self.untouched.append((segment, (rows % 8 == 0) | (rows % 8 == 4) & is_lucky))
