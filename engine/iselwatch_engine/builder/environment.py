"""Saving and restoring the floating-point environment, which the C library does on every target."""

from __future__ import annotations

from iselwatch_engine.builder.block import BlockBuilder, Handler
from iselwatch_engine.dag import isd
from iselwatch_engine.dag.calls import call_library, spill
from iselwatch_engine.dag.node import Mem, Node
from iselwatch_engine.errors import Unsupported
from iselwatch_engine.ir.values import Instruction

_DEFAULT = -1  # the address that stands for FE_DFL_ENV and FE_DFL_MODE


def _pass(b: BlockBuilder, verb: str, part: str, value: Node) -> Node:
    """Call a routine such as `fegetenv` on a copy of `value`, and give the copy's address."""
    dag = b.dag
    if value.vt.bytes < (needed := b.target.floating_state_bytes[part]):
        raise Unsupported(f"llvm.{verb}.fp{part} on fewer than {8 * needed} bits")
    address, chain = spill(dag, b.flush(), value)
    _, b.chain = call_library(dag, f"fe{verb}{part}", [address], (), chain=chain)
    return address


def _handlers(part: str) -> dict[str, Handler]:
    def get(b: BlockBuilder, inst: Instruction) -> Node:
        vt = b.types[inst.type]
        address = _pass(b, "get", part, b.dag.constant(0, vt))
        return b.effect(isd.LOAD, [vt], address, attr=Mem(vt, address.attr.align))

    def set_(b: BlockBuilder, inst: Instruction) -> None:
        _pass(b, "set", part, b.value(inst.operands[0]))

    def reset(b: BlockBuilder, inst: Instruction) -> None:
        default = b.dag.constant(_DEFAULT, b.dag.pointer)
        _, b.chain = call_library(b.dag, f"feset{part}", [default], (), chain=b.flush())

    return {f"get.fp{part}": get, f"set.fp{part}": set_, f"reset.fp{part}": reset}


HANDLERS = _handlers("env") | _handlers("mode")
