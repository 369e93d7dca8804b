"""Folding a load, or any node with a chain, into the instruction that uses it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from iselwatch_engine.dag import isd
from iselwatch_engine.dag.node import Mem, Node
from iselwatch_engine.dag.types import CHAIN

if TYPE_CHECKING:
    from iselwatch_engine.dag.graph import DAG

# Giving up on a long search keeps selection linear.
_SEARCH_LIMIT = 64


def input_chain(dag: DAG, matched: Sequence[Node]) -> Node:
    """What the matched nodes wait for, other than each other."""
    inner = {dag.result(node, node.vts.index(CHAIN)) for node in matched}
    chains: list[Node] = []
    for node in matched:
        chain = node.ops[0]
        chains += chain.ops if chain.op == isd.TOKEN_FACTOR and not inner.isdisjoint(chain.ops) else [chain]
    return dag.join([*dict.fromkeys(chain for chain in chains if chain not in inner)] or [dag.entry])


def can_fold(node: Node, inputs: Sequence[Node]) -> bool:
    """Whether no input depends on `node`, which would make a cycle.

    An input may not wait for any later chain either: two folds, each harmless alone, could close a cycle.
    """
    pending = [value for value in inputs if value.id >= node.id]
    seen = set(pending)
    while pending and len(seen) <= _SEARCH_LIMIT:
        value = pending.pop()
        producer = value.ops[0] if value.op == isd.RESULT else value
        if value is node or (value.vt is CHAIN and value.op != isd.TOKEN_FACTOR and producer.id >= node.id):
            return False
        later = {operand for operand in value.ops if operand.id >= node.id} - seen
        seen |= later
        pending += later
    return not pending


def combined_access(*accesses: Mem) -> Mem:
    """The access of an instruction that reads and writes."""
    return accesses[0]._replace(volatile=any(access.volatile for access in accesses), invariant=False)
