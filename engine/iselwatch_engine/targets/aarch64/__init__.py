"""64-bit Arm, little-endian, with NEON."""

from __future__ import annotations

from collections.abc import Sequence

from iselwatch_engine.dag import condcodes as cc
from iselwatch_engine.dag import isd
from iselwatch_engine.dag.calls import live_in, local_routine
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Mem, Node
from iselwatch_engine.dag.types import CHAIN, VT, f16, f32, f64, f128, i16, i32, i64, i128
from iselwatch_engine.errors import Unsupported
from iselwatch_engine.target import CUSTOM, EXPAND, LEGAL, LIBCALL, Lowered, Target

from . import conditions, vectors
from .addresses import Addresses
from .constraints import AArch64Constraints
from .convention import AAPCS, SwiftTail, Tail
from .operands import Operands
from .processors import BASE, FEATURES, PROCESSORS
from .registers import FP, LR, SP, X16, X17, X


class AArch64(Addresses, Operands, Target):
    architectures = ("aarch64", "arm64")
    description_file = "aarch64.td"
    data_layout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i8:8:32-i16:16:32-i64:64-i128:128-n32:64-S128-Fn32"
    processors = PROCESSORS
    known_features = FEATURES

    boolean = i32
    stack_pointer = SP
    # MIR has no field for the size of a table's entries, without which llc cannot print the table.
    pools_jump_tables = True
    stackmap_scratch = (X16, X17, LR)
    nop_bytes = 4
    atomic_bits = 128
    function_alignments = (4, 4)
    exception_registers = X[:2]
    tail_call_register = X17  # a landing mark for calls accepts jumps from it
    frame_record = (0, 8)
    checks_call_types = True
    floating_state_bytes = {"env": 8, "mode": 4}

    def configure(self) -> None:
        if not self.features.issuperset(BASE):
            raise Unsupported("aarch64 without floating point and NEON")
        self.convention = AAPCS(self)
        self.conventions |= {"tailcc": Tail(self), "swifttailcc": SwiftTail(self)}
        self.constraints = AArch64Constraints(self)
        self._configure_integers()
        self._configure_floats()
        vectors.configure(self)
        self.selectors |= {
            isd.SETCC: conditions.select_setcc,
            isd.SELECT: conditions.select_select,
            isd.BRCOND: conditions.select_branch,
        }
        self.lowerings |= {
            isd.SELECT: conditions.lower_select,
            isd.BITCAST: _lower_half_bitcast,
            isd.GLOBAL_TLS_ADDRESS: self._lower_thread_local,
        }
        self.possible_ones[conditions.CSET] = lambda dag, node: 1

    def _configure_integers(self) -> None:
        actions, integers = self.actions, (i32, i64)
        self.add_register_class("gpr32", i32)
        self.add_register_class("gpr64", i64)
        actions.set((isd.ROTR, isd.CTLZ, isd.CTTZ, isd.BSWAP, isd.BITREVERSE), integers, LEGAL)
        actions.set((isd.MULHS, isd.MULHU), i64, LEGAL)
        actions.set((isd.SREM, isd.UREM), integers, EXPAND)
        overflows = (isd.SADDO, isd.UADDO, isd.SSUBO, isd.USUBO)
        actions.set((isd.CTPOP, *overflows), integers, CUSTOM)
        actions.set(isd.GLOBAL_TLS_ADDRESS, i64, CUSTOM)
        actions.set((isd.ATOMIC_LOAD, isd.ATOMIC_CMP_SWAP), i128, CUSTOM)
        actions.set(isd.ATOMIC_STORE, i128, EXPAND)
        self.lowerings |= dict.fromkeys((isd.ATOMIC_LOAD, isd.ATOMIC_CMP_SWAP), _lower_atomic_pair)
        self.lowerings |= dict.fromkeys(overflows, conditions.lower_overflow)

    def _configure_floats(self) -> None:
        actions, native = self.actions, (f32, f64)
        for vt in (f16, f32, f64, f128):
            self.add_register_class(f"fpr{vt.bits}", vt)
        actions.set((isd.CONSTANT_FP, *vectors.FLOAT_OPERATIONS), native, LEGAL)
        actions.set_conversion((isd.LROUND, *vectors.SATURATING_TO_INTEGER), (i32, i64), native, LEGAL)
        actions.set_condition((cc.ONE, cc.UEQ), native, EXPAND)

        signs = {isd.FNEG, isd.FABS, isd.FCOPYSIGN}
        actions.set(signs, (f16, f128), EXPAND)
        actions.set(isd.SELECT, (f16, f128), CUSTOM)
        actions.promote(isd.FLOAT_ARITHMETIC - signs | {isd.SETCC}, f16, f32)
        actions.set(isd.FLOAT_ARITHMETIC - signs | {isd.SETCC}, f128, LIBCALL)
        for vt, action in ((f16, EXPAND), (f128, LIBCALL)):
            actions.set_conversion(vectors.TO_FLOAT, vt, (i32, i64), action)
            actions.set_conversion(vectors.TO_INTEGER, (i32, i64), vt, action)
        actions.set_conversion(isd.FP_EXTEND, f128, (f16, *native), LIBCALL)
        actions.set_conversion(isd.FP_ROUND, (f16, *native), f128, LIBCALL)
        actions.set_conversion(isd.BITCAST, i16, f16, CUSTOM)
        actions.set_conversion(isd.BITCAST, f16, i16, CUSTOM)

    def select_call(self, dag: DAG, callee: Node) -> tuple[str, Sequence[Node]]:
        return "BL" if callee.op in isd.OPERAND_LEAVES else "BLR", [callee]

    def select_tail_call(self, dag: DAG, callee: Node, popped_bytes: int) -> tuple[str, Sequence[Node]]:
        name = "TCRETURNri" if callee.op == isd.REGISTER else "TCRETURNdi"
        return name, [callee, dag.target_constant(popped_bytes)]

    def select_return(self, dag: DAG) -> tuple[str, Sequence[Node]]:
        if dag.function.popped_bytes:  # MIR can say how much to pop only in a tail call
            return self.select_tail_call(
                dag, local_routine(dag, "tailcc.return", ["ret"]), dag.function.popped_bytes
            )
        return "RET_ReallyLR", []

    def allows_misaligned(self, mem: Mem) -> bool:
        return "strict-align" not in self.features

    def memory_types(self) -> Sequence[VT]:
        return [vectors.v16i8, *super().memory_types()]

    def frame_address(self, dag: DAG) -> Node:
        return dag.multi(isd.COPY_FROM_REG, (i64, CHAIN), dag.entry, attr=FP)

    def return_address(self, dag: DAG) -> Node:
        return dag.node("AArch64ISD::XPACLRI", i64, live_in(dag, LR, i64))

    def thread_pointer(self, dag: DAG) -> Node:
        return dag.node("AArch64ISD::THREAD_POINTER", i64)

    def _lower_thread_local(self, dag: DAG, node: Node) -> Lowered:
        address, model = self.thread_pointer(dag), node.attr.tls_model
        if model == "generaldynamic":
            dag.function.frame_flags.add("adjustsStack")
        if model != "localexec":
            lookup = "AArch64ISD::LOADgot" if model == "initialexec" else "AArch64ISD::TLSDESC_CALLSEQ"
            return dag.binary(isd.ADD, address, dag.node(lookup, i64, dag.as_operand(node, "aarch64-tls")))
        for part in ("aarch64-hi12", "aarch64-pageoff, aarch64-nc"):
            address = dag.node(
                "AArch64ISD::ADD_RELOCATION", i64, address, dag.as_operand(node, f"{part}, aarch64-tls")
            )
        return address


def _lower_atomic_pair(dag: DAG, node: Node) -> Lowered:
    """Only an exchange reads both halves at once, so a load exchanges zero for zero."""
    chain, address, *values = node.ops
    halves = [
        dag.node(isd.EXTRACT_ELEMENT, i64, value, attr=half)
        for value in values or [dag.constant(0, i128)] * 2
        for half in (0, 1)
    ]
    swap = dag.multi("AArch64ISD::CMP_SWAP_128", (i64, i64, CHAIN), chain, address, *halves, attr=node.attr)
    low, high, chain = dag.results(swap)
    return dag.merge(dag.node(isd.BUILD_PAIR, i128, low, high), chain)


def _lower_half_bitcast(dag: DAG, node: Node) -> Lowered:
    if node.vt is f16:
        return dag.node("AArch64ISD::HALF_OF_SINGLE", f16, dag.bitcast(dag.resize(node.ops[0], i32), f32))
    return dag.resize(dag.bits_of(dag.node("AArch64ISD::HALF_IN_SINGLE", f32, node.ops[0])), i16)
