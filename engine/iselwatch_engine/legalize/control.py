"""Comparisons from the condition codes that the target has; jump tables; the stack pointer."""

from __future__ import annotations

from iselwatch_engine.dag import condcodes as cc
from iselwatch_engine.dag import isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Mem, Node
from iselwatch_engine.dag.types import CHAIN, i32
from iselwatch_engine.legalize import Handler
from iselwatch_engine.target.actions import CUSTOM, LEGAL

_TO_SIGNED = {unsigned: code for code, unsigned in cc.TO_UNSIGNED.items()}


def _direct(dag: DAG, node: Node, code: str, a: Node, b: Node) -> Node | None:
    """One comparison that the target has, with its operands swapped or its result inverted as need be."""
    inverse = cc.inverse(code, a.vt.is_float)
    for each, invert in ((code, False), (inverse, True)):
        for candidate, x, y in ((each, a, b), (cc.swapped(each), b, a)):
            action = dag.target.actions.for_condition(candidate, a.vt)
            # If this node was Custom, the target has declined; its other Custom codes might decline too.
            if action is LEGAL or (action is CUSTOM and dag.target.actions.for_node(node) is not CUSTOM):
                result = dag.setcc(x, y, candidate, node.vt)
                return dag.logical_not(result) if invert else result
    return None


def _setcc(dag: DAG, node: Node) -> Node | None:
    (a, b), code, vt = node.ops, node.attr, node.ops[0].vt
    if vt not in dag.target.types.legal or node.vt not in dag.target.types.legal:
        return None
    if direct := _direct(dag, node, code, a, b):
        return direct
    if vt.is_integer:
        if code not in _TO_SIGNED:
            return None
        # Flipping the top bits turns unsigned order into signed order.
        x, y = (dag.binary(isd.XOR, each, ~(vt.mask >> 1)) for each in (a, b))
        return _direct(dag, node, _TO_SIGNED[code], x, y)
    if code in (cc.ONE, cc.UEQ):
        op, first, second = isd.OR, _direct(dag, node, cc.OLT, a, b), _direct(dag, node, cc.OGT, a, b)
    elif code in (cc.ORDERED, cc.UNORDERED):
        op, first, second = isd.AND, _direct(dag, node, cc.OEQ, a, a), _direct(dag, node, cc.OEQ, b, b)
    else:
        return None
    if first is None or second is None:
        return None
    both = dag.binary(op, first, second)
    return both if code in (cc.ONE, cc.ORDERED) else dag.logical_not(both)


def _jump_through_table(dag: DAG, node: Node) -> Node:
    """Position-independent tables hold each block's distance from the table."""
    chain, table, index = node.ops
    entry = i32 if dag.target.is_pic else dag.pointer
    address = dag.binary(isd.ADD, table, dag.binary(isd.SHL, index, entry.bytes.bit_length() - 1))
    target = dag.load(
        dag.pointer, dag.entry, address, Mem(entry, entry.bytes, isd.SIGN_EXTEND, invariant=True)
    )
    return dag.node(
        isd.BRIND, CHAIN, chain, dag.binary(isd.ADD, table, target) if dag.target.is_pic else target
    )


def _read_stack_pointer(dag: DAG, node: Node) -> Node:
    return dag.multi(isd.COPY_FROM_REG, (dag.pointer, CHAIN), node.ops[0], attr=dag.target.stack_pointer)


def _write_stack_pointer(dag: DAG, chain: Node, value: Node) -> Node:
    return dag.node(isd.COPY_TO_REG, CHAIN, chain, value, attr=dag.target.stack_pointer)


def _allocate(dag: DAG, node: Node) -> Node:
    stack = _read_stack_pointer(dag, node)
    address = dag.binary(isd.SUB, stack, node.ops[1])
    if node.attr > dag.target.stack_align:
        address = dag.binary(isd.AND, address, -node.attr)
    return dag.merge(address, _write_stack_pointer(dag, dag.result(stack, 1), address))


EXPANSIONS: dict[str, Handler] = {
    isd.SETCC: _setcc,
    isd.BR_JT: _jump_through_table,
    isd.STACKSAVE: _read_stack_pointer,
    isd.STACKRESTORE: lambda dag, node: _write_stack_pointer(dag, *node.ops),
    isd.DYNAMIC_STACKALLOC: _allocate,
}
