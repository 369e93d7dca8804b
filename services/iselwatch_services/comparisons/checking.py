"""The jobs of one check for one comparison, and what they found."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection, select, true

from iselwatch_services.checks.check import AppliesTo, Batch, Check, CheckJob, S
from iselwatch_services.comparisons.models import Comparison
from iselwatch_services.comparisons.pairs import BOTH_GOOD, SAME_CODE, Pairs, head
from iselwatch_services.fleet.engines import register_engine
from iselwatch_services.queue.jobs import JobState
from iselwatch_services.queue.types import JobSpec
from iselwatch_services.results.functions import FunctionRef
from iselwatch_services.runs.results import of_function
from iselwatch_services.store.schema import check_results, corpus_modules, functions, jobs, modules, shards

NO_WORKER = "no worker had the engines"
_PAIRS = {AppliesTo.ALL: true(), AppliesTo.CHANGED: ~SAME_CODE}


def check_jobs(conn: Connection, comparison: Comparison, check: Check[Any, Any]) -> list[JobSpec]:
    base_id, head_id = (
        register_engine(conn, run.engine.identity) for run in (comparison.base, comparison.head)
    )
    return [check.job.spec(job, head_id, base_id) for _, job in _plan(conn, comparison, check)]


def summarize_check(conn: Connection, comparison: Comparison, check: Check[Any, S]) -> list[S]:
    ours = select(*jobs.c["id", "payload", "state", "output", "error"]).where(jobs.c.kind == check.job.name)
    ended = {job.payload["head_shard"]: job for job in conn.execute(ours.where(comparison.owner.jobs))}
    summaries = {target.target: check.summary(target=target.name) for target in comparison.head.targets}
    batches, everything = defaultdict(list), 0
    for path, planned in _plan(conn, comparison, check):
        summary, job = summaries[planned.target], ended.get(planned.head_shard)
        if job and job.state == JobState.DONE:
            rows = conn.execute(_FINDINGS.where(check_results.c.job_id == job.id)).all()
            output = check.job.output(**job.output, findings={row.ordinal: row.finding for row in rows})
            places = {
                r.ordinal: FunctionRef(module=path, function=r.name, target=summary.target) for r in rows
            }
            batches[planned.target].append(Batch(output, places))
            reasons = Counter(output.unmeasured.values())
        else:
            reasons = Counter({f"its job was lost: {job.error}" if job else NO_WORKER: len(planned.ordinals)})
        summary.unmeasured = dict(Counter(summary.unmeasured) + reasons)
        summary.functions += len(planned.ordinals) - reasons.total()
        everything += len(planned.ordinals)
    for spec, summary in summaries.items():
        check.summarize(summary, batches[spec], everything)
    return list(summaries.values())


_FINDINGS = (
    select(*check_results.c["ordinal", "finding"], functions.c.name)
    .join_from(check_results, shards, shards.c.id == check_results.c.shard_id)
    .join(functions, of_function(functions, shards, check_results))
    .order_by(check_results.c.ordinal)
)


def _plan(conn: Connection, comparison: Comparison, check: Check[Any, Any]) -> Iterator[tuple[str, CheckJob]]:
    """A job for each shard with pairs that the check applies to, once for each path of its module."""
    ours = select(corpus_modules.c.module_id).where(corpus_modules.c.corpus_id == comparison.head.corpus.id)
    parts = {
        row.id: row.parts
        for row in conn.execute(select(*modules.c["id", "parts"]).where(modules.c.id.in_(ours)))
    }
    pairs = Pairs(comparison.base, comparison.head)
    chosen = (
        select(*pairs.shards.c["path", "module_id", "target", "base_id", "id"], head.c.ordinal)
        .select_from(pairs.joined)
        .where(BOTH_GOOD, _PAIRS[check.applies_to])
    )
    ordinals = defaultdict(list)
    for *shard, ordinal in conn.execute(chosen.order_by(*pairs.order)):
        ordinals[tuple(shard)].append(ordinal)
    for (path, module_id, target, base_shard, head_shard), found in ordinals.items():
        job = CheckJob(
            module=module_id,
            whole=len(parts[module_id]) == 1,
            target=target,
            ordinals=found,
            base_shard=base_shard,
            head_shard=head_shard,
            comparison=None if check.is_repeatable else comparison.id,
            **comparison.head.options.limits,
        )
        yield path, job
