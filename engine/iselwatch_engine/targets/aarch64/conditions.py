"""Comparisons. They stay generic for the combiner's sake, and become nodes on the flags during selection."""

from __future__ import annotations

from iselwatch_engine.dag import condcodes as cc
from iselwatch_engine.dag import isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Node, splat_value
from iselwatch_engine.dag.types import CHAIN, GLUE, f16, f32, i32, i64
from iselwatch_engine.target import DEFAULT, Lowered

from .operands import fits_arithmetic

CSET = "AArch64ISD::CSET"
# A condition's inverse differs in the lowest bit.
EQ, NE, HS, LO, MI, PL, VS, VC, HI, LS, GE, LT, GT, LE = range(14)

# fmt: off
_INTEGER = {
    cc.EQ: EQ, cc.NE: NE, cc.LT: LT, cc.LE: LE, cc.GT: GT, cc.GE: GE,
    cc.ULT: LO, cc.ULE: LS, cc.UGT: HI, cc.UGE: HS,
}
_FLOAT = {
    cc.OEQ: EQ, cc.OGT: GT, cc.OGE: GE, cc.OLT: MI, cc.OLE: LS, cc.ORDERED: VC,
    cc.UNE: NE, cc.ULE: LE, cc.ULT: LT, cc.UGE: PL, cc.UGT: HI, cc.UNORDERED: VS,
}
# The same comparison against a constant that differs by one.
_NEIGHBOURS = {
    cc.LT: (cc.LE, -1), cc.ULT: (cc.ULE, -1), cc.GE: (cc.GT, -1), cc.UGE: (cc.UGT, -1),
    cc.LE: (cc.LT, 1), cc.ULE: (cc.ULT, 1), cc.GT: (cc.GE, 1), cc.UGT: (cc.UGE, 1),
}
_OVERFLOWS = {
    isd.SADDO: (isd.ADD, "AArch64ISD::CMN", VS), isd.UADDO: (isd.ADD, "AArch64ISD::CMN", HS),
    isd.SSUBO: (isd.SUB, "AArch64ISD::CMP", VS), isd.USUBO: (isd.SUB, "AArch64ISD::CMP", LO),
}
# fmt: on
_TESTS_OF_ZERO_OR_SIGN = {(cc.EQ, 0), (cc.NE, 0), (cc.LT, 0), (cc.GE, 0), (cc.GT, -1)}


def _is_flag(node: Node) -> bool:
    return node.op == isd.SETCC or node.op == CSET


def _flags(dag: DAG, condition: Node) -> tuple[Node, int]:
    """The node that sets the flags, and the condition on them under which `condition` is true."""
    if condition.op == isd.XOR and splat_value(condition.ops[1]) == 1 and _is_flag(condition.ops[0]):
        flags, code = _flags(dag, condition.ops[0])
        return flags, code ^ 1
    if condition.op == CSET:
        return condition.ops[0], condition.attr
    if condition.op != isd.SETCC:
        return _compare(dag, condition, dag.constant(0, condition.vt), cc.NE)
    a, b = condition.ops
    if a.vt.is_float:
        return dag.node("AArch64ISD::FCMP", GLUE, a, b), _FLOAT[condition.attr]
    return _compare(dag, a, b, condition.attr)


def _compare(dag: DAG, a: Node, b: Node, code: str) -> tuple[Node, int]:
    if b.op == isd.CONSTANT:
        if b.attr == 0 and a.op == isd.AND and code not in cc.UNSIGNED and dag.has_one_use(a):
            return dag.node("AArch64ISD::TST", GLUE, *a.ops), _INTEGER[code]
        if code in _NEIGHBOURS and not fits_arithmetic(abs(b.signed)):
            other, step = _NEIGHBOURS[code]
            # At the ends of either range the neighbour is huge or zero, so it cannot wrap and still pass.
            if fits_arithmetic(abs(b.signed + step)):
                b, code = dag.constant(b.signed + step, b.vt), other
    return dag.node("AArch64ISD::CMP", GLUE, a, b), _INTEGER[code]


def select_setcc(dag: DAG, node: Node) -> Node | None:
    if node.vt.is_vector:
        return None
    flags, code = _flags(dag, node)
    return dag.node(CSET, node.vt, flags, attr=code)


def select_select(dag: DAG, node: Node) -> Node:
    condition, a, b = node.ops
    flags, code = _flags(dag, condition)
    return dag.node("AArch64ISD::CSEL", node.vt, a, b, flags, attr=code)


def select_branch(dag: DAG, node: Node) -> Node | None:
    """Patterns take the branches that need no flags: on zero, on one bit, and on a boolean."""
    chain, condition, block = node.ops
    if condition.op == isd.SETCC:
        a, b = condition.ops
        if b.op == isd.CONSTANT and (condition.attr, b.signed) in _TESTS_OF_ZERO_OR_SIGN:
            is_mask_test = a.op == isd.AND and condition.attr in (cc.EQ, cc.NE) and dag.has_one_use(a)
            if not is_mask_test or (a.ops[1].op == isd.CONSTANT and a.ops[1].attr.bit_count() == 1):
                return None
    elif not _is_flag(condition.ops[0] if condition.op == isd.XOR else condition):
        return None
    flags, code = _flags(dag, condition)
    return dag.node("AArch64ISD::BRCOND", CHAIN, chain, block, flags, attr=code)


def lower_overflow(dag: DAG, node: Node) -> Lowered:
    if node.vt not in (i32, i64):
        return DEFAULT
    arithmetic, comparison, code = _OVERFLOWS[node.op]
    overflowed = dag.node(CSET, i32, dag.node(comparison, GLUE, *node.ops), attr=code)
    return dag.merge(
        dag.node(arithmetic, node.vt, *node.ops), dag.resize(overflowed, node.vts[1], isd.ZERO_EXTEND)
    )


def lower_select(dag: DAG, node: Node) -> Lowered:
    """A select of a type that FCSEL lacks."""
    condition, a, b = node.ops
    if node.vt is f16:
        a, b = (dag.node("AArch64ISD::HALF_IN_SINGLE", f32, half) for half in (a, b))
        return dag.node("AArch64ISD::HALF_OF_SINGLE", f16, dag.select(condition, a, b))
    words = i32.with_lanes(node.vt.bits // 32)
    mask = dag.splat(words, dag.negate(dag.resize(condition, i32, isd.ZERO_EXTEND)))
    return dag.bitcast(dag.select(mask, dag.bitcast(a, words), dag.bitcast(b, words)), node.vt)
