"""The Expand action, which is also type legalization's last resort."""

from __future__ import annotations

from iselwatch_engine.dag import isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Node
from iselwatch_engine.dag.types import ppcf128
from iselwatch_engine.legalize import control, floating, integers, lanes, memory
from iselwatch_engine.legalize.double_double import expand_double_double
from iselwatch_engine.legalize.libcalls import library_call
from iselwatch_engine.target.actions import EXPAND

_FROM_OTHER_OPERATIONS = integers.EXPANSIONS | floating.EXPANSIONS | memory.EXPANSIONS | control.EXPANSIONS


def expand(dag: DAG, node: Node) -> Node | None:
    """`node` from other operations; or else lane by lane; or else from the run-time library."""
    has_vectors = node.vt.is_vector or any(operand.vt.is_vector for operand in node.ops)
    if not has_vectors and any(each.vt is ppcf128 for each in (node, *node.ops)):
        return expand_double_double(dag, node)
    handler = _FROM_OTHER_OPERATIONS.get(node.op)
    if handler and (not has_vectors or _stays_in_vectors(dag, node)) and (new := handler(dag, node)):
        return new
    if has_vectors:
        handler = lanes.EXPANSIONS.get(node.op)
        return handler(dag, node) if handler else None
    return library_call(dag, node)


def _stays_in_vectors(dag: DAG, node: Node) -> bool:
    """Whether to expand a vector operation as a whole. It pays only if the simple ones exist for its type."""
    if node.op not in isd.LANEWISE:
        return True
    vt = dag.target.types.register_type(node.vt.as_integer())
    return vt.is_vector and all(
        dag.target.actions.get(op, vt) is not EXPAND for op in (isd.AND, isd.OR, isd.XOR)
    )
