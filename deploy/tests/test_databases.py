"""PostgreSQL as others set it up."""

from contextlib import closing

import psycopg
import pytest
from sqlalchemy import text

from iselwatch_services.store.upgrade import open_database
from iselwatch_testing.engines import plain_functions
from iselwatch_testing.forked import ForkedIselwatch
from iselwatch_testing.old_stores import STORES, restore
from iselwatch_testing.programs import need


def test_repeated_statements_survive_a_change_of_session(postgres, pgbouncer):
    with closing(open_database(pgbouncer.before(postgres.new_database()))) as db:
        db.prepare_statements()
        with db.read(), db.read(), db.read():  # so that the pooler has three
            pass
        db.close()  # and we have one, or the two pools would turn in step
        sessions = set()
        for _ in range(20):
            with db.write() as conn:
                sessions.add(conn.scalar(text("SELECT pg_backend_pid()")))
    assert len(sessions) > 1


def test_without_a_pooler_a_workers_statements_stay_prepared(postgres):
    with closing(open_database(postgres.new_database())) as db:
        db.prepare_statements()
        for _ in range(4):
            with db.read() as conn:
                prepared = conn.scalars(text("SELECT statement FROM pg_prepared_statements")).all()
    assert "SELECT version_num FROM alembic_version" in prepared


def test_any_name_is_kept_in_sql_ascii(postgres, tmp_path, monkeypatch):
    monkeypatch.setenv("PGCLIENTENCODING", "LATIN1")
    iselwatch = ForkedIselwatch(db=postgres.new_database("SQL_ASCII"))
    (tmp_path / "模块.ll").write_text(plain_functions(['"größe_関数"']))
    iselwatch("run", tmp_path / "模块.ll", "--engine", need("llc-22"), "--target=x86_64", "-j1")
    assert [(row["module"], row["function"]) for row in iselwatch.results(1)] == [("模块.ll", "größe_関数")]


def test_a_narrow_encoding_is_refused_unless_it_holds_a_store(postgres):
    url = postgres.new_database("LATIN1")
    iselwatch = ForkedIselwatch(db=url)
    assert "is in LATIN1" in iselwatch.error("runs")
    restore(STORES / "0.1.0/postgresql.xz", url)
    iselwatch("db", "upgrade")
    assert len(iselwatch.json("runs")) == 3
    assert "restore it into one in UTF8" in iselwatch.error("token", "create", "関数")


@pytest.mark.parametrize("level", ["repeatable read", "serializable"])
def test_a_transaction_sees_what_was_committed_while_it_waited(postgres, level):
    url = postgres.new_database()
    with psycopg.connect(url, autocommit=True) as other:
        other.execute(f"ALTER DATABASE {other.info.dbname} SET default_transaction_isolation = '{level}'")
        other.execute("CREATE TABLE marks (mark int)")
        with closing(open_database(url)) as db, db.write() as conn:
            other.execute("INSERT INTO marks VALUES (1)")
            assert conn.scalar(text("SELECT mark FROM marks")) == 1
