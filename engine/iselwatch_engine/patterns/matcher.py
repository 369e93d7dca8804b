"""Finds the best pattern for a node, or says why each one fails."""

from __future__ import annotations

import marshal
from collections.abc import Callable
from functools import lru_cache
from operator import attrgetter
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
_OPCODE = attrgetter("op")
_Shape = tuple[object, ...]  # a node's opcode, its type, and its operands' opcodes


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


class _Index:
    """A description's patterns as functions. All targets of that description share it, and its warmth."""

    def __init__(self, description: Description) -> None:
        helpers = (
            signed,
            splat_value,
            splat_source,
            can_fold,
            input_chain,
            combined_access,
            MachineOp,
            Register,
        )
        # What the code of patterns can name.
        self.names: dict[str, object] = {name: parse_type(name) for name in description.value_types}
        self.names |= {helper.__name__: helper for helper in helpers}
        self.names |= {"isd": isd, "CHAIN": CHAIN, "GLUE": GLUE, "transformed": _transformed}
        self.names["operations"] = description.operations
        self.by_opcode: dict[str, list[Pattern]] = {}
        for pattern in description.patterns:
            self.by_opcode.setdefault(pattern.opcode, []).append(pattern)
        self._by_shape: dict[_Shape, list[Pattern]] = {}
        #: By the predicates that do not hold, so that targets with the same features share them.
        self.candidates: dict[frozenset[str], dict[_Shape, list[tuple[_Function, str]]]] = {}
        self._functions: dict[bytes, _Function] = {}

    def shortlist(self, shape: _Shape, node: Node) -> list[Pattern]:
        if shape not in self._by_shape:
            opcodes = set(enumerate(map(_OPCODE, node.ops)))
            self._by_shape[shape] = [
                pattern
                for pattern in self.by_opcode.get(node.op, ())
                if (pattern.types is None or node.vt.name in pattern.types)
                and opcodes.issuperset(pattern.operand_opcodes)
            ]
        return self._by_shape[shape]

    def function(self, pattern: Pattern) -> _Function:
        if pattern.code not in self._functions:
            self._functions[pattern.code] = FunctionType(marshal.loads(pattern.code), self.names)
        return self._functions[pattern.code]


_index_of = lru_cache(maxsize=16)(_Index)


class Matcher:
    def __init__(self, description: Description, target: object) -> None:
        self._index = _index_of(description)
        self._disabled = {
            name for name, code in description.predicates.items() if not self._holds(name, code, target)
        }
        self._by_shape = self._index.candidates.setdefault(frozenset(self._disabled), {})  # filled on demand

    def _holds(self, name: str, code: str, target: object) -> bool:
        try:
            return bool(eval(code, {**self._index.names, "target": target}))
        except Exception as error:
            raise TargetError(f"the predicate {name} fails: {error!r}") from error

    def allows(self, pattern: Pattern) -> bool:
        """Whether the target has the features that `pattern` requires."""
        return self._disabled.isdisjoint(pattern.predicates)

    def select(self, dag: DAG, node: Node) -> Selected | None:
        shape = (node.op, node.vt, *map(_OPCODE, node.ops))
        candidates = self._by_shape.get(shape)
        if candidates is None:
            candidates = self._by_shape[shape] = [
                (self._index.function(pattern), pattern.location)
                for pattern in self._index.shortlist(shape, node)
                if self._disabled.isdisjoint(pattern.predicates)
            ]
        for function, location in candidates:
            outcome, folded = function(dag, node)
            if outcome.__class__ is Node:
                return tuple.__new__(Selected, (outcome, folded, location))  # skips a slow constructor
        return None

    def explain(self, dag: DAG, node: Node) -> list[Attempt]:
        """Every pattern for the node's opcode, in the order of trial, with the first check that it fails."""
        attempts = []
        for pattern in self._index.by_opcode.get(node.op, ()):
            if missing := [name for name in pattern.predicates if name in self._disabled]:
                reason = f"the target lacks {', '.join(missing)}"
            else:
                outcome, culprit = self._index.function(pattern)(dag, node)
                reason = (
                    ""
                    if isinstance(outcome, Node)
                    else pattern.failures[outcome].replace("{}", repr(culprit), 1)
                )
            attempts.append(Attempt(pattern.location, pattern.text, reason))
        return [*dict.fromkeys(attempts)]
