"""Atomic updates that the target has no instruction for, rewritten in the IR as compare-and-swap loops."""

from __future__ import annotations

from typing import Any

from iselwatch_engine.builder.types import ValueTypes
from iselwatch_engine.dag import isd
from iselwatch_engine.ir import types as ty
from iselwatch_engine.ir.values import Block, Instruction, Value
from iselwatch_engine.target import EXPAND, Target

# fmt: off
ATOMIC_OPCODES = {
    "xchg": isd.ATOMIC_SWAP, "add": isd.ATOMIC_LOAD_ADD, "sub": isd.ATOMIC_LOAD_SUB,
    "and": isd.ATOMIC_LOAD_AND, "or": isd.ATOMIC_LOAD_OR, "xor": isd.ATOMIC_LOAD_XOR,
    "nand": isd.ATOMIC_LOAD_NAND, "min": isd.ATOMIC_LOAD_MIN, "max": isd.ATOMIC_LOAD_MAX,
    "umin": isd.ATOMIC_LOAD_UMIN, "umax": isd.ATOMIC_LOAD_UMAX,
}
# fmt: on

#: An opcode of our own: what an atomicrmw with this `predicate` stores, given the old value and its operand.
UPDATE = "atomic update"


def expand_atomics(blocks: list[Block], target: Target, types: ValueTypes) -> list[Block]:
    result = []
    for block in blocks:
        result.append(block)
        for update in [each for each in block.instructions if each.opcode == "atomicrmw"]:
            op, vt = ATOMIC_OPCODES.get(update.predicate), types[update.type]
            is_native = op and vt.is_integer and vt.bits <= target.atomic_bits and update.align >= vt.bytes
            if not (op and is_native) or target.actions.get(op, vt) is EXPAND:
                result += _make_loop(result[-1], update, ty.int_type(vt.bits))
    return result


def _make_loop(block: Block, update: Instruction, bits: ty.Type) -> list[Block]:
    """Cuts `block` at `update`. Returns the loop, and the block with what came after."""
    position = block.instructions.index(update)
    loop, rest = Block(name=f"{block.name}.loop"), Block(name=f"{block.name}.done")
    rest.instructions, block.instructions = block.instructions[position:], block.instructions[:position]
    for moved in rest.instructions:
        moved.block = rest
    for successor in rest.successors:
        for phi in successor.instructions:
            if phi.opcode == "phi":
                phi.targets = [rest if source is block else source for source in phi.targets]

    def add(to: Block, opcode: str, type_: ty.Type, *operands: Value, **fields: Any) -> Instruction:
        instruction = Instruction(type_)
        vars(instruction).update(fields, opcode=opcode, operands=operands, block=to, text=update.text)
        to.instructions.append(instruction)
        return instruction

    address, operand = update.operands
    guess = add(block, "load", bits, address, align=update.align)
    add(block, "br", ty.VOID, targets=[loop])
    expected = add(loop, "phi", bits, targets=[block, loop])
    old = add(loop, "bitcast", update.type, expected)
    new = add(loop, "bitcast", bits, add(loop, UPDATE, update.type, old, operand, predicate=update.predicate))
    pair = ty.struct_type((bits, ty.I1), False)
    swap = add(loop, "cmpxchg", pair, address, expected, new, align=update.align, ordering=update.ordering)
    expected.operands = [guess, add(loop, "extractvalue", bits, swap, indices=[0])]
    add(loop, "br", ty.VOID, add(loop, "extractvalue", ty.I1, swap, indices=[1]), targets=[rest, loop])
    update.opcode, update.operands = "bitcast", [old]
    return [loop, rest]
