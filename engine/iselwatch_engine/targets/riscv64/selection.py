"""What patterns alone cannot select on RISC-V: constants, symbols, addressing modes and selects."""

from __future__ import annotations

from iselwatch_engine.dag import isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.known_bits import base_and_offset
from iselwatch_engine.dag.node import Node
from iselwatch_engine.dag.types import i64, signed
from iselwatch_engine.mir.description import Register
from iselwatch_engine.mir.emitter import Emitter
from iselwatch_engine.mir.function import MachineInstr

ZERO = Register("x0")
SYMBOLS = frozenset({isd.GLOBAL_ADDRESS, isd.CONSTANT_POOL, isd.JUMP_TABLE, isd.BLOCK_ADDRESS})
BRANCHES = ("BEQ", "BNE", "BLT", "BGE", "BLTU", "BGEU")


def constant_steps(value: int) -> list[tuple[str, int]]:
    """Instructions, each with its immediate, that build a signed 64-bit value from zero."""
    low = signed(value, 12)
    if value == signed(value, 32):
        upper = (value - low) >> 12 & 0xFFFFF
        return [("LUI", upper), *[("ADDIW", low)] * bool(low)] if upper else [("ADDI", low)]
    rest = signed(value - low, 64)
    zeros = (rest & -rest).bit_length() - 1
    if (
        zeros > 12
        and not -2048 <= rest >> zeros < 2048
        and rest >> zeros - 12 == signed(rest >> zeros - 12, 32)
    ):
        zeros -= 12  # LUI supplies these
    return [*constant_steps(rest >> zeros), *[("SLLI", zeros)] * bool(zeros), *[("ADDI", low)] * bool(low)]


def select_constant(dag: DAG, node: Node) -> Node:
    value, result = node.signed, dag.register(ZERO, i64)
    if value == 0:
        return result
    steps = constant_steps(value)
    if len(steps) > 2 and value > 0:
        spare = 64 - value.bit_length()
        steps = min(steps, [*constant_steps(signed((value + 1 << spare) - 1, 64)), ("SRLI", spare)], key=len)
    for name, immediate in steps:
        result = dag.machine(name, i64, *[result] * (name != "LUI"), dag.target_constant(immediate, i64))
    return result


def select_symbol(dag: DAG, node: Node) -> Node:
    if not dag.target.is_pic:
        return dag.machine(
            "PseudoMovAddr", i64, dag.as_operand(node, "riscv-hi"), dag.as_operand(node, "riscv-lo")
        )
    if node.attr.is_local and not node.attr.is_weak:
        return dag.machine("PseudoLLA", i64, dag.as_operand(node))
    entry = dag.node(isd.TARGET_GLOBAL_ADDRESS, i64, attr=node.attr._replace(offset=0))
    return dag.offset(dag.machine("PseudoLGA", i64, entry), node.attr.offset)


def select_address(dag: DAG, node: Node, parent: Node | None) -> tuple[Node, Node]:
    if node.op in SYMBOLS and not dag.target.is_pic:
        return dag.node("RISCVISD::HI", i64, dag.as_operand(node, "riscv-hi")), dag.as_operand(
            node, "riscv-lo"
        )
    base, offset = base_and_offset(dag, node)
    if not -2048 <= offset < 2048:
        base, offset = node, 0
    return dag.as_operand(base) if base.op == isd.FRAME_INDEX else base, dag.target_constant(offset, i64)


def select_frame_address(dag: DAG, node: Node, parent: Node | None) -> tuple[Node, Node] | None:
    if node.op != isd.FRAME_INDEX and node.ops[0].op != isd.FRAME_INDEX:
        return None
    base, offset = select_address(dag, node, parent)
    return (base, offset) if base.op == isd.TARGET_FRAME_INDEX else None


def insert_select(emitter: Emitter, select: MachineInstr) -> None:
    """Branch over an empty block; a PHI then picks the value by the way that was taken."""
    a, b, branch, yes, no = select.operands
    assert isinstance(branch, int)
    (result,) = select.defs
    yes, no = (emitter.copy_of(x, i64) if isinstance(x, Register) else x for x in (yes, no))
    head, skipped, join = emitter.block, emitter.new_block(), emitter.new_block()
    emitter.emit(BRANCHES[branch], [], a, b, join)
    emitter.continue_in(skipped, successors=[skipped, join])
    emitter.continue_in(join, successors=[join])
    emitter.emit("PHI", [result], yes, head, no, skipped)
