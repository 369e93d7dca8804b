"""Conversions of long double, which go through the stack."""

from __future__ import annotations

from iselwatch_engine.dag import condcodes as cc
from iselwatch_engine.dag import isd
from iselwatch_engine.dag.calls import spill
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Mem, Node
from iselwatch_engine.dag.types import CHAIN, f32, f64, f80, i16, i32, i64
from iselwatch_engine.mir.description import NO_REGISTER
from iselwatch_engine.mir.emitter import Emitter
from iselwatch_engine.mir.function import MachineInstr
from iselwatch_engine.target import CUSTOM, LEGAL, Target

_ROUND_TOWARDS_ZERO = 0xC00  # in the control word


def configure(target: Target) -> None:
    actions = target.actions
    actions.set_extending_load(isd.ANY_EXTEND, f80, (f32, f64), LEGAL)
    actions.set_truncating_store(f80, (f32, f64), LEGAL)
    actions.set_conversion(isd.FP_EXTEND, f80, (f32, f64), CUSTOM)
    actions.set_conversion(isd.FP_ROUND, (f32, f64), f80, CUSTOM)
    actions.set_conversion(isd.SINT_TO_FP, f80, (i32, i64), CUSTOM)
    actions.set_conversion(isd.UINT_TO_FP, f80, i64, CUSTOM)
    actions.set_conversion(isd.FP_TO_SINT, (i32, i64), f80, CUSTOM)
    # LLVM cannot put a value that nothing defines on the x87 stack.
    actions.set(isd.UNDEF, f80, CUSTOM)
    target.lowerings[isd.UNDEF] = lambda dag, node: dag.constant_fp(0, f80)
    target.inserters["StoreTruncated"] = _insert_truncating_store


def convert(dag: DAG, node: Node) -> Node:
    op, value, vt = node.op, node.ops[0], node.vt
    if op == isd.FP_EXTEND:
        address, store = spill(dag, dag.entry, value)
        return dag.load(f80, store, address, Mem(value.vt, value.vt.bytes, isd.ANY_EXTEND))
    if op == isd.SINT_TO_FP:
        address, store = spill(dag, dag.entry, dag.resize(value, i64, isd.SIGN_EXTEND))
        return dag.multi("X86ISD::FILD", (f80, CHAIN), store, address, attr=Mem(i64, 8))
    if op == isd.UINT_TO_FP:
        # With 64 bits of precision, both the signed reading and its correction are exact.
        as_signed = dag.node(isd.SINT_TO_FP, f80, value)
        corrected = dag.binary(isd.FADD, as_signed, dag.constant_fp(1 << 64, f80))
        return dag.select(dag.setcc(value, 0, cc.LT), corrected, as_signed)
    stored = vt if op == isd.FP_ROUND else i64
    address, mem = dag.stack_temporary(8, 8), Mem(stored, 8)
    store = dag.node(
        isd.STORE if op == isd.FP_ROUND else "X86ISD::FIST", CHAIN, dag.entry, value, address, attr=mem
    )
    return dag.resize(dag.load(stored, store, address, mem), vt)


def _insert_truncating_store(emitter: Emitter, store: MachineInstr) -> None:
    """The rounding mode changes for this one instruction, so nothing may be scheduled in between."""
    usual, truncating = (
        (emitter.function.new_stack_object(2, 2), 1, NO_REGISTER, 0, NO_REGISTER) for _ in range(2)
    )
    old, new = emitter.new_register(i16), emitter.new_register(i16)
    emitter.emit("FNSTCW16m", [], *usual)
    emitter.emit("MOV16rm", [old], *usual)
    emitter.emit("OR16ri", [new], old, _ROUND_TOWARDS_ZERO)
    emitter.emit("MOV16mr", [], *truncating, new)
    emitter.emit("FLDCW16m", [], *truncating)
    emitter.emit("IST_Fp64m80", [], *store.operands)
    emitter.emit("FLDCW16m", [], *usual)
