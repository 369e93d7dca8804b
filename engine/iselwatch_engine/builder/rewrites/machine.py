"""Intrinsics that stand for a few particular instructions. The target gives each as inline assembly."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from iselwatch_engine.builder.rewrites.inserter import Inserter, Rule, element_of, word
from iselwatch_engine.ir import types as ty
from iselwatch_engine.ir.intrinsics import called_intrinsic
from iselwatch_engine.ir.values import InlineAsm, Value
from iselwatch_engine.target import Target

_REGISTER_BITS = 128


def rule(name: str, target: Target) -> Rule | None:
    if target.constraints is None:
        return None
    if name in ("llvm.read_register", "llvm.read_volatile_register", "llvm.write_register"):
        return _named_register
    found = target.constraints.intrinsics.get(name.removeprefix("llvm."))
    return partial(_assemble, *found) if found else None


def _assemble(template: str, constraints: str, at: Inserter, operands: Sequence[Value]) -> Value | None:
    """Outputs beyond the results are scratch, and inputs beyond the operands are zero."""
    if isinstance(at.type, ty.VectorType) and at.types[at.type].bits > _REGISTER_BITS:
        return _by_halves(at, operands)
    codes = constraints.split(",")
    results = [] if at.type is ty.VOID else list(getattr(at.type, "elements", [at.type]))
    scratch = [at.type if "x" in each else ty.I64 for each in codes if each.startswith("=")][len(results) :]
    inputs = sum(each[:1] not in "=~" for each in codes)
    values = [*operands, *[at.constant(ty.I64, 0)] * (inputs - len(operands))]
    asm = InlineAsm(ty.PTR, template.replace(";", "\n"), constraints, frozenset({"sideeffect"}))
    outputs = at.members(at.call(asm, ty.struct_type((*results, *scratch), False), *values))[: len(results)]
    return at.aggregate(outputs) if isinstance(at.type, ty.StructType) else next(iter(outputs), None)


def _by_halves(at: Inserter, operands: Sequence[Value]) -> Value:
    """A wider vector is in two registers. The instruction must treat each half alone."""

    def halved(type_: ty.Type) -> ty.Type:
        return ty.vector_type(at.types[type_].lanes // 2, element_of(type_), False)

    def half(vector: Value, which: int) -> Value:
        start = at.constant(ty.I64, which * at.types[vector.type].lanes // 2)
        return at.call("vector.extract", halved(vector.type), vector, start)

    name = called_intrinsic(at.original).removeprefix("llvm.")
    results = [at.call(name, halved(at.type), *(half(each, which) for each in operands)) for which in (0, 1)]
    return at.add("shufflevector", at.type, *results, indices=range(at.types[at.type].lanes))


def _named_register(at: Inserter, operands: Sequence[Value]) -> Value | None:
    name = "{" + word(operands[0]) + "}"
    return _assemble("", name if operands[1:] else f"={name}", at, operands[1:])
