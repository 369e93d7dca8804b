"""Values of any type as the legal parts that registers hold, lowest first."""

from __future__ import annotations

from collections.abc import Sequence

from iselwatch_engine.dag import isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Node
from iselwatch_engine.dag.types import VT, f80, integer
from iselwatch_engine.target.type_table import TypeAction


def split_value(dag: DAG, value: Node, extension: str = isd.ANY_EXTEND) -> list[Node]:
    """`extension` says how an integer that is too narrow fills its part."""
    vt = value.vt
    action, part = dag.target.types.step(vt)
    if action is TypeAction.LEGAL:
        return [value]
    if action is TypeAction.PROMOTE:
        pieces = [dag.node(extension, part, value)]
    elif action is TypeAction.EXPAND:
        pieces = [dag.node(isd.EXTRACT_ELEMENT, part, value, attr=half) for half in (0, 1)]
    elif action is TypeAction.SOFTEN:
        pieces = [dag.bitcast(value, part)]
    elif action is TypeAction.SCALARIZE:
        pieces = [dag.lane(value, 0, part)]
    elif action is TypeAction.SPLIT:
        pieces = [dag.subvector(value, start, part.lanes) for start in (0, part.lanes)]
    else:
        pieces = [dag.with_lane_count(value, part.lanes)]
    return [each for piece in pieces for each in split_value(dag, piece, extension)]


def join_value(dag: DAG, parts: Sequence[Node], vt: VT) -> Node:
    action, part = dag.target.types.step(vt)
    if action is TypeAction.LEGAL:
        return parts[0]
    if action is TypeAction.EXPAND or action is TypeAction.SPLIT:
        middle = len(parts) // 2
        low, high = join_value(dag, parts[:middle], part), join_value(dag, parts[middle:], part)
        return dag.node(isd.CONCAT_VECTORS if vt.is_vector else isd.BUILD_PAIR, vt, low, high)
    whole = join_value(dag, parts, part)
    if action is TypeAction.PROMOTE:
        return dag.node(isd.TRUNCATE, vt, whole)
    if action is TypeAction.SOFTEN:
        return dag.bitcast(whole, vt)
    if action is TypeAction.SCALARIZE:
        return dag.splat(vt, whole)
    return dag.with_lane_count(whole, vt.lanes)


def split_words(dag: DAG, value: Node, word: VT, count: int, extension: str = isd.ANY_EXTEND) -> list[Node]:
    """The bits of a scalar in any number of words, whatever legalization would make of it."""
    bits = dag.resize(dag.bits_of(value), integer(count * word.bits), extension)
    shifted = (dag.binary(isd.SRL, bits, index * word.bits) for index in range(count))
    return [dag.bitcast(dag.resize(each, word.as_integer()), word) for each in shifted]


def join_words(dag: DAG, words: Sequence[Node], vt: VT) -> Node:
    size = words[0].vt.bits
    bits = dag.constant(0, integer(len(words) * size))
    for index, word in enumerate(words):
        wide = dag.resize(dag.bits_of(word), bits.vt, isd.ZERO_EXTEND)
        bits = dag.binary(isd.OR, bits, dag.binary(isd.SHL, wide, index * size))
    return dag.bitcast(dag.resize(bits, vt.as_integer()), vt)


def carry_in(dag: DAG, value: Node, vt: VT, extension: str = isd.ANY_EXTEND) -> Node:
    """The bits of `value` in a type of any size. An x87 register holds a float's value instead."""
    if value.vt.bits == vt.bits:
        return dag.bitcast(value, vt)
    if f80 in (vt, value.vt) and vt.is_float and value.vt.is_float:
        return dag.node(isd.FP_EXTEND if vt is f80 else isd.FP_ROUND, vt, value)
    return dag.bitcast(dag.resize(dag.bits_of(value), integer(vt.bits), extension), vt)


def assert_extended(dag: DAG, part: Node, vt: VT, extension: str) -> Node:
    """`part`, marked as holding an integer of type `vt` that was extended as `extension` says."""
    if extension == isd.ANY_EXTEND or vt.bits >= part.vt.bits or vt.is_vector or not vt.is_integer:
        return part
    op = isd.ASSERT_SEXT if extension == isd.SIGN_EXTEND else isd.ASSERT_ZEXT
    return dag.node(op, part.vt, part, attr=vt)
