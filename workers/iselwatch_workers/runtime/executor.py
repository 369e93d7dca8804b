"""One worker process: it claims a job, keeps the lease while it works, and commits under the fence."""

import logging
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress

from iselwatch_services.errors import DiskFullError, UnavailableError
from iselwatch_services.queue import leases
from iselwatch_services.queue.jobs import JobKind, stop_reuse
from iselwatch_services.queue.leases import Claim
from iselwatch_services.settings import Settings
from iselwatch_services.store.database import Database, patiently
from iselwatch_workers.engines.engine import Engine
from iselwatch_workers.runtime.handlers import Answer, JobContext
from iselwatch_workers.sandbox.process import AbandonedError

log = logging.getLogger(__name__)


class EngineChangedError(Exception):
    pass


class Executor:
    def __init__(
        self, db: Database, settings: Settings, worker: str, is_draining: Callable[[], bool] = lambda: False
    ) -> None:
        self._is_draining = is_draining
        self._db = db
        self._settings = settings
        self._worker = worker
        self._context = JobContext(db)

    def close(self) -> None:
        self._context.sandboxes.close()

    def work_once(self, engines: Mapping[str, Engine], run_ids: Collection[int] | None = None) -> bool:
        """Do the next job for these engines, by digest. False if there is none."""
        job = leases.claim(self._db, self._worker, list(engines), self._settings.lease_seconds, run_ids)
        if job is None:
            return False
        context = {"shard": job.id, "kind": job.kind, "attempt": job.attempt, "runs": job.run_ids}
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
            self._context.sandboxes.close()
            reason = f"{type(error).__name__}: {error}".partition("\n")[0].replace("\0", "")[:500]
            log.exception("job failed: %s", reason, extra=context)
            with suppress(UnavailableError):  # the lease will run out instead
                leases.give_back(self._db, job, reason, self._settings.max_attempts)
            return True
        seconds = round(time.monotonic() - started, 3)
        log.info("job done" if stored else "job was taken away", extra={**context, "seconds": seconds})
        return True

    def _do(self, job: Claim, engines: Mapping[str, Engine]) -> bool:
        patience = self._settings.lease_seconds
        self._context.sandboxes.ran_unknown_code = False
        answer = patiently(lambda: self._context.do(job, engines), patience)
        engine = engines.get(job.engine_digest or "")
        if engine and not engine.is_intact():
            raise EngineChangedError(
                f"the files of engine {engine.identity.name!r} changed while it was in use"
            )
        return patiently(lambda: self._commit(job, answer), patience)

    def _commit(self, job: Claim, answer: Answer) -> bool:
        with self._db.write() as conn:
            if held := leases.finish(conn, job, answer.output):
                answer.store(conn)
                if self._context.sandboxes.ran_unknown_code:
                    stop_reuse(conn, job.id)
        return held

    @contextmanager
    def _keeping_lease(self, job: Claim) -> Iterator[None]:
        abandon, done = self._context.sandboxes.abandon, threading.Event()
        lease = self._settings.lease_seconds
        # Far beyond what the engine's limits allow. Renewing for ever would keep a stuck process's job.
        deadline = (
            time.monotonic() + 3600 + 10 * job.payload.get("timeout", 0) * job.payload.get("count", 500)
        )

        def renew() -> None:
            while not done.wait(min(lease / 4, 2)):
                with suppress(UnavailableError):
                    # A shard is worth finishing before the worker leaves; a reduction may take minutes.
                    in_the_way = job.kind == JobKind.REDUCE and self._is_draining()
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
