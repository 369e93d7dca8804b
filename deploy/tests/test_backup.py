"""The commands of docs/deployment.md back a store up and restore it."""

import os
import re
import subprocess
from contextlib import closing
from pathlib import Path

from iselwatch_services.access.tokens import TokenRequest, create_token
from iselwatch_services.store.database import Database
from iselwatch_services.store.schema import metadata
from iselwatch_services.store.upgrade import open_database, upgrade
from iselwatch_testing.forked import ForkedIselwatch
from iselwatch_testing.old_stores import STORES, restore
from iselwatch_testing.programs import need

MANUAL = (Path(__file__).resolve().parents[2] / "docs/deployment.md").read_text()


def as_documented(program, url, folder):
    need(program)
    (command,) = re.findall(rf"^    ({program} .*iselwatch\.backup.*)", MANUAL, re.MULTILINE)
    env = {**os.environ, "ISELWATCH_DB": url, "STORE": url.removeprefix("sqlite:///")}
    subprocess.run(command, shell=True, check=True, cwd=folder, env=env)


def content(db):
    with db.read() as conn:
        return {
            name: sorted(map(repr, map(tuple, conn.execute(it.select()))))
            for name, it in metadata.tables.items()
        }


def add_token(db, name):
    with db.write() as conn:
        create_token(conn, TokenRequest(name=name))


def test_a_store_in_use_is_restored_whole_and_takes_new_rows(db_url, tmp_path, request):
    kind = db_url.partition(":")[0]
    restore(STORES / "0.1.0" / f"{kind}.xz", db_url)
    with closing(Database(db_url)) as db:
        upgrade(db)
        add_token(db, "not yet checkpointed")
        before = content(db)
        as_documented("sqlite3" if kind == "sqlite" else "pg_dump", db_url, tmp_path)
        add_token(db, "after the backup")
        logs = {file: file.read_bytes() for file in tmp_path.glob("store/*-wal")}
    for file, log in logs.items():  # as a crash leaves it
        file.write_bytes(log)

    url = db_url if kind == "sqlite" else request.getfixturevalue("postgres").new_database()
    as_documented("cp" if kind == "sqlite" else "pg_restore", url, tmp_path)
    with closing(open_database(url)) as db:
        assert before["results"] and content(db) == before
        with db.read() as conn:
            reading = conn.execute(metadata.tables["results"].select())
            add_token(db, "while another reads")
            assert len(reading.all()) == len(before["results"])
    report = ForkedIselwatch(db=url).json("compare", "--base-run=1", "--head-run=2", status=1)
    assert report["counts"]["new_failure"] > 0
