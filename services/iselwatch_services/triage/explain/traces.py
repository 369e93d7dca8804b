"""One function's way through an engine: each block's DAG after each phase."""

from typing import Literal

from pydantic import BaseModel, Field

from iselwatch_services.results.outcomes import Outcome


class Edge(BaseModel):
    node: str
    kind: Literal["value", "chain", "glue"]


class Node(BaseModel):
    id: str
    text: str = Field(description="As in a dump: `i32 = add t2, t4`.")
    operands: list[Edge]
    made_by: str = Field(description="The rule, action or pattern.")
    history: list[str] = Field(description="The rewrites that led to it, the latest first.")
    ancestors: list[str] = Field(description="The nodes that it replaced, the latest first.")
    ir: int | None = Field(description="Its instruction, as an index into the trace's `ir`.")


class Phase(BaseModel):
    name: str
    title: str
    nodes: list[Node] = Field(description="Operands before their users.")

    def is_like(self, other: "Phase") -> bool:
        return {(node.id, node.text) for node in self.nodes} == {(node.id, node.text) for node in other.nodes}

    def made_since(self, earlier: "Phase | None") -> set[str]:
        """The nodes that a rewrite made, as against those that only got new operands."""
        if earlier is None:
            return set()
        old = {(node.made_by, *node.history[:1], node.ir) for node in earlier.nodes}
        return {
            node.id
            for node in self.nodes
            if node.history and (node.made_by, node.history[0], node.ir) not in old
        }


class Attempt(BaseModel):
    location: str
    pattern: str
    reason: str = Field(description="The check that failed; empty if the pattern matches.")


class Block(BaseModel):
    name: str
    phases: list[Phase]
    attempts: dict[str, list[Attempt]] = Field(description="By node, in the order of trial.")


class Trace(BaseModel):
    ir: list[str] = Field(description="The function as the selector saw it, a line each.")
    blocks: list[Block]
    outcome: Outcome
    message: str | None
    mir: str | None
