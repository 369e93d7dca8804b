"""The address mode, base + scale * index + displacement, as complex patterns for accesses and for LEA."""

from __future__ import annotations

from typing import NamedTuple

from iselwatch_engine.dag import isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.known_bits import base_and_offset
from iselwatch_engine.dag.node import Node
from iselwatch_engine.dag.types import i64
from iselwatch_engine.mir.description import NO_REGISTER

from .registers import RIP
from .symbols import SYMBOLS, TABLE_ENTRY

_DEEPEST = 4
# The small code model keeps symbols this far from the end of the first 2 GB.
_SYMBOL_OFFSETS = range(-(1 << 24), 1 << 24)
# A frame object's own offset is added later, and the sum must fit in 32 bits.
_OFFSETS = range(-(1 << 30), 1 << 30)


class _Mode(NamedTuple):
    base: Node | None = None
    scale: int = 1
    scaled: Node | None = None  # the index
    offset: int = 0
    symbol: Node | None = None

    @property
    def has_frame(self) -> bool:
        return self.base is not None and self.base.op == isd.FRAME_INDEX

    @property
    def fits(self) -> bool:
        if self.symbol is None:
            return self.offset in _OFFSETS
        if self.symbol.op == isd.JUMP_TABLE:
            return self.offset == 0 and not self.has_frame  # MIR has no syntax for the sum
        return self.offset in _SYMBOL_OFFSETS and not self.has_frame

    def with_register(self, value: Node) -> _Mode | None:
        base, scale, scaled, offset, symbol = self
        if base is None:
            return _Mode(value, scale, scaled, offset, symbol)
        if scaled is not None:
            return None
        # Only the base can be a frame object.
        base, scaled = (value, base) if value.op == isd.FRAME_INDEX else (base, value)
        return _Mode(base, 1, scaled, offset, symbol)


def _absorb(dag: DAG, mode: _Mode, node: Node, depth: int, takes_shared: bool) -> _Mode | None:
    """`mode` plus `node`. With `takes_shared`, it looks into values that have other users, too."""
    larger = None
    if node.op in SYMBOLS:
        if mode.symbol is None and not dag.target.is_pic:
            larger = mode._replace(symbol=node)
    elif len(node.ops) == 2 and depth < _DEEPEST and (takes_shared or not depth or dag.has_one_use(node)):
        larger = _absorb_operation(dag, mode, node, depth + 1, takes_shared)
    return larger if larger and larger.fits else mode.with_register(node)


def _absorb_operation(dag: DAG, mode: _Mode, node: Node, depth: int, takes_shared: bool) -> _Mode | None:
    (a, b), (rest, offset) = node.ops, base_and_offset(dag, node)
    if offset and offset in _OFFSETS:
        return _absorb(dag, mode._replace(offset=mode.offset + offset), rest, depth, takes_shared)
    if node.op == isd.ADD:
        for first, second in ((a, b), (b, a)):
            partial = _absorb(dag, mode, first, depth, takes_shared)
            if whole := partial and _absorb(dag, partial, second, depth, takes_shared):
                return whole
        partial = mode.with_register(a)
        return partial and partial.with_register(b)
    if b.op != isd.CONSTANT or mode.scaled is not None:
        return None
    if node.op == isd.SHL and b.attr <= 3:
        return mode._replace(scale=1 << b.attr, scaled=a)
    if node.op == isd.MUL and b.attr in (3, 5, 9) and mode.base is None:
        return mode._replace(base=a, scale=b.attr - 1, scaled=a)
    return None


def _mode(dag: DAG, address: Node, takes_shared: bool) -> _Mode:
    base, offset = base_and_offset(dag, address)
    if base.op == TABLE_ENTRY:
        return _Mode(symbol=base.ops[0], offset=offset)
    if base.op in SYMBOLS and (alone := _Mode(symbol=base, offset=offset)).fits:
        return alone
    return _absorb(dag, _Mode(), address, 0, takes_shared) or _Mode(address)


def _operands(dag: DAG, mode: _Mode) -> tuple[Node, ...]:
    """A symbol on its own is reached from RIP. With registers it is absolute."""
    base, scale, index, offset, symbol = mode
    absent = dag.register(NO_REGISTER, i64)
    if base is None:
        base = dag.register(RIP, i64) if symbol and index is None else absent
    elif base.op == isd.FRAME_INDEX:
        base = dag.as_operand(base)
    if symbol is None:
        displacement = dag.target_constant(offset)
    else:
        moved = symbol.attr._replace(offset=symbol.attr.offset + offset)
        displacement = dag.node(isd.TARGET_FORM.get(symbol.op, symbol.op), i64, attr=moved)
    index = dag.resize(index, i64) if index else absent
    return dag.resize(base, i64), dag.target_constant(scale), index, displacement, absent


def select_address(dag: DAG, node: Node, parent: Node | None) -> tuple[Node, ...]:
    return _operands(dag, _mode(dag, node, takes_shared=True))


def select_sum(dag: DAG, node: Node, parent: Node | None) -> tuple[Node, ...] | None:
    """For LEA, where that does more than one ADD or shift can."""
    mode = _mode(dag, node, takes_shared=False)
    terms = bool(mode.base) + bool(mode.scaled) + (mode.scale > 1) + bool(mode.offset)
    return _operands(dag, mode) if terms > 2 or mode.symbol or mode.has_frame else None
