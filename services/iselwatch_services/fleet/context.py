"""What a request is carried out with: the store, and the workers that will do its jobs."""

import getpass
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from sqlalchemy import Connection

from iselwatch_services.fleet.engines import EngineIdentity, resolve_engine
from iselwatch_services.fleet.workers import announce, can_run, digests_by_worker
from iselwatch_services.settings import Settings
from iselwatch_services.store.database import Database, Lock
from iselwatch_services.text import decode

OWN_WORKER_SECONDS = 120
"""How long a command counts as alive after it last said so. It says so only between its other work."""


@dataclass(frozen=True)
class OwnWorker:
    """A command that does its own jobs."""

    name: str
    engines: dict[str, EngineIdentity] = field(default_factory=dict)  # by what the user typed


@dataclass(frozen=True)
class Context:
    db: Database
    settings: Settings
    own: OwnWorker | None = None
    token_name: str | None = None  # of a request to a server

    @property
    def actor(self) -> str:
        """Who asks, for the record."""
        with suppress(KeyError):  # a container's user may have no name
            return self.token_name or decode(os.fsencode(getpass.getuser()))
        return f"user {os.getuid()}"

    def engine(self, conn: Connection, reference: str) -> EngineIdentity:
        """On a server, a name must be one that workers or stored runs know."""
        return self.own.engines[reference] if self.own else resolve_engine(conn, reference)

    def can_run(self, conn: Connection, *engines: EngineIdentity) -> bool:
        return bool(self.own) or can_run(digests_by_worker(conn), *(engine.digest for engine in engines))

    @contextmanager
    def planning(self) -> Iterator[Connection]:
        """A transaction that may queue jobs."""
        with self.db.write(Lock.PLANNING) as conn:
            self.announce(conn)
            yield conn

    def announce(self, conn: Connection) -> None:
        """Keep a server on the same store from giving up a command's jobs."""
        if self.own:
            announce(conn, self.own.name, 0, self.own.engines.values(), OWN_WORKER_SECONDS, private=True)
