"""One worker process: it claims a job, keeps the lease while it works, and commits under the fence."""

import gc
import logging
import tempfile
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from pkgutil import resolve_name

from iselwatch_services.errors import DiskFullError, UnavailableError
from iselwatch_services.job_types import JOB_TYPES
from iselwatch_services.queue import leases
from iselwatch_services.queue.jobs import Owner, stop_reuse
from iselwatch_services.queue.leases import Claim
from iselwatch_services.queue.types import Output
from iselwatch_services.settings import Settings
from iselwatch_services.store.database import Database, retry
from iselwatch_workers.engines.engine import Engine
from iselwatch_workers.jobs.context import JobContext, load_source
from iselwatch_workers.sandbox.process import AbandonedError, Sandboxes
from iselwatch_workers.sandbox.room import NO_ROOM_MESSAGE, has_room

_ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000  # at 700, Python walks the same parsed module over and over

log = logging.getLogger(__name__)


class EngineChangedError(Exception):
    pass


def import_handlers() -> None:
    """Before forking, so that each process need not."""
    for job_type in JOB_TYPES.values():
        resolve_name(job_type.handler)


class Executor:
    def __init__(
        self, db: Database, settings: Settings, worker: str, is_draining: Callable[[], bool] = lambda: False
    ) -> None:
        gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
        db.prepare_statements()
        self._is_draining = is_draining
        self._db = db
        self._settings = settings
        self._worker = worker
        self._sandboxes = Sandboxes()
        # The shards of a large module come in a row, those of base and head in turn.
        self._source = lru_cache(maxsize=2)(partial(load_source, db))

    def close(self) -> None:
        self._sandboxes.close()

    def work_once(self, engines: Mapping[str, Engine], owners: Collection[Owner] = ()) -> bool:
        """Do the next job for these engines, by digest. False if there is none."""
        if not has_room(scratch := tempfile.gettempdir()):  # or it would use up every job's attempts at once
            raise DiskFullError(f"{scratch}: {NO_ROOM_MESSAGE}; make room, or set TMPDIR")
        job = leases.claim(self._db, self._worker, list(engines), self._settings.lease_seconds, owners)
        if job is None:
            return False
        runs = [owner.id for owner in job.owners if owner.kind == "run"]
        context = {"shard": job.id, "kind": job.kind, "attempt": job.attempt, "runs": runs}
        started = time.monotonic()
        try:
            with self._keeping_lease(job):
                stored = self._do(job, engines)
        except AbandonedError:
            stored = False
            with suppress(UnavailableError):  # if the job is still ours, it goes back at once
                leases.give_back(self._db, job, "its worker stopped it", self._settings.max_attempts)
        except DiskFullError:  # not the job's fault: it comes back when its lease runs out
            raise
        except Exception as error:  # ours: whatever an engine does wrong is a result
            self._sandboxes.close()
            reason = f"{type(error).__name__}: {error}".partition("\n")[0].replace("\0", "")[:500]
            log.exception("job failed: %s", reason, extra=context)
            with suppress(UnavailableError):  # the lease will run out instead
                leases.give_back(self._db, job, reason, self._settings.max_attempts)
            return True
        seconds = round(time.monotonic() - started, 3)
        log.info("job done" if stored else "job was taken away", extra={**context, "seconds": seconds})
        return True

    def _do(self, job: Claim, engines: Mapping[str, Engine]) -> bool:
        job_type, patience = JOB_TYPES[job.kind], self._settings.lease_seconds
        payload = job_type.payload.model_validate(job.payload)
        context = JobContext(job, self._db, engines, self._sandboxes, self._source)
        self._sandboxes.ran_unknown_code = False
        output: Output = retry(lambda: resolve_name(job_type.handler)(context, payload), patience) or Output()
        for engine in context.engines:
            if not engine.is_intact():
                raise EngineChangedError(
                    f"the files of engine {engine.identity.name!r} changed while it was in use"
                )

        def commit() -> bool:
            with self._db.write() as conn:
                if held := leases.finish(conn, job, output.model_dump(mode="json")):
                    output.store(conn, job.id, payload)
                    for step in context.on_commit:
                        step(conn)
                    if self._sandboxes.ran_unknown_code:
                        stop_reuse(conn, job.id)
            return held

        return retry(commit, patience)

    @contextmanager
    def _keeping_lease(self, job: Claim) -> Iterator[None]:
        abandon, done = self._sandboxes.abandon, threading.Event()
        lease = self._settings.lease_seconds
        # Far beyond what the engine's limits allow. Renewing for ever would keep a stuck process's job.
        deadline = (
            time.monotonic() + 3600 + 10 * job.payload.get("timeout", 0) * job.payload.get("count", 500)
        )

        def renew() -> None:
            while not done.wait(min(lease / 4, 2)):
                with suppress(UnavailableError):
                    # A shard is worth finishing before the worker leaves; a reduction may take minutes.
                    in_the_way = JOB_TYPES[job.kind].resumable and self._is_draining()
                    if in_the_way or time.monotonic() > deadline or not leases.renew(self._db, job, lease):
                        abandon.set()
                        return

        abandon.clear()
        keeper = threading.Thread(target=renew, name="lease", daemon=True)
        keeper.start()
        try:
            yield
        finally:
            done.set()
            keeper.join()
