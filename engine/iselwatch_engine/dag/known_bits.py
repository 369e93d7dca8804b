"""What is known of an integer's bits without running the code. Of a vector, what holds in every lane."""

from __future__ import annotations

from functools import reduce
from operator import or_
from typing import TYPE_CHECKING

from iselwatch_engine.dag import isd
from iselwatch_engine.dag.node import Node, splat_value

if TYPE_CHECKING:
    from iselwatch_engine.dag.graph import DAG

_DEPTH = 5
_COUNTS = {isd.CTPOP, isd.CTLZ, isd.CTTZ}
_CHOICES = {isd.SELECT, isd.VSELECT, isd.SMIN, isd.SMAX, isd.UMIN, isd.UMAX}
_BITWISE = {isd.AND, isd.OR, isd.XOR}


def possible_ones(dag: DAG, node: Node, depth: int = _DEPTH) -> int:
    """A mask of the bits of `node` that are not known to be zero."""
    op, everything = node.op, node.vt.mask
    if op == isd.CONSTANT:
        return int(node.attr)
    if op == isd.LOAD:
        return int(node.attr.vt.mask) if node.attr.extension == isd.ZERO_EXTEND else everything
    if op == isd.ASSERT_ZEXT:
        return int(node.attr.mask)
    if op == isd.SETCC:
        return everything if node.vt.is_vector else 1
    if op == isd.FRAME_INDEX:
        return everything & -int(node.attr.align)
    if op in _COUNTS:
        return everything & (1 << node.vt.element.bits.bit_length()) - 1
    if op == isd.BUILD_VECTOR and all(lane.op == isd.CONSTANT for lane in node.ops):
        return everything & reduce(or_, [lane.attr for lane in node.ops], 0)
    if depth == 0 or not node.ops:
        return everything
    depth -= 1
    if op == isd.AND:
        return possible_ones(dag, node.ops[0], depth) & possible_ones(dag, node.ops[1], depth)
    if op in _BITWISE or op in _CHOICES:
        return possible_ones(dag, node.ops[-2], depth) | possible_ones(dag, node.ops[-1], depth)
    if op == isd.ZERO_EXTEND or op == isd.TRUNCATE:
        return possible_ones(dag, node.ops[0], depth) & everything
    if op == isd.SIGN_EXTEND or op == isd.SIGN_EXTEND_INREG:
        narrow = node.attr or node.ops[0].vt.element
        ones: int = possible_ones(dag, node.ops[0], depth) & narrow.mask
        return ones | everything & ~int(narrow.mask) if ones >> narrow.bits - 1 else ones
    if op in isd.SHIFTS:
        return _shifted(dag, node, depth)
    if op == isd.ADD or op == isd.MUL:
        a, b = possible_ones(dag, node.ops[0], depth), possible_ones(dag, node.ops[1], depth)
        if op == isd.ADD:
            return everything & _span(a + b, (a | b) & -(a | b))
        return everything & _span(a * b, (a & -a) * (b & -b))
    if op == isd.UDIV or op == isd.UREM:
        return _span(possible_ones(dag, node.ops[op == isd.UREM], depth), 1)
    hook = dag.target.possible_ones.get(op)
    return hook(dag, node) if hook else everything


def _span(largest: int, lowest_bit: int) -> int:
    """The bits of numbers up to `largest` that are multiples of `lowest_bit`."""
    return (1 << largest.bit_length()) - 1 & -lowest_bit


def _shifted(dag: DAG, node: Node, depth: int) -> int:
    vt = node.vt
    ones = possible_ones(dag, node.ops[0], depth)
    amount = splat_value(node.ops[1])
    if node.op == isd.SHL:
        return vt.mask & (-(ones & -ones) if amount is None else ones << min(amount, vt.bits))
    if node.op == isd.SRA and ones > vt.mask >> 1:
        return vt.mask
    return _span(ones, 1) if amount is None else ones >> amount


def sign_bits(dag: DAG, node: Node, depth: int = _DEPTH) -> int:
    """How many of the top bits are known to equal the sign bit, itself included."""
    op, bits = node.op, node.vt.element.bits
    if op == isd.CONSTANT:
        value = node.signed
        return bits - (value if value >= 0 else ~value).bit_length()
    if op == isd.ASSERT_SEXT:
        return int(bits - node.attr.bits + 1)
    if op == isd.LOAD and node.attr.extension == isd.SIGN_EXTEND:
        return int(bits - node.attr.vt.element.bits + 1)
    if op == isd.SETCC and node.vt.is_vector:
        return bits
    if op == isd.BUILD_VECTOR and splat_value(node) in (0, node.vt.mask):
        return bits if all(lane.op != isd.UNDEF for lane in node.ops) else 1
    known = _sign_bits_from_operands(dag, node, bits, depth - 1) if depth and node.ops else 1
    if known > 1 and op not in _BITWISE:
        return known
    return max(known, bits - possible_ones(dag, node, depth).bit_length())


def _sign_bits_from_operands(dag: DAG, node: Node, bits: int, depth: int) -> int:
    op, first = node.op, node.ops[0]
    if op == isd.SIGN_EXTEND_INREG:
        return int(max(bits - node.attr.bits + 1, sign_bits(dag, first, depth)))
    if op == isd.SIGN_EXTEND or op == isd.TRUNCATE:
        return max(1, sign_bits(dag, first, depth) + bits - first.vt.element.bits)
    if op == isd.SRA:
        return min(bits, sign_bits(dag, first, depth) + (splat_value(node.ops[1]) or 0))
    if op == isd.SHL and (amount := splat_value(node.ops[1])) is not None:
        return max(1, sign_bits(dag, first, depth) - amount)
    if op in _BITWISE or op in _CHOICES or op == isd.ADD or op == isd.SUB:
        known = sign_bits(dag, node.ops[-1], depth)
        known = min(known, sign_bits(dag, node.ops[-2], depth)) if known > 1 else 1
        return max(1, known - (op == isd.ADD or op == isd.SUB))
    if op == isd.CONCAT_VECTORS or op == isd.EXTRACT_SUBVECTOR:
        return min(sign_bits(dag, piece, depth) for piece in node.ops if piece.vt.is_vector)
    hook = dag.target.sign_bits.get(op)
    return hook(dag, node) if hook else 1


def is_extended(dag: DAG, node: Node, bits: int, extension: str) -> bool:
    """Whether `node` is known to be its own low `bits` bits, extended as `extension` says."""
    if extension == isd.SIGN_EXTEND:
        return sign_bits(dag, node) > node.vt.element.bits - bits
    return extension == isd.ANY_EXTEND or possible_ones(dag, node) >> bits == 0


def base_and_offset(dag: DAG, address: Node) -> tuple[Node, int]:
    """`address` as a value plus a constant. An OR of bits that the value lacks counts as a sum."""
    if address.op == isd.ADD or address.op == isd.OR:
        base, offset = address.ops
        if offset.op == isd.CONSTANT and (
            address.op == isd.ADD or not possible_ones(dag, base) & offset.attr
        ):
            return base, offset.signed
    return address, 0
