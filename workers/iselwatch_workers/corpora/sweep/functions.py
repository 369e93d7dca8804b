"""Writing one function of the sweep."""

from collections.abc import Sequence
from typing import Self

from iselwatch_services.corpora.sweep_names import Subject
from iselwatch_workers.corpora.sweep.types import I1, I32, METADATA, VOID, Type, Value

OLDEST, NEWEST = 14, 22


class Function:
    """Its operands are arguments and its result is returned, so it needs no operation but its own."""

    def __init__(self, operation: str, type_: Type, form: str = "", since: int = OLDEST) -> None:
        column = type_.of(Type("", "ptr", 0)) if type_.is_pointer else type_
        self.subject = Subject(operation, column.name, form)
        self.type = type_
        self.since = since  # the first release of LLVM that reads it
        self.types = {type_}
        self.declarations: list[str] = []
        self.convention = self.attributes = self.text = ""
        self.is_variadic = False
        self.unwinding = "nounwind"
        self._parameters: list[Value] = []
        self._lines: list[str] = []

    def argument(self, type_: Type | None = None, attribute: str = "") -> Value:
        self.types.add(type_ or self.type)
        self._parameters.append(Value(type_ or self.type, f"%a{len(self._parameters)}", attribute))
        return self._parameters[-1]._replace(attribute="")

    def arguments(self, count: int) -> list[Value]:
        return [self.argument() for _ in range(count)]

    def emit(self, type_: Type, instruction: str) -> Value:
        self.types.add(type_)
        result = Value(type_, "" if type_ == VOID else f"%v{len(self._lines)}")
        self._lines.append(f"  {result.text} = {instruction}" if result.text else f"  {instruction}")
        return result

    def label(self, name: str) -> None:
        self._lines.append(f"{name}:")

    def binary(self, opcode: str, left: Value, right: Value | float) -> Value:
        right = right if isinstance(right, Value) else left.type.constant(right)
        is_comparison = opcode.startswith(("icmp", "fcmp"))
        return self.emit(left.type.of(I1) if is_comparison else left.type, f"{opcode} {left}, {right.text}")

    def cast(self, opcode: str, value: Value, to: Type) -> Value:
        return self.emit(to, f"{opcode} {value} to {to}")

    def select(self, condition: Value, chosen: Value, other: Value) -> Value:
        return self.emit(chosen.type, f"select {condition}, {chosen}, {other}")

    def shuffle(self, left: Value, right: Value, mask: Sequence[int | None]) -> Value:
        indices = I32.times(len(mask)).elements(mask)
        return self.emit(left.type.times(len(mask)), f"shufflevector {left}, {right}, {indices}")

    def splat(self, value: Value, to: Type) -> Value:
        first = self.emit(to, f"insertelement {to.poison}, {value}, i32 0")
        return self.emit(to, f"shufflevector {first}, {to.poison}, {to.of(I32).zero}")

    def call(
        self, callee: str, result: Type, *operands: Value, convention: str = "", tail: str = ""
    ) -> Value:
        returns = f"{convention} {result}".strip()
        listed = ", ".join(f"{each.type} {each.attribute}".strip() for each in operands)
        self.declarations.append(f"declare {returns} @{callee}({listed})")
        call = f"{tail} call {returns} @{callee}({', '.join(map(str, operands))}) {self.attributes}"
        return self.emit(result, call.strip())

    def intrinsic(
        self, name: str, *operands: Value, to: Type | None = None, on: Sequence[Type] = ()
    ) -> Value:
        """It returns `to` and is overloaded `on` some types; by default, both are the first operand's."""
        suffix = "".join(f".{each.name}" for each in on or [operands[0].type])
        return self.call(f"llvm.{name}{suffix}", to or operands[0].type, *operands)

    def strictly(
        self, name: str, *operands: Value, rounds: bool, to: Type | None = None, on: Sequence[Type] = ()
    ) -> Value:
        self.attributes = "strictfp"
        modes = [*["round.tonearest"] * rounds, "fpexcept.strict"]
        return self.intrinsic(f"experimental.constrained.{name}", *operands, *map(word, modes), to=to, on=on)

    def returning(self, result: Value | None = None, attribute: str = "") -> Self:
        type_ = result.type if result else VOID
        parameters = ", ".join([*map(str, self._parameters), *["..."] * self.is_variadic])
        header = ("define", self.convention, attribute, str(type_), f"@{self.subject.symbol}({parameters})")
        opening = " ".join(filter(None, (*header, self.attributes, self.unwinding, "{")))
        end = "  ret void" if type_ == VOID else f"  ret {result}"
        self.text = "\n".join([opening, *self._lines, end, "}\n"])
        return self


def word(text: str) -> Value:
    return Value(METADATA, f'!"{text}"')


def spelt(number: float) -> str:
    """For a function's name."""
    text = f"{number:g}" if isinstance(number, float) else str(number) if abs(number) < 4096 else hex(number)
    return text.replace("-", "minus_").replace(".", "p")
