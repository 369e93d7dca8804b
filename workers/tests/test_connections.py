"""What we rely on in SQLite, Celery and redis-py when they connect."""

import os
import ssl
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import redis

from iselwatch_services.errors import InputError
from iselwatch_services.settings import Settings
from iselwatch_services.store.database import Database
from iselwatch_services.store.upgrade import open_database
from iselwatch_workers.runtime.broker import WORK_TASK, Dispatcher, create_celery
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
    pool = LocalPool(db, Settings(), dict, 1, "pool")
    with db.read():
        pool.mend()
    assert open_at_fork == []
    with pool:
        assert open_at_fork == [[]]


@pytest.mark.parametrize(
    "form",
    [
        "{0}/0?health_check_interval=10&socket_timeout=2.5&socket_keepalive=false&client_name=ci",
        "{0}?db=3",
        "{0}/1?db=3&retry_on_timeout=true&socket_connect_timeout=1",
        "{0}/2?username=ci&password=p%40%3B%2F%2541",
        "ci:p%40%3B%2F%2541@{0}/",
    ],
)
def test_messages_arrive_where_the_brokers_url_says(form, broker, sqlite_url, monkeypatch):
    for name in ("BROKER_URL", "BROKER_WRITE_URL", "BROKER_READ_URL"):
        monkeypatch.setenv(f"CELERY_{name}", "memory://")
    monkeypatch.setenv("CELERY_CONFIG_MODULE", "another_project.celery")
    broker.client.execute_command("ACL", "SETUSER", "ci", "on", ">p@;/%41", "~*", "&*", "+@all")
    url = Settings(broker="redis://" + form.format(urlsplit(broker.url).netloc)).broker
    Dispatcher(Database(sqlite_url), url)._top_up("queue", 2)
    assert redis.Redis.from_url(url).llen("queue") == 2
    with create_celery(url).connection_for_read() as reader:
        assert reader.default_channel.basic_get("queue").headers["task"] == WORK_TASK
        assert reader.default_channel.client.acl_whoami() == ("ci" if "p%40" in form else "default")


@pytest.mark.parametrize(
    "query",
    ["db=x", "socket_timeout=0", "visibility_timeout=5", "decode_responses=1", "ssl_ca_certs=/ca.pem"],
)
def test_an_option_that_would_not_be_followed_is_refused(query):
    with pytest.raises(InputError, match=f"ISELWATCH_BROKER: .*{query.partition('=')[0]}"):
        create_celery(f"redis://127.0.0.1:6379/0?{query}")
