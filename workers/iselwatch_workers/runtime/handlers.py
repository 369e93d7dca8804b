"""What a worker does for each kind of job. Each returns the step that stores its answer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from typing import Any

from sqlalchemy import Connection

from iselwatch_services.comparisons.planner import record_confirmation
from iselwatch_services.corpora.catalog import load_module
from iselwatch_services.corpora.outlines import load_outline, store_outline
from iselwatch_services.queue.jobs import JobKind
from iselwatch_services.queue.leases import Claim
from iselwatch_services.results.writer import ShardRows
from iselwatch_services.runs.reproducers import load_case, shard_cases
from iselwatch_services.store.database import Database
from iselwatch_services.targets import parse_target
from iselwatch_workers.checks.size import measure_sizes
from iselwatch_workers.checks.timing import measure_times
from iselwatch_workers.engines.driver import Driver, Limits
from iselwatch_workers.engines.engine import Engine
from iselwatch_workers.ir.names import is_traceable
from iselwatch_workers.jobs import probe
from iselwatch_workers.jobs.outline import outline_module
from iselwatch_workers.jobs.selection import select_shard
from iselwatch_workers.jobs.source import Source
from iselwatch_workers.runtime import triage
from iselwatch_workers.sandbox.process import Sandboxes


@dataclass(frozen=True)
class Answer:
    output: dict[str, Any] | None = None  # kept on the job
    store: Callable[[Connection], None] = field(default=lambda conn: None)


class JobContext:
    """One process's means of doing jobs."""

    def __init__(self, db: Database) -> None:
        self.db = db
        self.sandboxes = Sandboxes()
        # The shards of a large module come in a row, those of base and head in turn.
        self._source = lru_cache(maxsize=2)(self._load_source)

    def do(self, job: Claim, engines: Mapping[str, Engine]) -> Answer:
        if job.engine_digest is None:
            return self._list(job)
        engine = engines[job.engine_digest]
        limits = Limits(job.payload.get("timeout", probe.TIMEOUT), job.payload["memory_mib"])
        driver = Driver(engine, parse_target(job.payload["target"]), limits, self.sandboxes)
        if job.kind in (JobKind.REDUCE, JobKind.EXPLAIN):
            return Answer(store=triage.do(job, self.db, driver, engines))
        if job.kind in (JobKind.SIZE, JobKind.TIME):
            partners = [replace(driver, engine=engines[job.partner_digest])] if job.partner_digest else []
            return self._measure(job, [*partners, driver])
        handlers = {JobKind.PROBE: self._probe, JobKind.SELECT: self._select, JobKind.CONFIRM: self._confirm}
        return handlers[job.kind](job, driver)

    def _list(self, job: Claim) -> Answer:
        module_id = job.payload["module"]
        with self.db.read() as conn:
            content = load_module(conn, module_id)
        outline, parts = outline_module(content, self.sandboxes)
        return Answer(store=lambda conn: store_outline(conn, module_id, outline, parts))

    def _probe(self, job: Claim, driver: Driver) -> Answer:
        return Answer(probe.probe(driver).model_dump(), triage.list_patterns(driver))

    def _select(self, job: Claim, driver: Driver) -> Answer:
        module_id, count = job.payload["module"], job.payload["count"]
        with self.db.read() as conn:
            outline = load_outline(conn, module_id, job.payload["first"], count)
        is_whole = job.payload["whole"]
        source = (self._load_source if is_whole else self._source)(module_id, driver)
        names = {ordinal: function.name for ordinal, function in outline.items()}
        output = select_shard(driver, source, names, is_whole_module=is_whole)
        return Answer(store=ShardRows(job.id, output, outline).store)

    def _confirm(self, job: Claim, driver: Driver) -> Answer:
        @cache
        def selected_in(case: str) -> set[str] | None:
            with self.db.read() as conn:
                content = load_case(conn, case)
            attempt = driver.select(content, watched=True)
            return None if attempt.failures else set(attempt.selected)

        def fails(name: str, case: str) -> bool:
            selected = selected_in(case)
            return selected is None or (is_traceable(name) and name not in selected)

        shard_id = job.payload["shard"]
        with self.db.read() as conn:
            cases = shard_cases(conn, shard_id, job.payload["ordinals"])
        repeated = {ordinal: fails(name, case) for ordinal, name, case in cases}
        return Answer(store=lambda conn: record_confirmation(conn, shard_id, repeated))

    def _measure(self, job: Claim, drivers: list[Driver]) -> Answer:
        module_id, ordinals, is_whole = job.payload["module"], job.payload["ordinals"], job.payload["whole"]
        with self.db.read() as conn:
            outline = load_outline(conn, module_id, ordinals[0], ordinals[-1] - ordinals[0] + 1)
        names = {ordinal: outline[ordinal].name for ordinal in ordinals}
        sources = [self._source(module_id, driver) for driver in drivers]
        if job.kind == JobKind.TIME:
            return Answer(measure_times(sources, names, is_whole_module=is_whole))
        return Answer(measure_sizes(sources[0], names, is_whole_module=is_whole))

    def _load_source(self, module_id: int, driver: Driver) -> Source:
        with self.db.read() as conn:
            return Source(load_module(conn, module_id), driver)
