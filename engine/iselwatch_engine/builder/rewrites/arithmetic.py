"""Fixed point, carry-less products, and what exists only for some scalars."""

from __future__ import annotations

from collections.abc import Sequence

from iselwatch_engine.builder.rewrites.inserter import Inserter, Rule, element_of, number
from iselwatch_engine.dag.types import next_power_of_two
from iselwatch_engine.ir import types as ty
from iselwatch_engine.ir.intrinsics import called_intrinsic
from iselwatch_engine.ir.values import Value

#: These have two results, and libm has them for neither vectors nor halves.
ONLY_IN_LIBRARY = frozenset({"llvm.frexp", "llvm.modf"})


def _fixed_point(is_signed: bool, is_division: bool, saturates: bool) -> Rule:
    """It is exact in a wider type. As in llc, the result is rounded down."""

    def rule(at: Inserter, operands: Sequence[Value]) -> Value:
        bits, scale = at.bits(at.type), number(operands[2])
        wide = ty.int_type(next_power_of_two(bits + scale + is_signed if is_division else 2 * bits))
        a, b = (at.resize(x, wide, "sext" if is_signed else "zext") for x in operands[:2])
        if not is_division:
            result = at.binary("ashr" if is_signed else "lshr", at.binary("mul", a, b), scale)
        else:
            a = at.binary("shl", a, scale)
            result = at.binary("sdiv" if is_signed else "udiv", a, b)
            if is_signed:
                is_inexact = at.compare("ne", at.binary("mul", result, b), a)
                is_too_high = at.binary("and", is_inexact, at.compare("slt", at.binary("xor", a, b), 0))
                result = at.binary("sub", result, at.resize(is_too_high, wide))
        most = (1 << bits - is_signed) - 1
        if saturates and is_signed:
            result = at.binary("smax", at.binary("smin", result, most), ~most)
        elif saturates:
            result = at.binary("umin", result, most)
        return at.resize(result, element_of(at.type))

    return rule


def _carry_less_product(at: Inserter, operands: Sequence[Value]) -> Value:
    (a, b), product = operands, at.constant(at.type, 0)
    for bit in range(at.bits(at.type)):
        is_set = at.compare("ne", at.binary("and", b, 1 << bit), 0)
        product = at.binary("xor", product, at.select(is_set, at.binary("shl", a, bit), 0))
    return product


def lane_by_lane(at: Inserter, operands: Sequence[Value]) -> Value:
    pairs = zip(*map(at.lanes, operands), strict=True)
    return at.vector([at.binary(at.original.opcode, a, b) for a, b in pairs])


def in_library_types(at: Inserter, operands: Sequence[Value]) -> Value:
    assert isinstance(at.type, ty.StructType)
    name, (value,) = called_intrinsic(at.original).removeprefix("llvm."), operands
    scalars = tuple(map(element_of, at.type.elements))
    if isinstance(value.type, ty.VectorType):
        calls = [at.call(name, ty.struct_type(scalars, False), lane) for lane in at.lanes(value)]
        return at.aggregate([at.vector(lanes) for lanes in zip(*map(at.members, calls), strict=True)])
    singles = ty.struct_type(tuple(ty.FLOAT if each is value.type else each for each in scalars), False)
    results = at.members(at.call(name, singles, at.add("fpext", ty.FLOAT, value)))
    return at.aggregate([at.add("fptrunc", value.type, x) if x.type is ty.FLOAT else x for x in results])


RULES: dict[str, Rule] = {
    f"{sign}{operation}.fix{suffix}": _fixed_point(sign == "s", operation == "div", bool(suffix))
    for sign in "su"
    for operation in ("mul", "div")
    for suffix in ("", ".sat")
}
RULES["clmul"] = _carry_less_product
RULES["convert.to.fp16"] = lambda at, x: at.add("bitcast", at.type, at.add("fptrunc", ty.HALF, *x))
RULES["convert.from.fp16"] = lambda at, x: at.add("fpext", at.type, at.add("bitcast", ty.HALF, *x))
