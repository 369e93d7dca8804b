"""The periodic tasks that keep work moving. Any number of processes may run them on one database."""

import logging
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import NamedTuple

from sqlalchemy import Connection, Select, exists, select, true

from iselwatch_services.checks.catalog import CHECKS
from iselwatch_services.comparisons.planner import READY_COMPARISONS, advance_comparison
from iselwatch_services.errors import DatabaseSetupError, NotFoundError, UnavailableError
from iselwatch_services.fleet.context import Context
from iselwatch_services.fleet.workers import engine_ids_by_worker, forget_dead_workers, stranded_jobs
from iselwatch_services.queue.jobs import JobState, Owner, give_up, in_state
from iselwatch_services.queue.leases import expire_leases
from iselwatch_services.runs.planner import READY_RUNS, advance_run
from iselwatch_services.store.database import Lock, clock, end_stalled_transactions
from iselwatch_services.store.schema import jobs
from iselwatch_services.triage.bisect.bisections import READY_BISECTIONS, advance_bisection
from iselwatch_services.triage.reduce.automatic import AutoReducer

log = logging.getLogger(__name__)
TICK_SECONDS = 0.25


class Task(NamedTuple):
    name: str
    seconds: float
    action: Callable[[], object]


class Scheduler:
    def __init__(self, context: Context, owners: Collection[Owner] = ()) -> None:
        """A command gives the owners that it waits for. A server moves everything on."""
        db, settings = self._db, self._settings = context.db, context.settings
        self._context, self._owners = context, owners
        self._stranded_since: dict[object, float] = {}
        self._due: dict[str, float] = {}
        self.tasks = [
            Task("sweeping", 1, self.sweep),
            Task("planning", 0, self.plan),
            Task("bisecting", 0, self.bisect),
        ]
        if context.own:
            self.tasks.append(Task("announcing", 10, self._announce))
        else:
            self.tasks += [
                Task("unblocking", 2, lambda: end_stalled_transactions(db, settings.lease_seconds)),
                Task("giving up", 2, self.give_up),
                Task("tidying", 600, lambda: forget_dead_workers(db)),
                *[Task("reducing", 2, AutoReducer(db))] * settings.auto_reduce,
            ]
            if settings.notify:
                from iselwatch_services.notifications.sending import Notifier  # Apprise is slow to import

                self.tasks.append(Task("notifying", 1, Notifier(db, settings)))

    def step(self) -> None:
        """Do the tasks that are due, in this thread."""
        for task in self.tasks:
            if time.monotonic() >= self._due.get(task.name, 0):
                task.action()
                self._due[task.name] = time.monotonic() + task.seconds

    def sweep(self) -> None:
        """Take jobs back from workers whose lease has run out."""
        with self._db.read() as conn:
            overdue = conn.scalar(
                select(exists().where(in_state(JobState.RUNNING), jobs.c.lease_until < clock(conn)))
            )
        if overdue:
            with self._db.write() as conn:
                for job_id in expire_leases(conn, self._settings.max_attempts):
                    log.warning("lease expired", extra={"shard": job_id})

    def plan(self) -> None:
        """Plan the next stage of each run and comparison that is ready for it."""
        self._advance("run", READY_RUNS, self._planning(advance_run))
        self._advance(
            "comparison", READY_COMPARISONS, lambda ready: advance_comparison(self._db, ready, CHECKS)
        )

    def bisect(self) -> None:
        self._advance("bisection", READY_BISECTIONS, self._planning(advance_bisection))

    def give_up(self) -> None:
        """The queued jobs of engines that nobody has had for a while, so that their owners end."""
        with self._db.read() as conn:
            stranded = stranded_jobs(conn, engine_ids_by_worker(conn, true()), in_state(JobState.QUEUED))
        self._stranded_since = {
            needs: self._stranded_since.get(needs, time.monotonic()) for needs in stranded
        }
        for needs, which in stranded.items():
            if time.monotonic() - self._stranded_since[needs] >= self._settings.worker_absence_seconds:
                with self._db.write(Lock.PLANNING) as conn:
                    give_up(conn, which, f"no worker offers {'both engines' if needs[1] else 'the engine'}")

    def _announce(self) -> None:
        with self._db.write() as conn:
            self._context.announce(conn)

    def _planning(self, advance: Callable[[Connection, int], object]) -> Callable[[int], None]:
        def under_lock(owner_id: int) -> None:
            with self._db.write(Lock.PLANNING) as conn:
                advance(conn, owner_id)

        return under_lock

    def _advance(self, kind: str, ready: Select[int], advance: Callable[[int], None]) -> None:
        ours = {owner.id for owner in self._owners if owner.kind == kind}
        if self._owners and not ours:
            return
        with self._db.read() as conn:
            found = sorted(conn.scalars(ready.where(ready.selected_columns.id.in_(ours)) if ours else ready))
        for owner_id in found:
            try:
                with suppress(NotFoundError):  # deleted meanwhile
                    advance(owner_id)
            except Exception as error:
                if self._owners or isinstance(error, UnavailableError):
                    raise
                log.exception("cannot advance", extra={kind: owner_id})  # it must not hold up those after it


class TaskThread(threading.Thread):
    """Repeats a task until stopped. No error ends it: a server's background work must outlast outages."""

    def __init__(self, task: Task) -> None:
        super().__init__(name=task.name, daemon=True)
        self._task = task
        self._stopped = threading.Event()

    def run(self) -> None:
        while not self._stopped.is_set():
            pause = max(self._task.seconds, TICK_SECONDS)
            try:
                self._task.action()
            except Exception as error:
                is_foreseen = isinstance(error, UnavailableError | DatabaseSetupError)
                log.warning("%s: %s", self.name, error, exc_info=not is_foreseen)
                pause = max(pause, 1)
            self._stopped.wait(pause)

    def stop(self) -> None:
        self._stopped.set()
        if self.is_alive():
            self.join(10)
