"""Expansion: an integer lives in two of half its width."""

from __future__ import annotations

from iselwatch_engine.dag import condcodes as cc
from iselwatch_engine.dag import isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.isd import ADD, AND, MUL, OR, SHL, SRA, SRL, SUB, XOR, ZERO_EXTEND
from iselwatch_engine.dag.node import Node
from iselwatch_engine.dag.types import CHAIN, integer, vector
from iselwatch_engine.legalize import Handler
from iselwatch_engine.legalize.parts import constant_of, loaded, made_of, part_type

# Results


def _constant(dag: DAG, node: Node) -> Node:
    half = part_type(dag, node)
    return made_of(dag, node, dag.constant(node.attr, half), dag.constant(node.attr >> half.bits, half))


def _each_half(dag: DAG, node: Node) -> Node:
    half = part_type(dag, node)
    return made_of(dag, node, *(dag.node(node.op, half, *(x.ops[i] for x in node.ops)) for i in (0, 1)))


def _select(dag: DAG, node: Node) -> Node:
    condition, a, b = node.ops
    return made_of(dag, node, *(dag.select(condition, a.ops[i], b.ops[i]) for i in (0, 1)))


def _add_or_subtract(dag: DAG, node: Node) -> Node:
    (a_low, a_high), (b_low, b_high) = node.ops[0].ops, node.ops[1].ops
    low = dag.binary(node.op, a_low, b_low)
    carry = dag.setcc(low, a_low, cc.ULT) if node.op == ADD else dag.setcc(a_low, b_low, cc.ULT)
    high = dag.binary(node.op, dag.binary(node.op, a_high, b_high), dag.resize(carry, low.vt, ZERO_EXTEND))
    return made_of(dag, node, low, high)


def _multiply(dag: DAG, node: Node) -> Node:
    (a_low, a_high), (b_low, b_high) = node.ops[0].ops, node.ops[1].ops
    high = dag.binary(isd.MULHU, a_low, b_low)
    for x, y in ((a_low, b_high), (a_high, b_low)):
        if constant_of(x) != 0 and constant_of(y) != 0:
            high = dag.binary(ADD, high, dag.binary(MUL, x, y))
    return made_of(dag, node, dag.binary(MUL, a_low, b_low), high)


def _multiply_high(dag: DAG, node: Node) -> Node:
    """Long multiplication with two digits. No sum below can overflow two digits."""
    (a_low, a_high), (b_low, b_high) = node.ops[0].ops, node.ops[1].ops
    vt, bits = node.vt, a_low.vt.bits

    def product(x: Node, y: Node) -> Node:
        return dag.node(isd.BUILD_PAIR, vt, dag.binary(MUL, x, y), dag.binary(isd.MULHU, x, y))

    first = dag.binary(ADD, product(a_high, b_low), dag.binary(SRL, product(a_low, b_low), bits))
    second = dag.binary(ADD, product(a_low, b_high), dag.binary(AND, first, a_low.vt.mask))
    carries = dag.binary(ADD, dag.binary(SRL, first, bits), dag.binary(SRL, second, bits))
    return dag.binary(ADD, product(a_high, b_high), carries)


def _shift(dag: DAG, node: Node) -> Node:
    """Bits leave the `near` half for the `far` one: the high half in a left shift, else the low."""
    op, (low, high) = node.op, node.ops[0].ops
    near, far = (low, high) if op == SHL else (high, low)
    onward, back = (SHL, SRL) if op == SHL else (SRL, SHL)
    bits = low.vt.bits
    fill = dag.binary(SRA, high, bits - 1) if op == SRA else dag.constant(0, low.vt)
    known = constant_of(node.ops[1])
    if known is None:
        amount = node.ops[1].ops[0]
        within = dag.binary(AND, amount, bits - 1)
        moved = dag.binary(op, near, within)
        # Two shifts, because one by the whole width would be undefined.
        crossing = dag.binary(back, dag.binary(back, near, 1), dag.binary(XOR, within, bits - 1))
        is_long = dag.setcc(dag.binary(AND, amount, bits), 0, cc.NE)
        far = dag.select(is_long, moved, dag.binary(OR, dag.binary(onward, far, within), crossing))
        near = dag.select(is_long, fill, moved)
    elif known >= bits:
        near, far = fill, dag.binary(op, near, known % bits)
    elif known:
        far = dag.binary(OR, dag.binary(onward, far, known), dag.binary(back, near, bits - known))
        near = dag.binary(op, near, known)
    return made_of(dag, node, *((near, far) if op == SHL else (far, near)))


def _above(dag: DAG, low: Node, extension: str) -> Node:
    """The high half of `low`, extended."""
    if extension == isd.SIGN_EXTEND:
        return dag.binary(SRA, low, low.vt.bits - 1)
    return dag.constant(0, low.vt) if extension == ZERO_EXTEND else dag.undef(low.vt)


def _extend(dag: DAG, node: Node) -> Node:
    source, half = node.ops[0], part_type(dag, node)
    if source.vt.bits > half.bits:
        return dag.extend_in_register(source.ops[0], source.vt, node.op)  # it is promoted to our type
    low = dag.resize(source, half, node.op)
    return made_of(dag, node, low, _above(dag, low, node.op))


def _sign_extend_inreg(dag: DAG, node: Node) -> Node:
    low, high = node.ops[0].ops
    if node.attr.bits > low.vt.bits:
        narrow = integer(node.attr.bits - low.vt.bits)
        return made_of(dag, node, low, dag.extend_in_register(high, narrow, isd.SIGN_EXTEND))
    low = dag.extend_in_register(low, node.attr, isd.SIGN_EXTEND)
    return made_of(dag, node, low, _above(dag, low, isd.SIGN_EXTEND))


def _truncate(dag: DAG, node: Node) -> Node:
    return dag.resize(node.ops[0].ops[0], node.vt)


def _half(dag: DAG, node: Node) -> Node:
    half: Node = node.ops[0].ops[node.attr]
    return half


def _reverse(dag: DAG, node: Node) -> Node:
    return made_of(dag, node, *(dag.node(node.op, x.vt, x) for x in reversed(node.ops[0].ops)))


def _count(dag: DAG, node: Node) -> Node:
    low, high = node.ops[0].ops
    half = low.vt
    if node.op == isd.CTPOP:
        count = dag.binary(ADD, dag.node(node.op, half, low), dag.node(node.op, half, high))
    else:
        first, second = (high, low) if node.op in (isd.CTLZ, isd.CTLZ_ZERO_UNDEF) else (low, high)
        further = dag.binary(ADD, dag.node(node.op, half, second), half.bits)
        count = dag.select(dag.setcc(first, 0, cc.EQ), further, dag.node(node.op, half, first))
    return made_of(dag, node, count, dag.constant(0, half))


def _load(dag: DAG, node: Node) -> Node:
    (chain, address), mem, half = node.ops, node.attr, part_type(dag, node)
    if mem.vt.bits <= half.bits:
        low = dag.load(half, chain, address, mem)
        return loaded(dag, made_of(dag, node, low, _above(dag, low, mem.extension)), low)
    low = dag.load(half, chain, address, mem.piece(half, 0))
    rest = mem.piece(integer(mem.vt.bits - half.bits), half.bytes, mem.extension)
    high = dag.load(half, chain, dag.offset(address, half.bytes), rest)
    return loaded(dag, made_of(dag, node, low, high), low, high)


def _extract_lane(dag: DAG, node: Node) -> Node:
    (source, index), half = node.ops, part_type(dag, node)
    if source.vt.element is not node.vt:
        return dag.resize(dag.node(node.op, source.vt.element, source, index), node.vt)
    doubled, first = dag.bitcast(source, vector(half, 2 * source.vt.lanes)), dag.binary(SHL, index, 1)
    return made_of(dag, node, *(dag.node(node.op, half, doubled, dag.offset(first, i)) for i in (0, 1)))


RESULTS: dict[str, Handler] = {
    **dict.fromkeys((AND, OR, XOR, isd.FREEZE), _each_half),
    **dict.fromkeys((ADD, SUB), _add_or_subtract),
    **dict.fromkeys(isd.SHIFTS, _shift),
    **dict.fromkeys(isd.EXTENSIONS, _extend),
    **dict.fromkeys((isd.BSWAP, isd.BITREVERSE), _reverse),
    **dict.fromkeys((isd.CTPOP, isd.CTLZ, isd.CTTZ, isd.CTLZ_ZERO_UNDEF, isd.CTTZ_ZERO_UNDEF), _count),
    **dict.fromkeys((isd.ASSERT_SEXT, isd.ASSERT_ZEXT), lambda dag, node: node.ops[0]),
    isd.CONSTANT: _constant,
    isd.SELECT: _select,
    MUL: _multiply,
    isd.MULHU: _multiply_high,
    isd.SIGN_EXTEND_INREG: _sign_extend_inreg,
    isd.TRUNCATE: _truncate,
    isd.BUILD_PAIR: lambda dag, node: made_of(dag, node, *node.ops),
    isd.EXTRACT_ELEMENT: _half,
    isd.LOAD: _load,
    isd.EXTRACT_VECTOR_ELT: _extract_lane,
}

# Operands


def _compare(dag: DAG, node: Node) -> Node:
    (a_low, a_high), (b_low, b_high), code = node.ops[0].ops, node.ops[1].ops, node.attr
    if code in (cc.EQ, cc.NE):
        return dag.setcc(
            dag.binary(OR, dag.binary(XOR, a_low, b_low), dag.binary(XOR, a_high, b_high)), 0, code, node.vt
        )
    by_high = dag.setcc(a_high, b_high, code, node.vt)
    if code in (cc.LT, cc.GE, cc.ULT, cc.UGE) and constant_of(b_low) == 0:
        return by_high
    by_low = dag.setcc(a_low, b_low, cc.TO_UNSIGNED.get(code, code), node.vt)
    return dag.select(dag.setcc(a_high, b_high, cc.EQ), by_low, by_high)


def _store(dag: DAG, node: Node) -> Node:
    (chain, value, address), mem = node.ops, node.attr
    low, high = value.ops
    half = low.vt
    if mem.vt.bits <= half.bits:
        return dag.store(chain, low, address, mem)
    rest = mem.piece(integer(mem.vt.bits - half.bits), half.bytes)
    upper = dag.store(chain, high, dag.offset(address, half.bytes), rest)
    return dag.node(isd.TOKEN_FACTOR, CHAIN, dag.store(chain, low, address, mem.piece(half, 0)), upper)


def _build_vector(dag: DAG, node: Node) -> Node:
    pieces = [half for lane in node.ops for half in lane.ops]
    return dag.bitcast(dag.node(node.op, vector(pieces[0].vt, len(pieces)), *pieces), node.vt)


def _insert_lane(dag: DAG, node: Node) -> Node:
    source, scalar, index = node.ops
    doubled = dag.bitcast(source, vector(scalar.ops[0].vt, 2 * node.vt.lanes))
    for i, half in enumerate(scalar.ops):
        doubled = dag.node(node.op, doubled.vt, doubled, half, dag.offset(dag.binary(SHL, index, 1), i))
    return dag.bitcast(doubled, node.vt)


OPERANDS: dict[str, Handler] = {
    isd.SETCC: _compare,
    isd.STORE: _store,
    isd.TRUNCATE: _truncate,
    isd.EXTRACT_ELEMENT: _half,
    isd.BUILD_VECTOR: _build_vector,
    isd.INSERT_VECTOR_ELT: _insert_lane,
}
