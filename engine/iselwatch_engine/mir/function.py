"""A function in machine IR."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from iselwatch_engine.dag.node import Symbol
from iselwatch_engine.mir.description import Instruction, Register, RegisterClass


class VirtualRegister:
    """Its class narrows as instructions that use it are emitted."""

    __slots__ = ("name", "register_class")

    def __init__(self, number: int, register_class: RegisterClass) -> None:
        self.name = f"%{number}"
        self.register_class = register_class

    def __repr__(self) -> str:
        return self.name


@dataclass(eq=False, slots=True)
class StackObject:
    """An object in the frame. A fixed one lies `offset` bytes above the stack pointer on entry."""

    number: int
    size: int | None  # None if it is known only at run time
    align: int
    offset: int | None = None

    def __repr__(self) -> str:
        return f"%stack.{self.number}" if self.offset is None else f"%fixed-stack.{self.number}"


@dataclass(eq=False, slots=True)
class SubRegister:
    """An operand that reads part of a register."""

    register: VirtualRegister
    index: str

    def __repr__(self) -> str:
        return f"{self.register}.{self.index}"


@dataclass(eq=False, slots=True)
class MachineInstr:
    """An operand is anything whose `str` is its MIR. `suffix` holds further implicit and memory operands."""

    instruction: Instruction
    defs: list[VirtualRegister | Register]
    operands: list[object]
    suffix: str = ""
    dead_defs: bool = False  # nothing reads the instruction's implicit definitions
    location: str = ""  # the metadata node of its debug location


@dataclass(eq=False, slots=True)
class MachineBlock:
    number: int
    origin: object = None  # the IR block that it holds code of
    address_label: str = ""  # the IR block's label, if its address is taken
    instructions: list[MachineInstr] = field(default_factory=list)
    successors: list[MachineBlock] = field(default_factory=list)
    live_ins: list[Register] = field(default_factory=list)
    is_landing_pad: bool = False
    is_asm_target: bool = False  # inline assembly jumps to it

    def __repr__(self) -> str:
        return f"%bb.{self.number}"


class MachineFunction:
    def __init__(self, name: str) -> None:
        self.name = name
        self.reference = f"@{name}"  # as an operand names it
        self.blocks: list[MachineBlock] = []  # in layout order
        self.stack: list[StackObject] = []
        self.fixed_stack: list[StackObject] = []
        self.constants: dict[tuple[str, int], int] = {}  # IR text and alignment -> index
        self.constant_bits: dict[str, int] = {}  # by symbol, for whoever evaluates a DAG
        self.jump_tables: list[list[MachineBlock]] = []
        self.jump_table_kind = ""
        self.live_ins: dict[Register, VirtualRegister] = {}
        self.frame_flags: set[str] = set()  # keys of MIR's frameInfo that are true
        self.stack_protector: StackObject | None = None
        self.declarations: dict[str, str] = {}  # lines of IR that the module may lack, by what they define
        self.returns_twice = False  # it calls setjmp or the like
        self.alignment = 1
        self.has_landing_pads = False
        self.has_debug_info = False
        self.popped_bytes = 0  # of its own stack arguments, as it returns
        self.saved_registers: Sequence[Register] | None = None  # if llc's list for the convention will not do
        self.target_info: dict[str, object] = {}  # MIR's machineFunctionInfo
        self.varargs: Any = None  # the calling convention's own note of where variable arguments are
        self.stackmaps: list[dict[str, object]] = []  # which locations each operand of a stack map has
        self.patterns: defaultdict[str, int] = defaultdict(int)  # how often each fired, by FILE:LINE
        self._pooled: dict[tuple[int, int], tuple[str, int]] = {}
        self._registers = 0
        self._blocks = 0

    def new_register(self, register_class: RegisterClass) -> VirtualRegister:
        self._registers += 1
        return VirtualRegister(self._registers - 1, register_class)

    def new_block(self, origin: object) -> MachineBlock:
        """A block that is not yet in the layout."""
        self._blocks += 1
        return MachineBlock(self._blocks - 1, origin)

    def new_stack_object(self, size: int | None, align: int) -> StackObject:
        self.stack.append(StackObject(len(self.stack), size, align))
        return self.stack[-1]

    def new_fixed_object(self, size: int, offset: int) -> StackObject:
        """An object that the caller, or the calling convention, has placed."""
        self.fixed_stack.append(StackObject(len(self.fixed_stack), size, 1, offset))
        return self.fixed_stack[-1]

    def live_in(self, register: Register, register_class: RegisterClass) -> VirtualRegister:
        """The virtual register that holds what `register` held on entry."""
        if register not in self.live_ins:
            self.live_ins[register] = self.new_register(register_class)
        return self.live_ins[register]

    def pool_entry(self, text: str, bits: int | None, size: int, align: int) -> Symbol:
        """`bits` is None for a constant that holds addresses."""
        if bits is not None:
            # llc merges entries of equal bits as it reads them, but does not renumber their users.
            text, align = self._pooled.setdefault((bits, size), (text, align))
        symbol = f"%const.{self.constants.setdefault((text, align), len(self.constants))}"
        self.constant_bits[symbol] = bits or 0
        return Symbol(symbol, align=align, size=size)

    def new_jump_table(self, blocks: list[MachineBlock]) -> Symbol:
        self.jump_tables.append(blocks)
        return Symbol(f"%jump-table.{len(self.jump_tables) - 1}")
