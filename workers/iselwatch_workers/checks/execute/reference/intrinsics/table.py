"""The table through which one intrinsic can be built on another."""

from __future__ import annotations

from collections.abc import Callable

from iselwatch_workers.checks.execute.reference.operations import Form, operation_of
from iselwatch_workers.checks.execute.reference.values import Operation

PURE: dict[str, Callable[[Form], Operation]] = {}


def pure_operation(form: Form) -> Operation:
    """Of an intrinsic or an instruction."""
    return PURE.get(form.name, operation_of)(form)
