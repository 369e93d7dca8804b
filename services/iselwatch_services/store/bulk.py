"""Bulk insertion, in the fastest way that each database has."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, TypeVar

from sqlalchemy import Connection, Table
from sqlalchemy.dialects import postgresql, sqlite

T = TypeVar("T")
Rows = Sequence[tuple[Any, ...]]


def batches(items: Sequence[T], size: int = 5000) -> Iterator[list[T]]:
    """Cut a list so that a statement stays below either database's limit on parameters."""
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch


def copy_rows(conn: Connection, table: Table, rows: Rows) -> None:
    """Insert new rows, each with a plain value for every column of the table."""
    if not rows:
        return
    if conn.dialect.name == "sqlite":
        conn.exec_driver_sql(f"INSERT INTO {table.name} {_values(table)}", list(rows))
        return
    driver: Any = conn.connection.driver_connection
    with driver.cursor() as cursor, cursor.copy(f"COPY {table.name} {_names(table)} FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)


def copy_missing_rows(conn: Connection, table: Table, rows: Rows) -> None:
    """Like `copy_rows`, for a table keyed by content in its first column: rows that exist are left alone."""
    if not rows:
        return
    # In key order, so that two transactions cannot each wait for a row of the other.
    ordered = sorted({row[0]: row for row in rows}.values(), key=lambda row: row[0])
    if conn.dialect.name == "sqlite":
        conn.exec_driver_sql(f"INSERT INTO {table.name} {_values(table)} ON CONFLICT DO NOTHING", ordered)
        return
    arrays = ", ".join(f"%b::{column.type.compile(conn.dialect)}[]" for column in table.columns)
    conn.exec_driver_sql(
        f"INSERT INTO {table.name} {_names(table)} SELECT * FROM unnest({arrays}) ON CONFLICT DO NOTHING",
        tuple(list(column) for column in zip(*ordered, strict=True)),
    )


def insert_or_ignore(conn: Connection, table: Table) -> postgresql.Insert | sqlite.Insert:
    if conn.dialect.name == "sqlite":
        return sqlite.insert(table).on_conflict_do_nothing()
    return postgresql.insert(table).on_conflict_do_nothing()


def _names(table: Table) -> str:
    return "(" + ", ".join(f'"{column.name}"' for column in table.columns) + ")"


def _values(table: Table) -> str:
    return f"{_names(table)} VALUES ({', '.join('?' * len(table.columns))})"
