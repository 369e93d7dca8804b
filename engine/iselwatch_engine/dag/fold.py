"""Folding as nodes are made: constants, identities, and operations that undo each other.

A fold brings in no new type and no new kind of operation, so it is right at every level of legality.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from iselwatch_engine.dag import condcodes as cc
from iselwatch_engine.dag import floats, isd
from iselwatch_engine.dag.arithmetic import INTEGER_OPERATIONS, compare_integers
from iselwatch_engine.dag.node import Node, splat_value
from iselwatch_engine.dag.types import VT, signed

if TYPE_CHECKING:
    from iselwatch_engine.dag.graph import DAG

Operands = tuple[Node, ...]
Fold = Callable[["DAG", str, VT, Operands, Any], Node | None]

_ZERO_IS_IDENTITY = {isd.ADD, isd.SUB, isd.OR, isd.XOR, isd.ROTL, isd.ROTR, *isd.SHIFTS}
_FLOAT_OPERATIONS = {isd.FADD: operator.add, isd.FSUB: operator.sub, isd.FMUL: operator.mul}


def _constants(dag: DAG, op: str, vt: VT, ops: Operands, attr: Any) -> Node | None:
    if any(operand.op != isd.CONSTANT for operand in ops):
        return None
    value = INTEGER_OPERATIONS[op](vt.bits, *[operand.attr for operand in ops])
    return dag.undef(vt) if value is None else dag.constant(value, vt)


def _binary(dag: DAG, op: str, vt: VT, ops: Operands, attr: Any) -> Node | None:
    a, b = ops
    if a.op == isd.CONSTANT:
        if b.op == isd.CONSTANT:
            return _constants(dag, op, vt, ops, attr)
        if op in isd.COMMUTATIVE:
            return dag.node(op, vt, b, a)
        return a if a.attr == 0 and op in isd.SHIFTS else None
    if b.op == isd.CONSTANT:
        return _with_constant(dag, op, a, b, b.attr)
    if vt.is_vector and not dag.operations_are_legal:
        if (value := splat_value(b)) is not None:
            return _with_constant(dag, op, a, b, value)
        if op in isd.COMMUTATIVE and splat_value(a) is not None:
            return dag.node(op, vt, b, a)
    if a is b and (op in (isd.AND, isd.OR) or a.op == isd.UNDEF):
        return a
    if a is b and op in (isd.SUB, isd.XOR) and not vt.is_vector:
        return dag.constant(0, vt)
    return None


def _with_constant(dag: DAG, op: str, a: Node, b: Node, value: int) -> Node | None:
    if value == 0:
        if op in _ZERO_IS_IDENTITY:
            return a
        return dag.constant(0, a.vt) if op in (isd.AND, isd.MUL, isd.MULHU, isd.MULHS) else None
    if value == a.vt.mask and op in (isd.AND, isd.OR):
        return a if op == isd.AND else dag.constant(value, a.vt)
    if value == 1 and op in (isd.MUL, isd.UDIV, isd.SDIV):
        return a
    if op in isd.SHIFTS and value >= a.vt.element.bits:
        return dag.undef(a.vt)
    if op == isd.ADD and a.op == isd.ADD and a.ops[1].op == isd.CONSTANT:
        return dag.binary(isd.ADD, a.ops[0], a.ops[1].attr + value)
    return None


def _extension(dag: DAG, op: str, vt: VT, ops: Operands, attr: Any) -> Node | None:
    (value,) = ops
    if value.vt is vt:
        return value
    if value.op == isd.CONSTANT:
        # An immediate is most often read as signed, and a boolean as 0 or 1.
        by_zeros = op == isd.ZERO_EXTEND or (op == isd.ANY_EXTEND and value.vt.bits == 1)
        return dag.constant(value.attr if by_zeros else value.signed, vt)
    if value.op == isd.UNDEF and op == isd.ANY_EXTEND:
        return dag.undef(vt)
    if vt.is_vector and dag.types_are_legal:
        return None  # a target may extend vectors only in steps
    if value.op in isd.EXTENSIONS and (op in (value.op, isd.ANY_EXTEND) or value.op == isd.ZERO_EXTEND):
        return dag.node(value.op, vt, value.ops[0])
    if op == isd.ANY_EXTEND and value.op == isd.TRUNCATE and value.ops[0].vt is vt:
        return value.ops[0]
    return None


def _truncate(dag: DAG, op: str, vt: VT, ops: Operands, attr: Any) -> Node | None:
    (value,) = ops
    if value.vt is vt:
        return value
    if value.op == isd.CONSTANT:
        return dag.constant(value.attr, vt)
    if value.op == isd.UNDEF:
        return dag.undef(vt)
    if value.op in isd.EXTENSIONS and (not vt.is_vector or value.ops[0].vt is vt):
        return dag.resize(value.ops[0], vt, value.op)
    if value.op == isd.TRUNCATE and not vt.is_vector:
        return dag.node(op, vt, value.ops[0])
    return None


def _sign_extend_inreg(dag: DAG, op: str, vt: VT, ops: Operands, narrow: VT) -> Node | None:
    (value,) = ops
    if narrow is vt.element:
        return value
    return dag.constant(signed(value.attr, narrow.bits), vt) if value.op == isd.CONSTANT else None


def _bitcast(dag: DAG, op: str, vt: VT, ops: Operands, attr: Any) -> Node | None:
    (value,) = ops
    if value.vt is vt:
        return value
    if value.op == isd.UNDEF:
        return dag.undef(vt)
    if value.op == isd.BITCAST and value.ops[0].vt is vt:
        return value.ops[0]
    if value.op == isd.CONSTANT_FP and vt.is_integer and not vt.is_vector:
        return dag.constant(value.attr, vt)
    return None


def _float_arithmetic(dag: DAG, op: str, vt: VT, ops: Operands, attr: Any) -> Node | None:
    if dag.types_are_legal or any(x.op != isd.CONSTANT_FP or not floats.fits_double(x.vt) for x in ops):
        return None
    values = [floats.from_bits(operand.attr, operand.vt) for operand in ops]
    # A double holds the exact result for any narrower type closely enough that rounding again is right.
    value = _FLOAT_OPERATIONS[op](*values) if len(values) == 2 else values[0]
    return None if math.isnan(value) or vt not in floats.PRECISION else dag.constant_fp(value, vt)


def _integer_to_float(dag: DAG, op: str, vt: VT, ops: Operands, attr: Any) -> Node | None:
    (value,) = ops
    if dag.types_are_legal or value.op != isd.CONSTANT or vt not in floats.PRECISION:
        return None
    return dag.constant_fp(value.signed if op == isd.SINT_TO_FP else value.attr, vt)


def _setcc(dag: DAG, op: str, vt: VT, ops: Operands, code: str) -> Node | None:
    a, b = ops
    if a.op != isd.CONSTANT:
        return None
    if b.op == isd.CONSTANT:
        return dag.constant(compare_integers(code, a.vt.bits, a.attr, b.attr), vt)
    return None if dag.types_are_legal else dag.node(op, vt, b, a, attr=cc.swapped(code))


def _select(dag: DAG, op: str, vt: VT, ops: Operands, attr: Any) -> Node | None:
    condition, a, b = ops
    if condition.op == isd.CONSTANT:
        return a if condition.attr else b
    return a if a is b else None


def _token_factor(dag: DAG, op: str, vt: VT, ops: Operands, attr: Any) -> Node | None:
    distinct = [chain for chain in dict.fromkeys(ops) if chain is not dag.entry]
    if len(distinct) == len(ops) > 1 or any(operand.vt is not vt for operand in ops):
        return None
    return dag.join(distinct) if distinct else dag.entry


def _extract_element(dag: DAG, op: str, vt: VT, ops: Operands, half: int) -> Node | None:
    (value,) = ops
    if value.op == isd.CONSTANT:
        return dag.constant(value.attr >> half * vt.bits, vt)
    return value.ops[half] if value.op == isd.BUILD_PAIR else None


def _extract_lane(dag: DAG, op: str, vt: VT, ops: Operands, attr: Any) -> Node | None:
    vector, index = ops
    if vector.op == isd.UNDEF or (index.op == isd.CONSTANT and index.attr >= vector.vt.lanes):
        return dag.undef(vt)
    if index.op == isd.CONSTANT and vector.op == isd.BUILD_VECTOR:
        return dag.resize(vector.ops[index.attr], vt)
    return None


def _insert_lane(dag: DAG, op: str, vt: VT, ops: Operands, attr: Any) -> Node | None:
    vector, scalar, index = ops
    if index.op == isd.CONSTANT and index.attr >= vt.lanes:
        return dag.undef(vt)
    return vector if scalar.op == isd.UNDEF else None


def _assemble(dag: DAG, op: str, vt: VT, ops: Operands, attr: Any) -> Node | None:
    if ops[0].vt is vt:
        return ops[0]
    return dag.undef(vt) if all(operand.op == isd.UNDEF for operand in ops) else None


def _subvector(dag: DAG, op: str, vt: VT, ops: Operands, attr: Any) -> Node | None:
    vector, start = ops[0], ops[1].attr
    if vector.vt is vt:
        return vector
    if vector.op == isd.UNDEF:
        return dag.undef(vt)
    if vector.op in (isd.CONCAT_VECTORS, isd.PAD_VECTOR) and vector.ops[0].vt is vt and start % vt.lanes == 0:
        piece = start // vt.lanes
        return vector.ops[piece] if piece < len(vector.ops) else dag.undef(vt)
    return None


def _shuffle(dag: DAG, op: str, vt: VT, ops: Operands, mask: tuple[int, ...]) -> Node | None:
    """Makes a shuffle of one vector read `a`, with an undefined `b`."""
    a, b = ops
    lanes = vt.lanes
    plain = [-1 if i < 0 or ops[i // lanes].op == isd.UNDEF else i % lanes if a is b else i for i in mask]
    used = {i // lanes for i in plain if i >= 0}
    if not used:
        return dag.undef(vt)
    if len(used) == 1:
        # While types are being legalized, an undefined operand too is PARTS.
        a, b = (a, b) if used == {0} and b.op == isd.PARTS else (ops[used.pop()], dag.undef(vt))
        plain = [i % lanes if i >= 0 else i for i in plain]
        if all(i in (-1, position) for position, i in enumerate(plain)):
            return a
    return None if (a, b) == ops and tuple(plain) == mask else dag.shuffle(a, b, plain)


FOLDS: dict[str, Fold] = {
    op: _binary if operation.__code__.co_argcount == 3 else _constants
    for op, operation in INTEGER_OPERATIONS.items()
}
FOLDS |= dict.fromkeys(isd.EXTENSIONS, _extension)
FOLDS |= dict.fromkeys((*_FLOAT_OPERATIONS, isd.FP_EXTEND, isd.FP_ROUND), _float_arithmetic)
FOLDS |= dict.fromkeys((isd.BUILD_VECTOR, isd.CONCAT_VECTORS, isd.PAD_VECTOR), _assemble)
FOLDS |= {
    isd.TRUNCATE: _truncate,
    isd.SIGN_EXTEND_INREG: _sign_extend_inreg,
    isd.BITCAST: _bitcast,
    isd.SINT_TO_FP: _integer_to_float,
    isd.UINT_TO_FP: _integer_to_float,
    isd.SETCC: _setcc,
    isd.SELECT: _select,
    isd.TOKEN_FACTOR: _token_factor,
    isd.EXTRACT_ELEMENT: _extract_element,
    isd.EXTRACT_VECTOR_ELT: _extract_lane,
    isd.INSERT_VECTOR_ELT: _insert_lane,
    isd.EXTRACT_SUBVECTOR: _subvector,
    isd.VECTOR_SHUFFLE: _shuffle,
}
