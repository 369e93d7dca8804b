"""getelementptr."""

from __future__ import annotations

from collections.abc import Sequence

from iselwatch_engine.ir import types as ty
from iselwatch_engine.ir.values import ConstantAggregate, ConstantInt, Instruction
from iselwatch_workers.checks.execute.reference.memory import AddressSpace
from iselwatch_workers.checks.execute.reference.operations import require_flat
from iselwatch_workers.checks.execute.reference.shapes import Shapes
from iselwatch_workers.checks.execute.reference.values import (
    POISON,
    Operation,
    Pointer,
    Value,
    ones,
    perhaps_poison,
    plain,
    poison_among,
)


def _terms(instruction: Instruction, shapes: Shapes) -> list[tuple[int, int, int]]:
    """For each index: its sign bit, the bytes for each unit of it, and the bytes that it adds anyway."""
    terms, type_ = [], instruction.element_type
    for position, index in enumerate(instruction.operands[1:]):
        sign = 1 << shapes.width(index.type) - 1
        if position and isinstance(type_, ty.StructType):
            field = index.elements[0] if isinstance(index, ConstantAggregate) else index
            number = field.value if isinstance(field, ConstantInt) else 0
            terms.append((sign, 0, shapes.offsets(type_)[number]))
            type_ = type_.elements[number]
        else:
            type_ = ty.member_type(type_, 0) if position else type_
            terms.append((sign, shapes.stride(type_), 0))
    return terms


def element_pointer(instruction: Instruction, shapes: Shapes) -> Operation:
    """It takes the address space, the base and the indices."""
    require_flat(instruction.type)
    terms, full, half = _terms(instruction, shapes), ones(shapes.pointer_bits), 1 << shapes.pointer_bits - 1
    inbounds, nuw = "inbounds" in instruction.flags, "nuw" in instruction.flags
    nusw = inbounds or "nusw" in instruction.flags

    def distance(indices: Sequence[Value]) -> Value:
        """The offset, and the least and the greatest on the way to it; or poison."""
        total = least = most = 0
        for (sign, scale, fixed), index in zip(terms, indices, strict=True):
            if type(index) is not int and type(index := plain(index)) is not int:
                return poison_among(indices) or perhaps_poison(index)
            index = (index ^ sign) - sign
            step = index * scale + fixed
            total += step
            if nusw and not (-half <= index < half and -half <= step < half and -half <= total < half):
                return POISON
            if nuw and (index < 0 or index > full or total > full):
                return POISON
            least, most = min(least, total), max(most, total)
        return total, least, most

    known = [each.value for each in instruction.operands[1:] if isinstance(each, ConstantInt)]
    constant = distance(known) if len(known) == len(terms) else None

    def advance(space: AddressSpace, base: Value, *indices: Value) -> Value:
        way = constant or distance(indices)
        if type(way) is not tuple:
            return way
        total, least, most = way
        if least == most:
            return base
        if type(base) is not Pointer and type(base := space.resolve(base)) is not Pointer:
            if type(base) is not int:
                return poison_among([base]) or perhaps_poison(base)
            # Code cannot know that no object lies here, so only null and wrapping are held against it.
            wraps = (nusw or nuw) and not (base + least >= 0 and base + most <= full)
            return POISON if wraps or (inbounds and not (base and base + least)) else base + total & full
        allocation, offset = base.allocation, base.offset
        if offset + least >= 0 and offset + most <= allocation.size:
            return Pointer(allocation, offset + total, base.tags)
        if inbounds:
            return POISON
        if nusw or nuw:
            address = base.address()
            if type(address) is not int:
                return perhaps_poison()
            if address + least < 0 or address + most > full:
                return POISON
        return Pointer(allocation, (offset + total + half & full) - half, base.tags)

    if not isinstance(instruction.type, ty.VectorType):
        return advance
    count = shapes.lanes(instruction.type)

    def advance_lanes(space: AddressSpace, *operands: Value) -> Value:
        columns = [each if type(each) is tuple else (each,) * count for each in operands]
        return tuple(advance(space, *row) for row in zip(*columns, strict=True))

    return advance_lanes
