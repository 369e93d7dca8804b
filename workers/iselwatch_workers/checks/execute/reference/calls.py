"""Calls: of intrinsics, of the module's own functions, and of those that the caller answers."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from iselwatch_engine.ir import types as ty
from iselwatch_engine.ir.module import Function
from iselwatch_engine.ir.types import Type
from iselwatch_engine.ir.values import Attributes, CallSite, InlineAsm, Instruction
from iselwatch_workers.checks.execute.reference import accesses, library
from iselwatch_workers.checks.execute.reference.aliasing import Contract, effects, exclusive, tagged
from iselwatch_workers.checks.execute.reference.context import FRAME, MACHINE, Context, Registers, Step
from iselwatch_workers.checks.execute.reference.interface import Call, CannotTell, Trap, Undefined
from iselwatch_workers.checks.execute.reference.intrinsics import PURE, pure_operation
from iselwatch_workers.checks.execute.reference.machine import Frame, Machine
from iselwatch_workers.checks.execute.reference.memory import Bytes
from iselwatch_workers.checks.execute.reference.observations import MemoryView, Observable, taken
from iselwatch_workers.checks.execute.reference.operations import handed_on
from iselwatch_workers.checks.execute.reference.promises import as_attributes, checker
from iselwatch_workers.checks.execute.reference.shapes import Shapes
from iselwatch_workers.checks.execute.reference.source import name_of
from iselwatch_workers.checks.execute.reference.values import Operation, Pointer, Value, certain, plain

_TYPE_SUFFIXES = re.compile(r"(\.((nx)?v\d+)?(i\d+|b?f\d+|ppcf128|p\d+))*$")
_WITHOUT_EFFECT = (
    *("dbg.", "noalias.scope.decl", "donothing", "sideeffect", "prefetch", "var.annotation"),
    *("pseudoprobe", "fake.use", "codeview.annotation", "clear_cache"),
)


class Promises:
    """What the attributes of one function or call say about its arguments, its result and memory."""

    def __init__(
        self,
        shapes: Shapes,
        of: Function | CallSite,
        types: Sequence[Type],
        metadata: Attributes | None = None,
    ) -> None:
        parameters = of.parameter_attributes if isinstance(of, Function) else of.argument_attributes
        checks = (checker(each, type_, shapes) for each, type_ in zip(parameters, types, strict=True))
        self._checks = [(index, check) for index, check in enumerate(checks) if check]
        results = (
            checker(each, of.function_type.result, shapes) for each in (of.result_attributes, metadata or {})
        )
        self._result_checks = [check for check in results if check]
        self._contract = Contract(of.attributes, parameters, types)
        self._returned = [index for index, each in enumerate(parameters) if "returned" in each]
        self._noreturn, self._noalias = "noreturn" in of.attributes, "noalias" in of.result_attributes
        self.byval = {
            index: (type_, int(str(each.get("align", shapes.layout.abi_align(type_)))))
            for index, each in enumerate(parameters)
            if isinstance(type_ := each.get("byval"), Type)
        }
        if any("inalloca" in each or "preallocated" in each or "swifterror" in each for each in parameters):
            raise CannotTell("inalloca, preallocated or swifterror")
        made = (self._checks, self._result_checks, self._returned, self._noreturn, self._noalias, self.byval)
        self.are_none = self._contract.is_empty and not any(made)

    def around(self, machine: Machine, arguments: list[Value], body: Operation) -> Value:
        """Call `body` with the arguments, and hold it to the promises."""
        for index, check in self._checks:
            arguments[index] = check(machine, arguments[index])
        if self._contract.is_empty:
            result = body(arguments)
        else:
            watchers = self._contract.begin(machine, arguments)
            machine.watchers += watchers
            result = body(arguments)
            machine.watchers = [each for each in machine.watchers if each not in watchers]
        if self._noreturn:
            raise Undefined("a return from a noreturn function")
        for index in self._returned:
            if result is not arguments[index] and not _same(result, arguments[index]):
                raise Undefined("a result that is not the `returned` argument")
        for check in self._result_checks:
            result = check(machine, result)
        if self._noalias and type(result := tagged(machine, result, tag := object())) is Pointer:
            machine.watchers.append(exclusive(tag))
        return result


def _same(a: Value, b: Value) -> bool:
    if type(a) is Pointer and type(b) is Pointer and a.allocation is b.allocation:
        return a.offset == b.offset
    return bool(plain(a) == plain(b))


def copy_of(machine: Machine, pointer: Value, type_: Type, align: int) -> Bytes:
    size = machine.shapes.stride(type_)
    store, at = machine.access(pointer, size, align, False)
    return store.slice(at, size)


def call(context: Context, instruction: Instruction) -> Step:
    site = instruction.call
    assert site
    if isinstance(site.callee, InlineAsm):
        if site.callee.template.strip() or instruction.type is not ty.VOID or instruction.opcode == "callbr":
            raise CannotTell("inline assembly")
        return accesses.nothing  # a barrier to the compiler alone
    if isinstance(site.callee, Function) and site.callee.name.startswith("llvm."):
        return _intrinsic(context, instruction, site, site.callee)
    if site.bundles:
        raise CannotTell("an operand bundle")
    return _Call(context, instruction, site).step


def _site_promises(context: Context, instruction: Instruction, site: CallSite) -> Promises:
    metadata = as_attributes(context.attachments(instruction), context.source)
    return Promises(context.shapes, site, [each.type for each in instruction.operands], metadata)


class _Call:
    def __init__(self, context: Context, instruction: Instruction, site: CallSite) -> None:
        self.shapes, self.instruction, self.site = context.shapes, instruction, site
        self.types = [each.type for each in instruction.operands]
        self.promises = _site_promises(context, instruction, site)
        self.callee, self.to = context.slot(site.callee), context.define(instruction)
        self.slots = [context.slot(each) for each in instruction.operands]
        self.form = context.form(instruction)
        self.handed_on = handed_on(self.form)
        self._declared: dict[Function, tuple[Promises, Operation | None]] = {}

    def step(self, r: Registers) -> None:
        machine, frame = r[MACHINE], r[FRAME]
        result = self.promises.around(
            machine,
            [r[slot] for slot in self.slots],
            lambda given: self._go(machine, frame, r[self.callee], given),
        )
        r[self.to] = self.handed_on(result) if self.handed_on else result

    def _go(self, machine: Machine, frame: Frame, pointer: Value, arguments: list[Value]) -> Value:
        site = self.site
        if type(pointer) is Pointer and not pointer.offset and pointer.allocation.name:
            symbol, address = machine.source.symbols[pointer.allocation.name], pointer.allocation.address
        elif address := certain(pointer, "a call of"):
            symbol = machine.placement.functions.get(address, site.callee)  # type: ignore[arg-type]
        else:
            raise Undefined("a call of null")
        function = symbol if isinstance(symbol, Function) else None
        name = name_of(function) if function else machine.placement.names.get(address or 0, "")
        if site.tail in ("tail", "musttail") and frame.allocas:
            self._keep_out(frame, arguments)
        if function and function.convention != site.convention:
            raise Undefined("a call under the wrong convention")
        if function and not function.is_declaration and name not in machine.world.external:
            if function.function_type is not site.function_type:
                raise CannotTell("a call through another type than the function's")
            fixed = len(function.function_type.parameters)
            variadic = list(zip(self.types[fixed:], arguments[fixed:], strict=True))
            return machine.routine(function)(machine, arguments[:fixed], variadic)
        if function is None or function.function_type is not site.function_type:
            return self._ask(machine, name, address, None, arguments)
        if function not in self._declared:
            promises = Promises(self.shapes, function, function.function_type.parameters)
            self._declared[function] = promises, library.routine(name, self.form)
        promises, known = self._declared[function]
        if known and name not in machine.world.external:
            return promises.around(machine, arguments, lambda given: known(machine, *given))
        return promises.around(
            machine, arguments, lambda given: self._ask(machine, name, address, function, given)
        )

    def _keep_out(self, frame: Frame, arguments: list[Value]) -> None:
        for index, each in enumerate(arguments):
            if (
                type(each) is Pointer
                and each.allocation in frame.allocas
                and index not in self.promises.byval
            ):
                raise CannotTell("a tail call that is given the caller's stack")

    def _ask(
        self,
        machine: Machine,
        name: str,
        address: int | None,
        function: Function | None,
        arguments: list[Value],
    ) -> Value:
        shapes, instruction, answer = self.shapes, self.instruction, machine.world.answer
        if answer is None:
            raise CannotTell("a call that nothing answers")
        given = [Observable(shapes, *pair) for pair in zip(self.types, arguments, strict=True)]
        for index, (type_, align) in self.promises.byval.items():
            copied = copy_of(machine, arguments[index], type_, align)
            given[index] = Observable(shapes, type_, shapes.codec(type_)[0](copied, 0))
        stated = (self.site.attributes, *([function.attributes] if function else ()))
        optional = any("memory" in each and "w" not in "".join(effects(each).values()) for each in stated)
        indirect = not isinstance(self.site.callee, Function)
        made = Call(name, address, given, instruction.type, optional, indirect, instruction.text.strip())
        machine.calls.append(made)
        result = answer(made, MemoryView(machine, shapes))
        if instruction.type is ty.VOID:
            return None
        if result is None:
            raise CannotTell("a call that nothing answers")
        return taken(shapes, instruction.type, result)


def _trap(*operands: Value) -> None:
    raise Trap("a trap")


def _assume(condition: Value) -> None:
    if not certain(condition, "an assumption of"):
        raise Undefined("an assumption that is false")


def _assumption(context: Context, instruction: Instruction, site: CallSite) -> Step:
    """Bundles state attributes of their first operand."""
    steps = [context.step(_assume, instruction)]
    for tag, operands in site.bundles:
        if tag in ("ignore", "cold"):
            continue
        numbers = [getattr(each, "value", None) for each in operands[1:]]
        if (
            tag not in ("nonnull", "noundef", "align", "dereferenceable")
            or None in numbers
            or any(numbers[1:])
        ):
            raise CannotTell(f"an assumption of {tag}")
        check = checker({tag: (numbers or [""])[0] or "0", "noundef": ""}, operands[0].type, context.shapes)
        assert check
        steps.append(_checking(check, context.slot(operands[0])))

    def assume(r: Registers) -> None:
        for step in steps:
            step(r)

    return assume


def _checking(check: Operation, slot: int) -> Step:
    return lambda r: check(r[MACHINE], r[slot])


def _intrinsic(context: Context, instruction: Instruction, site: CallSite, callee: Function) -> Step:
    name = _TYPE_SUFFIXES.sub("", callee.name).removeprefix("llvm.").removeprefix("experimental.")
    if name.startswith(_WITHOUT_EFFECT):
        return accesses.nothing
    if name in ("trap", "ubsantrap"):
        if '"trap-func-name"' in site.attributes:
            raise CannotTell("a trap that is a call")
        return _trap
    if name == "assume":
        return _assumption(context, instruction, site)
    leading: tuple[int, ...] = ()
    if name in accesses.INTRINSICS:
        operation, leading = accesses.INTRINSICS[name](context, instruction, name), (MACHINE, FRAME)
        if name.startswith("masked."):  # their `align` is that of the access, and is checked there
            return context.step(operation, instruction, *leading)
    elif name in PURE:
        operation = pure_operation(replace(context.form(instruction), name=name))
    else:
        raise CannotTell(f"the intrinsic llvm.{name}")
    attached = as_attributes(context.attachments(instruction), context.source)
    if not (site.result_attributes or attached or any(site.argument_attributes)):
        return context.step(operation, instruction, *leading)
    promises = _site_promises(context, instruction, site)

    def promised(machine: Machine, frame: Frame, *operands: Value) -> Value:
        before = (machine, frame)[: len(leading)]
        return promises.around(machine, list(operands), lambda given: operation(*before, *given))

    return context.step(promised, instruction, MACHINE, FRAME)
