"""The instructions whose result follows from their operands, which serve for constant expressions too."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from iselwatch_engine.ir import types as ty
from iselwatch_engine.ir.types import Type
from iselwatch_engine.ir.values import Instruction
from iselwatch_workers.checks.execute.reference import floats, integers
from iselwatch_workers.checks.execute.reference.floats import Mode
from iselwatch_workers.checks.execute.reference.interface import CannotTell
from iselwatch_workers.checks.execute.reference.shapes import Shapes, element, format_of, lanewise
from iselwatch_workers.checks.execute.reference.values import (
    POISON,
    Operation,
    Pointer,
    Poison,
    Value,
    frozen,
    perhaps_poison,
    plain,
    poison_among,
)


@dataclass(frozen=True)
class Form:
    """An operation as one instruction or intrinsic has it."""

    name: str
    type: Type
    operands: Sequence[Type]
    shapes: Shapes
    mode: Mode
    flags: frozenset[str] = frozenset()
    predicate: str = ""
    indices: Sequence[int] = ()
    immediates: Sequence[int | None] = ()  # the operands that are constant integers

    @classmethod
    def of(cls, instruction: Instruction, shapes: Shapes, mode: Mode) -> Form:
        return cls(
            instruction.opcode,
            instruction.type,
            [operand.type for operand in instruction.operands],
            shapes,
            mode,
            instruction.flags,
            instruction.predicate,
            instruction.indices,
            [getattr(operand, "value", None) for operand in instruction.operands],
        )

    @property
    def width(self) -> int:
        return self.shapes.width(self.type)

    @property
    def source_width(self) -> int:
        return self.shapes.width(self.operands[0])

    def immediate(self, index: int) -> int:
        value = self.immediates[index]
        if value is None:
            raise CannotTell(f"{self.name} with an operand that is not constant")
        return value


def _pointer_cast(form: Form) -> Operation:
    resize = integers.resize("zext", form.source_width, form.width)
    if form.source_width != form.width:
        return resize
    if form.name == "inttoptr":
        return lambda value: value
    return lambda value: (
        value.address() if type(value) is Pointer and value.allocation.address is not None else value
    )


def handed_on(form: Form) -> Operation | None:
    """What fast-math flags do to the result of a select, a phi or a call, if anything."""
    if form.mode.flags.isdisjoint(("nnan", "ninf", "nsz")):
        return None
    return form.shapes.mapped(
        form.type,
        lambda scalar: (
            floats.passed(format_of(scalar), form.mode)
            if isinstance(scalar, ty.FloatType)
            else lambda value: value
        ),
    )


def _select(form: Form) -> Operation:
    choose, check = lanewise(integers.select, form.operands[0]), handed_on(form)
    if check is None or isinstance(element(form.type), ty.IntType | ty.PointerType):
        return choose
    if form.mode.flags.isdisjoint(("nnan", "ninf")) or isinstance(form.type, ty.StructType | ty.ArrayType):
        return lambda condition, a, b: check(choose(condition, a, b))
    # The arm that is not chosen must keep the promise too.
    taint = lanewise(lambda chosen, *arms: poison_among(arms) or chosen, form.type)
    return lambda condition, a, b: taint(check(choose(condition, a, b)), check(a), check(b))


def _freeze(form: Form) -> Operation:
    def make(scalar: Type) -> Operation:
        width = form.shapes.width(scalar)
        return lambda value: frozen(value, width)

    return form.shapes.mapped(form.type, make)


def _bad_lane(index: Value) -> Poison:
    return index if isinstance(index, Poison) else POISON if type(index) is int else perhaps_poison(index)


def _extract_element(vector: Value, index: Value) -> Value:
    index = plain(index)
    return vector[index] if type(index) is int and index < len(vector) else _bad_lane(index)


def _insert_element(vector: Value, lane: Value, index: Value) -> Value:
    index = plain(index)
    if type(index) is int and index < len(vector):
        return (*vector[:index], lane, *vector[index + 1 :])
    return (_bad_lane(index),) * len(vector)


def _shuffle(form: Form) -> Operation:
    mask = list(form.indices) * form.shapes.scale(form.type)

    def shuffle(a: Value, b: Value) -> Value:
        lanes = (*a, *b, POISON)
        return tuple([lanes[index] for index in mask])

    return shuffle


def _extract_value(form: Form) -> Operation:
    def extract(value: Value) -> Value:
        for index in form.indices:
            value = value[index]
        return value

    return extract


def _inserted(aggregate: Value, member: Value, indices: Sequence[int]) -> Value:
    if not indices:
        return member
    at = indices[0]
    return (*aggregate[:at], _inserted(aggregate[at], member, indices[1:]), *aggregate[at + 1 :])


def table(*rows: tuple[str, Callable[[Form], Operation]]) -> dict[str, Callable[[Form], Operation]]:
    return {name: make for names, make in rows for name in names.split()}


LANEWISE = table(
    (
        "add sub mul udiv sdiv urem srem shl lshr ashr and or xor",
        lambda f: integers.binary(f.name, f.width, f.flags),
    ),
    ("icmp", lambda f: integers.compare(f.predicate, f.source_width, "samesign" in f.flags)),
    ("trunc zext sext", lambda f: integers.resize(f.name, f.source_width, f.width, f.flags)),
    ("ptrtoint ptrtoaddr inttoptr", _pointer_cast),
    ("fadd fsub fmul fdiv frem", lambda f: floats.arithmetic(f.name, format_of(f.type), f.mode)),
    ("fneg", lambda f: floats.sign_operation(f.name, format_of(f.type), f.mode)),
    ("fcmp", lambda f: floats.compare(f.predicate, format_of(f.operands[0]), f.mode)),
    ("fpext fptrunc", lambda f: floats.convert(format_of(f.operands[0]), format_of(f.type), f.mode)),
    (
        "fptosi fptoui",
        lambda f: floats.to_integer(format_of(f.operands[0]), f.mode, f.width, f.name == "fptosi"),
    ),
    (
        "sitofp uitofp",
        lambda f: floats.from_integer(
            format_of(f.type), f.mode, f.source_width, f.name == "sitofp", "nneg" in f.flags
        ),
    ),
)
_WHOLE = table(
    ("select", _select),
    ("freeze", _freeze),
    ("bitcast", lambda f: f.shapes.bitcast(f.operands[0], f.type)),
    ("extractelement", lambda f: _extract_element),
    ("insertelement", lambda f: _insert_element),
    ("shufflevector", _shuffle),
    ("extractvalue", _extract_value),
    ("insertvalue", lambda f: lambda aggregate, member: _inserted(aggregate, member, f.indices)),
)


def operation_of(form: Form) -> Operation:
    if form.name in LANEWISE:
        return lanewise(LANEWISE[form.name](form), form.type)
    if form.name in _WHOLE:
        return _WHOLE[form.name](form)
    raise CannotTell(f"the instruction {form.name}")


def require_flat(pointer: Type) -> None:
    scalar = element(pointer)
    if isinstance(scalar, ty.PointerType) and scalar.address_space:
        raise CannotTell("an address space other than 0")
