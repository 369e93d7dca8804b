"""What must hold of a DAG after each phase."""

from __future__ import annotations

from collections.abc import Callable

from iselwatch_engine.dag import isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Node
from iselwatch_engine.dag.printer import describe, in_post_order, provenance
from iselwatch_engine.dag.types import CHAIN, VT
from iselwatch_engine.errors import InvariantError
from iselwatch_engine.legalize.operations import is_selectable
from iselwatch_engine.selection import STRUCTURE


def _same_types(node: Node) -> bool:
    operands = node.ops[:1] if node.op in (isd.FPOWI, isd.FLDEXP) else node.ops
    return all(operand.vt is node.vt for operand in operands)


def _conversion(node: Node) -> bool:
    source, vt = node.ops[0].vt, node.vt
    if source.lanes != vt.lanes or source.is_vector != vt.is_vector:
        return False
    if node.op in isd.EXTENSIONS or node.op == isd.FP_EXTEND:
        return source.kind == vt.kind and source.bits < vt.bits
    if node.op in (isd.TRUNCATE, isd.FP_ROUND):
        return source.kind == vt.kind and source.bits > vt.bits
    return source.kind != vt.kind


def _fits_lane(scalar: VT, vector: VT) -> bool:
    wider = (
        scalar.is_integer and vector.is_integer and not scalar.is_vector and scalar.bits > vector.element.bits
    )
    return vector.is_vector and (scalar is vector.element or wider)


def _access(value: VT, node: Node) -> bool:
    memory: VT = node.attr.vt
    return node.ops[0].vt is CHAIN and memory.lanes == value.lanes and memory.bits <= value.bits


_RULES: dict[str, Callable[[Node], bool]] = {
    **dict.fromkeys(isd.INTEGER_ARITHMETIC | isd.FLOAT_ARITHMETIC | isd.OVERFLOW_ARITHMETIC, _same_types),
    **dict.fromkeys((isd.FREEZE, isd.ASSERT_SEXT, isd.ASSERT_ZEXT, isd.SIGN_EXTEND_INREG), _same_types),
    **dict.fromkeys(isd.CONVERSIONS, _conversion),
    isd.CONSTANT: lambda n: not n.vt.is_vector and 0 <= n.attr <= n.vt.mask,
    isd.BITCAST: lambda n: n.ops[0].vt.bits == n.vt.bits,
    isd.SETCC: lambda n: n.ops[0].vt is n.ops[1].vt and n.ops[0].vt.lanes == n.vt.lanes,
    isd.SELECT: lambda n: not n.ops[0].vt.is_vector and n.ops[1].vt is n.vt is n.ops[2].vt,
    isd.VSELECT: lambda n: n.ops[0].vt.lanes == n.vt.lanes and n.ops[1].vt is n.vt is n.ops[2].vt,
    isd.BUILD_PAIR: lambda n: n.ops[0].vt is n.ops[1].vt and 2 * n.ops[0].vt.bits == n.vt.bits,
    isd.BUILD_VECTOR: lambda n: len(n.ops) == n.vt.lanes and all(_fits_lane(x.vt, n.vt) for x in n.ops),
    isd.INSERT_VECTOR_ELT: lambda n: n.ops[0].vt is n.vt and _fits_lane(n.ops[1].vt, n.vt),
    isd.EXTRACT_VECTOR_ELT: lambda n: _fits_lane(n.vt, n.ops[0].vt),
    isd.CONCAT_VECTORS: lambda n: all(x.vt.with_lanes(x.vt.lanes * len(n.ops)) is n.vt for x in n.ops),
    isd.EXTRACT_SUBVECTOR: lambda n: n.ops[1].attr + n.vt.lanes <= n.ops[0].vt.lanes,
    isd.VECTOR_SHUFFLE: lambda n: (
        _same_types(n) and len(n.attr) == n.vt.lanes and max(n.attr) < 2 * n.vt.lanes
    ),
    isd.LOAD: lambda n: _access(n.vt, n) and (n.attr.vt is n.vt) != bool(n.attr.extension),
    isd.STORE: lambda n: _access(n.ops[1].vt, n),
    isd.PARTS: lambda n: False,
    isd.MERGE_VALUES: lambda n: False,
}


def _require(dag: DAG, holds: Callable[[Node], bool], complaint: str) -> None:
    for node in in_post_order(dag.root):
        if not holds(node):
            raise InvariantError(f"{complaint}: {describe(node)}", "\n".join(provenance(node)))


def well_typed(dag: DAG) -> None:
    _require(dag, lambda node: node.op not in _RULES or _RULES[node.op](node), "Ill-typed node")


def only_legal_types(dag: DAG) -> None:
    legal = dag.target.types.legal
    _require(dag, lambda node: node.op in isd.OPERAND_LEAVES or legal.issuperset(node.vts), "Illegal type")


def only_legal_operations(dag: DAG) -> None:
    _require(dag, lambda node: is_selectable(dag, node), "Illegal operation")


def only_machine_nodes(dag: DAG) -> None:
    _require(dag, lambda node: node.op in STRUCTURE, "Unselected node")
