"""An integer operation done in a wider type, whether its own type is illegal or its action is Promote."""

from __future__ import annotations

from collections.abc import Callable

from iselwatch_engine.dag import isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.isd import ANY_EXTEND, SIGN_EXTEND, ZERO_EXTEND
from iselwatch_engine.dag.node import Node
from iselwatch_engine.dag.types import VT, is_power_of_two

#: What each operand's new bits must be for the same operation to give the same low bits.
_NEEDS = {
    **dict.fromkeys((isd.ADD, isd.SUB, isd.MUL, isd.AND, isd.OR, isd.XOR), (ANY_EXTEND, ANY_EXTEND)),
    **dict.fromkeys((isd.SDIV, isd.SREM, isd.SMIN, isd.SMAX), (SIGN_EXTEND, SIGN_EXTEND)),
    **dict.fromkeys((isd.UDIV, isd.UREM, isd.UMIN, isd.UMAX, isd.USUBSAT), (ZERO_EXTEND, ZERO_EXTEND)),
    isd.SHL: (ANY_EXTEND, ZERO_EXTEND),
    isd.SRL: (ZERO_EXTEND, ZERO_EXTEND),
    isd.SRA: (SIGN_EXTEND, ZERO_EXTEND),
    isd.ABS: (SIGN_EXTEND,),
    isd.CTPOP: (ZERO_EXTEND,),
    isd.CTTZ_ZERO_UNDEF: (ANY_EXTEND,),
    isd.FREEZE: (ANY_EXTEND,),
    isd.SIGN_EXTEND_INREG: (ANY_EXTEND,),
}


def in_wider_type(dag: DAG, node: Node, wide: VT, extend: Callable[[Node, str], Node]) -> Node | None:
    """A value of type `wide` whose low bits are those of `node`, or None if there is no direct way."""
    op, ops, vt = node.op, node.ops, node.vt
    if needs := _NEEDS.get(op):
        return dag.node(op, wide, *map(extend, ops, needs), attr=node.attr)
    bits = vt.element.bits
    extra = wide.element.bits - bits
    if op in (isd.CTLZ, isd.CTLZ_ZERO_UNDEF):
        return dag.binary(isd.SUB, dag.node(op, wide, extend(ops[0], ZERO_EXTEND)), extra)
    if op == isd.CTTZ:
        return dag.node(isd.CTTZ_ZERO_UNDEF, wide, dag.binary(isd.OR, extend(ops[0], ANY_EXTEND), 1 << bits))
    if op in (isd.BSWAP, isd.BITREVERSE):
        if not wide.is_vector and bits <= 32 and not dag.target.is_legal(op, wide) and is_power_of_two(bits):
            return None  # it is shorter to expand the narrow one
        return dag.binary(isd.SRL, dag.node(op, wide, extend(ops[0], ANY_EXTEND)), extra)
    if op in (isd.MULHS, isd.MULHU) and extra >= bits:
        a, b = (extend(x, SIGN_EXTEND if op == isd.MULHS else ZERO_EXTEND) for x in ops)
        return dag.binary(isd.SRL, dag.binary(isd.MUL, a, b), bits)
    if op == isd.UADDSAT:
        return dag.binary(isd.UMIN, dag.node(isd.ADD, wide, *(extend(x, ZERO_EXTEND) for x in ops)), vt.mask)
    if op in (isd.SADDSAT, isd.SSUBSAT):
        exact = dag.node(
            isd.ADD if op == isd.SADDSAT else isd.SUB, wide, *(extend(x, SIGN_EXTEND) for x in ops)
        )
        return dag.binary(isd.SMAX, dag.binary(isd.SMIN, exact, vt.mask >> 1), ~(vt.mask >> 1))
    return None


WIDENED = frozenset(_NEEDS) | {
    isd.CTLZ, isd.CTLZ_ZERO_UNDEF, isd.CTTZ, isd.BSWAP, isd.BITREVERSE, isd.MULHS, isd.MULHU, isd.UADDSAT,
    isd.SADDSAT, isd.SSUBSAT,
}  # fmt: skip
