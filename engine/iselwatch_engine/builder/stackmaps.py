"""Stack maps and patch points, with live values of any type.

A value that one register cannot hold as it is has two encodings. As `registers`, each of its legal parts
takes a location, so later operands move; `MachineFunction.stackmaps` says which locations are whose. As
`slots`, it is stored to the stack and takes one location, so each operand keeps its index.
"""

from __future__ import annotations

from collections.abc import Sequence

from iselwatch_engine.builder.block import BlockBuilder
from iselwatch_engine.builder.signatures import argument_slots, convention_named, result_slots
from iselwatch_engine.dag import isd
from iselwatch_engine.dag.calls import lower_call, spill
from iselwatch_engine.dag.node import Node
from iselwatch_engine.dag.parts import split_value
from iselwatch_engine.dag.types import i64
from iselwatch_engine.errors import Unsupported
from iselwatch_engine.ir.values import Instruction, Value
from iselwatch_engine.mir.description import Register

# The markers with which MIR introduces a location that is not a register.
_DIRECT, _INDIRECT, _CONSTANT = 0, 1, 2
_C_CONVENTION = 0


def lower_stackmap(b: BlockBuilder, inst: Instruction) -> None:
    operands = [*_header(b, inst, "hasStackMap"), *_live_values(b, inst, inst.operands[2:])]
    _, b.chain = lower_call(b.dag, b.flush(), lambda _: operands, [], (), (), op=isd.STACKMAP)


def lower_patchpoint(b: BlockBuilder, inst: Instruction) -> list[Node]:
    assert inst.call is not None
    dag = b.dag
    header = _header(b, inst, "hasPatchPoint")
    convention = convention_named(b.target, inst.call.convention)
    callee, end = b.value(inst.operands[2]), 4 + b.value(inst.operands[3]).attr
    if callee.op not in (isd.CONSTANT, isd.GLOBAL_ADDRESS):
        raise Unsupported("a patch point whose target is computed")
    passed = list(zip(inst.operands, inst.call.argument_attributes, strict=True))[4:end]
    values = [leaf for value, _ in passed for leaf in b.leaves(value)]
    slots = tuple(
        slot for value, attrs in passed for slot in argument_slots(b.types, value.type, attrs, False)
    )
    live = _live_values(b, inst, inst.operands[end:])

    def operands(registers: tuple[Register, ...]) -> list[Node]:
        counts = [dag.target_constant(len(registers)), dag.target_constant(_C_CONVENTION)]
        arguments = [dag.register(register, dag.pointer) for register in registers]
        return [*header, dag.as_operand(callee), *counts, *arguments, *live]

    returned = result_slots(b.types, inst.type, inst.call.result_attributes)
    results, b.chain = lower_call(
        dag, b.flush(), operands, values, slots, returned, op=isd.PATCHPOINT, convention=convention
    )
    return results


def _header(b: BlockBuilder, inst: Instruction, frame_flag: str) -> list[Node]:
    if b.target.stackmap_scratch is None:
        raise Unsupported("stack maps on this target")
    if b.value(inst.operands[1]).attr % b.target.nop_bytes:  # llc would pad for ever
        raise Unsupported("a stack map that reserves part of an instruction")
    b.function.machine.frame_flags.add(frame_flag)
    return [b.dag.as_operand(b.value(operand)) for operand in inst.operands[:2]]


def _live_values(b: BlockBuilder, inst: Instruction, values: Sequence[Value]) -> list[Node]:
    operands: list[Node] = []
    published = []
    count = 0
    for index, value in enumerate(values):
        for leaf in b.leaves(value):
            kind, part, locations = _locations(b, leaf)
            where = list(range(count, count + len(locations)))
            published.append(
                {"operand": index, "type": leaf.vt.name, "kind": kind, "part": part, "locations": where}
            )
            operands += [node for location in locations for node in location]
            count += len(locations)
    b.function.machine.stackmaps.append({"id": b.value(inst.operands[0]).attr, "values": published})
    return operands


def _locations(b: BlockBuilder, value: Node) -> tuple[str, str, list[list[Node]]]:
    """How `value` is recorded, the type that each location holds, and MIR's operands for each."""
    dag, vt = b.dag, value.vt

    def numbers(*values: int) -> list[Node]:
        return [dag.target_constant(each, i64) for each in values]

    if value.op == isd.CONSTANT and -(1 << 63) <= value.signed < 1 << 63:
        return "constant", vt.name, [numbers(_CONSTANT, value.attr if vt.bits == 1 else value.signed)]
    if value.op == isd.FRAME_INDEX:
        return "address", vt.name, [[*numbers(_DIRECT), dag.as_operand(value), *numbers(0)]]
    if vt not in b.target.types.legal and b.target.options.stackmap_encoding == "slots":
        address, b.chain = spill(dag, b.flush(), value)
        return "slot", vt.name, [[*numbers(_INDIRECT, vt.bytes), dag.as_operand(address), *numbers(0)]]
    parts = split_value(dag, value, isd.ZERO_EXTEND)
    # The lanes that pad a widened vector are undefined, and a location must still be a real register.
    return "parts", parts[0].vt.name, [[dag.node(isd.FREEZE, part.vt, part)] for part in parts]
