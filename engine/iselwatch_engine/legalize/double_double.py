"""`ppc_fp128`: the sum of two doubles, the larger first. Only PowerPC's library has arithmetic for it."""

from __future__ import annotations

from iselwatch_engine.dag import condcodes as cc
from iselwatch_engine.dag import isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Node
from iselwatch_engine.dag.parts import join_words, split_words
from iselwatch_engine.dag.types import f64, i32, i64, i128, integer, next_power_of_two, ppcf128
from iselwatch_engine.errors import Unsupported
from iselwatch_engine.legalize.floating import convert

_BOTH_SIGNS = 1 << 127 | 1 << 63


def expand_double_double(dag: DAG, node: Node) -> Node:
    op, source = node.op, node.ops[0]
    if op in (isd.FNEG, isd.FABS, isd.FCOPYSIGN):
        return _sign_operation(dag, node)
    if op == isd.SETCC:
        (a, a_rest), (b, b_rest) = (split_words(dag, each, f64, 2) for each in node.ops)
        by_rest, by_head = (dag.setcc(x, y, node.attr, node.vt) for x, y in ((a_rest, b_rest), (a, b)))
        return dag.select(dag.setcc(a, b, cc.OEQ), by_rest, by_head)
    if op == isd.FP_ROUND and node.vt.bits <= 64:
        return convert(dag, split_words(dag, source, f64, 2)[0], node.vt)
    if op in (isd.FP_TO_SINT, isd.FP_TO_UINT):
        return _to_integer(dag, node)
    if op == isd.FP_EXTEND and source.vt.bits <= 64:
        head = convert(dag, source, f64)
    elif op in (isd.SINT_TO_FP, isd.UINT_TO_FP) and source.vt.bits <= i32.bits:
        head = dag.node(op, f64, source)
    else:
        raise Unsupported(f"{op} on {ppcf128}")
    return join_words(dag, [head, dag.constant_fp(0, f64)], ppcf128)


def _sign_operation(dag: DAG, node: Node) -> Node:
    bits = [dag.bits_of(each) for each in node.ops]
    change = dag.constant(_BOTH_SIGNS, i128)
    if node.op != isd.FNEG:
        signs = bits[0] if node.op == isd.FABS else dag.binary(isd.XOR, *bits)
        change = dag.select(dag.setcc(dag.resize(signs, i64), 0, cc.LT), change, dag.constant(0, i128))
    return dag.bitcast(dag.binary(isd.XOR, bits[0], change), ppcf128)


def _to_integer(dag: DAG, node: Node) -> Node:
    """The first double may lie just outside the result's range, and the second take a fraction off it."""
    head, rest = split_words(dag, node.ops[0], f64, 2)
    zero, wide = dag.constant_fp(0, f64), integer(max(64, 2 * next_power_of_two(node.vt.bits)))
    first, second = (dag.node(isd.FP_TO_SINT, wide, each) for each in (head, rest))
    whole, whole_rest = (dag.node(isd.SINT_TO_FP, f64, each) for each in (first, second))
    total = dag.binary(isd.ADD, first, second)
    for sign, against, step in ((cc.OGT, cc.OLT, -1), (cc.OLT, cc.OGT, 1)):
        is_short = dag.binary(isd.AND, dag.setcc(head, zero, sign), dag.setcc(rest, whole_rest, against))
        is_short = dag.binary(isd.AND, is_short, dag.setcc(head, whole, cc.OEQ))
        total = dag.select(is_short, dag.offset(total, step), total)
    return dag.resize(total, node.vt)
