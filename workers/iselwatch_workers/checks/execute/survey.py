"""What a module's functions reach, and where they call out of it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from iselwatch_engine.ir import types as ty
from iselwatch_engine.ir.layout import DataLayout
from iselwatch_engine.ir.module import Body, Function, GlobalValue, GlobalVariable
from iselwatch_engine.ir.parser import parse_module
from iselwatch_engine.ir.values import Block, CallSite, ConstantInt, InlineAsm, Instruction, Value
from iselwatch_workers.checks.execute.library.routines import is_routine
from iselwatch_workers.ir.lexer import first_identifier, identifiers

SEEN_BYTES = 64
"""How much a stand-in looks at, and writes, of a local variable whose address it is given."""

_CONSTANT = re.compile(r'(?:@"[^"]*"|\S+) = (?:(?!global\b)[\w()]+ )*constant\b')


@dataclass(frozen=True)
class Local:
    """Where a pointer argument points in an alloca."""

    size: int  # from there on
    written: int  # a bit for each of those bytes that the function stores to


@dataclass(frozen=True)
class Site:
    instruction: Instruction
    call: CallSite
    locals: dict[int, Local]  # by argument
    is_last: bool  # `unreachable` follows


class Survey:
    def __init__(self, text: str) -> None:
        self.module = parse_module(text)
        self.layout = DataLayout(self.module.data_layout)
        self.functions = {each.name: each for each in self.module.functions if not each.is_declaration}
        lines = [line for line in self.module.lines if line[:1] in ("@", "!")]
        self._lines = {found[0]: line for line in lines if (found := first_identifier(line, "@!"))}
        self.body, self.sites = cache(self._body), cache(self._sites)
        self.mentions, self.text = cache(self._mentions), cache(self._text)

    def reach(self, function: Function) -> list[GlobalValue]:
        """Itself first, and then all that it refers to, directly or not."""
        found: dict[GlobalValue, None] = {function: None}
        pending = list(found)
        for each in pending:
            fresh = [other for other in self.mentions(each) if other not in found]
            found.update(dict.fromkeys(fresh))
            pending += fresh
        return pending

    def is_writable(self, variable: GlobalVariable) -> bool:
        """A constant of another module counts, since we choose what it holds."""
        return variable.is_declaration or not _CONSTANT.match(self.text(variable))

    def metadata(self, instruction: Instruction, kind: str) -> str:
        found = re.search(rf"!{kind} (!\d+)", instruction.text) if f"!{kind} " in instruction.text else None
        return self._lines.get(found[1], "").partition(" = ")[2] if found else ""

    def step(self, instruction: Instruction) -> tuple[int, list[tuple[Value, int]]]:
        """A getelementptr's constant offset, and its other indices with their strides."""
        offset, others, type_ = 0, [], instruction.element_type
        for position, index in enumerate(instruction.operands[1:]):
            constant = index.signed if isinstance(index, ConstantInt) else None
            if position and isinstance(type_, ty.StructType):
                offset += self.layout.field_offsets(type_)[constant or 0]
                type_ = type_.elements[constant or 0]
                continue
            type_ = ty.member_type(type_, 0) if position else type_
            if constant is None:
                others.append((index, self.layout.alloc_size(type_)))
            else:
                offset += constant * self.layout.alloc_size(type_)
        return offset, others

    def _body(self, function: Function) -> Body:
        assert function.parse_body
        return function.parse_body()

    def _text(self, symbol: GlobalValue) -> str:
        if isinstance(symbol, Function):
            return "\n".join(self.module.lines[symbol.lines.start : symbol.lines.stop])
        return self._lines.get(symbol.reference, "")

    def _mentions(self, symbol: GlobalValue) -> list[GlobalValue]:
        known = self.module.globals
        return [known[name] for name in dict.fromkeys(identifiers(self.text(symbol), "@")) if name in known]

    def _sites(self, function: Function) -> list[Site]:
        """The calls that a stand-in may answer."""
        blocks = self.body(function).blocks
        written = self._written(function) if " = alloca " in self.text(function) else {}
        sites = []
        for block in blocks:
            for index, instruction in enumerate(block.instructions):
                if instruction.call and leaves_module(instruction.call.callee):
                    bases = {n: self._in_alloca(each) for n, each in enumerate(instruction.operands)}
                    locals_ = {
                        n: Local(self._alloca_size(base[0]) - base[1], written[base[0]] >> base[1])
                        for n, base in bases.items()
                        if base
                    }
                    sites.append(Site(instruction, instruction.call, locals_, _is_dead_end(block, index + 1)))
        return sites

    def _written(self, function: Function) -> dict[Instruction, int]:
        written: dict[Instruction, int] = defaultdict(int)
        for each in instructions(self.body(function)):
            if each.opcode == "store":
                address, size = each.operands[1], self.layout.store_size(each.operands[0].type)
            elif re.match(r"llvm\.mem(cpy|set|move)\.", callee_name(each)):
                address, size = each.operands[0], getattr(each.operands[2], "value", 0)
            else:
                continue
            if base := self._in_alloca(address):
                written[base[0]] |= (1 << min(size, 4 * SEEN_BYTES)) - 1 << base[1]
        return written

    def _in_alloca(self, value: Value) -> tuple[Instruction, int] | None:
        offset = 0
        for _ in range(8):
            if not isinstance(value, Instruction) or value.opcode not in ("getelementptr", "bitcast"):
                break
            step, others = self.step(value) if value.opcode == "getelementptr" else (0, [])
            if others:
                return None
            value, offset = value.operands[0], offset + step
        if isinstance(value, Instruction) and value.opcode == "alloca":
            return (value, offset) if 0 <= offset < min(self._alloca_size(value), 1 << 16) else None
        return None

    def _alloca_size(self, alloca: Instruction) -> int:
        count = getattr(alloca.operands[0], "value", 0) if alloca.operands else 1
        return count * self.layout.alloc_size(alloca.element_type)


def instructions(body: Body) -> Iterator[Instruction]:
    return (instruction for block in body.blocks for instruction in block.instructions)


def callee_name(instruction: Instruction) -> str:
    callee = instruction.call and instruction.call.callee
    return callee.name if isinstance(callee, GlobalValue) else ""


def needs_stand_in(symbol: Value) -> bool:
    if not isinstance(symbol, Function) or not symbol.is_declaration:
        return False
    return not symbol.name.startswith("llvm.") and not is_routine(symbol.name)


def leaves_module(callee: Value) -> bool:
    return needs_stand_in(callee) or not isinstance(callee, GlobalValue | InlineAsm)


def _is_dead_end(block: Block, start: int) -> bool:
    for _ in range(4):
        rest = [each for each in block.instructions[start:] if each.call or each.opcode == "store"]
        last = block.instructions[-1]
        if any(not callee_name(each).startswith("llvm.lifetime") for each in rest):
            return False
        if last.opcode not in ("br", "invoke") or (last.opcode == "br" and len(last.targets) > 1):
            return last.opcode == "unreachable"
        block, start = last.targets[0], 0
    return False
