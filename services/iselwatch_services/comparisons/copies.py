"""Inline functions and template instances that several modules define. A linker keeps one of each."""

from collections.abc import Collection
from operator import attrgetter
from typing import Any

from sqlalchemy import Connection, exists, func, select

from iselwatch_services.store.database import AnyRow, AnySelect
from iselwatch_services.store.schema import functions

_OF_EACH_SIDE = (
    *("outcome", "late", "signature", "code", "detail", "finished"),
    *("instructions", "bytes", "frame_bytes", "spills"),
)
_ALIKE = (
    *("odr", "target", "other_selection", "other_code"),
    *(f"{side}_{name}" for side in ("base", "head") for name in _OF_EACH_SIDE),
)
_key = attrgetter(*_ALIKE)


class Copies:
    """Pairs are copies of each other if they have one name, one target and the same results."""

    def __init__(self, conn: Connection, pairs: AnySelect, only: Collection[int] | None = None) -> None:
        """`only` narrows it to some values of `functions.odr`."""
        self._groups: dict[Any, AnyRow] = {}
        wanted = functions.c.odr.is_not(None) if only is None else functions.c.odr.in_(only)
        if only != set() and conn.scalar(select(exists().where(wanted))):
            found = pairs.where(wanted).subquery()
            grouped = (
                select(
                    *found.c[_ALIKE], func.count().label("modules"), func.min(found.c.position).label("first")
                )
                .group_by(*found.c[_ALIKE])
                .having(func.count() > 1)
            )
            self._groups = {_key(row): row for row in conn.execute(grouped)}

    @property
    def groups(self) -> Collection[AnyRow]:
        """Each has the results of its pairs, and `modules`."""
        return self._groups.values()

    def modules(self, row: Any) -> int:
        group = self._group(row)
        return group.modules if group else 1

    def is_repeat(self, row: Any) -> bool:
        """Whether an earlier module has a copy."""
        group = self._group(row)
        return group is not None and group.first != row.position

    def _group(self, row: Any) -> AnyRow | None:
        return None if row.odr is None else self._groups.get(_key(row))
