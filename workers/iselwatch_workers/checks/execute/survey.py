"""What a module's functions reach, and where they call out of it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache

from iselwatch_engine.ir import types as ty
from iselwatch_engine.ir.module import Body, Function, GlobalValue, GlobalVariable
from iselwatch_engine.ir.values import Block, CallSite, ConstantInt, InlineAsm, Instruction, Value
from iselwatch_workers.checks.execute.library.routines import is_routine
from iselwatch_workers.checks.execute.reference.source import Source
from iselwatch_workers.ir.lexer import first_identifier, identifiers

SEEN_BYTES = 256
"""How far a stand-in looks from a pointer that it is given."""

_RANGE = re.compile(r"^  %(\S+) = load .*!range (!\d+)", re.MULTILINE)
_CONSTANT = re.compile(r'(?:@"[^"]*"|\S+) = (?:(?!global\b)[\w()]+ )*constant\b')


class Storage(Enum):
    STACK = auto()
    VARIABLE = auto()  # a global one
    OTHER = auto()


@dataclass(frozen=True)
class Referent:
    """What a pointer argument points to."""

    storage: Storage
    size: int  # from there on, as far as it is known
    written: int  # a bit for each of those bytes that the function stores to


@dataclass(frozen=True)
class Site:
    instruction: Instruction
    call: CallSite
    referents: dict[int, Referent]  # by argument
    is_last: bool  # `unreachable` follows


class Survey:
    def __init__(self, text: str) -> None:
        self.source = Source(text)  # the reference's, so that a body is read once
        self.module, self.layout = self.source.module, self.source.layout
        self.functions = {each.name: each for each in self.module.functions if not each.is_declaration}
        lines = [line for line in self.module.lines if line[:1] in ("@", "!")]
        self._lines = {found[0]: line for line in lines if (found := first_identifier(line, "@!"))}
        self.ranges: dict[Instruction, str] = {}  # the `!range` node of each load, once its body was read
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

    def referent(self, pointer: Value, written: dict[Value, int]) -> Referent:
        base, offset = self._base(pointer)
        storage, size = Storage.OTHER, offset + SEEN_BYTES
        if isinstance(base, Instruction) and base.opcode == "alloca":
            count = getattr(base.operands[0], "value", 0) if base.operands else 1
            storage, size = Storage.STACK, count * self.layout.alloc_size(base.element_type)
        elif isinstance(base, GlobalVariable):
            storage, size = Storage.VARIABLE, self.layout.alloc_size(base.value_type)
        return Referent(storage, max(min(size - offset, SEEN_BYTES), 0), written.get(base, 0) >> offset)

    def _body(self, function: Function) -> Body:
        body, nodes = self.source.body(function), dict(_RANGE.findall(self.text(function)))
        for each in instructions(body) if nodes else ():
            if each.name in nodes:
                self.ranges[each] = self._lines.get(nodes[each.name], "")
        return body

    def _text(self, symbol: GlobalValue) -> str:
        if isinstance(symbol, Function):
            return "\n".join(self.module.lines[symbol.lines.start : symbol.lines.stop])
        return self._lines.get(symbol.reference, "")

    def _mentions(self, symbol: GlobalValue) -> list[GlobalValue]:
        known = self.module.globals
        return [known[name] for name in dict.fromkeys(identifiers(self.text(symbol), "@")) if name in known]

    def _sites(self, function: Function) -> list[Site]:
        """The calls that a stand-in may answer."""
        written, sites = cache(lambda: self._written(function)), []
        for block in self.body(function).blocks:
            for index, each in enumerate(block.instructions):
                if each.call and leaves_module(each.call.callee):
                    pointers = {n: value for n, value in enumerate(each.operands) if value.type is ty.PTR}
                    referents = {n: self.referent(value, written()) for n, value in pointers.items()}
                    sites.append(Site(each, each.call, referents, _is_dead_end(block, index + 1)))
        return sites

    def _written(self, function: Function) -> dict[Value, int]:
        written: dict[Value, int] = defaultdict(int)
        for each in instructions(self.body(function)):
            if each.opcode == "store":
                address, size = each.operands[1], self.layout.store_size(each.operands[0].type)
            elif re.match(r"llvm\.mem(cpy|set|move)\.", callee_name(each)):
                address, size = each.operands[0], getattr(each.operands[2], "value", 0)
            else:
                continue
            base, offset = self._base(address)
            written[base] |= (1 << min(size, SEEN_BYTES)) - 1 << offset
        return written

    def _base(self, pointer: Value) -> tuple[Value, int]:
        """And the constant distance from it, which is small and not negative."""
        offset = 0
        for _ in range(8):
            if not isinstance(pointer, Instruction) or pointer.opcode not in ("getelementptr", "bitcast"):
                break
            step, others = self.step(pointer) if pointer.opcode == "getelementptr" else (0, [])
            if others or not 0 <= offset + step < 1 << 16:
                break
            pointer, offset = pointer.operands[0], offset + step
        return pointer, offset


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
