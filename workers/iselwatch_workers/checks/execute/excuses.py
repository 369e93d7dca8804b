"""Why the reference, the emulator or our own part of the program may be wrong where a build seems to be."""

import re
from collections.abc import Sequence

from iselwatch_engine.ir import types as ty
from iselwatch_engine.ir.layout import DataLayout
from iselwatch_engine.ir.module import Function, GlobalVariable
from iselwatch_engine.ir.values import Instruction
from iselwatch_services.checks.execute.findings import Side
from iselwatch_workers.checks.execute.builds import Builds
from iselwatch_workers.checks.execute.library.routines import APPROXIMATE
from iselwatch_workers.checks.execute.machines import Machine, Misrun
from iselwatch_workers.checks.execute.plans import Record
from iselwatch_workers.checks.execute.runtime import STACK_SIZE, Status
from iselwatch_workers.checks.execute.survey import callee_name, instructions
from iselwatch_workers.checks.execute.tools import Executable
from iselwatch_workers.checks.execute.trials import Trial

_MATHEMATICS = re.compile(r"@(llvm\.)?(a?(sin|cos|tan)|exp|log|pow|cbrt)")


def excuse(builds: Builds, trial: Trial, side: Side, executable: Executable, record: Record) -> str:
    """Empty if there is none."""
    survey = builds.survey
    functions = [each for each in trial.reach if isinstance(each, Function) and not each.is_declaration]
    steps = [step for each in functions for step in instructions(survey.body(each))]
    ours, theirs = survey.layout, builds.layout(side)
    if any(_placing(each, ours) != _placing(each, theirs) for each in _stored_types(trial, steps)):
        return f"{side} has another data layout than the reference"
    machine = builds.tools.machine
    is_foreign = machine.order == "big" and machine.long_double != "ppc_fp128"
    if is_foreign and any("ppc_fp128" in survey.text(each) for each in functions):
        return "the order of a ppc_fp128's halves in memory is open on this target"
    lists = [
        step.operands[0] for step in steps if callee_name(step).startswith(("llvm.va_start", "llvm.va_copy"))
    ]
    if any(survey.referent(each, {}).size < machine.va_list_size for each in lists):
        return "its va_list is too small for the target"
    is_mathematical = any(_MATHEMATICS.search(survey.text(each)) for each in functions)
    if is_mathematical and any(map(APPROXIMATE.fullmatch, executable.elf.symbols)):
        return "it depends on a routine that is only approximate"
    flags, routines = machine.without_abi
    if builds.has_flag(flags) and any(
        re.fullmatch(routines, each) for each in builds.functions[side].elf.undefined
    ):
        return "it calls a routine for half whose ABI the platform leaves open"
    for misrun in machine.misruns:
        is_used = any(_holds(executable, each.name, misrun, machine) for each in functions)
        if is_used and builds.tools.emulator_release < misrun.right_from:
            return f"it has {misrun.name}, which qemu gets wrong"
    frame = sum(
        ours.alloc_size(step.element_type) * getattr(step.operands[0], "value", STACK_SIZE)
        for step in steps
        if step.opcode == "alloca"
    )
    return "it may have run out of stack" * (frame >= STACK_SIZE // 128 and record.status == Status.FAULTED)


def _holds(executable: Executable, function: str, misrun: Misrun, machine: Machine) -> bool:
    (address, size), order = executable.elf.symbols.get(function, (0, 0)), machine.order
    if machine.has_descriptors:
        address = int.from_bytes(executable.elf.initial(address, machine.word), order)
    code = executable.elf.initial(address, size)
    words = (int.from_bytes(code[at : at + 4], order) for at in range(0, len(code) - 3, 2))
    return any(word & misrun.mask == misrun.encoding for word in words)


def _stored_types(trial: Trial, steps: Sequence[Instruction]) -> set[ty.Type]:
    types = {each.value_type for each in trial.reach if isinstance(each, GlobalVariable)}
    types |= {step.element_type for step in steps}
    types |= {step.type for step in steps if step.opcode == "load"}
    types |= {step.operands[0].type for step in steps if step.opcode == "store"}
    prototypes = [trial.prototype, *(each.stand_in.prototype for each in trial.conducts.values())]
    copied = (parcel.attributes.get("byval") for each in prototypes for parcel in each.parameters)
    return types | {each for each in copied if isinstance(each, ty.Type)}


def _placing(type_: ty.Type, layout: DataLayout) -> list[int]:
    return [
        layout.alloc_size(type_),
        *(layout.field_offsets(type_) if isinstance(type_, ty.StructType) else ()),
    ]
