"""The constraints of inline assembly: reading them, and choosing how each operand is passed."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from iselwatch_engine.dag import isd
from iselwatch_engine.dag.graph import DAG
from iselwatch_engine.dag.node import Node
from iselwatch_engine.dag.types import VT, i1
from iselwatch_engine.errors import EngineError, Unsupported
from iselwatch_engine.mir.description import Register
from iselwatch_engine.mir.function import VirtualRegister
from iselwatch_engine.target.assembly import Constraints

_CODE = re.compile(r"\{[^}]*\}|\d+|\^..|@2..|@3...|[^=~!*&%|]")
_MEMORIES = frozenset("moVXg")
_SYMBOLS = frozenset({isd.GLOBAL_ADDRESS, isd.GLOBAL_TLS_ADDRESS, isd.BLOCK_ADDRESS})


@dataclass
class Constraint:
    prefix: str  # "=" for an output, "~" for a clobber, "!" for a label, and "" for an input
    codes: list[str]
    is_indirect: bool
    is_early: bool
    registers: list[Register | VirtualRegister] = field(default_factory=list)
    part: VT = i1  # the type of each of `registers`

    @property
    def tied_to(self) -> int | None:
        return int(self.codes[0]) if self.codes[0].isdigit() else None


def parse_constraints(text: str) -> list[Constraint]:
    """Of alternatives, which `|` separates, the first is taken."""
    constraints = []
    for each in filter(None, text.split(",")):
        first = each.partition("|")[0]
        marks = first.partition("{")[0]
        codes = [re.sub(r"^(\^|@\d)", "", code) for code in _CODE.findall(first)] or ["X"]
        constraints.append(Constraint(each[0] * (each[0] in "=~!"), codes, "*" in marks, "&" in marks))
    return constraints


class Chooser:
    """Places the operands of one statement."""

    def __init__(self, dag: DAG, rules: Constraints, constraints: list[Constraint]) -> None:
        self.dag = dag
        self.rules = rules
        self.taken = {register for each in constraints for register in self.fixed(each)}
        #: llc's verifier takes no register that is both read and written early.
        self.read = {register for each in constraints if not each.prefix for register in self.fixed(each)}

    def fixed(self, constraint: Constraint) -> list[tuple[Register, VT] | None]:
        """The whole of each register that it names."""
        return [self.rules.register(name, None) for code in constraint.codes for name in self._fixed(code)]

    def _fixed(self, code: str) -> list[str]:
        if code.startswith("{"):
            return [code[1:-1].lower()]
        choices = self.rules.choices.get(code, ())
        return list(choices if len(choices) == 1 else self.rules.pairs.get(code, ()))

    def immediate(self, constraint: Constraint, value: Node) -> Node | None:
        dag, codes = self.dag, constraint.codes
        if value.op in (isd.CONSTANT, isd.CONSTANT_FP) and value.vt.bits <= 64:
            number = value.attr if value.vt is i1 else value.signed
            tests = [self.rules.immediates[code] for code in codes if code in self.rules.immediates]
            is_any = value.op == isd.CONSTANT and not {"i", "n", "X"}.isdisjoint(codes)
            if is_any or any(fits(number, value.attr) for fits in tests):
                return dag.target_constant(number, dag.pointer)
            return None
        offset = 0
        if value.op == isd.ADD and value.ops[1].op == isd.CONSTANT:
            value, offset = value.ops[0], value.ops[1].signed
        if value.op in _SYMBOLS and not {"i", "s", "X", *self.rules.symbols}.isdisjoint(codes):
            symbol = value.attr._replace(offset=value.attr.offset + offset)
            return dag.node(isd.TARGET_FORM[value.op], value.vt, attr=symbol)
        return None

    def allows_memory(self, constraint: Constraint) -> bool:
        return not (_MEMORIES | self.rules.memories).isdisjoint(constraint.codes)

    def allocate(self, constraint: Constraint, vt: VT) -> bool:
        """Give `constraint` registers for a `vt`, if one of its codes allows any."""
        rules, target = self.rules, self.dag.target
        for code in constraint.codes:
            code = "r" if code in ("X", "g", "p") else code
            if code in rules.classes and (found := rules.register_class(code, vt)):
                kind, constraint.part = target.description.register_classes[found[0]], found[1]
                count = -(-vt.bits // found[1].bits)
                constraint.registers = [self.dag.function.new_register(kind) for _ in range(count)]
                return True
            free = [x for x in rules.choices.get(code, ()) if rules.register(x, None) not in self.taken]
            names = self._fixed(code) or free[:1]
            if code in rules.pairs and vt.bits <= self.dag.pointer.bits:
                names = names[:1]
            each = self.dag.pointer if len(names) > 1 else vt
            if places := [place for name in names if (place := rules.register(name, each))]:
                self.taken.update(rules.register(name, None) for name in names)
                constraint.registers, constraint.part = [register for register, _ in places], places[0][1]
                return True
        return False

    def failure(self, constraint: Constraint) -> EngineError:
        rules, codes = self.rules, "".join(constraint.codes)
        if all(
            code in "ins" or code in rules.immediates or code in rules.symbols for code in constraint.codes
        ):
            return EngineError(f"invalid operand for inline asm constraint '{codes}'")
        known = {*rules.classes, *rules.choices, *rules.pairs, "X"}
        if any(code.startswith("{") or code in known for code in constraint.codes):
            what = "output register" if constraint.prefix else "input reg"
            return EngineError(f"couldn't allocate {what} for constraint '{codes}'")
        return Unsupported(f"the inline asm constraint '{codes}'")
