"""`__memcpy_chk` and its like. With no size known for the object they check nothing, and are plain copies."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from iselwatch_engine.builder.rewrites.inserter import Inserter, Rule, number
from iselwatch_engine.ir import types as ty
from iselwatch_engine.ir.intrinsics import called_intrinsic
from iselwatch_engine.ir.module import Function
from iselwatch_engine.ir.values import ConstantInt, Instruction, Value

NAMES = {f"__{name}_chk": name for name in ("memcpy", "memmove", "memset")}


def rule(call: Instruction, callee: Function) -> Rule | None:
    assert call.call is not None
    is_builtin = callee.is_declaration and "nobuiltin" not in call.call.attributes
    is_usual = call.type is ty.PTR and len(call.operands) == 4 and call.operands[0].type is ty.PTR
    if is_builtin and is_usual and _is_unknown(call.operands[3]):
        return partial(_unchecked, NAMES[callee.name])
    return None


def _is_unknown(size: Value) -> bool:
    if isinstance(size, Instruction) and called_intrinsic(size) == "llvm.objectsize":
        return not number(size.operands[1])
    return isinstance(size, ConstantInt) and size.signed == -1


def _unchecked(name: str, at: Inserter, operands: Sequence[Value]) -> Value:
    destination, source, size, _ = operands
    source = at.resize(source, ty.I8) if name == "memset" else source
    at.call(name, ty.VOID, destination, source, size, at.constant(ty.I1, 0))
    return destination
