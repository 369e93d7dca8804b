"""Legalization: first of types, then of operations.

A handler takes a node and returns another of the same type. It may build on any types and operations, as
whatever it makes is legalized in turn; it must only make progress.
"""

from collections.abc import Callable

from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Node

#: None means that it does not apply to this node.
Handler = Callable[[DAG, Node], Node | None]
