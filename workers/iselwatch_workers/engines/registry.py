"""The engines that a long-lived worker offers: those it was given, and the builds in a watched folder."""

import logging
import multiprocessing
import os
import pickle
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from iselwatch_services.errors import InputError, IselwatchError
from iselwatch_workers.engines.engine import Engine, identify, load_engine
from iselwatch_workers.engines.inspection import stamp
from iselwatch_workers.sandbox.kernel import require_confinement

log = logging.getLogger(__name__)


class EngineRegistry:
    """The main process refreshes it; processes forked from that one see each refresh."""

    def __init__(self, specs: Sequence[str], folder: Path | None) -> None:
        if folder is not None and not folder.is_dir():
            raise InputError(f"{folder} is not a folder")
        if specs or folder:
            require_confinement()
        self._folder = folder
        self._specs = {}
        self._engines: dict[str, Engine] = {}
        for spec in specs:
            engine = load_engine(spec)
            if self._engines.setdefault(engine.identity.name, engine) != engine:
                raise InputError(f"two engines are called {engine.identity.name!r}")
            self._specs[engine.identity.name] = spec
        self._seen: dict[str, tuple[int, ...]] = {}
        self._complaints: dict[str, str] = {}
        # Append-only, with one word that points at the newest entry: no lock that a killed reader could keep.
        self._newest = multiprocessing.RawValue("Q", 0)
        self._history = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (lives as long as the process)
        self._publish()

    @property
    def engines(self) -> list[Engine]:
        return list(self._engines.values())

    def by_digest(self) -> dict[str, Engine]:
        """Safe to call from a forked process."""
        start, size = divmod(self._newest.value, 1 << 32)
        engines: list[Engine] = pickle.loads(os.pread(self._history.fileno(), size, start))
        return {engine.identity.digest: engine for engine in engines if engine.is_intact()}

    def refresh(self) -> None:
        """Take up new and rebuilt engines, and drop those that are gone."""
        builds = self._builds()
        # A build is loaded once two looks in a row find it unchanged, since CI may still be copying it.
        before, self._seen = self._seen, {name: stamp(path) for name, path in builds.items()}
        loaders: dict[str, Callable[[], Engine]] = {
            name: partial(identify, name, path, [])
            for name, path in builds.items()
            if before.get(name) == self._seen[name]
        }
        loaders.update({name: partial(load_engine, spec) for name, spec in self._specs.items()})
        engines = {}
        for name, load in loaders.items():
            if name in self._engines and self._engines[name].is_intact():
                engines[name] = self._engines[name]
                continue
            try:
                engines[name] = load()
                log.info("engine offered", extra={"engine": name, "digest": engines[name].identity.digest})
            except IselwatchError as error:
                if self._complaints.get(name) != str(error):
                    log.warning("engine not offered: %s", error)
                self._complaints[name] = str(error)
        if engines != self._engines:
            self._engines = engines
            self._publish()

    def _builds(self) -> dict[str, str]:
        """Each entry of the folder is an llc, or a folder with `llc` or `bin/llc` in it."""
        found = {}
        for entry in sorted(self._folder.glob("[!.]*")) if self._folder else ():
            for candidate in (entry / "bin" / "llc", entry / "llc", entry):
                if os.path.isfile(candidate) and os.access(candidate, os.X_OK) and entry.name.isprintable():
                    found[entry.name] = str(candidate.absolute())
                    break
        return found

    def _publish(self) -> None:
        start = self._history.tell()
        self._newest.value = start << 32 | self._history.write(pickle.dumps(self.engines))
