"""Changing the width of lanes within one register, by shuffling the narrow ones."""

from __future__ import annotations

from collections.abc import Sequence

from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Node
from iselwatch_engine.dag.types import VT


def spread_lanes(dag: DAG, vector: Node, start: int, wide: VT) -> Node:
    """The lanes of `vector` from `start` on, any-extended to `wide`, which has the same size."""
    ratio = vector.vt.lanes // wide.lanes
    mask = [-1 if position % ratio else start + position // ratio for position in range(vector.vt.lanes)]
    return dag.bitcast(dag.shuffle(vector, dag.undef(vector.vt), mask), wide)


def narrow_lanes(dag: DAG, vectors: Sequence[Node], narrow: VT) -> Node:
    """The lanes of one or two vectors, truncated, at the start of `narrow`, which has the size of each."""
    a, b = [*(dag.bitcast(vector, narrow) for vector in vectors), dag.undef(narrow)][:2]
    mask = list(range(0, narrow.lanes * len(vectors), narrow.lanes // vectors[0].vt.lanes))
    return dag.shuffle(a, b, mask + [-1] * (narrow.lanes - len(mask)))
