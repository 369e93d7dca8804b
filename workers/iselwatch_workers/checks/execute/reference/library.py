"""The C library's functions that a code generator knows, and may compute without a call."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import count

from iselwatch_engine.ir import types as ty
from iselwatch_engine.ir.types import Type
from iselwatch_workers.checks.execute.reference.interface import Undefined
from iselwatch_workers.checks.execute.reference.intrinsics import pure_operation
from iselwatch_workers.checks.execute.reference.machine import Machine
from iselwatch_workers.checks.execute.reference.memory import Bytes
from iselwatch_workers.checks.execute.reference.operations import Form
from iselwatch_workers.checks.execute.reference.values import (
    NonZero,
    Open,
    Operation,
    Pointer,
    Value,
    certain,
    ones,
)

BYTES_PER_STEP = 64

# Prototypes have the result first: p is a pointer, i an integer, f a float and v void.
_MATHEMATICS = {
    "ff": "fabs sqrt floor ceil trunc round roundeven rint nearbyint "
    "sin cos tan asin acos atan sinh cosh tanh exp exp2 exp10 log log2 log10",
    "fff": "copysign fmin fmax fmod pow atan2",
    "ffff": "fma",
    "ffi": "ldexp scalbn",
    "if": "lround llround lrint llrint",
}
_PROTOTYPES = {name: prototype for prototype, names in _MATHEMATICS.items() for name in names.split()}
_MATHEMATICAL = re.compile(rf"({'|'.join(_PROTOTYPES)})(?:f|l|f128)?")
_CHECKED = re.compile(r"__(\w+)_chk")  # it takes the object's size too, to abort where this is undefined
_INTRINSICS = {"fmin": "minnum", "fmax": "maxnum", "fmod": "frem", "scalbn": "ldexp"}


def _letter(type_: Type) -> str:
    letters = {ty.PointerType: "p", ty.IntType: "i", ty.FloatType: "f"}
    return "v" if type_ is ty.VOID else letters.get(type(type_), "?")


def _after(machine: Machine, pointer: Value, offset: int) -> Pointer:
    place = machine.locate(pointer, 0)
    return Pointer(place.allocation, place.offset + offset, place.tags)


def _characters(machine: Machine, pointer: Value, length: Value = None) -> Iterator[int]:
    for index in count() if length is None else range(certain(length, "a length that is")):
        machine.steps -= 1
        store, at = machine.access(_after(machine, pointer, index), 1, 1, False)
        yield certain(store.get(at, 1), "a character that is")


def _find(machine: Machine, pointer: Value, wanted: int, length: Value = None) -> int | None:
    return next((at for at, each in enumerate(_characters(machine, pointer, length)) if each == wanted), None)


def _length(machine: Machine, text: Value, most: Value = None) -> Value:
    found = _find(machine, text, 0, most)
    return most if found is None else found


def _search(machine: Machine, text: Value, wanted: Value, length: Value) -> Value:
    found = _find(machine, text, certain(wanted, "a character that is") & 255, length)
    return 0 if found is None else _after(machine, text, found)


def _copy(machine: Machine, target: Value, source: Value, length: Value, may_overlap: bool = False) -> Value:
    if size := certain(length, "a length that is"):
        (store, at), (other, start) = (
            machine.access(target, size, 1, True),
            machine.access(source, size, 1, False),
        )
        if not may_overlap and other is store and abs(start - at) < size:
            raise Undefined("a copy between places that overlap")
        machine.steps -= size // BYTES_PER_STEP
        store.paste(at, other.slice(start, size))
    return target


def _copy_to_end(machine: Machine, target: Value, source: Value, length: Value = None) -> Value:
    """mempcpy, or without a length stpcpy."""
    size = _length(machine, source) if length is None else certain(length, "a length that is")
    _copy(machine, target, source, size + (length is None))
    return _after(machine, target, size) if size else target


def _fill(machine: Machine, target: Value, byte: Value, length: Value) -> Value:
    if size := certain(length, "a length that is"):
        store, at = machine.access(target, size, 1, True)
        machine.steps -= size // BYTES_PER_STEP
        store.paste(at, Bytes(bytes([certain(byte, "a character that is") & 255]) * size, store.order))
    return target


def _comparison(name: str, width: int) -> Operation:
    """Only the sign of the result is defined, and of bcmp's only whether it is zero."""

    def compare(machine: Machine, a: Value, b: Value, length: Value = None) -> Value:
        if length is not None and (size := certain(length, "a length that is")):
            for pointer in (a, b):  # code may read all of both, whatever it finds
                machine.access(pointer, size, 1, False)
        for x, y in zip(_characters(machine, a, length), _characters(machine, b, length), strict=True):
            if x != y and name == "bcmp":
                return NonZero(0, ones(width), False)
            if x != y:
                return (
                    Open(1 << width - 1, ones(width - 1), False)
                    if x < y
                    else NonZero(0, ones(width - 1), False)
                )
            if not x and length is None:
                break
        return 0

    return compare


_ON_MEMORY: dict[tuple[str, str], Operation] = {
    ("strlen", "ip"): _length,
    ("strnlen", "ipi"): _length,
    ("memchr", "ppii"): _search,
    ("memcpy", "pppi"): _copy,
    ("memmove", "pppi"): partial(_copy, may_overlap=True),
    ("mempcpy", "pppi"): _copy_to_end,
    ("stpcpy", "ppp"): _copy_to_end,
    ("strcpy", "ppp"): lambda machine, target, source: _copy(
        machine, target, source, _length(machine, source) + 1
    ),
    ("memset", "ppii"): _fill,
    ("bzero", "vpi"): lambda machine, target, length: _fill(machine, target, 0, length),
}


def routine(name: str, form: Form) -> Operation | None:
    """The function, which also takes the machine, if it is one of these and has its usual prototype."""
    if (checked := _CHECKED.fullmatch(name)) and form.operands:
        plain = routine(checked[1], replace(form, operands=form.operands[:-1]))
        return plain and (lambda machine, *operands: plain(machine, *operands[:-1]))
    types = (form.type, *form.operands)
    prototype = "".join(map(_letter, types))
    if (name, prototype) in (("memcmp", "ippi"), ("bcmp", "ippi"), ("strcmp", "ipp")):
        return _comparison(name, form.width)
    found = _MATHEMATICAL.fullmatch(name)
    if (
        found
        and _PROTOTYPES[found[1]] == prototype
        and len({each for each in types if _letter(each) == "f"}) == 1
    ):
        operation = pure_operation(replace(form, name=_INTRINSICS.get(found[1], found[1])))
        return lambda machine, *operands: operation(*operands)
    return _ON_MEMORY.get((name, prototype))
