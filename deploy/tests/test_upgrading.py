"""No process of one version works on the schema of the next."""

import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import psycopg
import pytest

from iselwatch_migrations.history import REVISIONS
from iselwatch_services.errors import ConflictError, DatabaseSetupError
from iselwatch_services.store import upgrade as upgrading
from iselwatch_services.store.database import Database
from iselwatch_services.store.upgrade import open_database, stored_revision, upgrade
from iselwatch_testing.forked import ForkedIselwatch
from iselwatch_testing.old_stores import STORES, restore
from iselwatch_testing.programs import need
from iselwatch_testing.servers import wait_until

NEXT = "UPDATE alembic_version SET version_num = '9999'"


def test_no_transaction_begins_on_a_newer_schema(db_url):
    with closing(open_database(db_url)) as db:
        with db.write() as conn:
            conn.exec_driver_sql(NEXT)
        for transaction in (db.write, db.read):
            with pytest.raises(DatabaseSetupError, match="start the new version"), transaction():
                pass


def test_an_upgrade_waits_for_the_transactions_under_way(postgres, monkeypatch):
    url = postgres.new_database()
    waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 'alembic_version'::regclass"
    with closing(open_database(url)) as old, closing(Database(url)) as new, ThreadPoolExecutor(1) as thread:
        monkeypatch.setattr(upgrading, "REVISIONS", (*REVISIONS, "9999"))
        monkeypatch.setattr("iselwatch_migrations.runner.migrate", lambda conn: conn.exec_driver_sql(NEXT))
        with old.read() as conn:
            upgraded = thread.submit(upgrade, new)
            wait_until(lambda: upgraded.done() or conn.exec_driver_sql(waiting).scalar(), "the upgrade")
            assert stored_revision(conn) == REVISIONS[-1]
        upgraded.result()
        with new.read() as conn:
            assert stored_revision(conn) == "9999"


def test_the_server_and_its_workers_leave(tmp_path, postgres, broker):
    url, llc = postgres.new_database(), need("llc-22")
    iselwatch = ForkedIselwatch(db=url, broker=broker.url)
    commands = {
        tmp_path / "api": ["serve", "--port=0"],
        tmp_path / "worker": ["worker", "--engine", llc, "-j1"],
    }
    started = {log: iselwatch.in_background(log, *command) for log, command in commands.items()}
    try:
        wait_until(lambda: "listening" in (tmp_path / "api").read_text(), "the API")
        wait_until(lambda: "worker ready" in (tmp_path / "worker").read_text(), "the worker")
        with psycopg.connect(url) as conn:
            conn.execute(NEXT)
        for log, process in started.items():
            process.join(120)
            said = log.read_text()
            assert process.exitcode == 2, said
            assert said.endswith("start the new version\n") and "Traceback" not in said
    finally:
        for process in started.values():
            process.kill()


def test_postgresql_is_not_upgraded_under_the_first_release(postgres, monkeypatch):
    url = postgres.new_database()
    restore(STORES / "0.1.0/postgresql.xz", url)
    with closing(Database(url)) as db:
        with psycopg.connect(url, application_name="iselwatch"), monkeypatch.context() as patch:
            patch.setattr(upgrading, "_GRACE_SECONDS", 0)
            with pytest.raises(ConflictError, match=r"0\.1\.0 is still using .* \(from 127\.0\.0\.1\)"):
                upgrade(db)
        upgrade(db)


def test_sqlite_is_upgraded_after_a_killed_worker_but_not_under_a_live_one(sqlite_url, monkeypatch):
    def announce(*_):
        with closing(sqlite3.connect(sqlite_url.removeprefix("sqlite:///"))) as conn, conn:
            row = "REPLACE INTO workers (name, slots, started_at, alive_until) VALUES (?, ?, ?, ?)"
            conn.execute(row, ("old", 1, "2026-01-01 00:00:00", time.time() + 3600))

    restore(STORES / "0.1.0/sqlite.xz", sqlite_url)
    announce()
    monkeypatch.setattr(upgrading, "time", SimpleNamespace(sleep=announce))
    with pytest.raises(ConflictError, match=r"\(from old\)"):
        open_database(sqlite_url)
    monkeypatch.setattr(upgrading, "time", SimpleNamespace(sleep=lambda _: None))
    with closing(open_database(sqlite_url)) as db, db.read() as conn:
        assert stored_revision(conn) == REVISIONS[-1]
