"""Connections and transactions, with the same meaning on SQLite and PostgreSQL."""

import logging
import os
import re
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime
from enum import IntEnum
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

from sqlalchemy import (
    URL,
    ColumnElement,
    Connection,
    Double,
    Engine,
    Row,
    Select,
    create_engine,
    event,
    func,
    literal_column,
    make_url,
    select,
    text,
)
from sqlalchemy.exc import ArgumentError, DBAPIError, NoSuchModuleError
from tenacity import (
    Retrying,
    retry_if_exception_type,
    retry_if_not_exception_type,
    stop_before_delay,
    wait_exponential,
)

from iselwatch_migrations.history import REVISIONS
from iselwatch_services.errors import DatabaseSetupError, DiskFullError, InputError, UnavailableError

T = TypeVar("T")
AnyRow = Row[*tuple[Any, ...]]
AnySelect = Select[*tuple[Any, ...]]
log = logging.getLogger(__name__)
# The bare name is that of 0.1.0, whose sessions an upgrade has to tell from ours.
_APPLICATION = f"iselwatch {REVISIONS[-1]}"
# By their words, because a refused connection comes without an SQLSTATE.
_MISCONFIGURED = re.compile(
    r"unable to open database file|readonly database|permission denied|read-only transaction"
    r"|FATAL: .*(does not exist|authentication failed|pg_hba.conf)|no password supplied|no such database"
)
_FULL = re.compile(r"database or disk is full|No space left on device")
_NARROW_ENCODING = re.compile(r"has no equivalent in encoding|conversion between .* is not supported")
_END_STALLED = text("""
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user AND application_name = :name
      AND wait_event = 'ClientRead' AND state_change < now() - make_interval(secs => :seconds)
      AND (backend_xid IS NOT NULL OR pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory'))
""")
_CLOCKS = {
    "sqlite": literal_column("((julianday('now') - 2440587.5) * 86400.0)", Double[float]()),
    "postgresql": literal_column("extract(epoch FROM statement_timestamp())::float8", Double[float]()),
}


class Lock(IntEnum):
    """PostgreSQL advisory locks. On SQLite, a write transaction already excludes every other."""

    SCHEMA = 0x15E1_0001
    PLANNING = 0x15E1_0002  # whoever creates, links or cancels jobs, runs and corpora
    CONTENT = 0x15E1_0003  # shared by those who store listings and cases; pruning holds it alone


class Database:
    def __init__(self, url: str) -> None:
        self.url = _parse_url(url)
        self.engine = _sqlite(self.url) if self.url.get_backend_name() == "sqlite" else _postgresql(self.url)
        self.revision: str | None = None  # once set, every transaction requires this schema
        self.outdated = threading.Event()  # a transaction has found another
        self._connecting = threading.Lock()
        self._prepares = False

    def __str__(self) -> str:
        return self.url.set(query={}).render_as_string(hide_password=True)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self._outages(), self._connect() as conn:
            self._require_revision(conn)
            yield conn
            if self._prepares:
                conn.commit()  # after a rollback, psycopg drops what it has prepared

    @contextmanager
    def write(self, *locks: Lock) -> Iterator[Connection]:
        with self._outages(), self._connect() as conn, conn.begin():
            if conn.dialect.name == "sqlite":
                # A transaction that reads first and writes later would fail at once if another wrote between.
                conn.exec_driver_sql("BEGIN IMMEDIATE")
            self._require_revision(conn)
            if conn.dialect.name == "postgresql":
                for lock in locks:
                    conn.execute(select(func.pg_advisory_xact_lock(int(lock))))
            yield conn

    @contextmanager
    def forking(self) -> Iterator[bool]:
        """Whether a fork is safe within this context.

        A child that inherits an open SQLite connection believes that it holds the parent's locks.
        """
        if self.engine.dialect.name != "sqlite":
            yield True
            return
        with self._connecting:
            pool: Any = self.engine.pool
            if is_idle := not pool.checkedout():
                self.close()
            yield is_idle

    def prepare_statements(self) -> None:
        """For a process that repeats a few small ones. A report's query needs a plan for its own values."""
        if self.engine.dialect.name == "postgresql" and not self._prepares:
            self._prepares = True
            self.close()
            event.listen(self.engine, "connect", _prepare_unless_pooled)

    def after_fork(self) -> None:
        """Forget the parent's connections without closing them."""
        self.engine.dispose(close=False)
        self._connecting = threading.Lock()

    def close(self) -> None:
        self.engine.dispose()

    def require_current(self) -> None:
        if self.outdated.is_set():
            raise DatabaseSetupError(
                "the database's schema changed under this process; start the new version"
            )

    def _require_revision(self, conn: Connection) -> None:
        """On PostgreSQL, this read also holds an upgrade back until the transaction ends."""
        if self.revision:
            if conn.exec_driver_sql("SELECT version_num FROM alembic_version").scalar() != self.revision:
                self.outdated.set()
            self.require_current()

    def _connect(self) -> Connection:
        with self._connecting if self.engine.dialect.name == "sqlite" else nullcontext():
            return self.engine.connect()

    @contextmanager
    def _outages(self) -> Iterator[None]:
        driver: Any = self.engine.dialect.loaded_dbapi
        try:
            yield
        except (DBAPIError, driver.Error) as error:  # COPY raises the driver's own errors
            cause = error.orig if isinstance(error, DBAPIError) else error
            broken = isinstance(error, DBAPIError) and error.connection_invalidated
            reason = str(cause).strip().partition("\n")[0]
            if _FULL.search(reason):
                raise DiskFullError(
                    f"database {self}: {reason}; make room, and repeat the command"
                ) from error
            if _NARROW_ENCODING.search(reason):
                raise DatabaseSetupError(f"database {self}: {reason}; restore it into one in UTF8") from error
            if type(cause) is sqlite3.DatabaseError or _MISCONFIGURED.search(reason):
                raise DatabaseSetupError(f"database {self}: {reason}") from error
            if broken or isinstance(cause, driver.OperationalError):
                raise UnavailableError(f"database {self}: {reason}") from error
            raise


def retry(action: Callable[[], T], seconds: float) -> T:
    """Repeat a whole transaction through an outage of at most this many seconds."""
    return Retrying(
        retry=retry_if_exception_type(UnavailableError) & retry_if_not_exception_type(DiskFullError),
        stop=stop_before_delay(seconds),
        wait=wait_exponential(0.1, max=2),
        before_sleep=lambda state: log.warning(
            "%s; trying again", state.outcome and state.outcome.exception()
        ),
        reraise=True,
    )(action)


def end_stalled_transactions(db: Database, seconds: float) -> None:
    """End the sessions of frozen processes, whose locks would stop everyone else.

    PostgreSQL's own idle timeout misses a process that froze in the middle of a COPY.
    """
    if db.engine.dialect.name == "postgresql":
        with db.read() as conn:
            conn.execute(_END_STALLED, {"seconds": seconds, "name": _APPLICATION})


def share_lock(conn: Connection, lock: Lock) -> None:
    if conn.dialect.name == "postgresql":
        conn.execute(select(func.pg_advisory_xact_lock_shared(int(lock))))


def clock(conn: Connection) -> ColumnElement[float]:
    """Seconds by the database's clock, so that leases do not depend on the workers' clocks agreeing."""
    return _CLOCKS[conn.dialect.name]


def now() -> datetime:
    return datetime.now(UTC)


def _parse_url(given: str) -> URL:
    try:
        url = make_url(given)
    except (ArgumentError, ValueError):
        raise InputError(
            "ISELWATCH_DB is not a URL such as sqlite:///FILE or postgresql://HOST/NAME"
        ) from None
    if url.get_backend_name() == "sqlite":
        if not url.database or url.database == ":memory:":
            raise InputError("ISELWATCH_DB: several processes share the database, so SQLite needs a file")
        return url.set(database=os.path.expanduser(url.database))  # no shell expands it within a URL
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    raise InputError(f"ISELWATCH_DB: {url.get_backend_name()} is not supported; use sqlite or postgresql")


def _postgresql(url: URL) -> Engine:
    timeouts = {"connect_timeout": 5, "keepalives_idle": 15, "tcp_user_timeout": 30_000}
    unset = {name: value for name, value in timeouts.items() if name not in url.query}  # ours would win
    session = {
        "application_name": _APPLICATION,
        "client_encoding": "utf8",  # or a SQL_ASCII database answers in bytes
        "prepare_threshold": None,  # behind a pooler, the next transaction may get another session
    }
    return create_engine(
        url,
        pool_pre_ping=True,
        max_overflow=45,
        isolation_level="READ COMMITTED",  # whoever waited for a lock has to see what its holder wrote
        connect_args=session | unset,
    )


def _prepare_unless_pooled(connection: Any, _record: object) -> None:
    """A pooler makes up the number of the server's process."""
    if connection.execute("SELECT pg_backend_pid()").fetchone()[0] == connection.info.backend_pid:
        connection.prepare_threshold = 2
    connection.commit()


def is_read_only(url: URL) -> bool:
    file = Path(url.database or "")
    is_stored = url.get_backend_name() == "sqlite" and os.path.exists(file)
    return is_stored and not (os.access(file, os.W_OK) and os.access(file.parent, os.W_OK))


def _sqlite(url: URL) -> Engine:
    try:
        file = Path(url.database or "")
        file.parent.mkdir(parents=True, exist_ok=True)
        if is_read_only(url):
            # A reader makes the files of the write-ahead log too, unless it is told that nobody writes.
            mode = {"mode": "ro"} if Path(f"{file}-wal").exists() else {"immutable": "1"}
            url = url.set(database=f"file:{quote(str(file))}", query={"uri": "true", **mode})
        engine = create_engine(url, max_overflow=45, connect_args={"timeout": 120, "isolation_level": None})
    except (OSError, NoSuchModuleError) as error:
        raise InputError(f"ISELWATCH_DB: {error}") from None

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _record: object) -> None:
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA synchronous = NORMAL")
        connection.execute("PRAGMA wal_autocheckpoint = 10000")  # each one stalls a worker for two fsyncs

    return engine
