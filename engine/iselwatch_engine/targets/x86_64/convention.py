"""The System V calling convention. Front ends have already taken structs apart, or made them `byval`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from iselwatch_engine.dag import condcodes as cc
from iselwatch_engine.dag import isd
from iselwatch_engine.dag.calls import fixed_object, live_in, load_passed, va_arg_by_parts
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Mem, Node
from iselwatch_engine.dag.types import VT, f16, f32, f64, f80, f128, i8, i32, i64, i128, vector
from iselwatch_engine.errors import Unsupported
from iselwatch_engine.ir.layout import align_to
from iselwatch_engine.mir.description import Register
from iselwatch_engine.mir.function import StackObject
from iselwatch_engine.target import Allocator, Assignment, CallingConvention, Layout, Location, Passing, Slot

from .registers import AL, ARGUMENTS, RESULTS, X87, XMM

_INTEGERS = ARGUMENTS[64]
_VECTOR_RESULTS = XMM[:4]
# The register save area holds the integer registers, and then the vector registers.
_INTEGERS_END = 8 * len(_INTEGERS)
_VECTORS_END = _INTEGERS_END + 16 * len(XMM)
# The fields of a va_list: where in the save area the next of each kind is, and two pointers.
_NEXT_INTEGER, _NEXT_VECTOR, _NEXT_ON_STACK, _SAVE_AREA = 0, 4, 8, 16


class _VariableArguments(NamedTuple):
    named: Allocator
    save_area: StackObject


def _is_general(part: VT) -> bool:
    return part.is_integer and not part.is_vector


class SystemV(CallingConvention):
    names = CallingConvention.names | {"x86_64_sysvcc"}
    preserved_mask = "csr_64"
    returns_sret = True
    va_list_bytes = 24
    #: How many integers come back in registers; and, by their bits, how many floats in vector registers.
    integer_results = 3
    float_results: Mapping[int, int] = {16: 3, 32: 2, 64: 2, 128: 2}

    def passes_lanes(self, vt: VT) -> bool:
        # llc widens these two to a whole register.
        return super().passes_lanes(vt) and vt.name not in ("v3f16", "v3bf16")

    def _parts(self, vt: VT) -> tuple[VT, int]:
        if vt.is_vector and vt.bits > 128 and any(each.startswith("avx") for each in self.target.features):
            raise Unsupported("vectors that are passed in AVX registers")
        if vt.is_vector and vt.is_float and vt.bits == 16:
            return vector(f16, 8), 1
        part, count = self.parts(vt)
        # 16-bit floats are kept in integers, but still travel in the vector registers.
        return f32 if vt.is_float and not part.is_float else part, count

    def assign_argument(self, slot: Slot, allocator: Allocator) -> Assignment:
        if slot.byval_size is not None:
            offset = allocator.stack(align_to(max(slot.byval_size, 8), 8), max(slot.byval_align, 8))
            return Assignment([Location(i64, None, offset)], Passing.ON_STACK)
        part, count = self._parts(slot.vt)
        if slot.vt is i128 and allocator.left(_INTEGERS) < 2:
            offset = allocator.stack(16, 16)
            return Assignment([Location(i64, None, offset), Location(i64, None, offset + 8)])
        return Assignment([self._argument_part(part, allocator) for _ in range(count)])

    def _argument_part(self, part: VT, allocator: Allocator) -> Location:
        if part is f80:
            return Location(part, None, allocator.stack(16, 16))
        if not _is_general(part):
            return allocator.place(part, XMM, max(part.bytes, 8))
        vt, index = i64 if part is i64 else i32, allocator.take(_INTEGERS)
        if index is None:
            return Location(vt, None, allocator.stack(8, 8))
        return Location(vt, ARGUMENTS[vt.bits][index])

    def assign_result(self, slot: Slot, allocator: Allocator) -> Assignment:
        part, count = self._parts(slot.vt)
        return Assignment([self._result_part(part, slot.vt.element, allocator) for _ in range(count)])

    def _result_part(self, part: VT, element: VT, allocator: Allocator) -> Location:
        """Unlike an argument, a narrow result is not extended to 32 bits."""
        if part is f80:
            return allocator.place(f80, X87, 16)
        if part in (f32, f64, f128) and allocator.taken(_VECTOR_RESULTS) >= self.float_results[element.bits]:
            # C never returns so many floats, but llc goes on with the x87 registers.
            return allocator.place(f80, X87 if element in (f32, f64) else (), 16)
        if not _is_general(part):
            return allocator.place(part, _VECTOR_RESULTS, 16)
        index = allocator.take(RESULTS[64][: self.integer_results])
        if index is None:
            return Location(part, None, allocator.stack(8, 8))
        return Location(part, RESULTS[part.bits][index])

    def call_extras(self, dag: DAG, arguments: Layout, is_variadic: bool) -> list[tuple[Register, Node]]:
        return [(AL, dag.constant(arguments.allocator.taken(XMM), i8))] if is_variadic else []

    def variadic_registers(self, named: Layout) -> list[tuple[Register, VT]]:
        banks = ((_INTEGERS, i64), (XMM, f128))
        return [(AL, i8), *((x, vt) for bank, vt in banks for x in bank[named.allocator.taken(bank) :])]

    def save_varargs(self, dag: DAG, chain: Node, named: Layout) -> Node:
        area = dag.stack_temporary(_VECTORS_END, 16)
        dag.function.varargs = _VariableArguments(named.allocator, area.attr)
        stores = [chain]
        for bank, vt, start in ((_INTEGERS, i64, 0), (XMM, f128, _INTEGERS_END)):
            for index in range(named.allocator.taken(bank), len(bank)):
                address = dag.offset(area, start + index * vt.bytes)
                stores.append(dag.store(chain, live_in(dag, bank[index], vt), address, Mem(vt, vt.bytes)))
        return dag.join(stores)

    def va_start(self, dag: DAG, chain: Node, va_list: Node) -> Node:
        named, save_area = dag.function.varargs
        fields = {
            _NEXT_INTEGER: dag.constant(8 * named.taken(_INTEGERS), i32),
            _NEXT_VECTOR: dag.constant(_INTEGERS_END + 16 * named.taken(XMM), i32),
            _NEXT_ON_STACK: fixed_object(dag, 8, named.stack_bytes),
            _SAVE_AREA: dag.node(isd.FRAME_INDEX, i64, attr=save_area),
        }
        return _write_fields(dag, chain, va_list, fields)

    def va_arg(self, dag: DAG, chain: Node, va_list: Node, vt: VT) -> tuple[Node, Node]:
        """From the save area while it lasts, and then from the stack."""
        part, count = self._parts(vt)
        if (count > 1 and vt is not i128) or (vt.is_vector and part.bits != 128):
            return va_arg_by_parts(dag, chain, va_list, vt)
        size = 16 if vt.bits > 64 or vt.is_vector else 8
        field, end, step = (
            (_NEXT_INTEGER, _INTEGERS_END, size) if _is_general(vt) else (_NEXT_VECTOR, _VECTORS_END, 16)
        )
        loads = position, stack, save_area = [
            dag.load(each, chain, dag.offset(va_list, at), Mem(each, each.bytes))
            for at, each in ((field, i32), (_NEXT_ON_STACK, i64), (_SAVE_AREA, i64))
        ]
        is_saved = dag.setcc(position, 0 if vt is f80 else end - step + 1, cc.ULT)
        saved = dag.binary(isd.ADD, save_area, dag.resize(position, i64, isd.ZERO_EXTEND))
        on_stack = dag.binary(isd.AND, dag.offset(stack, 15), -16) if size == 16 else stack
        fields = {
            field: dag.select(is_saved, dag.offset(position, step), position),
            _NEXT_ON_STACK: dag.select(is_saved, stack, dag.offset(on_stack, size)),
        }
        chain = _write_fields(dag, dag.join([dag.result(load, 1) for load in loads]), va_list, fields)
        return load_passed(dag, chain, dag.select(is_saved, saved, on_stack), vt, 8)


def _write_fields(dag: DAG, chain: Node, va_list: Node, fields: dict[int, Node]) -> Node:
    return dag.join(
        [dag.store(chain, x, dag.offset(va_list, at), Mem(x.vt, x.vt.bytes)) for at, x in fields.items()]
    )
