"""What the constraints of inline assembly mean on a target."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar

from iselwatch_engine.dag.node import Node
from iselwatch_engine.dag.types import VT
from iselwatch_engine.mir.description import Register

if TYPE_CHECKING:
    from iselwatch_engine.dag.graph import DAG
    from iselwatch_engine.target.lowering import Target


class Constraints(ABC):
    """A code is a constraint's letter, or its few letters. The codes of every target need not be listed."""

    #: By code: whether a constant fits, given its signed and its unsigned value.
    immediates: ClassVar[Mapping[str, Callable[[int, int], bool]]] = {}
    #: Codes that take the address of a global.
    symbols: ClassVar[frozenset[str]] = frozenset()
    memories: ClassVar[frozenset[str]] = frozenset()
    #: The codes that `register_class` answers for.
    classes: ClassVar[frozenset[str]] = frozenset({"r"})
    #: By code: the names of the few registers that it allows.
    choices: ClassVar[Mapping[str, Sequence[str]]] = {}
    #: By code: the registers that together hold one value, lowest first.
    pairs: ClassVar[Mapping[str, Sequence[str]]] = {}
    #: By name, less `llvm.` and types: the template and the constraints that an intrinsic stands for.
    intrinsics: ClassVar[Mapping[str, tuple[str, str]]] = {}
    #: The class of the registers in an address.
    address_class: ClassVar[str]

    def __init__(self, target: Target) -> None:
        self.target = target

    @abstractmethod
    def register_class(self, code: str, vt: VT) -> tuple[str, VT] | None:
        """The class that holds a `vt`, and the type that it has there. A narrower type takes several."""

    @abstractmethod
    def register(self, name: str, vt: VT | None) -> tuple[Register, VT] | None:
        """The part of the register `{name}` that holds a `vt`, and its type. With no `vt`, all of it."""

    def address(self, dag: DAG, address: Node) -> Sequence[Node]:
        """The operands of a reference to memory. It is called during selection."""
        return [address]

    def read_flag(self, condition: str, operand: int) -> str | None:
        """For `=@cc`: assembly that puts the condition, as 0 or 1, in the 32 bits of that operand."""
        return None
