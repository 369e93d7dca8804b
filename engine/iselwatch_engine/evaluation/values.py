"""What the pure operations compute. A value of any type is the integer of its bits, lane 0 lowest."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from functools import reduce

from iselwatch_engine.dag import floats, isd
from iselwatch_engine.dag.arithmetic import INTEGER_OPERATIONS, clamp, compare_floats, compare_integers
from iselwatch_engine.dag.node import Node
from iselwatch_engine.dag.types import VT, signed

#: Gives that many undefined bits.
Garbage = Callable[[int], int]


class NotEvaluable(Exception):
    """The evaluator does not know what a node computes."""


def _divide(a: float, b: float) -> float:
    return a / b if b else math.copysign(math.inf, b) * a


def _choose(pick: Callable[[float, float], float], nan_wins: bool) -> Callable[[float, float], float]:
    def choose(a: float, b: float) -> float:
        if a != a or b != b:
            return math.nan if nan_wins else a if b != b else b
        return math.copysign(a, pick(math.copysign(1, a), math.copysign(1, b))) if a == b else pick(a, b)

    return choose


def _fused(a: float, b: float, c: float) -> float | Fraction:
    is_finite = math.isfinite(a) and math.isfinite(b) and math.isfinite(c)
    return (is_finite and Fraction(a) * Fraction(b) + Fraction(c)) or a * b + c


_FLOAT_OPERATIONS: dict[str, Callable[..., float | Fraction]] = {
    isd.FADD: lambda a, b: a + b,
    isd.FSUB: lambda a, b: a - b,
    isd.FMUL: lambda a, b: a * b,
    isd.FDIV: _divide,
    isd.FMA: _fused,
    isd.FSQRT: lambda a: math.sqrt(a) if a >= 0 else math.nan,
    isd.FMINNUM: _choose(min, nan_wins=False),
    isd.FMAXNUM: _choose(max, nan_wins=False),
    isd.FMINIMUM: _choose(min, nan_wins=True),
    isd.FMAXIMUM: _choose(max, nan_wins=True),
    isd.FP_EXTEND: lambda a: a,
    isd.FP_ROUND: lambda a: a,
}


def lanes_of(value: int, vt: VT) -> list[int]:
    return [value >> index * vt.element.bits & vt.mask for index in range(vt.lanes)]


def pack(lanes: Iterable[int], vt: VT) -> int:
    return sum((lane & vt.mask) << index * vt.element.bits for index, lane in enumerate(lanes))


def extend(value: int, bits: int, extension: str, wide: int, garbage: Garbage) -> int:
    value &= (1 << bits) - 1
    if extension == isd.SIGN_EXTEND:
        return signed(value, bits) & (1 << wide) - 1
    return value if extension == isd.ZERO_EXTEND else value | garbage(max(0, wide - bits)) << bits


def scalar(op: str, vt: VT, source: VT, values: Sequence[int], attr: object, garbage: Garbage) -> int:
    """One lane of a lanewise operation. `source` is the type of a lane of its first operand."""
    a = values[0]
    if op in INTEGER_OPERATIONS:
        result = INTEGER_OPERATIONS[op](vt.bits, *values)
        return garbage(vt.bits) if result is None else result & vt.mask
    if op in isd.EXTENSIONS:
        return extend(a, source.bits, op, vt.bits, garbage)
    if op in (isd.TRUNCATE, isd.FREEZE):
        return a & vt.mask
    if op == isd.SIGN_EXTEND_INREG and isinstance(attr, VT):
        return extend(a, attr.bits, isd.SIGN_EXTEND, vt.bits, garbage)
    if op == isd.VSELECT:
        return a & values[1] | ~a & values[2]
    if op == isd.SETCC and source.is_integer:
        return compare_integers(str(attr), source.bits, *values)
    if op in (isd.SINT_TO_FP, isd.UINT_TO_FP):
        return floats.to_bits(signed(a, source.bits) if op == isd.SINT_TO_FP else a, vt)
    if op in (isd.FNEG, isd.FABS, isd.FCOPYSIGN):
        sign = {isd.FNEG: ~a, isd.FABS: 0, isd.FCOPYSIGN: values[-1]}[op] & 1 << vt.bits - 1
        return a & vt.mask >> 1 | sign
    if not floats.fits_double(source):
        raise NotEvaluable(f"{op} on {source}")
    numbers = [floats.from_bits(value, source) for value in values]
    if op == isd.SETCC:
        return compare_floats(str(attr), *numbers)
    if op in _FLOAT_OPERATIONS:
        return floats.to_bits(_FLOAT_OPERATIONS[op](*numbers), vt)
    if op not in (isd.FP_TO_SINT, isd.FP_TO_UINT, isd.FP_TO_SINT_SAT, isd.FP_TO_UINT_SAT):
        raise NotEvaluable(op)
    number = numbers[0]
    whole = (
        int(number)
        if math.isfinite(number)
        else 0
        if number != number
        else int(math.copysign(2, number)) << vt.bits
    )
    fitted = clamp(whole, vt.bits, "sint" in op)
    return (
        fitted & vt.mask if op.endswith("sat") or (fitted == whole and number == number) else garbage(vt.bits)
    )


def compute(node: Node, values: Sequence[int], garbage: Garbage) -> list[int]:
    """The results of a node that has no chain."""
    op, vt = node.op, node.vt
    columns = [lanes_of(value, operand.vt) for value, operand in zip(values, node.ops, strict=True)]
    if op in isd.LANEWISE:
        source = node.ops[0].vt.element
        lanes = [
            scalar(op, vt.element, source, each, node.attr, garbage) for each in zip(*columns, strict=True)
        ]
        return [pack([-lane for lane in lanes] if op == isd.SETCC and vt.is_vector else lanes, vt)]
    if op in isd.OVERFLOW_ARITHMETIC:
        return _with_overflow(node, columns)
    if op in isd.REDUCTIONS:
        element = node.ops[-1].vt.element
        everything = [lane for column in columns for lane in column]
        total = reduce(
            lambda a, b: scalar(isd.REDUCTIONS[op], element, element, (a, b), None, garbage), everything
        )
        return [extend(total, element.bits, isd.ANY_EXTEND, vt.bits, garbage)]
    if op == isd.SELECT:
        return [values[2 - values[0]] if values[0] <= 1 else garbage(vt.bits)]
    if op in (isd.BITCAST, isd.ASSERT_SEXT, isd.ASSERT_ZEXT):
        return [values[0]]
    if op == isd.BUILD_PAIR:
        return [values[0] | values[1] << vt.bits // 2]
    if op == isd.EXTRACT_ELEMENT:
        return [values[0] >> node.attr * vt.bits & vt.mask]
    if op == isd.EXTRACT_VECTOR_ELT:
        if values[1] >= len(columns[0]):
            return [garbage(vt.bits)]
        return [extend(columns[0][values[1]], node.ops[0].vt.element.bits, isd.ANY_EXTEND, vt.bits, garbage)]
    lanes = _moved_lanes(node, values, [lane for column in columns for lane in column], garbage)
    return [pack([*lanes, *(garbage(vt.element.bits) for _ in range(vt.lanes - len(lanes)))], vt)]


def _with_overflow(node: Node, columns: list[list[int]]) -> list[int]:
    vt, flag = node.vts
    bits, is_signed = vt.element.bits, node.op.startswith("s")
    pairs = zip(*([signed(x, bits) if is_signed else x for x in column] for column in columns), strict=True)
    exact = [INTEGER_OPERATIONS[node.op[1:-1]](bits, a, b) or 0 for a, b in pairs]
    overflowed = [clamp(value, bits, is_signed) != value for value in exact]
    return [pack(exact, vt), pack([-each if flag.is_vector else each for each in overflowed], flag)]


def _moved_lanes(node: Node, values: Sequence[int], lanes: list[int], garbage: Garbage) -> list[int]:
    """The first lanes of the result, given all the operands' lanes in a row. Any others are undefined."""
    op, count = node.op, node.vt.lanes
    if op in (isd.BUILD_VECTOR, isd.CONCAT_VECTORS, isd.PAD_VECTOR, isd.SCALAR_TO_VECTOR):
        return lanes
    if op == isd.SPLAT_VECTOR:
        return lanes * count
    if op == isd.EXTRACT_SUBVECTOR:
        return lanes[values[1] : values[1] + count]
    if op == isd.VECTOR_SHUFFLE:
        return [lanes[index] if index >= 0 else garbage(node.vt.element.bits) for index in node.attr]
    if op == isd.INSERT_VECTOR_ELT:
        return [values[1] if i == values[2] else lanes[i] for i in range(count)] if values[2] < count else []
    raise NotEvaluable(op)
