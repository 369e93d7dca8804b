"""Type inference: constraints narrow each value's set of possible types, and leave their reasons."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from iselwatch_engine.dag.types import VT
from iselwatch_engine.patterns.machine import TYPE_SETS, Machine
from iselwatch_engine.patterns.operators import Operator
from iselwatch_engine.tablegen.records import BadValue, Record, is_a

_KINDS: dict[str, tuple[str, Callable[[VT], bool]]] = {
    "pointer": ("a scalar integer", lambda vt: vt.is_integer and not vt.is_vector),
    "integer": ("an integer", lambda vt: vt.is_integer),
    "float": ("floating point", lambda vt: vt.is_float),
    "vector": ("a vector", lambda vt: vt.is_vector),
}
_RELATIONS: dict[str, tuple[str, Callable[[VT, VT], bool]]] = {
    "narrower": ("narrower than", lambda a, b: a.element.bits < b.element.bits),
    "element": ("the element of", lambda a, b: b.is_vector and a is b.element),
    "subvector": ("a part of", lambda a, b: a.is_vector and a.element is b.element and a.lanes < b.lanes),
    "lanes": ("of as many lanes as", lambda a, b: a.is_vector == b.is_vector and a.lanes == b.lanes),
    "size": ("as large as", lambda a, b: a.bits == b.bits),
}


class TypeVariable:
    """The type of one value. Variables that must be equal share a `root`, which holds what is known."""

    def __init__(self, what: str, types: Sequence[VT]) -> None:
        self.what = what
        self.types = types
        self.summary = "anything"
        self.reason = ""
        self.is_stated = False  # narrowed by a list of types, not only by a kind or a relation
        self._parent: TypeVariable | None = None

    @property
    def root(self) -> TypeVariable:
        return self._parent.root if self._parent else self

    def describe(self) -> str:
        root = self.root
        return f"{self.what} is {root.summary}" + (f" ({root.reason})" if root.reason else "")

    def narrow(self, types: Sequence[VT], summary: str, reason: str, is_stated: bool) -> None:
        root = self.root
        # The order of the first list stated is kept: its first type is the default.
        first, second = (types, root.types) if is_stated and not root.is_stated else (root.types, types)
        left = [*filter(set(second).__contains__, first)]
        if not left:
            raise _contradiction(f"{self.describe()}, but must be {summary} ({reason})")
        if len(left) < len(root.types):
            root.summary = summary if len(left) == len(types) else _listed(left)
            root.reason = reason if len(left) == len(types) else f"{root.reason}, and {reason}"
        root.types, root.is_stated = left, root.is_stated or is_stated

    def unify(self, other: TypeVariable, reason: str) -> None:
        theirs = other.root
        if theirs is self.root:
            return
        if set(theirs.types).isdisjoint(self.root.types):
            raise _contradiction(
                f"{self.describe()} and {other.describe()}, but they must be equal ({reason})"
            )
        self.narrow(theirs.types, theirs.summary, theirs.reason, theirs.is_stated)
        theirs._parent = self.root


class Inference:
    """The constraints of one pattern."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self._universe = list(machine.value_types.values())
        self._relations: list[tuple[str, TypeVariable, TypeVariable, str]] = []

    def variable(self, what: str) -> TypeVariable:
        return TypeVariable(what, self._universe)

    def declare(self, variable: TypeVariable, declaration: Record, reason: str) -> None:
        """Apply a value type, a register class or an operand."""
        if is_a(declaration, "RegisterClass"):
            reason += f", register class {declaration.name} at {declaration.location}"
            self.state(variable, self.machine.classes[declaration].types, reason)
        elif is_a(declaration, "Operand"):
            self.declare(
                variable, declaration["Type"], f"{reason}, {declaration.name} at {declaration.location}"
            )
        elif declaration.name == "iPTR":
            self._require_kind(variable, "pointer", reason)
        elif declaration.name not in TYPE_SETS:
            self.state(variable, [self.machine.value_types[declaration.name]], reason)

    def state(self, variable: TypeVariable, types: Sequence[VT], reason: str) -> None:
        if types:
            variable.narrow(types, _listed(types), reason, is_stated=True)

    def _require_kind(self, variable: TypeVariable, kind: str, reason: str) -> None:
        summary, test = _KINDS[kind]
        variable.narrow([*filter(test, self._universe)], summary, reason, is_stated=False)

    def apply(self, operator: Operator, variables: Sequence[TypeVariable]) -> None:
        """Apply an operator's constraints to its results and operands."""
        reason = f"by {operator.record.name} at {operator.record.location}"
        for kind, position, other, type_ in operator.constraints:
            if max(position, other) >= len(variables):
                raise BadValue(f"a type constraint of {operator.record.name} names an operand that it lacks")
            variable = variables[position]
            if kind == "type" and type_:
                self.declare(variable, type_, reason)
            elif kind == "same":
                variable.unify(variables[other], reason)
            elif kind in _KINDS:
                self._require_kind(variable, kind, reason)
            else:
                self._relations.append((kind, variable, variables[other], reason))

    def solve(self) -> None:
        """Narrow by the relations until nothing changes."""
        changed = True
        while changed:
            changed = False
            for kind, a, b, reason in self._relations:
                phrase, holds = _RELATIONS[kind]
                pairs = [(x, y) for x in a.root.types for y in b.root.types if holds(x, y)]
                if not pairs:
                    problem = f"the first must be {phrase} the second ({reason})"
                    raise _contradiction(f"{a.describe()} and {b.describe()}, but {problem}")
                for variable, column in zip((a, b), zip(*pairs, strict=True), strict=True):
                    types = [*dict.fromkeys(column)]
                    if len(types) < len(variable.root.types):
                        variable.narrow(types, _listed(types), reason, is_stated=len(types) == 1)
                        changed = True


def _listed(types: Iterable[VT]) -> str:
    names = [vt.name for vt in types]
    return " or ".join(names if len(names) <= 8 else [*names[:7], "others"])


def _contradiction(text: str) -> BadValue:
    return BadValue(f"Type inference contradiction: {text}")
