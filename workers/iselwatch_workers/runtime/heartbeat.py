"""Telling the service, again and again, that a worker lives and what it offers."""

from pathlib import Path

from iselwatch_services.fleet.workers import announce, withdraw
from iselwatch_services.scheduler import Task, TaskThread
from iselwatch_services.settings import Settings
from iselwatch_services.store.database import Database
from iselwatch_workers.engines.registry import EngineRegistry

_REFRESH_SECONDS = 1


class Heartbeat:
    def __init__(
        self,
        db: Database,
        settings: Settings,
        name: str,
        slots: int,
        registry: EngineRegistry,
        alive_file: Path | None = None,
    ) -> None:
        self._db = db
        self._name = name
        self._slots = slots
        self._registry = registry
        self._seconds = settings.lease_seconds
        self._alive_file = alive_file
        # Apart, because hashing a new build can take longer than an announcement lasts.
        self._threads = [
            TaskThread(Task("announcing", min(settings.lease_seconds / 4, 2), self.announce)),
            TaskThread(Task("watching engines", _REFRESH_SECONDS, registry.refresh)),
        ]

    def announce(self) -> None:
        offered = [engine.identity for engine in self._registry.engines]
        with self._db.write() as conn:
            announce(conn, self._name, self._slots, offered, self._seconds)
        if self._alive_file:
            self._alive_file.touch()

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        for thread in self._threads:
            thread.stop()
        withdraw(self._db, self._name)
