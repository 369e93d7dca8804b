"""Constrained floating point: the plain operation, held in its place among the side effects.

Its operands and its result are pinned, so it is neither folded, moved nor dropped. It then rounds as the
machine is set to, and raises exceptions where it stands.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

from iselwatch_engine.builder.rewrites.inserter import PIN, Inserter, Rule, word
from iselwatch_engine.ir import types as ty
from iselwatch_engine.ir.syntax import CASTS
from iselwatch_engine.ir.values import Value

_PREFIX = "llvm.experimental.constrained."
_INSTRUCTIONS = CASTS - {"trunc"} | {"fadd", "fsub", "fmul", "fdiv", "frem"}


def rule(name: str) -> Rule | None:
    return partial(_constrained, name.removeprefix(_PREFIX)) if name.startswith(_PREFIX) else None


def _pin(at: Inserter, value: Value) -> Value:
    return at.add(PIN, value.type, value)


def _constrained(name: str, at: Inserter, operands: Sequence[Value]) -> Value:
    values = [_pin(at, each) for each in operands if each.type is not ty.METADATA]
    if name in ("fcmp", "fcmps"):
        return _pin(at, _compare(at, word(operands[2]), values[0], values[1], name == "fcmps"))
    if name in ("minnum", "maxnum", "minimum", "maximum"):
        return _pin(at, _extreme(at, name, values[0], values[1]))
    return _pin(at, (at.add if name in _INSTRUCTIONS else at.call)(name, at.type, *values))


def _extreme(at: Inserter, name: str, a: Value, b: Value) -> Value:
    """The operation may be made of a comparison that signals a quiet NaN, so it is shown none."""
    is_unordered, zero = at.compare("uno", a, b), at.constant(a.type, 0)
    ordered = at.call(name, at.type, *(_pin(at, at.select(is_unordered, zero, each)) for each in (a, b)))
    choices = (b, a) if name.endswith("num") else (a, b)
    return at.select(is_unordered, at.select(at.compare("uno", a, a), *choices), ordered)


def _compare(at: Inserter, predicate: str, a: Value, b: Value, signals: bool) -> Value:
    """Machines differ in which comparisons signal a quiet NaN, so no such comparison is shown one."""
    is_unordered = at.compare("uno", a, b)
    zero = at.constant(a.type, 0)
    if signals:
        invalid = _pin(at, at.select(is_unordered, at.constant(a.type, math.inf), zero))
        _pin(at, at.binary("fsub", invalid, invalid))
    if predicate in ("oeq", "une", "ord", "uno"):
        return at.compare(predicate, a, b)
    a, b = (_pin(at, at.select(is_unordered, zero, each)) for each in (a, b))
    answer = at.compare(predicate, a, b)
    return at.select(is_unordered, at.constant(at.type, predicate.startswith("u")), answer)
