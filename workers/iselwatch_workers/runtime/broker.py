"""Celery on Redis.

A message names no shard. It tells one worker process that there is work, and that process then claims
jobs from the database until none is left for it. So a lost message costs only a moment, a doubled one
costs nothing, and the order of work is decided at the last moment and not by a backlog in Redis.
"""

import os
from typing import Any
from urllib.parse import quote

import redis
from celery import Celery
from kombu.exceptions import OperationalError
from redis.connection import parse_url

from iselwatch_services.errors import InputError, UnavailableError
from iselwatch_services.fleet.queues import queue_depths
from iselwatch_services.fleet.workers import list_workers
from iselwatch_services.store.database import Database

WORK_TASK = "iselwatch.work"
_SOCKET = {"socket_timeout": 5, "socket_connect_timeout": 5, "socket_keepalive": True}
_ADDRESS = {"host", "port", "db", "username", "password", "connection_class"}
_TRANSPORT = {*_SOCKET, "health_check_interval", "retry_on_timeout", "client_name"}


def queue_of(worker: str) -> str:
    return f"iselwatch.{worker}"


def connection_options(url: str) -> dict[str, Any]:
    """The URL as redis-py reads it. kombu would read it otherwise, so it gets the parts."""
    try:
        options: dict[str, Any] = {"host": "localhost", "port": 6379, "db": 0, **_SOCKET, **parse_url(url)}  # type: ignore[no-untyped-call]
        for name, value in options.items():
            if name not in _ADDRESS | _TRANSPORT and not name.startswith("ssl_"):
                raise ValueError(f"Celery cannot follow the option {name!r}")
            if name in ("socket_timeout", "socket_connect_timeout") and not 0 < value < 1e6:
                raise ValueError(f"{name} must be a positive number of seconds")
        checked = redis.ConnectionPool(**options).make_connection()  # this connects nowhere
        if isinstance(checked, redis.SSLConnection):
            options["ssl_cert_reqs"] = checked.cert_reqs  # kombu uses TLS only if given some option of it
    except (ValueError, TypeError, AttributeError, redis.RedisError) as error:
        raise InputError(f"ISELWATCH_BROKER: {error}") from None
    return options


def create_celery(url: str) -> Celery:
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[name]  # meant for another program, and Celery prefers them to what it is given
    options = connection_options(url)
    user, password = (quote(options.get(part, ""), safe="") for part in ("username", "password"))
    host = f"[{options['host']}]" if ":" in options["host"] else options["host"]
    address = f"redis://{user}:{password}@{host}:{options['port']}/{options['db']}"
    app = Celery("iselwatch", broker=address, set_as_current=False)
    app.conf.update(
        task_ignore_result=True,
        task_publish_retry=False,  # a frozen Redis would block the sender for good
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
        worker_proc_alive_timeout=60,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_transport_options={
            **{name: options[name] for name in _TRANSPORT & options.keys()},
            # An acknowledgement that finds Redis away would keep the worker's one slot for messages for good.
            "ack_emulation": False,
        },
        broker_use_ssl={name: value for name, value in options.items() if name.startswith("ssl_")},
    )
    return app


class Dispatcher:
    def __init__(self, db: Database, url: str) -> None:
        self._db = db
        self._celery = create_celery(url)
        self._known: set[str] = set()
        self._redis = redis.Redis.from_pool(redis.ConnectionPool(**connection_options(url)))

    def is_up(self) -> bool:
        try:
            return bool(self._redis.ping())
        except redis.RedisError:
            return False

    def dispatch(self) -> None:
        """Keep one message waiting for each process of each worker that has something to claim."""
        with self._db.read() as conn:
            depths = queue_depths(conn)
            workers = list_workers(conn)
        try:
            for worker in workers:
                claimable = sum(
                    depths.get(digest, 0) for digest in {None, *(engine.digest for engine in worker.engines)}
                )
                if claimable:
                    self._top_up(queue_of(worker.name), min(worker.slots, claimable))
            alive = {queue_of(worker.name) for worker in workers}
            for queue in self._known - alive:
                self._redis.delete(queue, f"_kombu.binding.{queue}", f"_kombu.binding_permanent.{queue}")
            self._known = alive
        except (redis.RedisError, OperationalError) as error:
            raise UnavailableError(f"broker: {error}") from error

    def _top_up(self, queue: str, wanted: int) -> None:
        for _ in range(wanted - self._redis.llen(queue)):
            self._celery.send_task(WORK_TASK, queue=queue)
