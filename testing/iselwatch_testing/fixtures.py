"""Fixtures for the tests of every part."""

import os
import shutil
from pathlib import Path

import pytest

from iselwatch_services.store.upgrade import open_database
from iselwatch_testing.forked import ForkedIselwatch
from iselwatch_testing.programs import need
from iselwatch_testing.servers import PgBouncer, Postgres, Redis, postgres_program


@pytest.fixture(scope="session", autouse=True)
def scripts_may_keep_logs(tmp_path_factory):
    """The scripts around llc write beside themselves."""
    os.environ["ISELWATCH_ALLOW_WRITE"] = str(tmp_path_factory.getbasetemp())


@pytest.fixture
def default_sandbox(monkeypatch):
    """What users get. Name it before `iselwatch`."""
    monkeypatch.delenv("ISELWATCH_ALLOW_WRITE")


@pytest.fixture(scope="session")
def postgres():
    need(postgres_program("initdb"))
    server = Postgres()
    yield server
    server.stop()


@pytest.fixture
def pgbouncer(postgres):
    server = PgBouncer(need(shutil.which("pgbouncer") or "/usr/sbin/pgbouncer"), postgres)
    yield server
    server.stop()


@pytest.fixture
def broker(tmp_path):
    need("redis-server")
    server = Redis(tmp_path)
    yield server
    server.stop()


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path}/store/iselwatch.db"


@pytest.fixture(params=["sqlite", "postgresql"])
def db_url(request, sqlite_url):
    """An empty database of each kind."""
    return sqlite_url if request.param == "sqlite" else request.getfixturevalue("postgres").new_database()


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    file = tmp_path_factory.mktemp("empty") / "iselwatch.db"
    open_database(f"sqlite:///{file}").close()
    return file


@pytest.fixture
def iselwatch(sqlite_url, empty_store):
    """Its store is a copy, since the migrations take longer than most commands."""
    file = Path(sqlite_url.removeprefix("sqlite:///"))
    file.parent.mkdir(exist_ok=True)
    shutil.copy(empty_store, file)
    return ForkedIselwatch(db=sqlite_url)
