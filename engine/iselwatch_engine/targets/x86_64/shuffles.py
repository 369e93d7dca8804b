"""Shuffles in SSE2, which moves 32-bit and 64-bit lanes freely and narrower ones only in fixed ways.

Each strategy gives instructions, or simpler shuffles that are lowered in their turn, or else None.
"""

from __future__ import annotations

from collections.abc import Sequence

from iselwatch_engine.combine.vectors import narrow_shuffled_operation
from iselwatch_engine.dag import isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Node
from iselwatch_engine.dag.types import VT, integer, vector
from iselwatch_engine.target import CUSTOM, DEFAULT, Lowered, Target, shuffles

from .vectors import FLOATS, HALVES, INTEGERS, v2f64, v2i64, v4f32, v4i32, v8i16, v16i8

Mask = Sequence[int]

# fmt: off
_UNPACKS = {
    v16i8: "PUNPCK{}BW", v8i16: "PUNPCK{}WD", v4i32: "PUNPCK{}DQ", v2i64: "PUNPCK{}QDQ",
    v4f32: "UNPCK{}PS", v2f64: "UNPCK{}PD",
}
# fmt: on


def configure(target: Target) -> None:
    target.actions.set(isd.VECTOR_SHUFFLE, INTEGERS + FLOATS, CUSTOM)
    target.actions.promote(isd.VECTOR_SHUFFLE, HALVES, v8i16)
    target.lowerings[isd.VECTOR_SHUFFLE] = _lower
    target.combines[isd.VECTOR_SHUFFLE] = narrow_shuffled_operation


def _lower(dag: DAG, node: Node) -> Lowered:
    (a, b), mask = node.ops, node.attr
    for strategy in _WIDE_LANES if len(mask) <= 4 else _NARROW_LANES:
        if result := strategy(dag, a, b, mask):
            return dag.bitcast(result, node.vt)
    return DEFAULT


def _doubled(vt: VT) -> VT:
    """The type whose lanes are pairs of those of `vt`."""
    return v2f64 if vt is v4f32 else vector(integer(2 * vt.element.bits), vt.lanes // 2)


def _permuted(dag: DAG, value: Node, mask: Mask) -> Node:
    return dag.shuffle(value, dag.undef(value.vt), mask)


def _with_control(dag: DAG, name: str, mask: Mask, *operands: Node) -> Node:
    """An instruction whose immediate has a field for each of two or four lanes."""
    count = len(mask)
    fields = [at if index < 0 else index % count for at, index in enumerate(mask)]
    control = sum(field * count**at for at, field in enumerate(fields))
    return dag.node(f"X86ISD::{name}", operands[0].vt, *operands, attr=control)


def _common(values: Sequence[int]) -> int | None:
    """The one value that the defined ones all have; -1 if none is defined."""
    defined = {value for value in values if value >= 0}
    return None if len(defined) > 1 else max(defined, default=-1)


def _groups(values: Sequence[int], size: int) -> list[int] | None:
    """What each run of `size` values has in common, if each has something."""
    found = [_common(values[at : at + size]) for at in range(0, len(values), size)]
    common = [value for value in found if value is not None]
    return common if len(common) == len(found) else None


def _pairs(mask: Mask) -> list[int] | None:
    """The same shuffle on lanes of twice the width."""
    if any(index >= 0 and index % 2 != at % 2 for at, index in enumerate(mask)):
        return None
    return _groups([index // 2 for index in mask], 2)


def _as_pairs(dag: DAG, a: Node, b: Node, mask: Mask) -> Node | None:
    pairs = _pairs(mask) if len(mask) > 2 else None
    if pairs is None:
        return None
    return dag.shuffle(dag.bitcast(a, _doubled(a.vt)), dag.bitcast(b, _doubled(a.vt)), pairs)


def _unpack(dag: DAG, a: Node, b: Node, half: int) -> Node:
    return dag.node("X86ISD::" + _UNPACKS[a.vt].format("LH"[half]), a.vt, a, b)


def _interleaved(dag: DAG, a: Node, b: Node, mask: Mask) -> Node | None:
    halves = [(half, shuffles.interleave(len(mask), half)) for half in (0, 1)]
    for half, first, second in shuffles.matching(mask, a, b, halves):
        return _unpack(dag, first, second, half)
    return None


def _one_integer_source(dag: DAG, a: Node, b: Node, mask: Mask) -> Node | None:
    if b.op != isd.UNDEF or a.vt.is_float:
        return None
    if len(mask) == 2:
        mask = [2 * index + half if index >= 0 else -1 for index in mask for half in (0, 1)]
    return _with_control(dag, "PSHUFD", mask, a)


def _any_wide_lanes(dag: DAG, a: Node, b: Node, mask: Mask) -> Node:
    """SHUFPS and SHUFPD fill the low half from one operand and the high half from another."""
    count, operands = len(mask), (a, b)
    if sources := _groups([index // count for index in mask], count // 2):
        name = "SHUFPS" if count == 4 else "SHUFPD"
        return _with_control(dag, name, mask, *(operands[max(source, 0)] for source in sources))
    low, high = (_any_wide_lanes(dag, a, b, [mask[at], -1, mask[at + 1], -1]) for at in (0, 2))
    return _with_control(dag, "SHUFPS", [0, 2, 0, 2], low, high)


def _slid(dag: DAG, a: Node, b: Node, mask: Mask) -> Node | None:
    """All lanes move the same distance."""
    distances = {index - at for at, index in enumerate(mask) if index >= 0}
    if b.op != isd.UNDEF or len(distances) != 1:
        return None
    distance = distances.pop() * a.vt.element.bytes
    return dag.node("X86ISD::PSRLDQ" if distance > 0 else "X86ISD::PSLLDQ", a.vt, a, attr=abs(distance))


def _spread(dag: DAG, a: Node, b: Node, mask: Mask) -> Node | None:
    """Each pair of lanes repeats a lane, and all these come from one half: extensions and splats."""
    size = len(mask) // 2
    repeated, half = _groups(mask, 2), _common([index // size for index in mask])
    if b.op != isd.UNDEF or repeated is None or half is None:
        return None
    pairs = dag.bitcast(_unpack(dag, a, a, half), _doubled(a.vt))
    return _permuted(dag, pairs, [index % size if index >= 0 else -1 for index in repeated])


def _within_halves(dag: DAG, a: Node, b: Node, mask: Mask) -> Node | None:
    """Words, if each half of the result comes from one half of an operand."""
    halves = _groups([index // 4 for index in mask], 4) if a.vt is v8i16 else None
    if halves is None:
        return None
    result = dag.bitcast(dag.shuffle(dag.bitcast(a, v2i64), dag.bitcast(b, v2i64), halves), v8i16)
    for name, part in (("PSHUFLW", mask[:4]), ("PSHUFHW", mask[4:])):
        if any(index >= 0 and index % 4 != at for at, index in enumerate(part)):
            result = _with_control(dag, name, part, result)
    return result


def _packed(dag: DAG, a: Node, b: Node, mask: Mask) -> Node | None:
    """Only even lanes, or only odd ones: truncations. PACK saturates, so they are sign-extended first."""
    parities = {index % 2 for index in mask if index >= 0}
    if len(parities) != 1:
        return None
    bits, is_odd = a.vt.element.bits, parities.pop()

    def extended(operand: Node) -> Node:
        pairs = dag.bitcast(operand, _doubled(a.vt))
        return dag.binary(isd.SRA, pairs if is_odd else dag.binary(isd.SHL, pairs, bits), bits)

    op = "X86ISD::PACKSSWB" if a.vt is v16i8 else "X86ISD::PACKSSDW"
    packed = dag.node(op, a.vt, extended(a), extended(a if b.op == isd.UNDEF else b))
    return _permuted(dag, packed, [index // 2 for index in mask])


def _swapped_pairs(dag: DAG, a: Node, b: Node, mask: Mask) -> Node | None:
    """Pairs that move together, but with their two lanes exchanged: reversals."""
    pairs = _pairs([index ^ 1 if index >= 0 else -1 for index in mask])
    if pairs is None:
        return None
    wide = _doubled(a.vt)
    return dag.binary(
        isd.ROTL, dag.shuffle(dag.bitcast(a, wide), dag.bitcast(b, wide), pairs), a.vt.element.bits
    )


def _blended(dag: DAG, a: Node, b: Node, mask: Mask) -> Node | None:
    """Bring each operand's lanes into place, and choose between them by a mask."""
    count = len(mask)
    if b.op == isd.UNDEF:
        return None
    first = _permuted(dag, a, [index if index < count else -1 for index in mask])
    second = _permuted(dag, b, [index - count if index >= count else -1 for index in mask])
    choices = [dag.constant(-(index < count), a.vt.element) for index in mask]
    return dag.select(dag.node(isd.BUILD_VECTOR, a.vt, *choices), first, second)


_WIDE_LANES = (_one_integer_source, _as_pairs, _interleaved, _any_wide_lanes)
_NARROW_LANES = (_as_pairs, _interleaved, _slid, _spread, _within_halves, _packed, _swapped_pairs, _blended)
