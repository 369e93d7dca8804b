"""Telling the service, again and again, that a worker lives and what it offers."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from iselwatch_services.errors import UnavailableError
from iselwatch_services.fleet import workers as fleet
from iselwatch_services.settings import Settings
from iselwatch_services.store.database import Database
from iselwatch_workers.engines.registry import EngineRegistry

log = logging.getLogger(__name__)
_REFRESH_SECONDS = 1


class Repeater(threading.Thread):
    """Calls an action until stopped. No error ends it: a server's background work must outlast outages."""

    def __init__(self, name: str, seconds: float, action: Callable[[], object]) -> None:
        super().__init__(name=name, daemon=True)
        self._seconds = seconds
        self._action = action
        self._stopped = threading.Event()

    def run(self) -> None:
        while not self._stopped.is_set():
            pause = self._seconds
            try:
                self._action()
            except Exception as error:
                log.warning("%s: %s", self.name, error, exc_info=not isinstance(error, UnavailableError))
                pause = max(pause, 1)
            self._stopped.wait(pause)

    def stop(self) -> None:
        self._stopped.set()
        if self.is_alive():
            self.join(10)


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
        self._repeaters = [
            Repeater("announcing", min(settings.lease_seconds / 4, 2), self.announce),
            Repeater("watching engines", _REFRESH_SECONDS, registry.refresh),
        ]

    def announce(self) -> None:
        offered = [engine.identity for engine in self._registry.engines]
        fleet.announce(self._db, self._name, self._slots, offered, self._seconds)
        if self._alive_file:
            self._alive_file.touch()

    def start(self) -> None:
        for repeater in self._repeaters:
            repeater.start()

    def stop(self) -> None:
        for repeater in self._repeaters:
            repeater.stop()
        with suppress(UnavailableError):
            fleet.withdraw(self._db, self._name)
