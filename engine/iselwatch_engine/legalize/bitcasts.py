"""Bitcasts from or to an illegal type. Lane 0 holds the lowest bits."""

from __future__ import annotations

from iselwatch_engine.dag import isd
from iselwatch_engine.dag.calls import spill
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Mem, Node
from iselwatch_engine.dag.types import VT, integer, is_power_of_two, vector
from iselwatch_engine.legalize.parts import halves, made_of
from iselwatch_engine.target.type_table import TypeAction

_HALVED = (TypeAction.SPLIT, TypeAction.EXPAND)
_WRAPPED = (TypeAction.SOFTEN, TypeAction.SCALARIZE)


def legalize_bitcast(dag: DAG, node: Node) -> Node:
    source, vt, types = node.ops[0], node.vt, dag.target.types
    (before, source_part), (after, part) = types.step(source.vt), types.step(vt)
    if before in _WRAPPED:
        return dag.bitcast(source.ops[0], vt)
    if after in _WRAPPED:
        return made_of(dag, node, dag.bitcast(source, part))
    if before is after is TypeAction.WIDEN and source_part.bits == part.bits:
        return made_of(dag, node, dag.bitcast(source.ops[0], part))
    if before is TypeAction.EXPAND and after is TypeAction.LEGAL and vector(source_part, 2) in types.legal:
        return dag.bitcast(dag.node(isd.BUILD_VECTOR, vector(source_part, 2), *source.ops), vt)
    if after is TypeAction.EXPAND and before is TypeAction.LEGAL and vector(part, 2) in types.legal:
        return made_of(dag, node, *dag.lanes(dag.bitcast(source, vector(part, 2)), part))
    if after in _HALVED and (before in _HALVED or (source.vt.is_vector and is_power_of_two(source.vt.lanes))):
        return made_of(dag, node, *(dag.bitcast(half, part) for half in halves(dag, source)))
    if before in _HALVED and vt.is_vector and is_power_of_two(vt.lanes):
        half = vt.with_lanes(vt.lanes // 2)
        return dag.node(isd.CONCAT_VECTORS, vt, *(dag.bitcast(x, half) for x in source.ops))
    if vt.is_vector or source.vt.is_vector:
        return _regroup(dag, source, vt)
    return through_stack(dag, source, vt)


def through_stack(dag: DAG, value: Node, vt: VT) -> Node:
    address, store = spill(dag, dag.entry, value)
    return dag.load(vt, store, address, Mem(vt, address.attr.align))


def _regroup(dag: DAG, source: Node, vt: VT) -> Node:
    """Make each lane of the result from the pieces of the source's lanes that it overlaps."""
    old, new = source.vt.element.bits, vt.element.bits
    scalars = dag.lanes(source, source.vt.element) if source.vt.is_vector else [source]
    pieces = [dag.bits_of(scalar) for scalar in scalars]
    lanes = []
    for start in range(0, vt.bits, new):
        lane = dag.constant(0, integer(new))
        for index in range(start // old, (start + new - 1) // old + 1):
            piece = dag.binary(isd.SRL, pieces[index], max(0, start - index * old))
            piece = dag.resize(piece, lane.vt, isd.ZERO_EXTEND)
            lane = dag.binary(isd.OR, lane, dag.binary(isd.SHL, piece, max(0, index * old - start)))
        lanes.append(dag.bitcast(lane, vt.element))
    return dag.node(isd.BUILD_VECTOR, vt, *lanes) if vt.is_vector else lanes[0]
