"""A function while it is being prepared: where its values live, and what loosens its floating point."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from iselwatch_engine.ir import types as ty
from iselwatch_engine.ir import values as ir
from iselwatch_engine.ir.module import Body, Function
from iselwatch_workers.checks.execute.reference.aliasing import NO_CLAIM, Claim, claim_of
from iselwatch_workers.checks.execute.reference.floats import FAST_FLAGS, Mode
from iselwatch_workers.checks.execute.reference.machine import literal
from iselwatch_workers.checks.execute.reference.operations import Form
from iselwatch_workers.checks.execute.reference.shapes import Shapes
from iselwatch_workers.checks.execute.reference.source import Source
from iselwatch_workers.checks.execute.reference.values import Operation

Registers: TypeAlias = list[Any]
Step: TypeAlias = Callable[[Registers], None]

MACHINE, FRAME, RESULT = range(3)  # the first registers of every call

# As a function's attribute or as a flag of llc.
_LOOSENING = {
    "unsafe-fp-math": FAST_FLAGS,
    "no-nans-fp-math": {"nnan"},
    "no-infs-fp-math": {"ninf"},
    "no-signed-zeros-fp-math": {"nsz"},
    "approx-func-fp-math": {"afn"},
}


class Context:
    def __init__(
        self,
        source: Source,
        shapes: Shapes,
        function: Function,
        body: Body,
        triple: str,
        flags: Sequence[str],
    ) -> None:
        self.source, self.shapes, self.function, self.triple = source, shapes, function, triple
        self.registers: Registers = [None] * 3
        self.pending: list[Step] = []  # steps that must come before the instruction being prepared
        self._slots: dict[ir.Value, int] = {}
        self._literals: set[ir.Value] = set()
        self._attachments = source.attachments(function, list(body.blocks))
        self._claims: dict[tuple[str | None, ...], Claim | None] = {}
        self._has_invariants = any("invariant.load" in each for each in self._attachments.values())
        self.managed = {
            instruction.operands[-1]
            for block in body.blocks
            for instruction in block.instructions
            if instruction.call
            and getattr(instruction.call.callee, "name", "").startswith("llvm.lifetime.start")
        }
        self._contracts = any(
            not each.flags.isdisjoint(("contract", "fast"))
            for block in body.blocks
            for each in block.instructions
        )
        options = dict(flag.lstrip("-").removeprefix("enable-").partition("=")[::2] for flag in flags)
        options.update((name.strip('"'), str(value)) for name, value in function.attributes.items())
        loosened = (_LOOSENING[name] for name in _LOOSENING if options.get(name) in ("", "true", "1"))
        self._fast = frozenset(["contract"] * (options.get("fp-contract") == "fast")).union(*loosened)
        self._flushes = any(
            name.startswith("denormal") and value.replace("ieee", "").strip(",")
            for name, value in options.items()
        )

    def define(self, value: ir.Value) -> int:
        slot = self._slots.get(value)
        if slot is None:
            slot = self._slots[value] = len(self.registers)
            self.registers.append(None)
        return slot

    def slot(self, value: ir.Value) -> int:
        """The register of an operand. A constant that differs between runs is fetched where it is used."""
        slot = self.define(value)
        is_local = isinstance(value, ir.Argument) or (isinstance(value, ir.Instruction) and value.block)
        if is_local or value in self._literals:
            return slot
        self.registers[slot] = literal(value, self.shapes)
        if self.registers[slot] is None:

            def fetch(r: Registers) -> None:
                r[slot] = r[MACHINE].constant(value)

            self.pending.append(fetch)
        else:
            self._literals.add(value)
        return slot

    def attachments(self, instruction: ir.Instruction) -> Mapping[str, str]:
        return self._attachments.get(instruction, {})

    def claim(self, instruction: ir.Instruction) -> Claim | None:
        attached = self.attachments(instruction)
        key = tuple(map(attached.get, ("tbaa", "alias.scope", "noalias", "invariant.load")))
        if key not in self._claims:
            self._claims[key] = claim_of(attached, self.source) or (
                NO_CLAIM if self._has_invariants else None
            )
        return self._claims[key]

    def form(self, instruction: ir.Instruction) -> Form:
        flags = self._fast | (FAST_FLAGS if "fast" in instruction.flags else FAST_FLAGS & instruction.flags)
        if instruction.opcode == "select":  # with its comparison it may become a minimum or a maximum
            asked: frozenset[str] = getattr(instruction.operands[0], "flags", frozenset())
            flags |= FAST_FLAGS if "fast" in asked else FAST_FLAGS & asked
        if instruction.opcode == "fmul" and self._contracts:  # AArch64 asks only the sum
            flags |= {"contract"}
        if "fpmath" in self.attachments(instruction):
            flags |= {"afn"}
        # NEON on 32-bit Arm, and AltiVec, flush denormals whatever the function asks for.
        flushes = self._flushes or (
            self.triple.startswith(("arm", "thumb", "powerpc", "ppc"))
            and not self.triple.startswith("arm64")
            and any(
                isinstance(each.type, ty.VectorType) and each.type.element in (ty.FLOAT, ty.HALF, ty.BFLOAT)
                for each in (instruction, *instruction.operands)
            )
        )
        return Form.of(instruction, self.shapes, Mode(flags, flushes, self.triple.startswith("mips")))

    def step(self, operation: Operation, instruction: ir.Instruction, *leading: int) -> Step:
        """Apply an operation to the registers `leading` and the instruction's operands."""
        slots, to = [*leading, *map(self.slot, instruction.operands)], self.define(instruction)
        exact = getattr(operation, "exact", None)
        x, y, z, *_ = *slots, 0, 0, 0

        def unary(r: Registers) -> None:
            r[to] = operation(r[x])

        def unary_on_ints(r: Registers) -> None:
            a = r[x]
            r[to] = shortcut(a) if type(a) is int else operation(a)

        def binary(r: Registers) -> None:
            r[to] = operation(r[x], r[y])

        def binary_on_ints(r: Registers) -> None:
            a, b = r[x], r[y]
            r[to] = shortcut(a, b) if type(a) is int and type(b) is int else operation(a, b)

        def ternary(r: Registers) -> None:
            r[to] = operation(r[x], r[y], r[z])

        def general(r: Registers) -> None:
            r[to] = operation(*[r[slot] for slot in slots])

        shortcut: Operation = exact or operation
        steps = {1: unary_on_ints if exact else unary, 2: binary_on_ints if exact else binary, 3: ternary}
        return steps.get(len(slots), general)
