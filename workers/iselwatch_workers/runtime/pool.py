"""The local pool: worker processes that poll the database, for a laptop or a server without a broker."""

import gc
import multiprocessing
import os
import secrets
import signal
import socket
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from multiprocessing.process import BaseProcess

from sqlalchemy import select

from iselwatch_services.errors import DatabaseSetupError, DiskFullError, UnavailableError
from iselwatch_services.queue.jobs import JobState, Owner, in_state
from iselwatch_services.queue.leases import reclaim
from iselwatch_services.settings import Settings
from iselwatch_services.store.database import Database
from iselwatch_services.store.schema import jobs
from iselwatch_services.text import decode
from iselwatch_workers.engines.engine import Engine
from iselwatch_workers.runtime.executor import Executor, import_handlers
from iselwatch_workers.sandbox.launcher import die_with_parent

_IDLE_SECONDS = (0.01, 0.25)


def worker_name() -> str:
    return f"{socket.gethostname()}:{os.getpid()}:{secrets.token_hex(3)}"


class LocalPool:
    """Enter and mend it from one long-lived thread: the processes die with the thread that forked them."""

    def __init__(
        self,
        db: Database,
        settings: Settings,
        engines: Callable[[], Mapping[str, Engine]],
        size: int,
        name: str,
        owners: Collection[Owner] = (),
    ) -> None:
        self.name = name
        self._db = db
        self._settings = settings
        self._engines = engines
        self._size = size
        self._owners = owners
        self._context = multiprocessing.get_context("fork")
        self._processes: list[BaseProcess] = []
        self._disk_full = self._context.RawArray("c", 4096)  # the error that a process met, if any

    def __enter__(self) -> "LocalPool":
        self._reclaim_from_dead_pools()
        import_handlers()
        self.mend()
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._processes:
            process.kill()  # safe at any moment: a job's results are one transaction
        for process in self._processes:
            process.join()
        with suppress(UnavailableError), self._db.write() as conn:
            reclaim(
                conn, jobs.c.worker == self.name, "its worker was stopped", self._settings.max_attempts + 1
            )

    def mend(self) -> None:
        """Replace the processes that died. Their jobs come back when the leases run out."""
        self._processes = [process for process in self._processes if process.is_alive()]
        if len(self._processes) < self._size:
            with self._db.forking() as is_safe:  # if not, the next call tries again
                while is_safe and len(self._processes) < self._size:
                    process = self._context.Process(target=self._work, args=(os.getpid(),), daemon=True)
                    process.start()
                    self._processes.append(process)

    def require_room(self) -> None:
        if message := self._disk_full.value:
            raise DiskFullError(decode(message))

    def _work(self, parent: int) -> None:
        die_with_parent(parent)
        gc.freeze()  # or a collection would copy every page of the parent's
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)  # the parent decides when to stop
        self._db.after_fork()
        executor = Executor(self._db, self._settings, self.name)
        shortest, longest = _IDLE_SECONDS
        pause = shortest
        while True:
            try:
                if executor.work_once(self._engines(), self._owners):
                    pause = shortest
                    continue
            except DiskFullError as error:
                self._disk_full.value = os.fsencode(str(error))[-4000:]
            except (UnavailableError, DatabaseSetupError):  # the parent meets it too
                pass
            time.sleep(pause)
            pause = min(1.5 * pause, longest)

    def _reclaim_from_dead_pools(self) -> None:
        """Spare the next command the wait for the leases of one that was killed on this machine."""
        here = jobs.c.worker.startswith(f"{socket.gethostname()}:", autoescape=True)
        with self._db.write() as conn:
            for name in conn.scalars(
                select(jobs.c.worker).where(in_state(JobState.RUNNING), here).distinct()
            ).all():
                if not os.path.exists(f"/proc/{name.split(':')[-2]}"):
                    reclaim(conn, jobs.c.worker == name, "its worker died", self._settings.max_attempts)
