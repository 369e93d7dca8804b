"""Intrinsics that rearrange lanes, or access memory under a mask."""

from __future__ import annotations

from iselwatch_engine.builder.block import BlockBuilder, Handler
from iselwatch_engine.dag import condcodes as cc
from iselwatch_engine.dag import isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Mem, Node
from iselwatch_engine.dag.types import VT, common_alignment, i1, next_power_of_two
from iselwatch_engine.errors import Unsupported
from iselwatch_engine.ir.values import Instruction


def gather_lanes(dag: DAG, vectors: list[Node], mask: list[int]) -> Node:
    """Lanes of one or two vectors of any lengths. In `mask`, the second's follow the first's."""
    left, right, count = vectors[0], vectors[-1], len(mask)
    lanes = left.vt.lanes
    if left.vt is right.vt and count == 2 * lanes and all(i in (-1, at) for at, i in enumerate(mask)):
        return dag.node(isd.CONCAT_VECTORS, left.vt.with_lanes(count), left, right)
    source, start = (left, mask[0]) if mask[0] < lanes else (right, mask[0] - lanes)
    is_run = start >= 0 and mask == list(range(mask[0], mask[0] + count))
    if is_run and start % count == 0 and start + count <= source.vt.lanes:
        return dag.subvector(source, start, count)
    # A VECTOR_SHUFFLE has as many lanes as its operands, so whatever is shorter is padded.
    width = max(count, lanes, right.vt.lanes)
    padded = [index + (width - lanes) * (index >= lanes) for index in mask] + [-1] * (width - count)
    shuffled = dag.shuffle(dag.with_lane_count(left, width), dag.with_lane_count(right, width), padded)
    return dag.with_lane_count(shuffled, count)


def _reverse(b: BlockBuilder, inst: Instruction) -> Node:
    vector = b.value(inst.operands[0])
    return gather_lanes(b.dag, [vector], list(reversed(range(vector.vt.lanes))))


def _extract(b: BlockBuilder, inst: Instruction) -> Node:
    vector, start = map(b.value, inst.operands)
    return gather_lanes(b.dag, [vector], [start.attr + index for index in range(b.types[inst.type].lanes)])


def _insert(b: BlockBuilder, inst: Instruction) -> Node:
    vector, piece, start = map(b.value, inst.operands)
    mask = list(range(vector.vt.lanes))
    mask[start.attr : start.attr + piece.vt.lanes] = range(len(mask), len(mask) + piece.vt.lanes)
    return gather_lanes(b.dag, [vector, piece], mask)


def _interleave(b: BlockBuilder, inst: Instruction) -> Node:
    vectors = [b.value(operand) for operand in inst.operands]
    lanes = vectors[0].vt.lanes
    return gather_lanes(b.dag, vectors, [index // 2 + index % 2 * lanes for index in range(2 * lanes)])


def _deinterleave(b: BlockBuilder, inst: Instruction) -> list[Node]:
    vector = b.value(inst.operands[0])
    return [gather_lanes(b.dag, [vector], list(range(start, vector.vt.lanes, 2))) for start in (0, 1)]


def _splice(is_left: bool) -> Handler:
    def lower(b: BlockBuilder, inst: Instruction) -> Node:
        *vectors, offset = map(b.value, inst.operands)
        lanes = vectors[0].vt.lanes
        if offset.op != isd.CONSTANT or offset.attr > lanes:
            raise Unsupported("a splice at a variable offset")
        start = offset.attr if is_left else lanes - offset.attr
        return gather_lanes(b.dag, vectors, list(range(start, start + lanes)))

    return lower


def _steps(dag: DAG, vt: VT) -> Node:
    return dag.node(isd.BUILD_VECTOR, vt, *(dag.constant(index, vt.element) for index in range(vt.lanes)))


def _active_lanes(b: BlockBuilder, inst: Instruction) -> Node:
    dag, mask = b.dag, b.types[inst.type]
    first, end = map(b.value, inst.operands)
    vt = mask.with_element(first.vt)
    indices = dag.binary(isd.UADDSAT, dag.splat(vt, first), _steps(dag, vt))
    return dag.setcc(indices, dag.splat(vt, end), cc.ULT, mask)


def _masked_accesses(b: BlockBuilder, inst: Instruction, at: int, vt: VT) -> list[tuple[Node, Mem]]:
    """An access for each lane. One that is off goes to a scratch slot instead, which spares a branch."""
    assert inst.call is not None
    dag, element = b.dag, vt.element
    pointer, mask = b.value(inst.operands[at]), b.value(inst.operands[at + 1])
    align = inst.call.alignment(at)
    if pointer.vt.is_vector:
        addresses = dag.lanes(pointer, dag.pointer)
    else:
        addresses = [dag.offset(pointer, index * element.bytes) for index in range(vt.lanes)]
    mem = Mem(element, common_alignment(align, element.bytes))
    scratch = dag.stack_temporary(element.bytes, next_power_of_two(mem.align))
    return [
        (dag.select(on, address, scratch), mem)
        for on, address in zip(dag.lanes(mask, i1), addresses, strict=True)
    ]


def _masked_load(b: BlockBuilder, inst: Instruction) -> Node:
    dag, vt = b.dag, b.types[inst.type]
    loads = [dag.load(vt.element, b.chain, *access) for access in _masked_accesses(b, inst, 0, vt)]
    b.loads += loads
    return dag.select(
        b.value(inst.operands[1]), dag.node(isd.BUILD_VECTOR, vt, *loads), b.value(inst.operands[2])
    )


def _masked_store(b: BlockBuilder, inst: Instruction) -> None:
    """In lane order, since the addresses of a scatter may be equal."""
    value = b.value(inst.operands[0])
    lanes = b.dag.lanes(value, value.vt.element)
    for lane, access in zip(lanes, _masked_accesses(b, inst, 1, value.vt), strict=True):
        b.chain = b.dag.store(b.flush(), lane, *access)


HANDLERS: dict[str, Handler] = {
    "vector.reverse": _reverse,
    "vector.extract": _extract,
    "vector.insert": _insert,
    "vector.interleave2": _interleave,
    "vector.deinterleave2": _deinterleave,
    "vector.splice.left": _splice(is_left=True),
    "vector.splice.right": _splice(is_left=False),
    "stepvector": lambda b, inst: _steps(b.dag, b.types[inst.type]),
    "get.active.lane.mask": _active_lanes,
    "masked.load": _masked_load,
    "masked.gather": _masked_load,
    "masked.store": _masked_store,
    "masked.scatter": _masked_store,
}
