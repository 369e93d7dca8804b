"""Reading the DAGs, and who made each node, from what an LLVM with assertions prints."""

import re
from dataclasses import dataclass
from typing import Literal

from iselwatch_services.triage.explain.traces import Attempt, Block, Edge, Node, Phase
from iselwatch_workers.ir.body import find_definition, without_comments

FLAGS = [
    "-debug-only=isel,isel-dump,selectiondag,dagcombine,legalize-types,legalizevectorops,legalizedag",
    "-dag-dump-verbose",
    "-print-isel-input",
]
_PHASES = {
    "Initial": "build",
    "Optimized lowered": "combine1",
    "Type-legalized": "legalize-types",
    "Optimized type-legalized": "combine2",
    "Vector-legalized": "legalize-vectors",
    "Vector/type-legalized": "legalize-types2",
    "Optimized vector-legalized": "combine-vectors",
    "Legalized": "legalize-ops",
    "Optimized legalized": "combine3",
    "Selected": "select",
}
_HEADING = re.compile(rf"(({'|'.join(_PHASES)}) selection DAG): %bb\.(\d+) '(.*)'$")
_NODE = re.compile(r"(?P<id>t\d+): (?P<text>(?P<types>[\w,.]+) = .*)")
_REFERENCE = re.compile(r"<[^<>]*>|'[^']*'|(?<![\w%@.$])(t\d+)(?::(\d+))?\b")
_NOISE = re.compile(r" \[(?:ORD|ID)=-?\d+\]| # D:\d| 0x[0-9a-f]+(?=>)")
_ORDER = re.compile(r"\[ORD=(\d+)\]")
# What precedes the node that a phase turns to.
_VISITS = {
    "Combining: ": "combine",
    "Legalizing node: ": "type legalization",
    "Legalizing vector op: ": "vector legalization",
    "Legalizing: ": "operation legalization",
    "ISEL: Starting selection on root node: ": "selection",
}
_TYPE_ACTION = re.compile(
    r"((?:Promote|Expand|Soften|Soft promote|Split|Scalarize|Widen) [a-z ]*[a-z]) ?\d*: "
)
_ACTIONS = {
    "Trying custom legalization": "Custom",
    "Trying to expand node": "Expand",
    "Trying to convert node to libcall": "LibCall",
    "Trying to promote node": "Promote",
}
_REJECTION = re.compile(r"  (Match failed|Skipped scope entry \(due to false predicate\)) at index (\d+)")
_MATCH = ("  Morphed node: ", "  Created node: ")
_LONGEST_HISTORY = 20


@dataclass(frozen=True)
class _Origin:
    """One rewrite: what was done, and to which node."""

    action: str
    node: str | None = None
    text: str = ""
    earlier: "_Origin | None" = None


def read_log(log: str, symbol: str) -> tuple[list[str], list[Block]]:
    """The function's IR as the selector saw it, and its blocks."""
    printed = re.findall(r"^define .*\{\n(?:.*\n)*?\}", log, re.MULTILINE)
    definitions = (find_definition(text.encode().decode("latin-1"), symbol) for text in printed)
    text = next((found.text.encode("latin-1").decode() for found in definitions if found), "")
    ir = [line for line in without_comments(text).splitlines() if line and "#dbg_" not in line]
    # Both leave instructions out of a DAG's count, which is all that ties a node to one.
    is_traceable = not re.search(r"^(?:Enabling fast-isel|Eliding argument copy)", log, re.MULTILINE)
    reader = _Reader(symbol, _counted_lines(ir) if is_traceable else [])
    for line in log.splitlines():
        reader.read(line)
    return ir, reader.blocks


def _counted_lines(ir: list[str]) -> list[list[int]]:
    """For each block, the line that each value of a node's ORD stands for. 1 is what comes before any."""
    blocks: list[list[int]] = []
    for index, line in enumerate(ir):
        if index == 0 or (index > 1 and line.endswith(":")):
            blocks.append([index, index])
        elif re.match(r"  [%a-z]", line) and not re.search(r" = phi |@llvm\.dbg\.", line):
            blocks[-1].append(index)
    return blocks


class _Reader:
    def __init__(self, symbol: str, counted: list[list[int]]) -> None:
        self.blocks: list[Block] = []
        self._symbol = symbol
        self._counted = counted
        self._lines: list[int] = []
        self._block = Block(name="", phases=[], attempts={})
        self._dump: list[re.Match[str]] | None = None
        self._origins: dict[str, _Origin] = {}
        self._doing = _Origin("build")

    def read(self, line: str) -> None:
        node = _NODE.search(line)
        if heading := _HEADING.match(line):
            self._start_dump(heading)
        elif self._dump is None:
            self._note(line, node)
        elif node and line.startswith(" "):
            self._dump.append(node)
        elif not line.startswith("SelectionDAG has"):
            types = {found["id"]: found["types"].split(",") for found in self._dump}
            self._block.phases[-1].nodes = [self._node(found, types) for found in self._dump]
            self._dump = None

    def _start_dump(self, heading: re.Match[str]) -> None:
        title, name, number, where = heading[1], _PHASES[heading[2]], int(heading[3]), heading[4]
        if name == "build":
            label = where.removeprefix(f"{self._symbol}:")
            self._block = Block(name=f"bb.{number}.{label}".rstrip("."), phases=[], attempts={})
            self._origins = {}
            self._lines = self._counted[number] if number < len(self._counted) else []
            if label != where:
                self.blocks.append(self._block)
        self._block.phases.append(Phase(name=name, title=title, nodes=[]))
        self._dump = []

    def _note(self, line: str, node: re.Match[str] | None) -> None:
        doing = self._doing
        attempts = self._block.attempts
        if node and (action := _VISITS.get(line[: node.start()])):
            self._doing = _Origin(action, node["id"], _NOISE.sub("", node[0]), self._origins.get(node["id"]))
        elif detail := _ACTIONS.get(line) or ((found := _TYPE_ACTION.match(line)) and found[1]):
            action = f"{doing.action.partition(' (')[0]} ({detail})"
            self._doing = _Origin(action, doing.node, doing.text, doing.earlier)
        elif (rejection := _REJECTION.match(line)) and doing.node:
            reason = "a check failed" if rejection[1] == "Match failed" else "a predicate is false"
            attempt = Attempt(location=f"matcher table index {rejection[2]}", pattern="", reason=reason)
            attempts.setdefault(doing.node, []).append(attempt)
        elif node and line.startswith(_MATCH) and doing.node:
            self._origins[node["id"]] = doing
            attempt = Attempt(location="matcher table", pattern=_NOISE.sub("", node["text"]), reason="")
            attempts.setdefault(doing.node, []).append(attempt)
        elif node and line.startswith("Creating"):
            self._origins[node["id"]] = doing

    def _node(self, found: re.Match[str], types: dict[str, list[str]]) -> Node:
        origin = self._origins.setdefault(found["id"], _Origin(self._block.phases[-1].name))
        steps: list[_Origin] = []
        step: _Origin | None = origin
        while step and step.node and len(steps) < _LONGEST_HISTORY:
            steps.append(step)
            step = step.earlier
        order = int(ordered[1]) if (ordered := _ORDER.search(found["text"])) else len(self._lines)
        return Node(
            id=found["id"],
            text=_NOISE.sub("", found["text"]),
            operands=[
                Edge(node=name, kind=_kind(types[name], int(index or 0)))
                for name, index in _REFERENCE.findall(found["text"])
                if name in types
            ],
            made_by=origin.action,
            history=[f"{step.action} on {step.text}" for step in steps],
            ancestors=[step.node for step in steps if step.node],
            ir=self._lines[order] if order < len(self._lines) else None,
        )


def _kind(types: list[str], index: int) -> Literal["value", "chain", "glue"]:
    result = types[index] if index < len(types) else ""
    return "chain" if result == "ch" else "glue" if result == "glue" else "value"
