"""The service with no servers: the store, and a pool of processes for as long as a command waits."""

import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from iselwatch_services import coordinator
from iselwatch_services.corpora.catalog import Corpus, store_corpus
from iselwatch_services.corpora.names import checked_name
from iselwatch_services.corpora.sources import Sources
from iselwatch_services.errors import InputError
from iselwatch_services.fleet.engines import EngineInfo, register_engine
from iselwatch_services.runs.models import Run
from iselwatch_services.service import Service
from iselwatch_services.settings import Settings
from iselwatch_services.store.database import patiently
from iselwatch_services.store.upgrade import open_database
from iselwatch_workers.engines.engine import EMBEDDED, Engine, load_engine
from iselwatch_workers.runtime.pool import LocalPool, usable_cores

T = TypeVar("T")


class Local(Service):
    def __init__(self, settings: Settings, processes: int | None = None) -> None:
        self.settings = settings
        self._processes = processes or usable_cores()
        self.engines: dict[str, Engine] = {}
        super().__init__(open_database(settings.db), lambda spec: self.engines[spec].identity)

    def prepare_engines(self, specs: Sequence[str], wait_seconds: float = 0) -> None:
        """Load the engines that later requests may name."""
        with ThreadPoolExecutor() as threads:
            self.engines.update(zip(specs, threads.map(load_engine, specs), strict=True))

    def require_engine(self, run: Run, spec: str | None) -> None:
        """The store only names a run's engine; what is executed always comes from the command line."""
        if spec is None:
            raise InputError(f"give the run's engine again, as in --engine {shlex.quote(run.engine.command)}")
        self.prepare_engines([spec])
        if self.engines[spec].identity.digest != run.engine.digest:
            raise InputError(f"{spec!r} is not the build that run {run.id} used")

    def add_corpus(self, paths: Sequence[str | os.PathLike[str]], name: str | None = None) -> Corpus:
        sources = Sources(paths, self.settings)
        return store_corpus(self.db, checked_name(name or sources.name), sources)

    def persist(self, action: Callable[[], T]) -> T:
        """Carry an action through a restart of the database."""
        return patiently(action, self.settings.reconnect_seconds)

    @contextmanager
    def working_on(self, runs: Sequence[Run]) -> Iterator[Callable[[], None]]:
        """Do these runs' jobs. The caller calls what this yields, again and again, to keep them moving."""
        run_ids = [run.id for run in runs]
        engines = {engine.identity.digest: engine for engine in self.engines.values()}
        with self.db.write() as conn:
            available = {register_engine(conn, engine.identity) for engine in engines.values()}

        def step() -> None:
            coordinator.sweep(self.db, self.settings.max_attempts)
            coordinator.advance(self.db, [available], run_ids)

        def tick() -> None:
            pool.require_room()
            pool.mend()
            self.persist(step)

        with LocalPool(
            self.db, self.settings, lambda: engines, self._processes if engines else 0, run_ids
        ) as pool:
            yield tick
        coordinator.advance(self.db, [], run_ids)  # comparisons that a retry reopened decide on what there is

    def list_engines(self) -> list[EngineInfo]:
        """Those of the store, and those that this machine could run now."""
        known = super().list_engines()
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
