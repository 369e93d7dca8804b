"""Softening: a float lives in an integer of its size. Arithmetic on it is left to the run-time library."""

from __future__ import annotations

from iselwatch_engine.dag import isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Node
from iselwatch_engine.legalize import Handler
from iselwatch_engine.legalize.parts import loaded, made_of, part_type


def _load(dag: DAG, node: Node) -> Node | None:
    if node.attr.extension:
        return None
    bits = part_type(dag, node)
    load = dag.load(bits, node.ops[0], node.ops[1], node.attr._replace(vt=bits))
    return loaded(dag, made_of(dag, node, load), load)


def _store(dag: DAG, node: Node) -> Node:
    chain, value, address = node.ops
    return dag.store(chain, value.ops[0], address, node.attr._replace(vt=value.ops[0].vt))


def _on_bits(dag: DAG, node: Node) -> Node:
    """For operations that only move their operands' bits."""
    operands = [dag.bitcast(x, x.vt.as_integer()) if x.vt.is_float else x for x in node.ops]
    return dag.bitcast(dag.node(node.op, node.vt.as_integer(), *operands), node.vt)


RESULTS: dict[str, Handler] = {
    **dict.fromkeys((isd.SELECT, isd.FREEZE, isd.EXTRACT_VECTOR_ELT), _on_bits),
    isd.CONSTANT_FP: lambda dag, node: made_of(dag, node, dag.constant(node.attr, part_type(dag, node))),
    isd.LOAD: _load,
}
OPERANDS: dict[str, Handler] = {
    **dict.fromkeys((isd.BUILD_VECTOR, isd.SCALAR_TO_VECTOR, isd.INSERT_VECTOR_ELT), _on_bits),
    isd.STORE: _store,
}
