"""64-bit little-endian MIPS, release 6, with the N64 ABI and MSA."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from iselwatch_engine.dag import isd
from iselwatch_engine.dag.calls import live_in
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.known_bits import is_extended
from iselwatch_engine.dag.node import Mem, Node
from iselwatch_engine.dag.types import CHAIN, VT, f32, f64, i8, i16, i32, i64
from iselwatch_engine.errors import TargetError
from iselwatch_engine.mir.description import Register
from iselwatch_engine.target import CUSTOM, EXPAND, LEGAL, Target

from . import lowering, selection, vectors
from .constraints import MipsConstraints
from .convention import N64, Fast, Tail

_CHANGED_IN_RELEASE6 = (isd.MUL, *isd.DIVISIONS, isd.SELECT, isd.SETCC, isd.BRIND)


class MIPS64(Target):
    architectures = ("mips64el",)
    description_file = "mips64el.td"
    data_layout = "e-m:e-i8:8:32-i16:16:32-i64:64-i128:128-n32:64-S128"
    processors: ClassVar = {
        **dict.fromkeys(("", "generic", "mips64r2", "mips64r3", "mips64r5"), ()),
        **dict.fromkeys(("mips64r6", "i6400", "i6500"), ("mips64r6",)),
    }
    known_features = frozenset(
        {"msa", "fp64", "noabicalls", "nan2008", "abs2008", "sym32", "mips64r2", "mips64r5"}
    )

    boolean = i32
    stack_pointer = Register("sp_64")
    function_alignments = (8, 8)
    exception_registers = (Register("a0_64"), Register("a1_64"))
    tail_call_register = Register("t9_64")
    makes_sibling_calls = False  # nor does llc

    def configure(self) -> None:
        if self.options.abi not in ("", "n64"):
            raise TargetError("of the ABIs of mips64el, only n64 is implemented")
        self.is_release6 = "mips64r6" in self.features
        self.pools_jump_tables = self.is_pic  # llc prints no table of label differences for MIPS
        self.jumps_to_symbols = not self.is_pic
        self.convention = N64(self)
        self.conventions |= {"fastcc": Fast(self), "tailcc": Tail(self), "swifttailcc": Tail(self)}
        self.constraints = MipsConstraints(self)
        actions, integers, floats = self.actions, (i32, i64), (f32, f64)
        for name, vt in (("gpr32", i32), ("gpr64", i64), ("fgr32", f32), ("fgr64", f64)):
            self.add_register_class(name, vt)
        actions.set((isd.ROTR, isd.BSWAP), integers, LEGAL)
        actions.set(isd.CONSTANT_FP, floats, LEGAL)
        actions.set_conversion(isd.UINT_TO_FP, floats, integers, EXPAND)
        actions.set_conversion(isd.FP_TO_UINT, integers, floats, EXPAND)
        if self.is_release6:
            actions.set((isd.MULHS, isd.MULHU, isd.CTLZ), integers, LEGAL)
            actions.set((isd.FMA, isd.FMINNUM, isd.FMAXNUM), floats, LEGAL)
        else:
            self.selectors |= dict.fromkeys(_CHANGED_IN_RELEASE6, selection.needs_release6)
        if "msa" in self.features:
            vectors.configure(self)

        atomics = {
            isd.ATOMIC_LOAD: lowering.atomic_load,
            isd.ATOMIC_STORE: lowering.atomic_store,
            isd.ATOMIC_CMP_SWAP: lowering.compare_and_swap,
        }
        actions.set(atomics, (i8, i16, *integers), CUSTOM)
        actions.set((*lowering.ADDRESSES, isd.GLOBAL_TLS_ADDRESS), i64, CUSTOM)
        self.lowerings |= atomics | dict.fromkeys(lowering.ADDRESSES, lowering.address_of)
        self.lowerings[isd.GLOBAL_TLS_ADDRESS] = lowering.thread_local_address
        self.selectors[isd.CONSTANT] = selection.select_constant
        self.selectors[isd.CONSTANT_FP] = selection.select_float_constant
        for bits in (8, 16, 32, 64):
            self.inserters[f"ATOMIC_CMP_SWAP_I{bits}_POSTRA"] = selection.insert_exchange

    def libcall_extension(self, vt: VT, is_signed: bool) -> str:
        return super().libcall_extension(vt, is_signed or vt is i32)

    def allows_misaligned(self, mem: Mem) -> bool:
        return self.is_release6 or mem.vt.is_vector

    def frame_address(self, dag: DAG) -> Node:
        return dag.multi(isd.COPY_FROM_REG, (i64, CHAIN), dag.entry, attr=Register("fp_64"))

    def return_address(self, dag: DAG) -> Node:
        return live_in(dag, Register("ra_64"), i64)

    def thread_pointer(self, dag: DAG) -> Node:
        return dag.node("MipsISD::ThreadPointer", i64)

    def select_call(self, dag: DAG, callee: Node) -> tuple[str, Sequence[Node]]:
        if callee.op not in isd.OPERAND_LEAVES:
            return "JALR64Pseudo", [callee]
        return ("JALR64Pseudo", [lowering.address_of(dag, callee)]) if self.is_pic else ("JAL", [callee])

    def select_tail_call(self, dag: DAG, callee: Node, popped_bytes: int) -> tuple[str, Sequence[Node]]:
        if callee.op != isd.REGISTER:
            return "TAILCALL", [callee]
        return "TAILCALL64R6REG" if self.is_release6 else "TAILCALLREG64", [callee]

    def select_return(self, dag: DAG) -> tuple[str, Sequence[Node]]:
        return "RetRA", []

    # For the patterns

    def is_extended_word(self, dag: DAG, value: Node) -> bool:
        return is_extended(dag, value, 32, isd.SIGN_EXTEND)

    def is_positive(self, dag: DAG, word: Node) -> bool:
        return is_extended(dag, word, 31, isd.ZERO_EXTEND)

    select_address = staticmethod(selection.select_address)
    select_vector_address = staticmethod(selection.select_vector_address)
