"""Division by a constant, as shifts or as a multiplication by its reciprocal (Granlund and Montgomery)."""

from __future__ import annotations

from iselwatch_engine.dag import isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.isd import ADD, MUL, SRA, SRL, SUB
from iselwatch_engine.dag.node import Node, splat_value
from iselwatch_engine.dag.types import VT, is_power_of_two, signed
from iselwatch_engine.target.lowering import Rewrite


def _can_multiply(dag: DAG, op: str, vt: VT) -> bool:
    """Whether the high half of a product is cheap: there is an instruction, or the whole product fits."""
    if vt.is_vector or vt.bits < 8:
        return False
    widest = dag.target.types.widest_integer
    return dag.target.is_legal(op, vt) or (2 * vt.bits <= widest.bits and dag.target.is_legal(MUL, widest))


def _unsigned_quotient(dag: DAG, x: Node, divisor: int) -> Node | None:
    bits, log = x.vt.element.bits, (divisor - 1).bit_length()
    if not _can_multiply(dag, isd.MULHU, x.vt):
        return None
    for shift in range(log):
        magic = -(-(1 << bits + shift) // divisor)
        if magic * divisor - (1 << bits + shift) <= 1 << shift:
            return dag.binary(SRL, dag.binary(isd.MULHU, x, magic), shift)
    # The reciprocal needs one more bit than there is; the sum stands in for it without overflowing.
    high = dag.binary(isd.MULHU, x, (1 << bits + log) // divisor + 1)
    return dag.binary(SRL, dag.binary(ADD, dag.binary(SRL, dag.binary(SUB, x, high), 1), high), log - 1)


def _signed_quotient(dag: DAG, x: Node, divisor: int) -> Node | None:
    bits, log = x.vt.element.bits, (abs(divisor) - 1).bit_length()
    sign = dag.binary(SRA, x, bits - 1)
    if log == 0:
        quotient = x
    elif is_power_of_two(abs(divisor)):
        quotient = dag.binary(SRA, dag.binary(ADD, x, dag.binary(SRL, sign, bits - log)), log)
    elif _can_multiply(dag, isd.MULHS, x.vt):
        high = dag.binary(isd.MULHS, x, (1 << bits + log - 1) // abs(divisor) + 1)
        quotient = dag.binary(SUB, dag.binary(SRA, dag.binary(ADD, high, x), log - 1), sign)
    else:
        return None
    return quotient if divisor > 0 else dag.negate(quotient)


def _divide(dag: DAG, node: Node) -> Node | None:
    x, divisor = node.ops[0], splat_value(node.ops[1])
    if not divisor or dag.types_are_legal:
        return None
    if node.op in (isd.SDIV, isd.SREM):
        quotient = _signed_quotient(dag, x, signed(divisor, x.vt.element.bits))
    elif not is_power_of_two(divisor):
        quotient = _unsigned_quotient(dag, x, divisor)
    elif node.op == isd.UREM:
        return dag.binary(isd.AND, x, divisor - 1)
    else:
        quotient = dag.binary(SRL, x, divisor.bit_length() - 1)
    if quotient is None or node.op in (isd.SDIV, isd.UDIV):
        return quotient
    return dag.binary(SUB, x, dag.binary(MUL, quotient, divisor))


RULES: dict[str, Rewrite] = dict.fromkeys(isd.DIVISIONS, _divide)
