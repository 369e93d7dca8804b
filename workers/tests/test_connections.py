"""What we rely on in SQLite, Celery and redis-py when they connect."""

import os
import ssl
from pathlib import Path

import pytest
import redis

from iselwatch_services.settings import Settings
from iselwatch_services.store.upgrade import open_database
from iselwatch_workers.runtime.broker import create_celery
from iselwatch_workers.runtime.pool import LocalPool


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("", ssl.CERT_REQUIRED),
        ("?ssl_ca_certs=/ca.pem&ssl_cert_reqs=CERT_REQUIRED", ssl.CERT_REQUIRED),
        ("?ssl_cert_reqs=none", ssl.CERT_NONE),
    ],
)
def test_both_clients_check_the_brokers_certificate_unless_told_not_to(query, wanted):
    url = Settings(broker=f"rediss://127.0.0.1:6380/0{query}").broker
    assert create_celery(url).connection_for_write().ssl["ssl_cert_reqs"] == wanted
    assert redis.ConnectionPool.from_url(url).make_connection().cert_reqs == wanted


def test_no_sqlite_connection_is_open_at_a_fork(sqlite_url, monkeypatch):
    def fork():
        files = [
            file.resolve().name for file in Path("/proc/self/fd").iterdir() if store in file.resolve().parents
        ]
        open_at_fork.append(files)
        return real_fork()

    store, real_fork, open_at_fork = Path(sqlite_url.removeprefix("sqlite:///")).parent, os.fork, []
    monkeypatch.setattr(os, "fork", fork)
    db = open_database(sqlite_url)
    pool = LocalPool(db, Settings(), dict, 1)
    with db.read():
        pool.mend()
    assert open_at_fork == []
    with pool:
        assert open_at_fork == [[]]
