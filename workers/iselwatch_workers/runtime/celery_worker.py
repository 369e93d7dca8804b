"""The Celery worker."""

import logging
import multiprocessing
import os
import signal
import threading
import time
from functools import cache
from pathlib import Path

from celery import signals

from iselwatch_services.errors import DatabaseSetupError, UnavailableError
from iselwatch_services.fleet.workers import engine_demand, newest_run_id
from iselwatch_services.scheduler import Task, TaskThread
from iselwatch_services.settings import Settings
from iselwatch_services.store.database import Database
from iselwatch_workers.engines.registry import EngineRegistry
from iselwatch_workers.runtime.broker import WORK_TASK, create_celery, queue_of
from iselwatch_workers.runtime.executor import Executor, import_handlers
from iselwatch_workers.runtime.heartbeat import Heartbeat
from iselwatch_workers.runtime.pool import worker_name

log = logging.getLogger(__name__)
LINGER_SECONDS = 5
"""How long a short-lived worker stays after its last run, for a second command of the same CI job."""


def run_worker(
    db: Database,
    settings: Settings,
    broker: str,
    registry: EngineRegistry,
    slots: int,
    first_run_within: float | None,
    alive_file: Path | None,
) -> int:
    """Work until SIGTERM. Given `first_run_within`, leave when its runs end, or if none comes."""
    import_handlers()
    name = worker_name()
    app = create_celery(broker)
    heartbeat = Heartbeat(db, settings, name, slots, registry, alive_file)
    draining = multiprocessing.RawValue("b", False)
    departure = (
        None
        if first_run_within is None
        else TaskThread(Task("watching runs", 0.5, _Departure(db, registry, first_run_within)))
    )

    @cache
    def own_executor() -> Executor:
        return Executor(db, settings, name, lambda: bool(draining.value))

    def work() -> None:
        # A service manager may send SIGTERM to every process, and that must not cost the running job.
        when_idle = signal.signal(signal.SIGTERM, signal.SIG_IGN)
        try:
            while not draining.value and own_executor().work_once(registry.by_digest()):
                pass
        except (UnavailableError, DatabaseSetupError) as error:  # another message will come
            log.warning("%s", error)
            time.sleep(1)
        finally:
            signal.signal(signal.SIGTERM, when_idle)

    def start(**_: object) -> None:
        log.info(
            "worker ready",
            extra={"worker": name, "engines": [engine.identity.name for engine in registry.engines]},
        )
        heartbeat.start()
        threading.Thread(target=leave_when_outdated, daemon=True).start()
        if departure:
            departure.start()

    def leave_when_outdated() -> None:
        db.outdated.wait()
        os.kill(os.getpid(), signal.SIGTERM)

    def drain(**_: object) -> None:
        draining.value = True

    app.task(name=WORK_TASK)(work)
    signals.setup_logging.connect(lambda **_: None, weak=False)  # or Celery replaces our handlers
    signals.worker_process_init.connect(lambda **_: db.after_fork(), weak=False)
    signals.worker_ready.connect(start, weak=False)
    signals.worker_shutting_down.connect(drain, weak=False)
    logging.getLogger("celery").setLevel(logging.WARNING)
    worker = app.Worker(
        hostname=f"iselwatch@{name}",
        queues=[queue_of(name)],
        concurrency=slots,
        pool="prefork",
        quiet=True,
        without_mingle=True,
        without_gossip=True,
        without_heartbeat=True,
    )
    try:
        worker.start()
    finally:
        heartbeat.stop()
    db.require_current()
    return int(worker.exitcode or 0)


class _Departure:
    def __init__(self, db: Database, registry: EngineRegistry, first_run_within: float) -> None:
        self._db = db
        self._registry = registry
        self._leave_at = time.monotonic() + first_run_within
        with db.read() as conn:
            self._seen_run = newest_run_id(conn)

    def __call__(self) -> None:
        with self._db.read() as conn:
            newest = newest_run_id(conn)
            used, needed = engine_demand(conn, list(self._registry.by_digest()), self._seen_run)
        self._seen_run = newest
        if used or needed:
            self._leave_at = time.monotonic() + LINGER_SECONDS
        elif time.monotonic() > self._leave_at:
            log.info("no run needs this worker's engines; leaving")
            self._leave_at = float("inf")
            os.kill(os.getpid(), signal.SIGTERM)
