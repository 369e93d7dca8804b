"""The module's text, with what the engine's parser passes over: poison, initializers and metadata."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache, cached_property

from iselwatch_engine.ir.layout import DataLayout
from iselwatch_engine.ir.module import Body, Function, GlobalValue
from iselwatch_engine.ir.parser import _ModuleParser
from iselwatch_engine.ir.syntax import Syntax
from iselwatch_engine.ir.types import Type
from iselwatch_engine.ir.values import Block, Instruction, Undef, Value

_ATTACHMENT = re.compile(r", !([\w.]+) (!\d+)")
_NODE_FIELD = re.compile(r'!"[^"]*"|!\d+|(?<= )(?:-?\d+|true|false)\b')


class PoisonConstant(Undef):
    pass


class _Syntax(Syntax):
    def _scalar(self, type_: Type, token: str) -> Value | None:
        return PoisonConstant(type_) if token == "poison" else super()._scalar(type_, token)


@dataclass(frozen=True)
class Definition:
    kind: str  # global, constant, alias or ifunc
    value: Value | None  # the initializer or the aliasee


def name_of(symbol: GlobalValue) -> str:
    return symbol.name or symbol.reference[1:]


class Source:
    def __init__(self, text: str) -> None:
        parser = _ModuleParser(text)
        self._syntax = parser.syntax = _Syntax(parser.module)
        self.module = parser.parse()
        self.layout = DataLayout(self.module.data_layout)
        self.symbols = {name_of(symbol): symbol for symbol in self.module.globals.values()}
        self.body = cache(self._body)
        self._definitions: dict[GlobalValue, Definition] = {}

    def _body(self, function: Function) -> Body:
        assert function.parse_body
        return function.parse_body()

    @cached_property
    def _lines(self) -> dict[str, str]:
        """Of globals and metadata nodes, by what they define."""
        return {line.partition(" = ")[0]: line for line in self.module.lines if line[:1] in ("@", "!")}

    def definition(self, symbol: GlobalValue) -> Definition:
        if symbol not in self._definitions:
            syntax = self._syntax
            tokens = syntax.start(self._lines[symbol.reference])
            del tokens[-2:]
            _, kind, type_ = syntax.attributes(), tokens.pop(), syntax.type()
            if kind in ("alias", "ifunc"):
                value: Value | None = (
                    syntax.typed_value() if tokens[-1] == "ptr" else syntax.value(symbol.type)
                )
            else:
                value = None if symbol.is_declaration else syntax.value(type_)
            self._definitions[symbol] = Definition(kind, value)
        return self._definitions[symbol]

    def node(self, reference: str) -> list[str]:
        """The strings, references and integers of a metadata node."""
        return _NODE_FIELD.findall(self._lines.get(reference, "").partition("{")[2])

    def attachments(self, function: Function, blocks: list[Block]) -> dict[Instruction, dict[str, str]]:
        statements: list[str] = []
        for line in self.module.lines[function.lines.start + 1 : function.lines.stop - 1]:
            if line.startswith(("    ", "  ]")):
                if not line.startswith("    #dbg_"):
                    statements[-1] += line
            elif line.startswith("  "):
                statements.append(line)
        instructions = [instruction for block in blocks for instruction in block.instructions]
        return {
            instruction: dict(_ATTACHMENT.findall(line))
            for instruction, line in zip(instructions, statements, strict=True)
            if ", !" in line
        }
