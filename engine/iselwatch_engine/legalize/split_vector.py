"""Splitting a vector into halves, and scalarizing one that has a single lane.

What has no handler here is done lane by lane.
"""

from __future__ import annotations

from iselwatch_engine.dag import isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Node
from iselwatch_engine.dag.types import integer
from iselwatch_engine.legalize import Handler
from iselwatch_engine.legalize.parts import action_of, halves, loaded, made_of, part_type
from iselwatch_engine.target.type_table import TypeAction


def _on_halves(dag: DAG, node: Node) -> list[Node]:
    half = node.vt.with_lanes(node.vt.lanes // 2)
    operands = [halves(dag, x) if x.vt.is_vector else (x, x) for x in node.ops]
    return [dag.node(node.op, half, *each, attr=node.attr) for each in zip(*operands, strict=True)]


def _lanewise(dag: DAG, node: Node) -> Node:
    source = node.ops[0]
    if node.op in isd.EXTENSIONS and source.op != isd.PARTS and node.vt.bits > 2 * source.vt.bits:
        # Extending a legal vector in steps keeps each step in whole registers.
        step = source.vt.with_element(integer(2 * source.vt.element.bits))
        if step in dag.target.types.legal:
            pieces = halves(dag, dag.resize(source, step, node.op))
            return made_of(dag, node, *(dag.resize(x, part_type(dag, node), node.op) for x in pieces))
    return made_of(dag, node, *_on_halves(dag, node))


def _build(dag: DAG, node: Node) -> Node | None:
    half, middle = part_type(dag, node), len(node.ops) // 2
    if len(node.ops) % 2:
        return None
    return made_of(
        dag, node, dag.node(node.op, half, *node.ops[:middle]), dag.node(node.op, half, *node.ops[middle:])
    )


def _pad(dag: DAG, node: Node) -> Node:
    source, half = node.ops[0], part_type(dag, node)
    if source.vt.lanes > half.lanes:
        return source.ops[0]  # it is widened to our type
    return made_of(dag, node, dag.with_lane_count(source, half.lanes), dag.undef(half))


def _subvector(dag: DAG, node: Node) -> Node | None:
    source, start, lanes = node.ops[0], node.ops[1].attr, node.vt.lanes
    action = action_of(dag, source)
    if action is TypeAction.WIDEN:
        return dag.subvector(source.ops[0], start, lanes)
    if action is not TypeAction.SPLIT:
        return None
    half = source.vt.lanes // 2
    return (
        dag.subvector(source.ops[start // half], start % half, lanes)
        if start % half + lanes <= half
        else None
    )


def _insert(dag: DAG, node: Node) -> Node | None:
    vector, scalar, index = node.ops
    if index.op != isd.CONSTANT:
        return None
    parts = list(vector.ops)
    which, position = divmod(index.attr, parts[0].vt.lanes)
    parts[which] = dag.node(node.op, parts[0].vt, parts[which], scalar, dag.constant(position, index.vt))
    return made_of(dag, node, *parts)


def _shuffle(dag: DAG, node: Node) -> Node:
    """Each half of the result is a shuffle of two of the four input halves, or else of two such shuffles."""
    inputs, half = [*node.ops[0].ops, *node.ops[1].ops], part_type(dag, node)
    lanes = half.lanes

    def gather(mask: tuple[int, ...], sources: list[int]) -> Node:
        a, b = [*(inputs[source] for source in sources), dag.undef(half), dag.undef(half)][:2]
        local = [sources.index(i // lanes) * lanes + i % lanes if i // lanes in sources else -1 for i in mask]
        return dag.shuffle(a, b, local)

    results = []
    for mask in (node.attr[:lanes], node.attr[lanes:]):
        used = sorted({index // lanes for index in mask if index >= 0})
        result = gather(mask, used[:2])
        if used[2:]:
            blend = [-1 if i < 0 else at + lanes * (i // lanes in used[2:]) for at, i in enumerate(mask)]
            result = dag.shuffle(result, gather(mask, used[2:]), blend)
        results.append(result)
    return made_of(dag, node, *results)


def _load(dag: DAG, node: Node) -> Node | None:
    (chain, address), mem, half = node.ops, node.attr, part_type(dag, node)
    if mem.vt.element.bits % 8:
        return None
    piece = mem.vt.with_lanes(half.lanes)
    loads = [
        dag.load(half, chain, dag.offset(address, at), mem.piece(piece, at, mem.extension))
        for at in (0, piece.bytes)
    ]
    return loaded(dag, made_of(dag, node, *loads), *loads)


RESULTS: dict[str, Handler] = {
    **dict.fromkeys((*isd.LANEWISE, isd.SELECT), _lanewise),
    isd.BUILD_VECTOR: _build,
    isd.CONCAT_VECTORS: _build,
    isd.PAD_VECTOR: _pad,
    isd.EXTRACT_SUBVECTOR: _subvector,
    isd.INSERT_VECTOR_ELT: _insert,
    isd.VECTOR_SHUFFLE: _shuffle,
    isd.LOAD: _load,
}


def _store(dag: DAG, node: Node) -> Node | None:
    (chain, value, address), mem = node.ops, node.attr
    if mem.vt.element.bits % 8:
        return None
    piece = mem.vt.with_lanes(mem.vt.lanes // 2)
    places = zip(value.ops, (0, piece.bytes), strict=True)
    return dag.join(
        [dag.store(chain, half, dag.offset(address, at), mem.piece(piece, at)) for half, at in places]
    )


def _extract(dag: DAG, node: Node) -> Node | None:
    vector, index = node.ops
    if index.op != isd.CONSTANT:
        return None
    which, position = divmod(index.attr, vector.vt.lanes // 2)
    return dag.lane(vector.ops[which], position, node.vt)


def _reduce(dag: DAG, node: Node) -> Node:
    low, high = node.ops[-1].ops
    if len(node.ops) == 2:
        return dag.node(node.op, node.vt, dag.node(node.op, node.vt, node.ops[0], low), high)
    return dag.node(node.op, node.vt, dag.binary(isd.REDUCTIONS[node.op], low, high))


OPERANDS: dict[str, Handler] = {
    **dict.fromkeys(
        isd.LANEWISE, lambda dag, node: dag.node(isd.CONCAT_VECTORS, node.vt, *_on_halves(dag, node))
    ),
    **dict.fromkeys(isd.REDUCTIONS, _reduce),
    isd.STORE: _store,
    isd.EXTRACT_VECTOR_ELT: _extract,
    isd.EXTRACT_SUBVECTOR: _subvector,
}

SCALAR_RESULTS: dict[str, Handler] = {
    isd.BUILD_VECTOR: lambda dag, node: made_of(dag, node, dag.resize(node.ops[0], node.vt.element)),
    isd.INSERT_VECTOR_ELT: lambda dag, node: dag.splat(node.vt, node.ops[1]),
}
SCALAR_OPERANDS: dict[str, Handler] = {
    isd.EXTRACT_VECTOR_ELT: lambda dag, node: dag.resize(node.ops[0].ops[0], node.vt),
}
