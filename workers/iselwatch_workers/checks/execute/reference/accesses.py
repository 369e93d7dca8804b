"""Instructions and intrinsics that touch memory. An intrinsic is also given the machine and the frame."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from iselwatch_engine.ir.types import Type
from iselwatch_engine.ir.values import Instruction
from iselwatch_workers.checks.execute.reference import integers
from iselwatch_workers.checks.execute.reference.context import FRAME, MACHINE, Context, Registers, Step
from iselwatch_workers.checks.execute.reference.interface import CannotTell, Undefined
from iselwatch_workers.checks.execute.reference.intrinsics import pure_operation
from iselwatch_workers.checks.execute.reference.intrinsics.predicated import enabled_lanes
from iselwatch_workers.checks.execute.reference.library import BYTES_PER_STEP
from iselwatch_workers.checks.execute.reference.machine import Frame, Machine
from iselwatch_workers.checks.execute.reference.memory import Bytes
from iselwatch_workers.checks.execute.reference.operations import require_flat
from iselwatch_workers.checks.execute.reference.promises import as_attributes, checker
from iselwatch_workers.checks.execute.reference.shapes import element
from iselwatch_workers.checks.execute.reference.values import (
    POISON,
    UNKNOWN,
    Open,
    Operation,
    Pointer,
    Poison,
    Value,
    certain,
    ones,
    signed,
)

_VA_LIST_BYTES = {"x86_64": 24, "aarch64": 32, "arm64": 32, "s390x": 32, "powerpc-": 12}
_FLOAT_UPDATES = {"fmax": "maxnum", "fmin": "minnum", "fmaximum": "maximum", "fminimum": "minimum"}


def _reader(context: Context, instruction: Instruction, type_: Type, align: int) -> Operation:
    size, get, claim = context.shapes.size(type_), context.shapes.codec(type_)[0], context.claim(instruction)

    def read(machine: Machine, pointer: Value) -> Value:
        store, at = machine.access(pointer, size, align, False)
        if claim:
            machine.claims.note(claim, store, at, size, False)
        return get(store, at)

    return read


def _writer(context: Context, instruction: Instruction, type_: Type, align: int) -> Operation:
    size, put, claim = context.shapes.size(type_), context.shapes.codec(type_)[1], context.claim(instruction)

    def write(machine: Machine, value: Value, pointer: Value) -> None:
        store, at = machine.access(pointer, size, align, True)
        if claim:
            machine.claims.note(claim, store, at, size, True)
        put(store, at, value)

    return write


def load(context: Context, instruction: Instruction) -> Step:
    require_flat(instruction.operands[0].type)
    read = _reader(context, instruction, instruction.type, instruction.align)
    promised = as_attributes(context.attachments(instruction), context.source)
    check = checker(promised, instruction.type, context.shapes)
    if check is None:
        return context.step(read, instruction, MACHINE)
    return context.step(lambda machine, pointer: check(machine, read(machine, pointer)), instruction, MACHINE)


def store(context: Context, instruction: Instruction) -> Step:
    value, pointer = instruction.operands
    require_flat(pointer.type)
    return context.step(_writer(context, instruction, value.type, instruction.align), instruction, MACHINE)


def alloca(context: Context, instruction: Instruction) -> Step:
    stride, alive = context.shapes.stride(instruction.element_type), instruction not in context.managed

    def allocate(machine: Machine, frame: Frame, count: Value) -> Pointer:
        made = machine.allocate(stride * certain(count, "an alloca of"), instruction.align)
        machine.steps -= made.allocation.size // (16 * BYTES_PER_STEP)
        made.allocation.alive = alive
        frame.allocas.append(made.allocation)
        return made

    return context.step(allocate, instruction, MACHINE, FRAME)


def _update(context: Context, instruction: Instruction) -> Operation:
    name, type_ = instruction.predicate, instruction.type
    if name == "xchg":
        return lambda old, given: given
    form = replace(context.form(instruction), operands=(type_, type_), flags=frozenset())

    def named(name: str) -> Operation:
        return pure_operation(replace(form, name=name))

    if name not in ("nand", "uinc_wrap", "udec_wrap", "usub_cond"):
        return named({"max": "smax", "min": "smin", "usub_sat": "usub.sat", **_FLOAT_UPDATES}.get(name, name))
    add, sub, both, flip = map(named, ("add", "sub", "and", "xor"))
    below, select = integers.compare("ult", form.width), integers.select
    updates: dict[str, Operation] = {
        "nand": lambda old, given: flip(both(old, given), ones(form.width)),
        "uinc_wrap": lambda old, given: select(below(old, given), add(old, 1), 0),
        "udec_wrap": lambda old, given: select(below(sub(old, 1), given), sub(old, 1), given),
        "usub_cond": lambda old, given: select(below(old, given), old, sub(old, given)),
    }
    return updates[name]


def atomicrmw(context: Context, instruction: Instruction) -> Step:
    require_flat(instruction.operands[0].type)
    read, write = (
        make(context, instruction, instruction.type, instruction.align) for make in (_reader, _writer)
    )
    update = _update(context, instruction)

    def modify(machine: Machine, pointer: Value, given: Value) -> Value:
        old = read(machine, pointer)
        write(machine, update(old, given), pointer)
        return old

    return context.step(modify, instruction, MACHINE)


def cmpxchg(context: Context, instruction: Instruction) -> Step:
    require_flat(instruction.operands[0].type)
    type_ = instruction.operands[1].type
    read, write = (make(context, instruction, type_, instruction.align) for make in (_reader, _writer))
    equal = integers.compare("eq", context.shapes.width(type_))

    def exchange(machine: Machine, pointer: Value, expected: Value, new: Value) -> Value:
        old = read(machine, pointer)
        success: Value = certain(equal(old, expected), "a cmpxchg of")
        if success and "weak" in instruction.flags and not context.triple.startswith(("x86", "s390x")):
            success = Open(0, 1, False)  # it may fail for no reason
        write(machine, integers.select(success, new, old), pointer)
        return old, success

    return context.step(exchange, instruction, MACHINE)


class _Arguments(Poison):
    """The rest of the variable arguments. How a va_list holds them is the target's affair."""

    __slots__ = ("rest",)

    def __init__(self, rest: list[tuple[Type, Value]]) -> None:
        super().__init__("the inside of a va_list")
        self.rest = rest


def _va_list(context: Context, machine: Machine, pointer: Value) -> tuple[Bytes, int, int]:
    size = next((size for arch, size in _VA_LIST_BYTES.items() if context.triple.startswith(arch)), 0)
    place = machine.locate(pointer, context.shapes.pointer_bits // 8)
    size = min(size or context.shapes.pointer_bits // 8, place.allocation.size - place.offset)
    return *machine.access(place, size, 1, True), size


def _rest(store: Bytes, at: int, size: int) -> _Arguments:
    found = store.whole(at, size)
    if not isinstance(found, _Arguments):
        raise CannotTell("a va_list that was made elsewhere")
    return found


def va_arg(context: Context, instruction: Instruction) -> Step:
    def take(machine: Machine, pointer: Value) -> Value:
        store, at, size = _va_list(context, machine, pointer)
        rest = _rest(store, at, size).rest
        if not rest or rest[0][0] is not instruction.type:
            raise Undefined("a va_arg of a type that was not passed")
        store.put(at, size, _Arguments(rest[1:]))
        return rest[0][1]

    return context.step(take, instruction, MACHINE)


def _va(context: Context, instruction: Instruction, name: str) -> Operation:
    def apply(machine: Machine, frame: Frame, pointer: Value, source: Value = None) -> None:
        store, at, size = _va_list(context, machine, pointer)
        if name == "va_copy":
            other, start, _ = _va_list(context, machine, source)
            store.paste(at, other.slice(start, size))
        else:
            store.put(at, size, _Arguments(list(frame.variadic)) if name == "va_start" else UNKNOWN)

    return apply


def _alignment(instruction: Instruction, index: int, default: int = 1) -> int:
    assert instruction.call
    return int(str(instruction.call.argument_attributes[index].get("align", default)))


def _block(context: Context, instruction: Instruction, name: str) -> Operation:
    """memcpy, memmove and memset."""
    claim = context.claim(instruction)

    def reach(machine: Machine, pointer: Value, size: int, writes: bool) -> tuple[Bytes, int]:
        store, at = machine.access(pointer, size, _alignment(instruction, int(not writes)), writes)
        if claim:
            machine.claims.note(claim, store, at, size, writes)
        return store, at

    def apply(machine: Machine, frame: Frame, target: Value, source: Value, length: Value, _: Value) -> None:
        size = certain(length, "a length that is")
        if not size:
            return
        store, at = reach(machine, target, size, True)
        machine.steps -= size // BYTES_PER_STEP
        if name != "memset":
            other, start = reach(machine, source, size, False)
            if name == "memcpy" and other is store and 0 < abs(start - at) < size:
                raise Undefined("a memcpy between places that overlap")
            store.paste(at, other.slice(start, size))
        elif type(source) is int:
            store.paste(at, Bytes(bytes([source]) * size, store.order))
        else:
            for index in range(at, at + size):
                store.put(index, 1, source)

    return apply


def _lifetime(context: Context, instruction: Instruction, name: str) -> Operation:
    def apply(machine: Machine, frame: Frame, *operands: Value) -> None:
        pointer = operands[-1]
        if type(pointer) is not Pointer or pointer.allocation not in frame.allocas or pointer.offset:
            raise CannotTell("a lifetime marker on what is no alloca")
        allocation = pointer.allocation
        allocation.alive = name == "lifetime.start"
        allocation.store.forget(0, allocation.size)
        machine.claims.forget(allocation.store)

    return apply


class _StackMark(Poison):
    __slots__ = ("born",)

    def __init__(self, born: int) -> None:
        super().__init__("the stack pointer")
        self.born = born


def _stack_restore(machine: Machine, frame: Frame, mark: Value) -> None:
    if not isinstance(mark, _StackMark):
        raise CannotTell("a stack pointer from elsewhere")
    while frame.allocas and frame.allocas[-1].born > mark.born:
        frame.allocas.pop().alive = False


def _masked(context: Context, instruction: Instruction, name: str) -> Operation:
    """The masked loads and stores. LLVM 22 states their alignment on the pointer."""
    writes, packed = name.endswith(("store", "scatter")), name.endswith(("expandload", "compressstore"))
    type_ = element(instruction.operands[0].type if writes else instruction.type)
    if context.shapes.width(type_) % 8:
        raise CannotTell("a masked access to lanes that are not whole bytes")
    require_flat(instruction.operands[writes].type)
    size, each_aligned = context.shapes.size(type_), name.endswith(("gather", "scatter"))
    align = _alignment(instruction, writes, context.shapes.layout.abi_align(type_) if each_aligned else 1)
    touch = (_writer if writes else _reader)(context, instruction, type_, 1)

    def places(machine: Machine, base: Value, mask: Value) -> list[tuple[int, Value]]:
        lanes = [index for index, bit in enumerate(mask) if certain(bit, "a mask that is")]
        if each_aligned:
            return [(lane, machine.locate(base[lane], size, align)) for lane in lanes]
        if not lanes:
            return []
        base = machine.locate(base, 0, align)
        return [
            (lane, Pointer(base.allocation, base.offset + (rank if packed else lane) * size, base.tags))
            for rank, lane in enumerate(lanes)
        ]

    def read(machine: Machine, frame: Frame, base: Value, mask: Value, otherwise: Value) -> Value:
        loaded = {lane: touch(machine, place) for lane, place in places(machine, base, mask)}
        return tuple(loaded.get(lane, each) for lane, each in enumerate(otherwise))

    def write(machine: Machine, frame: Frame, vector: Value, base: Value, mask: Value) -> None:
        for lane, place in places(machine, base, mask):
            touch(machine, vector[lane], place)

    return write if writes else read


def _predicated(context: Context, instruction: Instruction, name: str) -> Operation:
    """The vector-predicated loads and stores."""
    writes, is_contiguous = name.endswith(("store", "scatter")), name in ("vp.load", "vp.store")
    vector_type = instruction.operands[0].type if writes else instruction.type
    type_, shapes = element(vector_type), context.shapes
    if shapes.width(type_) % 8:
        raise CannotTell("a masked access to lanes that are not whole bytes")
    require_flat(instruction.operands[writes].type)
    size = shapes.size(type_)
    align = _alignment(instruction, writes, shapes.layout.abi_align(vector_type if is_contiguous else type_))
    touch = (_writer if writes else _reader)(context, instruction, type_, 1 if is_contiguous else align)
    stride_width = shapes.width(instruction.operands[writes + 1].type) if "strided" in name else 0

    def places(machine: Machine, base: Value, *rest: Value) -> list[tuple[int, Value]]:
        lanes = enabled_lanes(*rest[-2:])
        if name.endswith(("gather", "scatter")) or not lanes:
            return [(lane, base[lane]) for lane in lanes]
        stride = signed(certain(rest[0], "a stride that is"), stride_width) if stride_width else size
        base = machine.locate(base, 0, align)
        return [(lane, Pointer(base.allocation, base.offset + lane * stride, base.tags)) for lane in lanes]

    def read(machine: Machine, frame: Frame, *operands: Value) -> Value:
        loaded = {lane: touch(machine, place) for lane, place in places(machine, *operands)}
        return tuple(loaded.get(lane, POISON) for lane in range(len(operands[-2])))

    def write(machine: Machine, frame: Frame, vector: Value, *operands: Value) -> None:
        for lane, place in places(machine, *operands):
            touch(machine, vector[lane], place)

    return write if writes else read


def _pattern(context: Context, instruction: Instruction, name: str) -> Operation:
    type_ = instruction.operands[1].type
    write, stride = _writer(context, instruction, type_, 1), context.shapes.stride(type_)

    def apply(machine: Machine, frame: Frame, target: Value, pattern: Value, count: Value, _: Value) -> None:
        if times := certain(count, "a length that is"):
            first = machine.locate(target, (times - 1) * stride + 1, _alignment(instruction, 0))
            machine.steps -= times
            for index in range(times):
                write(machine, pattern, Pointer(first.allocation, first.offset + index * stride, first.tags))

    return apply


def _histogram(context: Context, instruction: Instruction, name: str) -> Operation:
    type_ = instruction.operands[1].type
    read, write = (
        make(context, instruction, type_, context.shapes.size(type_)) for make in (_reader, _writer)
    )
    update = pure_operation(
        replace(context.form(instruction), name=name.partition("histogram.")[2], type=type_)
    )

    def apply(machine: Machine, frame: Frame, pointers: Value, amount: Value, mask: Value) -> None:
        for pointer, bit in zip(pointers, mask, strict=True):
            if certain(bit, "a mask that is"):
                write(machine, update(read(machine, pointer), amount), pointer)

    return apply


_Maker = Callable[[Context, Instruction, str], Operation]
_ROWS: list[tuple[str, _Maker]] = [
    ("memcpy memmove memset", _block),
    ("memset.pattern", _pattern),
    ("vp.load vp.store vp.gather vp.scatter vp.strided.load vp.strided.store", _predicated),
    ("lifetime.start lifetime.end", _lifetime),
    ("va_start va_copy va_end", _va),
    ("masked.load masked.store masked.gather masked.scatter masked.expandload masked.compressstore", _masked),
    (
        "vector.histogram.add vector.histogram.uadd.sat vector.histogram.umax vector.histogram.umin",
        _histogram,
    ),
    ("stacksave", lambda *_: lambda machine, frame: _StackMark(machine.allocas)),
    ("stackrestore", lambda *_: _stack_restore),
]
INTRINSICS = {name: make for names, make in _ROWS for name in names.split()}
INTRINSICS["memcpy.inline"] = lambda context, instruction, _: _block(context, instruction, "memcpy")
INTRINSICS["memset.inline"] = lambda context, instruction, _: _block(context, instruction, "memset")


def nothing(r: Registers) -> None:
    pass
