"""A wide SIMD machine: `iselwatch-llc -load-target=examples/targets/wide -mtriple=wide`.

Two features choose how it gets a constant vector. `pool-loads`, on by default, enables a pattern that loads
one from the pool. `build-in-registers` lowers BUILD_VECTOR by hand. With neither, it cannot be selected.
"""

from collections.abc import Sequence
from typing import ClassVar

from iselwatch_engine.dag import condcodes as cc
from iselwatch_engine.dag import isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.known_bits import base_and_offset
from iselwatch_engine.dag.node import Node, is_constant_vector, splat_source
from iselwatch_engine.dag.types import i8, i16, i32, i64, vector
from iselwatch_engine.mir.description import Register
from iselwatch_engine.target import CUSTOM, DEFAULT, EXPAND, LEGAL, BankConvention, Lowered, Target

v8i64 = vector(i64, 8)
IOTA = "WIDEISD::IOTA"
LANE_MOVES = {"splat": isd.SPLAT_VECTOR, "insert": isd.INSERT_VECTOR_ELT, "extract": isd.EXTRACT_VECTOR_ELT}


def lower_build_vector(dag: DAG, node: Node) -> Lowered:
    """The second cure: make constants in registers, so that the pool is never needed."""
    if not is_constant_vector(node):
        return DEFAULT
    if scalar := splat_source(node):
        return dag.node(isd.SPLAT_VECTOR, v8i64, scalar)
    result = dag.node(IOTA, v8i64)
    for index, lane in enumerate(node.ops):
        if lane.op == isd.CONSTANT and lane.attr != index:
            result = dag.node(isd.INSERT_VECTOR_ELT, v8i64, result, lane, dag.constant(index, i64))
    return result


class Wide(Target):
    architectures = ("wide",)
    description_file = "wide.td"
    data_layout = "e-p:64:64-i64:64-n64-S512"
    processors: ClassVar = {"": ("pool-loads",)}
    known_features = frozenset({"build-in-registers"})
    stack_pointer = Register("x31")
    stack_align = 64
    has_jump_tables = False
    atomic_bits = 0

    def configure(self) -> None:
        self.add_register_class("gpr", i64)
        self.add_register_class("vr", v8i64)
        banks = {i64: [f"x{n}" for n in range(8)], v8i64: [f"v{n}" for n in range(8)]}
        self.convention = BankConvention(self, banks)

        actions = self.actions
        actions.set(
            (isd.ADD, isd.SUB, isd.MUL, isd.AND, isd.OR, isd.XOR, isd.SETCC, *isd.SHIFTS), v8i64, LEGAL
        )
        actions.set(LANE_MOVES.values(), v8i64, LEGAL)
        actions.set_condition(set(cc.INTEGER_CODES) - {cc.EQ, cc.LT, cc.ULT}, (i64, v8i64), EXPAND)
        actions.set((*isd.DIVISIONS, isd.SELECT, isd.SIGN_EXTEND_INREG), (i8, i16, i32, i64), EXPAND)
        actions.set_extending_load((isd.ANY_EXTEND, isd.SIGN_EXTEND), i64, (i8, i16, i32), EXPAND)
        actions.set(isd.BUILD_VECTOR, v8i64, CUSTOM if "build-in-registers" in self.features else EXPAND)
        self.lowerings[isd.BUILD_VECTOR] = lower_build_vector

    def select_address(self, dag: DAG, node: Node, parent: Node) -> tuple[Node, Node] | None:
        if node.op == isd.CONSTANT_POOL:
            return None
        base, offset = base_and_offset(dag, node)
        fits = -32768 <= offset < 32768
        return base if fits else node, dag.target_constant(offset if fits else 0, i64)

    def select_call(self, dag: DAG, callee: Node) -> tuple[str, Sequence[Node]]:
        return "CALL", [callee]

    def select_return(self, dag: DAG) -> tuple[str, Sequence[Node]]:
        return "RET", []

    def meaning(self, dag: DAG, node: Node) -> Node | None:
        """What the machine does, for -evaluate-dag. Most instructions are named after their operation."""
        name = node.attr.instruction.name if node.op == isd.MACHINE else node.op
        operation, ops = name.lower().removeprefix("v").rstrip("0123456789"), node.ops
        if name in (IOTA, "VIOTA"):
            return dag.node(isd.BUILD_VECTOR, v8i64, *(dag.constant(index, i64) for index in range(8)))
        if operation == "move":
            return dag.node(isd.FREEZE, i64, ops[0])
        if operation in ("load", "loadpool"):
            address = dag.binary(isd.ADD, ops[0], ops[1]) if operation == "load" else ops[0]
            return dag.load(node.vt, ops[-1], address, node.attr.mem._replace(extension=isd.ZERO_EXTEND))
        if operation == "store":
            return dag.store(ops[3], ops[0], dag.binary(isd.ADD, ops[1], ops[2]), node.attr.mem)
        if operation in (isd.BR, isd.BRCOND):
            return dag.node(operation, node.vt, ops[-1], *ops[:-1])
        if operation.startswith("cmp"):
            return dag.setcc(ops[0], ops[1], operation.replace("cmp", "set"), node.vt)
        operation = LANE_MOVES.get(operation, operation)
        return (
            dag.node(operation, node.vt, *ops) if operation in {*isd.LANEWISE, *LANE_MOVES.values()} else None
        )
