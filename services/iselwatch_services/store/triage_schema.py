"""The tables of reductions, bisections and explanations."""

from typing import Any

from sqlalchemy import Boolean, Column, ForeignKey, Integer, LargeBinary, Table, Text

from iselwatch_services.store.schema import Id, Json, UtcTime, metadata


def _request_columns() -> list[Column[Any]]:
    return [
        Column("id", Id, primary_key=True),
        Column("key", Text, nullable=False, index=True),  # equal keys are equal questions
        Column("module", Text, nullable=False),  # a digest, because the answer may outlive the module
        Column("path", Text, nullable=False),
        Column("function", Text, nullable=False),
        Column("target", Text, nullable=False),
        Column("request", Json, nullable=False),
        Column("engines", Json, nullable=False),  # the one under study comes last
        Column("state", Text, index=True),  # null while its job speaks for it
        Column("job_id", ForeignKey("jobs.id", ondelete="SET NULL"), index=True),
        Column("error", Text),
        Column("created_at", UtcTime, nullable=False),
        Column("finished_at", UtcTime),
    ]


reductions = Table(
    "reductions",
    metadata,
    *_request_columns(),
    Column("automatic", Boolean, nullable=False),
    Column("signature", Text, index=True),
    Column("cause", Text),
    Column("ir_instructions", Integer),
    Column("best", LargeBinary),  # the smallest case so far
    sqlite_autoincrement=True,
)

bisections = Table(
    "bisections",
    metadata,
    *_request_columns(),
    Column("trials", Json, nullable=False),  # one for each engine
    sqlite_autoincrement=True,
)

explanations = Table(
    "explanations",
    metadata,
    *_request_columns(),
    Column("trace", LargeBinary),
    sqlite_autoincrement=True,
)

pattern_lists = Table(
    "pattern_lists",
    metadata,
    Column("engine_id", ForeignKey("engines.id", ondelete="CASCADE"), primary_key=True),
    Column("target", Text, primary_key=True),
    Column("patterns", LargeBinary, nullable=False),
)
