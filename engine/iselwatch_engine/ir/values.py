"""IR values other than globals: constants, arguments, instructions and blocks. All hash by identity."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any

from iselwatch_engine.ir.types import LABEL, VOID, FunctionType, Type

# `zeroext` is {"zeroext": ""}, `align 8` {"align": 8}, `byval(%T)` {"byval": the Type},
# `memory(none)` {"memory": "none"} and `"target-cpu"="x"` {'"target-cpu"': "x"}. A string attribute keeps its
# quotes, since `"naked"` means nothing to LLVM while `naked` does.
Attributes = Mapping[str, str | int | Type]
NO_ATTRIBUTES: Attributes = MappingProxyType({})


@dataclass(eq=False, slots=True)
class Value:
    type: Type


@dataclass(eq=False, slots=True)
class Constant(Value):
    pass


@dataclass(eq=False, slots=True)
class ConstantInt(Constant):
    """`value` is unsigned. `null` is a zero of pointer type."""

    value: int
    signed: int


@dataclass(eq=False, slots=True)
class ConstantFloat(Constant):
    """The bit pattern in the type's own format."""

    bits: int


@dataclass(eq=False, slots=True)
class ConstantZero(Constant):
    """`zeroinitializer` of a vector, array or struct, and `none`."""


@dataclass(eq=False, slots=True)
class Undef(Constant):
    """`undef` or `poison`."""


@dataclass(eq=False, slots=True)
class ConstantAggregate(Constant):
    """A vector, array or struct. Splats and strings are spelled out; a scalable splat has one element."""

    elements: Sequence[Value]


@dataclass(eq=False, slots=True)
class BlockAddress(Constant):
    function: str
    block: str


@dataclass(eq=False, slots=True)
class OpaqueConstant(Constant):
    """`dso_local_equivalent`, `no_cfi` or `ptrauth`, as `kind` says."""

    kind: str
    operands: Sequence[Value]


@dataclass(eq=False, slots=True)
class Metadata(Value):
    """A `metadata` argument of an intrinsic, as written: `!3`, `!"round.dynamic"`."""

    text: str


@dataclass(eq=False, slots=True)
class InlineAsm(Value):
    """`flags` holds any of sideeffect, alignstack, inteldialect and unwind."""

    template: str
    constraints: str
    flags: frozenset[str]


@dataclass(eq=False, slots=True)
class Argument(Value):
    name: str
    index: int
    attributes: Attributes


@dataclass(eq=False, slots=True)
class CallSite:
    """What a call, invoke or callbr has beyond its arguments."""

    callee: Value
    function_type: FunctionType
    convention: str  # "ccc", "fastcc", "cc10", ...
    tail: str  # "", "tail", "musttail" or "notail"
    result_attributes: Attributes
    argument_attributes: Sequence[Attributes]
    attributes: Attributes
    bundles: Sequence[tuple[str, Sequence[Value]]]

    def alignment(self, argument: int, default: int = 1) -> int:
        return int(str(self.argument_attributes[argument].get("align", default)))


class Instruction(Value):
    """An instruction, or a constant expression (`block` is None). `opcode` is LLVM's keyword.

    `operands` are the values in the order of the text. Blocks are never among them:

        br           operands [] or [condition]         targets [destination] or [if true, if false]
        switch       operands [value, *case values]     targets [default, *case destinations]
        indirectbr   operands [address]                 targets the possible destinations
        phi          operands the incoming values       targets the block that each comes from
        call         operands the arguments             call
        invoke       operands the arguments             call, targets [normal, unwind]
        callbr       operands the arguments             call, targets [fallthrough, *indirect]
        landingpad   operands the clauses; a filter is an array     flags may hold `cleanup`
        alloca       operands [count]                   element_type, align
        load         operands [address]                 align, ordering
        store        operands [value, address]          align, ordering
        atomicrmw    operands [address, value]          predicate (the operation), align, ordering
        cmpxchg      operands [address, old, new]       align, ordering, failure_ordering
        getelementptr  operands [base, *indices]        element_type
        icmp, fcmp   operands [left, right]             predicate
        extractvalue, insertvalue                       indices
        shufflevector  operands [left, right]           indices (the mask; -1 is poison)
    """

    # Class-level defaults keep the many plain instructions small and quick to make.
    opcode: str = ""
    operands: Sequence[Value] = ()
    name: str = ""  # without %; a number if it has none, and empty if it has no result
    text: str = ""
    block: Block | None = None
    flags: frozenset[str] = frozenset()  # nsw, exact, inbounds, volatile, weak, nnan, fast, ...
    targets: Sequence[Block] = ()
    predicate: str = ""
    element_type: Type = VOID
    align: int = 0
    ordering: str = ""  # empty unless atomic
    failure_ordering: str = ""
    sync_scope: str = ""
    indices: Sequence[int] = ()
    call: CallSite | None = None
    location: str = ""  # its `!dbg` attachment, such as !12

    def __repr__(self) -> str:
        return self.text.strip() or f"{self.type} {self.opcode} (...)"


@dataclass(eq=False, repr=False, slots=True)
class Block(Value):
    type: Type = LABEL
    name: str = ""  # without %; a number if it has none
    instructions: list[Instruction] = field(default_factory=list)

    @property
    def successors(self) -> Sequence[Block]:
        return self.instructions[-1].targets

    def __repr__(self) -> str:
        return f"%{self.name}"


def is_static_alloca(value: Instruction, entry: Block) -> bool:
    return value.opcode == "alloca" and value.block is entry and type(value.operands[0]) is ConstantInt


def make_instruction(
    block: Block, text: str, opcode: str, type_: Type, *operands: Value, **fields: Any
) -> Instruction:
    """Append an instruction that the input does not have. `text` stands for it in messages."""
    made = Instruction(type_)
    vars(made).update(fields, opcode=opcode, operands=operands, block=block, text=text)
    block.instructions.append(made)
    return made
