"""Conventions that place arguments much as System V does, but pop them or preserve other registers."""

from __future__ import annotations

from iselwatch_engine.dag.calls import local_routine
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Node
from iselwatch_engine.dag.types import f64, i64
from iselwatch_engine.ir.layout import align_to
from iselwatch_engine.mir.description import Register
from iselwatch_engine.target import Allocator, Assignment, Layout, Location, Slot

from .convention import SystemV
from .registers import RAX, RESULTS

_RESULTS = [tuple(RESULTS[bits][index] for bits in (64, 32, 16, 8)) for index in range(3)]
_GENERAL = [
    (Register(name),) for name in ("rbx", "r12", "r13", "r14", "r15", "rbp", "rsi", "rdi", "r8", "r9", "r10")
]
_VECTORS = [(Register(f"xmm{number}"),) for number in range(16)]


class Fast(SystemV):
    float_results = {16: 3, 32: 3, 64: 3, 128: 2}


class Tail(Fast):
    promises_tail_calls = pops_arguments = True
    spare_registers = tuple((Register(f"xmm{number}"), f64) for number in range(8, 16))

    def popped_bytes(self, arguments: Layout) -> int:
        """With the return address, they keep the stack aligned."""
        return align_to(arguments.allocator.stack_bytes + 8, 16) - 8

    def growing_jump(self, dag: DAG, size: int) -> Node:
        stores = [f"movq %xmm{8 + index}, {8 * index}(%rsp)" for index in range(size // 8)]
        lines = ["popq %r10", f"subq ${size}, %rsp", *stores, "pushq %r10", "jmpq *%r11"]
        return local_routine(dag, f"tailcc.grow{size}", lines)


class Swift(SystemV):
    returns_sret = False
    integer_results = 4
    float_results = {16: 3, 32: 4, 64: 4, 128: 4}

    def assign_argument(self, slot: Slot, allocator: Allocator) -> Assignment:
        return Assignment([Location(i64, RAX)]) if slot.is_sret else super().assign_argument(slot, allocator)


class SwiftTail(Swift, Tail):
    preserved_mask = "csr_64_swifttail"


class PreserveMost(SystemV):
    """Callers count on no more than C preserves, which is safe."""

    returns_sret = False
    saved_registers = (*_GENERAL, *_RESULTS)


class PreserveAll(PreserveMost):
    saved_registers = (*_GENERAL, *_RESULTS, *_VECTORS)


class Cold(SystemV):
    saved_registers = (*_GENERAL, (Register("r11"),), *_RESULTS[1:], *_VECTORS)


CONVENTIONS = {
    "fastcc": Fast,
    "tailcc": Tail,
    "swiftcc": Swift,
    "swifttailcc": SwiftTail,
    "preserve_mostcc": PreserveMost,
    "preserve_allcc": PreserveAll,
    "coldcc": Cold,
}
