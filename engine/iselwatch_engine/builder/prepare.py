"""What must be known of a whole function before its blocks are built one by one.

A DAG sees one block, so an address or a comparison that is computed elsewhere could not be folded into the
load or branch that uses it. Such an instruction is *sunk*: built again in each block that needs it.
"""

from __future__ import annotations

from dataclasses import dataclass

from iselwatch_engine.builder.asm_goto import split_asm_edges
from iselwatch_engine.builder.loops import expand_loops
from iselwatch_engine.builder.probes import probe_allocas
from iselwatch_engine.builder.rewrites import rewrite_intrinsics
from iselwatch_engine.builder.rewrites.inserter import BUILD_VECTOR
from iselwatch_engine.builder.types import ValueTypes
from iselwatch_engine.ir.intrinsics import HINTS, called_intrinsic
from iselwatch_engine.ir.module import Function, GlobalValue
from iselwatch_engine.ir.types import PointerType, VectorType
from iselwatch_engine.ir.values import (
    Argument,
    Attributes,
    Block,
    Constant,
    ConstantInt,
    Instruction,
    Value,
    is_static_alloca,
)
from iselwatch_engine.target import Target

# fmt: off
_PURE = frozenset({
    "add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "and", "or", "xor", "shl", "lshr", "ashr", "fneg",
    "fadd", "fsub", "fmul", "fdiv", "frem", "icmp", "fcmp", "select", "phi", "freeze", "alloca",
    "getelementptr", "trunc", "zext", "sext", "fptrunc", "fpext", "fptoui", "fptosi", "uitofp", "sitofp",
    "ptrtoint", "ptrtoaddr", "inttoptr", "bitcast", "addrspacecast", "extractelement", "insertelement",
    "shufflevector", "extractvalue", "insertvalue", BUILD_VECTOR,
})
# fmt: on
_POINTER_CASTS = frozenset({"bitcast", "inttoptr", "ptrtoint"})
_DEEPEST_SINK = 4


@dataclass
class Plan:
    blocks: list[Block]  # those that can be reached, in layout order
    live: set[Value]  # what its own block must compute
    exported: set[Value]  # what other blocks read from virtual registers


def prepare(blocks: list[Block], attributes: Attributes, target: Target, types: ValueTypes) -> Plan:
    blocks = split_asm_edges(_reachable(blocks))
    rewrite_intrinsics(blocks, target, types)
    blocks = probe_allocas(expand_loops(blocks, target, types), attributes, types)
    plan = Plan(blocks, set(), set())
    _Liveness(plan, types).run()
    return plan


def _reachable(blocks: list[Block]) -> list[Block]:
    reached = {blocks[0]}
    found = [blocks[0]]
    for block in found:
        terminator = block.instructions[-1]
        if terminator.opcode == "br" and terminator.operands:
            _fold_branch(terminator)
        for successor in terminator.targets:
            if successor not in reached:
                reached.add(successor)
                found.append(successor)
    return [block for block in blocks if block in reached]


def _fold_branch(branch: Instruction) -> None:
    condition = branch.operands[0]
    if type(condition) is ConstantInt:
        taken = bool(condition.value)
    elif type(condition) is Instruction and called_intrinsic(condition) == "llvm.is.constant":
        taken = is_manifest(condition.operands[0])
    elif branch.targets[0] is branch.targets[1]:
        taken = True
    else:
        return
    branch.operands, branch.targets = [], [branch.targets[not taken]]


def is_manifest(value: Value) -> bool:
    """What `llvm.is.constant` answers."""
    return isinstance(value, Constant) and not isinstance(value, GlobalValue)


def _has_effect(instruction: Instruction) -> bool:
    if instruction.opcode == "load":
        return bool(instruction.ordering) or "volatile" in instruction.flags
    if (
        instruction.call is not None
        and instruction.opcode == "call"
        and (name := called_intrinsic(instruction))
    ):
        callee = instruction.call.callee
        assert isinstance(callee, Function)
        is_pure = callee.attributes.get("memory") == "none" and "willreturn" in callee.attributes
        return name not in HINTS and not is_pure
    return True


class _Liveness:
    def __init__(self, plan: Plan, types: ValueTypes) -> None:
        self.plan = plan
        self.types = types
        self.entry = plan.blocks[0]
        self.worklist: list[Instruction] = []

    def run(self) -> None:
        reached = set(self.plan.blocks)
        worklist = self.worklist
        for block in self.plan.blocks:
            worklist += [
                each for each in block.instructions if each.opcode not in _PURE and _has_effect(each)
            ]
        self.plan.live.update(worklist)
        while worklist:
            user = worklist.pop()
            if user.opcode == "phi":
                edges = [(v, b) for v, b in zip(user.operands, user.targets, strict=True) if b in reached]
                user.operands = [self._use(value, user, block, 0) for value, block in edges]
                user.targets = [block for _, block in edges]
                continue
            user.operands = operands = [*user.operands]
            for index, value in enumerate(operands):
                if type(value) is Instruction or type(value) is Argument:
                    operands[index] = self._use(value, user, user.block, 0)
            if user.call is not None and type(user.call.callee) is not Function:
                user.call.callee = self._use(user.call.callee, user, user.block, 0)

    def _use(self, value: Value, user: Instruction, block: Block | None, depth: int) -> Value:
        """Note that `user` reads `value` in `block`. Returns what to read instead, looking through casts."""
        plan = self.plan
        while type(value) is Instruction and value.opcode in _POINTER_CASTS and self._changes_nothing(value):
            value = value.operands[0]
        if type(value) is Argument:
            plan.live.add(value)
            if block is not self.entry:
                plan.exported.add(value)
        elif type(value) is Instruction and value.block is not None:
            if value.opcode == "alloca" and is_static_alloca(value, self.entry):
                return value
            if value.block is not block:
                if depth < _DEEPEST_SINK and self._sinks(value, user):
                    value.operands = [self._use(each, value, block, depth + 1) for each in value.operands]
                    return value
                plan.exported.add(value)
            if value not in plan.live:
                plan.live.add(value)
                self.worklist.append(value)
        return value

    def _changes_nothing(self, cast: Instruction) -> bool:
        source = cast.operands[0].type
        if type(cast.type) is PointerType and cast.type.address_space:
            return source is cast.type  # an access must still see which address space it is in
        return source is cast.type or (
            cast.opcode != "bitcast" and self.types[source] is self.types[cast.type]
        )

    def _sinks(self, value: Instruction, user: Instruction) -> bool:
        if type(value.type) is VectorType:
            return False
        if value.opcode == "icmp":
            return user.opcode in ("br", "select")
        if value.opcode != "getelementptr" or any(type(i) is not ConstantInt for i in value.operands[1:]):
            return False
        return user.opcode in ("load", "store", "getelementptr")
