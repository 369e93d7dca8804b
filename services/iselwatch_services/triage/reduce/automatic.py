"""Reducing examples of new failures, which a server does by itself."""

import logging
from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import Connection, exists, func, select

from iselwatch_services.comparisons import models as comparison_models
from iselwatch_services.fleet.workers import can_run, digests_by_worker
from iselwatch_services.queue.jobs import delete_owners
from iselwatch_services.results.outcomes import Outcome
from iselwatch_services.runs.catalog import find_runs, get_run
from iselwatch_services.runs.models import Run, RunState
from iselwatch_services.runs.results import of_result, results_of
from iselwatch_services.store.database import AnyRow, Database, Lock, now
from iselwatch_services.store.schema import (
    comparisons,
    corpus_modules,
    engines,
    failures,
    functions,
    modules,
    results,
    runs,
    shards,
    signatures,
)
from iselwatch_services.store.triage_schema import reductions
from iselwatch_services.triage import requests
from iselwatch_services.triage.models import OPEN_STATES, ReduceRequest, State
from iselwatch_services.triage.reduce.reductions import start_reduction

log = logging.getLogger(__name__)

VAGUE_EXAMPLES = 5
"""How many examples of a vague signature one run adds."""
MOST_TRIES = {False: 3, True: 25}
"""For one signature over all runs, by whether it is vague."""
_RECENT = timedelta(days=1)
_MOST_RUNS = 20
_NOT_REDUCED = (Outcome.PARSE_ERROR, Outcome.LOST)


class AutoReducer:
    """Looks once at each run that ends. Its limits are counted in the store, so a restart is harmless."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._seen: set[int] = set()

    def __call__(self) -> None:
        with self._db.read() as conn:
            offers = digests_by_worker(conn)
            stranded = _stranded(conn, offers)
            recent = _recent_runs(conn, set().union(*offers))
            self._seen &= recent
            fresh = find_runs(conn, [runs.c.id.in_(recent - self._seen)], _MOST_RUNS)
        if stranded:  # a later run that shows the failure queues it again, for its own engine
            with self._db.write(Lock.PLANNING) as conn:
                for reduction_id in stranded:
                    requests.cancel(conn, reductions, reduction_id)
                empty = select(reductions.c.id).where(
                    reductions.c.id.in_(stranded), reductions.c.best.is_(None)
                )
                delete_owners(conn, reductions, conn.scalars(empty).all())
        for run in fresh:
            found = {key for target in run.targets if target.totals for key in target.totals.signatures}
            for signature in sorted(found):
                with self._db.write(Lock.PLANNING) as conn:
                    _reduce_examples(conn, run, signature, offers)
            self._seen.add(run.id)


def _stranded(conn: Connection, offers: list[set[str]]) -> list[int]:
    """Automatic reductions whose engines have left, as those of a CI job do."""
    waiting = requests.select_requests(reductions).with_only_columns(reductions.c.id, reductions.c.engines)
    waiting = waiting.where(reductions.c.automatic, reductions.c.state.is_(None))
    rows = conn.execute(waiting.where(requests.state_of(reductions) == State.QUEUED))
    return [row.id for row in rows if not can_run(offers, *(engine["digest"] for engine in row.engines))]


def _recent_runs(conn: Connection, offered: set[str]) -> set[int]:
    being_compared = exists().where(
        comparisons.c.head_run_id == runs.c.id, comparisons.c.state.in_(comparison_models.OPEN_STATES)
    )
    query = select(runs.c.id).join(engines).where(engines.c.digest.in_(offered), ~being_compared)
    return set(
        conn.scalars(query.where(runs.c.state == RunState.FINISHED, runs.c.finished_at > now() - _RECENT))
    )


def _reduce_examples(conn: Connection, run: Run, key: str, offers: list[set[str]]) -> None:
    signature = conn.execute(select(signatures).where(signatures.c.signature == key)).first()
    if signature is None or signature.outcome in _NOT_REDUCED:
        return
    earlier = conn.execute(requests.select_requests(reductions).where(reductions.c.signature == key)).all()
    earlier = [row for row in earlier if row.state != State.CANCELLED]
    if not signature.vague and any(row.state in (*OPEN_STATES, State.FINISHED) for row in earlier):
        return
    wanted = min(VAGUE_EXAMPLES if signature.vague else 1, MOST_TRIES[signature.vague] - len(earlier))
    if wanted <= 0:
        return
    tried = {(row.module, row.function, row.target) for row in earlier}
    examples = _examples(conn, run, key, len(tried) + wanted)
    for example in [row for row in examples if (row.digest, row.name, row.target) not in tried][:wanted]:
        base = _passing_base(conn, run, example)
        sides = [base, run] if base and can_run(offers, base.engine.digest, run.engine.digest) else [run]
        request = ReduceRequest(
            module_digest=example.digest,
            module=example.path,
            function=example.name,
            target=run.target_name(example.target),
            engine=run.engine.name,
            base=sides[0].engine.name if len(sides) == 2 else None,
            options=run.options,
        )
        started = start_reduction(conn, request, [side.engine.identity for side in sides], key)
        log.info("reduction queued", extra={"run": run.id, "reduction": started, "signature": key})


def _examples(conn: Connection, run: Run, signature: str, limit: int) -> Sequence[AnyRow]:
    """The smallest of each module before the second of any: neighbours tend to share a cause."""
    size = functions.c.ir_instructions
    rank = func.row_number().over(partition_by=shards.c.module_id, order_by=(size, results.c.ordinal))
    query = (
        select(modules.c.digest, corpus_modules.c.path, functions.c.name, results.c.ordinal)
        .add_columns(*shards.c["target", "module_id"])
        .select_from(results_of(run).join(failures, of_result(failures, results)))
        .join(modules, modules.c.id == shards.c.module_id)
        .where(
            results.c.signature == signature,
            ~failures.c.flaky,
            shards.c.target.not_in([target.target for target in run.targets_to_fail]),
            functions.c.name.is_not(None),
        )
    )
    return conn.execute(query.order_by(rank, size.nulls_last(), corpus_modules.c.position).limit(limit)).all()


def _passing_base(conn: Connection, run: Run, example: AnyRow) -> Run | None:
    """The run that this one was last compared with, if the function was selected there."""
    compared = select(comparisons.c.base_run_id).where(comparisons.c.head_run_id == run.id)
    base_id = conn.scalar(compared.order_by(comparisons.c.id.desc()).limit(1))
    if base_id is None:
        return None
    base = get_run(conn, base_id)
    outcome = select(results.c.signature.is_(None)).select_from(results_of(base))
    outcome = outcome.where(
        shards.c.module_id == example.module_id,
        shards.c.target == example.target,
        results.c.ordinal == example.ordinal,
    )
    return base if conn.scalar(outcome) else None
