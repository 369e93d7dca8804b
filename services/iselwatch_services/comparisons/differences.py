"""The index of a comparison: for each pair that differs, what it is filtered and sorted by."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete

from iselwatch_services.comparisons.groups import group_of
from iselwatch_services.comparisons.models import Comparison
from iselwatch_services.comparisons.pairs import change_of, counted_as
from iselwatch_services.comparisons.verdict import FAILING, Change
from iselwatch_services.results.outcomes import Stage, stage_of
from iselwatch_services.store.bulk import copy_rows
from iselwatch_services.store.schema import differences


class Difference(NamedTuple):
    """A row of `differences`."""

    position: int
    target: str
    ordinal: int
    change: Change
    stage: Stage | None
    group: str | None
    base_signature: str | None
    head_signature: str | None
    other_selection: bool
    other_code: bool
    bytes: int | None
    instructions: int | None
    modules: int = 1
    is_repeat: bool = False


def difference_of(row: Any, comparison: Comparison) -> Difference:
    """From a row of `Pairs.select`, with its opcodes."""
    change = change_of(row)
    return Difference(
        row.position,
        row.target,
        row.ordinal,
        counted_as(change),
        stage_of(row.head_late if row.head_signature else row.base_late) if change in FAILING else None,
        group_of(row, comparison.renames_on(row.target)).name if change == Change.CHANGED else None,
        row.base_signature,
        row.head_signature,
        bool(row.other_selection),
        bool(row.other_code),
        _growth(row.base_bytes, row.head_bytes),
        _growth(row.base_instructions, row.head_instructions),
    )


def store_differences(conn: Connection, comparison_id: int, found: Iterable[Difference]) -> None:
    conn.execute(delete(differences).where(differences.c.comparison_id == comparison_id))
    copy_rows(conn, differences, [(comparison_id, *each) for each in found])


def _growth(before: int | None, after: int | None) -> int | None:
    return None if before is None or after is None else after - before
