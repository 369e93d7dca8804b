"""Operations on 16-bit floats that would be rounded twice if they were just done in a wider type.

The wider result is rounded to odd: its last bit is set if any was lost, and so it is never a false tie.
"""

from __future__ import annotations

from iselwatch_engine.dag import condcodes as cc
from iselwatch_engine.dag import floats, isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Node
from iselwatch_engine.dag.types import bf16, f32, f64

_SINGLE = floats.PRECISION[f32]


def rounded_once(dag: DAG, node: Node) -> Node | None:
    """None if single precision is enough. An integer that is inexact there is infinite as a half."""
    if node.op == isd.FMA and node.vt.element.bits == 16:
        return _fused(dag, node)
    is_from_integer = node.op in (isd.SINT_TO_FP, isd.UINT_TO_FP) and node.vt.element is bf16
    return _from_integer(dag, node) if is_from_integer and node.ops[0].vt.element.bits > _SINGLE else None


def _fused(dag: DAG, node: Node) -> Node:
    wide = node.vt.with_element(f64)
    a, b, addend = (dag.node(isd.FP_EXTEND, wide, x) for x in node.ops)
    product = dag.binary(isd.FMUL, a, b)  # exact
    total = dag.binary(isd.FADD, product, addend)
    # Knuth's two-sum gives what the addition lost.
    part = dag.binary(isd.FSUB, total, product)
    lost = dag.binary(
        isd.FADD,
        dag.binary(isd.FSUB, product, dag.binary(isd.FSUB, total, part)),
        dag.binary(isd.FSUB, addend, part),
    )
    bits, lost_bits = (dag.bitcast(x, wide.as_integer()) for x in (total, lost))
    was_rounded_away = dag.binary(isd.SRL, dag.binary(isd.XOR, bits, lost_bits), 63)
    odd = dag.binary(isd.OR, dag.binary(isd.SUB, bits, was_rounded_away), 1)
    is_inexact = dag.setcc(lost, dag.constant_fp(0, wide), cc.ONE)
    return dag.node(isd.FP_ROUND, node.vt, dag.select(is_inexact, dag.bitcast(odd, wide), total))


def _from_integer(dag: DAG, node: Node) -> Node:
    value, single = node.ops[0], node.vt.with_element(f32)
    vt, is_signed = value.vt, node.op == isd.SINT_TO_FP
    magnitude = dag.node(isd.ABS, vt, value) if is_signed else value
    zeros = dag.node(isd.CTLZ, vt, dag.binary(isd.OR, magnitude, 1))
    low = dag.binary(isd.SRL, dag.constant(vt.mask >> _SINGLE, vt), zeros)
    sticky = dag.binary(isd.ADD, dag.binary(isd.AND, magnitude, low), low)
    odd = dag.binary(isd.AND, dag.binary(isd.OR, magnitude, sticky), dag.binary(isd.XOR, low, -1))
    exact = dag.node(isd.UINT_TO_FP, single, odd)
    if is_signed:
        exact = dag.select(dag.setcc(value, 0, cc.LT), dag.node(isd.FNEG, single, exact), exact)
    return dag.node(isd.FP_ROUND, node.vt, exact)
