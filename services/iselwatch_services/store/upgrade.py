"""Opening a database: setting up an empty one, and bringing an old one up to date."""

import atexit
import shutil
import tempfile
import time
from typing import Any

from sqlalchemy import Connection, column, event, inspect, select, table, text

from iselwatch_migrations.history import REVISIONS
from iselwatch_services.errors import ConflictError, InputError
from iselwatch_services.store.database import Database, Lock, clock, is_read_only, retry

_GRACE_SECONDS = 3  # longer than a live worker is silent, and than a stopped one's sessions linger
_SESSIONS_OF_FIRST_RELEASE = text("""
    SELECT coalesce(host(client_addr), 'a local or hidden address') FROM pg_stat_activity
    WHERE datname = current_database() AND application_name = 'iselwatch'
""")


def open_database(url: str) -> Database:
    db = Database(url)
    with db.read() as conn:
        revision = stored_revision(conn)
    if revision != REVISIONS[-1]:
        # A shared database changes only when its operator says so: older workers may still be using it.
        if revision in REVISIONS and db.engine.dialect.name != "sqlite":
            raise InputError(f"database {db} has an older schema; run `iselwatch db upgrade`")
        if is_read_only(db.url):
            return _upgraded_copy(db)
        upgrade(db)
    elif db.engine.dialect.name == "sqlite" and not is_read_only(db.url):
        _use_write_ahead_log(db)  # a restored backup has none
    db.revision = REVISIONS[-1]
    return db


def _upgraded_copy(db: Database) -> Database:
    """For reading an archived store. Writing to the copy fails, as it would to the store."""
    folder = tempfile.mkdtemp(prefix="iselwatch-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    with db.read() as conn:
        conn.exec_driver_sql("VACUUM INTO ?", (f"{folder}/copy.db",))
    copy = Database(f"sqlite:///{folder}/copy.db")
    upgrade(copy)
    copy.close()
    copy.url = db.url
    event.listen(copy.engine, "connect", lambda connection, _: connection.execute("PRAGMA query_only = ON"))
    return copy


def stored_revision(conn: Connection) -> str | None:
    if not inspect(conn).has_table("alembic_version"):
        return None
    revision: str | None = conn.scalar(text("SELECT version_num FROM alembic_version"))
    return revision


def upgrade(db: Database) -> None:
    from iselwatch_migrations.runner import migrate  # Alembic takes longer to import than most commands run

    with db.read() as conn:
        revision = stored_revision(conn)  # a path that cannot be opened fails here, at once
    if db.engine.dialect.name == "sqlite":
        _use_write_ahead_log(db)
    elif revision is None:
        _require_unicode(db)
    if revision == REVISIONS[0]:
        _require_first_release_stopped(db)
    with db.write(Lock.SCHEMA) as conn:
        revision = stored_revision(conn)
        if revision is not None and revision not in REVISIONS:
            raise InputError(f"database {db} was written by a newer iselwatch, or by another program")
        if revision in REVISIONS[:-1] and conn.dialect.name == "postgresql":
            # Every transaction reads this table first: those under way end, and later ones see the change.
            conn.exec_driver_sql("SET LOCAL lock_timeout = '30s'")
            conn.exec_driver_sql("LOCK TABLE alembic_version")
        migrate(conn)


def _use_write_ahead_log(db: Database) -> None:
    def switch() -> None:
        with db.read() as conn:
            conn.exec_driver_sql("PRAGMA journal_mode = WAL")

    retry(switch, 10)  # this pragma does not wait for other connections


def _require_unicode(db: Database) -> None:
    with db.read() as conn:
        encoding = conn.scalar(text("SHOW server_encoding"))
    if encoding not in ("UTF8", "SQL_ASCII"):
        raise InputError(
            f"database {db} is in {encoding}, which cannot hold every function's name; "
            "create it with `createdb --encoding UTF8 --template template0`"
        )


def _require_first_release_stopped(db: Database) -> None:
    """Its processes look at the schema only when they start, and would go on with the new one."""
    if before := _signs_of_life(db):
        time.sleep(_GRACE_SECONDS)
        after = _signs_of_life(db)
        # A killed worker's last announcement stays, so only a new one counts.
        if alive := after - before if db.engine.dialect.name == "sqlite" else after:
            where = ", ".join(sorted({sign[0] for sign in alive}))
            raise ConflictError(f"iselwatch 0.1.0 is still using database {db} (from {where}); stop it first")


def _signs_of_life(db: Database) -> set[tuple[Any, ...]]:
    with db.read() as conn:
        workers = table("workers", column("name"), column("alive_until"))
        announced = select(workers).where(workers.c.alive_until > clock(conn))
        found = conn.execute(announced if conn.dialect.name == "sqlite" else _SESSIONS_OF_FIRST_RELEASE)
        return set(map(tuple, found))
