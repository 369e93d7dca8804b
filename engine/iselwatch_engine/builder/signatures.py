"""IR parameters and results as the slots that a calling convention assigns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from iselwatch_engine.builder.types import ValueTypes
from iselwatch_engine.dag import isd
from iselwatch_engine.errors import Unsupported
from iselwatch_engine.ir import types as ty
from iselwatch_engine.ir.module import Function
from iselwatch_engine.ir.values import Attributes, Instruction
from iselwatch_engine.mir.description import Register
from iselwatch_engine.target import CallingConvention, Layout, Slot, Target

#: An opcode of our own: a call, and the return of its result.
TAIL_CALL = "tail call"
_UNSUPPORTED = frozenset({"inalloca", "preallocated", "nest", "swiftself", "swifterror", "swiftasync"})
_SIGNIFICANT = _UNSUPPORTED | {"byval", "sret", "signext", "zeroext", "inreg", "alignstack"}


class Signature(NamedTuple):
    convention: CallingConvention
    slots: tuple[Slot, ...]
    results: tuple[Slot, ...]

    @property
    def has_hidden_result(self) -> bool:
        """Whether the results come back through memory, whose address is a further, first argument."""
        return self.convention.results(self.results) is None

    @property
    def all_slots(self) -> tuple[Slot, ...]:
        hidden = Slot(self.convention.target.pointer, is_sret=True)
        return (hidden, *self.slots) if self.has_hidden_result else self.slots

    @property
    def returned(self) -> tuple[Register, ...]:
        """The registers that the function returns something in."""
        results = self.results
        if any(slot.is_sret for slot in self.all_slots):
            results = (Slot(self.convention.target.pointer),) * self.convention.returns_sret
        layout = self.convention.results(results)
        return layout.registers if layout else ()

    @property
    def layout(self) -> Layout:
        return self.convention.arguments(self.all_slots)


def convention_named(target: Target, name: str) -> CallingConvention:
    if name in target.conventions:
        return target.conventions[name]
    if name not in target.convention.names:
        raise Unsupported(f"the calling convention {name}")
    return target.convention


def function_signature(target: Target, types: ValueTypes, function: Function) -> Signature:
    parameters = zip(function.function_type.parameters, function.parameter_attributes, strict=True)
    return Signature(
        convention_named(target, function.convention),
        tuple(slot for parameter in parameters for slot in argument_slots(types, *parameter, False)),
        result_slots(types, function.function_type.result, function.result_attributes),
    )


def call_signature(target: Target, types: ValueTypes, call: Instruction) -> Signature:
    site = call.call
    assert site is not None
    convention, callee = convention_named(target, site.convention), site.callee
    # The callee's attributes count too, if it is called as what it is.
    declared = callee if type(callee) is Function and callee.function_type is site.function_type else None
    inherited = declared.parameter_attributes if declared else ()
    named = len(site.function_type.parameters)
    slots: list[Slot] = []
    for index, (argument, attributes) in enumerate(zip(call.operands, site.argument_attributes, strict=True)):
        if index < len(inherited) and inherited[index] is not attributes:
            attributes = {**inherited[index], **attributes}
        slots += argument_slots(types, argument.type, attributes, index >= named)
    attributes = site.result_attributes
    if declared and declared.result_attributes:
        attributes = {**declared.result_attributes, **attributes}
    return Signature(convention, tuple(slots), result_slots(types, call.type, attributes))


def _extension(attributes: Attributes) -> str:
    if "signext" in attributes:
        return isd.SIGN_EXTEND
    return isd.ZERO_EXTEND if "zeroext" in attributes else isd.ANY_EXTEND


def argument_slots(
    types: ValueTypes, type_: ty.Type, attributes: Attributes, is_variadic: bool
) -> Sequence[Slot]:
    if not _SIGNIFICANT.isdisjoint(attributes):
        return _argument_slots(types, type_, attributes, is_variadic)
    key = type_, is_variadic
    if key not in types.plain_slots:
        types.plain_slots[key] = tuple(_argument_slots(types, type_, attributes, is_variadic))
    return types.plain_slots[key]


def _argument_slots(
    types: ValueTypes, type_: ty.Type, attributes: Attributes, is_variadic: bool
) -> list[Slot]:
    if not _UNSUPPORTED.isdisjoint(attributes):
        raise Unsupported(f"{min(_UNSUPPORTED.intersection(attributes))} arguments")
    byval = attributes.get("byval")
    if isinstance(byval, ty.Type):
        align = attributes.get("align") or types.layout.abi_align(byval)
        assert isinstance(align, int)
        return [
            Slot(types[type_], is_variadic=is_variadic, byval_size=types.size_of(byval), byval_align=align)
        ]
    leaves = types.leaves(type_)
    members = len(leaves) if type(type_) is ty.ArrayType else 0
    extension, is_sret = _extension(attributes), "sret" in attributes
    stack_align = int(str(attributes.get("alignstack", 0)))
    return [
        Slot(vt, extension, is_variadic, is_sret, None, 1, index if members else 0, members, stack_align)
        for index, (vt, _) in enumerate(leaves)
    ]


def result_slots(types: ValueTypes, type_: ty.Type, attributes: Attributes) -> tuple[Slot, ...]:
    key = type_, None
    is_plain = _SIGNIFICANT.isdisjoint(attributes)
    if is_plain and key in types.plain_slots:
        return types.plain_slots[key]
    extension, is_inreg = _extension(attributes), "inreg" in attributes
    slots = tuple([Slot(vt, extension, offset=at, is_inreg=is_inreg) for vt, at in types.leaves(type_)])
    if is_plain:
        types.plain_slots[key] = slots
    return slots
