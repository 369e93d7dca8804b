"""Registers and instructions, as a target's TableGen files describe them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from iselwatch_engine.dag.types import VT


class Register(NamedTuple):
    """A physical register. `name` is MIR's, in lower case and without `$`."""

    name: str

    def __str__(self) -> str:
        return f"${self.name}"


NO_REGISTER = Register("noreg")


@dataclass(frozen=True, eq=False, slots=True)
class RegisterClass:
    """`name` is MIR's, in lower case. A class whose members are all in another is its subclass."""

    name: str
    types: tuple[VT, ...]
    members: frozenset[Register]


@dataclass(frozen=True, slots=True)
class Operand:
    """One explicit operand in MIR: a register of a class, or else an immediate, a symbol or a block."""

    name: str
    register_class: RegisterClass | None = None
    values: range | None = None  # the immediates that fit
    early_clobber: bool = False


@dataclass(eq=False, slots=True)
class Instruction:
    name: str
    outs: tuple[Operand, ...] = ()
    ins: tuple[Operand, ...] = ()  # with the parts of a complex operand spelled out
    defs: tuple[Register, ...] = ()  # implicit
    uses: tuple[Register, ...] = ()  # implicit
    may_load: bool = False
    may_store: bool = False
    defs_are_operands: bool = False  # MIR has them among the operands, and none before the name
    uses_custom_inserter: bool = False  # a function in the target's `inserters` emits it
    # What emission asks of every instruction, worked out once. Each operand comes with its index.
    register_ins: tuple[tuple[int, RegisterClass], ...] = field(init=False, repr=False)
    ranged_ins: tuple[tuple[int, range], ...] = field(init=False, repr=False)
    early_clobbers: tuple[int, ...] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        ins = list(enumerate(self.ins))
        self.register_ins = tuple((at, each.register_class) for at, each in ins if each.register_class)
        self.ranged_ins = tuple((at, each.values) for at, each in ins if each.values is not None)
        self.early_clobbers = tuple(at for at, each in enumerate(self.outs) if each.early_clobber)


class MachineOp(NamedTuple):
    """The attribute of a selected node.

    The node's operands are the instruction's `ins`, then a value for each of `copy_in`; its results are the
    `outs` (trailing ones may be left out), then a value for each of `copy_out`. Chains and glue follow both.
    """

    instruction: Instruction
    mem: object = None  # the Mem of the access that it performs
    copy_in: tuple[Register, ...] = ()  # filled just before the instruction
    copy_out: tuple[Register, ...] = ()  # read just after it
    extra: object = None  # the CallInfo of a call or stack map, or the AsmInfo of inline assembly


# Instructions that every target has.
COPY = Instruction("COPY")
PHI = Instruction("PHI")
IMPLICIT_DEF = Instruction("IMPLICIT_DEF")
EH_LABEL = Instruction("EH_LABEL")
INLINEASM = Instruction("INLINEASM", defs_are_operands=True)
INLINEASM_BR = Instruction("INLINEASM_BR", defs_are_operands=True)
#: (value, RAW_OPERAND with a class's name); emitted as a COPY.
COPY_TO_REGCLASS = Instruction("COPY_TO_REGCLASS")
#: (value, RAW_OPERAND `%subreg.NAME`); emitted as a COPY from the sub-register.
EXTRACT_SUBREG = Instruction("EXTRACT_SUBREG")
#: (outer value, inner value, RAW_OPERAND `%subreg.NAME`)
INSERT_SUBREG = Instruction("INSERT_SUBREG")
#: (TargetConstant 0, inner value, RAW_OPERAND `%subreg.NAME`)
SUBREG_TO_REG = Instruction("SUBREG_TO_REG")
#: (RAW_OPERAND with a class's name, then pairs of a value and a RAW_OPERAND `%subreg.NAME`)
REG_SEQUENCE = Instruction("REG_SEQUENCE")

GENERIC_INSTRUCTIONS = {
    instruction.name: instruction
    for instruction in (
        COPY, IMPLICIT_DEF, COPY_TO_REGCLASS, EXTRACT_SUBREG, INSERT_SUBREG, SUBREG_TO_REG, REG_SEQUENCE
    )
}  # fmt: skip
