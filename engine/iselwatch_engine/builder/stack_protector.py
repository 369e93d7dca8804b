"""The stack protector: a copy of a secret lies between the arrays and the return address, and is checked."""

from __future__ import annotations

from typing import Any

from iselwatch_engine.builder.signatures import TAIL_CALL
from iselwatch_engine.ir import types as ty
from iselwatch_engine.ir.values import Attributes, Block, ConstantInt, Instruction, Value, make_instruction

#: Opcodes of our own: reading the secret, and reporting that its copy has changed.
READ_GUARD, REPORT_OVERRUN = "read stack guard", "report stack overrun"


def protect_stack(blocks: list[Block], attributes: Attributes) -> Instruction | None:
    """Add the copy and the checks to `blocks`, if the function asks for them. Returns the copy's alloca."""
    if "naked" in attributes or not _needs_protector(blocks, attributes):
        return None
    entry, failure = blocks[0], Block(name="stack.overrun")

    def add(block: Block, opcode: str, type_: ty.Type, *operands: Value, **fields: Any) -> Instruction:
        return make_instruction(block, "the stack protector", opcode, type_, *operands, **fields)

    access = {"align": 8, "flags": frozenset({"volatile"})}
    body, entry.instructions = entry.instructions, []
    copy = add(entry, "alloca", ty.PTR, ConstantInt(ty.I32, 1, 1), element_type=ty.PTR, align=8)
    add(entry, "store", ty.VOID, add(entry, READ_GUARD, ty.PTR), copy, **access)
    entry.instructions += body
    for block in [each for each in blocks if each.instructions[-1].opcode in ("ret", TAIL_CALL)]:
        way_out = Block(name=f"{block.name}.checked", instructions=[block.instructions.pop()])
        way_out.instructions[0].block = way_out
        guards = add(block, READ_GUARD, ty.PTR), add(block, "load", ty.PTR, copy, **access)
        is_intact = add(block, "icmp", ty.I1, *guards, predicate="eq")
        add(block, "br", ty.VOID, is_intact, targets=[way_out, failure])
        blocks.append(way_out)
    add(failure, REPORT_OVERRUN, ty.VOID)
    add(failure, "unreachable", ty.VOID)
    blocks.append(failure)
    return copy


def _needs_protector(blocks: list[Block], attributes: Attributes) -> bool:
    if "sspreq" in attributes:
        return True
    if "ssp" not in attributes and "sspstrong" not in attributes:
        return False
    instructions = [each for block in blocks for each in block.instructions]
    allocas = {each for each in instructions if each.opcode == "alloca"}
    if any(getattr(each.operands[0], "value", None) != 1 for each in allocas):
        return True
    if "sspstrong" not in attributes:
        least = int(str(attributes.get('"stack-protector-buffer-size"', 8)))
        return any(_holds_buffer(each.element_type, least) for each in allocas)
    # Whatever is not only loaded and stored directly may be overrun.
    passed_on = (each.operands[:1] if each.opcode == "store" else each.operands for each in instructions)
    return any(
        not allocas.isdisjoint(operands)
        for each, operands in zip(instructions, passed_on, strict=True)
        if each.opcode != "load" and "@llvm.lifetime." not in each.text
    )


def _holds_buffer(type_: ty.Type, least: int) -> bool:
    if isinstance(type_, ty.StructType):
        return any(_holds_buffer(element, least) for element in type_.elements)
    return isinstance(type_, ty.ArrayType) and type_.element is ty.I8 and type_.count >= least
