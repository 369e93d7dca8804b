"""The state of one run: its memory, its globals and constants, its calls and its budget."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from iselwatch_engine.ir import types as ty
from iselwatch_engine.ir import values as ir
from iselwatch_engine.ir.module import Function, GlobalAlias, GlobalValue, GlobalVariable
from iselwatch_engine.ir.types import Type
from iselwatch_workers.checks.execute.reference.addressing import element_pointer
from iselwatch_workers.checks.execute.reference.aliasing import Claims
from iselwatch_workers.checks.execute.reference.floats import Mode
from iselwatch_workers.checks.execute.reference.interface import Call, CannotTell, World
from iselwatch_workers.checks.execute.reference.memory import LARGEST_OBJECT, AddressSpace, Allocation, Bytes
from iselwatch_workers.checks.execute.reference.operations import Form, operation_of
from iselwatch_workers.checks.execute.reference.shapes import Shapes
from iselwatch_workers.checks.execute.reference.source import PoisonConstant, Source, name_of
from iselwatch_workers.checks.execute.reference.values import POISON, Open, Pointer, Poison, Value, ones

Variadic = Sequence[tuple[Type, Value]]


@dataclass(slots=True)
class Frame:
    variadic: Variadic
    allocas: list[Allocation] = field(default_factory=list)


def literal(constant: ir.Value, shapes: Shapes) -> Value | None:
    """A constant that is the same in every run; None for any other."""
    if isinstance(constant, ir.ConstantInt):
        return constant.value
    if isinstance(constant, ir.ConstantFloat):
        return constant.bits
    if isinstance(constant, ir.Metadata):
        return constant.text
    if isinstance(constant, ir.ConstantZero):
        return shapes.filled(constant.type, lambda width: 0)
    if isinstance(constant, PoisonConstant):
        return shapes.filled(constant.type, lambda width: POISON)
    if isinstance(constant, ir.Undef):
        return shapes.filled(constant.type, lambda width: Open(0, ones(width), True))
    if isinstance(constant, ir.ConstantAggregate):
        members = [literal(each, shapes) for each in constant.elements]
        return None if None in members else _aggregate(constant.type, members, shapes)
    return None


def _aggregate(type_: Type, members: list[Value], shapes: Shapes) -> Value:
    is_splat = isinstance(type_, ty.VectorType) and type_.scalable
    return tuple(members * shapes.lanes(type_) if is_splat else members)


class Placement:
    """The module's symbols that were given addresses, in their order."""

    def __init__(self, source: Source, addresses: Mapping[str, int]) -> None:
        self.addresses = addresses
        self.images: dict[str, Bytes] = {}  # what initializers come to under these addresses
        self.names = {address: name for name, address in addresses.items()}
        placed = [(addresses[name], symbol) for name, symbol in source.symbols.items() if name in addresses]
        variables = sorted(
            (each for each in placed if isinstance(each[1], GlobalVariable)), key=lambda each: each[0]
        )
        self.starts = [address for address, _ in variables]
        self.variables = [symbol for _, symbol in variables]
        self.sizes = [source.layout.alloc_size(symbol.value_type) for symbol in self.variables]
        self.functions = {address: symbol for address, symbol in placed if isinstance(symbol, Function)}


class Machine(AddressSpace):
    def __init__(
        self,
        source: Source,
        shapes: Shapes,
        world: World,
        placement: Placement,
        routine: Callable[[Function], Callable[[Machine, list[Value], Variadic], Value]],
    ) -> None:
        super().__init__(world.regions, shapes.order, shapes.pointer_bits)
        self.source, self.shapes, self.world, self.placement, self.routine = (
            source,
            shapes,
            world,
            placement,
            routine,
        )
        self.steps, self.depth, self.where = world.steps, 0, ""
        self.calls: list[Call] = []
        self.blocks: dict[Function, set[str]] = {}
        self.claims = Claims()
        self.labels: dict[tuple[str, str], Pointer] = {}
        self._constants: dict[ir.Value, Value] = {}
        self._objects: dict[GlobalValue, Allocation] = {}
        self._unfilled: dict[Allocation, ir.Value] = {}

    def object_at(self, address: int) -> Allocation | None:
        placement = self.placement
        index = bisect_right(placement.starts, address) - 1
        if index < 0:
            return self.region_at(address)
        beyond = address - placement.starts[index] - placement.sizes[index]
        region = None if beyond < 0 else self.region_at(address)
        return self._object(placement.variables[index]) if beyond <= 0 and region is None else region

    def locate(self, pointer: Value, size: int, align: int = 1) -> Pointer:
        place = AddressSpace.locate(self, pointer, size, align)
        if self._unfilled and place.allocation in self._unfilled:
            self._initialize(place.allocation, self._unfilled[place.allocation])
            del self._unfilled[place.allocation]
        return place

    def _initialize(self, allocation: Allocation, initializer: ir.Value) -> None:
        images = self.placement.images
        image = images.get(allocation.name)
        if image is None:
            image = Bytes.undefined(allocation.size, self.order)
            self._fill(image, 0, initializer)
            if not image.cells:  # else it holds pointers to this run's objects
                image.mask = image.mask if any(image.mask or b"") else None
                images[allocation.name] = image
        allocation.store = image.slice(0, allocation.size) if allocation.writable else image

    def _fill(self, store: Bytes, at: int, constant: ir.Value) -> None:
        shapes, type_ = self.shapes, constant.type
        if isinstance(constant, ir.ConstantZero):
            store.paste(at, Bytes(bytes(shapes.size(type_)), self.order))
        elif isinstance(constant, ir.ConstantAggregate) and not isinstance(type_, ty.VectorType):
            store.paste(at, Bytes(bytes(shapes.size(type_)), self.order))  # padding is emitted as zeros
            for member, offset in zip(constant.elements, shapes.offsets(type_), strict=True):
                self._fill(store, at + offset, member)
        elif not isinstance(constant, ir.Undef):
            shapes.codec(type_)[1](store, at, self.constant(constant))

    def _object(self, symbol: GlobalValue) -> Allocation:
        found = self._objects.get(symbol)
        if found is None:
            found = self._objects[symbol] = self._make_object(symbol)
        return found

    def _make_object(self, symbol: GlobalValue) -> Allocation:
        layout, address = self.source.layout, self.placement.addresses.get(name_of(symbol))
        made = Allocation(Bytes(b"", self.order), 0, address, layout.global_align(symbol), self.ones)
        made.name, made.writable = name_of(symbol), False
        if isinstance(symbol, Function):
            made.align = 1  # Thumb and MIPS16 set the lowest bit
            return made
        definition, made.size = self.source.definition(symbol), layout.alloc_size(symbol.value_type)
        made.writable = definition.kind == "global"
        region = None if address is None else self.region_at(address)
        if (
            address is not None
            and region
            and region.address is not None
            and address < region.address + region.size
        ):
            made.store, made.start = region.store, address - region.address
            room = region.size - made.start
            made.size = min(made.size or room, room)
            made.writable &= region.writable
        elif made.size > LARGEST_OBJECT:
            raise CannotTell("an object that is too large")
        elif definition.value is not None:
            self._unfilled[made] = definition.value
        else:
            made.store = Bytes(bytes(made.size), self.order)
            made.store.put(0, made.size, Poison("a global that was given no bytes"))
        return made

    def constant(self, constant: ir.Value) -> Value:
        value = self._constants.get(constant)
        if value is None:
            value = self._constants[constant] = self._evaluate(constant)
        return value

    def _evaluate(self, constant: ir.Value) -> Value:
        if isinstance(constant, GlobalAlias):
            definition = self.source.definition(constant)
            if definition.kind == "ifunc" or definition.value is None:
                raise CannotTell("an ifunc")
            return self.constant(definition.value)
        if isinstance(constant, GlobalValue):
            address = self.placement.addresses.get(name_of(constant))
            if address is None and constant.linkage == "extern_weak":
                return Poison("a weak symbol that was given no address")
            return 0 if address == 0 else Pointer(self._object(constant), 0)
        if isinstance(constant, ir.BlockAddress):
            label = Allocation(Bytes(b"", self.order), 0, None, 1, self.ones)
            return self.labels.setdefault((constant.function, constant.block), Pointer(label, 0))
        if isinstance(constant, ir.ConstantAggregate):
            return _aggregate(constant.type, [self.constant(each) for each in constant.elements], self.shapes)
        if isinstance(constant, ir.Instruction):
            operands = [self.constant(each) for each in constant.operands]
            if constant.opcode == "getelementptr":
                return element_pointer(constant, self.shapes)(self, *operands)
            return operation_of(Form.of(constant, self.shapes, Mode()))(*operands)
        if isinstance(constant, ir.OpaqueConstant):
            raise CannotTell(f"the constant {constant.kind}")
        return literal(constant, self.shapes)
