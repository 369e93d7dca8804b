"""Modules and their globals. Function bodies are parsed when asked for."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from iselwatch_engine.ir.types import VOID, FunctionType, Type
from iselwatch_engine.ir.values import NO_ATTRIBUTES, Argument, Attributes, Block, Constant


@dataclass(eq=False, repr=False, kw_only=True)
class GlobalValue(Constant):
    name: str  # unquoted and without @; empty if it has only a number
    reference: str  # as IR and MIR write it: @f, @"a b", @0
    linkage: str = "external"
    dso_local: bool = False  # stated, or implied by linkage or visibility
    thread_local: str = ""  # "", "generaldynamic", "localdynamic", "initialexec" or "localexec"
    is_declaration: bool = False
    value_type: Type = VOID
    align: int = 0  # 0 if not stated

    def __repr__(self) -> str:
        return self.reference


class GlobalVariable(GlobalValue):
    """Its initializer goes into the MIR as text, unread."""


class GlobalAlias(GlobalValue):
    """An alias or an ifunc."""


@dataclass(eq=False, slots=True)
class Body:
    arguments: Sequence[Argument]
    blocks: Sequence[Block]


@dataclass(eq=False, repr=False, kw_only=True)
class Function(GlobalValue):
    """`parse_body` makes a new Body on each call, so that only one function need be in memory."""

    function_type: FunctionType
    convention: str = "ccc"
    result_attributes: Attributes = field(default_factory=lambda: NO_ATTRIBUTES)
    parameter_attributes: Sequence[Attributes] = ()
    attributes: Attributes = field(default_factory=lambda: NO_ATTRIBUTES)
    personality: GlobalValue | None = None
    has_debug_info: bool = False
    address_taken_blocks: set[str] = field(default_factory=set)
    parse_body: Callable[[], Body] | None = None
    lines: range = range(0)  # of Module.lines, from `define` to `}`


@dataclass(eq=False)
class Module:
    lines: list[str]
    triple: str = ""
    data_layout: str = ""
    globals: dict[str, GlobalValue] = field(default_factory=dict)  # by reference
    functions: list[Function] = field(default_factory=list)  # definitions and declarations, in order
    strings: dict[str, str] = field(default_factory=dict)  # metadata nodes that hold one string, by number
    flags: dict[str, int | str] = field(default_factory=dict)  # module flags with a plain value
