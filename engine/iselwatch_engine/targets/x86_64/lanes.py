"""Between scalars and lanes. SSE2 reaches lane 0 of any type, and any lane of words."""

from __future__ import annotations

from iselwatch_engine.dag import isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Node, is_constant_vector, splat_source, splat_value
from iselwatch_engine.dag.types import i1, i16, i32, i64, integer
from iselwatch_engine.legalize.memory import pool_load
from iselwatch_engine.target import CUSTOM, DEFAULT, KEEP, LEGAL, Lowered, Target

from .vectors import FLOATS, INTEGERS, v8i16, v16i8


def configure(target: Target) -> None:
    lowerings = {isd.BUILD_VECTOR: _build, isd.INSERT_VECTOR_ELT: _insert, isd.EXTRACT_VECTOR_ELT: _extract}
    target.actions.set((isd.SCALAR_TO_VECTOR, isd.SPLAT_VECTOR), INTEGERS + FLOATS, LEGAL)
    target.actions.set(lowerings, INTEGERS + FLOATS, CUSTOM)
    target.lowerings |= lowerings
    target.selectors[isd.BUILD_VECTOR] = _select_splat_constant
    target.combines[isd.BITCAST] = _mask_to_integer


def _word(dag: DAG, low: Node, high: Node) -> Node:
    """Of two bytes."""
    if high.op == isd.UNDEF:
        return dag.resize(low, i16)
    upper = dag.binary(isd.SHL, dag.resize(high, i16), 8)
    return upper if low.op == isd.UNDEF else dag.binary(isd.OR, dag.resize(low, i16, isd.ZERO_EXTEND), upper)


def _build(dag: DAG, node: Node) -> Lowered:
    """A splat of a constant is kept for the sake of shifts, which take it as an immediate."""
    vt = node.vt
    if any(lane.op == isd.PARTS for lane in node.ops):
        return DEFAULT
    if is_constant_vector(node):
        return DEFAULT if splat_value(node) is None else KEEP
    lanes = [dag.resize(lane, vt.element) for lane in node.ops]
    if all(lane.op == isd.UNDEF for lane in lanes[1:]):
        return dag.node(isd.SCALAR_TO_VECTOR, vt, lanes[0])
    if scalar := splat_source(node):
        return dag.node(isd.SPLAT_VECTOR, vt, dag.resize(scalar, vt.element))
    if vt is v8i16:
        return DEFAULT
    if vt is v16i8:
        words = [_word(dag, *lanes[at : at + 2]) for at in range(0, 16, 2)]
        return dag.bitcast(dag.node(isd.BUILD_VECTOR, v8i16, *words), vt)
    # Join neighbours, so that the run of filled lanes doubles each time.
    pieces = [dag.undef(vt) if x.op == isd.UNDEF else dag.node(isd.SCALAR_TO_VECTOR, vt, x) for x in lanes]
    while len(pieces) > 1:
        filled = vt.lanes // len(pieces)
        mask = [*range(filled), *range(vt.lanes, vt.lanes + filled)] + [-1] * (vt.lanes - 2 * filled)
        pieces = [dag.shuffle(a, b, mask) for a, b in zip(pieces[::2], pieces[1::2], strict=True)]
    return pieces[0]


def _select_splat_constant(dag: DAG, node: Node) -> Node | None:
    return None if splat_value(node) in (0, node.vt.mask) else pool_load(dag, node)


def _extract(dag: DAG, node: Node) -> Lowered:
    source, index = node.ops
    vt = source.vt
    if index.op != isd.CONSTANT:
        return DEFAULT
    if node.vt is not vt.element:
        return dag.resize(dag.lane(source, index.attr, vt.element), node.vt)
    if vt is v16i8:
        word = dag.lane(dag.bitcast(source, v8i16), index.attr // 2, i16)
        return dag.resize(dag.binary(isd.SRL, word, index.attr % 2 * 8), node.vt)
    if vt is v8i16 or index.attr == 0:
        return KEEP
    return dag.lane(dag.shuffle(source, dag.undef(vt), [index.attr] + [-1] * (vt.lanes - 1)), 0, node.vt)


def _insert(dag: DAG, node: Node) -> Lowered:
    (whole, scalar, index), vt = node.ops, node.vt
    if index.op != isd.CONSTANT:
        return DEFAULT
    if scalar.vt is not vt.element:
        return dag.with_operands(node, [whole, dag.resize(scalar, vt.element), index])
    if vt is v8i16:
        return KEEP
    if vt is v16i8:
        neighbour = dag.lane(whole, index.attr ^ 1, vt.element)
        word = _word(dag, neighbour, scalar) if index.attr % 2 else _word(dag, scalar, neighbour)
        position = dag.constant(index.attr // 2, i64)
        return dag.bitcast(dag.node(node.op, v8i16, dag.bitcast(whole, v8i16), word, position), vt)
    mask = [vt.lanes if lane == index.attr else lane for lane in range(vt.lanes)]
    return dag.shuffle(whole, dag.node(isd.SCALAR_TO_VECTOR, vt, scalar), mask)


def _mask_to_integer(dag: DAG, node: Node) -> Node | None:
    """One MOVMSK gathers a vector of i1 from the sign bits of its lanes."""
    mask = node.ops[0]
    if (
        node.vt is not integer(mask.vt.lanes)
        or mask.vt.element is not i1
        or mask.vt.lanes not in (2, 4, 8, 16)
    ):
        return None
    lanes = dag.resize(mask, mask.vt.with_element(integer(128 // mask.vt.lanes)), isd.SIGN_EXTEND)
    if lanes.vt is v8i16:
        lanes = dag.node("X86ISD::PACKSSWB", v16i8, lanes, lanes)
    return dag.resize(dag.node("X86ISD::MOVMSK", i32, lanes), node.vt)
