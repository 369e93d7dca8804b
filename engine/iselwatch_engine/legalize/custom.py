"""The one contract of custom lowering, for type and operation legalization alike."""

from __future__ import annotations

from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Node
from iselwatch_engine.dag.printer import describe
from iselwatch_engine.errors import InvariantError, RewriteCycle
from iselwatch_engine.target.actions import Answer, Lowered


def lower_custom(dag: DAG, node: Node) -> Lowered:
    """The target's replacement for `node`, or its answer KEEP or DEFAULT."""
    hook = dag.target.lowerings[node.op]
    answer = hook(dag, node)
    if isinstance(answer, Answer) or (
        isinstance(answer, Node) and answer is not node and answer.vts == node.vts
    ):
        return answer
    name = getattr(hook, "__name__", "the hook")
    if answer is node:
        raise RewriteCycle(
            f"Custom lowering replaces a node by itself: {describe(node)}", f"{name} should return KEEP."
        )
    if not isinstance(answer, Node):
        advice = f"{name} returned {answer!r}. It must return a node, KEEP or DEFAULT."
        raise InvariantError(f"Custom lowering gave no answer: {describe(node)}", advice)
    if len(node.vts) == 1 and answer.vt is node.vt:
        return answer
    advice = f"{name} returned {describe(answer)}. For several results, use dag.merge."
    raise InvariantError(f"Custom lowering changed the types of {describe(node)}", advice)
