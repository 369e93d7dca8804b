"""Comparisons and selects."""

from __future__ import annotations

from iselwatch_engine.dag import condcodes as cc
from iselwatch_engine.dag import isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.known_bits import possible_ones
from iselwatch_engine.dag.node import Node
from iselwatch_engine.dag.types import i1, is_power_of_two
from iselwatch_engine.target.lowering import Rewrite

#: Comparisons with 1 or -1 that are comparisons with zero, which most machines do for less.
_WITH_ZERO = {
    (cc.GT, -1): cc.GE, (cc.LE, -1): cc.LT, (cc.LT, 1): cc.LE, (cc.GE, 1): cc.GT,
    (cc.ULT, 1): cc.EQ, (cc.UGE, 1): cc.NE, (cc.UGT, 0): cc.NE, (cc.ULE, 0): cc.EQ,
}  # fmt: skip


def _setcc(dag: DAG, node: Node) -> Node | None:
    (a, b), code = node.ops, node.attr
    if b.op != isd.CONSTANT:
        return None
    if b.attr > 1 and b.attr != b.vt.mask:
        return None
    if simpler := _WITH_ZERO.get((code, b.signed)):
        return dag.setcc(a, 0, simpler, node.vt) if a.vt is not i1 else None
    if code != cc.EQ and code != cc.NE:
        return None
    if b.attr == 0 and a.op in (isd.XOR, isd.SUB) and dag.has_one_use(a) and a.ops[1].op != isd.CONSTANT:
        return dag.setcc(a.ops[0], a.ops[1], code, node.vt)
    is_boolean = a.vt is i1 or (a.op in (isd.ZERO_EXTEND, isd.SETCC) and possible_ones(dag, a) == 1)
    if is_boolean and b.attr <= 1:
        value = dag.resize(a, node.vt, isd.ZERO_EXTEND)
        return value if (code == cc.EQ) == (b.attr == 1) else dag.logical_not(value)
    return None


def _select(dag: DAG, node: Node) -> Node | None:
    (condition, a, b), vt = node.ops, node.vt
    if condition.op == isd.XOR and condition.ops[1].op == isd.CONSTANT and condition.vt is i1:
        return dag.select(condition.ops[0], b, a)
    if dag.types_are_legal:
        return None
    if vt is i1 and b.op == isd.CONSTANT:
        return (
            dag.binary(isd.OR, dag.logical_not(condition), a) if b.attr else dag.binary(isd.AND, condition, a)
        )
    if vt is i1 and a.op == isd.CONSTANT:
        return (
            dag.binary(isd.OR, condition, b) if a.attr else dag.binary(isd.AND, dag.logical_not(condition), b)
        )
    if a.op == b.op == isd.CONSTANT:
        for test, high, low in ((condition, a, b), (dag.logical_not(condition), b, a)):
            step = high.attr - low.attr & vt.mask
            if step == 1 or (is_power_of_two(step) and low.attr == 0):
                scaled = dag.binary(isd.SHL, dag.resize(test, vt, isd.ZERO_EXTEND), step.bit_length() - 1)
                return dag.binary(isd.ADD, scaled, low)
    return None


RULES: dict[str, Rewrite] = {isd.SETCC: _setcc, isd.SELECT: _select}
