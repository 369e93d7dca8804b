"""The `llvm.vp` intrinsics. Each ends in a mask and a length; lanes outside either are poison."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from iselwatch_engine.builder.rewrites.inserter import Inserter, Rule, element_of, word
from iselwatch_engine.builder.rewrites.lanes import first_active
from iselwatch_engine.ir import types as ty
from iselwatch_engine.ir.syntax import CASTS
from iselwatch_engine.ir.values import ConstantInt, Undef, Value

_DIVISIONS = {"sdiv", "udiv", "srem", "urem"}
_INSTRUCTIONS = CASTS | _DIVISIONS | {"add", "sub", "mul", "and", "or", "xor", "shl", "lshr", "ashr"}
_INSTRUCTIONS |= {"fadd", "fsub", "fmul", "fdiv", "frem", "fneg"}
_FOLDED_BY = {"fmin": "minnum", "fmax": "maxnum", "fminimum": "minimum", "fmaximum": "maximum"}


def rule(name: str) -> Rule | None:
    if name.startswith("llvm.vp.reduce."):
        return partial(_reduce, name.removeprefix("llvm.vp.reduce."))
    return partial(_lanewise, name.removeprefix("llvm.vp.")) if name.startswith("llvm.vp.") else None


def _active(at: Inserter, mask: Value, length: Value) -> Value:
    return at.binary("and", mask, at.call("get.active.lane.mask", mask.type, at.constant(ty.I32, 0), length))


def _lanewise(name: str, at: Inserter, operands: Sequence[Value]) -> Value:
    values = list(operands[:-2])
    if name in ("icmp", "fcmp"):
        return at.compare(word(values[2]), values[0], values[1])
    if name == "roundtozero":
        return at.call("trunc", at.type, *values)
    if name in _DIVISIONS:
        values[1] = at.select(_active(at, *operands[-2:]), values[1], 1)
    return (at.add if name in _INSTRUCTIONS else at.call)(name, at.type, *values)


def _reduce(name: str, at: Inserter, operands: Sequence[Value]) -> Value:
    result, vector, mask, length = operands
    for lane, on in zip(at.lanes(vector), at.lanes(_active(at, mask, length)), strict=True):
        result = at.select(on, at.binary(_FOLDED_BY.get(name, name), result, lane), result)
    return result


def _addresses(at: Inserter, operands: Sequence[Value]) -> Value:
    """A pointer or a vector of them; or, with a stride, the address of each lane."""
    pointer, *stride, mask, _ = operands
    if not stride:
        return pointer
    steps = at.steps(ty.I64, mask)
    offsets = at.binary("mul", steps, at.splat(at.resize(stride[0], ty.I64, "sext"), mask))
    return at.add(
        "getelementptr", ty.shaped_like(mask.type, pointer.type), pointer, offsets, element_type=ty.I8
    )


def _load(at: Inserter, operands: Sequence[Value]) -> Value:
    addresses, active = _addresses(at, operands), _active(at, *operands[-2:])
    return at.call("masked.load", at.type, addresses, active, Undef(at.type), align=at.alignment(0))


def _store(at: Inserter, operands: Sequence[Value]) -> None:
    addresses, active = _addresses(at, operands[1:]), _active(at, *operands[-2:])
    at.call("masked.store", ty.VOID, operands[0], addresses, active, align=at.alignment(1))


def _reverse(at: Inserter, operands: Sequence[Value]) -> Value:
    vector, _, length = operands
    last = at.types[at.type].lanes - 1
    positions = (at.binary("umin", at.binary("sub", length, index + 1), last) for index in range(last + 1))
    return at.vector([at.lane(vector, position) for position in positions])


def _splice(at: Inserter, operands: Sequence[Value]) -> Value:
    first, second, offset, _, length, _ = operands
    assert isinstance(offset, ConstantInt)
    start, last = (
        at.binary("add", length, offset) if offset.signed < 0 else offset,
        at.types[at.type].lanes - 1,
    )
    lanes = []
    for index in range(last + 1):
        position = at.binary("add", start, index)
        choices = ((first, position), (second, at.binary("sub", position, length)))
        a, b = (at.lane(vector, at.binary("umin", place, last)) for vector, place in choices)
        lanes.append(at.select(at.compare("ult", position, length), a, b))
    return at.vector(lanes)


def _first_set(at: Inserter, operands: Sequence[Value]) -> Value:
    vector, _, mask, length = operands
    is_set = _active(at, at.binary("and", at.compare("ne", vector, 0), mask), length)
    return at.binary("umin", first_active(at, is_set), at.resize(length, element_of(at.type)))


RULES: dict[str, Rule] = {
    **dict.fromkeys(("vp.load", "vp.gather", "experimental.vp.strided.load"), _load),
    **dict.fromkeys(("vp.store", "vp.scatter", "experimental.vp.strided.store"), _store),
    "vp.select": lambda at, x: at.select(x[0], x[1], x[2]),
    "vp.merge": lambda at, x: at.select(_active(at, x[0], x[3]), x[1], x[2]),
    "vp.cttz.elts": _first_set,
    "experimental.vp.reverse": _reverse,
    "experimental.vp.splice": _splice,
}
