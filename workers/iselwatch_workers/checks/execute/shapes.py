"""What a function expects of its inputs: which words are pointers to what, and what each is compared with.

It is a guess from one pass over the IR. A wrong guess costs coverage, never a verdict.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from iselwatch_engine.ir import types as ty
from iselwatch_engine.ir.module import Body, Function, GlobalVariable
from iselwatch_engine.ir.values import (
    NO_ATTRIBUTES,
    Attributes,
    Block,
    ConstantAggregate,
    ConstantFloat,
    ConstantInt,
    Instruction,
    Value,
)
from iselwatch_workers.checks.execute.callees import Conduct, key_of
from iselwatch_workers.checks.execute.cells import Parcel, element_of
from iselwatch_workers.checks.execute.survey import Survey, callee_name, leaves_module

_DEPTH, _BUDGET, _ALTERNATIVES = 3, 1200, 4
_COPIES = {"bitcast", "zext", "sext", "trunc", "freeze", "inttoptr", "ptrtoint", "fpext", "fptrunc", "fneg"}
_COPIES |= {"extractelement", "shufflevector", "insertelement", "xor", "or", "sitofp", "uitofp"}
_SIZED = re.compile(r"(llvm\.)?(mem(cpy|move|set|cmp|chr|pcpy)|bcmp|strnlen)\b")
# How far from a constant a value is for a comparison to be false, and to be true.
_NUDGES = {"eq": (1, 0), "ne": (0, 1), "lt": (0, -1), "le": (1, 0), "gt": (0, 1), "ge": (-1, 0)}


@dataclass(eq=False)
class Slot:
    """A scalar, or the lanes of a vector, that the function is given."""

    type: ty.Type
    attributes: Attributes = field(default_factory=lambda: NO_ATTRIBUTES)
    hints: list[int] = field(default_factory=list)
    favourite: int | None = None  # keeps clear of a path that never returns
    bounds: tuple[int, int] | None = None  # outside them, it is poison
    partners: list[Slot] = field(default_factory=list)  # what it is compared with
    pointee: Object | None = None
    callee: str = ""  # the stand-in that it should point to
    as_float: ty.FloatType | None = None
    is_converted: bool = False  # to a float
    is_count: bool = False  # an index, a size or a loop's bound


@dataclass(eq=False)
class Object:
    fields: dict[int, tuple[Slot, int]] = field(default_factory=dict)  # by offset, each with a stride or 0
    stored: dict[int, Origins] = field(default_factory=dict)
    low: int = 0
    high: int = 0
    align: int = 1
    stride: int = 0  # a pointer walks through it
    is_array: bool = False


class Number(NamedTuple):
    """`(slot >> shift) + addend`, give or take"""

    slot: Slot
    addend: int = 0
    shift: int = 0

    def hint(self, value: int) -> int:
        value -= self.addend
        return value << self.shift if self.shift >= 0 else value >> -self.shift


class Pointer(NamedTuple):
    object: Object
    offset: int = 0
    stride: int = 0


Origins: TypeAlias = tuple[Number | Pointer, ...]


class Shapes:
    def __init__(
        self,
        survey: Survey,
        function: Function,
        parameters: Sequence[Parcel],
        conducts: Mapping[str, Conduct],
    ) -> None:
        self._survey, self._conducts = survey, conducts
        self._budget, self._visits = _BUDGET, Counter[Function]()
        self.parameters = [slots_of(parcel) for parcel in parameters]
        self.results = {key: slots_of(each.stand_in.prototype.result) for key, each in conducts.items()}
        self.written: dict[tuple[str, int], Pointer] = {}  # by stand-in and parameter
        self.variables: dict[GlobalVariable, Object] = defaultdict(Object)
        self.constants: dict[tuple[ty.Type, int], None] = {}
        self.has_loop = False
        self._walk(function, [tuple(map(Number, slots)) for slots in self.parameters], 0)

    def _walk(self, function: Function, arguments: Sequence[Origins], depth: int) -> Origins:
        body = self._survey.body(function)
        known: dict[Value, Origins] = dict(zip(body.arguments, arguments, strict=False))
        returned: Origins = ()
        phis, doomed = [], _doomed(body)
        self._visits[function] += 1
        for block in body.blocks:
            self._budget -= len(block.instructions) * bool(depth)
            for each in block.instructions:
                known[each] = self._step(each, known, depth)[:_ALTERNATIVES]
                if each.opcode == "phi":
                    phis.append((each, [value for value in each.operands if value not in known]))
            last = block.instructions[-1]
            if last.opcode == "ret" and last.operands:
                returned += self._origins(last.operands[0], known)
            elif last.opcode == "br" and len(last.targets) == 2:
                self._prefer(last, known, doomed)
        for phi, late in phis:
            for value in late:
                self._close_loop(phi, known, known.get(value, ()))
        return returned

    def _origins(self, value: Value, known: dict[Value, Origins]) -> Origins:
        if isinstance(value, GlobalVariable):
            return (Pointer(self.variables[value]),)
        if isinstance(value, Instruction) and value.block is None:
            return self._step(value, known, _DEPTH)
        return known.get(value, ())

    def _numbers(self, value: Value, known: dict[Value, Origins]) -> list[Number]:
        return [each for each in self._origins(value, known) if isinstance(each, Number)]

    def _pointers(self, value: Value, known: dict[Value, Origins]) -> list[Pointer]:
        found = []
        for each in self._origins(value, known):
            if isinstance(each, Pointer):
                found.append(each)
            elif (
                self._survey.layout.size_in_bits(element_of(each.slot.type))
                == self._survey.layout.pointer_bits()
            ):
                each.slot.pointee = each.slot.pointee or Object()
                found.append(Pointer(each.slot.pointee, each.addend))
        return found

    def _step(self, each: Instruction, known: dict[Value, Origins], depth: int) -> Origins:
        opcode, operands = each.opcode, each.operands
        if opcode == "getelementptr":
            offset, others = self._survey.step(each)
            for index, _ in others:
                self._count(index, known)
            stride = others[-1][1] if others else 0
            bases = self._pointers(operands[0], known)
            return tuple(Pointer(at.object, at.offset + offset, stride or at.stride) for at in bases)
        if opcode == "load":
            return self._access(each, operands[0], each.type, known)
        if opcode == "alloca":
            return (Pointer(Object()),)
        constants = [number for operand in operands for number in _constants(operand)]
        self.constants.update(dict.fromkeys(constants))
        if each.call:
            return self._call(each, known, depth)
        if opcode == "store":
            for at in self._pointers(operands[1], known):
                self._touch(at, self._survey.layout.store_size(operands[0].type), each.align)
                before = at.object.stored.get(at.offset, ())
                at.object.stored[at.offset] = (self._origins(operands[0], known) + before)[:_ALTERNATIVES]
            return ()
        if opcode in ("atomicrmw", "cmpxchg"):
            old = self._access(each, operands[0], operands[1].type, known)
            self._compare([number for number in old if isinstance(number, Number)], operands[1], known)
            return old
        if opcode in ("icmp", "fcmp", "switch"):
            for other in operands[1:]:
                self._compare(self._numbers(operands[0], known), other, known)
            self._compare(self._numbers(operands[-1], known), operands[0], known)
            return self._origins(operands[0], known) if opcode == "icmp" and operands[0].type is ty.I1 else ()
        if opcode in ("phi", "select", "extractvalue"):
            values = operands[1:] if opcode == "select" else operands
            found = tuple(dict.fromkeys(origin for value in values for origin in self._origins(value, known)))
            return found[each.indices[0] :][:1] if opcode == "extractvalue" else found
        return self._arithmetic(each, known) if operands else ()

    def _arithmetic(self, each: Instruction, known: dict[Value, Origins]) -> Origins:
        opcode, (left, *rest) = each.opcode, each.operands
        origins, numbers = self._origins(left, known), self._numbers(left, known)
        if opcode == "bitcast" and isinstance(float_type := element_of(each.type), ty.FloatType):
            for number in numbers:
                number.slot.as_float = float_type
        for number in numbers if opcode in ("sitofp", "uitofp") else ():
            number.slot.is_converted = True
        if opcode in _COPIES:
            return origins
        if opcode in ("shl", "lshr", "ashr"):
            for count in self._numbers(rest[0], known):
                bits = self._survey.layout.size_in_bits(element_of(each.type))
                count.slot.hints += [bits - 1, bits // 2, bits // 2 - 1, bits // 2 + 1]
        if not rest or not isinstance(constant := rest[0], ConstantInt):
            return origins + self._origins(rest[0], known) if opcode in ("add", "sub", "and") else ()
        if opcode in ("add", "sub"):
            step = constant.signed if opcode == "add" else -constant.signed
            moved = (
                Pointer(at.object, at.offset + step, at.stride) for at in origins if isinstance(at, Pointer)
            )
            return (*(number._replace(addend=number.addend + step) for number in numbers), *moved)
        if opcode in ("shl", "lshr", "ashr") and constant.value < 128:
            shift = -constant.value if opcode == "shl" else constant.value
            return tuple(Number(number.slot, 0, number.shift + shift) for number in numbers)
        for number in numbers:
            number.slot.hints.append(number.hint(constant.signed))
        return origins if opcode in ("and", "mul", "urem", "srem") else ()

    def _access(
        self, each: Instruction, address: Value, type_: ty.Type, known: dict[Value, Origins]
    ) -> Origins:
        found: Origins = ()
        for at in self._pointers(address, known):
            self._touch(at, self._survey.layout.store_size(type_), each.align)
            slot, stride = at.object.fields.get(at.offset) or (Slot(type_), 0)
            at.object.fields[at.offset] = slot, at.stride or stride
            if limits := re.findall(r"i\d+ (-?\d+)", self._survey.ranges.get(each, "")):
                slot.bounds = int(limits[0]), int(limits[1])
            found += (Number(slot), *at.object.stored.get(at.offset, ()))
        return found

    def _touch(self, at: Pointer, size: int, align: int) -> None:
        target = at.object
        target.low, target.high = (
            min(target.low, at.offset),
            max(target.high, at.offset + size + 7 * at.stride),
        )
        target.align = max(target.align, align)
        target.is_array |= bool(at.stride)

    def _count(self, value: Value, known: dict[Value, Origins]) -> None:
        for number in self._numbers(value, known):
            number.slot.is_count = True

    def _compare(self, numbers: Iterable[Number], other: Value, known: dict[Value, Origins]) -> None:
        for number in numbers:
            number.slot.hints += [number.hint(value) for _, value in _constants(other)]
            number.slot.partners += [each.slot for each in self._numbers(other, known)]
            number.slot.is_count |= _is_counter(other)

    def _call(self, each: Instruction, known: dict[Value, Origins], depth: int) -> Origins:
        assert each.call
        callee, arguments = each.call.callee, [self._origins(value, known) for value in each.operands]
        if leaves_module(callee) and (conduct := self._conducts.get(key := key_of(each.call))):
            for number in self._numbers(callee, known):
                number.slot.callee = conduct.stand_in.name
            for pointee in (each for each in conduct.pointees if each.written_size):
                for at in self._pointers(each.operands[pointee.parameter], known)[:1]:
                    self.written.setdefault((key, pointee.parameter), at)
            return tuple(map(Number, self.results[key]))
        if isinstance(callee, Function) and not callee.is_declaration:
            is_worth = depth < _DEPTH and self._budget > 0 and self._visits[callee] < 2
            return self._walk(callee, arguments, depth + 1) if is_worth else ()
        if _SIZED.match(callee_name(each)):
            size = next((value for value in each.operands[::-1] if value.type in (ty.I32, ty.I64)), None)
            for value in each.operands:
                for at in self._pointers(value, known) if value.type is ty.PTR else ():
                    self._touch(at, getattr(size, "value", 64), 1)
            if size:
                self._count(size, known)
            return ()
        return tuple(origin for origins in arguments for origin in origins)

    def _prefer(self, branch: Instruction, known: dict[Value, Origins], doomed: set[Block]) -> None:
        avoided = [target in doomed for target in branch.targets]
        is_fatal = [target.instructions[0].opcode == "unreachable" for target in branch.targets]
        if avoided[0] == avoided[1] and is_fatal[0] == is_fatal[1]:
            return
        wanted, condition = int(is_fatal[1] if any(is_fatal) else avoided[1]), branch.operands[0]
        if isinstance(condition, Instruction) and condition.opcode == "icmp":
            for _, value in _constants(condition.operands[1]):
                for number in self._numbers(condition.operands[0], known):
                    number.slot.favourite = number.hint(value + _NUDGES[condition.predicate[-2:]][wanted])
        for number in self._numbers(condition, known):
            if number.slot.type is ty.I1 and any(is_fatal):
                number.slot.bounds = wanted, wanted + 1

    def _close_loop(self, phi: Instruction, known: dict[Value, Origins], late: Origins) -> None:
        self.has_loop |= bool(late)
        starts = self._pointers(phi, known) if phi.type is ty.PTR else []
        for origin in late:
            if isinstance(origin, Pointer):
                for start in starts:
                    if start.object is origin.object and origin.offset != start.offset:
                        start.object.stride, start.object.is_array = abs(origin.offset - start.offset), True
            elif starts and not origin.slot.pointee:
                origin.slot.pointee = starts[0].object  # a list
            elif origin.addend:
                origin.slot.is_count = True


def slots_of(parcel: Parcel) -> list[Slot]:
    slots = [Slot(cell.type, parcel.attributes) for cell in parcel.cells]
    limits = re.findall(r"(?<![i\d])-?\d+", str(parcel.attributes.get("range", "")))
    for slot in slots:
        slot.bounds = (int(limits[0]), int(limits[1])) if len(limits) == 2 else None
    return slots


def _constants(value: Value) -> list[tuple[ty.Type, int]]:
    if isinstance(value, ConstantAggregate):
        return list(dict.fromkeys(each for element in value.elements[:16] for each in _constants(element)))
    if isinstance(value, ConstantInt):
        return [(value.type, value.signed)]
    return [(value.type, value.bits)] if isinstance(value, ConstantFloat) else []


def _is_counter(value: Value) -> bool:
    for _ in range(3):
        if isinstance(value, Instruction) and value.opcode in ("add", "zext", "sext", "trunc"):
            value = value.operands[0]
    return isinstance(value, Instruction) and value.opcode == "phi" and isinstance(value.type, ty.IntType)


def _doomed(body: Body) -> set[Block]:
    """The blocks from which no path returns."""
    predecessors = defaultdict(list)
    for block in body.blocks:
        for successor in block.successors:
            predecessors[successor].append(block)
    doomed = set(body.blocks)
    pending = [block for block in body.blocks if block.instructions[-1].opcode == "ret"]
    while pending:
        if (block := pending.pop()) in doomed:
            doomed.remove(block)
            pending += predecessors[block]
    return doomed
