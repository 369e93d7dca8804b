"""Arithmetic on a float that leaves it as it is, or only negates it."""

from __future__ import annotations

import math

from iselwatch_engine.dag import floats, isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Node
from iselwatch_engine.target.lowering import Rewrite

# No product with 1 is among them, since that is how a float is made canonical.
_NEUTRAL = {isd.FADD: -0.0, isd.FSUB: 0.0, isd.FMINIMUM: math.inf, isd.FMAXIMUM: -math.inf}


def _is(value: Node, number: float) -> bool:
    return value.op == isd.CONSTANT_FP and value.attr == floats.to_bits(number, value.vt)


def _identity(dag: DAG, node: Node) -> Node | None:
    a, b = node.ops
    if node.op in _NEUTRAL and _is(b, _NEUTRAL[node.op]):
        return a
    if node.op == isd.FSUB and _is(a, -0.0):
        return dag.node(isd.FNEG, node.vt, b)
    return dag.node(isd.FNEG, node.vt, a) if node.op in (isd.FMUL, isd.FDIV) and _is(b, -1.0) else None


RULES: dict[str, Rewrite] = dict.fromkeys((*_NEUTRAL, isd.FMUL, isd.FDIV), _identity)
