"""Inline assembly as an instruction: a template, and groups of operands that each follow a word of flags."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum, IntFlag
from typing import NamedTuple

from iselwatch_engine.mir.description import COPY, INLINEASM, INLINEASM_BR, Register, RegisterClass
from iselwatch_engine.mir.function import MachineFunction, MachineInstr, VirtualRegister

_UNPRINTABLE = re.compile(rb'[^ -~]|["\\]')
_TIED, _ANY_MEMORY = 1 << 31, 4 << 16


class Effects(IntFlag):
    SIDE_EFFECTS = 1
    ALIGNS_STACK = 2
    INTEL_SYNTAX = 4
    LOADS = 8
    STORES = 16


class Kind(IntEnum):
    USE = 1
    DEF = 2
    EARLY_DEF = 3
    CLOBBER = 4
    IMMEDIATE = 5
    MEMORY = 6


class Group(NamedTuple):
    """One operand of the template.

    A use, an immediate and memory take the node's next `size` operands. `registers` are those that hold
    the value; memory has none, but its address goes in registers of `address_class`.
    """

    kind: Kind
    size: int
    registers: Sequence[Register | VirtualRegister] = ()
    copies: Sequence[VirtualRegister] = ()  # where a definition is afterwards
    tied_to: int | None = None  # the group of the definition that shares a use's registers
    is_early: bool = False  # it is written before all uses are read
    address_class: RegisterClass | None = None


@dataclass(frozen=True, eq=False)
class AsmInfo:
    """The attribute of an INLINEASM node."""

    template: str
    effects: Effects = Effects.SIDE_EFFECTS
    groups: Sequence[Group] = ()
    may_branch: bool = False

    def __str__(self) -> str:
        return quoted(self.template)


#: Keeps accesses from moving past it.
BARRIER = AsmInfo("", Effects.SIDE_EFFECTS | Effects.LOADS | Effects.STORES)


def quoted(text: str) -> str:
    """As IR and MIR write a string."""
    return '"' + _UNPRINTABLE.sub(lambda byte: b"\\%02X" % byte[0][0], text.encode()).decode() + '"'


class _Definition(NamedTuple):
    register: Register | VirtualRegister
    is_early: bool

    def __str__(self) -> str:
        early = "early-clobber " * self.is_early
        if isinstance(self.register, Register):
            return f"implicit-def {early}{self.register}"
        return f"def {early}{self.register}:{self.register.register_class.name}"


def instructions(function: MachineFunction, asm: AsmInfo, values: Sequence[object]) -> list[MachineInstr]:
    """The instruction, between the copies to and from its registers."""
    emitted = MachineInstr(INLINEASM_BR if asm.may_branch else INLINEASM, [], [f"&{asm}", int(asm.effects)])
    operands, remaining = emitted.operands, iter(values)
    before, after, starts = [], [], []
    for group in asm.groups:
        flags = group.kind | group.size << 3
        starts.append(len(operands) + 1)
        if group.kind is Kind.USE:
            before += [MachineInstr(COPY, [register], [next(remaining)]) for register in group.registers]
            if group.tied_to is None:
                operands += (flags, *group.registers)
            else:
                tied = enumerate(group.registers, starts[group.tied_to])
                operands += (flags | _TIED | group.tied_to << 16, *(f"{x}(tied-def {at})" for at, x in tied))
        elif group.kind is Kind.IMMEDIATE:
            operands += (flags, next(remaining))
        elif group.kind is Kind.MEMORY:
            operands.append(flags | _ANY_MEMORY)
            for _ in range(group.size):
                operand = next(remaining)
                if isinstance(operand, VirtualRegister) and group.address_class:
                    before.append(MachineInstr(COPY, [function.new_register(group.address_class)], [operand]))
                    operand = before[-1].defs[0]
                operands.append(operand)
        else:
            operands += (flags, *(_Definition(x, group.is_early) for x in group.registers))
            emitted.defs += group.registers
            pairs = zip(group.copies, group.registers, strict=False)
            after += [MachineInstr(COPY, [copy], [of]) for copy, of in pairs if copy is not of]
    return [*before, emitted, *after]
