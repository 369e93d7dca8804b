"""The jobs that a comparison adds to those of its runs. They are linked to the head run.

A comparison does without those that no worker can do. Every failure was already run twice in its shard,
and the report says what was not measured.
"""

from collections import defaultdict

from sqlalchemy import Connection, select

from iselwatch_services.comparisons.catalog import KINDS_OF_STAGE, load_checks
from iselwatch_services.comparisons.models import Comparison, ComparisonState
from iselwatch_services.comparisons.pairs import Pairs, base, head, head_failure
from iselwatch_services.fleet.workers import Available, can_run
from iselwatch_services.measurements.plan import Plan
from iselwatch_services.queue.jobs import IS_OPEN, JobKind, JobSpec, enqueue, has_jobs, of_run, release_jobs
from iselwatch_services.results.outcomes import Outcome
from iselwatch_services.runs.models import limits_of
from iselwatch_services.runs.results import of_result
from iselwatch_services.store.schema import jobs, runs


def queue_work(
    conn: Connection, comparison: Comparison, stage: ComparisonState, available: Available
) -> None:
    specs = (
        _confirmations(conn, comparison)
        if stage == ComparisonState.CONFIRMING
        else _measurements(conn, comparison)
    )
    enqueue(
        conn,
        comparison.head.id,
        [spec for spec in specs if can_run(available, spec.engine_id, spec.partner_id)],
    )


def has_work(conn: Connection, comparison: Comparison, stage: ComparisonState, available: Available) -> bool:
    """Whether the stage has jobs left, once those are dropped whose workers have gone."""
    of_stage = jobs.c.kind.in_(KINDS_OF_STAGE[stage])
    needs = (
        select(jobs.c.engine_id, jobs.c.partner_id)
        .where(of_run(comparison.head.id), of_stage, IS_OPEN)
        .distinct()
    )
    for engine_id, partner_id in conn.execute(needs).all():
        if not can_run(available, engine_id, partner_id):
            release_jobs(
                conn,
                comparison.head.id,
                of_stage,
                jobs.c.engine_id == engine_id,
                jobs.c.partner_id == partner_id,
            )
    return has_jobs(conn, comparison.head.id, of_stage, IS_OPEN)


def release_work(conn: Connection, comparison: Comparison) -> None:
    for kinds in KINDS_OF_STAGE.values():
        release_jobs(conn, comparison.head.id, jobs.c.kind.in_(kinds))


def _measurements(conn: Connection, comparison: Comparison) -> list[JobSpec]:
    checks = load_checks(conn, comparison.id)
    plan = Plan(conn, comparison.id, comparison.base, comparison.head)
    specs = [spec for _, *sides in plan.size_jobs() for spec in sides] if checks.wants_size else []
    return specs + ([spec for _, spec in plan.timing_jobs()] if checks.wants_timing else [])


def _confirmations(conn: Connection, comparison: Comparison) -> list[JobSpec]:
    engine_id = conn.scalar(select(runs.c.engine_id).where(runs.c.id == comparison.head.id))
    pairs = Pairs(comparison.base, comparison.head)
    unconfirmed = (
        select(head.c.shard_id, head.c.ordinal, pairs.shards.c.target)
        .select_from(pairs.joined.join(head_failure, of_result(head_failure, head)))
        .where(
            base.c.outcome == Outcome.OK,
            head.c.outcome != Outcome.LOST,
            ~head_failure.c.confirmed,
            ~head_failure.c.flaky,
        )
    )
    ordinals = defaultdict(set)
    for shard_id, ordinal, target in conn.execute(unconfirmed):
        ordinals[shard_id, target].add(ordinal)
    limits = limits_of(comparison.head.options)
    return [
        JobSpec(
            JobKind.CONFIRM,
            engine_id,
            {"shard": shard_id, "target": target, "ordinals": sorted(found), **limits},
        )
        for (shard_id, target), found in ordinals.items()
    ]
