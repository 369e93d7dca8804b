"""A 16-bit DSP, as an out-of-tree target: `iselwatch-llc -load-target=examples/targets/dsp -mtriple=dsp`."""

from collections.abc import Sequence

from iselwatch_engine.dag import condcodes as cc
from iselwatch_engine.dag import isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Node
from iselwatch_engine.dag.types import f32, f64, i8, i16, i32, i64, vector
from iselwatch_engine.mir.description import Register
from iselwatch_engine.target import CUSTOM, EXPAND, KEEP, LEGAL, PROMOTE, BankConvention, Lowered, Target

v2i16, v4i16, v2i32, v4i32, v2f32, v4f32 = (vector(each, n) for each in (i16, i32, f32) for n in (2, 4))
CLASSES = {"half": [i16], "word": [i32, f32, v2i16], "pair": [v4i16, v2i32, v2f32], "quad": [v4i32, v4f32]}
BANKS = {"half": "h", "word": "r", "pair": "d", "quad": "q"}
INTEGERS, FLOATS = (i16, i32, v2i16, v4i16, v2i32, v4i32), (f32, v2f32, v4f32)
SCALARS = (i8, i16, i32, i64, f32, f64)
EVERY_TYPE = (*SCALARS, *(vector(element, lanes) for element in SCALARS for lanes in (1, 2, 4, 8, 16)))
REPACK = "DSPISD::REPACK"


def lower_bitcast(dag: DAG, node: Node) -> Lowered:
    """Called for every bitcast, of legal types or not. KEEP is a safe answer in both cases."""
    types = {node.vt, node.ops[0].vt}
    if types & {v2i16, v4i16} and types <= dag.target.types.legal:
        return dag.node(REPACK, node.vt, node.ops[0])
    return KEEP


class DSP(Target):
    architectures = ("dsp",)
    description_file = "dsp.td"
    data_layout = "e-p:32:32-i64:32-n16:32-S128"
    pointer = i32
    boolean = i16
    stack_pointer = Register("sp")
    has_jump_tables = False
    atomic_bits = 0

    def configure(self) -> None:
        for name, types in CLASSES.items():
            self.add_register_class(name, *types)
        banks = {vt: [f"{BANKS[name]}{n}" for n in range(8)] for name in CLASSES for vt in CLASSES[name]}
        self.convention = BankConvention(self, banks)

        actions = self.actions
        actions.set((isd.ADD, isd.SUB, isd.MUL, isd.AND, isd.OR, isd.XOR, *isd.SHIFTS), INTEGERS, LEGAL)
        actions.set((isd.FADD, isd.FSUB, isd.FMUL, isd.FDIV), FLOATS, LEGAL)
        actions.set((isd.SELECT, isd.SETCC), INTEGERS + FLOATS, LEGAL)
        actions.set_condition(set(cc.INTEGER_CODES) - {cc.EQ, cc.LT, cc.ULT}, INTEGERS, EXPAND)
        actions.set_condition(set(cc.FLOAT_CODES) - {cc.OEQ, cc.OLT, cc.OLE}, FLOATS, EXPAND)
        actions.set((*isd.DIVISIONS, isd.SIGN_EXTEND_INREG), (i8, i16, i32), EXPAND)
        actions.set((isd.FNEG, isd.FABS, isd.FSQRT), f32, EXPAND)
        actions.set((isd.FP_TO_UINT, isd.UINT_TO_FP), i32, EXPAND)
        actions.set((isd.FP_TO_SINT, isd.FP_TO_UINT, isd.SINT_TO_FP, isd.UINT_TO_FP), i16, PROMOTE)
        actions.set_extending_load(isd.ANY_EXTEND, (i16, i32), i8, EXPAND)
        actions.set_extending_load(isd.EXTENSIONS, i32, i16, EXPAND)
        actions.set_truncating_store(i32, i16, EXPAND)

        actions.set(isd.BITCAST, EVERY_TYPE, CUSTOM)
        self.lowerings[isd.BITCAST] = lower_bitcast

    def select_call(self, dag: DAG, callee: Node) -> tuple[str, Sequence[Node]]:
        return "CALL", [callee]

    def select_return(self, dag: DAG) -> tuple[str, Sequence[Node]]:
        return "RET", []

    def meaning(self, dag: DAG, node: Node) -> Node | None:
        """What the machine does, for -evaluate-dag. Most instructions are named after their operation."""
        name = node.attr.instruction.name if node.op == isd.MACHINE else node.op
        operation, ops = name.lower().partition("_v")[0].partition("_i")[0].partition("_f32")[0], node.ops
        if name == "DIVM" or name.startswith("llvm.dsp.divm"):
            return dag.merge(dag.binary(isd.UDIV, *ops), dag.binary(isd.UREM, *ops))
        if name == REPACK or operation == "bitcast":
            return dag.bitcast(ops[0], node.vt)
        if operation == "move":
            return dag.node(isd.FREEZE, node.vt, ops[0])
        if "load" in operation:
            extension = {"s": isd.SIGN_EXTEND, "z": isd.ZERO_EXTEND}.get(operation[0], "")
            return dag.load(node.vt, ops[1], ops[0], node.attr.mem._replace(extension=extension))
        if "store" in operation:
            return dag.store(ops[2], ops[0], ops[1], node.attr.mem)
        if operation in (isd.BR, isd.BRCOND):
            return dag.node(operation, node.vt, ops[-1], *ops[:-1])
        if operation.startswith("set"):
            return dag.setcc(ops[0], ops[1], operation, node.vt)
        return dag.node(operation, node.vt, *ops) if operation in {*isd.LANEWISE, isd.SELECT} else None
