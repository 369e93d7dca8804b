"""What is known of a module once a worker has listed its functions."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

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
_DESCRIBE = update(functions).where(
    functions.c.module_id == bindparam("module"),
    functions.c.ordinal == bindparam("number"),
    functions.c.name == bindparam("symbol"),
)


@dataclass(frozen=True)
class FunctionOutline:
    name: str
    ir_instructions: int | None = None
    ir: bytes | None = None
    demangled: str | None = None
    source: str | None = None  # FILE:LINE
    is_odr: bool = False  # any number of modules may define it

    @property
    def description(self) -> dict[str, str | int | None]:
        odr = hashlib.sha256(self.name.encode()).digest()[:8] if self.is_odr else None
        number = None if odr is None else int.from_bytes(odr, signed=True)
        return {"demangled": self.demangled, "source": self.source, "odr": number}


class RunLine(NamedTuple):
    """One call of llc in a lit test."""

    line: int
    words: Sequence[str] = ()  # up to and including `llc`, what is expected of it; then its arguments
    obstacle: str | None = None  # why it cannot be used


@dataclass(frozen=True)
class ModuleOutline:
    functions: Sequence[FunctionOutline]
    parts: Sequence[tuple[int, int]]  # the first ordinal and the count of each shard
    triple: str = ""
    run_lines: Sequence[RunLine] = field(default=())
    is_pic: bool = False


def store_outline(conn: Connection, module_id: int, outline: ModuleOutline) -> None:
    """The first record of a module's functions and shards stands for good. An older one is only added to."""
    ours, numbered = update(modules).where(modules.c.id == module_id), list(enumerate(outline.functions))
    said = {"triple": outline.triple, "run_lines": list(outline.run_lines) or None, "is_pic": outline.is_pic}
    if not conn.execute(ours.where(modules.c.triple.is_(None)).values(said)).rowcount:
        return
    unlisted = ours.where(modules.c.function_count.is_(None))
    if conn.execute(unlisted.values(function_count=len(numbered), parts=list(outline.parts))).rowcount:
        rows = [(module_id, i, f.name, f.ir_instructions, *f.description.values()) for i, f in numbered]
        copy_rows(conn, functions, rows)
        copy_rows(conn, function_sources, [(module_id, i, blobs.pack(f.ir)) for i, f in numbered if f.ir])
    elif described := [
        {"module": module_id, "number": i, "symbol": f.name, **f.description}
        for i, f in numbered
        if any(f.description.values())
    ]:
        conn.execute(_DESCRIBE, described)


def load_outline(conn: Connection, module_id: int, first: int, count: int) -> dict[int, FunctionOutline]:
    """Some functions of a module by ordinal, without their text."""
    rows = conn.execute(_SOME_FUNCTIONS, {"module": module_id, "first": first, "last": first + count - 1})
    return {row.ordinal: FunctionOutline(row.name, row.ir_instructions) for row in rows}
