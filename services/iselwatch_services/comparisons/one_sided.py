"""The functions that only one of two corpora has."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, case, func, select

from iselwatch_services.comparisons.models import Comparison, LoneFunction, OneSided, Pair
from iselwatch_services.comparisons.tallies import LISTED_FUNCTIONS
from iselwatch_services.comparisons.verdict import Change, Gap
from iselwatch_services.results.functions import names_in
from iselwatch_services.results.outcomes import stage_of
from iselwatch_services.store.database import AnyRow, AnySelect
from iselwatch_services.store.schema import counterparts, functions, results


def _of_either(name: str) -> ColumnElement[Any]:
    return func.coalesce(counterparts.c[name], counterparts.c[f"base_{name}"])


PATH, TARGET = _of_either("path"), _of_either("target")
_SIDE = case((counterparts.c.id.is_(None), "base"), else_="head")


def _select(comparison: Comparison) -> AnySelect:
    ordinal = _of_either("ordinal")
    joined = counterparts.join(
        results, (results.c.shard_id == _of_either("id")) & (results.c.ordinal == ordinal)
    )
    its_function = (functions.c.module_id == _of_either("module_id")) & (functions.c.ordinal == ordinal)
    return (
        select(counterparts.c.number, _SIDE.label("side"), PATH.label("path"), TARGET.label("target"))
        .add_columns(*functions.c["name", "demangled", "source", "odr"])
        .add_columns(*results.c["outcome", "late", "signature", "instructions", "bytes"])
        .select_from(joined.outerjoin(functions, its_function))
        .where(
            counterparts.c.comparison_id == comparison.id,
            counterparts.c.position == comparison.head.corpus.module_count,
        )
        .order_by(counterparts.c.number)
    )


def find_one_sided(
    conn: Connection,
    comparison: Comparison,
    conditions: Sequence[ColumnElement[bool]],
    after: int,
    limit: int,
) -> Sequence[AnyRow]:
    return conn.execute(
        _select(comparison).where(counterparts.c.number > after, *conditions).limit(limit)
    ).all()


def as_pair(comparison: Comparison, row: AnyRow) -> Pair:
    said = {
        "outcome": row.late or row.outcome,
        **{name: getattr(row, name) for name in ("signature", "instructions", "bytes")},
    }
    sides = {
        f"{side}_{name}": value if side == row.side else None
        for side in ("base", "head")
        for name, value in said.items()
    }
    return Pair(
        **names_in(row),
        target=comparison.target_name(row.target),
        change=Change.NOT_COMPARED,
        gap=Gap.ONE_SIDED,
        only_in=row.side,
        stage=stage_of(row.late) if row.signature else None,
        **sides,
    )


class Leftovers:
    """What a report says of them."""

    def __init__(self, conn: Connection, comparison: Comparison) -> None:
        self._comparison = comparison
        self._rows = conn.execute(_select(comparison)).all() if comparison.by_name else []
        self.by_target = Counter(row.target for row in self._rows)
        paired = select(*counterparts.c["path", "target", "base_path", "base_target"]).where(
            counterparts.c.comparison_id == comparison.id,
            counterparts.c.position < comparison.head.corpus.module_count,
        )
        self._head_target = {}  # of each unit that both sides have
        for path, target, base_path, base_target in conn.execute(paired.distinct()) if self._rows else ():
            self._head_target["head", path, target] = self._head_target["base", base_path, base_target] = (
                target
            )

    def of(self, side: str) -> OneSided:
        """Failures first, and then the largest."""
        rows = [row for row in self._rows if row.side == side]
        copies = Counter(map(_identity, rows))
        shown = sorted(
            _once(rows), key=lambda row: (row.signature is None, -(row.bytes or row.instructions or 0))
        )
        return OneSided(
            count=len(rows),
            failing=sum(row.signature is not None for row in rows),
            functions=[
                LoneFunction(
                    **names_in(row),
                    target=self._comparison.target_name(row.target),
                    modules=copies[_identity(row)],
                    outcome=row.late or row.outcome,
                    signature=row.signature,
                    bytes=row.bytes,
                )
                for row in shown[:LISTED_FUNCTIONS]
            ],
        )

    def moved(self, side: str, figure: str) -> Counter[str]:
        """By head's target, over the modules that both sides have: inlining moves code within one."""
        ours = [r for r in self._rows if r.side == side and (side, r.path, r.target) in self._head_target]
        sums: Counter[str] = Counter()
        for row in _once(ours):
            sums[self._head_target[side, row.path, row.target]] += getattr(row, figure) or 0
        return sums


def _identity(row: AnyRow) -> tuple[Any, ...]:
    return (
        (row.number,)
        if row.odr is None
        else (row.odr, row.target, row.signature, row.instructions, row.bytes)
    )


def _once(rows: Sequence[AnyRow]) -> list[AnyRow]:
    return list({_identity(row): row for row in reversed(rows)}.values())[::-1]
