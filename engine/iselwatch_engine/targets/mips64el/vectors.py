"""MSA: which vector operations are legal, and the lowering of the others."""

from __future__ import annotations

from iselwatch_engine.dag import condcodes as cc
from iselwatch_engine.dag import isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Node, splat_source
from iselwatch_engine.dag.types import f32, f64, i8, i16, i32, i64, vector
from iselwatch_engine.target import CUSTOM, DEFAULT, EXPAND, KEEP, LEGAL, Lowered, Target, shuffles

INTEGERS = [vector(element, 128 // element.bits) for element in (i8, i16, i32, i64)]
FLOATS = [vector(f32, 4), vector(f64, 2)]
TYPES = INTEGERS + FLOATS

_PERMUTATIONS = (
    ("ILVR", "ILVL", shuffles.interleave),
    ("PCKEV", "PCKOD", shuffles.pack),
    ("ILVEV", "ILVOD", shuffles.transpose),
)


def configure(target: Target) -> None:
    actions = target.actions
    target.add_register_class("msa128d", *TYPES)
    actions.set(
        (isd.ADD, isd.SUB, isd.MUL, isd.AND, isd.OR, isd.XOR, *isd.DIVISIONS, *isd.SHIFTS), INTEGERS, LEGAL
    )
    actions.set((isd.SMIN, isd.SMAX, isd.UMIN, isd.UMAX, isd.CTLZ, isd.CTPOP), INTEGERS, LEGAL)
    actions.set(isd.SPLAT_VECTOR, INTEGERS, LEGAL)
    actions.set((isd.SADDSAT, isd.UADDSAT, isd.SSUBSAT, isd.USUBSAT), INTEGERS, LEGAL)
    actions.set((isd.FADD, isd.FSUB, isd.FMUL, isd.FDIV, isd.FMA, isd.FSQRT), FLOATS, LEGAL)
    actions.set((isd.FMINNUM, isd.FMAXNUM, isd.FRINT), FLOATS, LEGAL)
    actions.set((isd.SETCC, isd.VSELECT), TYPES, LEGAL)
    actions.set_condition((cc.NE, cc.GT, cc.GE, cc.OGT, cc.OGE, cc.UGT, cc.UGE), TYPES, EXPAND)
    for vt in FLOATS:
        actions.set_conversion((isd.SINT_TO_FP, isd.UINT_TO_FP), vt, vt.as_integer(), LEGAL)
        actions.set_conversion((isd.FP_TO_SINT, isd.FP_TO_UINT), vt.as_integer(), vt, LEGAL)
    lowerings = {
        isd.BUILD_VECTOR: _build_vector,
        isd.INSERT_VECTOR_ELT: _insert,
        isd.EXTRACT_VECTOR_ELT: _extract,
        isd.VECTOR_SHUFFLE: _shuffle,
    }
    actions.set(lowerings, TYPES, CUSTOM)
    target.lowerings |= lowerings


def _as_integers(dag: DAG, value: Node) -> Node:
    return dag.bitcast(value, value.vt.as_integer())


def _build_vector(dag: DAG, node: Node) -> Lowered:
    """A splat is one FILL, or one LDI if it is of a small constant. Other constants come from the pool."""
    scalar = splat_source(node)
    if scalar is None or scalar.vt not in dag.target.types.legal:
        return DEFAULT
    return dag.bitcast(dag.node(isd.SPLAT_VECTOR, node.vt.as_integer(), _as_integers(dag, scalar)), node.vt)


def _is_lane(node: Node) -> bool:
    return node.ops[-1].op == isd.CONSTANT and node.ops[-1].attr < node.ops[0].vt.lanes


def _insert(dag: DAG, node: Node) -> Lowered:
    if not _is_lane(node):
        return DEFAULT
    if node.vt.is_integer:
        return KEEP
    return dag.bitcast(
        dag.node(node.op, node.vt.as_integer(), *(_as_integers(dag, x) for x in node.ops)), node.vt
    )


def _extract(dag: DAG, node: Node) -> Lowered:
    if not _is_lane(node):
        return DEFAULT
    if node.vt.is_integer:
        return KEEP
    return dag.bitcast(dag.lane(_as_integers(dag, node.ops[0]), node.ops[1].attr), node.vt)


def _shuffle(dag: DAG, node: Node) -> Lowered:
    """MSA numbers lanes from its last operand, so the two change places."""
    vt, mask = node.vt.as_integer(), node.attr
    a, b = (_as_integers(dag, operand) for operand in node.ops)
    permutations = [(names[n], permute(vt.lanes, n)) for *names, permute in _PERMUTATIONS for n in (0, 1)]
    if (lane := shuffles.splat_lane(mask)) is not None:
        result = dag.node("MipsISD::SPLATI", vt, (a, b)[lane // vt.lanes], attr=lane % vt.lanes)
    elif found := next(shuffles.matching(mask, a, b, permutations), None):
        result = dag.node(f"MipsISD::{found[0]}", vt, found[2], found[1])
    else:
        lanes = [dag.constant(max(index, 0), dag.lane_type(vt)) for index in mask]
        result = dag.node("MipsISD::VSHF", vt, dag.node(isd.BUILD_VECTOR, vt, *lanes), b, a)
    return dag.bitcast(result, node.vt)
