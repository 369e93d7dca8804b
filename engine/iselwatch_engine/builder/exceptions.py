"""Exception handling of the Itanium kind: `invoke`, `landingpad` and `resume`."""

from __future__ import annotations

import re

from iselwatch_engine.builder.block import BlockBuilder, Handler
from iselwatch_engine.dag import isd
from iselwatch_engine.dag.calls import call_library
from iselwatch_engine.dag.node import Node
from iselwatch_engine.errors import Unsupported
from iselwatch_engine.ir import types as ty
from iselwatch_engine.ir import values as ir
from iselwatch_engine.ir.module import GlobalValue
from iselwatch_engine.mir.description import COPY, EH_LABEL
from iselwatch_engine.mir.exception_table import Clause, ExceptionTable
from iselwatch_engine.mir.function import MachineBlock, MachineInstr

_OTHER_SCHEMES = re.compile(r"_(sj|seh)0$|^__gxx_wasm|^__C_specific_handler$|FrameHandler|^_except_handler")


def _table(b: BlockBuilder) -> ExceptionTable:
    function = b.function
    if function.exception_table is None:
        personality = function.ir.personality
        if not b.target.exception_registers or not personality or _OTHER_SCHEMES.search(personality.name):
            raise Unsupported("this kind of exception handling")
        function.exception_table = ExceptionTable(
            function.machine, personality.reference, b.target.linker_shortens_code
        )
    return function.exception_table


def _type_info(value: ir.Value) -> str | None:
    while isinstance(value, ir.Instruction) and value.opcode in ("bitcast", "addrspacecast"):
        value = value.operands[0]
    return value.reference if isinstance(value, GlobalValue) else None


def _clause(value: ir.Value) -> Clause:
    if not isinstance(value.type, ty.ArrayType):
        return _type_info(value)
    if isinstance(value, ir.ConstantAggregate):
        return tuple(map(_type_info, value.elements))
    return (None,) * value.type.count


def _pad_label(b: BlockBuilder, pad: MachineBlock) -> str:
    return _table(b).label(f"pad{pad.number}")


def build_invoke(b: BlockBuilder, invoke: ir.Instruction) -> None:
    """The call, in the range of an entry of the table."""
    unwind = invoke.targets[1]
    landing = next(each for each in unwind.instructions if each.opcode != "phi")
    if landing.opcode != "landingpad":
        raise Unsupported("exception handling with funclets")
    table, pad = _table(b), b.function.blocks[unwind]
    action = table.action([_clause(each) for each in landing.operands], "cleanup" in landing.flags)
    begin = table.new_call_site()
    b.effect(isd.EH_LABEL, [], attr=begin)
    b.build(invoke)
    b.effect(isd.INLINEASM, [], attr=table.call_site_end(begin, _pad_label(b, pad), action))
    b.add_successor(pad)


def _landingpad(b: BlockBuilder, inst: ir.Instruction) -> list[Node]:
    """The unwinder leaves the exception and its selector in two registers."""
    dag, block = b.dag, b.block
    block.is_landing_pad = True
    block.instructions.append(MachineInstr(EH_LABEL, [], [f"<mcsymbol {_pad_label(b, block)}>"]))
    leaves = [] if inst.type is ty.TOKEN else b.types.leaves(inst.type)
    if len(leaves) > 2 or any(vt.is_vector or not vt.is_integer for vt, _ in leaves):
        raise Unsupported(f"landing pads of type {inst.type}")
    values = []
    for (vt, _), register in zip(leaves, b.target.exception_registers, strict=False):
        (copy,) = b.function.new_registers([dag.pointer])
        block.live_ins.append(register)
        block.instructions.append(MachineInstr(COPY, [copy], [register]))
        values.append(dag.resize(b.read([copy], dag.pointer), vt, isd.ZERO_EXTEND))
    return values


def _resume(b: BlockBuilder, inst: ir.Instruction) -> None:
    exception = b.leaves(inst.operands[0])[:1]
    _, b.chain = call_library(b.dag, "_Unwind_Resume", exception, (), chain=b.flush())


def type_id(b: BlockBuilder, inst: ir.Instruction) -> Node:
    return b.dag.constant(_table(b).type_id(_type_info(inst.operands[0])), b.types[inst.type])


HANDLERS: dict[str, Handler] = {"landingpad": _landingpad, "resume": _resume}
