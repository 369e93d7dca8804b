"""x86-64 for System V, in the small code model, with SSE2."""

from __future__ import annotations

from collections.abc import Sequence

from iselwatch_engine.dag import isd
from iselwatch_engine.dag.calls import fixed_object
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Mem, Node
from iselwatch_engine.dag.types import CHAIN, VT, f80, i8, i64
from iselwatch_engine.errors import Unsupported
from iselwatch_engine.target import Target

from . import addresses, conditions, floats, integers, lanes, shuffles, symbols, vectors
from .constraints import X86Constraints
from .convention import SystemV
from .other_conventions import CONVENTIONS
from .processors import OTHER_FEATURES, PROCESSORS
from .registers import R11, RBP, RESULTS, RSP


class X86(Target):
    architectures = ("x86_64", "amd64")
    description_file = "x86_64.td"
    data_layout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
    processors = PROCESSORS
    known_features = OTHER_FEATURES

    boolean = i8
    long_double = f80
    stack_pointer = RSP
    call_frame_instructions = ("ADJCALLSTACKDOWN64", "ADJCALLSTACKUP64")
    prefers_widening = True
    folds_symbol_offsets = True
    stackmap_scratch = (R11,)
    function_alignments = (1, 16)
    exception_registers = RESULTS[64][:2]
    tail_call_register = R11
    pushes_return_address = True
    frame_record = (0, 8)
    checks_call_types = True
    floating_state_bytes = {"env": 32, "mode": 8}

    def configure(self) -> None:
        if not self.features.issuperset(("sse", "sse2", "x87")) or "soft-float" in self.features:
            raise Unsupported("x86_64 without SSE2 and x87")
        self.convention = SystemV(self)
        self.conventions |= {name: kind(self) for name, kind in CONVENTIONS.items()}
        self.constraints = X86Constraints(self)
        for part in (integers, floats, conditions, symbols, vectors, lanes, shuffles):
            part.configure(self)
        self.lowerings[isd.SETCC] = _lower_setcc

    def select_call(self, dag: DAG, callee: Node) -> tuple[str, Sequence[Node]]:
        if callee.op not in isd.OPERAND_LEAVES:
            return "CALL64r", [callee]
        return "CALL64pcrel32", [dag.as_operand(callee, "" if callee.attr.is_local else "x86-plt")]

    def select_tail_call(self, dag: DAG, callee: Node, popped_bytes: int) -> tuple[str, Sequence[Node]]:
        if callee.op == isd.REGISTER:
            return "TCRETURNri64", [callee, dag.target_constant(popped_bytes)]
        return "TCRETURNdi64", [*self.select_call(dag, callee)[1], dag.target_constant(popped_bytes)]

    def select_return(self, dag: DAG) -> tuple[str, Sequence[Node]]:
        return "RET", [dag.target_constant(dag.function.popped_bytes)]

    def memory_types(self) -> Sequence[VT]:
        return [vectors.v16i8, *super().memory_types()]

    def frame_address(self, dag: DAG) -> Node:
        return dag.multi(isd.COPY_FROM_REG, (i64, CHAIN), dag.entry, attr=RBP)

    def return_address(self, dag: DAG) -> Node:
        return dag.load(i64, dag.entry, fixed_object(dag, 8, -8), Mem(i64, 8))

    def thread_pointer(self, dag: DAG) -> Node:
        return dag.node("X86ISD::THREAD_POINTER", i64)

    def stack_guard_address(self, dag: DAG) -> Node:
        return dag.offset(self.thread_pointer(dag), 40)

    select_address = staticmethod(addresses.select_address)
    select_sum = staticmethod(addresses.select_sum)
    writes_whole_register = staticmethod(integers.writes_whole_register)


def _lower_setcc(dag: DAG, node: Node) -> Node:
    lower = vectors.compare_quadwords if node.ops[0].vt.is_vector else conditions.lower_float_equality
    return lower(dag, node)
