"""Writing IR in the place of one instruction."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from iselwatch_engine.builder.types import ValueTypes
from iselwatch_engine.dag import floats
from iselwatch_engine.ir import types as ty
from iselwatch_engine.ir import values as ir
from iselwatch_engine.ir.module import Function
from iselwatch_engine.ir.values import NO_ATTRIBUTES, Attributes, Instruction, Value

#: Given the operands, writes what replaces a call, and gives its value if it has one.
Rule = Callable[["Inserter", Sequence[Value]], Value | None]


def element_of(type_: ty.Type) -> ty.Type:
    return type_.element if isinstance(type_, ty.VectorType) else type_


def number(value: Value) -> int:
    """The value of an argument that must be a constant."""
    assert isinstance(value, ir.ConstantInt)
    return value.value


def word(metadata: Value) -> str:
    """The text of an argument such as `metadata !"oeq"`."""
    assert isinstance(metadata, ir.Metadata)
    return metadata.text.strip('!"')


class Inserter:
    def __init__(self, original: Instruction, types: ValueTypes) -> None:
        self.original = original
        self.type = original.type
        self.types = types
        self.made: list[Instruction] = []

    def add(self, opcode: str, type_: ty.Type, *operands: Value, **fields: Any) -> Instruction:
        made, original = Instruction(type_), self.original
        vars(made).update(fields, opcode=opcode, operands=operands)
        made.block, made.text, made.location = original.block, original.text, original.location
        self.made.append(made)
        return made

    def call(self, callee: str | Value, type_: ty.Type, *operands: Value, align: int = 0) -> Instruction:
        """Any pointer among the operands is said to have the alignment."""
        signature = ty.function_type(type_, tuple(each.type for each in operands), False)
        if isinstance(callee, str):
            callee = Function(ty.PTR, name=f"llvm.{callee}", reference="", function_type=signature)
        attributes: Attributes = {"align": align} if align else NO_ATTRIBUTES
        site = ir.CallSite(callee, signature, "ccc", "", {}, [attributes] * len(operands), {}, ())
        return self.add("call", type_, *operands, call=site)

    def alignment(self, operand: int, default: int = 1) -> int:
        assert self.original.call is not None
        return self.original.call.alignment(operand, default)

    def bits(self, type_: ty.Type) -> int:
        return self.types[type_].element.bits

    def constant(self, type_: ty.Type, value: float) -> Value:
        """In every lane."""
        element, vt = element_of(type_), self.types[type_].element
        if vt.is_float:
            scalar: Value = ir.ConstantFloat(element, floats.to_bits(value, vt))
        else:
            unsigned = int(value) & vt.mask
            scalar = ir.ConstantInt(element, unsigned, unsigned - (unsigned >> vt.bits - 1 << vt.bits))
        return scalar if element is type_ else ir.ConstantAggregate(type_, [scalar] * self.types[type_].lanes)

    def _like(self, model: Value, value: Value | float) -> Value:
        return value if isinstance(value, Value) else self.constant(model.type, value)

    def binary(self, opcode: str, a: Value, b: Value | float) -> Value:
        """An instruction, or an intrinsic such as `smin`."""
        if opcode.endswith(("min", "max", "num", "imum")):
            return self.call(opcode, a.type, a, self._like(a, b))
        return self.add(opcode, a.type, a, self._like(a, b))

    def compare(self, predicate: str, a: Value, b: Value | float) -> Value:
        opcode = "fcmp" if self.types[a.type].is_float else "icmp"
        return self.add(opcode, ty.shaped_like(a.type, ty.I1), a, self._like(a, b), predicate=predicate)

    def select(self, condition: Value, a: Value, b: Value | float) -> Value:
        return self.add("select", a.type, condition, a, self._like(a, b))

    def resize(self, value: Value, element: ty.Type, extension: str = "zext") -> Value:
        if element_of(value.type) is element:
            return value
        opcode = extension if self.bits(element) > self.bits(value.type) else "trunc"
        return self.add(opcode, ty.shaped_like(value.type, element), value)

    def lane(self, vector: Value, index: Value | int) -> Value:
        position = index if isinstance(index, Value) else self.constant(ty.I32, index)
        return self.add("extractelement", element_of(vector.type), vector, position)

    def lanes(self, vector: Value) -> list[Value]:
        return [self.lane(vector, index) for index in range(self.types[vector.type].lanes)]

    def vector(self, lanes: Sequence[Value]) -> Value:
        type_ = ty.vector_type(len(lanes), lanes[0].type, False)
        return self.add(BUILD_VECTOR, type_, *lanes)

    def splat(self, scalar: Value, model: Value) -> Value:
        return self.vector([scalar] * self.types[model.type].lanes)

    def steps(self, element: ty.Type, model: Value) -> Value:
        """0, 1, 2 and so on."""
        return self.call("stepvector", ty.shaped_like(model.type, element))

    def aggregate(self, members: Sequence[Value]) -> Value:
        type_ = ty.struct_type(tuple(member.type for member in members), False)
        whole: Value = ir.Undef(type_)
        for index, member in enumerate(members):
            whole = self.add("insertvalue", type_, whole, member, indices=[index])
        return whole

    def members(self, aggregate: Value) -> list[Value]:
        assert isinstance(aggregate.type, ty.StructType)
        types = enumerate(aggregate.type.elements)
        return [self.add("extractvalue", type_, aggregate, indices=[index]) for index, type_ in types]


#: Opcodes of our own: a vector of its operands; and its operand, but in order with the side effects.
BUILD_VECTOR, PIN = "build vector", "pin"
