"""64-bit RISC-V. The only legal integer is i64, and vectors are scalarized."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from iselwatch_engine.dag import condcodes as cc
from iselwatch_engine.dag import isd
from iselwatch_engine.dag.calls import live_in
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Mem, Node
from iselwatch_engine.dag.types import CHAIN, VT, f32, f64, i8, i16, i32, i64
from iselwatch_engine.mir.description import Register
from iselwatch_engine.target import CUSTOM, EXPAND, LEGAL, LIBCALL, Target

from . import lowering, selection
from .constraints import RISCVConstraints
from .convention import RISCVConvention
from .other_conventions import CONVENTIONS

_GC = ("m", "a", "f", "d", "c")


class RISCV64(Target):
    architectures = ("riscv64",)
    description_file = "riscv64.td"
    data_layout = "e-m:e-p:64:64-i64:64-i128:128-n32:64-S128"
    processors: ClassVar = {
        "": (),
        "generic": (),
        "generic-rv64": (),
        "rocket-rv64": (),
        "sifive-u54": _GC,
        "sifive-u74": _GC,
    }
    known_features = frozenset(
        {"64bit", "i", "relax", "zicsr", "zifencei", "zmmul", "zaamo", "zalrsc", "zca", "zcd"}
    )

    stack_pointer = Register("x2")
    folds_symbol_offsets = True
    stackmap_scratch = ()
    nop_bytes = 4
    function_alignments = (4, 4)
    exception_registers = (Register("x10"), Register("x11"))
    linker_shortens_code = True
    tail_call_register = Register("x6")
    frame_record = (-16, -8)
    checks_call_types = True

    def configure(self) -> None:
        if "d" in self.features:
            self.features |= {"f"}
        self.convention = RISCVConvention(self)
        self.conventions |= {name: kind(self) for name, kind in CONVENTIONS.items()}
        self.constraints = RISCVConstraints(self)
        self._configure_integers()
        self._configure_floats()
        self._configure_atomics()
        self.actions.set(isd.GLOBAL_TLS_ADDRESS, i64, CUSTOM)
        self.lowerings |= lowering.LOWERINGS
        self.sign_bits |= dict.fromkeys(lowering.WORD_OPERATIONS.values(), lambda dag, node: 33)
        self.selectors[isd.CONSTANT] = selection.select_constant
        self.selectors |= dict.fromkeys(selection.SYMBOLS, selection.select_symbol)
        self.inserters |= {f"Select{kind}": selection.insert_select for kind in ("GPR", "FPR32", "FPR64")}

    def _configure_integers(self) -> None:
        self.add_register_class("gpr", i64)
        self.actions.set(isd.SIGN_EXTEND_INREG, (i8, i16), EXPAND)
        self.actions.set(isd.SHIFTS, i32, CUSTOM)
        if "m" in self.features:
            self.actions.set((isd.MULHS, isd.MULHU), i64, LEGAL)
            self.actions.set(isd.DIVISIONS, i32, CUSTOM)
        else:
            self.actions.set((isd.MUL, *isd.DIVISIONS), i64, LIBCALL)

    def _configure_floats(self) -> None:
        for feature, name, vt in (("f", "fpr32", f32), ("d", "fpr64", f64)):
            if feature in self.features:
                self.add_register_class(name, vt)
                self.actions.set((isd.FMA, isd.FMINNUM, isd.FMAXNUM, isd.FCOPYSIGN), vt, LEGAL)
                self.actions.set(isd.CONSTANT_FP, vt, CUSTOM)
                self.actions.set_condition(set(cc.FLOAT_CODES) - {cc.OEQ, cc.OLT, cc.OLE}, vt, EXPAND)
        if "f" in self.features:
            self.actions.set_conversion(isd.BITCAST, f32, i32, CUSTOM)
            self.actions.set_conversion(isd.BITCAST, i32, f32, CUSTOM)

    def _configure_atomics(self) -> None:
        if "a" not in self.features:
            self.atomic_bits = 0
            return
        self.actions.set(
            (isd.ATOMIC_LOAD, isd.ATOMIC_STORE, isd.ATOMIC_CMP_SWAP), (i8, i16, i32, i64), CUSTOM
        )
        self.actions.set(isd.ATOMIC_UPDATES - {isd.ATOMIC_LOAD_NAND}, (i32, i64), LEGAL)
        self.actions.set(isd.ATOMIC_LOAD_SUB, (i32, i64), CUSTOM)

    def extension_of(self, vt: VT) -> str:
        return isd.SIGN_EXTEND if vt is i32 else isd.ZERO_EXTEND

    def libcall_extension(self, vt: VT, is_signed: bool) -> str:
        return super().libcall_extension(vt, is_signed or vt is i32)

    def allows_misaligned(self, mem: Mem) -> bool:
        return False

    def frame_address(self, dag: DAG) -> Node:
        return dag.multi(isd.COPY_FROM_REG, (i64, CHAIN), dag.entry, attr=Register("x8"))

    def return_address(self, dag: DAG) -> Node:
        return live_in(dag, Register("x1"), i64)

    def thread_pointer(self, dag: DAG) -> Node:
        return dag.register(Register("x4"), i64)

    def select_call(self, dag: DAG, callee: Node) -> tuple[str, Sequence[Node]]:
        if callee.op in isd.OPERAND_LEAVES:
            return "PseudoCALL", [dag.as_operand(callee, "riscv-call")]
        return "PseudoCALLIndirect", [callee]

    def select_tail_call(self, dag: DAG, callee: Node, popped_bytes: int) -> tuple[str, Sequence[Node]]:
        if callee.op == isd.REGISTER:
            return "PseudoTAILIndirect", [callee]
        return "PseudoTAIL", [dag.as_operand(callee, "riscv-call")]

    def select_return(self, dag: DAG) -> tuple[str, Sequence[Node]]:
        return "PseudoRET", []

    select_address = staticmethod(selection.select_address)
    select_frame_address = staticmethod(selection.select_frame_address)
