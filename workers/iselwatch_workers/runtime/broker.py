"""Celery on Redis.

A message names no shard. It tells one worker process that there is work, and that process then claims
jobs from the database until none is left for it. So a lost message costs only a moment, a doubled one
costs nothing, and the order of work is decided at the last moment and not by a backlog in Redis.
"""

import redis
from celery import Celery
from kombu.exceptions import OperationalError

from iselwatch_services.errors import InputError, UnavailableError
from iselwatch_services.fleet.queues import queue_depths
from iselwatch_services.fleet.workers import list_workers
from iselwatch_services.store.database import Database

WORK_TASK = "iselwatch.work"
_SOCKET = {"socket_timeout": 5, "socket_connect_timeout": 5, "socket_keepalive": True}


def queue_of(worker: str) -> str:
    return f"iselwatch.{worker}"


def create_celery(url: str) -> Celery:
    app = Celery("iselwatch", broker=url, set_as_current=False)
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
        broker_transport_options=_SOCKET,
    )
    return app


class Dispatcher:
    def __init__(self, db: Database, url: str) -> None:
        self._db = db
        self._celery = create_celery(url)
        self._known: set[str] = set()
        try:
            self._redis = redis.Redis.from_url(url, **_SOCKET)
        except ValueError as error:
            raise InputError(f"ISELWATCH_BROKER: {error}") from None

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
