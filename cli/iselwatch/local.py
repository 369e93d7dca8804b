"""The service with no servers: the store, and a pool of processes for as long as a command waits."""

import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from iselwatch_services.checks.catalog import CHECKS
from iselwatch_services.comparisons.catalog import open_comparisons
from iselwatch_services.comparisons.planner import advance_comparison
from iselwatch_services.corpora.catalog import Corpus, store_corpus, store_module
from iselwatch_services.corpora.sources import Sources
from iselwatch_services.errors import InputError
from iselwatch_services.fleet.context import Context, OwnWorker
from iselwatch_services.fleet.engines import EngineInfo
from iselwatch_services.fleet.workers import withdraw
from iselwatch_services.operation import Operation, R
from iselwatch_services.operations import Service
from iselwatch_services.queue.jobs import Owner
from iselwatch_services.reports.catalog import build_table
from iselwatch_services.reports.tables import Table
from iselwatch_services.runs.models import Run
from iselwatch_services.scheduler import Scheduler
from iselwatch_services.settings import Settings
from iselwatch_services.store.database import retry
from iselwatch_services.store.upgrade import open_database
from iselwatch_workers.engines.engine import EMBEDDED, Engine, load_engine
from iselwatch_workers.runtime.pool import LocalPool, worker_name
from iselwatch_workers.sandbox.clock import usable_cores


class Local(Service):
    def __init__(self, settings: Settings, processes: int | None = None) -> None:
        self._own = OwnWorker(worker_name())
        self._processes = processes or usable_cores()
        self.engines: dict[str, Engine] = {}
        super().__init__(Context(open_database(settings.db), settings, self._own))

    def perform(self, operation: Operation[..., R], *arguments: Any) -> R:
        """Reading is carried through a restart of the database."""
        patience = self.settings.reconnect_seconds if operation.method == "GET" else 0
        return retry(partial(super().perform, operation, *arguments), patience)

    def prepare_engines(self, specs: Sequence[str], wait_seconds: float = 0) -> None:
        """Load the engines that the next request may name."""
        with ThreadPoolExecutor() as threads:
            self.engines = dict(zip(specs, threads.map(load_engine, specs), strict=True))
        self._own.engines.clear()
        self._own.engines.update({spec: self.engines[spec].identity for spec in specs})

    def require_engine(self, run: Run, spec: str | None) -> None:
        """The store only names a run's engine; what is executed always comes from the command line."""
        if spec is None:
            raise InputError(f"give the run's engine again, as in --engine {shlex.quote(run.engine.command)}")
        self.prepare_engines([spec])
        if self.engines[spec].identity.digest != run.engine.digest:
            raise InputError(f"{spec!r} is not the build that run {run.id} used")

    def add_corpus(self, paths: Sequence[str | os.PathLike[str]], name: str | None = None) -> Corpus:
        sources = Sources(paths, self.settings)
        return store_corpus(self.db, name or sources.name, sources)

    def add_module(self, path: str, content: bytes) -> str:
        return store_module(self.db, content)

    def get_table(self, name: str, query: BaseModel) -> Table:
        return build_table(self.db, name, query)

    def close(self) -> None:
        self.db.close()

    @contextmanager
    def working_on(self, owners: Sequence[Owner]) -> Iterator[Callable[[], None]]:
        """Do these owners' jobs. The caller calls what this yields, again and again, to keep them moving."""
        engines = {engine.identity.digest: engine for engine in self.engines.values()}
        scheduler = Scheduler(self.context, owners)

        def tick() -> None:
            pool.require_room()
            pool.mend()
            retry(scheduler.step, self.settings.reconnect_seconds)

        size = self._processes if engines else 0
        try:
            with LocalPool(self.db, self.settings, lambda: engines, size, self._own.name, owners) as pool:
                yield tick
        finally:
            withdraw(self.db, self._own.name)

    def decide_again(self, run: Run) -> None:
        """The comparisons that a retry of this run has reopened, on what there is."""
        with self.db.read() as conn:
            reopened = open_comparisons(conn, run.id)
        for comparison_id in reopened:
            advance_comparison(self.db, comparison_id, CHECKS)

    def engines_at_hand(self) -> list[EngineInfo]:
        """Those of the store, and those that this machine could run now."""
        known = self.list_engines()
        on_path = {
            file.name
            for folder in os.get_exec_path()
            for file in Path(folder).glob("llc*")
            if re.fullmatch(r"llc(-[\d.]+)?", file.name)
        }
        with ThreadPoolExecutor() as threads:
            installed = [
                engine.identity
                for engine in threads.map(_try_to_load, [*EMBEDDED, *sorted(on_path)])
                if engine
            ]
        listed = {(engine.name, engine.digest) for engine in known}
        more = [
            EngineInfo(**vars(engine), workers=0, runs=0)
            for engine in installed
            if (engine.name, engine.digest) not in listed
        ]
        return sorted([*known, *more], key=lambda engine: engine.name)


def _try_to_load(spec: str) -> Engine | None:
    try:
        return load_engine(spec)
    except InputError:
        return None
