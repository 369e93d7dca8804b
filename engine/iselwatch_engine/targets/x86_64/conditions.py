"""Comparisons. They stay generic for the combiner's sake, and become nodes on the flags during selection."""

from __future__ import annotations

from enum import IntEnum

from iselwatch_engine.dag import condcodes as cc
from iselwatch_engine.dag import isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Node, splat_value
from iselwatch_engine.dag.types import CHAIN, GLUE, f32, f64, f80, i8, i16, i32, i64
from iselwatch_engine.mir.emitter import Emitter
from iselwatch_engine.mir.function import MachineInstr
from iselwatch_engine.target import CUSTOM, Target

SETCC, CMP = "X86ISD::SETCC", "X86ISD::CMP"


class Code(IntEnum):
    """A test of the flags, as it is encoded. Its inverse differs in the lowest bit."""

    OVERFLOW, NO_OVERFLOW, B, AE, E, NE, BE, A, S, NS, P, NP, L, GE, LE, G = range(16)


# fmt: off
_INTEGER = {
    cc.EQ: Code.E, cc.NE: Code.NE, cc.LT: Code.L, cc.LE: Code.LE, cc.GT: Code.G, cc.GE: Code.GE,
    cc.ULT: Code.B, cc.ULE: Code.BE, cc.UGT: Code.A, cc.UGE: Code.AE,
}
# Unordered floats set ZF, PF and CF, so they look both less and equal.
_FLOAT = {
    cc.OGT: Code.A, cc.OGE: Code.AE, cc.ONE: Code.NE, cc.ORDERED: Code.NP,
    cc.ULE: Code.BE, cc.ULT: Code.B, cc.UEQ: Code.E, cc.UNORDERED: Code.P,
}
_OVERFLOWS = {
    isd.SADDO: (isd.ADD, "X86ISD::ADD_FLAGS", Code.OVERFLOW),
    isd.UADDO: (isd.ADD, "X86ISD::ADD_FLAGS", Code.B),
    isd.SSUBO: (isd.SUB, CMP, Code.OVERFLOW),
    isd.USUBO: (isd.SUB, CMP, Code.B),
    isd.SMULO: (isd.MUL, "X86ISD::IMUL_FLAGS", Code.OVERFLOW),
    isd.UMULO: (isd.MUL, "X86ISD::MUL_FLAGS", Code.OVERFLOW),
}
# fmt: on


def configure(target: Target) -> None:
    target.actions.set(_OVERFLOWS, (i32, i64), CUSTOM)
    target.actions.set(_OVERFLOWS.keys() - {isd.SMULO, isd.UMULO}, (i8, i16), CUSTOM)
    target.actions.set_condition((cc.OEQ, cc.UNE), (f32, f64, f80), CUSTOM)
    target.actions.promote(isd.SELECT, i8, i32)
    target.lowerings |= dict.fromkeys(_OVERFLOWS, _overflow)
    target.selectors |= {isd.SETCC: _select_setcc, isd.SELECT: _select_select, isd.BRCOND: _select_branch}
    target.inserters |= {f"Select{kind}": _insert_select for kind in ("FR32", "FR64", "VR128", "RFP80")}
    target.possible_ones[SETCC] = lambda dag, node: 1


def lower_float_equality(dag: DAG, node: Node) -> Node:
    """It takes two tests of the flags."""
    op, codes = (isd.AND, (cc.UEQ, cc.ORDERED)) if node.attr == cc.OEQ else (isd.OR, (cc.ONE, cc.UNORDERED))
    a, b = node.ops
    return dag.binary(op, *(dag.setcc(a, b, code, node.vt) for code in codes))


def _overflow(dag: DAG, node: Node) -> Node:
    arithmetic, flags, code = _OVERFLOWS[node.op]
    overflowed = dag.node(SETCC, i8, dag.node(flags, GLUE, *node.ops), attr=int(code))
    return dag.merge(
        dag.node(arithmetic, node.vt, *node.ops), dag.resize(overflowed, node.vts[1], isd.ZERO_EXTEND)
    )


def _flags(dag: DAG, condition: Node) -> tuple[Node, int]:
    """The node that sets the flags, and the test of them that passes if `condition` is true."""
    if condition.op == isd.XOR and splat_value(condition.ops[1]) == 1 and dag.has_one_use(condition):
        flags, code = _flags(dag, condition.ops[0])
        return flags, code ^ 1
    if condition.op == SETCC:
        return condition.ops[0], condition.attr
    if condition.op != isd.SETCC:
        return _compare(dag, condition, dag.constant(0, condition.vt)), int(Code.NE)
    (a, b), relation = condition.ops, condition.attr
    codes = _FLOAT if a.vt.is_float else _INTEGER
    if relation not in codes or a.op == isd.CONSTANT:
        a, b, relation = b, a, cc.swapped(relation)
    return _compare(dag, a, b), int(codes[relation])


def _compare(dag: DAG, a: Node, b: Node) -> Node:
    if a.op == isd.AND and b.op == isd.CONSTANT and b.attr == 0 and dag.has_one_use(a):
        return dag.node("X86ISD::TEST", GLUE, *a.ops)
    return dag.node(CMP, GLUE, a, b)


def _select_setcc(dag: DAG, node: Node) -> Node | None:
    if node.vt.is_vector:
        return None
    flags, code = _flags(dag, node)
    return dag.resize(dag.node(SETCC, i8, flags, attr=code), node.vt, isd.ZERO_EXTEND)


def _select_select(dag: DAG, node: Node) -> Node:
    condition, yes, no = node.ops
    flags, code = _flags(dag, condition)
    return dag.node("X86ISD::CMOV", node.vt, no, yes, flags, attr=code)


def _select_branch(dag: DAG, node: Node) -> Node:
    """Either of two tests of one comparison is two jumps."""
    chain, condition, block = node.ops
    tests = [_flags(dag, condition)]
    if condition.op == isd.OR and all(each.op == isd.SETCC for each in condition.ops):
        either = [_flags(dag, each) for each in condition.ops]
        tests = either if either[0][0] is either[1][0] else tests
    for flags, code in tests:
        chain = dag.node("X86ISD::BRCOND", CHAIN, chain, block, flags, attr=code)
    return chain


def _insert_select(emitter: Emitter, select: MachineInstr) -> None:
    """Jump over an empty block; a PHI then picks the value by the way that was taken."""
    no, yes, code = select.operands
    head, skipped, join = emitter.block, emitter.new_block(), emitter.new_block()
    emitter.emit("JCC_1", [], join, code)
    emitter.continue_in(skipped, successors=[skipped, join])
    emitter.continue_in(join, successors=[join])
    emitter.emit("PHI", select.defs, yes, head, no, skipped)
