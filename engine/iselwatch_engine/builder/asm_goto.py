"""`asm goto`. Nothing can run between the assembly and its jump, so each edge gets a block of its own."""

from __future__ import annotations

from iselwatch_engine.ir import types as ty
from iselwatch_engine.ir.values import Block, ConstantInt, Instruction, Value, make_instruction

#: An opcode of our own: the outputs of the `callbr` whose call site it shares.
ASM_OUTPUTS = "asm outputs"
_ALIGN = 16


def split_asm_edges(blocks: list[Block]) -> list[Block]:
    """The outputs have a definition on each edge, so they reach their users through memory."""
    result = []
    cells: dict[Value, Instruction] = {}
    for block in blocks:
        result.append(block)
        jump = block.instructions[-1]
        if jump.opcode != "callbr":
            continue
        if jump.type is not ty.VOID:
            one, entry = ConstantInt(ty.I32, 1, 1), blocks[0]
            make_instruction(entry, jump.text, "alloca", ty.PTR, one, element_type=jump.type, align=_ALIGN)
            cells[jump] = entry.instructions.pop()
            entry.instructions.insert(0, cells[jump])
        jump.targets = [_edge(jump, index, cells.get(jump)) for index in range(len(jump.targets))]
        result += jump.targets
    for block in result if cells else ():
        for user in list(block.instructions):
            _read_from_cells(user, cells)
    return result


def _edge(jump: Instruction, index: int, cell: Instruction | None) -> Block:
    assert jump.block is not None
    edge, target = Block(name=f"{jump.block.name}.asm{index}"), jump.targets[index]
    outputs = make_instruction(edge, jump.text, ASM_OUTPUTS, jump.type, *jump.operands, call=jump.call)
    if cell:
        make_instruction(edge, jump.text, "store", ty.VOID, outputs, cell, align=_ALIGN)
    make_instruction(edge, jump.text, "br", ty.VOID, targets=[target])
    for phi in target.instructions:
        if phi.opcode == "phi":
            phi.targets = sources = list(phi.targets)
            sources[sources.index(jump.block)] = edge
    return edge


def _read_from_cells(user: Instruction, cells: dict[Value, Instruction]) -> None:
    def read(value: Value, block: Block | None) -> Value:
        if value not in cells:
            return value
        assert block is not None
        position = block.instructions.index(block.instructions[-1] if user.opcode == "phi" else user)
        load = make_instruction(block, user.text, "load", value.type, cells[value], align=_ALIGN)
        block.instructions.insert(position, block.instructions.pop())
        return load

    places = user.targets if user.opcode == "phi" else [user.block] * len(user.operands)
    user.operands = [read(value, block) for value, block in zip(user.operands, places, strict=True)]
    if user.call:
        user.call.callee = read(user.call.callee, user.block)
