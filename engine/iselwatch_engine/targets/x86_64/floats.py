"""Floating point: f32 and f64 in SSE, f80 in the x87 unit, and f128 and the 16-bit types in the library."""

from __future__ import annotations

from iselwatch_engine.dag import condcodes as cc
from iselwatch_engine.dag import isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Node
from iselwatch_engine.dag.types import f32, f64, f80, f128, i8, i16, i32, i64, vector
from iselwatch_engine.target import CUSTOM, DEFAULT, EXPAND, KEEP, LEGAL, LIBCALL, Lowered, Target

from . import x87
from .vectors import FLOATS, v2f64, v4f32, v4i32

_SSE = (f32, f64)
_SIGNS = {isd.FNEG, isd.FABS, isd.FCOPYSIGN}
_TO_FLOAT = (isd.SINT_TO_FP, isd.UINT_TO_FP)
_TO_INTEGER = (isd.FP_TO_SINT, isd.FP_TO_UINT)
_v2f32, _v2i32 = vector(f32, 2), vector(i32, 2)
#: Conversions between two doubles and half a register: the node, and the types of its result and operand.
_PAIRS = {
    isd.FP_EXTEND: ("X86ISD::CVTPS2PD", v2f64, _v2f32),
    isd.SINT_TO_FP: ("X86ISD::CVTDQ2PD", v2f64, _v2i32),
    isd.FP_ROUND: ("X86ISD::CVTPD2PS", _v2f32, v2f64),
    isd.FP_TO_SINT: ("X86ISD::CVTTPD2DQ", _v2i32, v2f64),
}


def configure(target: Target) -> None:
    actions = target.actions
    for name, vt in (("fr32", f32), ("fr64", f64), ("rfp80", f80), ("vr128", f128)):
        target.add_register_class(name, vt)
    actions.set((isd.FADD, isd.FSUB, isd.FMUL, isd.FDIV, isd.FSQRT), FLOATS, LEGAL)
    actions.set((isd.CONSTANT_FP, *_SIGNS), _SSE, CUSTOM)
    actions.set((isd.FMINNUM, isd.FMAXNUM), (*_SSE, *FLOATS), CUSTOM)
    actions.set(isd.FLOAT_ARITHMETIC | {isd.SETCC}, f128, LIBCALL)
    actions.set(_SIGNS, f128, EXPAND)
    _configure_conversions(target)
    x87.configure(target)
    target.lowerings |= dict.fromkeys(_SIGNS, _sign_operation)
    target.lowerings |= dict.fromkeys((isd.FMINNUM, isd.FMAXNUM), _min_max)
    target.lowerings |= dict.fromkeys((*_PAIRS, isd.UINT_TO_FP), _conversion)
    target.lowerings[isd.CONSTANT_FP] = lambda dag, node: DEFAULT if node.attr else KEEP


def _configure_conversions(target: Target) -> None:
    actions = target.actions
    actions.promote(_TO_FLOAT + _TO_INTEGER, (i8, i16), i32)
    actions.promote((isd.UINT_TO_FP, isd.FP_TO_UINT), i32, i64)
    actions.set((isd.UINT_TO_FP, isd.FP_TO_UINT), i64, EXPAND)
    actions.set((isd.SINT_TO_FP, isd.FP_TO_SINT), v4i32, LEGAL)
    for op, (_, to, source) in _PAIRS.items():
        actions.set_conversion(op, to, source, CUSTOM)
    actions.set_conversion(_TO_FLOAT, f128, (i32, i64), LIBCALL)
    actions.set_conversion(_TO_INTEGER, (i32, i64), f128, LIBCALL)
    actions.set_conversion(isd.FP_EXTEND, f128, (*_SSE, f80), LIBCALL)
    actions.set_conversion(isd.FP_ROUND, (*_SSE, f80), f128, LIBCALL)


def _conversion(dag: DAG, node: Node) -> Node:
    if not node.vt.is_vector:
        return x87.convert(dag, node)
    op, to, source = _PAIRS[node.op]
    whole = dag.with_lane_count(node.ops[0], 128 // source.element.bits)
    return dag.with_lane_count(dag.node(op, to.with_lanes(128 // to.element.bits), whole), 2)


def _sign_operation(dag: DAG, node: Node) -> Lowered:
    """Only vectors have bitwise instructions, so work in lane 0."""
    vt = v4f32 if node.vt is f32 else v2f64
    operands = [dag.node(isd.SCALAR_TO_VECTOR, vt, operand) for operand in node.ops]
    return dag.lane(dag.node(node.op, vt, *operands), 0)


def _min_max(dag: DAG, node: Node) -> Node:
    """The instruction gives its second operand if either is a NaN, which is wrong only if that is the NaN."""
    a, b = node.ops
    chosen = dag.node("X86ISD::FMIN" if node.op == isd.FMINNUM else "X86ISD::FMAX", node.vt, b, a)
    return dag.select(dag.setcc(a, a, cc.UNORDERED), b, chosen)
