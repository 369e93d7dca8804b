"""Which miscompiles are alike: those whose rarest operation, on the path that went wrong, is the same."""

import re
from collections.abc import Collection
from math import inf

from iselwatch_engine.ir import types as ty
from iselwatch_engine.ir.module import Body
from iselwatch_engine.ir.values import Instruction
from iselwatch_workers.checks.execute.callees import Prototype
from iselwatch_workers.checks.execute.cells import element_of
from iselwatch_workers.checks.execute.survey import callee_name
from iselwatch_workers.checks.execute.trials import Trial
from iselwatch_workers.ir.names import without_overloads

_RANKS = (
    r"llvm\.(aarch64|arm|x86|riscv|ppc|s390|mips|loongarch)\.",
    r"musttail|.*cc\w* call|atomicrmw|cmpxchg|va_arg",
    r"llvm\.(?!vector\.reduce|mem)",
    r"llvm\.vector|shufflevector",
    r"[us](div|rem)|f(add|sub|mul|div|rem|neg|cmp|pext|ptrunc|pto)|[us]itofp",
    r"(?!load|store|phi|call|ret|br).*(<|\bi(?!(1|8|16|32|64)\b)\d)",  # on vectors and odd integers
    r"llvm\.mem|switch|mul|shl|[al]shr",
    r"select|add|sub|and|or|xor|icmp|[sz]ext|trunc",
    r"store|load|call",
)
_COMMON = 6
"""From this rank on, an operation is in too many functions to tell one fault from another."""
_UNSETTLED = ("half", "bfloat", "fp128", "x86_fp80", "i128")
"""Types whose place in an ABI still moves, and which so come before others in the blame."""
_SILENT = re.compile(r"llvm\.(dbg|objectsize|is\.constant|lifetime|assume|expect|experimental\.noalias)")


def miscompiled(body: Body, blocks: Collection[str]) -> tuple[str, bool]:
    """A summary, and whether it is vague."""
    operations = [
        _operation(each) for block in body.blocks if block.name in blocks for each in block.instructions
    ]
    for rank, pattern in enumerate(_RANKS):
        if found := [each for each in operations if re.match(pattern, each) and not _SILENT.match(each)]:
            return f"wrong code for {min(found)}", rank >= _COMMON
    return "wrong code", True


def passed_otherwise(trial: Trial) -> tuple[str, bool]:
    prototypes = [trial.prototype, *(each.stand_in.prototype for each in trial.conducts.values())]
    oddities = [oddity for each in prototypes for oddity in _oddities(each)]
    oddities.sort(key=lambda each: next((n for n, name in enumerate(_UNSETTLED) if name in each), inf))
    return f"{oddities[0] if oddities else 'a value'} is passed otherwise than by base", not oddities


def _operation(instruction: Instruction) -> str:
    if (name := callee_name(instruction)).startswith("llvm."):
        return f"{without_overloads(name)} {_kind(instruction.type)}".removesuffix(" void")
    if call := instruction.call:
        convention = "" if call.convention in ("ccc", "fastcc") else call.convention
        return " ".join(filter(None, ("musttail" * (call.tail == "musttail"), convention, "call")))
    detail = instruction.predicate if instruction.opcode == "atomicrmw" else ""
    source = instruction.operands[0].type if instruction.operands else instruction.type
    is_cast = " to " in instruction.text and instruction.opcode != "invoke"
    subject = source if instruction.opcode in ("icmp", "fcmp", "store", "switch") else instruction.type
    types = f"{_kind(source)} to {_kind(subject)}" if is_cast else _kind(subject)
    return " ".join(filter(None, (instruction.opcode, detail, types)))


def _kind(type_: ty.Type) -> str:
    """The number of lanes seldom makes another fault."""
    return (
        f"<N x {element_of(type_)}>"
        if isinstance(type_, ty.VectorType)
        else "an aggregate"
        if isinstance(type_, ty.StructType | ty.ArrayType)
        else str(type_)
    )


def _oddities(prototype: Prototype) -> list[str]:
    plain = (ty.VOID, ty.PTR, ty.I32, ty.I64, ty.DOUBLE, ty.FLOAT, ty.I1, ty.I8, ty.I16)
    parcels = (*prototype.parameters[: prototype.fixed], prototype.result)
    found = [
        "byval" if "byval" in each.attributes else _kind(each.type)
        for each in parcels
        if each.type not in plain or "byval" in each.attributes
    ]
    return found + [f"an argument under {prototype.convention}"] * (prototype.convention != "ccc")
