"""Operation legalization: carry out the action that the target's table names for each node."""

from __future__ import annotations

from iselwatch_engine.dag import condcodes as cc
from iselwatch_engine.dag import isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Node, is_constant_vector
from iselwatch_engine.dag.printer import describe, provenance
from iselwatch_engine.dag.rewrite import Rewriter
from iselwatch_engine.dag.types import VT, f32
from iselwatch_engine.errors import CannotLegalize
from iselwatch_engine.legalize.custom import lower_custom
from iselwatch_engine.legalize.expansions import expand
from iselwatch_engine.legalize.floating import in_wider_float
from iselwatch_engine.legalize.half_precision import rounded_once
from iselwatch_engine.legalize.libcalls import library_call
from iselwatch_engine.legalize.memory import is_misaligned, split_misaligned
from iselwatch_engine.legalize.parts import loaded
from iselwatch_engine.legalize.types import TypeLegalizer
from iselwatch_engine.legalize.wider import in_wider_type
from iselwatch_engine.target.actions import (
    CUSTOM,
    EXPAND,
    KEEP,
    LEGAL,
    LIBCALL,
    PROMOTE,
    Action,
    deciding_type,
)

_STEPS = {action: f"operation legalization ({action.value})" for action in Action}
_ACCESSES = (isd.LOAD, isd.STORE)
_ON_BITS = {isd.AND, isd.OR, isd.XOR, isd.SELECT}


def is_legal(dag: DAG, node: Node) -> bool:
    return dag.target.actions.for_node(node) is LEGAL and not (
        node.op in _ACCESSES and is_misaligned(dag, node)
    )


def is_selectable(dag: DAG, node: Node) -> bool:
    """Whether `node` may outlast legalization: it is Legal, or the target may have chosen to keep it."""
    return is_legal(dag, node) or dag.target.actions.for_node(node) is CUSTOM


def _illegal_nodes(dag: DAG) -> set[Node]:
    doubtful = dag.target.actions.doubtful_opcodes
    return {node for node in dag.nodes() if node.op in doubtful and not is_legal(dag, node)}


def legalize_operations(dag: DAG) -> None:
    if illegal := _illegal_nodes(dag):
        if vectors := {each for each in dag.nodes() if each.op == isd.BUILD_VECTOR and each.vt.is_float}:
            _FloatConstantsAsBits(dag).run(vectors)
            illegal = _illegal_nodes(dag)
        OperationLegalizer(dag).run(illegal)
    dag.operations_are_legal = True


class _FloatConstantsAsBits(Rewriter):
    """Operands are legalized first, so each constant lane of floats would get a pool entry of its own."""

    def visit(self, node: Node) -> Node | None:
        dag = self.dag
        if not (
            node.vt.is_float and is_constant_vector(node) and node.vt.as_integer() in dag.target.types.legal
        ):
            return None
        dag.step = "operation legalization"
        vt = node.vt.as_integer()
        lanes = [dag.constant(x.attr or 0, dag.lane_type(vt)) for x in node.ops]
        return dag.bitcast(dag.node(isd.BUILD_VECTOR, vt, *lanes), node.vt)


class OperationLegalizer(TypeLegalizer):
    """An expansion may bring in illegal types again, so this legalizes types too."""

    def visit(self, node: Node) -> Node | None:
        if new := TypeLegalizer.visit(self, node):
            return new
        return _legalize(self.dag, node) if node.op in self.dag.target.actions.doubtful_opcodes else None


def _legalize(dag: DAG, node: Node) -> Node | None:
    if node.op in _ACCESSES and is_misaligned(dag, node):
        dag.step = "operation legalization (misaligned access)"
        return split_misaligned(dag, node)
    action = dag.target.actions.for_node(node)
    if action is LEGAL:
        return None
    if action is CUSTOM:
        dag.step = _STEPS[action]
        answer = lower_custom(dag, node)
        if isinstance(answer, Node):
            return answer
        if answer is KEEP:
            return None
    dag.step = _STEPS[EXPAND if action is CUSTOM else action]
    new = (_promote if action is PROMOTE else library_call if action is LIBCALL else expand)(dag, node)
    # The default for a Custom node that has no expansion, such as a plain load, is to leave it.
    if new is None and action is not CUSTOM:
        verb = {PROMOTE: "promote", LIBCALL: "call the library for", EXPAND: "expand"}[action]
        details = "\n".join([describe(node), *provenance(node)])
        raise CannotLegalize(
            f"Do not know how to {verb} this operator: {node.op} on {deciding_type(node)}", details
        )
    return new


def _promoted_type(dag: DAG, op: str, vt: VT) -> VT | None:
    """The type that the target names, or else the next wider legal one."""
    if named := dag.target.actions.promoted_type(op, vt):
        return named
    if vt.is_float and vt.element.bits < 32:
        return vt.with_element(f32)
    shaped = [each for each in dag.target.types.legal if each.kind == vt.kind and each.lanes == vt.lanes]
    return min((each for each in shaped if each.bits > vt.bits), key=lambda each: each.bits, default=None)


def _promote(dag: DAG, node: Node) -> Node | None:
    op, vt = node.op, deciding_type(node)
    wide = _promoted_type(dag, op, vt)
    if wide is None:
        return None
    if wide.bits == vt.bits:
        return _in_other_type(dag, node, wide)
    if op == isd.SELECT and vt.is_integer:
        return dag.resize(dag.select(node.ops[0], *(dag.resize(x, wide) for x in node.ops[1:])), vt)
    if vt.is_float:
        return rounded_once(dag, node) or in_wider_float(dag, node, wide.element)
    if op == isd.SETCC:
        a, b = (
            dag.resize(x, wide, isd.SIGN_EXTEND if node.attr in cc.SIGNED else isd.ZERO_EXTEND)
            for x in node.ops
        )
        return dag.setcc(a, b, node.attr, node.vt)
    if op in (isd.SINT_TO_FP, isd.UINT_TO_FP):
        extension = isd.SIGN_EXTEND if op == isd.SINT_TO_FP else isd.ZERO_EXTEND
        return dag.node(isd.SINT_TO_FP, node.vt, dag.resize(node.ops[0], wide, extension))
    if op in (isd.FP_TO_SINT, isd.FP_TO_UINT):
        return dag.resize(dag.node(isd.FP_TO_SINT, wide, node.ops[0]), vt)
    result = in_wider_type(dag, node, wide, lambda value, extension: dag.resize(value, wide, extension))
    return dag.resize(result, vt) if result else expand(dag, node)


def _in_other_type(dag: DAG, node: Node, other: VT) -> Node | None:
    """An operation that only moves bits, in another type of the same size."""
    vt = deciding_type(node)
    ops = [dag.bitcast(x, other) if x.vt is vt else x for x in node.ops]
    if node.op == isd.LOAD:
        load = dag.load(other, ops[0], node.ops[1], node.attr._replace(vt=other))
        return loaded(dag, dag.bitcast(load, vt), load)
    if node.op == isd.STORE:
        return dag.store(ops[0], ops[1], node.ops[2], node.attr._replace(vt=other))
    if node.op in _ON_BITS or (node.op in (isd.VSELECT, isd.VECTOR_SHUFFLE) and other.lanes == vt.lanes):
        return dag.bitcast(dag.node(node.op, other, *ops, attr=node.attr), vt)
    return None
