"""Complex patterns for the address modes. `parent` is the load or the store."""

from __future__ import annotations

from iselwatch_engine.dag import isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.known_bits import base_and_offset
from iselwatch_engine.dag.node import Node
from iselwatch_engine.dag.types import i32, i64

from .operands import Match, constant_shift, extension_of

_SYMBOLS = (isd.GLOBAL_ADDRESS, isd.CONSTANT_POOL)
# The largest addend that every object format takes in a page relocation.
_MOST_SYMBOL_OFFSET = 1 << 20


def _base(dag: DAG, node: Node) -> Node:
    return dag.as_operand(node) if node.op == isd.FRAME_INDEX else node


def _is_scaled(offset: int, size: int) -> bool:
    return offset % size == 0 and 0 <= offset < 4096 * size


def _indices(address: Node, size: int) -> list[tuple[Node, Node, bool]]:
    """The readings of a sum as base, index and whether the index is scaled; the scaled ones first."""
    a, b = address.ops
    scale = size.bit_length() - 1
    scaled = [
        (base, index.ops[0], True)
        for base, index in ((a, b), (b, a))
        if constant_shift(index, isd.SHL) == scale
    ]
    return [*scaled, (a, b, False), (b, a, False)]


class Addresses:
    def is_near(self, symbol: Node) -> bool:
        """Whether ADRP reaches it. A weak symbol may be null, which is out of reach."""
        return bool(symbol.attr.is_local and not symbol.attr.is_weak)

    def extended_index_address(self, dag: DAG, address: Node, parent: Node) -> Match:
        if address.op != isd.ADD or address.ops[1].op == isd.CONSTANT:
            return None
        for base, index, is_scaled in _indices(address, parent.attr.vt.bytes):
            extension = extension_of(index)
            if extension and extension[1] == 32:
                flags = dag.target_constant(int(extension[2])), dag.target_constant(int(is_scaled))
                return base, dag.resize(extension[0], i32), *flags
            if is_scaled:
                break
        return None

    def index_address(self, dag: DAG, address: Node, parent: Node) -> Match:
        if address.op != isd.ADD:
            return None
        size, (base, index) = parent.attr.vt.bytes, address.ops
        if index.op == isd.CONSTANT:
            fits = _is_scaled(index.signed, size) or abs(index.signed) < 4096
            if fits or base.op in _SYMBOLS:
                return None
        base, index, is_scaled = _indices(address, size)[0]
        return base, index, dag.target_constant(0), dag.target_constant(int(is_scaled))

    def unscaled_address(self, dag: DAG, address: Node, parent: Node) -> Match:
        base, offset = base_and_offset(dag, address)
        if -256 <= offset < 256 and not _is_scaled(offset, parent.attr.vt.bytes):
            return _base(dag, base), dag.target_constant(offset)
        return None

    def scaled_address(self, dag: DAG, address: Node, parent: Node) -> Match:
        size = parent.attr.vt.bytes
        base, offset = base_and_offset(dag, address)
        is_aligned_symbol = base.op in _SYMBOLS and self.is_near(base) and base.attr.align >= size
        # Beyond the object, the sum might be out of ADRP's reach.
        if is_aligned_symbol and offset in range(0, min(base.attr.size or 1, _MOST_SYMBOL_OFFSET), size):
            symbol = dag.node(base.op, i64, attr=base.attr._replace(offset=offset))
            page = dag.node("AArch64ISD::ADRP", i64, dag.as_operand(symbol, "aarch64-page"))
            return page, dag.as_operand(symbol, "aarch64-pageoff, aarch64-nc")
        if _is_scaled(offset, size):
            return _base(dag, base), dag.target_constant(offset // size)
        return address, dag.target_constant(0)
