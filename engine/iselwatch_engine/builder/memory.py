"""The IR instructions that touch memory."""

from __future__ import annotations

from functools import lru_cache

from iselwatch_engine.builder import refusals
from iselwatch_engine.builder.block import BlockBuilder, Handler
from iselwatch_engine.builder.loops import ATOMIC_OPCODES, UPDATE
from iselwatch_engine.builder.stack_protector import READ_GUARD, REPORT_OVERRUN
from iselwatch_engine.dag import condcodes as cc
from iselwatch_engine.dag import isd
from iselwatch_engine.dag.calls import call_library, spill
from iselwatch_engine.dag.node import Mem, Node
from iselwatch_engine.dag.types import VT, i1, i32, integer
from iselwatch_engine.errors import Unsupported
from iselwatch_engine.ir.values import ConstantInt, Instruction, is_static_alloca
from iselwatch_engine.mir.inline_asm import BARRIER

# fmt: off
_UPDATES = {
    "add": isd.ADD, "sub": isd.SUB, "and": isd.AND, "or": isd.OR, "xor": isd.XOR, "min": isd.SMIN,
    "max": isd.SMAX, "umin": isd.UMIN, "umax": isd.UMAX, "fadd": isd.FADD, "fsub": isd.FSUB,
    "fmin": isd.FMINNUM, "fmax": isd.FMAXNUM, "fminimum": isd.FMINIMUM, "fmaximum": isd.FMAXIMUM,
    "usub_sat": isd.USUBSAT,
}
# fmt: on
_C_ORDERINGS = {"unordered": 0, "monotonic": 0, "acquire": 2, "release": 3, "acq_rel": 4, "seq_cst": 5}


def _alloca(b: BlockBuilder, inst: Instruction) -> Node:
    dag, function, count = b.dag, b.function, inst.operands[0]
    size = b.types.size_of(inst.element_type)
    if isinstance(count, ConstantInt) and is_static_alloca(inst, function.plan.blocks[0]):
        if inst not in function.allocas:
            function.allocas[inst] = function.machine.new_stack_object(max(size * count.value, 1), inst.align)
        address = dag.node(isd.FRAME_INDEX, dag.pointer, attr=function.allocas[inst])
    else:
        refusals.check_dynamic_alloca(function.ir.attributes)
        function.machine.new_stack_object(None, 1)
        total = dag.binary(isd.MUL, dag.resize(b.value(count), dag.pointer, isd.ZERO_EXTEND), size)
        rounded = dag.binary(isd.AND, dag.offset(total, b.target.stack_align - 1), -b.target.stack_align)
        address = b.effect(isd.DYNAMIC_STACKALLOC, [dag.pointer], rounded, attr=inst.align)
    return dag.resize(address, b.types[inst.type], isd.ZERO_EXTEND)


def _address(b: BlockBuilder, inst: Instruction, operand: int) -> Node:
    pointer = inst.operands[operand]
    address = b.value(pointer)
    if address.vt is not b.dag.pointer or getattr(pointer.type, "address_space", 0) >= 256:
        raise Unsupported("address spaces with their own kind of pointer")
    return address


@lru_cache(maxsize=1024)
def _access(vt: VT, align: int, offset: int, volatile: bool) -> Mem:
    return Mem(vt, align, volatile=volatile).piece(vt, offset)


def _load(b: BlockBuilder, inst: Instruction) -> list[Node]:
    dag, address = b.dag, _address(b, inst, 0)
    if inst.ordering:
        return [_atomic_load(b, inst, address)]
    volatile = "volatile" in inst.flags
    loads = []
    for vt, offset in b.types.leaves(inst.type):
        mem = _access(vt, inst.align, offset, volatile)
        if volatile:
            loads.append(b.effect(isd.LOAD, [vt], dag.offset(address, offset), attr=mem))
        else:
            loads.append(dag.load(vt, b.chain, dag.offset(address, offset), mem))
            b.loads.append(loads[-1])
    return loads


def _store(b: BlockBuilder, inst: Instruction) -> None:
    dag, values, address = b.dag, b.leaves(inst.operands[0]), _address(b, inst, 1)
    if inst.ordering:
        _atomic_store(b, inst, values[0], address)
    elif values:
        chain, stores = b.flush(), []
        for value, (vt, offset) in zip(values, b.types.leaves(inst.operands[0].type), strict=True):
            mem = _access(vt, inst.align, offset, "volatile" in inst.flags)
            stores.append(dag.store(chain, value, dag.offset(address, offset), mem))
        b.chain = dag.join(stores)


def _atomic_access(b: BlockBuilder, inst: Instruction, vt: VT) -> Mem | None:
    """None if the access is too wide, or too little aligned, for the machine."""
    if vt.bits > b.target.atomic_bits or inst.align < vt.bytes:
        return None
    return Mem(integer(vt.bits), inst.align, volatile="volatile" in inst.flags, ordering=_ordering(inst))


def _ordering(inst: Instruction) -> str:
    """An ordering as strong as both of a cmpxchg's."""
    both = {inst.ordering, inst.failure_ordering}
    return "acq_rel" if both == {"release", "acquire"} else max(both, key=isd.ORDERINGS.index)


def _atomic_library(
    b: BlockBuilder, name: str, vt: VT, pointers: list[Node], orderings: list[str]
) -> list[Node]:
    """Call the form of an `__atomic` function that takes a size, and its values by address."""
    dag = b.dag
    orders = [dag.constant(_C_ORDERINGS[ordering], i32) for ordering in orderings]
    arguments = [dag.constant(vt.bytes, dag.pointer), *pointers, *orders]
    results, b.chain = call_library(dag, name, arguments, [i1] * (len(orders) - 1), chain=b.flush())
    return results


def _in_memory(b: BlockBuilder, value: Node) -> Node:
    address, b.chain = spill(b.dag, b.flush(), value)
    return address


def _atomic_load(b: BlockBuilder, inst: Instruction, address: Node) -> Node:
    vt = b.types[inst.type]
    if mem := _atomic_access(b, inst, vt):
        return b.dag.bitcast(b.effect(isd.ATOMIC_LOAD, [mem.vt], address, attr=mem), vt)
    buffer = _in_memory(b, b.dag.undef(vt))
    _atomic_library(b, "__atomic_load", vt, [address, buffer], [inst.ordering])
    return b.effect(isd.LOAD, [vt], buffer, attr=Mem(vt, buffer.attr.align))


def _atomic_store(b: BlockBuilder, inst: Instruction, value: Node, address: Node) -> None:
    if mem := _atomic_access(b, inst, value.vt):
        b.effect(isd.ATOMIC_STORE, [], b.dag.bits_of(value), address, attr=mem)
    else:
        _atomic_library(b, "__atomic_store", value.vt, [address, _in_memory(b, value)], [inst.ordering])


def _cmpxchg(b: BlockBuilder, inst: Instruction) -> list[Node]:
    address, expected, new = _address(b, inst, 0), b.value(inst.operands[1]), b.value(inst.operands[2])
    vt = new.vt
    if mem := _atomic_access(b, inst, vt):
        old = b.effect(isd.ATOMIC_CMP_SWAP, [vt], address, expected, new, attr=mem)
        return [old, b.dag.setcc(old, expected, cc.EQ)]
    buffer = _in_memory(b, expected)
    orderings = [_ordering(inst), inst.failure_ordering or "monotonic"]
    pointers = [address, buffer, _in_memory(b, new)]
    (swapped,) = _atomic_library(b, "__atomic_compare_exchange", vt, pointers, orderings)
    return [b.effect(isd.LOAD, [vt], buffer, attr=Mem(vt, buffer.attr.align)), swapped]


def _atomicrmw(b: BlockBuilder, inst: Instruction) -> Node:
    address, value = _address(b, inst, 0), b.value(inst.operands[1])
    mem = _atomic_access(b, inst, value.vt)
    return b.effect(ATOMIC_OPCODES[inst.predicate], [value.vt], address, value, attr=mem)


def _update(b: BlockBuilder, inst: Instruction) -> Node:
    dag, operation = b.dag, inst.predicate
    old, value = map(b.value, inst.operands)
    if operation in _UPDATES:
        return dag.binary(_UPDATES[operation], old, value)
    if operation == "xchg":
        return value
    if operation == "nand":
        return dag.invert(dag.binary(isd.AND, old, value))
    if operation == "uinc_wrap":
        return dag.select(dag.setcc(old, value, cc.UGE), dag.constant(0, old.vt), dag.offset(old, 1))
    if operation == "udec_wrap":
        return dag.select(dag.setcc(dag.offset(old, -1), value, cc.UGE), value, dag.offset(old, -1))
    if operation == "usub_cond":
        return dag.select(dag.setcc(old, value, cc.UGE), dag.binary(isd.SUB, old, value), old)
    raise Unsupported(f"atomicrmw {operation}")


def _fence(b: BlockBuilder, inst: Instruction) -> None:
    if "singlethread" in inst.sync_scope:
        b.effect(isd.INLINEASM, [], attr=BARRIER)
    else:
        b.effect(
            isd.ATOMIC_FENCE, [], b.dag.target_constant(isd.ORDERINGS.index(inst.ordering), b.dag.pointer)
        )


def _va_arg(b: BlockBuilder, inst: Instruction) -> Node:
    va_list = b.value(inst.operands[0])
    value, b.chain = b.target.convention.va_arg(b.dag, b.flush(), va_list, b.types[inst.type])
    return value


def _read_guard(b: BlockBuilder, inst: Instruction) -> Node:
    refusals.check_stack_guard(b.function.module.flags)
    vt = b.dag.pointer
    return b.effect(
        isd.LOAD, [vt], b.target.stack_guard_address(b.dag), attr=Mem(vt, vt.bytes, volatile=True)
    )


def _report_overrun(b: BlockBuilder, inst: Instruction) -> None:
    _, b.chain = call_library(b.dag, "__stack_chk_fail", [], (), chain=b.flush())


HANDLERS: dict[str, Handler] = {
    "alloca": _alloca,
    "load": _load,
    "store": _store,
    "cmpxchg": _cmpxchg,
    "atomicrmw": _atomicrmw,
    UPDATE: _update,
    "fence": _fence,
    "va_arg": _va_arg,
    READ_GUARD: _read_guard,
    REPORT_OVERRUN: _report_overrun,
}
