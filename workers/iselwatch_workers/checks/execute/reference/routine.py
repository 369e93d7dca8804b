"""A function, prepared once: each instruction becomes a closure over a list of registers."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence

from iselwatch_engine.ir import values as ir
from iselwatch_engine.ir.module import Body
from iselwatch_workers.checks.execute.reference import accesses, calls
from iselwatch_workers.checks.execute.reference.addressing import element_pointer
from iselwatch_workers.checks.execute.reference.context import (
    FRAME,
    MACHINE,
    RESULT,
    Context,
    Registers,
    Step,
)
from iselwatch_workers.checks.execute.reference.interface import CannotTell, Ended, OutOfSteps, Undefined
from iselwatch_workers.checks.execute.reference.machine import Frame, Machine, Variadic
from iselwatch_workers.checks.execute.reference.operations import handed_on, operation_of
from iselwatch_workers.checks.execute.reference.values import Pointer, Value, certain

_DEEPEST_CALLS = 64

_PREPARERS: dict[str, Callable[[Context, ir.Instruction], Step]] = {
    "load": accesses.load,
    "store": accesses.store,
    "alloca": accesses.alloca,
    "atomicrmw": accesses.atomicrmw,
    "cmpxchg": accesses.cmpxchg,
    "va_arg": accesses.va_arg,
    "fence": lambda context, instruction: accesses.nothing,
    "call": calls.call,
    "invoke": calls.call,
    "callbr": calls.call,
    "getelementptr": lambda context, each: context.step(element_pointer(each, context.shapes), each, MACHINE),
}


class Stretch:
    """A block, or an edge with the moves of its phis. `leave` gives the next one, or None at a return."""

    __slots__ = ("cost", "leave", "name", "registers", "steps", "texts")
    leave: Callable[[Registers], Stretch | None]

    def __init__(self, name: str, cost: int) -> None:
        self.name, self.cost = name, cost
        self.registers = sys.maxsize if cost else 0  # how many it needs; an edge is prepared with its origin
        self.steps: list[Step] = []
        self.texts: dict[object, str] = {}


def _failing(error: Ended) -> Callable[[Registers], None]:
    def fail(r: Registers) -> None:
        raise type(error)(*error.args)

    return fail


class Routine:
    def __init__(self, context: Context, body: Body) -> None:
        self._context, self._function = context, context.function
        self._promises = calls.Promises(
            context.shapes, context.function, context.function.function_type.parameters
        )
        self._parameters = [context.define(argument) for argument in body.arguments]
        self._stretches = {block: Stretch(block.name, len(block.instructions)) for block in body.blocks}
        self._entry = self._stretches[body.blocks[0]]
        self._unprepared = {stretch: block for block, stretch in self._stretches.items()}

    def __call__(self, machine: Machine, arguments: list[Value], variadic: Variadic) -> Value:
        if machine.depth >= _DEEPEST_CALLS:
            raise CannotTell("calls nested too deep")
        frame = Frame(variadic)
        machine.depth += 1
        if self._promises.are_none:
            result = self._run(machine, frame, arguments)
        else:
            result = self._run_as_promised(machine, frame, arguments)
        machine.depth -= 1
        for allocation in frame.allocas:
            allocation.alive = False
        return result

    def _run_as_promised(self, machine: Machine, frame: Frame, arguments: list[Value]) -> Value:
        byval = self._promises.byval
        copies = {index: calls.copy_of(machine, arguments[index], *byval[index]) for index in byval}

        def enter(given: list[Value]) -> Value:
            for index, copied in copies.items():
                given[index] = machine.allocate(len(copied.data), byval[index][1])
                given[index].allocation.store = copied
                frame.allocas.append(given[index].allocation)
            return self._run(machine, frame, given)

        return self._promises.around(machine, arguments, enter)

    def _run(self, machine: Machine, frame: Frame, arguments: Sequence[Value]) -> Value:
        r = self._context.registers.copy()
        r[MACHINE], r[FRAME] = machine, frame
        for slot, value in zip(self._parameters, arguments, strict=True):
            r[slot] = value
        ran = machine.blocks.setdefault(self._function, set()).add
        stretch: Stretch | None = self._entry
        step: object = None
        try:
            while stretch:
                machine.steps -= stretch.cost
                if machine.steps < 0:
                    raise OutOfSteps("more steps than the budget")
                if stretch.registers > len(r):
                    self._make_ready(stretch, r)
                ran(stretch.name)
                for step in stretch.steps:
                    step(r)
                step = None
                stretch = stretch.leave(r)
        except Ended:
            if stretch and not machine.where:
                machine.where = stretch.texts.get(step, "").strip()
            raise
        return r[RESULT]

    def _make_ready(self, stretch: Stretch, r: Registers) -> None:
        """A block is prepared when it is first reached, and its registers are added to the call's."""
        registers = self._context.registers
        if stretch in self._unprepared:
            stretch.steps = []
            self._prepare(self._unprepared[stretch], stretch)
            del self._unprepared[stretch]
            stretch.registers = len(registers)
        r += registers[len(r) :]

    def _add(self, stretch: Stretch, text: str, prepare: Callable[[], Step]) -> None:
        """What cannot be prepared fails only if it is reached."""
        pending = self._context.pending = []
        try:
            step = prepare()
            pending.append(step)
        except CannotTell as error:
            pending = [_failing(error)]
        for step in pending:
            if step is not accesses.nothing:
                stretch.steps.append(step)
                stretch.texts[step] = text

    def _prepare(self, block: ir.Block, stretch: Stretch) -> None:
        context, last = self._context, block.instructions[-1]

        def prepare(instruction: ir.Instruction) -> Step:
            if instruction.opcode in _PREPARERS:
                return _PREPARERS[instruction.opcode](context, instruction)
            return context.step(operation_of(context.form(instruction)), instruction)

        def prepare_exit() -> Step:
            stretch.leave = self._exit(last, edges)
            return accesses.nothing

        for instruction in block.instructions:
            if instruction.opcode != "phi" and (instruction is not last or instruction.call):
                self._add(stretch, instruction.text, lambda: prepare(instruction))  # noqa: B023
        edges = {target: self._edge(block, target) for target in set(last.targets)}
        self._add(stretch, last.text, prepare_exit)
        stretch.texts[None] = last.text

    def _edge(self, origin: ir.Block, target: ir.Block) -> Stretch:
        context, destination = self._context, self._stretches[target]
        if target.instructions[0].opcode != "phi":
            return destination
        phis = [each for each in target.instructions if each.opcode == "phi"]

        def prepare() -> Step:
            sources = [context.slot(phi.operands[phi.targets.index(origin)]) for phi in phis]
            slots = [context.define(phi) for phi in phis]
            flagged = [(context.define(phi), handed_on(context.form(phi))) for phi in phis if phi.flags]

            def move(r: Registers) -> None:
                for slot, value in zip(slots, [r[source] for source in sources], strict=True):
                    r[slot] = value
                for slot, check in flagged:
                    r[slot] = check(r[slot]) if check else r[slot]

            return move

        edge = Stretch(target.name, 0)
        self._add(edge, phis[0].text, prepare)
        edge.leave = lambda r: destination
        return edge

    def _exit(
        self, last: ir.Instruction, edges: dict[ir.Block, Stretch]
    ) -> Callable[[Registers], Stretch | None]:
        opcode, targets = last.opcode, [edges[target] for target in last.targets]
        if opcode == "unreachable":
            return _failing(Undefined("unreachable"))
        if opcode in ("invoke", "callbr") or (opcode == "br" and not last.operands):
            only = targets[0]
            return lambda r: only
        slot = self._context.slot(last.operands[0]) if last.operands else RESULT
        if opcode == "ret":
            return lambda r: r.__setitem__(RESULT, r[slot])
        if opcode == "br":
            yes, no = targets
            return lambda r: (
                yes if (r[slot] if type(r[slot]) is int else certain(r[slot], "a branch on")) else no
            )
        if opcode == "switch":
            values = (each.value for each in last.operands[1:] if isinstance(each, ir.ConstantInt))
            cases = dict(zip(values, targets[1:], strict=True))
            return lambda r: cases.get(certain(r[slot], "a branch on"), targets[0])
        if opcode != "indirectbr":
            raise CannotTell(f"the instruction {opcode}")

        def jump(r: Registers) -> Stretch:
            address = r[slot]
            for target in targets if type(address) is Pointer and not address.offset else ():
                label = r[MACHINE].labels.get((self._function.reference, target.name))
                if label and label.allocation is address.allocation:
                    return target
            raise CannotTell("an indirect branch to what is not the address of a block")

        return jump
