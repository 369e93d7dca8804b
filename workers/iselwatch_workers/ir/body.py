"""A function's text as LLVM prints it, taken apart into blocks and instructions."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass

from iselwatch_workers.ir.names import NAME, STRING_OR_COMMENT
from iselwatch_workers.ir.text import Entity, split_entities

LOCAL = re.compile(rf'(%{NAME})|"[^"]*"', re.ASCII)
_COMMENT = re.compile(rf'("[^"]*")|[ \t]*(?!")(?:{STRING_OR_COMMENT})')
_LABEL = re.compile(rf"({NAME}):$", re.ASCII)
_INSTRUCTION = re.compile(rf"  (?:(%{NAME}) = )?(?:(?:must|no)?tail )?([a-z_]+)", re.ASCII)
_TERMINATORS = {
    *("ret", "br", "switch", "indirectbr", "invoke", "callbr", "resume", "unreachable"),
    *("catchswitch", "catchret", "cleanupret"),
}
_TOKEN = re.compile(rf"[%@!]?{NAME}|\S", re.ASCII)
_SIMPLE_TYPE = re.compile(
    r"i\d+|half|bfloat|float|double|fp128|ppc_fp128|x86_(?:fp80|mmx|amx)|ptr|void|label"
)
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
        return [name for name in LOCAL.findall(self.text) if name][1 if self.result else 0 :]


@dataclass(frozen=True)
class Function:
    """`before + prefix + @name(parameters) + suffix + { instructions } + after` is the module."""

    before: str
    prefix: str
    name: str
    parameters: list[str]
    is_variadic: bool
    suffix: str
    instructions: list[Instruction]
    after: str

    def define(self, body: list[str], parameters: list[str], prefix: str) -> str:
        listed = ", ".join([*parameters, "..."] if self.is_variadic else parameters)
        return "\n".join([f"{prefix}{self.name}({listed}){self.suffix} {{", *body, "}"])


def without_comments(module: str) -> str:
    text = re.sub(r"^source_filename = .*", "", _COMMENT.sub(r"\1", module), flags=re.MULTILINE)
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
        return LOCAL.sub(lambda m: f"%{stem}{m[1][1:]}" if m[1] and m[1][1:].isdigit() else m[0], text)

    prefix, name, rest = entity.header.partition(f"@{entity.name}")
    parameters, suffix = _split_parameters(rest)
    unnamed_parameters = sum(bool(re.search(r" %\d+$", parameter)) for parameter in parameters)
    block = f"%{stem}{unnamed_parameters}"
    instructions = []
    # An instruction's further lines are indented deeper, except for the `]` that ends a switch.
    for line in re.split(r"\n(?!   |  \])", re.sub(r"\n +#dbg_.*", "", entity.text[entity.body_at + 1 : -1])):
        if label := _LABEL.match(line):
            block = named(f"%{label[1]}")
        elif (found := _INSTRUCTION.match(line := named(line))) and "call void @llvm.dbg." not in line:
            instructions.append(Instruction(block, found[1], found[2], line))
    fixed = [named(parameter) for parameter in parameters if parameter != "..."]
    return Function(before, prefix, name, fixed, "..." in parameters, suffix, instructions, after)


def operand_types(text: str, type_names: Container[str]) -> Iterator[tuple[str, str]]:
    """Each local in an instruction, with the type that was last spelled out before it."""
    current: tuple[int, int] | None = None
    opened: list[tuple[int, tuple[int, int] | None]] = []
    for token in _TOKEN.finditer(text):
        word = token[0]
        if word in "([{<":
            opened.append((token.start(), current))
        elif word in ")]}>" and opened:
            start, current = opened.pop()
            if _COMPOUND_TYPE.match(text, start):
                current = (start, token.end())
            elif current and word == ")" and text[current[1] : start].strip() in ("", "addrspace"):
                current = (current[0], token.end())
        elif word == "*" and current:
            current = (current[0], token.end())
        elif word in type_names or _SIMPLE_TYPE.fullmatch(word):
            current = token.span()
        elif word.startswith("%") and current and not text.startswith("(", token.end()):  # not a callee
            yield word, text[current[0] : current[1]]


def _split_parameters(text: str) -> tuple[list[str], str]:
    """From `(a, b) rest`."""
    parameters, depth, start = [], 0, 1
    for token in re.finditer(r'"[^"]*"|[][(){}<>,]', text):
        depth += (token[0] in "([{<") - (token[0] in ")]}>")
        if (token[0] == "," and depth == 1) or not depth:
            parameters.append(text[start : token.start()].strip())
            start = token.end()
        if not depth:
            break
    return list(filter(None, parameters)), text[start:].rstrip()
