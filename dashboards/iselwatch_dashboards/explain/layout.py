"""Placing a DAG on the page: operands above their users, in layers, with few crossings."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean

from iselwatch_services.triage.explain.traces import Node

HEIGHT = 34
_PITCH = 62
_GAP = 10
_CHARACTER = 6.7
_LONGEST_LABEL = 30
_SWEEPS = 4


@dataclass(eq=False)
class Box:
    """A node, or without one, the point at which a long edge passes a layer."""

    node: Node | None
    layer: int
    x: float = 0  # of its centre
    above: list["Box"] = field(default_factory=list)
    below: list["Box"] = field(default_factory=list)

    @property
    def labels(self) -> tuple[str, str]:
        """The opcode, and under it the id and the types."""
        if self.node is None:
            return "", ""
        types, _, rest = self.node.text.partition(" = ")
        opcode = rest.split(" ")[0]
        opcode = opcode.partition("<")[0] if opcode.count("<") != opcode.count(">") else opcode
        return opcode[:_LONGEST_LABEL], f"{self.node.id}: {types}"[:_LONGEST_LABEL]

    @property
    def width(self) -> float:
        return _CHARACTER * max(map(len, self.labels)) + (14 if self.node else 0)

    @property
    def top(self) -> int:
        return _GAP + self.layer * _PITCH


@dataclass(frozen=True)
class Line:
    path: str
    kind: str
    ends: tuple[str, str]


@dataclass(frozen=True)
class Drawing:
    width: int
    height: int
    boxes: list[Box]
    lines: list[Line]


def draw(nodes: Sequence[Node]) -> Drawing:
    """`nodes` has each operand before its users, as dumps do."""
    depth: defaultdict[str, int] = defaultdict(int)  # from the root, so that a value sits just above its user
    for node in reversed(nodes):
        for edge in node.operands:
            depth[edge.node] = max(depth[edge.node], depth[node.id] + 1)
    deepest = max(depth.values(), default=0)
    boxes = {node.id: Box(node, deepest - depth[node.id]) for node in nodes}
    passing: dict[tuple[str, str, int], Box] = {}  # the edges of one result share their way down
    routes = []
    for node in nodes:
        edges = [edge for edge in node.operands if edge.node in boxes]
        for position, edge in enumerate(edges):
            start, end = boxes[edge.node], boxes[node.id]
            between = range(start.layer + 1, end.layer)
            route = [
                start,
                *(passing.setdefault((edge.node, edge.kind, n), Box(None, n)) for n in between),
                end,
            ]
            for upper, lower in pairwise(route):
                upper.below.append(lower)
                lower.above.append(upper)
            routes.append((route, (position + 1) / (len(edges) + 1), edge.kind, (edge.node, node.id)))
    everything = [*boxes.values(), *passing.values()]
    _arrange(everything, deepest + 1)
    return Drawing(
        width=round(max((box.x + box.width / 2 for box in everything), default=0)) + _GAP,
        height=deepest * _PITCH + HEIGHT + 2 * _GAP,
        boxes=list(boxes.values()),
        lines=[Line(_path(route, port), kind, ends) for route, port, kind, ends in routes],
    )


def _arrange(boxes: list[Box], count: int) -> None:
    """Sweep up and down, and move each box towards the middle of its neighbours in the layer before."""
    layers: list[list[Box]] = [[] for _ in range(count)]
    for box in boxes:
        layers[box.layer].append(box)
    for sweep in range(2 * _SWEEPS + 1):
        is_upward = sweep % 2 == 0
        for layer in reversed(layers) if is_upward else layers:
            wanted = {
                box: fmean(n.x for n in (box.below if is_upward else box.above) or [box]) for box in layer
            }
            layer.sort(key=wanted.__getitem__)
            edge = float("-inf")
            for box in layer:
                box.x = max(wanted[box], edge + _GAP + box.width / 2)
                edge = box.x + box.width / 2
            drift = fmean([box.x - wanted[box] for box in layer] or [0])
            for box in layer:
                box.x -= drift
    left = min((box.x - box.width / 2 for box in boxes), default=0)
    for box in boxes:
        box.x += _GAP - left


def _path(route: list[Box], port: float) -> str:
    """Operands enter their user from left to right, in their order."""
    x, y = route[0].x, route[0].top + HEIGHT
    parts = [f"M{x:.0f} {y}"]
    for box in route[1:]:
        to = box.x + (port - 0.5) * box.width
        middle = (y + box.top) // 2
        parts.append(
            f"C{x:.0f} {middle} {to:.0f} {middle} {to:.0f} {box.top}{'' if box.node else f'v{HEIGHT}'}"
        )
        x, y = to, box.top + HEIGHT
    return "".join(parts)
