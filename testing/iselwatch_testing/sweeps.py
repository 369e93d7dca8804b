"""A few functions of the sweep."""

import re

from iselwatch_workers.corpora.sweep import control, conversions, integers, memory
from iselwatch_workers.corpora.sweep.corpus import module_text

_FAMILIES = (
    *(integers.arithmetic, integers.constant_operands, integers.comparisons, integers.intrinsics),
    *(conversions.resizing, memory.accesses, control.choices, control.branches),
)


def small_sweep(path, names):
    """One module with the functions whose names match."""
    functions = [f for family in _FAMILIES for f in family() if re.fullmatch(names, f.subject.symbol)]
    path.write_text(module_text(functions, 22))
    return path
