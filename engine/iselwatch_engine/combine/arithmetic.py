"""Sums, products, shifts and bitwise operations."""

from __future__ import annotations

from iselwatch_engine.combine.extensions import reload
from iselwatch_engine.dag import condcodes as cc
from iselwatch_engine.dag import isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.isd import ADD, AND, CONSTANT, MUL, OR, SHL, SRA, SRL, SUB, XOR
from iselwatch_engine.dag.known_bits import possible_ones
from iselwatch_engine.dag.node import Node, splat_value
from iselwatch_engine.dag.types import i1, integer, is_power_of_two
from iselwatch_engine.target.lowering import Rewrite


def _has_constant(node: Node, op: str) -> bool:
    return node.op == op and node.ops[1].op == CONSTANT


def _add(dag: DAG, node: Node) -> Node | None:
    a, b = node.ops
    if b.op == CONSTANT:
        if a.op == isd.GLOBAL_ADDRESS and dag.target.folds_symbol_offsets and a.attr.is_local:
            offset = a.attr.offset + b.signed
            if 0 <= offset < min(a.attr.size, 1 << 20):
                return dag.node(a.op, a.vt, attr=a.attr._replace(offset=offset))
        return None
    for x, y in ((a, b), (b, a)):
        # A constant moves outwards, where it meets others, or an addressing mode.
        if _has_constant(x, ADD) and dag.has_one_use(x):
            return dag.binary(ADD, dag.binary(ADD, x.ops[0], y), x.ops[1])
        if x.op == SUB and splat_value(x.ops[0]) == 0:
            return dag.binary(SUB, y, x.ops[1])
    return None


def _sub(dag: DAG, node: Node) -> Node | None:
    a, b = node.ops
    if b.op == CONSTANT:
        return dag.binary(ADD, a, -b.attr)
    if a.op == ADD and b in a.ops:
        return a.ops[a.ops[0] is b]
    return None


def _mul(dag: DAG, node: Node) -> Node | None:
    a, factor = node.ops[0], splat_value(node.ops[1])
    if factor is None:
        return None
    if is_power_of_two(factor):
        return dag.binary(SHL, a, factor.bit_length() - 1)
    negated = -factor & node.vt.mask
    return dag.negate(dag.binary(SHL, a, negated.bit_length() - 1)) if is_power_of_two(negated) else None


def _hoist(dag: DAG, node: Node) -> Node | None:
    """A bitwise operation on masks is done before they are truncated to i1."""
    a, b = node.ops
    if node.vt.element is not i1 or not node.vt.is_vector or a.op != isd.TRUNCATE:
        return None
    mask = a.ops[0]
    if b.op == isd.TRUNCATE:
        other = dag.resize(b.ops[0], mask.vt, isd.SIGN_EXTEND)
    elif splat_value(b) == 1:
        other = dag.constant(-1, mask.vt)
    else:
        return None
    return dag.resize(dag.binary(node.op, mask, other), node.vt)


def _and(dag: DAG, node: Node) -> Node | None:
    a, b = node.ops
    mask = splat_value(b)
    if mask is None or node.vt.element is i1:
        return _hoist(dag, node)
    ones = possible_ones(dag, a)
    if ones & ~mask == 0:
        return a
    if ones & mask == 0:
        return dag.constant(0, node.vt)
    if _has_constant(a, AND):
        return dag.binary(AND, a.ops[0], a.ops[1].attr & mask)
    if a.op == isd.SIGN_EXTEND_INREG and mask <= a.attr.mask:
        return dag.binary(AND, a.ops[0], b)
    if a.op == isd.LOAD and a.attr.extension and mask == a.attr.vt.mask and dag.has_one_use(a):
        return reload(dag, a, node.vt, isd.ZERO_EXTEND)
    return None


def _or(dag: DAG, node: Node) -> Node | None:
    a, b = node.ops
    if b.op == CONSTANT:
        return dag.binary(OR, a.ops[0], a.ops[1].attr | b.attr) if _has_constant(a, OR) else None
    left, right = (a, b) if a.op == SHL else (b, a)
    if _has_constant(left, SHL) and _has_constant(right, SRL) and left.ops[0] is right.ops[0]:
        is_rotation = left.ops[1].attr + right.ops[1].attr == node.vt.bits
        if is_rotation and dag.target.is_legal(isd.ROTR, node.vt):
            return dag.binary(isd.ROTR, right.ops[0], right.ops[1])
    return _hoist(dag, node)


def _xor(dag: DAG, node: Node) -> Node | None:
    a, b = node.ops
    if b.op != CONSTANT:
        return _hoist(dag, node)
    if a.op == isd.SETCC and b.attr == 1:
        return dag.node(a.op, a.vt, *a.ops, attr=cc.inverse(a.attr, a.ops[0].vt.is_float))
    return dag.binary(XOR, a.ops[0], a.ops[1].attr ^ b.attr) if _has_constant(a, XOR) else None


def _shift(dag: DAG, node: Node) -> Node | None:
    op, (a, b), bits = node.op, node.ops, node.vt.bits
    if b.op != CONSTANT or len(a.ops) != 2 or a.ops[1].op != CONSTANT:
        return None
    amount, inner, constant = b.attr, a.ops[0], a.ops[1].attr
    if a.op == op:
        if amount + constant < bits or op == SRA:
            return dag.binary(op, inner, min(amount + constant, bits - 1))
        return dag.constant(0, node.vt)
    if op == SRA and a.op == SHL and amount == constant and bits - amount in (8, 16, 32):
        return dag.extend_in_register(inner, integer(bits - amount), isd.SIGN_EXTEND)
    if op == SHL and a.op == ADD and dag.has_one_use(a) and -256 <= a.ops[1].signed << amount <= 256:
        return dag.binary(ADD, dag.binary(SHL, inner, b), constant << amount)
    return None


RULES: dict[str, Rewrite] = {ADD: _add, SUB: _sub, MUL: _mul, AND: _and, OR: _or, XOR: _xor}
RULES |= dict.fromkeys(isd.SHIFTS, _shift)
