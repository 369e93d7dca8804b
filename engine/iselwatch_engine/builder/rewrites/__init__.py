"""Calls that are said in other IR before any DAG is built, as llc does in passes of its own."""

from __future__ import annotations

from iselwatch_engine.builder.rewrites import arithmetic, constrained, fortified, lanes, machine, predicated
from iselwatch_engine.builder.rewrites.inserter import Inserter, Rule
from iselwatch_engine.builder.types import ValueTypes
from iselwatch_engine.ir.intrinsics import intrinsic_name
from iselwatch_engine.ir.module import Function
from iselwatch_engine.ir.types import VectorType
from iselwatch_engine.ir.values import Block, Instruction
from iselwatch_engine.legalize.libcalls import WIDEST_LIBRARY_INTEGER
from iselwatch_engine.target import Target

_RULES = {f"llvm.{name}": rule for name, rule in (arithmetic.RULES | lanes.RULES | predicated.RULES).items()}
_DIVISIONS = frozenset({"udiv", "sdiv", "urem", "srem"})


def rewrite_intrinsics(blocks: list[Block], target: Target, types: ValueTypes) -> None:
    for block in blocks:
        for each in block.instructions:
            if (each.call or each.opcode in _DIVISIONS) and _rule(each, target, types):
                block.instructions = _rewritten(block.instructions, target, types)
                break


def _rule(instruction: Instruction, target: Target, types: ValueTypes) -> Rule | None:
    if instruction.opcode in _DIVISIONS:
        is_vector = type(instruction.type) is VectorType
        is_wide = is_vector and types[instruction.type].element.bits > WIDEST_LIBRARY_INTEGER
        return arithmetic.lane_by_lane if is_wide else None
    callee = instruction.call.callee if instruction.call and instruction.opcode == "call" else None
    if type(callee) is not Function:
        return None
    if not callee.name.startswith("llvm."):
        return fortified.rule(instruction, callee) if callee.name in fortified.NAMES else None
    name = intrinsic_name(callee.name)
    if name in ("llvm.masked.load", "llvm.masked.store"):
        is_load = name.endswith("load")
        pointer, data = instruction.operands[not is_load], instruction.operands[2 * is_load]
        is_packed = types[data.type].element.bits % 8 and type(pointer.type) is not VectorType
        return lanes.packed_access if is_packed else None
    if name in arithmetic.ONLY_IN_LIBRARY:
        vt = types[instruction.operands[0].type]
        return arithmetic.in_library_types if vt.is_vector or vt.bits < 32 else None
    return _RULES.get(name) or constrained.rule(name) or predicated.rule(name) or machine.rule(name, target)


def _rewritten(instructions: list[Instruction], target: Target, types: ValueTypes) -> list[Instruction]:
    result = []
    for each in instructions:
        if rule := _rule(each, target, types):
            inserter = Inserter(each, types)
            value = rule(inserter, each.operands)
            result += _rewritten(inserter.made, target, types)
            if value is None:
                continue
            each.opcode, each.operands, each.call = "bitcast", [value], None
        result.append(each)
    return result
