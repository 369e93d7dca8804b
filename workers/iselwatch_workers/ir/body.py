"""A function's text as LLVM prints it, taken apart into blocks and instructions."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass, replace

from iselwatch_workers.ir.header import Header
from iselwatch_workers.ir.lexer import (
    CLOSING,
    NAME,
    OPENING,
    identifiers,
    is_simple_type,
    rename,
    strip_comments,
    tokens,
)
from iselwatch_workers.ir.text import Entity, split_entities

_LABEL = re.compile(rf"({NAME}):$", re.ASCII)
_INSTRUCTION = re.compile(rf"  (?:(%{NAME}) = )?(?:(?:must|no)?tail )?([a-z_]+)", re.ASCII)
_TERMINATORS = {
    *("ret", "br", "switch", "indirectbr", "invoke", "callbr", "resume", "unreachable"),
    *("catchswitch", "catchret", "cleanupret"),
}
_COMPOUND_TYPE = re.compile(r"[<\[](?:vscale x )?\d+ x |<?\{")


@dataclass(frozen=True, eq=False)
class Instruction:
    block: str
    result: str | None
    opcode: str
    text: str

    @property
    def is_terminator(self) -> bool:
        return self.opcode in _TERMINATORS

    @property
    def locals(self) -> list[str]:
        """The values, blocks and named types that it mentions."""
        return identifiers(self.text, "%")[1 if self.result else 0 :]


@dataclass(frozen=True)
class Function:
    """`before + header + { instructions } + after` is the module."""

    before: str
    header: Header
    instructions: list[Instruction]
    after: str


def define(header: Header, body: list[str]) -> str:
    return "\n".join([f"{header.spelt('define')} {{", *body, "}"])


def without_comments(module: str) -> str:
    lines = (line.rstrip(" \t") for line in strip_comments(module).split("\n"))
    text = "\n".join(line for line in lines if not line.startswith("source_filename = "))
    return re.sub(r"\n{3,}", "\n\n", text).strip() + "\n"


def find_definition(module: str, symbol: str) -> Entity | None:
    return next((e for e in split_entities(module) if e.is_definition and e.symbol == symbol), None)


def parse_function(module: str, entity: Entity) -> Function:
    """Every value and block gets a name, so that any of them can be left out. Debug records are dropped."""
    before, _, after = module.partition(entity.text)
    stem = "v"
    while re.search(rf"%{stem}\d|^{stem}\d", entity.text, re.MULTILINE):
        stem += "v"

    def named(text: str) -> str:
        return rename(text, "%", lambda old: f"%{stem}{old[1:]}" if old[1:].isdigit() else old)

    unnamed_parameters = sum(parameter.name[1:].isdigit() for parameter in entity.header.parameters)
    block = f"%{stem}{unnamed_parameters}"
    instructions = []
    # An instruction's further lines are indented deeper, except for the `]` that ends a switch.
    for line in re.split(r"\n(?!   |  \])", re.sub(r"\n +#dbg_.*", "", entity.body[1:-1])):
        if label := _LABEL.match(line):
            block = named(f"%{label[1]}")
        elif (found := _INSTRUCTION.match(line := named(line))) and "call void @llvm.dbg." not in line:
            instructions.append(Instruction(block, found[1], found[2], line))
    parameters = tuple(replace(each, name=named(each.name)) for each in entity.header.parameters)
    return Function(before, replace(entity.header, parameters=parameters), instructions, after)


def operand_types(text: str, type_names: Container[str]) -> Iterator[tuple[str, str]]:
    """Each local in an instruction, with the type that was last spelled out before it."""
    current: tuple[int, int] | None = None
    opened: list[tuple[int, tuple[int, int] | None]] = []
    for token in tokens(text):
        word = token[0]
        if word in OPENING:
            opened.append((token.start(), current))
        elif word in CLOSING and opened:
            start, current = opened.pop()
            if _COMPOUND_TYPE.match(text, start):
                current = (start, token.end())
            elif current and word == ")" and text[current[1] : start].strip() in ("", "addrspace"):
                current = (current[0], token.end())
        elif word == "*" and current:
            current = (current[0], token.end())
        elif word in type_names or is_simple_type(word):
            current = token.span()
        elif word.startswith("%") and current and not text.startswith("(", token.end()):  # not a callee
            yield word, text[current[0] : current[1]]
