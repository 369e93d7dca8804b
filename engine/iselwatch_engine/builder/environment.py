"""Saving and restoring the floating-point environment, which the C library does on every target."""

from __future__ import annotations

from iselwatch_engine.builder.block import BlockBuilder, Handler
from iselwatch_engine.dag import isd
from iselwatch_engine.dag.calls import call_library
from iselwatch_engine.dag.node import Mem, Node
from iselwatch_engine.ir.values import Instruction

_LARGEST = 32  # bytes of any target's fenv_t
_DEFAULT = -1  # the address that stands for FE_DFL_ENV and FE_DFL_MODE


def _pass(b: BlockBuilder, routine: str, value: Node) -> Node:
    """Call `routine` on a copy of `value`, and give the copy's address."""
    dag = b.dag
    address = dag.stack_temporary(max(value.vt.bytes, _LARGEST), 8)
    chain = dag.store(b.flush(), value, address, Mem(value.vt, 8))
    _, b.chain = call_library(dag, routine, [address], (), chain=chain)
    return address


def _handlers(part: str) -> dict[str, Handler]:
    def get(b: BlockBuilder, inst: Instruction) -> Node:
        vt = b.types[inst.type]
        return b.effect(isd.LOAD, [vt], _pass(b, f"feget{part}", b.dag.constant(0, vt)), attr=Mem(vt, 8))

    def set_(b: BlockBuilder, inst: Instruction) -> None:
        _pass(b, f"feset{part}", b.value(inst.operands[0]))

    def reset(b: BlockBuilder, inst: Instruction) -> None:
        default = b.dag.constant(_DEFAULT, b.dag.pointer)
        _, b.chain = call_library(b.dag, f"feset{part}", [default], (), chain=b.flush())

    return {f"get.fp{part}": get, f"set.fp{part}": set_, f"reset.fp{part}": reset}


HANDLERS = _handlers("env") | _handlers("mode")
