"""Emission: scheduled nodes become instructions on virtual registers."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from iselwatch_engine.dag import isd
from iselwatch_engine.dag.node import Mem, Node, Symbol
from iselwatch_engine.dag.types import CHAIN, GLUE, VT
from iselwatch_engine.errors import InvariantError
from iselwatch_engine.mir import description as generic
from iselwatch_engine.mir import inline_asm
from iselwatch_engine.mir.description import COPY, PHI, Instruction, MachineOp, Register, RegisterClass
from iselwatch_engine.mir.function import (
    MachineBlock,
    MachineFunction,
    MachineInstr,
    SubRegister,
    VirtualRegister,
)

if TYPE_CHECKING:
    from iselwatch_engine.target import Target
    from iselwatch_engine.target.convention import CallInfo


class Emitter:
    """Appends to `block`. A target's custom inserters are given one."""

    def __init__(self, target: Target, function: MachineFunction) -> None:
        self.target = target
        self.function = function
        self._values: dict[Node, Sequence[VirtualRegister | Register]] = {}
        self._destinations: dict[Node, VirtualRegister] = {}
        self._adjustments: dict[tuple[int, int, int], MachineInstr] = {}

    # For custom inserters

    def new_register(self, vt: VT) -> VirtualRegister:
        return self.function.new_register(self.target.register_classes[vt])

    def copy_of(self, value: object, vt: VT) -> VirtualRegister | Register:
        return self._copy(self.new_register(vt), value)

    def emit(self, name: str, defs: Sequence[VirtualRegister | Register], *operands: object) -> None:
        """Append an instruction, given by its name in the description, or PHI."""
        instruction = PHI if name == "PHI" else self.target.description.instructions[name]
        for register, out in zip(defs, instruction.outs, strict=False):
            if isinstance(register, VirtualRegister) and out.register_class:
                narrowed = self.target.description.common_class(register.register_class, out.register_class)
                register.register_class = narrowed or out.register_class
        self.block.instructions.append(
            MachineInstr(instruction, list(defs), self._fit(instruction, list(operands)))
        )

    def new_block(self) -> MachineBlock:
        return self.function.new_block(self.block.origin)

    def continue_in(self, block: MachineBlock, successors: Sequence[MachineBlock]) -> None:
        """End the current block with these successors, and go on in `block`, next in the layout."""
        block.successors, self.block.successors = self.block.successors, list(successors)
        self._start(block)

    # For the pipeline

    def _start(self, block: MachineBlock) -> None:
        self.block = block
        self.function.blocks.append(block)

    def emit_block(self, block: MachineBlock, order: list[Node]) -> None:
        self._start(block)
        self._values = {}
        # A value that leaves the block is computed straight into its register.
        self._destinations = {
            node.ops[1]: node.attr
            for node in order
            if node.op == isd.COPY_TO_REG and type(node.attr) is VirtualRegister
        }
        emit = self._located if self.function.has_debug_info else self._machine
        for node in order:
            if node.op == isd.MACHINE:
                emit(node)
            elif node.op == isd.COPY_TO_REG:
                self._copy(node.attr, self._operand(node.ops[1]))
            elif node.op == isd.COPY_FROM_REG and node.ops:
                self._values[node] = [self._copy(self.new_register(node.vt), node.attr)]

    def _copy(self, destination: VirtualRegister | Register, source: object) -> VirtualRegister | Register:
        if destination is not source:
            self.block.instructions.append(MachineInstr(COPY, [destination], [source]))
        return destination

    def _operand(self, node: Node) -> object:
        if node.op == isd.RESULT:
            return self._values[node.ops[0]][node.attr]
        if node.ops or node.op == isd.MACHINE:
            return self._values[node][0]
        return symbol_text(node.attr) if type(node.attr) is Symbol else node.attr

    def _define(self, node: Node, index: int, wanted: RegisterClass | None) -> VirtualRegister:
        if wanted is None:
            wanted = self.target.register_classes[node.vts[index]]
        destination = self._destinations.pop(node, None) if index == 0 else None
        if destination and (
            common := self.target.description.common_class(destination.register_class, wanted)
        ):
            destination.register_class = common
            return destination
        return self.function.new_register(wanted)

    def _located(self, node: Node) -> None:
        """Emit `node` with the debug location of the IR instruction that it came from."""
        blocks, start = self.function.blocks, len(self.block.instructions)
        first_block = len(blocks) - 1
        self._machine(node)
        source = node.source
        while type(source) is Node:
            source = source.source
        self._adjustments.clear()
        for block in blocks[first_block:]:
            for each in block.instructions[start:]:
                if each.instruction is not PHI:
                    each.location = getattr(source, "location", "")
            start = 0

    def _machine(self, node: Node) -> None:
        op: MachineOp = node.attr
        instruction = op.instruction
        operands: list[object] = []
        for operand in node.ops:
            if operand.op == isd.TARGET_CONSTANT:
                operands.append(operand.attr)
            elif operand.vt is not CHAIN and operand.vt is not GLUE:
                operands.append(self._operand(operand))
        if instruction in _VALUE_MOVES:
            self._move(node, instruction, operands)
            return
        if instruction is generic.INLINEASM:
            assert isinstance(op.extra, inline_asm.AsmInfo)
            self.block.instructions += inline_asm.instructions(self.function, op.extra, operands)
            return
        defs: list[VirtualRegister | Register] = []
        for out in instruction.outs:
            defs.append(self._define(node, len(defs), out.register_class))
        count = len(operands) - len(op.copy_in)
        if count < len(instruction.ins):
            raise InvariantError(f"{instruction.name} takes {len(instruction.ins)} operands, not {count}")
        explicit = self._fit(instruction, operands[:count]) if instruction.register_ins else operands[:count]
        emitted = MachineInstr(instruction, defs, explicit, "", node.vts[-1] is not GLUE and not op.copy_out)
        self._values[node] = defs
        if instruction.uses_custom_inserter:
            self.target.inserters[instruction.name](self, emitted)
            return
        if op.copy_in or op.copy_out or op.extra:
            self._with_fixed_registers(node, emitted, operands[count:])
        else:
            self.block.instructions.append(emitted)
        if isinstance(op.mem, Mem):
            emitted.suffix += memory_operand(op.mem, instruction.may_load, instruction.may_store)

    def _with_fixed_registers(self, node: Node, emitted: MachineInstr, values: list[object]) -> None:
        op: MachineOp = node.attr
        instruction, call = op.instruction, node.attr.extra
        if call:
            self._open_call(emitted, call)
        instructions = self.block.instructions
        for register, value in zip(op.copy_in, values, strict=True):
            if register is not value:
                instructions.append(MachineInstr(COPY, [register], [value]))
        emitted.suffix += _fixed_operands(instruction, op.copy_in, op.copy_out)
        instructions.append(emitted)
        if call and call.type_hash is not None:
            emitted.suffix += f", cfi-type {call.type_hash}"
        if call and not call.is_tail:
            instructions.append(self._stack_adjustment(1, call.stack_bytes or 0, call.popped_bytes))
        self._values[node] = results = [*emitted.defs]
        for register in op.copy_out:
            results.append(self._copy(self._define(node, len(results), None), register))

    def _open_call(self, emitted: MachineInstr, call: CallInfo) -> None:
        name = emitted.instruction.name
        self.function.frame_flags.update(("hasTailCall",) if call.is_tail else ("adjustsStack", "hasCalls"))
        if call.stack_bytes is None and not call.is_tail:
            self.block.instructions.append(self._stack_adjustment(0, 0))
        if name != "STACKMAP":
            emitted.operands.append(call.preserved_mask)
        if name in ("STACKMAP", "PATCHPOINT"):
            scratch = self.target.stackmap_scratch or ()
            emitted.suffix = "".join(f", implicit-def dead early-clobber {each}" for each in scratch)

    def _stack_adjustment(self, which: int, size: int, popped: int = 0) -> MachineInstr:
        """Equal ones are one object, unless they have debug locations."""
        key = which, size, popped
        if key not in self._adjustments:
            instruction = self.target.description.instructions[self.target.call_frame_instructions[which]]
            numbers: list[object] = [size, popped, *[0] * len(instruction.ins)]
            del numbers[len(instruction.ins) :]
            self._adjustments[key] = MachineInstr(instruction, [], numbers, dead_defs=True)
        return self._adjustments[key]

    def _move(self, node: Node, instruction: Instruction, operands: list[object]) -> None:
        """An instruction that every target has. Its class follows from its type, if it names none."""
        wanted = None
        if instruction is generic.COPY_TO_REGCLASS or instruction is generic.REG_SEQUENCE:
            name = operands.pop(0 if instruction is generic.REG_SEQUENCE else 1)
            wanted = self.target.description.register_classes[str(name)]
        if instruction in (generic.EXTRACT_SUBREG, generic.INSERT_SUBREG, generic.SUBREG_TO_REG):
            inputs = [x for x in node.ops if x.vt is not CHAIN]
            operands = [
                self._copy(self.new_register(x.vt), operand) if type(operand) is Register else operand
                for x, operand in zip(inputs, operands, strict=True)
            ]
        if instruction is generic.EXTRACT_SUBREG:
            assert isinstance(operands[0], VirtualRegister)
            operands = [SubRegister(operands[0], str(operands[1]).removeprefix("%subreg."))]
        if instruction is generic.EXTRACT_SUBREG or instruction is generic.COPY_TO_REGCLASS:
            instruction = COPY
        self._values[node] = defs = [self._define(node, 0, wanted)]
        self.block.instructions.append(MachineInstr(instruction, list(defs), operands))

    def _fit(self, instruction: Instruction, operands: list[object]) -> list[object]:
        """Bring each register operand into its class: by narrowing its own, or else through a copy."""
        for index, wanted in instruction.register_ins:
            operand = operands[index]
            if type(operand) is VirtualRegister:
                if operand.register_class is wanted:
                    continue
                if common := self.target.description.common_class(operand.register_class, wanted):
                    operand.register_class = common
                    continue
            elif type(operand) is not Register or operand in wanted.members or operand == generic.NO_REGISTER:
                continue
            operands[index] = self._copy(self.function.new_register(wanted), operand)
        return operands


_VALUE_MOVES = frozenset(generic.GENERIC_INSTRUCTIONS.values())


@lru_cache(maxsize=1024)
def _fixed_operands(
    instruction: Instruction, reads: tuple[Register, ...], writes: tuple[Register, ...]
) -> str:
    uses = [f", implicit {each}" for each in reads if each not in instruction.uses]
    return "".join(uses + [f", implicit-def {each}" for each in writes if each not in instruction.defs])


def symbol_text(symbol: Symbol) -> str:
    text = f"target-flags({symbol.flags}) {symbol.text}" if symbol.flags else symbol.text
    return f"{text} {'-' if symbol.offset < 0 else '+'} {abs(symbol.offset)}" if symbol.offset else text


@lru_cache(maxsize=1024)
def memory_operand(mem: Mem, loads: bool, stores: bool) -> str:
    if not loads and not stores:
        return ""
    flags = [
        "volatile" * mem.volatile,
        "dereferenceable invariant" * mem.invariant,
        "load" * loads,
        "store" * stores,
    ]
    words = " ".join(filter(None, [*flags, mem.ordering, f"(s{mem.vt.bytes * 8})"]))
    return f" :: ({words}, align {mem.align})" if mem.align != mem.vt.bytes else f" :: ({words})"
