"""Building a function: its arguments, the DAG of each block, and the PHIs that join them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from iselwatch_engine.builder import calls, exceptions, inline_asm, instructions, memory, refusals
from iselwatch_engine.builder.block import BlockBuilder
from iselwatch_engine.builder.prepare import prepare
from iselwatch_engine.builder.signatures import TAIL_CALL, function_signature
from iselwatch_engine.builder.stack_protector import protect_stack
from iselwatch_engine.builder.switches import lower_switch
from iselwatch_engine.builder.tail_calls import mark_tail_calls
from iselwatch_engine.builder.types import ValueTypes
from iselwatch_engine.dag import isd
from iselwatch_engine.dag.calls import lower_return, receive_argument, result_memory
from iselwatch_engine.dag.node import Node, Symbol
from iselwatch_engine.dag.types import CHAIN, VT
from iselwatch_engine.errors import Unsupported
from iselwatch_engine.ir import values as ir
from iselwatch_engine.ir.intrinsics import called_intrinsic
from iselwatch_engine.ir.module import Function, GlobalValue, GlobalVariable
from iselwatch_engine.ir.stubs import block_label
from iselwatch_engine.mir.description import COPY, PHI
from iselwatch_engine.mir.exception_table import ExceptionTable
from iselwatch_engine.mir.function import (
    MachineBlock,
    MachineFunction,
    MachineInstr,
    StackObject,
    VirtualRegister,
)
from iselwatch_engine.target import Slot, Target


class ModuleContext:
    """What the functions of one module share."""

    def __init__(self, target: Target, flags: Mapping[str, int | str]) -> None:
        self.target = target
        self.flags = flags
        self.types = ValueTypes(target.layout)
        self._symbols: dict[GlobalValue, Symbol] = {}

    def symbol(self, value: GlobalValue) -> Symbol:
        if value not in self._symbols:
            layout = self.target.layout
            is_data = isinstance(value, GlobalVariable)
            self._symbols[value] = Symbol(
                value.reference,
                is_local=value.dso_local or not self.target.is_pic,
                is_weak=value.linkage == "extern_weak",
                align=layout.global_align(value) if is_data else 1,
                size=layout.alloc_size(value.value_type) if is_data else 0,
                tls_model=value.thread_local and self._tls_model(value),
            )
        return self._symbols[value]

    def _tls_model(self, value: GlobalValue) -> str:
        """As llc chooses it, for it chooses some relocations by that. Local dynamic is done as general."""
        is_program = not self.target.is_pic or self.flags.get("PIE Level")
        if value.thread_local == "localexec" or (is_program and value.dso_local):
            return "localexec"
        return "initialexec" if is_program or value.thread_local == "initialexec" else "generaldynamic"


class FunctionBuilder:
    handlers = instructions.HANDLERS | memory.HANDLERS | calls.HANDLERS
    handlers |= exceptions.HANDLERS | inline_asm.HANDLERS

    def __init__(self, module: ModuleContext, function: Function) -> None:
        assert function.parse_body is not None
        refusals.check_platform(module.target.options.triple, module.flags)
        refusals.check_attributes(function.attributes)
        body = function.parse_body()
        self.module = module
        self.target = module.target
        self.types = module.types
        self.ir = function
        self.arguments = body.arguments
        self.machine = MachineFunction(function.name or function.reference[1:])
        self.machine.reference = function.reference
        is_small = "optsize" in function.attributes or "minsize" in function.attributes
        self.machine.alignment = self.target.function_alignments[not is_small]
        self.machine.has_debug_info = function.has_debug_info
        self.machine.has_landing_pads = function.personality is not None
        self.signature = function_signature(self.target, self.types, function)
        blocks = list(body.blocks)
        mark_tail_calls(self, blocks)
        self.guard_copy = protect_stack(blocks, function.attributes)
        self.plan = prepare(blocks, function.attributes, self.target, self.types)
        self.blocks = {block: self.machine.new_block(block) for block in self.plan.blocks}
        self.allocas: dict[ir.Instruction, StackObject] = {}
        self._registers: dict[ir.Value, list[VirtualRegister]] = {}
        self._phis = {
            block: [each for each in block.instructions if each.opcode == "phi" and each in self.plan.live]
            for block in self.plan.blocks
        }
        self._sources: dict[ir.Instruction, dict[ir.Block, ir.Value]] = {}
        self._incoming: dict[tuple[ir.Value, object], list[VirtualRegister]] = {}  # by value and IR block
        self._result_address: list[VirtualRegister] = []
        self.exception_table: ExceptionTable | None = None
        self.asm_outputs: dict[ir.CallSite | None, list[inline_asm.Output]] = {}

    def is_in_registers(self, value: ir.Value) -> bool:
        return value in self.plan.exported or (type(value) is ir.Instruction and value.opcode == "phi")

    def new_registers(self, vts: Sequence[VT]) -> list[VirtualRegister]:
        registers = []
        for part, count in map(self.target.types.registers, vts):
            for _ in range(count):
                registers.append(self.machine.new_register(self.target.register_classes[part]))
        return registers

    def registers(self, value: ir.Value) -> list[VirtualRegister]:
        """The virtual registers in which `value` crosses from block to block."""
        if value not in self._registers:
            self._registers[value] = self.new_registers([vt for vt, _ in self.types.leaves(value.type)])
        return self._registers[value]

    def take_address(self, block: MachineBlock) -> str:
        """The label by which `blockaddress` can now name it."""
        assert isinstance(block.origin, ir.Block)
        self.ir.address_taken_blocks.add(block.origin.name)
        block.address_label = block_label(block.origin.name)
        return block.address_label

    def dags(self) -> Iterator[BlockBuilder]:
        """Each finished DAG, in layout order. It must be emitted before the next is asked for."""
        blocks, live, exported = self.plan.blocks, self.plan.live, self.plan.exported
        for position, block in enumerate(blocks):
            builder = BlockBuilder(self, self.blocks[block])
            if block.name in self.ir.address_taken_blocks:
                self.take_address(builder.block)
            if position == 0 and "naked" not in self.ir.attributes:
                self._receive_arguments(builder)
            for instruction in block.instructions[:-1]:
                if instruction in live and instruction.opcode != "phi":
                    builder.build(instruction)
                    if instruction in exported:
                        builder.dag.source = instruction
                        builder.write(self.registers(instruction), builder.leaves(instruction))
            following = self.blocks[blocks[position + 1]] if position + 1 < len(blocks) else None
            yield from self._terminate(builder, block, following)

    def _receive_arguments(self, builder: BlockBuilder) -> None:
        function, dag, signature = self.ir, builder.dag, self.signature
        convention, layout, is_hidden = signature.convention, signature.layout, signature.has_hidden_result
        dag.source = function
        self.machine.popped_bytes = convention.popped_bytes(layout)
        if convention.saved_registers:
            returned = set(signature.returned)
            self.machine.saved_registers = [
                x[0] for x in convention.saved_registers if returned.isdisjoint(x)
            ]
        values = []
        for slot, assignment in zip(signature.all_slots, layout.assignments, strict=True):
            value, builder.chain = receive_argument(dag, builder.chain, slot, assignment)
            values.append(value)
            if slot.is_sret and (is_hidden or convention.returns_sret):
                self._result_address = self.new_registers([dag.pointer])
                self._entry_result_address = dag, value
                builder.write(self._result_address, [value])
        remaining = iter(values[is_hidden:])
        for argument in self.arguments:
            leaves = [next(remaining) for _ in self.types.leaves(argument.type)]
            builder.define(argument, leaves)
            if argument in self.plan.exported:
                builder.write(self.registers(argument), leaves)
        if function.function_type.vararg and self._calls_va_start():
            self.machine.frame_flags.add("hasVAStart")
            builder.chain = convention.save_varargs(dag, builder.chain, layout)

    def _calls_va_start(self) -> bool:
        everything = (each for block in self.plan.blocks for each in block.instructions)
        return any(called_intrinsic(each) == "llvm.va_start" for each in everything)

    def _terminate(
        self, builder: BlockBuilder, block: ir.Block, following: MachineBlock | None
    ) -> Iterator[BlockBuilder]:
        terminator, dag = block.instructions[-1], builder.dag
        dag.source = terminator
        opcode = terminator.opcode
        if opcode in ("catchswitch", "catchret", "cleanupret"):
            raise Unsupported("exception handling with funclets")
        targets = [self.blocks[target] for target in terminator.targets]
        phis = [phi for successor in dict.fromkeys(terminator.targets) for phi in self._phis[successor]]
        for phi in phis:
            if self._source(phi, block) is not terminator:
                self._feed(builder, phi, block)
        if opcode == "switch":
            yield from lower_switch(builder, terminator, targets, following)
            return
        if opcode == "br" and terminator.operands:
            builder.branch(builder.value(terminator.operands[0]), targets[0], targets[1], following)
        elif opcode == "br":
            builder.jump(targets[0], following)
        elif opcode == "ret":
            dag.root = self._return(builder, terminator)
        elif opcode in ("invoke", "callbr"):
            self._call_with_two_exits(builder, terminator)
            for phi in phis:
                self._feed(builder, phi, block)
            builder.jump(targets[0], following)
        elif opcode == "indirectbr":
            builder.block.successors += dict.fromkeys(targets)
            address = builder.value(terminator.operands[0])
            dag.root = dag.node(isd.BRIND, CHAIN, builder.control_chain(), address)
        else:
            if opcode in ("resume", TAIL_CALL):
                self._settle(builder)
                builder.build(terminator)
            dag.root = builder.control_chain()
        yield builder

    def _settle(self, builder: BlockBuilder) -> None:
        """Fill the registers that leave the block now, for what comes next may not return to it."""
        builder.flush()
        builder.chain = builder.control_chain()

    def _call_with_two_exits(self, builder: BlockBuilder, call: ir.Instruction) -> None:
        self._settle(builder)
        builder.add_successor(self.blocks[call.targets[0]])
        if call.opcode == "invoke":
            exceptions.build_invoke(builder, call)
            if call in self.plan.exported:
                builder.write(self.registers(call), builder.leaves(call))
            return
        builder.build(call)
        for label in call.targets[1:]:
            self.blocks[label].is_asm_target = True
            builder.add_successor(self.blocks[label])

    def result_address(self, builder: BlockBuilder) -> Node:
        in_entry = builder.dag is self._entry_result_address[0]
        return (
            self._entry_result_address[1]
            if in_entry
            else builder.read(self._result_address, builder.dag.pointer)
        )

    def _return(self, builder: BlockBuilder, instruction: ir.Instruction) -> Node:
        dag, convention, slots = builder.dag, self.signature.convention, self.signature.results
        values = builder.leaves(instruction.operands[0]) if instruction.operands else []
        if "naked" in self.ir.attributes:
            values, slots = [], ()
        if self._result_address:
            address, chain = self.result_address(builder), builder.flush()
            stores = [
                dag.store(chain, value, dag.offset(address, offset), mem)
                for value, (offset, mem) in zip(values, result_memory(dag, slots)[0], strict=True)
            ]
            builder.chain = dag.join([chain, *stores])
            values, slots = ([address], (Slot(dag.pointer),)) if convention.returns_sret else ([], ())
        return lower_return(dag, builder.control_chain(), values, slots, convention)

    def _source(self, phi: ir.Instruction, block: ir.Block) -> ir.Value:
        if phi not in self._sources:
            self._sources[phi] = dict(zip(phi.targets, phi.operands, strict=True))
        return self._sources[phi][block]

    def _feed(self, builder: BlockBuilder, phi: ir.Instruction, block: ir.Block) -> None:
        """Leave the value that `phi` takes from `block` in registers."""
        value = self._source(phi, block)
        if self.is_in_registers(value):
            self._incoming[value, block] = self.registers(value)
        elif (value, block) not in self._incoming:
            leaves = builder.leaves(value)
            self._incoming[value, block] = self.new_registers([leaf.vt for leaf in leaves])
            builder.write(self._incoming[value, block], leaves)

    def finish(self) -> MachineFunction:
        """Add the PHIs and the copies of incoming registers, now that all blocks and edges exist."""
        machine = self.machine
        predecessors: dict[MachineBlock, list[MachineBlock]] = {block: [] for block in machine.blocks}
        for source in machine.blocks:
            for successor in source.successors:
                predecessors[successor].append(source)
        for block, phis in self._phis.items():
            head = self.blocks[block]
            head.instructions[:0] = [
                each for phi in phis for each in self._machine_phis(phi, predecessors[head])
            ]
        if self.guard_copy:
            machine.stack_protector = self.allocas[self.guard_copy]
        entry = machine.blocks[0]
        if self.exception_table and self.exception_table.call_sites:
            entry.instructions.insert(0, self.exception_table.definition())
        entry.live_ins = list(machine.live_ins)
        entry.instructions[:0] = [MachineInstr(COPY, [copy], [of]) for of, copy in machine.live_ins.items()]
        return machine

    def release(self) -> None:
        """Break the cycles in the function's IR, which is not needed again."""
        for block in self.plan.blocks:
            for each in block.instructions:
                each.operands = ()
            block.instructions.clear()

    def _machine_phis(self, phi: ir.Instruction, predecessors: list[MachineBlock]) -> Iterator[MachineInstr]:
        sources: dict[object, ir.Value] = dict(self._sources[phi].items())
        for index, register in enumerate(self.registers(phi)):
            operands: list[object] = []
            for source in predecessors:
                operands += (self._incoming[sources[source.origin], source.origin][index], source)
            yield MachineInstr(PHI, [register], operands)
