"""The names of intrinsics."""

from __future__ import annotations

import re
from functools import lru_cache

from iselwatch_engine.ir.module import Function
from iselwatch_engine.ir.values import Instruction

# fmt: off
#: Intrinsics that only inform the optimizer.
HINTS = frozenset({
    "llvm.assume", "llvm.lifetime.start", "llvm.lifetime.end", "llvm.experimental.noalias.scope.decl",
    "llvm.donothing", "llvm.sideeffect", "llvm.invariant.end", "llvm.var.annotation", "llvm.prefetch",
    "llvm.dbg.declare", "llvm.dbg.value", "llvm.dbg.label", "llvm.dbg.assign", "llvm.pseudoprobe",
    "llvm.va_end", "llvm.fake.use", "llvm.codeview.annotation",
})
# fmt: on
_TYPE_SUFFIXES = re.compile(r"(\.([ifp]\d+|bf16|ppcf128|(nx)?v\d+[a-z]\w*|a\d+[a-z]\w*|sl?_.*))+$")


@lru_cache(maxsize=4096)
def intrinsic_name(name: str) -> str:
    """`name` without the types that it is overloaded on."""
    return _TYPE_SUFFIXES.sub("", name)


def called_intrinsic(instruction: Instruction) -> str:
    """The name of the intrinsic that `instruction` calls, or "" if it calls none."""
    callee = instruction.call.callee if instruction.call else None
    return intrinsic_name(callee.name) if type(callee) is Function and callee.name.startswith("llvm.") else ""
