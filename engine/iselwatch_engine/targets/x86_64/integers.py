"""Scalar integers: which operations are legal, and the selection of those that need particular registers."""

from __future__ import annotations

from iselwatch_engine.dag import isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Node
from iselwatch_engine.dag.types import i8, i16, i32, i64
from iselwatch_engine.target import EXPAND, LEGAL, Target

TYPES = (i8, i16, i32, i64)
_SHIFTS = {isd.SHL: "SHL", isd.SRL: "SHR", isd.SRA: "SAR", isd.ROTL: "ROL", isd.ROTR: "ROR"}
_ZERO_COUNTS = (isd.CTLZ, isd.CTTZ, isd.CTLZ_ZERO_UNDEF, isd.CTTZ_ZERO_UNDEF)
# fmt: off
_COMPUTED_IN_PLACE = frozenset({
    isd.ADD, isd.SUB, isd.MUL, isd.AND, isd.OR, isd.XOR, isd.BSWAP, isd.LOAD, isd.SELECT, isd.ZERO_EXTEND,
    isd.SIGN_EXTEND, isd.SIGN_EXTEND_INREG, *_SHIFTS,
})
# fmt: on


def configure(target: Target) -> None:
    actions = target.actions
    for vt in TYPES:
        target.add_register_class(f"gr{vt.bits}", vt)
    actions.set((isd.ROTL, isd.ROTR, isd.ATOMIC_SWAP, isd.ATOMIC_LOAD_ADD, isd.ATOMIC_LOAD_SUB), TYPES, LEGAL)
    actions.set((isd.BSWAP, isd.FSHL, isd.FSHR, *_ZERO_COUNTS), (i32, i64), LEGAL)
    actions.set((isd.MULHS, isd.MULHU), i64, LEGAL)
    actions.promote((isd.CTPOP, *isd.DIVISIONS, *_ZERO_COUNTS), (i8, i16), i32)
    actions.promote(isd.MUL, i8, i32)
    actions.set_truncating_store(TYPES, TYPES, EXPAND)
    if "popcnt" in target.features:
        actions.set(isd.CTPOP, (i32, i64), LEGAL)
    target.selectors |= dict.fromkeys(_SHIFTS, _select_shift)
    target.selectors |= dict.fromkeys((isd.FSHL, isd.FSHR), _select_funnel_shift)
    target.selectors |= dict.fromkeys((isd.MULHS, isd.MULHU), _select_high_product)
    target.selectors |= dict.fromkeys(isd.DIVISIONS, _select_division)


def writes_whole_register(node: Node) -> bool:
    """Whether an i32 comes from an instruction that clears the upper half, rather than from a mere copy."""
    return node.op in _COMPUTED_IN_PLACE


def _count(dag: DAG, amount: Node) -> Node:
    """A shift's amount for CL. The machine reads only five or six bits of it."""
    read = 63 if amount.vt is i64 else 31
    if amount.op == isd.CONSTANT:
        return dag.constant(amount.attr & read, i8)
    if amount.op == isd.AND and amount.ops[1].op == isd.CONSTANT and amount.ops[1].attr & read == read:
        amount = amount.ops[0]
    return dag.resize(amount, i8)


def _select_shift(dag: DAG, node: Node) -> Node | None:
    value, amount = node.ops
    if node.vt.is_vector or amount.op == isd.CONSTANT:
        return None
    return dag.node(f"X86ISD::{_SHIFTS[node.op]}", node.vt, value, _count(dag, amount))


def _select_funnel_shift(dag: DAG, node: Node) -> Node:
    high, low, amount = node.ops
    if node.op == isd.FSHL:
        return dag.node("X86ISD::SHLD", node.vt, high, low, _count(dag, amount))
    return dag.node("X86ISD::SHRD", node.vt, low, high, _count(dag, amount))


def _select_high_product(dag: DAG, node: Node) -> Node | None:
    if node.vt.is_vector:
        return None
    op = "X86ISD::IMUL" if node.op == isd.MULHS else "X86ISD::MUL"
    return dag.result(dag.multi(op, (node.vt, node.vt), *node.ops), 1)


def _select_division(dag: DAG, node: Node) -> Node:
    """A quotient and a remainder of the same operands become one node."""
    (dividend, divisor), vt = node.ops, node.vt
    if node.op in (isd.SDIV, isd.SREM):
        op, high = "X86ISD::IDIV", dag.node("X86ISD::SIGN", vt, dividend)
    else:
        op, high = "X86ISD::DIV", dag.constant(0, vt)
    return dag.result(dag.multi(op, (vt, vt), dividend, high, divisor), int(node.op in (isd.SREM, isd.UREM)))
