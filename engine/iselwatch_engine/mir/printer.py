"""MIR text. It is minimal, which makes it readable by more versions of llc than LLVM's own."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from iselwatch_engine.mir.description import Instruction
from iselwatch_engine.mir.function import (
    MachineBlock,
    MachineFunction,
    MachineInstr,
    StackObject,
    VirtualRegister,
)

_LIKELY = 1 << 20


def module_text(ir_lines: Iterable[str], functions: Iterable[str]) -> str:
    return "".join(["--- |\n", *(f"  {line}\n" for line in ir_lines), "...\n", *functions])


def function_text(function: MachineFunction) -> str:
    lines = ["---", *_header(function), "body: |"]
    for block in function.blocks:
        lines += block_lines(block)
    return "\n".join([*lines, "...", ""])


def _yaml_name(name: str) -> str:
    if re.fullmatch(r"[A-Za-z_][\w.]*", name, re.ASCII):
        return name
    return "'" + name.replace("'", "''") + "'" if name.isprintable() else json.dumps(name, ensure_ascii=False)


def _header(function: MachineFunction) -> Iterator[str]:
    yield f"name: {_yaml_name(function.name)}"
    if function.alignment > 1:
        yield f"alignment: {function.alignment}"
    if function.returns_twice:
        yield "exposesReturnsTwice: true"
    yield "tracksRegLiveness: true"
    if function.saved_registers is not None:
        yield f"calleeSavedRegisters: {[str(each) for each in function.saved_registers]}"
    sections = {
        "liveins": [f"reg: '{of}', virtual-reg: '{copy}'" for of, copy in function.live_ins.items()],
        "fixedStack": [f"id: {x.number}, offset: {x.offset}, size: {x.size}" for x in function.fixed_stack],
        "stack": [_stack_object(each) for each in function.stack],
        "constants": [
            f"id: {n}, value: {_yaml_name(text)}, alignment: {align}"
            for (text, align), n in function.constants.items()
        ],
    }
    frame = [f"{flag}: true" for flag in sorted(function.frame_flags)]
    if function.stack_protector:
        frame.append(f"stackProtector: '{function.stack_protector}'")
    if frame:
        yield f"frameInfo: {{ {', '.join(frame)} }}"
    for name, entries in sections.items():
        if entries:
            yield f"{name}:"
            yield from (f"  - {{ {entry} }}" for entry in entries)
    if function.target_info:
        yield f"machineFunctionInfo: {{ {', '.join(f'{k}: {v}' for k, v in function.target_info.items())} }}"
    if function.jump_tables:
        yield from ("jumpTable:", f"  kind: {function.jump_table_kind}", "  entries:")
        for number, blocks in enumerate(function.jump_tables):
            yield f"    - {{ id: {number}, blocks: {[str(block) for block in blocks]} }}"


def _stack_object(each: StackObject) -> str:
    size = "type: variable-sized" if each.size is None else f"size: {each.size}"
    return f"id: {each.number}, {size}, alignment: {each.align}"


def _successors(block: MachineBlock) -> str:
    """llc scales the weights to probabilities."""
    if any(each.is_landing_pad for each in block.successors):
        return ", ".join(f"{each}({1 if each.is_landing_pad else _LIKELY})" for each in block.successors)
    return ", ".join(map(str, block.successors))


def block_lines(block: MachineBlock) -> list[str]:
    marks = [f"ir-block-address-taken %ir-block.{block.address_label}"] if block.address_label else []
    if block.is_landing_pad:
        marks.append("landing-pad")
    if block.is_asm_target:
        marks.append("inlineasm-br-indirect-target")
    lines = [
        f"  bb.{block.number} ({', '.join(marks)}):" if marks else f"  bb.{block.number}:",
        f"    successors: {_successors(block)}".rstrip(),
    ]
    if block.live_ins:
        lines.append(f"    liveins: {', '.join(map(str, block.live_ins))}")
    if block.instructions:
        lines.append("    " + "\n    ".join(map(instruction_text, block.instructions)))
    return lines


def instruction_text(each: MachineInstr) -> str:
    instruction = each.instruction
    words = []
    for operand in each.operands:
        words.append(operand.name if type(operand) is VirtualRegister else str(operand))
    rest = (
        _implicit(instruction, each.dead_defs) + each.suffix
        if instruction.defs or instruction.uses
        else each.suffix
    )
    if each.location:
        implicit, colons, memory = rest.partition(" :: ")
        rest = f"{implicit}, debug-location {each.location}{colons}{memory}"
    if words:
        text = f"{instruction.name} {', '.join(words)}{rest}"
    else:
        text = f"{instruction.name} {rest.lstrip(', ')}" if rest else instruction.name
    if not each.defs or instruction.defs_are_operands:
        return text
    words = []
    for x in each.defs:
        words.append(f"{x.name}:{x.register_class.name}" if type(x) is VirtualRegister else str(x))
    for index in instruction.early_clobbers:
        words[index] = f"early-clobber {words[index]}"
    return f"{', '.join(words)} = {text}"


@lru_cache(maxsize=4096)
def _implicit(instruction: Instruction, dead: bool) -> str:
    defs = [f", implicit-def {'dead ' * dead}{register}" for register in instruction.defs]
    return "".join(defs + [f", implicit {register}" for register in instruction.uses])
