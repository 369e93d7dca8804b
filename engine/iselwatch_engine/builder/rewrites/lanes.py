"""Intrinsics whose lanes move by a mask, or by an amount that is known only at run time."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate

from iselwatch_engine.builder.rewrites.inserter import Inserter, Rule, element_of, number
from iselwatch_engine.errors import Unsupported
from iselwatch_engine.ir import types as ty
from iselwatch_engine.ir.values import Undef, Value

_INDEX = ty.I64


def _ranks(at: Inserter, mask: Value) -> list[Value]:
    """For each lane, how many before it are on."""
    counts = [at.resize(on, _INDEX) for on in at.lanes(mask)[:-1]]
    return list(accumulate(counts, lambda a, b: at.binary("add", a, b), initial=at.constant(_INDEX, 0)))


def _packed_addresses(at: Inserter, pointer: Value, mask: Value, data: ty.Type) -> Value:
    element = element_of(data)
    return at.vector(
        [at.add("getelementptr", pointer.type, pointer, x, element_type=element) for x in _ranks(at, mask)]
    )


def _expanding_load(at: Inserter, operands: Sequence[Value]) -> Value:
    pointer, mask, otherwise = operands
    addresses = _packed_addresses(at, pointer, mask, at.type)
    return at.call("masked.gather", at.type, addresses, mask, otherwise, align=at.alignment(0))


def _compressing_store(at: Inserter, operands: Sequence[Value]) -> None:
    value, pointer, mask = operands
    addresses = _packed_addresses(at, pointer, mask, value.type)
    at.call("masked.scatter", ty.VOID, value, addresses, mask, align=at.alignment(1))


def _as_bytes(at: Inserter, value: Value) -> Value:
    bits = at.types[value.type].bits
    whole = at.resize(at.add("bitcast", ty.int_type(bits), value), ty.int_type(-(-bits // 8) * 8))
    return at.add("bitcast", ty.vector_type(-(-bits // 8), ty.I8, False), whole)


def packed_access(at: Inserter, operands: Sequence[Value]) -> Value | None:
    """A masked access to lanes that share bytes. It touches the bytes that hold a lane that is on."""
    is_load = at.type is not ty.VOID
    pointer, mask, value = operands if is_load else (*operands[1:], operands[0])
    bits = _as_bytes(at, at.resize(mask, element_of(value.type), "sext"))
    touched = at.compare("ne", bits, 0)
    old = at.call("masked.load", bits.type, pointer, touched, at.constant(bits.type, 0))
    whole = at.add("bitcast", ty.int_type(at.types[old.type].bits), old)
    lanes = at.add("bitcast", value.type, at.resize(whole, ty.int_type(at.types[value.type].bits)))
    if is_load:
        return at.select(mask, lanes, value)
    at.call("masked.store", ty.VOID, _as_bytes(at, at.select(mask, value, lanes)), pointer, touched)
    return None


def _compress(at: Inserter, operands: Sequence[Value]) -> Value:
    value, mask, result = operands
    for lane, on, rank in zip(at.lanes(value), at.lanes(mask), _ranks(at, mask), strict=True):
        result = at.add("insertelement", at.type, result, at.select(on, lane, at.lane(result, rank)), rank)
    return result


def first_active(at: Inserter, mask: Value) -> Value:
    """The index of the first lane that is on, or the number of lanes."""
    bits = at.add("bitcast", ty.int_type(at.types[mask.type].lanes), mask)
    return at.resize(at.call("cttz", bits.type, bits, at.constant(ty.I1, 0)), at.type)


def _last_active(at: Inserter, operands: Sequence[Value]) -> Value:
    value, mask, result = operands
    for lane, on in zip(at.lanes(value), at.lanes(mask), strict=True):
        result = at.select(on, lane, result)
    return result


def _match(at: Inserter, operands: Sequence[Value]) -> Value:
    value, needles, mask = operands
    found = at.constant(at.type, 0)
    for needle in at.lanes(needles):
        found = at.binary("or", found, at.compare("eq", value, at.splat(needle, value)))
    return at.binary("and", found, mask)


def _histogram(operation: str) -> Rule:
    """Lane by lane, since addresses may repeat."""

    def rule(at: Inserter, operands: Sequence[Value]) -> None:
        addresses, amount, mask = operands
        step = at.vector([amount])
        for address, on in zip(at.lanes(addresses), at.lanes(mask), strict=True):
            access = at.vector([address]), at.vector([on])
            old = at.call("masked.gather", step.type, *access, Undef(step.type))
            new = (
                at.binary("add", old, step)
                if operation == "add"
                else at.call(operation, step.type, old, step)
            )
            at.call("masked.scatter", ty.VOID, new, *access)

    return rule


def _partial_reduction(opcode: str) -> Rule:
    def rule(at: Inserter, operands: Sequence[Value]) -> Value:
        total, wide = operands
        for start in range(0, at.types[wide.type].lanes, at.types[at.type].lanes):
            total = at.binary(
                opcode, total, at.call("vector.extract", at.type, wide, at.constant(_INDEX, start))
            )
        return total

    return rule


def _interleave(at: Inserter, operands: Sequence[Value]) -> Value:
    return at.vector([lane for row in zip(*map(at.lanes, operands), strict=True) for lane in row])


def _deinterleave(at: Inserter, operands: Sequence[Value]) -> Value:
    assert isinstance(at.type, ty.StructType)
    lanes, factor = at.lanes(operands[0]), len(at.type.elements)
    return at.aggregate([at.vector(lanes[start::factor]) for start in range(factor)])


def _vector_length(at: Inserter, operands: Sequence[Value]) -> Value:
    if number(operands[2]):
        raise Unsupported("scalable vectors")
    count = at.resize(operands[0], ty.int_type(max(at.bits(operands[0].type), 32)))
    return at.resize(at.binary("umin", count, number(operands[1])), at.type)


def _dependence_mask(is_read_after_write: bool) -> Rule:
    """The lanes that can go together although one pointer is a little ahead of the other."""

    def rule(at: Inserter, operands: Sequence[Value]) -> Value:
        first, second = (at.add("ptrtoint", _INDEX, each) for each in operands[:2])
        distance = at.binary("sub", second, first)
        if is_read_after_write:
            distance = at.call("abs", _INDEX, distance, at.constant(ty.I1, 0))
        lanes = at.binary("sdiv", distance, number(operands[2]))
        limit = at.select(at.compare("sgt", lanes, 0), lanes, -1)
        return at.call("get.active.lane.mask", ty.shaped_like(at.type, ty.I1), at.constant(_INDEX, 0), limit)

    return rule


RULES: dict[str, Rule] = {
    "masked.expandload": _expanding_load,
    "masked.compressstore": _compressing_store,
    "experimental.vector.compress": _compress,
    "experimental.cttz.elts": lambda at, operands: first_active(at, at.compare("ne", operands[0], 0)),
    "experimental.vector.extract.last.active": _last_active,
    "experimental.vector.match": _match,
    "experimental.get.vector.length": _vector_length,
    "loop.dependence.war.mask": _dependence_mask(False),
    "loop.dependence.raw.mask": _dependence_mask(True),
    **{
        f"experimental.vector.histogram.{each}": _histogram(each)
        for each in ("add", "uadd.sat", "umax", "umin")
    },
    **{f"vector.partial.reduce.{each}": _partial_reduction(each) for each in ("add", "fadd")},
    **{f"vector.interleave{factor}": _interleave for factor in range(3, 9)},
    **{f"vector.deinterleave{factor}": _deinterleave for factor in range(3, 9)},
}
