"""What patterns cannot say: constants, address modes, and the scratch registers of atomic loops."""

from __future__ import annotations

from iselwatch_engine.dag import isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.known_bits import base_and_offset
from iselwatch_engine.dag.node import Node
from iselwatch_engine.dag.types import VT, f32, i32, i64
from iselwatch_engine.errors import Unsupported
from iselwatch_engine.mir.description import Register
from iselwatch_engine.mir.emitter import Emitter
from iselwatch_engine.mir.function import MachineInstr

from .lowering import ADD_RELOCATION

_SIGNED_16 = range(-0x8000, 0x8000)
_VECTOR_OFFSETS = range(-4096, 4096, 8)


def _integer(dag: DAG, value: int, vt: VT) -> Node:
    wide = "64" if vt is i64 else ""
    zero = dag.register(Register("zero_64" if wide else "zero"), vt)
    if value == 0:
        return dag.machine("COPY", vt, zero)
    if value in _SIGNED_16:
        return dag.machine("DADDiu" if wide else "ADDiu", vt, zero, dag.target_constant(value))
    if low := value & 0xFFFF:
        rest = _integer(dag, value - low, vt) if value != low else zero
        return dag.machine(f"ORi{wide}", vt, rest, dag.target_constant(low))
    if value >> 16 in _SIGNED_16:
        return dag.machine(f"LUi{wide}", vt, dag.target_constant(value >> 16 & 0xFFFF))
    zeros = (value & -value).bit_length() - 1
    return dag.machine("DSLL", vt, _integer(dag, value >> zeros, vt), dag.target_constant(zeros))


def select_constant(dag: DAG, node: Node) -> Node:
    return _integer(dag, node.signed, node.vt)


def select_float_constant(dag: DAG, node: Node) -> Node:
    bits = dag.constant(node.attr, node.vt.as_integer())
    return dag.machine("MTC1" if node.vt is f32 else "DMTC1", node.vt, bits)


def needs_release6(dag: DAG, node: Node) -> None:
    """Earlier releases do these with other instructions, which are not described."""
    compared = node.ops[0].vt
    if not node.vt.is_vector and (node.op != isd.SETCC or compared.is_float):
        raise Unsupported(f"{node.op} before MIPS64 release 6")


def _base_and_offset(dag: DAG, address: Node, fitting: range) -> tuple[Node, Node]:
    base, offset = base_and_offset(dag, address)
    if offset not in fitting:
        base, offset = address, 0
    return dag.as_operand(base) if base.op == isd.FRAME_INDEX else base, dag.target_constant(offset)


def select_address(dag: DAG, address: Node, parent: Node) -> tuple[Node, ...]:
    return address.ops if address.op == ADD_RELOCATION else _base_and_offset(dag, address, _SIGNED_16)


def select_vector_address(dag: DAG, address: Node, parent: Node) -> tuple[Node, ...]:
    return _base_and_offset(dag, address, _VECTOR_OFFSETS)


def insert_exchange(emitter: Emitter, exchange: MachineInstr) -> None:
    """llc makes the loop after register allocation, and finds its scratch registers among the operands."""
    name = exchange.instruction.name
    for _ in range(2 if "I8" in name or "I16" in name else 1):
        scratch = emitter.new_register(i64 if "I64" in name else i32)
        exchange.suffix += f", implicit-def dead early-clobber {scratch}:{scratch.register_class.name}"
    emitter.block.instructions.append(exchange)
