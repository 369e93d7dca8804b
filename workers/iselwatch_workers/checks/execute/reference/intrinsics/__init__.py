"""The general intrinsics whose result follows from their operands, by name without `llvm.` or types."""

from __future__ import annotations

from iselwatch_workers.checks.execute.reference.intrinsics import floating, integer, predicated, vector
from iselwatch_workers.checks.execute.reference.intrinsics.table import PURE, pure_operation

PURE.update(integer.TABLE | floating.TABLE | vector.TABLE)
PURE.update(predicated.variants())

__all__ = ["PURE", "pure_operation"]
