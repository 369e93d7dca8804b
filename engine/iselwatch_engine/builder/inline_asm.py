"""Inline assembly."""

from __future__ import annotations

from typing import NamedTuple

from iselwatch_engine.builder.asm_goto import ASM_OUTPUTS
from iselwatch_engine.builder.block import BlockBuilder, Handler
from iselwatch_engine.builder.constraints import Chooser, Constraint, parse_constraints
from iselwatch_engine.dag import isd
from iselwatch_engine.dag.calls import spill
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Mem, Node, Symbol
from iselwatch_engine.dag.parts import carry_in
from iselwatch_engine.dag.types import VT, i32, integer
from iselwatch_engine.errors import Unsupported
from iselwatch_engine.ir import types as ty
from iselwatch_engine.ir.values import Block, InlineAsm, Instruction
from iselwatch_engine.mir.description import COPY, Register
from iselwatch_engine.mir.function import MachineInstr, VirtualRegister
from iselwatch_engine.mir.inline_asm import BARRIER, AsmInfo, Effects, Group, Kind
from iselwatch_engine.target.assembly import Constraints

_EFFECTS = {
    "sideeffect": Effects.SIDE_EFFECTS,
    "alignstack": Effects.ALIGNS_STACK,
    "inteldialect": Effects.INTEL_SYNTAX,
}


class Output(NamedTuple):
    """A value that the assembly leaves in registers."""

    vt: VT
    part: VT
    group: Group
    pointer: int | None  # the argument through which it is then stored, if it is no result


def lower_inline_asm(b: BlockBuilder, inst: Instruction, asm: InlineAsm) -> list[Node] | None:
    if b.target.constraints is None:
        return _empty_asm(b, inst, asm)
    statement = _Statement(b, inst, asm, b.target.constraints)
    b.effect(isd.INLINEASM, [], *statement.operands, attr=statement.info())
    if inst.opcode != "callbr":
        return _read_outputs(b, inst, statement.outputs)
    b.function.asm_outputs[inst.call] = statement.outputs
    return None


class _Statement:
    def __init__(self, b: BlockBuilder, inst: Instruction, asm: InlineAsm, rules: Constraints) -> None:
        self.b, self.inst, self.rules = b, inst, rules
        self.constraints = parse_constraints(asm.constraints)
        self.chooser = Chooser(b.dag, rules, self.constraints)
        self.template = asm.template
        self.effects = Effects(sum(_EFFECTS.get(flag, 0) for flag in asm.flags))
        self.groups: list[Group] = []
        self.operands: list[Node] = []
        self.outputs: list[Output] = []
        arguments, labels = iter(range(len(inst.operands))), iter(inst.targets[1:])
        results = (vt for vt, _ in b.types.leaves(inst.type))
        for constraint in self.constraints:
            if constraint.prefix == "~":
                self._clobber(constraint.codes[0][1:-1].lower())
            elif constraint.prefix == "!":
                self._add(Group(Kind.IMMEDIATE, 1), self._label(next(labels)))
            elif constraint.is_indirect:
                self._indirect(constraint, next(arguments))
            elif constraint.prefix:
                self._output(constraint, next(results), None)
            else:
                leaves = b.leaves(inst.operands[next(arguments)])
                if len(leaves) != 1:
                    raise Unsupported("an aggregate as an operand of inline asm")
                self._input(constraint, leaves[0])

    def info(self) -> AsmInfo:
        if Effects.ALIGNS_STACK in self.effects:
            self.b.function.machine.frame_flags.add("adjustsStack")
        return AsmInfo(self.template, self.effects, self.groups, self.inst.opcode == "callbr")

    def _add(self, group: Group, *operands: Node) -> None:
        self.groups.append(group)
        self.operands += operands

    def _label(self, block: Block) -> Node:
        """By its address, since MIR cannot ask for a plain block to be given a name."""
        function, dag = self.b.function, self.b.dag
        label = function.take_address(function.blocks[block])
        text = f"blockaddress({function.ir.reference}, %ir-block.{label})"
        return dag.node(isd.TARGET_BLOCK_ADDRESS, dag.pointer, attr=Symbol(text))

    def _clobber(self, name: str) -> None:
        """As in llc, a name that the target does not know is passed over."""
        if name == "memory":
            self.effects |= Effects.LOADS | Effects.STORES
        elif found := self.rules.register(name, None):
            self._add(Group(Kind.CLOBBER, 1, found[:1], is_early=found not in self.chooser.read))

    def _memory(self, address: Node, effect: Effects) -> None:
        self.effects |= effect
        address_class = self.b.target.description.register_classes[self.rules.address_class]
        self._add(Group(Kind.MEMORY, 1, address_class=address_class), address)

    def _indirect(self, constraint: Constraint, argument: int) -> None:
        b, site = self.b, self.inst.call
        assert site is not None
        address = b.value(self.inst.operands[argument])
        is_tied = any(each.tied_to == len(self.groups) for each in self.constraints)
        if self.chooser.allows_memory(constraint) and not (is_tied and len(constraint.codes) > 1):
            self._memory(address, Effects.STORES if constraint.prefix else Effects.LOADS)
            return
        element = site.argument_attributes[argument]["elementtype"]
        assert isinstance(element, ty.Type)
        leaves = b.types.leaves(element)
        vt = leaves[0][0] if len(leaves) == 1 else integer(8 * b.types.size_of(element) or 8)
        if constraint.prefix:
            self._output(constraint, vt, argument)
        else:
            self._input(constraint, b.effect(isd.LOAD, [vt], address, attr=Mem(vt, 1)))

    def _output(self, constraint: Constraint, vt: VT, pointer: int | None) -> None:
        held = vt
        if constraint.codes[0].startswith("{@cc"):
            reading = self.rules.read_flag(constraint.codes[0][4:-1], len(self.groups))
            if reading is None or self.inst.opcode == "callbr":
                raise Unsupported(f"the inline asm constraint '{constraint.codes[0]}'")
            self.template += f"\n\t{reading}"
            constraint.codes, held = ["r"], i32
        if not self.chooser.allocate(constraint, held):
            raise self.chooser.failure(constraint)
        registers = constraint.registers
        copies = [
            each if isinstance(each, VirtualRegister) else self.b.function.new_registers([constraint.part])[0]
            for each in registers
        ]
        is_early = constraint.is_early and self.chooser.read.isdisjoint(self.chooser.fixed(constraint))
        kind = Kind.EARLY_DEF if is_early else Kind.DEF
        self._add(Group(kind, len(registers), registers, copies, is_early=is_early))
        self.outputs.append(Output(vt, constraint.part, self.groups[-1], pointer))

    def _input(self, constraint: Constraint, value: Node) -> None:
        b, tied_to = self.b, constraint.tied_to
        if tied_to is not None:
            output = self.constraints[tied_to]
            if not output.registers:
                raise Unsupported("inline asm with an input tied to an output in memory")
            usual = b.target.register_classes[output.part]
            classes = [usual if isinstance(x, Register) else x.register_class for x in output.registers]
            constraint.part = output.part
            constraint.registers = [b.function.machine.new_register(each) for each in classes]
        elif operand := self.chooser.immediate(constraint, value):
            self._add(Group(Kind.IMMEDIATE, 1), operand)
            return
        elif constraint.codes == ["p"]:
            self._memory(value, Effects(0))
            return
        elif not self.chooser.allocate(constraint, value.vt):
            if not self.chooser.allows_memory(constraint):
                raise self.chooser.failure(constraint)
            address, b.chain = spill(b.dag, b.flush(), value)
            self._memory(address, Effects.LOADS)
            return
        count = len(constraint.registers)
        group = Group(Kind.USE, count, constraint.registers, tied_to=tied_to)
        self._add(group, *_split(b.dag, value, constraint.part, count))


def _split(dag: DAG, value: Node, part: VT, count: int) -> list[Node]:
    """A narrow integer is extended as the target keeps it, which hand-written code tends to rely on."""
    if count == 1:
        return [carry_in(dag, value, part, dag.target.extension_of(value.vt))]
    whole = dag.resize(dag.bits_of(value), integer(part.bits * count))
    return [carry_in(dag, dag.binary(isd.SRL, whole, part.bits * index), part) for index in range(count)]


def _join(dag: DAG, parts: list[Node], vt: VT) -> Node:
    if len(parts) == 1:
        return carry_in(dag, parts[0], vt, isd.ZERO_EXTEND)
    whole = dag.constant(0, integer(parts[0].vt.bits * len(parts)))
    for index, part in enumerate(parts):
        wide = carry_in(dag, part, whole.vt, isd.ZERO_EXTEND)
        whole = dag.binary(isd.OR, whole, dag.binary(isd.SHL, wide, part.vt.bits * index))
    return carry_in(dag, whole, vt)


def _read_outputs(b: BlockBuilder, inst: Instruction, outputs: list[Output]) -> list[Node]:
    results = []
    for vt, part, group, pointer in outputs:
        value = _join(b.dag, [b.effect(isd.COPY_FROM_REG, [part], attr=each) for each in group.copies], vt)
        if pointer is None:
            results.append(value)
        else:
            b.effect(isd.STORE, [], value, b.value(inst.operands[pointer]), attr=Mem(vt, 1))
    return results


def _outputs_on_edge(b: BlockBuilder, inst: Instruction) -> list[Node]:
    """A jump out of the assembly misses the copies that follow it, so its target has copies of its own."""
    outputs = list(b.function.asm_outputs[inst.call])
    for index, output in enumerate(outputs if b.block.is_asm_target else ()):
        fixed = [each for each in output.group.registers if isinstance(each, Register)]
        if fixed:
            copies = b.function.new_registers([output.part] * len(fixed))
            b.block.live_ins += fixed
            b.block.instructions += [
                MachineInstr(COPY, [x], [of]) for x, of in zip(copies, fixed, strict=True)
            ]
            outputs[index] = output._replace(group=output.group._replace(copies=copies))
    return _read_outputs(b, inst, outputs)


def _empty_asm(b: BlockBuilder, inst: Instruction, asm: InlineAsm) -> list[Node]:
    """All that a target without constraints can do: a barrier, whose outputs are the inputs tied to them."""
    if asm.template.strip() or inst.opcode == "callbr":
        raise Unsupported("inline asm that is not empty")
    constraints = [each for each in parse_constraints(asm.constraints) if each.prefix != "~"]
    takes_operand = [each for each in constraints if not each.prefix or each.is_indirect]
    tied = {each.tied_to: value for each, value in zip(takes_operand, inst.operands, strict=True)}
    direct = [index for index, each in enumerate(constraints) if each.prefix and not each.is_indirect]
    if not tied.keys() <= {*direct, None}:
        raise Unsupported("inline asm with an input tied to an output in memory")
    results = []
    for index, (vt, _) in zip(direct, b.types.leaves(inst.type), strict=True):
        value = b.value(tied[index]) if index in tied else b.dag.undef(vt)
        results.append(b.dag.node(isd.FREEZE, vt, carry_in(b.dag, value, vt)))
    b.effect(isd.INLINEASM, [], attr=BARRIER)
    return results


HANDLERS: dict[str, Handler] = {ASM_OUTPUTS: _outputs_on_edge}
