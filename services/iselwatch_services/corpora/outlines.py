"""What is known of a module once a worker has listed its functions."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, select, update

from iselwatch_services.store import blobs
from iselwatch_services.store.bulk import copy_rows
from iselwatch_services.store.schema import function_sources, functions, modules

_SOME_FUNCTIONS = (
    select(*functions.c["ordinal", "name", "ir_instructions"])
    .where(
        functions.c.module_id == bindparam("module"),
        functions.c.ordinal.between(bindparam("first"), bindparam("last")),
    )
    .order_by(functions.c.ordinal)
)


@dataclass(frozen=True)
class FunctionOutline:
    name: str
    ir_instructions: int | None = None
    ir: bytes | None = None


def store_outline(
    conn: Connection, module_id: int, outline: Sequence[FunctionOutline], parts: Sequence[tuple[int, int]]
) -> None:
    """Record a module's functions and shard boundaries. The first record stands for good."""
    unlisted = update(modules).where(modules.c.id == module_id, modules.c.function_count.is_(None))
    if not conn.execute(unlisted.values(function_count=len(outline), parts=list(parts))).rowcount:
        return
    numbered = list(enumerate(outline))
    copy_rows(conn, functions, [(module_id, i, f.name, f.ir_instructions) for i, f in numbered])
    copy_rows(conn, function_sources, [(module_id, i, blobs.pack(f.ir)) for i, f in numbered if f.ir])


def load_outline(conn: Connection, module_id: int, first: int, count: int) -> dict[int, FunctionOutline]:
    """Some functions of a module by ordinal, without their text."""
    rows = conn.execute(_SOME_FUNCTIONS, {"module": module_id, "first": first, "last": first + count - 1})
    return {row.ordinal: FunctionOutline(row.name, row.ir_instructions) for row in rows}
