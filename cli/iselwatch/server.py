"""`iselwatch serve`: the API, the coordinator, and either a dispatcher or a pool of its own."""

import logging
import socket
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

import uvicorn

from iselwatch_dashboards.site import add_pages
from iselwatch_services import coordinator
from iselwatch_services.api.app import create_app
from iselwatch_services.errors import InputError
from iselwatch_services.fleet.workers import engine_ids_by_worker, forget_dead_workers
from iselwatch_services.service import Service
from iselwatch_services.settings import Settings
from iselwatch_services.store.database import Database, end_stalled_transactions
from iselwatch_services.triage.reduce import automatic as triage
from iselwatch_workers.engines.registry import EngineRegistry
from iselwatch_workers.runtime.broker import Dispatcher
from iselwatch_workers.runtime.heartbeat import Heartbeat, Repeater
from iselwatch_workers.runtime.pool import LocalPool

log = logging.getLogger(__name__)
TICK_SECONDS = 0.25


def serve(
    db: Database, settings: Settings, host: str, port: int, registry: EngineRegistry, processes: int
) -> None:
    """Serve until interrupted."""
    dispatcher = Dispatcher(db, settings.broker) if settings.broker else None
    app = create_app(Service(db), settings, dispatcher.is_up if dispatcher else None)
    add_pages(app)
    # Each in its own thread, so that leases expire while Redis is frozen or a large report is being built.
    chores: dict[str, tuple[float, Callable[[], object]]] = {
        "sweeping": (1, lambda: coordinator.sweep(db, settings.max_attempts)),
        "unblocking": (2, lambda: end_stalled_transactions(db, settings.lease_seconds)),
        "giving up": (2, coordinator.StrandedWork(db, settings.worker_absence_seconds)),
        "planning": (TICK_SECONDS, lambda: _advance(db)),
        "bisecting": (TICK_SECONDS, lambda: triage.advance_bisections(db)),
        "tidying": (600, lambda: _tidy(db)),
    }
    if settings.auto_reduce:
        chores["reducing"] = (2, triage.AutoReducer(db))
    if dispatcher:
        chores["dispatching"] = (TICK_SECONDS, dispatcher.dispatch)
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        pool = stack.enter_context(
            LocalPool(db, settings, registry.by_digest, 0 if dispatcher else processes)
        )
        listener = stack.enter_context(_listen(host, port))
        if not dispatcher:
            heartbeat = Heartbeat(db, settings, pool.name, processes, registry)
            heartbeat.announce()  # before the first request can ask for an engine
            heartbeat.start()
            stack.callback(heartbeat.stop)
        for name, (seconds, action) in chores.items():
            repeater = Repeater(name, seconds, action)
            repeater.start()
            stack.callback(repeater.stop)
        config = uvicorn.Config(
            app, log_config=None, access_log=settings.log_level == "debug", timeout_graceful_shutdown=10
        )
        server = uvicorn.Server(config)
        # The pool's processes die with the thread that forked them, so the main thread is theirs.
        thread = threading.Thread(target=server.run, args=([listener],), name="http")
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        log.info("listening", extra={"host": host, "port": listener.getsockname()[1]})
        while thread.is_alive():
            pool.mend()
            time.sleep(1)


def _listen(host: str, port: int) -> socket.socket:
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        # With the protocol named, asyncio turns off Nagle's algorithm, which would add 40 ms to each answer.
        return socket.socket(
            family, kind, protocol, socket.create_server(address[:2], family=family).detach()
        )
    except OSError as error:
        raise InputError(f"cannot listen on {host} port {port}: {error.strerror}") from None


def _advance(db: Database) -> None:
    with db.read() as conn:
        available = engine_ids_by_worker(conn)
    coordinator.advance(db, available)


def _tidy(db: Database) -> None:
    with db.write() as conn:
        forget_dead_workers(conn)
