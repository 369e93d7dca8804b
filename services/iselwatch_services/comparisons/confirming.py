"""Running a comparison's new failures once more, to mark those that do not repeat."""

from collections import defaultdict

from sqlalchemy import Connection, select, update

from iselwatch_services.comparisons.models import Comparison
from iselwatch_services.comparisons.pairs import Pairs, head, head_failure
from iselwatch_services.fleet.engines import register_engine
from iselwatch_services.queue.jobs import stop_reuse
from iselwatch_services.queue.types import EngineJob, JobSpec, JobType, Output
from iselwatch_services.runs.results import of_function, of_result
from iselwatch_services.store.schema import failures, functions


class ConfirmJob(EngineJob):
    shard: int
    cases: dict[
        int, tuple[str, str, bool]
    ]  # the function's name, its case and whether it is late, by ordinal


class Confirmation(Output):
    repeated: dict[int, bool]

    def store(self, conn: Connection, job_id: int, payload: ConfirmJob) -> None:
        for ordinal, failed in self.repeated.items():
            conn.execute(
                update(failures)
                .where(failures.c.shard_id == payload.shard, failures.c.ordinal == ordinal)
                .values({"confirmed": True} if failed else {"confirmed": True, "flaky": True})
            )
        if not all(self.repeated.values()):
            stop_reuse(conn, payload.shard)


CONFIRM = JobType("confirm", ConfirmJob, Confirmation, "iselwatch_workers.jobs.confirm:confirm")


def confirmations(conn: Connection, comparison: Comparison) -> list[JobSpec]:
    pairs = Pairs(comparison)
    unconfirmed = (
        select(
            head.c.shard_id,
            head.c.ordinal,
            pairs.shards.c.target,
            functions.c.name,
            head_failure.c.case_digest,
            head.c.late,
        )
        .select_from(pairs.joined.join(head_failure, of_result(head_failure, head)))
        .join(functions, of_function(functions, pairs.shards, head))
        .where(~pairs.base_fails, pairs.head_fails, ~head.c.suspect, head_failure.c.case_digest.is_not(None))
        .where(~head_failure.c.confirmed, ~head_failure.c.flaky)
    )
    cases: defaultdict[tuple[int, str], dict[int, tuple[str, str, bool]]] = defaultdict(dict)
    for shard_id, ordinal, target, name, case, late in conn.execute(unconfirmed):
        cases[shard_id, target][ordinal] = name, case, late is not None
    engine_id, limits = register_engine(conn, comparison.head.engine.identity), comparison.head.options.limits
    return [
        CONFIRM.spec(ConfirmJob(shard=shard_id, target=target, cases=found, **limits), engine_id)
        for (shard_id, target), found in cases.items()
    ]
