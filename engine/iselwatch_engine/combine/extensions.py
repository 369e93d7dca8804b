"""Extensions and truncations, and the loads and stores that can do them for nothing."""

from __future__ import annotations

from iselwatch_engine.dag import isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.known_bits import is_extended
from iselwatch_engine.dag.node import Node, is_constant_vector
from iselwatch_engine.dag.types import VT, signed
from iselwatch_engine.target.actions import LEGAL
from iselwatch_engine.target.lowering import Rewrite


def reload(dag: DAG, load: Node, vt: VT, extension: str) -> Node | None:
    """`load` as an extending load to `vt`. Its other users, and its chain's, move over to the new one."""
    mem = load.attr
    register = dag.target.types.register_type(vt)
    if (
        load in dag.substitutions
        or mem.vt.is_vector
        or mem.vt.bits >= register.bits
        or register.bits < vt.bits
    ):
        return None
    if dag.target.actions.for_extending_load(extension, register, mem.vt) is not LEGAL:
        return None
    new = dag.load(vt, load.ops[0], load.ops[1], mem._replace(extension=extension))
    if new in dag.substitutions:
        return None
    old = dag.resize(new, load.vt)
    if mem.extension not in ("", isd.ANY_EXTEND, extension):
        if dag.operations_are_legal:
            return None  # extending it again for other users might not be legal
        old = dag.extend_in_register(old, mem.vt, mem.extension)
    dag.substitutions[load] = dag.merge(old, dag.result(new, 1))
    return new


def _extend(dag: DAG, node: Node) -> Node | None:
    op, source, vt = node.op, node.ops[0], node.vt
    if source.op == isd.LOAD and op != isd.ANY_EXTEND and source.attr.extension in ("", op):
        # Other users would have to extend the value again if the target keeps it extended the other way.
        if dag.has_one_use(source) or op == dag.target.extension_of(source.vt):
            return reload(dag, source, vt, op)
    elif source.op == isd.TRUNCATE and not (vt.is_vector and dag.types_are_legal):
        whole = source.ops[0]
        if is_extended(dag, whole, source.vt.element.bits, op):
            return dag.resize(whole, vt, op)
    elif is_constant_vector(source):
        bits = source.vt.element.bits
        values = [(x.attr or 0) & source.vt.mask for x in source.ops]
        lanes = [
            dag.constant((signed(x, bits) if op == isd.SIGN_EXTEND else x) & vt.mask, dag.lane_type(vt))
            for x in values
        ]
        return dag.node(isd.BUILD_VECTOR, vt, *lanes)
    return None


def _sign_extend_inreg(dag: DAG, node: Node) -> Node | None:
    source, narrow = node.ops[0], node.attr
    if is_extended(dag, source, narrow.bits, isd.SIGN_EXTEND):
        return source
    if source.op == isd.LOAD and source.attr.vt is narrow and dag.has_one_use(source):
        return reload(dag, source, node.vt, isd.SIGN_EXTEND)
    simpler = _low_bits(source, narrow)
    return None if simpler is source else dag.node(node.op, node.vt, simpler, attr=narrow)


def _low_bits(value: Node, narrow: VT) -> Node:
    """`value` without operations that leave the bits of `narrow` alone."""
    while (value.op == isd.SIGN_EXTEND_INREG and value.attr.bits >= narrow.bits) or (
        value.op == isd.AND
        and value.ops[1].op == isd.CONSTANT
        and value.ops[1].attr & narrow.mask == narrow.mask
    ):
        value = value.ops[0]
    return value


def _store(dag: DAG, node: Node) -> Node | None:
    (chain, value, address), mem = node.ops, node.attr
    if (
        value.op == isd.CONSTANT_FP
        and not mem.volatile
        and value.vt.bits <= dag.target.types.widest_integer.bits
    ):
        bits = dag.bits_of(value)
        return dag.store(chain, bits, address, mem._replace(vt=bits.vt))
    if mem.vt is value.vt or value.vt.is_vector:
        return None
    simpler = _low_bits(value, mem.vt)
    return None if simpler is value else dag.store(chain, simpler, address, mem)


RULES: dict[str, Rewrite] = dict.fromkeys(isd.EXTENSIONS, _extend)
RULES |= {isd.SIGN_EXTEND_INREG: _sign_extend_inreg, isd.STORE: _store}
