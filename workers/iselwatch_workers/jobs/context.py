"""What the handler of a job works with."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from sqlalchemy import Connection

from iselwatch_services.checks.check import SIDES, CheckJob
from iselwatch_services.corpora.catalog import load_module
from iselwatch_services.corpora.outlines import load_outline
from iselwatch_services.queue.leases import Claim
from iselwatch_services.queue.types import EngineJob
from iselwatch_services.store.database import Database
from iselwatch_services.targets import Target
from iselwatch_workers.engines.driver import Driver, Limits
from iselwatch_workers.engines.engine import Engine
from iselwatch_workers.jobs.source import Source
from iselwatch_workers.sandbox.process import Sandboxes


def load_source(db: Database, module_id: int, driver: Driver) -> Source:
    with db.read() as conn:
        return Source(load_module(conn, module_id), driver)


@dataclass(frozen=True)
class CheckedSide:
    """A check's functions as one side has them, by head's ordinals. With two corpora, each has its own IR."""

    source: Source
    names: dict[int, str]
    symbols: dict[int, str]  # what the engine calls them


@dataclass(frozen=True)
class JobContext:
    claim: Claim
    db: Database
    offered: Mapping[str, Engine]  # all of this worker, by digest
    sandboxes: Sandboxes
    source: Callable[[int, Driver], Source]  # `load_source`, which remembers the last few
    on_commit: list[Callable[[Connection], object]] = field(default_factory=list)
    """Steps for the transaction that marks the job done."""

    @property
    def engines(self) -> list[Engine]:
        """Base, if the job has one, and head."""
        return [self.offered[key] for key in (self.claim.partner_digest, self.claim.engine_digest) if key]

    def drivers(self, job: EngineJob) -> list[Driver]:
        limits = Limits(job.timeout, job.memory_mib)
        return [Driver(engine, Target.of(job.target), limits, self.sandboxes) for engine in self.engines]

    def sides(self, job: CheckJob) -> list[CheckedSide]:
        """Base, if the job has one, and head."""
        found = []
        for side, driver in zip(SIDES[-len(self.engines) :], self.drivers(job), strict=True):
            places = {ordinal: job.place(side, ordinal) for ordinal in job.ordinals}
            own, unit = (
                {ordinal: each["ordinal"] for ordinal, each in places.items()},
                places[job.ordinals[0]],
            )
            source = self.source(unit["module_id"], replace(driver, asked=Target.of(unit["target"])))
            listed = self.names(unit["module_id"], sorted(own.values()))
            names = {ordinal: listed[each] for ordinal, each in own.items()}
            found.append(CheckedSide(source, names, {n: source.symbol(own[n], names[n]) for n in own}))
        return found

    def names(self, module_id: int, ordinals: Sequence[int]) -> dict[int, str]:
        with self.db.read() as conn:
            found = load_outline(conn, module_id, ordinals[0], ordinals[-1] - ordinals[0] + 1)
        return {ordinal: found[ordinal].name for ordinal in ordinals}
