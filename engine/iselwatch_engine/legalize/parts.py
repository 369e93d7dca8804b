"""The PARTS node: how a value of illegal type waits for its users.

Legalizing a result replaces the node by PARTS, of the same illegal type, over the promoted value, the two
halves, and so on. Each user then takes these in its place, and the PARTS node is left dead.
"""

from __future__ import annotations

from iselwatch_engine.dag import isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.known_bits import is_extended
from iselwatch_engine.dag.node import Node
from iselwatch_engine.dag.types import VT, integer
from iselwatch_engine.target.type_table import TypeAction


def made_of(dag: DAG, node: Node, *parts: Node) -> Node:
    return dag.node(isd.PARTS, node.vt, *parts)


def loaded(dag: DAG, value: Node, *loads: Node) -> Node:
    """The replacement of a load: `value`, and a chain that follows all of `loads`."""
    return dag.merge(value, dag.join([dag.result(load, 1) for load in loads]))


def action_of(dag: DAG, value: Node) -> TypeAction:
    return dag.target.types.step(value.vt)[0]


def part_type(dag: DAG, node: Node) -> VT:
    return dag.target.types.step(node.vt)[1]


def promoted(dag: DAG, value: Node, extension: str = isd.ANY_EXTEND) -> Node:
    """The promoted form of `value`, with its new bits as `extension` says."""
    wide, narrow = value.ops[0], value.vt.element
    if extension == isd.ANY_EXTEND or is_extended(dag, wide, narrow.bits, extension):
        return wide
    return dag.extend_in_register(wide, narrow, extension)


def halves(dag: DAG, value: Node) -> tuple[Node, Node]:
    """The low and the high half of any vector or integer."""
    if value.op == isd.PARTS and len(value.ops) == 2:
        return value.ops[0], value.ops[1]
    if value.vt.is_vector:
        lanes = value.vt.lanes // 2
        return dag.subvector(value, 0, lanes), dag.subvector(value, lanes, lanes)
    half = integer(value.vt.bits // 2)
    return dag.resize(value, half), dag.resize(dag.binary(isd.SRL, value, half.bits), half)


def constant_of(value: Node) -> int | None:
    """The value of a scalar constant, even one whose type has been legalized."""
    if value.op == isd.CONSTANT:
        return int(value.attr)
    if value.op != isd.PARTS or value.vt.is_vector:
        return None
    total = 0
    for part in reversed(value.ops):
        bits = constant_of(part)
        if bits is None:
            return None
        total = total << part.vt.bits | bits
    return total & value.vt.mask
