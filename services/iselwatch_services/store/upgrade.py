"""Opening a database: setting up an empty one, and bringing an old one up to date."""

import atexit
import shutil
import tempfile

from sqlalchemy import Connection, event, inspect, text

from iselwatch_migrations.history import REVISIONS
from iselwatch_services.errors import InputError
from iselwatch_services.store.database import Database, Lock, is_read_only, retry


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

    def use_write_ahead_log() -> None:
        with db.read() as conn:
            conn.exec_driver_sql("PRAGMA journal_mode = WAL")

    if db.engine.dialect.name == "sqlite":
        with db.read() as conn:
            stored_revision(conn)  # a path that cannot be opened fails here, at once
        retry(use_write_ahead_log, 10)  # this pragma does not wait for other connections
    with db.write(Lock.SCHEMA) as conn:
        revision = stored_revision(conn)
        if revision is not None and revision not in REVISIONS:
            raise InputError(f"database {db} was written by a newer iselwatch, or by another program")
        migrate(conn)
