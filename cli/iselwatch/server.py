"""`iselwatch serve`: the API, the scheduler, and either a dispatcher or a pool of its own."""

import logging
import socket
import threading
import time
from contextlib import ExitStack, suppress

import uvicorn

from iselwatch_dashboards.site import add_pages
from iselwatch_services.api.app import create_app
from iselwatch_services.errors import InputError
from iselwatch_services.fleet.broker import BrokerWatch
from iselwatch_services.fleet.context import Context
from iselwatch_services.operations import Service
from iselwatch_services.scheduler import Scheduler, Task, TaskThread
from iselwatch_services.settings import Settings
from iselwatch_services.store.database import Database
from iselwatch_workers.engines.registry import EngineRegistry
from iselwatch_workers.runtime.broker import Dispatcher
from iselwatch_workers.runtime.heartbeat import Heartbeat
from iselwatch_workers.runtime.pool import LocalPool, worker_name

log = logging.getLogger(__name__)


def serve(
    db: Database, settings: Settings, host: str, port: int, registry: EngineRegistry, processes: int
) -> None:
    """Serve until interrupted."""
    dispatcher = Dispatcher(db, settings.broker) if settings.broker else None
    context = Context(db, settings)
    app = create_app(Service(context), dispatcher.is_up if dispatcher else None)
    watch = BrokerWatch(dispatcher.is_up) if dispatcher else None
    add_pages(app, watch)
    tasks = Scheduler(context).tasks + ([Task("dispatching", 0, dispatcher.dispatch)] if dispatcher else [])
    tasks += [Task("watching the broker", watch.SECONDS, watch.look)] if watch else []
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        size = 0 if dispatcher else processes
        pool = stack.enter_context(LocalPool(db, settings, registry.by_digest, size, worker_name()))
        listener = stack.enter_context(_listen(host, port))
        if not dispatcher:
            heartbeat = Heartbeat(db, settings, pool.name, processes, registry)
            heartbeat.announce()  # before the first request can ask for an engine
            heartbeat.start()
            stack.callback(heartbeat.stop)
        # Each in its own thread, so that leases expire while Redis is frozen or a large report is built.
        for repeating in map(TaskThread, tasks):
            repeating.start()
            stack.callback(repeating.stop)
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
            db.require_current()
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
