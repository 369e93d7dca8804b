"""Writing a function's IR with Python's operators. Comparisons are signed, and `>>` is logical."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass


def _binary(opcode: str, *, compares: bool = False) -> Callable[[Value, Value | float], Value]:
    def apply(left: Value, right: Value | float) -> Value:
        name = f"f{opcode}" if left.type == "double" and not opcode.startswith("f") else opcode
        return left.code.emit("i1" if compares else left.type, f"{name} {left}, {left.like(right).text}")

    return apply


@dataclass(frozen=True)
class Value:
    code: Code
    type: str
    text: str

    def __str__(self) -> str:
        return f"{self.type} {self.text}"

    @property
    def bits(self) -> int:
        return int(self.type[1:])

    def like(self, other: Value | float) -> Value:
        """A number as a constant of this type."""
        if isinstance(other, Value):
            return other
        return Value(self.code, self.type, f"{other:.17e}" if self.type == "double" else str(other))

    __add__, __sub__, __mul__, __truediv__ = map(_binary, ("add", "sub", "mul", "fdiv"))
    __and__, __or__, __xor__, __lshift__, __rshift__ = map(_binary, ("and", "or", "xor", "shl", "lshr"))
    __lt__, __gt__, __ge__ = (_binary(f"icmp {how}", compares=True) for how in ("slt", "sgt", "sge"))
    eq, ne, below = (_binary(f"icmp {how}", compares=True) for how in ("eq", "ne", "ult"))
    ashr, less, equals = (
        _binary("ashr"),
        _binary("fcmp olt", compares=True),
        _binary("fcmp oeq", compares=True),
    )

    def __neg__(self) -> Value:
        return self.like(0) - self

    def __invert__(self) -> Value:
        return self ^ -1

    def cast(self, opcode: str, type_: str) -> Value:
        return self if type_ == self.type else self.code.emit(type_, f"{opcode} {self} to {type_}")

    def resized(self, bits: int, *, signed: bool = False) -> Value:
        return self.cast("trunc" if bits < self.bits else "sext" if signed else "zext", f"i{bits}")

    def where(self, condition: Value, other: Value | float) -> Value:
        """`other` if the condition holds, else this."""
        return self.code.emit(self.type, f"select {condition}, {self.like(other)}, {self}")

    def at_least(self, other: Value | int) -> Value:
        return self.where(self < other, other)

    def at_most(self, other: Value | int) -> Value:
        return self.where(self > other, other)

    def leading_zeros(self) -> Value:
        return self.code.call(self.type, f"llvm.ctlz.{self.type}", self, Value(self.code, "i1", "0"))

    def plus(self, offset: Value) -> Value:
        return self.code.emit("ptr", f"getelementptr i8, {self}, {offset}")

    def load(self, type_: str) -> Value:
        return self.code.emit(type_, f"load {type_}, {self}, align 1")

    def store(self, value: Value) -> None:
        self.code.lines.append(f"store {value}, {self}, align 1")


class Code:
    def __init__(self, word: int) -> None:
        self.word = f"i{8 * word}"
        self.parameters: list[Value] = []
        self.lines = ["entry:"]
        self.declarations: set[str] = set()
        self._block = "entry"

    def parameter(self, type_: str) -> Value:
        self.parameters.append(Value(self, type_, f"%p{len(self.parameters)}"))
        return self.parameters[-1]

    def constant(self, type_: str, number: float) -> Value:
        return Value(self, type_, "").like(number)

    def emit(self, type_: str, instruction: str) -> Value:
        self.lines.append(f"%v{len(self.lines)} = {instruction}")
        return Value(self, type_, f"%v{len(self.lines) - 1}")

    def call(self, type_: str, intrinsic: str, *arguments: Value) -> Value:
        self.declarations.add(f"declare {type_} @{intrinsic}({', '.join(each.type for each in arguments)})")
        return self.emit(type_, f"call {type_} @{intrinsic}({', '.join(map(str, arguments))})")

    def pair(self, first: Value, second: Value) -> Value:
        type_ = f"{{{first.type}, {second.type}}}"
        half = self.emit(type_, f"insertvalue {type_} poison, {first}, 0")
        return self.emit(type_, f"insertvalue {half}, {second}, 1")

    def loop(
        self, start: Sequence[Value], goes_on: Callable[..., Value], step: Callable[..., Sequence[Value]]
    ) -> list[Value]:
        """`while goes_on(*values): values = step(*values)`"""
        name, before = f"loop{len(self.lines)}", self._block
        self.lines += [f"br label %{name}", f"{name}:"]
        first = len(self.lines)
        values = [self.emit(each.type, "") for each in start]
        self._block = name
        self.lines += [f"br {goes_on(*values)}, label %{name}.step, label %{name}.end", f"{name}.step:"]
        self._block = f"{name}.step"
        for index, (old, new) in enumerate(zip(start, step(*values), strict=True)):
            self.lines[first + index] += (
                f"phi {old.type} [{old.text}, %{before}], [{new.text}, %{self._block}]"
            )
        self.lines += [f"br label %{name}", f"{name}.end:"]
        self._block = f"{name}.end"
        return values


def divide(dividend: Value, divisor: Value) -> tuple[Value, Value]:
    """The unsigned quotient and remainder, a bit at a time."""

    def step(count: Value, quotient: Value, rest: Value) -> list[Value]:
        doubled = rest << 1 | quotient >> (dividend.bits - 1)
        fits = ~doubled.below(divisor) | (rest < 0)
        return [
            count - 1,
            quotient << 1 | fits.resized(dividend.bits),
            doubled.where(fits, doubled - divisor),
        ]

    start = [dividend.code.constant("i32", dividend.bits), dividend, dividend.like(0)]
    _, quotient, rest = dividend.code.loop(start, lambda count, *_: count > 0, step)
    return quotient, rest
