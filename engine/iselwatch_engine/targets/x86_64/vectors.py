"""SSE2: which integer operations on vectors are legal, and the arithmetic that must be built from them."""

from __future__ import annotations

from iselwatch_engine.dag import condcodes as cc
from iselwatch_engine.dag import isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.isd import ADD, AND, MUL, OR, SHL, SRA, SRL, SUB, XOR
from iselwatch_engine.dag.node import Node, splat_source
from iselwatch_engine.dag.types import bf16, f16, f32, f64, i8, i16, i32, i64, vector
from iselwatch_engine.target import CUSTOM, DEFAULT, EXPAND, KEEP, LEGAL, Lowered, Target

INTEGERS = v16i8, v8i16, v4i32, v2i64 = [vector(lane, 128 // lane.bits) for lane in (i8, i16, i32, i64)]
FLOATS = v4f32, v2f64 = [vector(f32, 4), vector(f64, 2)]
#: These have no arithmetic, but the calling convention keeps each in one register.
HALVES = [vector(f16, 8), vector(bf16, 8)]

_SHIFTS = {SHL: "X86ISD::PSLL", SRL: "X86ISD::PSRL", SRA: "X86ISD::PSRA"}


def configure(target: Target) -> None:
    actions = target.actions
    target.add_register_class("vr128", *INTEGERS, *FLOATS, *HALVES)
    actions.set((ADD, SUB, AND, OR, XOR), INTEGERS, LEGAL)
    actions.set((isd.SADDSAT, isd.UADDSAT, isd.SSUBSAT, isd.USUBSAT), (v16i8, v8i16), LEGAL)
    actions.set((isd.UMIN, isd.UMAX), v16i8, LEGAL)
    actions.set((MUL, isd.MULHS, isd.MULHU, isd.SMIN, isd.SMAX), v8i16, LEGAL)
    actions.set(MUL, (v16i8, v4i32, v2i64), CUSTOM)
    actions.set(isd.SHIFTS, INTEGERS, CUSTOM)
    actions.set(isd.SELECT, (*INTEGERS, *FLOATS, *HALVES), LEGAL)

    actions.set(isd.SETCC, INTEGERS + FLOATS, LEGAL)
    actions.set_condition({*cc.INTEGER_CODES} - {cc.EQ, cc.GT}, INTEGERS, EXPAND)
    actions.set_condition((cc.EQ, cc.GT), v2i64, CUSTOM)
    actions.set_condition((cc.OGT, cc.OGE, cc.ULT, cc.ULE, cc.ONE, cc.UEQ), FLOATS, EXPAND)
    target.lowerings |= {MUL: _multiply, **dict.fromkeys(isd.SHIFTS, _shift)}


def _multiply(dag: DAG, node: Node) -> Node:
    """From the products of the low and of the high halves of wider lanes."""
    vt = node.vt
    wide = v8i16 if vt is v16i8 else v2i64
    half = wide.element.bits // 2
    op = MUL if vt is v16i8 else "X86ISD::PMULUDQ"
    a, b = (dag.bitcast(operand, wide) for operand in node.ops)
    a_high, b_high = dag.binary(SRL, a, half), dag.binary(SRL, b, half)
    low = dag.binary(op, a, b)
    if vt is v2i64:
        crossed = dag.binary(ADD, dag.binary(op, a, b_high), dag.binary(op, a_high, b))
        return dag.binary(ADD, low, dag.binary(SHL, crossed, half))
    high = dag.binary(SHL, dag.binary(op, a_high, b_high), half)
    return dag.bitcast(dag.binary(OR, dag.binary(AND, low, vt.mask), high), vt)


def _shift(dag: DAG, node: Node) -> Lowered:
    """The instructions shift all lanes by one amount. Bytes have none, and quadwords no arithmetic one."""
    op, (value, amounts), vt = node.op, node.ops, node.vt
    amount = splat_source(amounts)
    if amount is None:
        return DEFAULT
    amount = dag.resize(amount, vt.element)

    def shifted(scalar: int, direction: str) -> Node:
        return dag.splat(vt, dag.binary(direction, dag.constant(scalar, vt.element), amount))

    if op == SRA and vt in (v16i8, v2i64):
        sign = shifted(~(vt.mask >> 1), SRL)
        return dag.binary(SUB, dag.binary(XOR, dag.binary(SRL, value, amounts), sign), sign)
    if vt is v16i8:
        counts = dag.splat(v8i16, dag.resize(amount, i16, isd.ZERO_EXTEND))
        words = dag.binary(op, dag.bitcast(value, v8i16), counts)
        return dag.binary(AND, dag.bitcast(words, vt), shifted(-1, op))
    if amount.op == isd.CONSTANT:
        return KEEP
    return dag.node(_SHIFTS[op], vt, value, dag.resize(amount, i32, isd.ZERO_EXTEND))


def compare_quadwords(dag: DAG, node: Node) -> Node:
    """From comparisons of their halves."""

    def moved(halves: Node, *mask: int) -> Node:
        return dag.shuffle(halves, dag.undef(v4i32), mask)

    if node.attr == cc.EQ:
        a, b = (dag.bitcast(operand, v4i32) for operand in node.ops)
        equal = dag.setcc(a, b, cc.EQ)
        return dag.bitcast(dag.binary(AND, equal, moved(equal, 1, 0, 3, 2)), v2i64)
    # The low halves are unsigned, so their top bits are flipped.
    a, b = (dag.bitcast(dag.binary(XOR, operand, 1 << 31), v4i32) for operand in node.ops)
    greater, equal = dag.setcc(a, b, cc.GT), dag.setcc(a, b, cc.EQ)
    by_low = dag.binary(AND, equal, moved(greater, 0, 0, 2, 2))
    return dag.bitcast(moved(dag.binary(OR, greater, by_low), 1, 1, 3, 3), v2i64)
