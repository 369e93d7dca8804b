"""The combiner: local rewrites that keep the value and make the DAG cheaper.

Rules need not ask what is legal. The driver drops any result that the current level does not allow.
"""

from __future__ import annotations

from iselwatch_engine.combine import arithmetic, conditions, division, extensions, floating, vectors
from iselwatch_engine.dag import isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Node
from iselwatch_engine.dag.rewrite import Rewriter
from iselwatch_engine.legalize.operations import is_legal

RULES = arithmetic.RULES | division.RULES | conditions.RULES | extensions.RULES
RULES |= floating.RULES | vectors.RULES


class Combiner(Rewriter):
    def visit(self, node: Node) -> Node | None:
        dag = self.dag
        for rules in (RULES, dag.target.combines):
            if node.op in rules:
                dag.step = f"the combine of {node.op}"
                new = rules[node.op](dag, node)
                if new and new is not node and _is_allowed(dag, new, self.settled):
                    return new
        return None


class _Substitution(Rewriter):
    """Replaces the loads that their users have absorbed. The combiner had already passed them by then."""

    def visit(self, node: Node) -> Node | None:
        return self.dag.substitutions.get(node)

    def rebuild(self, node: Node) -> Node:
        return self.visit(node) or super().rebuild(node)


def combine(dag: DAG) -> None:
    own = dag.target.combines
    if candidates := {node for node in dag.nodes() if node.op in RULES or node.op in own}:
        Combiner(dag).run(candidates)
    if dag.substitutions:
        if not dag.substitutions.keys().isdisjoint(dag.nodes()):
            _Substitution(dag).run(dag.substitutions)
        dag.substitutions.clear()


def _is_allowed(dag: DAG, value: Node, settled: dict[Node, Node]) -> bool:
    """Whether every node that a rule has added under `value` is as legal as the DAG already is."""
    if not dag.types_are_legal:
        return True
    legal = dag.target.types.legal
    added = [value]
    seen = {value}
    for node in added:
        if settled.get(node) is node or node.op in isd.OPERAND_LEAVES:
            continue
        if not legal.issuperset(node.vts) or (dag.operations_are_legal and not is_legal(dag, node)):
            return False
        added += [operand for operand in node.ops if operand not in seen]
        seen.update(node.ops)
    return True
