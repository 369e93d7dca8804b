"""Complex patterns for operands that carry an encoded immediate, a shift, an extension or a bit field."""

from __future__ import annotations

from functools import lru_cache

from iselwatch_engine.dag import isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Node
from iselwatch_engine.dag.types import f32, i32, i64

Match = tuple[Node, ...] | None

_SHIFT_KINDS = {isd.SHL: 0, isd.SRL: 1, isd.SRA: 2}
_MASK_BITS = {0xFF: 8, 0xFFFF: 16, 0xFFFFFFFF: 32}
# Each of these is selected to an instruction that writes a W register, and so clears the rest.
_COMPUTED = {isd.ADD, isd.SUB, isd.MUL, isd.AND, isd.OR, isd.XOR, isd.SDIV, isd.UDIV, *isd.SHIFTS}
_COMPUTED |= {isd.LOAD, isd.SETCC, isd.SELECT, isd.SIGN_EXTEND_INREG, isd.CTLZ, isd.BSWAP, isd.ROTR}


def fits_arithmetic(value: int) -> bool:
    """Twelve bits, perhaps shifted left by twelve."""
    return value & ~0xFFF == 0 or value & ~0xFFF000 == 0


@lru_cache(maxsize=4096)
def encode_logical(value: int, bits: int) -> int | None:
    """N:immr:imms for a value that repeats a rotated run of ones."""
    size = bits
    while size > 2 and value >> size // 2 == value & (1 << size // 2) - 1:
        size //= 2
        value >>= size
    ones, mask = value.bit_count(), (1 << size) - 1
    if 0 < ones < size:
        for rotation in range(size):
            if (value << rotation | value >> size - rotation) & mask == (1 << ones) - 1:
                return (size == 64) << 12 | rotation << 6 | (-2 * size | ones - 1) & 0x3F
    return None


def constant_shift(node: Node, op: str) -> int | None:
    if node.op == op and node.ops[1].op == isd.CONSTANT and node.ops[1].attr < node.vt.bits:
        return int(node.ops[1].attr)
    return None


def extension_of(node: Node) -> tuple[Node, int, bool] | None:
    """What `node` extends, from how many bits, and whether with its sign."""
    if node.op == isd.SIGN_EXTEND or node.op == isd.ZERO_EXTEND:
        return node.ops[0], 32, node.op == isd.SIGN_EXTEND
    if node.op == isd.SIGN_EXTEND_INREG and node.attr.bits in (8, 16, 32):
        return node.ops[0], node.attr.bits, True
    if node.op == isd.AND and node.ops[1].op == isd.CONSTANT and node.ops[1].attr in _MASK_BITS:
        return node.ops[0], _MASK_BITS[node.ops[1].attr], False
    return None


def _low_ones(node: Node) -> int:
    """The width of the mask, if `node` is an AND that keeps some low bits; otherwise 0."""
    if node.op != isd.AND or node.ops[1].op != isd.CONSTANT:
        return 0
    mask: int = node.ops[1].attr
    return mask.bit_length() if mask & mask + 1 == 0 else 0


def _field(dag: DAG, root: Node, source: Node, rotation: int, top: int) -> Match:
    """The operands of a bit-field move: it rotates right, and keeps the source's bits up to `top`."""
    return dag.resize(source, root.vt), dag.target_constant(rotation % root.vt.bits), dag.target_constant(top)


class Operands:
    def writes_whole_register(self, node: Node) -> bool:
        return node.op in _COMPUTED

    def float_immediate(self, node: Node) -> int | None:
        """The eight bits for a sign, an exponent from -3 to 4, and four bits of fraction."""
        fraction_bits, bias = (23, 127) if node.vt is f32 else (52, 1023)
        bits: int = node.attr
        exponent = (bits >> fraction_bits & 2 * bias + 1) - bias
        if bits & (1 << fraction_bits - 4) - 1 or not -3 <= exponent <= 4:
            return None
        return bits >> node.vt.bits - 1 << 7 | (exponent + 3 ^ 4) << 4 | bits >> fraction_bits - 4 & 15

    def _arithmetic(self, dag: DAG, value: int) -> Match:
        if not fits_arithmetic(value):
            return None
        shift = 12 * (value > 0xFFF)
        return dag.target_constant(value >> shift), dag.target_constant(shift)

    def arithmetic_immediate(self, dag: DAG, node: Node, parent: Node) -> Match:
        return self._arithmetic(dag, node.attr) if node.op == isd.CONSTANT else None

    def negated_immediate(self, dag: DAG, node: Node, parent: Node) -> Match:
        return self._arithmetic(dag, -node.signed) if node.op == isd.CONSTANT and node.attr else None

    def logical_immediate(self, dag: DAG, node: Node, parent: Node) -> Match:
        encoding = encode_logical(node.attr, node.vt.bits) if node.op == isd.CONSTANT else None
        return None if encoding is None else (dag.target_constant(encoding),)

    def shifted_register(self, dag: DAG, node: Node, parent: Node) -> Match:
        if node.op not in _SHIFT_KINDS or (amount := constant_shift(node, node.op)) is None:
            return None
        return node.ops[0], dag.target_constant(_SHIFT_KINDS[node.op] << 6 | amount)

    def extended_register(self, dag: DAG, node: Node, parent: Node) -> Match:
        amount = constant_shift(node, isd.SHL) or 0
        extension = extension_of(node.ops[0] if amount else node)
        if extension is None or amount > 4:
            return None
        source, bits, is_signed = extension
        kind = 4 * is_signed + (bits.bit_length() - 4)
        return dag.resize(source, i32), dag.target_constant(kind << 3 | amount)

    def unsigned_field(self, dag: DAG, node: Node, parent: None) -> Match:
        bits = node.vt.bits
        source = node.ops[0]
        if (amount := constant_shift(node, isd.SHL)) is not None:
            width = 32 if source.op == isd.ZERO_EXTEND else _low_ones(source)
            return _field(
                dag, node, source.ops[0] if width else source, -amount, min(width or bits, bits - amount) - 1
            )
        if (amount := constant_shift(node, isd.SRL)) is not None:
            width = _low_ones(source)
            if width > amount:
                return _field(dag, node, source.ops[0], amount, width - 1)
            return _field(dag, node, source, amount, bits - 1)
        if (width := _low_ones(node)) and (amount := constant_shift(source, isd.SRL)):
            return _field(dag, node, source.ops[0], amount, min(amount + width, bits) - 1)
        return None

    def signed_field(self, dag: DAG, node: Node, parent: None) -> Match:
        bits = node.vt.bits
        source = node.ops[0]
        if node.op == isd.SIGN_EXTEND or node.op == isd.SIGN_EXTEND_INREG:
            width = 32 if node.vt is i64 and node.op == isd.SIGN_EXTEND else node.attr.bits
            amount = constant_shift(source, isd.SRL) or constant_shift(source, isd.SRA)
            if amount and amount + width <= source.vt.bits:
                return _field(dag, node, source.ops[0], amount, amount + width - 1)
            return _field(dag, node, source, 0, width - 1)
        amount = constant_shift(node, node.op)
        if amount is None:
            return None
        if node.op == isd.SRA:
            left = constant_shift(source, isd.SHL) or 0
            return _field(dag, node, source.ops[0] if left else source, amount - left, bits - 1 - left)
        extension = extension_of(source)
        if extension and extension[2]:
            return _field(dag, node, extension[0], -amount, min(extension[1], bits - amount) - 1)
        return None
