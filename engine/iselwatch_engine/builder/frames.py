"""Intrinsics about the stack and its frames."""

from __future__ import annotations

from iselwatch_engine.builder.block import BlockBuilder, Handler
from iselwatch_engine.dag import isd
from iselwatch_engine.dag.calls import call_library, fixed_object
from iselwatch_engine.dag.node import Mem, Node
from iselwatch_engine.errors import Unsupported
from iselwatch_engine.ir.values import Instruction

_DEEPEST_FRAME = 1024


def _stack_restore(b: BlockBuilder, inst: Instruction) -> None:
    b.function.machine.new_stack_object(None, 1)  # the frame can no longer be found from the stack pointer
    b.effect(isd.STACKRESTORE, [], b.value(inst.operands[0]))


def _record(b: BlockBuilder) -> tuple[int, int]:
    if b.target.frame_record is None:
        raise Unsupported("the frame or return address of a caller")
    return b.target.frame_record


def _word_at(b: BlockBuilder, frame: Node, offset: int) -> Node:
    dag = b.dag
    return dag.load(dag.pointer, dag.entry, dag.offset(frame, offset), Mem(dag.pointer, dag.pointer.bytes))


def _frame(b: BlockBuilder, depth: int) -> Node:
    if depth > _DEEPEST_FRAME:
        raise Unsupported(f"frames more than {_DEEPEST_FRAME} calls up")
    b.function.machine.frame_flags.add("isFrameAddressTaken")
    frame = b.target.frame_address(b.dag)
    for _ in range(depth):
        frame = _word_at(b, frame, _record(b)[0])
    return frame


def _return_address(b: BlockBuilder, inst: Instruction) -> Node:
    b.function.machine.frame_flags.add("isReturnAddressTaken")
    depth = b.value(inst.operands[0]).attr
    return _word_at(b, _frame(b, depth), _record(b)[1]) if depth else b.target.return_address(b.dag)


def _on_entry(b: BlockBuilder, inst: Instruction) -> Node:
    """The stack pointer as it was before the call."""
    return fixed_object(b.dag, 1, 0)


def _clear_cache(b: BlockBuilder, inst: Instruction) -> None:
    _, b.chain = call_library(b.dag, "__clear_cache", [*map(b.value, inst.operands)], (), chain=b.flush())


HANDLERS: dict[str, Handler] = {
    "stackrestore": _stack_restore,
    "frameaddress": lambda b, inst: _frame(b, b.value(inst.operands[0]).attr),
    "returnaddress": _return_address,
    "addressofreturnaddress": lambda b, inst: b.dag.offset(_frame(b, 0), _record(b)[1]),
    "sponentry": _on_entry,
    "eh.dwarf.cfa": _on_entry,
    "clear_cache": _clear_cache,
}
