"""Instructions that need a loop, which a DAG cannot hold, so they are rewritten in the IR.

They are atomic updates that the target has no instruction for, divisions too wide for the library, and
filling memory with a pattern.
"""

from __future__ import annotations

from typing import Any

from iselwatch_engine.builder.rewrites.inserter import number
from iselwatch_engine.builder.types import ValueTypes
from iselwatch_engine.dag import isd
from iselwatch_engine.dag.types import common_alignment, integer
from iselwatch_engine.ir import types as ty
from iselwatch_engine.ir.intrinsics import called_intrinsic
from iselwatch_engine.ir.values import Block, ConstantInt, Instruction, Value, make_instruction
from iselwatch_engine.legalize.libcalls import WIDEST_LIBRARY_INTEGER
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


_DIVISIONS = {"udiv", "sdiv", "urem", "srem"}
_MAY_LOOP = {*_DIVISIONS, "call"}


def expand_loops(blocks: list[Block], target: Target, types: ValueTypes) -> list[Block]:
    result = []
    for block in blocks:
        result.append(block)
        for each in [x for x in block.instructions if x.ordering or x.opcode in _MAY_LOOP]:
            result += _expand(result[-1], each, target, types)
    return result


def _expand(block: Block, instruction: Instruction, target: Target, types: ValueTypes) -> list[Block]:
    """The blocks that follow `block` once the instruction in it is a loop. None if it needs no loop."""
    if instruction.opcode == "call":
        is_fill = called_intrinsic(instruction) == "llvm.experimental.memset.pattern"
        return _fill(Loop(block, instruction), instruction, types) if is_fill else []
    if instruction.opcode == "store":
        _store_by_exchange(instruction, target, types)
    if instruction.opcode != "atomicrmw" and instruction.ordering:
        return []
    vt = types[instruction.type]
    if instruction.opcode in _DIVISIONS:
        is_wide = not vt.is_vector and vt.bits > WIDEST_LIBRARY_INTEGER
        return _divide(Loop(block, instruction), instruction, vt.bits) if is_wide else []
    op = ATOMIC_OPCODES.get(instruction.predicate)
    is_native = vt.is_integer and vt.bits <= target.atomic_bits and instruction.align >= vt.bytes
    if op and is_native and target.actions.get(op, vt) is not EXPAND:
        return []
    return _compare_and_swap(Loop(block, instruction), instruction, ty.int_type(vt.bits))


def _store_by_exchange(store: Instruction, target: Target, types: ValueTypes) -> None:
    """If the target's table says Expand, the atomic store becomes an exchange whose result is not used."""
    value, address = store.operands
    if target.actions.get(isd.ATOMIC_STORE, integer(types[value.type].bits)) is EXPAND:
        store.opcode, store.predicate, store.type = "atomicrmw", "xchg", value.type
        store.operands, store.ordering = (
            (address, value),
            max(store.ordering, "monotonic", key=isd.ORDERINGS.index),
        )


class Loop:
    """Cuts a block at an instruction, and puts a loop of one block between the pieces."""

    def __init__(self, block: Block, instruction: Instruction) -> None:
        position = block.instructions.index(instruction)
        self.instruction = instruction
        self.before = self.current = block
        self.body, self.after = Block(name=f"{block.name}.loop"), Block(name=f"{block.name}.done")
        self.after.instructions, block.instructions = (
            block.instructions[position:],
            block.instructions[:position],
        )
        for moved in self.after.instructions:
            moved.block = self.after
        for successor in self.after.successors:
            for phi in successor.instructions:
                if phi.opcode == "phi":
                    phi.targets = [self.after if source is block else source for source in phi.targets]

    def add(self, opcode: str, type_: ty.Type, *operands: Value, **fields: Any) -> Instruction:
        return make_instruction(self.current, self.instruction.text, opcode, type_, *operands, **fields)

    def enter(self, *initial: Value, unless: Value | None = None) -> list[Instruction]:
        """Start the body. Returns a PHI for each value that it carries round."""
        if unless:
            self.add("br", ty.VOID, unless, targets=[self.after, self.body])
        else:
            self.add("br", ty.VOID, targets=[self.body])
        self.current = self.body
        self._phis = [
            self.add("phi", value.type, value, targets=[self.before, self.body]) for value in initial
        ]
        return self._phis

    def leave(self, done: Value, carried: list[Value], result: Value | None) -> list[Block]:
        """End the body; the instruction becomes `result`, or goes. Returns the new blocks."""
        for phi, value in zip(self._phis, carried, strict=True):
            phi.operands = [*phi.operands, value]
        self.add("br", ty.VOID, done, targets=[self.after, self.body])
        if result is None:
            self.after.instructions.remove(self.instruction)
        elif result is not self.instruction:
            self.instruction.opcode, self.instruction.operands = "bitcast", [result]
        return [self.body, self.after]


def _compare_and_swap(loop: Loop, update: Instruction, bits: ty.Type) -> list[Block]:
    add, (address, operand) = loop.add, update.operands
    (expected,) = loop.enter(add("load", bits, address, align=update.align))
    old = add("bitcast", update.type, expected)
    new = add("bitcast", bits, add(UPDATE, update.type, old, operand, predicate=update.predicate))
    pair = ty.struct_type((bits, ty.I1), False)
    swap = add("cmpxchg", pair, address, expected, new, align=update.align, ordering=update.ordering)
    found, swapped = (
        add("extractvalue", bits, swap, indices=[0]),
        add("extractvalue", ty.I1, swap, indices=[1]),
    )
    return loop.leave(swapped, [found], old)


def _divide(loop: Loop, division: Instruction, bits: int) -> list[Block]:
    """Shift and subtract. The quotient's bits enter the dividend from below as its own bits leave it."""
    add, wide = loop.add, division.type
    zero, one, top = (ConstantInt(wide, value, value) for value in (0, 1, bits - 1))
    signs = [
        add("ashr", wide, x, top) if division.opcode.startswith("s") else zero for x in division.operands
    ]

    def negated_if(value: Value, sign: Value) -> Value:
        return value if sign is zero else add("sub", wide, add("xor", wide, value, sign), sign)

    dividend, divisor = map(negated_if, division.operands, signs)
    is_remainder = division.opcode.endswith("rem")
    sign = signs[0] if is_remainder or signs[0] is zero else add("xor", wide, *signs)
    shifting, rest, steps = loop.enter(dividend, zero, ConstantInt(ty.I32, bits, bits))
    trial = add("or", wide, add("shl", wide, rest, one), add("lshr", wide, shifting, top))
    fits = add("icmp", ty.I1, trial, divisor, predicate="uge")
    quotient = add("or", wide, add("shl", wide, shifting, one), add("zext", wide, fits))
    remainder = add("select", wide, fits, add("sub", wide, trial, divisor), trial)
    left = add("sub", ty.I32, steps, ConstantInt(ty.I32, 1, 1))
    done = add("icmp", ty.I1, left, ConstantInt(ty.I32, 0, 0), predicate="eq")
    return loop.leave(
        done, [quotient, remainder, left], negated_if(remainder if is_remainder else quotient, sign)
    )


def _fill(loop: Loop, call: Instruction, types: ValueTypes) -> list[Block]:
    assert call.call is not None
    add, (start, pattern, count, is_volatile) = loop.add, call.operands
    zero, one = ConstantInt(count.type, 0, 0), ConstantInt(count.type, 1, 1)
    align = common_alignment(call.call.alignment(0), types.size_of(pattern.type))
    address, left = loop.enter(start, count, unless=add("icmp", ty.I1, count, zero, predicate="eq"))
    add("store", ty.VOID, pattern, address, align=align, flags=frozenset(["volatile"] * number(is_volatile)))
    following = add(
        "getelementptr", start.type, address, ConstantInt(ty.I32, 1, 1), element_type=pattern.type
    )
    fewer = add("sub", count.type, left, one)
    return loop.leave(add("icmp", ty.I1, fewer, zero, predicate="eq"), [following, fewer], None)
