"""Instruction selection: cover a legal DAG with machine nodes, users before their operands."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace

from iselwatch_engine.dag import isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Node
from iselwatch_engine.dag.printer import operand_tree, provenance
from iselwatch_engine.dag.types import CHAIN, GLUE
from iselwatch_engine.errors import CannotSelect
from iselwatch_engine.mir.description import COPY, EH_LABEL, IMPLICIT_DEF, INLINEASM, Instruction, MachineOp
from iselwatch_engine.mir.inline_asm import Kind

#: What stays in a selected DAG beside machine nodes.
STRUCTURE = isd.OPERAND_LEAVES | {
    isd.MACHINE, isd.ENTRY_TOKEN, isd.TOKEN_FACTOR, isd.RESULT, isd.COPY_FROM_REG, isd.COPY_TO_REG
}  # fmt: skip

_KEPT = STRUCTURE | {isd.MERGE_VALUES}
_STAND_INS = frozenset({isd.RESULT, isd.MERGE_VALUES})
_MOST_ATTEMPTS_SHOWN = 12


def select(dag: DAG) -> None:
    Selector(dag).run()


class Selector:
    def __init__(self, dag: DAG) -> None:
        self.dag = dag
        self.chosen: dict[Node, Node] = {}
        self.folded_chains: dict[Node, Node] = {}

    def run(self) -> None:
        kept = self._choose()
        # The DAG is finished with, so its nodes may now be pointed at the selected ones in place.
        chosen, resolved = self.chosen, []
        for node in kept:
            if node.op != isd.RESULT and node.ops:
                operands = []
                for operand in node.ops:
                    is_moved = operand in chosen or operand.op in _STAND_INS
                    operands.append(self._resolve(operand) if is_moved else operand)
                resolved.append((node, operands))
        self.dag.root = self._resolve(self.dag.root)
        for node, operands in resolved:
            node.ops = tuple(operands)

    def _choose(self) -> Iterable[Node]:
        """Fill `chosen` for each node that is needed. Returns the nodes that stay, selected ones included."""
        dag, chosen = self.dag, self.chosen
        needed = {dag.root}
        kept: dict[Node, None] = {}
        nodes = dag.nodes()
        original = dag.uses
        for node in reversed(nodes):
            if node not in needed or node in self.folded_chains or (not node.ops and node.op in _KEPT):
                continue
            pending = [node]
            while pending:
                current = pending.pop()
                if current in chosen or current in kept:
                    continue
                if current.op in _KEPT:
                    kept[current] = None
                    operands = current.ops
                else:
                    dag.source = current
                    new = (
                        _GENERIC[current.op](self, current)
                        if current.op in _GENERIC
                        else self._match(current)
                    )
                    chosen[current] = new
                    operands = (new,)
                for operand in operands:
                    # A load must wait its turn, as a user further up may yet absorb it.
                    if operand.id < node.id and operand in original:
                        needed.add(operand)
                        if operand.op == isd.LOAD and current.op == isd.MACHINE:
                            # An address mode may have reached it through a value that others still need.
                            original[operand] += 1
                    elif operand.ops or operand.op not in _KEPT:
                        pending.append(operand)
        return kept

    def _resolve(self, value: Node) -> Node:
        index = 0
        while True:
            if value in self.chosen:
                value = self.chosen[value]
            elif value.op == isd.RESULT:
                value, index = value.ops[0], value.attr
                if value in self.folded_chains:
                    value, index = self.folded_chains[value], 0
            elif value.op == isd.MERGE_VALUES:
                value, index = value.ops[index], 0
            else:
                return self.dag.result(value, index) if index else value

    def _match(self, node: Node) -> Node:
        dag, target = self.dag, self.dag.target
        if node.op in target.selectors and (new := target.selectors[node.op](dag, node)) is not None:
            return new
        sets_flags = node.vts[-1] is GLUE
        if sets_flags:
            self._protect_loads(node)
        selected = target.matcher.select(dag, node)
        if selected is None:
            raise CannotSelect(f"Cannot select: {operand_tree(node)}", explain_failure(dag, node))
        new, folded, location = selected
        dag.function.patterns[location] += 1
        for load in folded:
            self.folded_chains[load] = load.ops[0] if sets_flags else dag.result(new, new.vts.index(CHAIN))
        if sets_flags and folded:
            return dag.merge(*(result for result in dag.results(new) if result.vt is not CHAIN))
        return new

    def _protect_loads(self, node: Node) -> None:
        """What sets flags is emitted before each reader, so it may absorb no load that a write follows."""
        below = [*node.ops, *(inner for operand in node.ops for inner in operand.ops)]
        for load in below:
            if load.op == isd.LOAD and (load.attr.volatile or self._is_followed(load)):
                self.dag.uses[load] = self.dag.uses.get(load, 1) + 1

    def _is_followed(self, load: Node) -> bool:
        """The builder puts a load's chain to use only if a side effect comes after it."""
        return self.dag.result(load, 1) in self.dag.uses

    def _call(self, node: Node) -> Node:
        dag, info = self.dag, node.attr
        chain, callee, *values = node.ops
        if info.is_tail:
            name, operands = dag.target.select_tail_call(dag, callee, info.popped_bytes)
        else:
            name, operands = dag.target.select_call(dag, callee)
        op = MachineOp(dag.target.description.instructions[name], None, info.arguments, info.results, info)
        return dag.machine(op, node.vts, *operands, *values, chain)

    def _return(self, node: Node) -> Node:
        dag = self.dag
        name, operands = dag.target.select_return(dag)
        op = MachineOp(dag.target.description.instructions[name], copy_in=node.attr)
        return dag.machine(op, CHAIN, *operands, *node.ops[1:], node.ops[0])

    def _call_frame(self, node: Node) -> Node:
        setup = self.dag.target.description.instructions[self.dag.target.call_frame_instructions[0]]
        numbers = [self.dag.target_constant(0 if index else node.attr[0]) for index in range(len(setup.ins))]
        return self.dag.machine(setup, CHAIN, *numbers, node.ops[0])

    def _stackmap(self, node: Node) -> Node:
        info = node.attr
        op = MachineOp(Instruction(node.op.upper()), None, info.arguments, info.results, info)
        return self.dag.machine(op, node.vts, *node.ops[1:], node.ops[0])

    def _inline_asm(self, node: Node) -> Node:
        dag, rules, remaining = self.dag, self.dag.target.constraints, iter(node.ops[1:])
        groups = []
        operands: list[Node] = []
        for group in node.attr.groups:
            if group.kind is Kind.MEMORY and rules:
                address = rules.address(dag, next(remaining))
                group = group._replace(size=len(address))
                operands += address
            elif group.kind in (Kind.USE, Kind.IMMEDIATE):
                operands += [next(remaining) for _ in range(group.size)]
            groups.append(group)
        op = MachineOp(INLINEASM, extra=replace(node.attr, groups=groups))
        return dag.machine(op, CHAIN, *operands, node.ops[0])

    def _label(self, node: Node) -> Node:
        return self.dag.machine(EH_LABEL, CHAIN, self.dag.raw_operand(f"<mcsymbol {node.attr}>"), node.ops[0])


_GENERIC: dict[str, Callable[[Selector, Node], Node]] = {
    isd.CALL: Selector._call,
    isd.TAIL_CALL: Selector._call,
    isd.RETURN: Selector._return,
    isd.CALLSEQ_START: Selector._call_frame,
    isd.STACKMAP: Selector._stackmap,
    isd.PATCHPOINT: Selector._stackmap,
    isd.INLINEASM: Selector._inline_asm,
    isd.EH_LABEL: Selector._label,
    isd.ASSERT_SEXT: lambda self, node: node.ops[0],
    isd.ASSERT_ZEXT: lambda self, node: node.ops[0],
    isd.UNDEF: lambda self, node: self.dag.machine(IMPLICIT_DEF, node.vt),
    isd.FREEZE: lambda self, node: self.dag.machine(COPY, node.vt, node.ops[0]),
}


def explain_failure(dag: DAG, node: Node) -> str:
    """Where `node` came from, and why each pattern for its opcode did not match."""
    lines = [f"t{node.id} was", *(f"  {line}" for line in provenance(node))]
    attempts = dag.target.matcher.explain(dag, node)
    lines.append(
        f"Patterns tried for {node.op}:" if attempts else f"The target has no pattern for {node.op}."
    )
    # Those that fail on the type of the result alone are the least telling.
    attempts = sorted(attempts, key=lambda attempt: attempt.reason.startswith("the node"))
    for attempt in attempts[:_MOST_ATTEMPTS_SHOWN]:
        lines += (f"  {attempt.location}: {attempt.pattern}", f"    {attempt.reason}")
    if len(attempts) > _MOST_ATTEMPTS_SHOWN:
        lines.append(f"  and {len(attempts) - _MOST_ATTEMPTS_SHOWN} more")
    return "\n".join(lines)
