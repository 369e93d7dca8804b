"""Floating-point operations and conversions from other operations."""

from __future__ import annotations

import math

from iselwatch_engine.dag import condcodes as cc
from iselwatch_engine.dag import floats, isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Node
from iselwatch_engine.dag.types import VT, bf16, f32, f80, i32, i128, integer
from iselwatch_engine.legalize import Handler
from iselwatch_engine.legalize.integers import has
from iselwatch_engine.legalize.libcalls import WIDEST_LIBRARY_INTEGER


def convert(dag: DAG, value: Node, element: VT) -> Node:
    if value.vt.element is element:
        return value
    op = isd.FP_EXTEND if element.bits > value.vt.element.bits else isd.FP_ROUND
    return dag.node(op, value.vt.with_element(element), value)


def in_wider_float(dag: DAG, node: Node, wide: VT) -> Node:
    """`node` with `wide` in place of its narrower floats, and rounded back."""
    ops = [convert(dag, x, wide) if x.vt.is_float else x for x in node.ops]
    if node.op == isd.SETCC:
        return dag.setcc(ops[0], ops[1], node.attr, node.vt)
    if not node.vt.is_float:
        return dag.node(node.op, node.vt, *ops)
    return convert(dag, dag.node(node.op, node.vt.with_element(wide), *ops), node.vt.element)


def _bits(dag: DAG, value: Node) -> Node:
    return dag.bitcast(value, value.vt.as_integer())


def _sign_operation(dag: DAG, node: Node) -> Node:
    bits, magnitude = _bits(dag, node.ops[0]), node.vt.mask >> 1
    if node.op == isd.FNEG:
        return dag.bitcast(dag.binary(isd.XOR, bits, ~magnitude), node.vt)
    bits = dag.binary(isd.AND, bits, magnitude)
    if node.op == isd.FCOPYSIGN:
        bits = dag.binary(isd.OR, bits, dag.binary(isd.AND, _bits(dag, node.ops[1]), ~magnitude))
    return dag.bitcast(bits, node.vt)


def _minimum_maximum(dag: DAG, node: Node) -> Node:
    """A NaN wins, and -0 is less than +0."""
    (a, b), is_minimum = node.ops, node.op == isd.FMINIMUM
    ordered = dag.select(dag.setcc(a, b, cc.OLT if is_minimum else cc.OGT), a, b)
    # Equal numbers differ at most in the sign of zero.
    tie = dag.bitcast(dag.binary(isd.OR if is_minimum else isd.AND, _bits(dag, a), _bits(dag, b)), node.vt)
    result = dag.select(dag.setcc(a, b, cc.OEQ), tie, ordered)
    return dag.select(dag.setcc(a, b, cc.UNORDERED), dag.constant_fp(math.nan, node.vt), result)


def _to_unsigned(dag: DAG, node: Node) -> Node | None:
    value, vt = node.ops[0], node.vt
    if not has(dag, isd.FP_TO_SINT, vt) or not _is_hard(dag, value.vt):
        return None
    top = 1 << vt.element.bits - 1
    limit = dag.constant_fp(top, value.vt)
    # One conversion, of a value in range, so that no exception is raised without cause.
    is_large = dag.setcc(value, limit, cc.OGE)
    reduced = dag.binary(isd.FSUB, value, dag.select(is_large, limit, dag.constant_fp(0, value.vt)))
    top_bit = dag.select(is_large, dag.constant(top, vt), dag.constant(0, vt))
    return dag.binary(isd.XOR, dag.node(isd.FP_TO_SINT, vt, reduced), top_bit)


def _from_unsigned(dag: DAG, node: Node) -> Node | None:
    value, vt = node.ops[0], node.vt
    bits = value.vt.element.bits
    wide = value.vt.with_element(integer(2 * bits))
    if not _is_hard(dag, vt):
        return None
    if has(dag, isd.SINT_TO_FP, wide):
        return dag.node(isd.SINT_TO_FP, vt, dag.resize(value, wide, isd.ZERO_EXTEND))
    if not has(dag, isd.SINT_TO_FP, value.vt) or floats.PRECISION[vt.element] > bits - 3:
        return None
    # Halve it, keeping the lost bit so that it still rounds the right way, and double the result.
    halved = dag.binary(isd.OR, dag.binary(isd.SRL, value, 1), dag.binary(isd.AND, value, 1))
    is_large = dag.setcc(value, 0, cc.LT)
    result = dag.node(isd.SINT_TO_FP, vt, dag.select(is_large, halved, value))
    return dag.select(is_large, dag.binary(isd.FADD, result, result), result)


def _point(vt: VT) -> int:
    """How many bits lie below the exponent. Only f80 stores the leading one."""
    return floats.PRECISION[vt] - (vt is not f80)


def _is_beyond_library(vt: VT) -> bool:
    return not vt.is_vector and vt.bits > WIDEST_LIBRARY_INTEGER


def _from_integer(dag: DAG, node: Node) -> Node | None:
    """A very wide integer is cut down to its top bits, converted, and scaled back up."""
    value, vt = node.ops[0], node.vt
    if not _is_beyond_library(value.vt):
        return _from_unsigned(dag, node) if node.op == isd.UINT_TO_FP else None
    if node.op == isd.SINT_TO_FP:
        magnitude = dag.node(isd.UINT_TO_FP, vt, dag.node(isd.ABS, value.vt, value))
        return dag.select(dag.setcc(value, 0, cc.LT), dag.node(isd.FNEG, vt, magnitude), magnitude)
    zeros = dag.resize(dag.node(isd.CTLZ, value.vt, value), i32)
    excess = dag.binary(isd.USUBSAT, dag.constant(value.vt.bits - WIDEST_LIBRARY_INTEGER, i32), zeros)
    shift = dag.resize(excess, value.vt, isd.ZERO_EXTEND)
    top = dag.binary(isd.SRL, value, shift)
    # One low bit stands for all that were lost, so that it still rounds the right way.
    lost = dag.setcc(dag.binary(isd.SHL, top, shift), value, cc.NE)
    top = dag.binary(isd.OR, dag.resize(top, i128), dag.resize(lost, i128, isd.ZERO_EXTEND))
    if vt.bits <= 32:  # what did not fit in 128 bits is beyond these types
        return dag.select(
            dag.setcc(excess, 0, cc.EQ), dag.node(isd.UINT_TO_FP, vt, top), dag.constant_fp(math.inf, vt)
        )
    point = _point(vt)
    bias = vt.mask >> point + 2
    exponent = dag.offset(dag.binary(isd.UMIN, excess, bias + 1), bias)
    scale = dag.binary(isd.SHL, dag.resize(exponent, vt.as_integer(), isd.ZERO_EXTEND), point)
    if vt is f80:
        scale = dag.binary(isd.OR, scale, 1 << 63)
    return dag.binary(isd.FMUL, dag.node(isd.UINT_TO_FP, vt, top), dag.bitcast(scale, vt))


def _to_integer(dag: DAG, node: Node) -> Node | None:
    """A very wide integer is the significand, shifted by the exponent."""
    value, vt = node.ops[0], node.vt
    if not _is_beyond_library(vt):
        return _to_unsigned(dag, node) if node.op == isd.FP_TO_UINT else None
    bits, point = _bits(dag, value), floats.PRECISION[value.vt] - 1
    field = value.vt.mask >> _point(value.vt) + 1
    significand = dag.resize(
        dag.binary(isd.OR, dag.binary(isd.AND, bits, (1 << point) - 1), 1 << point), vt, isd.ZERO_EXTEND
    )
    exponent = dag.resize(
        dag.binary(isd.AND, dag.binary(isd.SRL, bits, _point(value.vt)), field), i32, isd.ZERO_EXTEND
    )
    whole = dag.constant((field >> 1) + point, i32)  # the exponent at which the significand is the integer
    left = dag.binary(isd.USUBSAT, exponent, whole)
    right = dag.binary(isd.UMIN, dag.binary(isd.USUBSAT, whole, exponent), point + 1)
    for op, amount in ((isd.SRL, right), (isd.SHL, left)):
        significand = dag.binary(op, significand, dag.resize(amount, vt, isd.ZERO_EXTEND))
    return dag.select(dag.setcc(bits, 0, cc.LT), dag.negate(significand), significand)


def _is_hard(dag: DAG, vt: VT) -> bool:
    return dag.target.is_legal(isd.FADD, vt)


def _saturating(dag: DAG, node: Node) -> Node:
    value, vt = node.ops[0], node.vt
    if value.vt.element.bits < 32:
        value = convert(dag, value, f32)
    is_signed = node.op == isd.FP_TO_SINT_SAT
    most = vt.mask >> is_signed
    least = ~most if is_signed else 0
    # Both bounds are zero or a power of two, so they are exact, or else infinite.
    result = dag.node(isd.FP_TO_SINT if is_signed else isd.FP_TO_UINT, vt, value)
    for bound, code, limit in ((least, cc.OLE, least), (most + 1, cc.OGE, most)):
        beyond = dag.setcc(value, dag.constant_fp(bound, value.vt), code)
        result = dag.select(beyond, dag.constant(limit, vt), result)
    return dag.select(dag.setcc(value, value, cc.UNORDERED), dag.constant(0, vt), result)


def _extend(dag: DAG, node: Node) -> Node | None:
    source = node.ops[0]
    if source.vt.element.bits >= 32:
        return None
    if node.vt.element is not f32:
        return convert(dag, convert(dag, source, f32), node.vt.element)
    if source.vt.element is not bf16:
        return None
    return dag.bitcast(
        dag.binary(isd.SHL, dag.resize(_bits(dag, source), node.vt.with_element(i32)), 16), node.vt
    )


EXPANSIONS: dict[str, Handler] = {
    **dict.fromkeys((isd.FNEG, isd.FABS, isd.FCOPYSIGN), _sign_operation),
    **dict.fromkeys((isd.FMINIMUM, isd.FMAXIMUM), _minimum_maximum),
    **dict.fromkeys((isd.FP_TO_SINT_SAT, isd.FP_TO_UINT_SAT), _saturating),
    **dict.fromkeys((isd.FP_TO_SINT, isd.FP_TO_UINT), _to_integer),
    **dict.fromkeys((isd.SINT_TO_FP, isd.UINT_TO_FP), _from_integer),
    isd.FP_EXTEND: _extend,
}
