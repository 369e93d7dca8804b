"""Finds the best pattern for a node, or says why each one fails."""

from __future__ import annotations

import marshal
from collections.abc import Callable
from types import FunctionType
from typing import TYPE_CHECKING, Any, NamedTuple

from iselwatch_engine.dag import isd
from iselwatch_engine.dag.node import Node, splat_source, splat_value
from iselwatch_engine.dag.types import CHAIN, GLUE, i64, parse_type, signed
from iselwatch_engine.errors import TargetError
from iselwatch_engine.mir.description import MachineOp, Register
from iselwatch_engine.patterns.description import Description, Pattern
from iselwatch_engine.patterns.folding import can_fold, combined_access, input_chain

if TYPE_CHECKING:
    from iselwatch_engine.dag.graph import DAG

_Function = Callable[["DAG", Node], tuple[Any, Any]]


class Selected(NamedTuple):
    """`node` has the old node's results. If `folded` is not empty it has a chain, which replaces theirs."""

    node: Node
    folded: tuple[Node, ...]
    location: str


class Attempt(NamedTuple):
    location: str
    pattern: str
    reason: str  # empty if the pattern matches


def _transformed(dag: DAG, value: int | Node) -> Node:
    return value if isinstance(value, Node) else dag.target_constant(int(value), i64)


class Matcher:
    def __init__(self, description: Description, target: object) -> None:
        # What the code of patterns can name.
        self._names: dict[str, object] = {name: parse_type(name) for name in description.value_types}
        self._names |= {
            "target": target,
            "isd": isd,
            "CHAIN": CHAIN,
            "GLUE": GLUE,
            "transformed": _transformed,
        }
        for helper in (
            signed,
            splat_value,
            splat_source,
            can_fold,
            input_chain,
            combined_access,
            MachineOp,
            Register,
        ):
            self._names[helper.__name__] = helper
        self._names["operations"] = {name: MachineOp(i) for name, i in description.instructions.items()}
        self._disabled = {
            name for name, code in description.predicates.items() if not self._holds(name, code)
        }
        self._by_opcode: dict[str, list[Pattern]] = {}
        for pattern in description.patterns:
            self._by_opcode.setdefault(pattern.opcode, []).append(pattern)
        # Filled on demand: the patterns left by a node's opcode, its type and its operands' opcodes.
        self._by_shape: dict[tuple[object, ...], list[tuple[_Function, str]]] = {}
        self._functions: dict[bytes, _Function] = {}

    def _holds(self, name: str, code: str) -> bool:
        try:
            return bool(eval(code, self._names))
        except Exception as error:
            raise TargetError(f"the predicate {name} fails: {error!r}") from error

    def allows(self, pattern: Pattern) -> bool:
        """Whether the target has the features that `pattern` requires."""
        return self._disabled.isdisjoint(pattern.predicates)

    def select(self, dag: DAG, node: Node) -> Selected | None:
        shape = (node.op, node.vt, *[operand.op for operand in node.ops])
        candidates = self._by_shape.get(shape)
        if candidates is None:
            candidates = self._by_shape[shape] = self._candidates(node)
        for function, location in candidates:
            outcome, folded = function(dag, node)
            if outcome.__class__ is Node:
                return Selected(outcome, folded, location)
        return None

    def explain(self, dag: DAG, node: Node) -> list[Attempt]:
        """Every pattern for the node's opcode, in the order of trial, with the first check that it fails."""
        attempts = []
        for pattern in self._by_opcode.get(node.op, ()):
            if missing := [name for name in pattern.predicates if name in self._disabled]:
                reason = f"the target lacks {', '.join(missing)}"
            else:
                outcome, culprit = self._function(pattern)(dag, node)
                reason = (
                    ""
                    if isinstance(outcome, Node)
                    else pattern.failures[outcome].replace("{}", repr(culprit), 1)
                )
            attempts.append(Attempt(pattern.location, pattern.text, reason))
        return [*dict.fromkeys(attempts)]

    def _candidates(self, node: Node) -> list[tuple[_Function, str]]:
        opcodes = {(position, operand.op) for position, operand in enumerate(node.ops)}
        return [
            (self._function(pattern), pattern.location)
            for pattern in self._by_opcode.get(node.op, ())
            if (pattern.types is None or node.vt.name in pattern.types)
            and opcodes.issuperset(pattern.operand_opcodes)
            and self._disabled.isdisjoint(pattern.predicates)
        ]

    def _function(self, pattern: Pattern) -> _Function:
        if pattern.code not in self._functions:
            self._functions[pattern.code] = FunctionType(marshal.loads(pattern.code), self._names)
        return self._functions[pattern.code]
