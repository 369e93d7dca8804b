"""Loads and stores from simpler ones, and constants from the pool."""

from __future__ import annotations

from iselwatch_engine.dag import isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Mem, Node
from iselwatch_engine.dag.types import VT, integer, is_power_of_two, next_power_of_two, signed
from iselwatch_engine.legalize import Handler
from iselwatch_engine.legalize.bitcasts import through_stack
from iselwatch_engine.legalize.parts import loaded
from iselwatch_engine.target.actions import EXPAND


def pool_load(dag: DAG, node: Node) -> Node:
    """A scalar constant, or a BUILD_VECTOR of constants, as a load from the constant pool."""
    vt = node.vt
    lanes = [0 if x.op == isd.UNDEF else x.attr & vt.mask for x in node.ops] if vt.is_vector else [node.attr]
    bits = vt.element.bits
    text = ", ".join(f"i{bits} {signed(lane, bits)}" for lane in lanes)
    text = f"<{vt.lanes} x i{bits}> <{text}>" if vt.is_vector else text
    value, align = sum(lane << index * bits for index, lane in enumerate(lanes)), next_power_of_two(vt.bytes)
    address = dag.node(
        isd.CONSTANT_POOL, dag.pointer, attr=dag.function.pool_entry(text, value, vt.bytes, align)
    )
    return dag.load(vt, dag.entry, address, Mem(vt, align, invariant=True))


def is_misaligned(dag: DAG, node: Node) -> bool:
    mem: Mem = node.attr
    return (
        mem.align * 8 < mem.vt.bits and is_power_of_two(mem.vt.bits) and not dag.target.allows_misaligned(mem)
    )


def _two_loads(dag: DAG, node: Node, low_bits: int) -> Node:
    (chain, address), mem, vt, offset = node.ops, node.attr, node.vt, low_bits // 8
    low = dag.load(vt, chain, address, mem.piece(integer(low_bits), 0, isd.ZERO_EXTEND))
    rest = mem.piece(integer(mem.vt.bits - low_bits), offset, mem.extension or isd.ANY_EXTEND)
    high = dag.load(vt, chain, dag.offset(address, offset), rest)
    return loaded(dag, dag.binary(isd.OR, low, dag.binary(isd.SHL, high, low_bits)), low, high)


def _two_stores(dag: DAG, node: Node, low_bits: int) -> Node:
    (chain, value, address), mem, offset = node.ops, node.attr, low_bits // 8
    low = dag.store(chain, value, address, mem.piece(integer(low_bits), 0))
    rest = mem.piece(integer(mem.vt.bits - low_bits), offset)
    return dag.join(
        [low, dag.store(chain, dag.binary(isd.SRL, value, low_bits), dag.offset(address, offset), rest)]
    )


def split_misaligned(dag: DAG, node: Node) -> Node:
    mem: Mem = node.attr
    if mem.vt.is_integer and not mem.vt.is_vector:
        return (_two_loads if node.op == isd.LOAD else _two_stores)(dag, node, mem.vt.bits // 2)
    return (
        _load_as(dag, node, integer(mem.vt.bits))
        if node.op == isd.LOAD
        else _store_as(dag, node, integer(mem.vt.bits))
    )


def _load_as(dag: DAG, node: Node, vt: VT) -> Node:
    """Load the bits in another type, and then extend them."""
    load = dag.load(vt, node.ops[0], node.ops[1], node.attr.piece(vt, 0))
    value = dag.bitcast(load, node.attr.vt)
    if node.attr.extension:
        value = dag.node(isd.FP_EXTEND if node.vt.is_float else node.attr.extension, node.vt, value)
    return loaded(dag, value, load)


def _store_as(dag: DAG, node: Node, vt: VT) -> Node:
    (chain, value, address), mem = node.ops, node.attr
    if mem.vt is not value.vt:
        value = dag.node(isd.FP_ROUND if value.vt.is_float else isd.TRUNCATE, mem.vt, value)
    return dag.store(chain, dag.bitcast(value, vt), address, mem.piece(vt, 0))


def _load(dag: DAG, node: Node) -> Node | None:
    (chain, address), mem, vt = node.ops, node.attr, node.vt
    memory: VT = mem.vt
    if memory.is_vector and memory.element.bits % 8:
        return _load_as(dag, node, integer(memory.bits))
    if mem.extension and (memory in dag.target.types.legal or (memory.is_float and not memory.is_vector)):
        return _load_as(dag, node, memory)
    if memory.is_vector or not mem.extension:
        return None
    if memory.bits % 8:
        # A store fills the rest of the last byte with zeros.
        load = dag.load(vt, chain, address, mem.piece(integer(8 * memory.bytes), 0, isd.ZERO_EXTEND))
        if mem.extension == isd.SIGN_EXTEND:
            return loaded(dag, dag.extend_in_register(load, memory, isd.SIGN_EXTEND), load)
        return loaded(dag, dag.node(isd.ASSERT_ZEXT, vt, load, attr=memory), load)
    if not is_power_of_two(memory.bits):
        return _two_loads(dag, node, next_power_of_two(memory.bits) // 2)
    for extension in (isd.ANY_EXTEND, isd.ZERO_EXTEND, isd.SIGN_EXTEND):
        if (
            extension != mem.extension
            and dag.target.actions.for_extending_load(extension, vt, memory) is not EXPAND
        ):
            load = dag.load(vt, chain, address, mem._replace(extension=extension))
            return loaded(dag, dag.extend_in_register(load, memory, mem.extension), load)
    return None


def _store(dag: DAG, node: Node) -> Node | None:
    (chain, value, address), mem = node.ops, node.attr
    memory: VT = mem.vt
    if memory.is_vector and memory.element.bits % 8:
        return _store_as(dag, node, integer(memory.bits))
    if memory is not value.vt and (
        memory in dag.target.types.legal or (memory.is_float and not memory.is_vector)
    ):
        return _store_as(dag, node, memory)
    if memory.is_vector or memory is value.vt:
        return None
    if memory.bits % 8:
        cleared = dag.extend_in_register(value, memory, isd.ZERO_EXTEND)
        return dag.store(chain, cleared, address, mem.piece(integer(8 * memory.bytes), 0))
    return (
        None if is_power_of_two(memory.bits) else _two_stores(dag, node, next_power_of_two(memory.bits) // 2)
    )


EXPANSIONS: dict[str, Handler] = {
    isd.LOAD: _load,
    isd.STORE: _store,
    isd.CONSTANT: pool_load,
    isd.CONSTANT_FP: pool_load,
    isd.BITCAST: lambda dag, node: through_stack(dag, node.ops[0], node.vt),
}
