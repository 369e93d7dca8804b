"""The sweep as modules."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path

from iselwatch_services.errors import InputError
from iselwatch_workers.corpora.folders import CorpusFolder
from iselwatch_workers.corpora.sweep import calls, control, conversions, floats, integers, memory, vectors
from iselwatch_workers.corpora.sweep.functions import NEWEST, OLDEST, Function
from iselwatch_workers.corpora.sweep.types import QUICK

FAMILIES: dict[str, Callable[[], Iterable[Function]]] = {
    "integers/arithmetic": integers.arithmetic,
    "integers/constant-operands": integers.constant_operands,
    "integers/constants": integers.constants,
    "integers/comparisons": integers.comparisons,
    "integers/intrinsics": integers.intrinsics,
    "integers/overflow": integers.overflow,
    "integers/fixed-point": integers.fixed_point,
    "integers/idioms": integers.idioms,
    "floats/arithmetic": floats.arithmetic,
    "floats/special-operands": floats.special_operands,
    "floats/elementary": floats.elementary,
    "floats/comparisons": floats.comparisons,
    "floats/constrained": floats.constrained,
    "conversions/resizing": conversions.resizing,
    "conversions/to-floats": conversions.to_floats,
    "conversions/to-integers": conversions.to_integers,
    "conversions/constrained": conversions.constrained,
    "conversions/reinterpreting": conversions.reinterpreting,
    "memory/accesses": memory.accesses,
    "memory/combined": memory.combined,
    "memory/masked": memory.masked,
    "memory/blocks": memory.blocks,
    "memory/addresses": memory.addresses,
    "memory/intrinsics": memory.intrinsics,
    "memory/atomics": memory.atomics,
    "vectors/lanes": vectors.lanes,
    "vectors/shuffles": vectors.shuffles,
    "vectors/intrinsics": vectors.intrinsics,
    "vectors/reductions": vectors.reductions,
    "vectors/predicated": vectors.predicated,
    "vectors/predicated-accesses": vectors.predicated_accesses,
    "control/choices": control.choices,
    "control/branches": control.branches,
    "control/leaving": control.leaving,
    "control/machine": control.machine,
    "calls/passing": calls.passing,
    "calls/calling": calls.calling,
    "calls/through-memory": calls.through_memory,
    "calls/variadic": calls.variadic,
}

MODULE_FUNCTIONS = 96
"""Each failure has its module cut again, and each module costs some processes."""

_POINTER = re.compile(r"(?:<[^<>*]*>|\[[^\[\]*]*\]|\w+)\*+")
_FUNCTION_POINTER = re.compile(r"(?:<[^<>]*>|\w+\*?) \((?:<[^<>]*>|\w+\*?)\)\*")
_MANGLED_POINTER = re.compile(r"(\.(?:(?:nx)?v\d+)?p0)\w+")
_FIRST_WITH_OPAQUE_POINTERS = 15


def write_sweep(folder: Path, release: int = NEWEST, *, quick: bool = False) -> dict[str, int]:
    """Returns the number of functions in each module."""
    with CorpusFolder(folder) as corpus:
        found = {path: (text, count) for path, text, count in modules(release, quick=quick)}
        staged = {path: (corpus.stage(text.encode()), {"functions": n}) for path, (text, n) in found.items()}
        corpus.commit(staged, command="sweep", llvm=min(release, NEWEST), quick=quick)
    return {path: count for path, (_, count) in found.items()}


def modules(release: int = NEWEST, *, quick: bool = False) -> Iterator[tuple[str, str, int]]:
    """Each one's path, text and number of functions. A function has one path for all releases."""
    if release < OLDEST:
        raise InputError(f"the sweep is for LLVM {OLDEST} and later, not {release}")
    groups: defaultdict[str, list[Function]] = defaultdict(list)
    for family in FAMILIES:
        for each in _functions(family):
            if each.since <= release and (not quick or _is_quick(each)):
                # Apart, so that a release which cannot read them loses nothing else.
                newer = f"-llvm{each.since}" * (each.since > OLDEST)
                groups[f"{family.partition('/')[0] if quick else family}/{_kind(each)}{newer}"].append(each)
    for name, group in groups.items():
        count = -(-len(group) // MODULE_FUNCTIONS)
        for index in range(count):
            part = group[len(group) * index // count : len(group) * (index + 1) // count]
            yield f"{name}{f'-{index + 1}' * (count > 1)}.ll", module_text(part, release), len(part)


@cache
def _functions(family: str) -> list[Function]:
    return list(FAMILIES[family]())


def _is_quick(function: Function) -> bool:
    """Most operations on a few types, and a form or two of those that constants change most."""
    operation, _, form = function.subject
    is_usual = form in ("", "by_7", "tenth") and not operation.startswith(("constrained.", "vp."))
    return is_usual and function.type in QUICK and _kind(function) != "extended"


def _kind(function: Function) -> str:
    """Those that most targets lack stay together, so that the other modules pass in one process."""
    if any(each.scalable for each in function.types) or function.subject.operation == "vscale":
        return "scalable"
    if any(each.short in ("f80", "ppcf128") for each in function.types):
        return "extended"
    return "vector" if function.type.lanes else "scalar"


def module_text(functions: list[Function], release: int) -> str:
    def spelt(text: str) -> str:
        if release < _FIRST_WITH_OPAQUE_POINTERS or "*" not in text:
            return text
        return _MANGLED_POINTER.sub(r"\1", _POINTER.sub("ptr", _FUNCTION_POINTER.sub("ptr", text)))

    # An intrinsic is declared once, whatever attributes its callers give to its operands.
    declared = {
        re.findall(r"@[\w.]+", line)[0]: re.sub(r" align \d+", "", line) if "@llvm." in line else line
        for function in functions
        for line in map(spelt, function.declarations)
    }
    return "\n".join([*(spelt(function.text) for function in functions), *declared.values(), ""])
