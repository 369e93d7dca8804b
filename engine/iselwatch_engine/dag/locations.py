"""An argument or a result as the pieces that its locations hold, and back."""

from __future__ import annotations

from collections.abc import Sequence

from iselwatch_engine.dag import isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Node
from iselwatch_engine.dag.parts import (
    assert_extended,
    carry_in,
    join_value,
    join_words,
    split_value,
    split_words,
)
from iselwatch_engine.dag.types import VT, i1
from iselwatch_engine.target.convention import Location, Slot


def _words_of(dag: DAG, vt: VT) -> tuple[VT, int] | None:
    """Its parts, unless they are legalization's. An i192 travels in three words, but is kept in four."""
    parts = dag.target.convention.parts(vt)
    return None if parts == dag.target.types.registers(vt) else parts


def to_locations(dag: DAG, value: Node, slot: Slot, locations: Sequence[Location]) -> list[Node]:
    if value.vt is locations[0].vt:
        return [value]
    if packed := dag.target.convention.pack(dag, value, locations[0].vt):
        return [packed]
    if dag.target.convention.passes_lanes(value.vt):
        lanes, size = dag.lanes(value, value.vt.element), len(locations) // value.vt.lanes
        places = [locations[at : at + size] for at in range(0, len(locations), size)]
        return [
            x
            for lane, at in zip(lanes, places, strict=True)
            for x in to_locations(dag, lane, Slot(lane.vt), at)
        ]
    value = dag.bitcast(value, dag.target.convention.travels_as(value.vt))
    # Conventions that leave the other high bits open still want a bool's first byte to be 0 or 1.
    extension = isd.ZERO_EXTEND if slot.vt is i1 and slot.extension == isd.ANY_EXTEND else slot.extension
    if words := _words_of(dag, value.vt):
        parts = split_words(dag, value, *words, extension)
    else:
        parts = split_value(dag, value, extension)
    return [carry_in(dag, part, at.vt, extension) for part, at in zip(parts, locations, strict=True)]


def from_locations(dag: DAG, pieces: Sequence[Node], slot: Slot) -> Node:
    if pieces[0].vt is slot.vt:
        return pieces[0]
    if unpacked := dag.target.convention.unpack(dag, pieces[0], slot.vt):
        return unpacked
    if dag.target.convention.passes_lanes(slot.vt):
        lane, size = Slot(slot.vt.element), len(pieces) // slot.vt.lanes
        lanes = [from_locations(dag, pieces[at : at + size], lane) for at in range(0, len(pieces), size)]
        return dag.node(isd.BUILD_VECTOR, slot.vt, *lanes)
    if (carrier := dag.target.convention.travels_as(slot.vt)) is not slot.vt:
        return dag.bitcast(from_locations(dag, pieces, Slot(carrier)), slot.vt)
    if words := _words_of(dag, slot.vt):
        return join_words(dag, [carry_in(dag, piece, words[0]) for piece in pieces], slot.vt)
    part = dag.target.types.register_type(slot.vt)
    if len(pieces) == 1 and pieces[0].vt.is_integer:
        pieces = [assert_extended(dag, pieces[0], slot.vt, slot.extension)]
    return join_value(dag, [carry_in(dag, piece, part) for piece in pieces], slot.vt)
