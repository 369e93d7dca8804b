"""The jobs that measure a comparison's functions, and finding their answers again."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, Connection, select

from iselwatch_services.comparisons.pairs import SAME_CODE, Pairs, base, head
from iselwatch_services.queue.jobs import JobKind, JobSpec, JobState
from iselwatch_services.runs.models import Run, limits_of
from iselwatch_services.runs.summary import FunctionRef
from iselwatch_services.store.schema import corpus_modules, functions, jobs, modules, runs

NO_WORKER = "no worker had the engines"


@dataclass
class ShardPair:
    """Some functions that both sides selected, of one shard."""

    module_id: int
    path: str
    target: str
    whole: bool
    ordinals: list[int] = field(default_factory=list)


class Plan:
    def __init__(self, conn: Connection, comparison_id: int, base_run: Run, head_run: Run) -> None:
        self._conn = conn
        self._comparison_id = comparison_id
        self._pairs = Pairs(base_run, head_run)
        self.head_run = head_run
        self._base_engine, self._head_engine = (
            conn.execute(select(runs.c.engine_id).where(runs.c.id == run.id)).scalar_one()
            for run in (base_run, head_run)
        )

    def size_jobs(self) -> Iterator[tuple[ShardPair, JobSpec, JobSpec]]:
        for pair in self._shard_pairs(~SAME_CODE):
            payload = self._payload(pair)
            yield (
                pair,
                JobSpec(JobKind.SIZE, self._base_engine, payload),
                JobSpec(JobKind.SIZE, self._head_engine, payload),
            )

    def timing_jobs(self) -> Iterator[tuple[ShardPair, JobSpec]]:
        """Times belong to one machine and one moment, so no other comparison shares these jobs."""
        for pair in self._shard_pairs():
            payload = {**self._payload(pair), "comparison": self._comparison_id}
            yield pair, JobSpec(JobKind.TIME, self._head_engine, payload, partner_id=self._base_engine)

    def answer(self, spec: JobSpec) -> dict[str, Any]:
        """The job's output, or else `error` with the reason."""
        done = select(jobs.c.output).where(jobs.c.key == spec.key, jobs.c.state == JobState.DONE)
        return self._conn.scalar(done) or {"error": NO_WORKER}

    def function(self, pair: ShardPair, ordinal: int) -> FunctionRef:
        name = select(functions.c.name).where(
            functions.c.module_id == pair.module_id, functions.c.ordinal == ordinal
        )
        return FunctionRef(
            module=pair.path, function=self._conn.scalar(name), target=self.head_run.target_name(pair.target)
        )

    def _payload(self, pair: ShardPair) -> dict[str, Any]:
        return {
            "module": pair.module_id,
            "target": pair.target,
            "whole": pair.whole,
            "ordinals": pair.ordinals,
            **limits_of(self.head_run.options),
        }

    def _shard_pairs(self, *conditions: ColumnElement[bool]) -> list[ShardPair]:
        ours = select(corpus_modules.c.module_id).where(corpus_modules.c.corpus_id == self.head_run.corpus.id)
        parts = {
            row.id: row.parts
            for row in self._conn.execute(select(*modules.c["id", "parts"]).where(modules.c.id.in_(ours)))
        }
        shards = self._pairs.shards
        selected = (
            select(*shards.c["id", "module_id", "path", "target"], head.c.ordinal)
            .select_from(self._pairs.joined)
            .where(base.c.code.is_not(None), head.c.code.is_not(None), *conditions)
            .order_by(*self._pairs.order)
        )
        found: dict[tuple[int, str], ShardPair] = {}
        for row in self._conn.execute(selected):
            if (row.id, row.path) not in found:
                found[row.id, row.path] = ShardPair(
                    row.module_id, row.path, row.target, len(parts[row.module_id]) == 1
                )
            found[row.id, row.path].ordinals.append(row.ordinal)
        return list(found.values())
