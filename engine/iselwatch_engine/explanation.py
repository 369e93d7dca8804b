"""What `-explain` and `-list-patterns` write: the engine's work as JSON, for other programs to show."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from iselwatch_engine.builder.function import ModuleContext
from iselwatch_engine.dag import isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Node
from iselwatch_engine.dag.printer import describe, in_post_order
from iselwatch_engine.dag.types import CHAIN, GLUE
from iselwatch_engine.ir.module import Function, Module
from iselwatch_engine.ir.values import Instruction
from iselwatch_engine.mir.function import MachineBlock
from iselwatch_engine.pipeline import PHASES, Phase, select_function
from iselwatch_engine.selection import STRUCTURE
from iselwatch_engine.target import Target

Record = dict[str, Any]
_LONGEST_HISTORY = 20
_SELECT = PHASES[-1].name


def pattern_list(target: Target) -> str:
    """The forms of each pattern that the target's features allow, by FILE:LINE."""
    forms: dict[str, dict[str, None]] = {}
    for pattern in target.description.patterns:
        if target.matcher.allows(pattern):
            forms.setdefault(pattern.location, {})[pattern.text] = None
    return json.dumps({location: sorted(texts) for location, texts in forms.items()})


def write(path: Path, context: ModuleContext, module: Module, function: Function) -> None:
    """Append one line. A function that fails is recorded as far as it gets; its real selection says why."""
    ir = [line for index in function.lines if (line := module.lines[index].rstrip())]
    recorder = _Recorder(ir)
    with suppress(Exception):
        select_function(context, function, observer=recorder.observe)
    with path.open("a", encoding="utf-8") as file:
        print(json.dumps({"function": function.name, "ir": ir, "blocks": recorder.blocks}), file=file)


class _Recorder:
    def __init__(self, ir: list[str]) -> None:
        self.blocks: list[Record] = []
        self._ir = [line.strip() for line in ir]
        self._attempts: dict[str, list[Record]] = {}
        self._selectors: dict[Node, str] = {}  # what is going to select each node

    def observe(self, phase: Phase, block: MachineBlock, dag: DAG) -> None:
        if phase is PHASES[0]:
            self._attempts, self._selectors = {}, {}
            label = str(block.origin).removeprefix("%")
            name = f"{str(block).removeprefix('%')}{'' if label.isdigit() else f'.{label}'}"
            self.blocks.append({"name": name, "phases": [], "attempts": self._attempts})
        nodes = [node for node in in_post_order(dag.root) if node.op != isd.RESULT and _is_listed(node)]
        listed = set(nodes)
        records = [self._node(node, listed) for node in nodes]
        self.blocks[-1]["phases"].append({"name": phase.name, "title": phase.title, "nodes": records})
        if phase is PHASES[-2]:
            self._note_attempts(dag)

    def _note_attempts(self, dag: DAG) -> None:
        """Up to the first pattern that matches. What the matcher builds on the way is thrown away."""
        for node in dag.nodes():
            if node.op not in STRUCTURE:
                dag.source, dag.step = node, _SELECT
                hook = dag.target.selectors.get(node.op)
                if hook and hook(dag, node) is not None:
                    self._selectors[node] = f"the target's selector for {node.op}"
                    continue
                attempts = dag.target.matcher.explain(dag, node)
                match = next((index for index, each in enumerate(attempts) if not each.reason), len(attempts))
                if match < len(attempts):
                    self._selectors[node] = f"pattern {attempts[match].location}"
                if attempts:
                    self._attempts[f"t{node.id}"] = [each._asdict() for each in attempts[: match + 1]]

    def _node(self, node: Node, listed: set[Node]) -> Record:
        history, ancestors = [], []
        current = node
        while isinstance(current.source, Node):
            history.append(f"{self._maker(current)} on {describe(current.source)}")
            ancestors.append(f"t{current.source.id}")
            current = current.source
        operands = [(each.ops[0] if each.op == isd.RESULT else each, each.vt) for each in node.ops]
        return {
            "id": f"t{node.id}",
            "text": describe(node).partition(": ")[2],
            "operands": [
                {"node": f"t{each.id}", "kind": "chain" if vt is CHAIN else "glue" if vt is GLUE else "value"}
                for each, vt in operands
                if each in listed
            ],
            "made_by": self._maker(node),
            "history": history[:_LONGEST_HISTORY],
            "ancestors": ancestors[:_LONGEST_HISTORY],
            "ir": self._line_of(current.source),
        }

    def _maker(self, node: Node) -> str:
        if node.step.startswith(_SELECT) and isinstance(node.source, Node):
            return self._selectors.get(node.source, "selection")
        return node.step or PHASES[0].name

    def _line_of(self, source: object) -> int | None:
        if not isinstance(source, Instruction):
            return 0 if isinstance(source, Function) else None
        label = f"{source.block.name}:" if source.block else None
        # Two blocks may hold the same `store` or `ret`, so the search starts at the instruction's own.
        start = next(
            (i for i, line in enumerate(self._ir) if line.replace('"', "").split(" ")[0] == label), 0
        )
        with suppress(ValueError):
            return self._ir.index(source.text.strip(), start)
        return None


def _is_listed(node: Node) -> bool:
    """Constants and other leaves are spelled out in their users."""
    return bool(node.ops) or node.op in (isd.ENTRY_TOKEN, isd.MACHINE, isd.GLOBAL_ADDRESS, isd.CONSTANT_POOL)
