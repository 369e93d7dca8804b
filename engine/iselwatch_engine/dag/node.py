"""Nodes, and the attributes that they carry."""

from __future__ import annotations

from typing import Any, NamedTuple

from iselwatch_engine.dag import isd
from iselwatch_engine.dag.types import VT, common_alignment


class Node:
    """An operation, which also stands for its first result. A RESULT node stands for any other.

    Nodes do not change, and equal ones are one object, so operands always have lower ids than their users.
    `source` is the node that this one was made to replace, or else the IR instruction that it was built
    for; `step` says what made it.
    """

    __slots__ = ("attr", "id", "op", "ops", "source", "step", "vt", "vts")

    def __init__(
        self,
        id: int,
        op: str,
        vts: tuple[VT, ...],
        ops: tuple[Node, ...],
        attr: Any,
        source: object,
        step: str,
    ) -> None:
        self.id = id
        self.op = op
        self.vt = vts[0]
        self.vts = vts
        self.ops = ops
        self.attr = attr
        self.source = source
        self.step = step

    def __repr__(self) -> str:
        return f"t{self.id}: {','.join(vt.name for vt in self.vts)} = {self.op}"

    @property
    def signed(self) -> int:
        """A constant's value as two's complement."""
        value: int = self.attr & self.vt.mask
        return value if value <= self.vt.mask >> 1 else value - self.vt.mask - 1


class Mem(NamedTuple):
    """A memory access. `vt` is narrower than the value in an extending load or a truncating store."""

    vt: VT
    align: int
    extension: str = ""  # of a load: ANY_EXTEND, SIGN_EXTEND or ZERO_EXTEND
    volatile: bool = False
    ordering: str = ""  # one of isd.ORDERINGS
    invariant: bool = False

    def piece(self, vt: VT, offset: int, extension: str = "") -> Mem:
        """The access to the part of type `vt` that lies `offset` bytes in."""
        align = common_alignment(self.align, offset)
        return Mem(vt, align, extension, self.volatile, self.ordering, self.invariant)


class Symbol(NamedTuple):
    """An address that the linker fills in."""

    text: str  # as MIR writes it: @g, &memcpy, %const.0, %jump-table.0, blockaddress(...)
    offset: int = 0
    flags: str = ""  # MIR's target flags, such as "aarch64-pageoff, aarch64-nc"
    is_local: bool = True  # resolved within the linked image, so it needs no GOT entry
    is_weak: bool = False  # may be null
    align: int = 1
    size: int = 0  # in bytes, where known
    tls_model: str = ""  # of a thread-local one: "generaldynamic", "initialexec" or "localexec"


def splat_value(node: Node) -> int | None:
    """The value of an integer constant, or of a vector whose defined lanes all hold one such constant."""
    if node.op == isd.CONSTANT:
        value: int = node.attr
        return value
    if node.op == isd.BUILD_VECTOR or node.op == isd.SPLAT_VECTOR:
        scalar = splat_source(node)
        if scalar is not None and scalar.op == isd.CONSTANT:
            return int(scalar.attr) & node.vt.mask
    return None


def splat_source(node: Node) -> Node | None:
    """The scalar in every defined lane of a BUILD_VECTOR or SPLAT_VECTOR."""
    if node.op != isd.BUILD_VECTOR and node.op != isd.SPLAT_VECTOR:
        return None
    defined = {lane for lane in node.ops if lane.op != isd.UNDEF}
    return defined.pop() if len(defined) == 1 else None


def is_constant_vector(node: Node) -> bool:
    return node.op == isd.BUILD_VECTOR and all(
        lane.op in (isd.CONSTANT, isd.CONSTANT_FP, isd.UNDEF) for lane in node.ops
    )
