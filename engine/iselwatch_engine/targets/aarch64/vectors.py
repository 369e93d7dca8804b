"""NEON: which vector operations are legal, and the lowering of the others."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from iselwatch_engine.dag import condcodes as cc
from iselwatch_engine.dag import isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Node, splat_source
from iselwatch_engine.dag.types import VT, f16, f32, f64, i8, i16, i32, i64, integer, vector
from iselwatch_engine.target import CUSTOM, DEFAULT, EXPAND, KEEP, LEGAL, Lowered, Target, shuffles

D_TYPES = [vector(element, 64 // element.bits) for element in (i8, i16, i32, f16, f32)]
Q_TYPES = [vector(element, 128 // element.bits) for element in (i8, i16, i32, i64, f16, f32, f64)]
TYPES = D_TYPES + Q_TYPES
INTEGERS = [vt for vt in TYPES if vt.is_integer]
FLOATS = [vt for vt in TYPES if vt.is_float and vt.element is not f16]
v8i8, v16i8, v2i64 = vector(i8, 8), vector(i8, 16), vector(i64, 2)

FLOAT_OPERATIONS = (
    *(isd.FADD, isd.FSUB, isd.FMUL, isd.FDIV, isd.FMA, isd.FSQRT, isd.FNEG, isd.FABS),
    *(isd.FMINNUM, isd.FMAXNUM, isd.FMINIMUM, isd.FMAXIMUM),
    *(isd.FFLOOR, isd.FCEIL, isd.FTRUNC, isd.FRINT, isd.FNEARBYINT, isd.FROUND, isd.FROUNDEVEN),
)
TO_FLOAT = (isd.SINT_TO_FP, isd.UINT_TO_FP)
TO_INTEGER = (isd.FP_TO_SINT, isd.FP_TO_UINT)
SATURATING_TO_INTEGER = (isd.FP_TO_SINT_SAT, isd.FP_TO_UINT_SAT)
_MIN_MAX = (isd.SMIN, isd.SMAX, isd.UMIN, isd.UMAX)


def configure(target: Target) -> None:
    actions = target.actions
    target.add_register_class("fpr64", *D_TYPES)
    target.add_register_class("fpr128", *Q_TYPES)

    narrow = [vt for vt in INTEGERS if vt is not v2i64]
    actions.set((isd.ADD, isd.SUB, isd.AND, isd.OR, isd.XOR, isd.ABS, *isd.SHIFTS), INTEGERS, LEGAL)
    actions.set((isd.SADDSAT, isd.UADDSAT, isd.SSUBSAT, isd.USUBSAT), INTEGERS, LEGAL)
    actions.set((isd.MUL, isd.CTLZ, *_MIN_MAX), narrow, LEGAL)
    actions.set((isd.CTPOP, isd.BITREVERSE), (v8i8, v16i8), LEGAL)
    actions.set(FLOAT_OPERATIONS, FLOATS, LEGAL)
    reductions = [op for op, step in isd.REDUCTIONS.items() if step == isd.ADD or step in _MIN_MAX]
    actions.set(reductions, [vt for vt in narrow if vt.lanes > 2], LEGAL)
    actions.set(isd.VECREDUCE_ADD, v2i64, LEGAL)

    actions.set(isd.SETCC, INTEGERS + FLOATS, LEGAL)
    actions.set_condition({*cc.INTEGER_CODES} - {cc.EQ, cc.GT, cc.GE, cc.UGT, cc.UGE}, INTEGERS, EXPAND)
    actions.set_condition({*cc.FLOAT_CODES} - {cc.OEQ, cc.OGT, cc.OGE}, FLOATS, EXPAND)
    actions.set((isd.VSELECT, isd.SCALAR_TO_VECTOR, isd.SPLAT_VECTOR), TYPES, LEGAL)
    actions.set((isd.CONCAT_VECTORS, isd.PAD_VECTOR), Q_TYPES, LEGAL)

    for vt in D_TYPES:
        wide = vt.with_element({f16: f32, f32: f64}.get(vt.element) or integer(2 * vt.element.bits))
        actions.set_conversion(isd.EXTENSIONS if vt.is_integer else isd.FP_EXTEND, wide, vt, LEGAL)
        actions.set_conversion(isd.TRUNCATE if vt.is_integer else isd.FP_ROUND, vt, wide, LEGAL)
    for vt in FLOATS:
        others = [other for other in INTEGERS if other.lanes == vt.lanes and other.bits != vt.bits]
        actions.set_conversion(TO_FLOAT, vt, vt.as_integer(), LEGAL)
        actions.set_conversion(TO_INTEGER + SATURATING_TO_INTEGER, vt.as_integer(), vt, LEGAL)
        # Going through a wider float would round twice.
        actions.set_conversion(TO_FLOAT, vt, [other for other in others if other.bits < vt.bits], CUSTOM)
        actions.set_conversion(TO_INTEGER, others, vt, CUSTOM)

    actions.set((isd.SELECT, isd.BUILD_VECTOR, isd.VECTOR_SHUFFLE), TYPES, CUSTOM)
    actions.set((isd.INSERT_VECTOR_ELT, isd.EXTRACT_VECTOR_ELT), TYPES, CUSTOM)
    actions.set(isd.EXTRACT_SUBVECTOR, D_TYPES, CUSTOM)
    actions.set((isd.BSWAP, isd.CTPOP), [vt for vt in INTEGERS if vt.element is not i8], CUSTOM)
    target.lowerings |= dict.fromkeys(TO_FLOAT + TO_INTEGER, _conversion)
    target.lowerings |= {
        isd.BUILD_VECTOR: _build_vector,
        isd.VECTOR_SHUFFLE: _shuffle,
        isd.INSERT_VECTOR_ELT: _lane,
        isd.EXTRACT_VECTOR_ELT: _lane,
        isd.EXTRACT_SUBVECTOR: _subvector,
        isd.BSWAP: _byte_swap,
        isd.CTPOP: _population,
    }


def _bytes_of(dag: DAG, value: Node) -> Node:
    return dag.bitcast(value, vector(i8, value.vt.bytes))


def _conversion(dag: DAG, node: Node) -> Lowered:
    """Between integers and floats of different sizes."""
    value = node.ops[0]
    if node.op in TO_FLOAT:
        extension = isd.SIGN_EXTEND if node.op == isd.SINT_TO_FP else isd.ZERO_EXTEND
        return dag.node(node.op, node.vt, dag.resize(value, node.vt.as_integer(), extension))
    if value.vt.bits < node.vt.bits:
        value = dag.node(isd.FP_EXTEND, node.vt.with_element(f64), value)
    return dag.resize(dag.node(node.op, value.vt.as_integer(), value), node.vt)


def _build_vector(dag: DAG, node: Node) -> Lowered:
    """A splat of a constant is cheaper to make than to load from the pool."""
    scalar = splat_source(node)
    if scalar is None or scalar.op != isd.CONSTANT or scalar.vt not in dag.target.types.legal:
        return DEFAULT
    return dag.node(isd.SPLAT_VECTOR, node.vt, scalar)


def _lane(dag: DAG, node: Node) -> Lowered:
    index = node.ops[-1]
    return KEEP if index.op == isd.CONSTANT and index.attr < node.ops[0].vt.lanes else DEFAULT


def _subvector(dag: DAG, node: Node) -> Lowered:
    return KEEP if node.ops[1].attr % node.vt.lanes == 0 else DEFAULT


def _byte_swap(dag: DAG, node: Node) -> Lowered:
    source = _bytes_of(dag, node.ops[0])
    return dag.bitcast(dag.node(f"AArch64ISD::REV{node.vt.element.bits}", source.vt, source), node.vt)


def _population(dag: DAG, node: Node) -> Lowered:
    """Count in each byte, then add the bytes up."""
    vt, value = node.vt, node.ops[0]
    if not vt.is_vector:
        counts = dag.node(isd.CTPOP, v8i8, _bytes_of(dag, dag.resize(value, i64, isd.ZERO_EXTEND)))
        total = dag.binary(isd.AND, dag.node(isd.VECREDUCE_ADD, i32, counts), 0xFF)
        return dag.resize(total, vt, isd.ZERO_EXTEND)
    source = _bytes_of(dag, value)
    total = dag.bitcast(dag.node(isd.CTPOP, source.vt, source), vt)
    for step in range(3, vt.element.bits.bit_length() - 1):
        total = dag.binary(isd.ADD, total, dag.binary(isd.SRL, total, 1 << step))
    return dag.binary(isd.AND, total, 0xFF)


def _permutations(vt: VT) -> Iterator[tuple[tuple[str, int], Sequence[int]]]:
    """Each is named by its node, and for EXT by the lane at which it starts."""
    lanes = vt.lanes
    for name, permutation in (
        ("ZIP", shuffles.interleave),
        ("UZP", shuffles.pack),
        ("TRN", shuffles.transpose),
    ):
        yield from (((f"{name}{which + 1}", 0), permutation(lanes, which)) for which in (0, 1))
    for bits in (16, 32, 64):
        if bits > vt.element.bits:
            yield (f"REV{bits}", 0), [index ^ bits // vt.element.bits - 1 for index in range(lanes)]
    yield from ((("EXT", start), range(start, start + lanes)) for start in range(1, lanes))


def _shuffle(dag: DAG, node: Node) -> Lowered:
    vt, mask = node.vt.as_integer(), node.attr
    a, b = (dag.bitcast(operand, vt) for operand in node.ops)
    if (lane := shuffles.splat_lane(mask)) is not None:
        result = dag.node("AArch64ISD::DUPLANE", vt, (a, b)[lane // vt.lanes], attr=lane % vt.lanes)
    elif found := next(shuffles.matching(mask, a, b, _permutations(vt)), None):
        (name, start), a, b = found
        operands = (a,) if name.startswith("REV") else (a, b)
        result = dag.node(f"AArch64ISD::{name}", vt, *operands, attr=start * vt.element.bytes or None)
    else:
        result = _insertion(dag, a, b, mask) or _table_lookup(dag, a, b, mask)
    return dag.bitcast(result, node.vt)


def _insertion(dag: DAG, a: Node, b: Node, mask: Sequence[int]) -> Node | None:
    """One operand with one of its lanes replaced."""
    lanes = len(mask)
    for first, kept in ((0, a), (lanes, b)):
        moved = [(to, index) for to, index in enumerate(mask) if index >= 0 and index != first + to]
        if len(moved) == 1:
            [(to, index)] = moved
            lane = dag.lane((a, b)[index // lanes], index % lanes)
            return dag.node(isd.INSERT_VECTOR_ELT, a.vt, kept, lane, dag.constant(to, i64))
    return None


def _table_lookup(dag: DAG, a: Node, b: Node, mask: Sequence[int]) -> Node:
    """TBL reads one Q register, and gives zero for an index beyond it."""
    size = a.vt.element.bytes
    wanted = [index * size + byte if index >= 0 else -1 for index in mask for byte in range(size)]
    a, b = _bytes_of(dag, a), _bytes_of(dag, b)
    tables = [a, b] if a.vt is v16i8 else [dag.node(isd.CONCAT_VECTORS, v16i8, a, b)]
    result = dag.constant(0, a.vt)
    for number, table in enumerate(tables):
        indices = [byte % 16 if byte // 16 == number else 255 for byte in wanted]
        if min(indices) < 255:
            lanes = [dag.constant(index, dag.lane_type(a.vt)) for index in indices]
            found = dag.node("AArch64ISD::TBL", a.vt, table, dag.node(isd.BUILD_VECTOR, a.vt, *lanes))
            result = dag.binary(isd.OR, found, result)
    return result
