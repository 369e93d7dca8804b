"""Running a comparison's new failures once more, to mark those that do not repeat."""

from sqlalchemy import Connection, select, update

from iselwatch_services.comparisons.models import Comparison
from iselwatch_services.comparisons.pairs import Pairs, head, head_failure
from iselwatch_services.fleet.engines import register_engine
from iselwatch_services.queue.jobs import stop_reuse
from iselwatch_services.queue.types import EngineJob, JobSpec, JobType, Output
from iselwatch_services.results.outcomes import Outcome
from iselwatch_services.runs.results import of_function, of_result
from iselwatch_services.store.schema import failures, functions


class ConfirmJob(EngineJob):
    shard: int
    cases: dict[int, tuple[str, str, bool]]
    """The function's name, its case and whether it is late, by ordinal."""
    hangs: list[int] = []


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
            head.c.outcome,
        )
        .select_from(pairs.joined.join(head_failure, of_result(head_failure, head)))
        .join(functions, of_function(functions, pairs.shards, head))
        .where(~pairs.base_fails, pairs.head_fails, ~head.c.suspect, head_failure.c.case_digest.is_not(None))
        .where(~head_failure.c.confirmed, ~head_failure.c.flaky)
    )
    planned: dict[tuple[int, str], ConfirmJob] = {}
    for shard_id, ordinal, target, name, case, late, outcome in conn.execute(unconfirmed):
        fresh = ConfirmJob(shard=shard_id, target=target, cases={}, **comparison.head.options.limits)
        job = planned.setdefault((shard_id, target), fresh)
        job.cases[ordinal] = name, case, late is not None
        job.hangs += [ordinal] * (Outcome.TIMEOUT in (outcome, late))
    engine_id = register_engine(conn, comparison.head.engine.identity)
    return [CONFIRM.spec(job, engine_id) for job in planned.values()]
