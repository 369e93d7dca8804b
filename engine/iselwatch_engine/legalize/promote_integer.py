"""Promotion: an integer, or each lane of a vector, lives in a wider one whose new bits are undefined."""

from __future__ import annotations

from functools import partial

from iselwatch_engine.dag import condcodes as cc
from iselwatch_engine.dag import isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.isd import ANY_EXTEND, SIGN_EXTEND, ZERO_EXTEND
from iselwatch_engine.dag.known_bits import is_extended
from iselwatch_engine.dag.node import Node
from iselwatch_engine.dag.types import CHAIN, i1
from iselwatch_engine.legalize import Handler
from iselwatch_engine.legalize.parts import action_of, loaded, made_of, part_type, promoted
from iselwatch_engine.legalize.shuffles import narrow_lanes, spread_lanes
from iselwatch_engine.legalize.wider import WIDENED, in_wider_type
from iselwatch_engine.target.type_table import TypeAction

# Results


def _arithmetic(dag: DAG, node: Node) -> Node | None:
    wide = in_wider_type(dag, node, part_type(dag, node), partial(promoted, dag))
    return wide and made_of(dag, node, wide)


def _bitwise(dag: DAG, node: Node) -> Node:
    """A constant is extended as the other operand is known to be, so that the result stays extended."""
    a, b = node.ops[0].ops[0], node.ops[1].ops[0]
    is_negative_byte = b.op == isd.CONSTANT and b.signed < 0 and node.vt.bits <= 8
    if is_negative_byte and dag.target.extension_of(node.vt) == ZERO_EXTEND:
        b = dag.constant(b.attr & node.vt.mask, b.vt)
    return made_of(dag, node, dag.binary(node.op, a, b))


def _constant(dag: DAG, node: Node) -> Node:
    return made_of(dag, node, dag.constant(node.attr if node.vt is i1 else node.signed, part_type(dag, node)))


def _resize(dag: DAG, node: Node) -> Node:
    source, wide = node.ops[0], part_type(dag, node)
    if source.op == isd.PARTS and action_of(dag, source) is TypeAction.PROMOTE:
        source = promoted(dag, source, ANY_EXTEND if node.op == isd.TRUNCATE else node.op)
    return made_of(dag, node, dag.resize(source, wide, ANY_EXTEND if node.op == isd.TRUNCATE else node.op))


def _same_in_wider_result(dag: DAG, node: Node) -> Node:
    # Any value of the narrow unsigned type fits in the wider signed one.
    op = isd.FP_TO_SINT if node.op == isd.FP_TO_UINT else node.op
    return made_of(dag, node, dag.node(op, part_type(dag, node), *node.ops, attr=node.attr))


def _setcc(dag: DAG, node: Node) -> Node | None:
    if node.vt.is_vector:
        return None
    result = dag.node(isd.SETCC, dag.target.boolean, *node.ops, attr=node.attr)
    return made_of(dag, node, dag.resize(result, part_type(dag, node), ZERO_EXTEND))


def _select(dag: DAG, node: Node) -> Node:
    condition, a, b = node.ops
    if node.op == isd.VSELECT:
        condition = promoted(dag, condition, SIGN_EXTEND)
        return made_of(dag, node, dag.select(condition, a.ops[0], b.ops[0]))
    extension = dag.target.extension_of(node.vt)
    a, b = (promoted(dag, x, extension if x.ops[0].op == isd.CONSTANT else ANY_EXTEND) for x in (a, b))
    return made_of(dag, node, dag.select(condition, a, b))


def _load(dag: DAG, node: Node) -> Node:
    mem = node.attr
    if not mem.extension:
        mem = mem._replace(extension=ANY_EXTEND if node.vt.is_vector else dag.target.extension_of(node.vt))
    load = dag.load(part_type(dag, node), node.ops[0], node.ops[1], mem)
    return loaded(dag, made_of(dag, node, load), load)


def _atomic(dag: DAG, node: Node) -> Node:
    """Values come as the target keeps their type extended; what the instruction leaves above is unknown."""
    extension = dag.target.extension_of(node.vt)
    values = [promoted(dag, value, extension) for value in node.ops[2:]]
    atomic = dag.multi(node.op, (part_type(dag, node), CHAIN), *node.ops[:2], *values, attr=node.attr)
    return loaded(dag, made_of(dag, node, atomic), atomic)


def _overflow(dag: DAG, node: Node) -> Node | None:
    vt, flag = node.vts
    if vt.is_vector:
        return None
    if vt in dag.target.types.legal:
        new = dag.multi(node.op, (vt, dag.target.boolean), *node.ops)
        return dag.merge(new, dag.resize(dag.result(new, 1), flag))
    wide = part_type(dag, node)
    if node.op in (isd.SMULO, isd.UMULO) and wide.bits < 2 * vt.bits:
        return None
    extension = SIGN_EXTEND if node.op.startswith("s") else ZERO_EXTEND
    exact = dag.node(node.op[1:-1], wide, *(promoted(dag, x, extension) for x in node.ops))
    wrapped = dag.extend_in_register(exact, vt, extension)
    return dag.merge(made_of(dag, node, wrapped), dag.setcc(exact, wrapped, cc.NE, flag))


def _from_scalars(dag: DAG, node: Node) -> Node:
    wide = part_type(dag, node)
    return made_of(dag, node, dag.node(node.op, wide, *(dag.resize(x, wide.element) for x in node.ops)))


def _insert(dag: DAG, node: Node) -> Node:
    vector, scalar, index = node.ops
    wide = vector.ops[0]
    return made_of(dag, node, dag.node(node.op, wide.vt, wide, dag.resize(scalar, wide.vt.element), index))


def _shuffle(dag: DAG, node: Node) -> Node:
    return made_of(dag, node, dag.shuffle(node.ops[0].ops[0], node.ops[1].ops[0], node.attr))


def _concat(dag: DAG, node: Node) -> Node | None:
    wide = part_type(dag, node)
    pieces = [x.ops[0] if action_of(dag, x) is TypeAction.PROMOTE else x for x in node.ops]
    if pieces[0] is node.ops[0]:
        return None
    if node.op == isd.PAD_VECTOR and pieces[0].vt.bits == wide.bits:
        return made_of(dag, node, narrow_lanes(dag, pieces, wide))
    if node.op == isd.PAD_VECTOR:
        return None
    piece_type = node.ops[0].vt.with_element(wide.element)
    return made_of(dag, node, dag.node(node.op, wide, *(dag.resize(x, piece_type) for x in pieces)))


def _subvector(dag: DAG, node: Node) -> Node | None:
    source, start, wide = node.ops[0], node.ops[1].attr, part_type(dag, node)
    action = action_of(dag, source)
    if action is TypeAction.SPLIT and start % wide.lanes == 0:
        half = source.ops[0].vt.lanes
        return dag.subvector(source.ops[start // half], start % half, wide.lanes)
    if action is TypeAction.WIDEN:
        return dag.subvector(source.ops[0], start, wide.lanes)
    if action is TypeAction.PROMOTE:
        return made_of(dag, node, dag.resize(dag.subvector(source.ops[0], start, wide.lanes), wide))
    if (
        action is TypeAction.LEGAL
        and (extended := source.vt.with_element(wide.element)) in dag.target.types.legal
    ):
        return made_of(dag, node, dag.subvector(dag.resize(source, extended), start, wide.lanes))
    if action is TypeAction.LEGAL and source.vt.bits == wide.bits:
        return made_of(dag, node, spread_lanes(dag, source, start, wide))
    return None


RESULTS: dict[str, Handler] = {
    **dict.fromkeys(WIDENED, _arithmetic),
    **dict.fromkeys((isd.AND, isd.OR, isd.XOR), _bitwise),
    **dict.fromkeys((isd.TRUNCATE, *isd.EXTENSIONS), _resize),
    **dict.fromkeys((isd.FP_TO_SINT, isd.FP_TO_UINT, isd.LROUND, isd.LRINT), _same_in_wider_result),
    **dict.fromkeys((isd.EXTRACT_VECTOR_ELT, *isd.REDUCTIONS), _same_in_wider_result),
    **dict.fromkeys((isd.ATOMIC_LOAD, isd.ATOMIC_CMP_SWAP, *isd.ATOMIC_UPDATES), _atomic),
    **dict.fromkeys(isd.OVERFLOW_ARITHMETIC, _overflow),
    **dict.fromkeys((isd.ASSERT_SEXT, isd.ASSERT_ZEXT), lambda dag, node: node.ops[0]),
    isd.CONSTANT: _constant,
    isd.SETCC: _setcc,
    isd.SELECT: _select,
    isd.VSELECT: _select,
    isd.LOAD: _load,
    isd.BUILD_VECTOR: _from_scalars,
    isd.SCALAR_TO_VECTOR: _from_scalars,
    isd.INSERT_VECTOR_ELT: _insert,
    isd.VECTOR_SHUFFLE: _shuffle,
    isd.CONCAT_VECTORS: _concat,
    isd.PAD_VECTOR: _concat,
    isd.EXTRACT_SUBVECTOR: _subvector,
}

# Operands


def _extend_operand(dag: DAG, node: Node) -> Node:
    source = node.ops[0]
    extension = ANY_EXTEND if node.op == isd.TRUNCATE else node.op
    if source.ops[0].vt.bits < node.vt.bits and is_extended(
        dag, source.ops[0], source.vt.element.bits, extension
    ):
        return dag.resize(source.ops[0], node.vt, extension)
    if node.vt.is_vector or node.vt is source.ops[0].vt:
        return dag.resize(promoted(dag, source, extension), node.vt, extension)
    return dag.extend_in_register(dag.resize(source.ops[0], node.vt), source.vt, extension)


def _to_float(dag: DAG, node: Node) -> Node:
    extension = SIGN_EXTEND if node.op == isd.SINT_TO_FP else ZERO_EXTEND
    return dag.node(isd.SINT_TO_FP, node.vt, promoted(dag, node.ops[0], extension))


def _compare(dag: DAG, node: Node) -> Node:
    """Either extension keeps equality and unsigned order, so take one that is already there."""
    a, b = node.ops
    bits, extension = a.vt.element.bits, dag.target.extension_of(a.vt)
    if node.attr in cc.SIGNED or (
        extension == ZERO_EXTEND
        and not is_extended(dag, a.ops[0], bits, ZERO_EXTEND)
        and is_extended(dag, a.ops[0], bits, SIGN_EXTEND)
    ):
        extension = SIGN_EXTEND
    return dag.setcc(promoted(dag, a, extension), promoted(dag, b, extension), node.attr, node.vt)


def _condition(dag: DAG, node: Node) -> Node:
    ops = list(node.ops)
    at = int(node.op == isd.BRCOND)
    ops[at] = dag.resize(promoted(dag, ops[at], ZERO_EXTEND), dag.target.boolean, ZERO_EXTEND)
    return dag.with_operands(node, ops)


def _take_as_is(dag: DAG, node: Node) -> Node:
    """For nodes that use only the low bits of their operands."""
    return dag.with_operands(node, [x.ops[0] if x.op == isd.PARTS else x for x in node.ops])


def _extract(dag: DAG, node: Node) -> Node:
    wide = node.ops[0].ops[0]
    return dag.resize(dag.node(node.op, wide.vt.element, wide, node.ops[1]), node.vt)


def _reduce(dag: DAG, node: Node) -> Node:
    operation = isd.REDUCTIONS[node.op]
    extension = {"s": SIGN_EXTEND, "u": ZERO_EXTEND}.get(operation[0], ANY_EXTEND)
    wide = promoted(dag, node.ops[0], extension)
    return dag.resize(dag.node(node.op, wide.vt.element, wide), node.vt)


def _concat_operands(dag: DAG, node: Node) -> Node | None:
    pieces = [x.ops[0] for x in node.ops]
    whole = node.vt.with_element(pieces[0].vt.element)
    if whole in dag.target.types.legal:
        return dag.resize(dag.node(node.op, whole, *pieces), node.vt)
    if len(pieces) <= 2 and pieces[0].vt.bits == node.vt.bits:
        return narrow_lanes(dag, pieces, node.vt)
    return None


OPERANDS: dict[str, Handler] = {
    **dict.fromkeys((isd.TRUNCATE, *isd.EXTENSIONS), _extend_operand),
    **dict.fromkeys((isd.SINT_TO_FP, isd.UINT_TO_FP), _to_float),
    **dict.fromkeys((isd.STORE, isd.ATOMIC_STORE), _take_as_is),
    **dict.fromkeys(
        (isd.BUILD_VECTOR, isd.SCALAR_TO_VECTOR, isd.SPLAT_VECTOR, isd.INSERT_VECTOR_ELT), _take_as_is
    ),
    **dict.fromkeys(isd.REDUCTIONS, _reduce),
    isd.SETCC: _compare,
    isd.SELECT: _condition,
    isd.BRCOND: _condition,
    isd.EXTRACT_VECTOR_ELT: _extract,
    isd.CONCAT_VECTORS: _concat_operands,
    isd.PAD_VECTOR: _concat_operands,
}
