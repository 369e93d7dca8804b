"""The last resort for a vector operation: lane by lane, or through the stack."""

from __future__ import annotations

from functools import reduce

from iselwatch_engine.dag import condcodes as cc
from iselwatch_engine.dag import isd
from iselwatch_engine.dag.calls import spill
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Mem, Node, is_constant_vector, splat_source
from iselwatch_engine.dag.types import VT, integer, is_power_of_two, next_power_of_two
from iselwatch_engine.legalize import Handler
from iselwatch_engine.legalize.integers import has
from iselwatch_engine.legalize.memory import pool_load
from iselwatch_engine.legalize.parts import loaded


def _lanes(dag: DAG, vector: Node) -> list[Node]:
    return dag.lanes(vector, vector.vt.element)


def _build(dag: DAG, node: Node, lanes: list[Node]) -> Node:
    padding = [dag.undef(node.vt.element)] * (node.vt.lanes - len(lanes))
    return dag.node(isd.BUILD_VECTOR, node.vt, *(dag.resize(x, node.vt.element) for x in lanes), *padding)


def unroll(dag: DAG, node: Node) -> Node:
    element = node.vt.element

    def one(*ops: Node) -> Node:
        if node.op == isd.SETCC:
            return dag.negate(dag.resize(dag.setcc(ops[0], ops[1], node.attr), element, isd.ZERO_EXTEND))
        if node.op == isd.VSELECT:
            return dag.select(dag.setcc(ops[0], 0, cc.NE), *ops[1:])
        return dag.node(node.op, element, *ops, attr=node.attr)

    columns = [_lanes(dag, x) if x.vt.is_vector else [x] * node.vt.lanes for x in node.ops]
    return _build(dag, node, list(map(one, *columns)))


def _shuffle(dag: DAG, node: Node) -> Node:
    element, count = node.vt.element, node.vt.lanes
    picked = [
        dag.lane(node.ops[i // count], i % count, element) if i >= 0 else dag.undef(element)
        for i in node.attr
    ]
    return _build(dag, node, picked)


def _concat(dag: DAG, node: Node) -> Node:
    return _build(dag, node, [lane for piece in node.ops for lane in _lanes(dag, piece)])


def _pad(dag: DAG, node: Node) -> Node:
    source = node.ops[0]
    pieces, rest = divmod(node.vt.lanes, source.vt.lanes)
    if rest or source.op == isd.PARTS or not has(dag, isd.CONCAT_VECTORS, node.vt):
        return _concat(dag, node)
    return dag.node(isd.CONCAT_VECTORS, node.vt, source, *[dag.undef(source.vt)] * (pieces - 1))


def _subvector(dag: DAG, node: Node) -> Node:
    source, start = node.ops[0], node.ops[1].attr
    return _build(dag, node, [dag.lane(source, start + i, node.vt.element) for i in range(node.vt.lanes)])


def _reduce(dag: DAG, node: Node) -> Node:
    op, vector = isd.REDUCTIONS[node.op], node.ops[-1]
    vt = vector.vt
    if len(node.ops) == 1 and has(dag, op, vt) and has(dag, isd.VECTOR_SHUFFLE, vt):
        for step in range(1, vt.lanes.bit_length()):
            half = vt.lanes >> step
            upper = dag.shuffle(vector, dag.undef(vt), [*range(half, 2 * half)] + [-1] * (vt.lanes - half))
            vector = dag.binary(op, vector, upper)
        return dag.lane(vector, 0, node.vt)
    return dag.resize(
        reduce(lambda a, b: dag.binary(op, a, b), [*node.ops[:-1], *_lanes(dag, vector)]), node.vt
    )


def _addressable(vt: VT) -> VT:
    """`vt`, with lanes that each have an address of their own."""
    bits = max(8, next_power_of_two(vt.element.bits))
    return vt if bits == vt.element.bits else vt.with_element(integer(bits))


def _lane_access(dag: DAG, base: Node, vt: VT, index: Node) -> tuple[Node, Mem]:
    """An index out of range gives poison, but must not reach outside the slot."""
    inside = dag.binary(isd.AND if is_power_of_two(vt.lanes) else isd.UMIN, index, vt.lanes - 1)
    address = dag.binary(isd.ADD, base, dag.binary(isd.SHL, inside, vt.element.bytes.bit_length() - 1))
    return address, Mem(vt.element, min(vt.element.bytes, base.attr.align))


def _extract(dag: DAG, node: Node) -> Node:
    vector, index = node.ops
    vt = _addressable(vector.vt)
    if vt.is_float != vector.vt.is_float:
        bits = dag.bitcast(vector, vector.vt.as_integer())
        return dag.bitcast(dag.node(node.op, bits.vt.element, bits, index), node.vt)
    if vector not in dag.spills:
        dag.spills[vector] = spill(dag, dag.entry, dag.resize(vector, vt))
    base, store = dag.spills[vector]
    return dag.resize(dag.load(vt.element, store, *_lane_access(dag, base, vt, index)), node.vt)


def _insert(dag: DAG, node: Node) -> Node:
    vector, scalar, index = node.ops
    vt = _addressable(node.vt)
    if vt.is_float != node.vt.is_float:
        bits = [dag.bitcast(each, each.vt.as_integer()) for each in (vector, scalar)]
        return dag.bitcast(dag.node(node.op, bits[0].vt, *bits, index), node.vt)
    base, store = spill(dag, dag.entry, dag.resize(vector, vt))
    store = dag.store(store, dag.resize(scalar, vt.element), *_lane_access(dag, base, vt, index))
    return dag.resize(dag.load(vt, store, base, Mem(vt, base.attr.align)), node.vt)


def _build_vector(dag: DAG, node: Node) -> Node:
    vt = node.vt
    defined = [(index, lane) for index, lane in enumerate(node.ops) if lane.op != isd.UNDEF]
    if is_constant_vector(node):
        return pool_load(dag, node)
    if (scalar := splat_source(node)) and dag.target.is_legal(isd.SPLAT_VECTOR, vt):
        return dag.node(isd.SPLAT_VECTOR, vt, scalar)
    if has(dag, isd.INSERT_VECTOR_ELT, vt):
        vector = dag.undef(vt)
        for index, lane in defined:
            vector = dag.node(isd.INSERT_VECTOR_ELT, vt, vector, lane, dag.constant(index, dag.pointer))
        return vector
    whole = Mem(vt, min(vt.bytes, dag.target.stack_align))
    base, size = dag.stack_temporary(vt.bytes, whole.align), vt.element.bytes
    stores = [
        dag.store(dag.entry, x, dag.offset(base, i * size), whole.piece(vt.element, i * size))
        for i, x in defined
    ]
    return dag.load(vt, dag.join(stores), base, whole)


def _load(dag: DAG, node: Node) -> Node:
    (chain, address), mem = node.ops, node.attr
    element, size = mem.vt.element, mem.vt.element.bytes
    loads = [
        dag.load(node.vt.element, chain, dag.offset(address, at), mem.piece(element, at, mem.extension))
        for at in range(0, mem.vt.bytes, size)
    ]
    return loaded(dag, _build(dag, node, loads), *loads)


def _store(dag: DAG, node: Node) -> Node:
    (chain, value, address), mem = node.ops, node.attr
    element, size = mem.vt.element, mem.vt.element.bytes
    places = zip(_lanes(dag, value), range(0, mem.vt.bytes, size), strict=True)
    return dag.join(
        [dag.store(chain, lane, dag.offset(address, at), mem.piece(element, at)) for lane, at in places]
    )


EXPANSIONS: dict[str, Handler] = {
    **dict.fromkeys((*isd.LANEWISE, isd.SELECT), unroll),
    **dict.fromkeys(isd.REDUCTIONS, _reduce),
    isd.VECTOR_SHUFFLE: _shuffle,
    isd.CONCAT_VECTORS: _concat,
    isd.PAD_VECTOR: _pad,
    isd.EXTRACT_SUBVECTOR: _subvector,
    isd.SCALAR_TO_VECTOR: lambda dag, node: _build(dag, node, [node.ops[0]]),
    isd.SPLAT_VECTOR: lambda dag, node: dag.splat(node.vt, node.ops[0]),
    isd.EXTRACT_VECTOR_ELT: _extract,
    isd.INSERT_VECTOR_ELT: _insert,
    isd.BUILD_VECTOR: _build_vector,
    isd.LOAD: _load,
    isd.STORE: _store,
}
