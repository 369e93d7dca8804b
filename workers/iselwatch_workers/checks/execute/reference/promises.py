"""What attributes and metadata promise about a value. A broken promise is poison or undefined behaviour."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from iselwatch_engine.ir.types import Type
from iselwatch_engine.ir.values import Attributes
from iselwatch_workers.checks.execute.reference import floats, integers
from iselwatch_workers.checks.execute.reference.interface import Undefined
from iselwatch_workers.checks.execute.reference.memory import AddressSpace
from iselwatch_workers.checks.execute.reference.shapes import Shapes, format_of, lanewise
from iselwatch_workers.checks.execute.reference.source import Source
from iselwatch_workers.checks.execute.reference.values import (
    POISON,
    Operation,
    Pointer,
    Value,
    ones,
    plain,
    require_defined,
)

Check: TypeAlias = Callable[[AddressSpace, Value], Value]

_FLOAT_CLASSES = {
    "snan": 1,
    "qnan": 2,
    "ninf": 4,
    "nnorm": 8,
    "nsub": 16,
    "nzero": 32,
    "pzero": 64,
    "psub": 128,
    "pnorm": 256,
    "pinf": 512,
    "nan": 3,
    "inf": 516,
    "norm": 264,
    "sub": 144,
    "zero": 96,
    "all": 1023,
}


def _number(word: str) -> int:
    return {"true": 1, "false": 0}[word] if word.isalpha() else int(word)


def _in_ranges(limits: Sequence[int], width: int) -> Operation:
    subtract, below, any_of = (
        integers.binary("sub", width),
        integers.compare("ult", width),
        integers.binary("or", 1),
    )
    spans = [
        (low & ones(width), high - low & ones(width))
        for low, high in zip(limits[::2], limits[1::2], strict=True)
    ]

    def holds(value: Value) -> Value:
        found = 0
        for low, length in spans:
            found = any_of(found, below(subtract(value, low), length))
        return found

    return holds


def _conditions(attributes: Attributes, type_: Type, shapes: Shapes) -> list[Operation]:
    """Each gives an i1 for a scalar, which is poison unless that is true."""
    conditions: list[Operation] = []
    if "nonnull" in attributes:
        differs = integers.compare("ne", shapes.width(type_))
        conditions.append(lambda value: differs(value, 0))
    if "align" in attributes and "byval" not in attributes:
        width, low = shapes.width(type_), int(str(attributes["align"])) - 1
        keep, equal = integers.binary("and", width), integers.compare("eq", width)
        conditions.append(lambda value: equal(keep(plain(value), low), 0))
    if "range" in attributes:
        limits = [_number(word) for word in str(attributes["range"]).split()[1:]]
        conditions.append(_in_ranges(limits, shapes.width(type_)))
    return conditions


def _guard(holds: Operation) -> Operation:
    def guarded(value: Value) -> Value:
        verdict = holds(value)
        return value if verdict == 1 else integers.select(verdict, value, POISON)

    return guarded


def checker(attributes: Attributes, type_: Type, shapes: Shapes) -> Check | None:
    """What a value becomes under these attributes; None if they say nothing of it."""
    if not attributes:
        return None
    guards = [lanewise(_guard(holds), type_) for holds in _conditions(attributes, type_, shapes)]
    if "nofpclass" in attributes:
        allowed = 1023
        for word in str(attributes["nofpclass"]).split():
            allowed &= ~(_FLOAT_CLASSES.get(word) or int(word))
        guards.append(
            shapes.mapped(
                type_, lambda each: _guard(floats.in_classes(format_of(each), floats.Mode(), allowed))
            )
        )
    always = int(str(attributes.get("dereferenceable", 0)))
    unless_null = int(str(attributes.get("dereferenceable_or_null", 0)))
    defined = "noundef" in attributes or always or unless_null
    if not (guards or defined):
        return None

    def check(space: AddressSpace, value: Value) -> Value:
        for guard in guards:
            value = guard(value)
        if defined and type(value) is not int and type(value) is not Pointer:
            require_defined(value, "a noundef value that is")
        if always or (unless_null and value != 0):
            try:
                space.locate(value, max(always, unless_null))
            except Undefined:
                raise Undefined("a pointer that is not dereferenceable") from None
        return value

    return check


def as_attributes(attachments: Mapping[str, str], source: Source) -> Attributes:
    """The metadata of a load or a call, as the attributes that say the same."""
    found: dict[str, str | int] = {}
    for kind, reference in attachments.items():
        if kind in ("nonnull", "noundef"):
            found[kind] = ""
        elif kind in ("align", "dereferenceable", "dereferenceable_or_null", "nofpclass"):
            found[kind] = source.node(reference)[0]
        elif kind == "range":
            found[kind] = " ".join(["type", *source.node(reference)])
    return found
