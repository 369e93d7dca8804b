"""The jobs of one check for one comparison, and what they found."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, case, false, func, select, true

from iselwatch_services.checks.check import AppliesTo, Batch, Check, CheckJob, OtherModule, S
from iselwatch_services.comparisons.changes import Changes
from iselwatch_services.comparisons.diffs import short_diff
from iselwatch_services.comparisons.models import Comparison
from iselwatch_services.comparisons.pairs import (
    OTHER_CODE,
    OTHER_SELECTION,
    Pairs,
    base,
    has_refused_code,
    head,
)
from iselwatch_services.comparisons.search import PairQuery
from iselwatch_services.comparisons.tallies import DIFFED
from iselwatch_services.fleet.engines import register_engine
from iselwatch_services.queue.jobs import JobState
from iselwatch_services.queue.types import JobSpec
from iselwatch_services.results.functions import FunctionRef
from iselwatch_services.results.outcomes import Outcome
from iselwatch_services.runs.results import of_function
from iselwatch_services.store.bulk import batches
from iselwatch_services.store.database import AnyRow
from iselwatch_services.store.schema import check_results, corpus_modules, functions, jobs, modules

NO_WORKER = "no worker had the engines"


def check_jobs(conn: Connection, comparison: Comparison, check: Check[Any, Any]) -> list[JobSpec]:
    base_id, head_id = (
        register_engine(conn, run.engine.identity) for run in (comparison.base, comparison.head)
    )
    planned = [job for _, job in _plan(conn, comparison, check)]
    keys = batches([job.code_key for job in planned if job.code_key])
    done = {key for batch in keys for key in conn.scalars(select(jobs.c.key).where(jobs.c.key.in_(batch)))}
    return [
        replace(check.job.spec(job, head_id, base_id), done_as=job.code_key if job.code_key in done else None)
        for job in planned
    ]


def count_planned(conn: Connection, comparison: Comparison, check: Check[Any, Any]) -> int:
    return sum(len(job.ordinals) for _, job in _plan(conn, comparison, check))


def summarize_check(conn: Connection, comparison: Comparison, check: Check[Any, S]) -> list[S]:
    ours = select(*jobs.c["id", "payload", "state", "output", "error"]).where(jobs.c.kind == check.job.name)
    ended = {_place(CheckJob(**job.payload)): job for job in conn.execute(ours.where(comparison.owner.jobs))}
    summaries = {target.target: check.summary(target=target.name) for target in comparison.head.targets}
    outputs, everything, weigher = defaultdict(list), 0, _Weigher(conn, comparison)
    for path, planned in _plan(conn, comparison, check):
        summary, job = summaries[planned.target], ended.get(_place(planned))
        if job and job.state == JobState.DONE:
            rows = conn.execute(_FINDINGS.where(check_results.c.job_id == job.id)).all()
            rows = list(weigher.weighed(planned, rows)) if check.has_figures else rows
            output = check.job.output(**job.output, findings={row.ordinal: row.finding for row in rows})
            places = {r.ordinal: FunctionRef(**r._mapping, module=path, target=summary.target) for r in rows}
            outputs[planned.target].append(Batch(output, places))
            reasons = Counter(output.unmeasured.values())
        else:
            reasons = Counter({f"its job was lost: {job.error}" if job else NO_WORKER: len(planned.ordinals)})
        summary.unmeasured = dict(Counter(summary.unmeasured) + reasons)
        summary.functions += len(planned.ordinals) - reasons.total()
        everything += len(planned.ordinals)
    for spec, summary in summaries.items():
        check.summarize(summary, outputs[spec], everything)
        for function in check.worst(summary)[:DIFFED]:
            function.diff = _diff(conn, comparison, function)
    return list(summaries.values())


class _Weigher:
    """Figures are added up without wrong code, and without further copies of an inline function."""

    def __init__(self, conn: Connection, comparison: Comparison) -> None:
        wrong = select(*Pairs(comparison).found.c["module_id", "target", "ordinal"])
        self._wrong = set(map(tuple, conn.execute(wrong)))
        self._seen: set[tuple[Any, ...]] = set()

    def weighed(self, job: CheckJob, rows: Sequence[AnyRow]) -> Iterator[AnyRow]:
        for row in rows:
            copy = (row.odr, job.target, *row.finding.values())
            if (job.module, job.target, row.ordinal) not in self._wrong and copy not in self._seen:
                self._seen |= set() if row.odr is None else {copy}
                yield row


def _diff(conn: Connection, comparison: Comparison, function: FunctionRef) -> str | None:
    query = PairQuery(
        **function.model_dump(include={"module", "function", "target"}), diff=True, code_diff=True
    )
    diffs = [pair.code_diff or pair.diff for pair in Changes(conn, comparison, query).page().items]
    return next(map(short_diff, filter(None, diffs)), None)


_FINDINGS = (
    select(*check_results.c["ordinal", "finding"], functions.c.name.label("function"))
    .add_columns(*functions.c["demangled", "source", "odr"])
    .join_from(check_results, functions, of_function(functions, check_results, check_results))
    .order_by(check_results.c.ordinal)
)


def _place(job: CheckJob) -> tuple[int, str, int, int | None]:
    return job.module, job.target, job.ordinals[0], job.base.module if job.base else None


def _plan(conn: Connection, comparison: Comparison, check: Check[Any, Any]) -> Iterator[tuple[str, CheckJob]]:
    """A job for each shard with pairs that the check applies to, once for each path of its module."""
    ours = select(corpus_modules.c.module_id).where(corpus_modules.c.corpus_id == comparison.head.corpus.id)
    parts = {
        row.id: row.parts
        for row in conn.execute(select(*modules.c["id", "parts"]).where(modules.c.id.in_(ours)))
    }
    pairs, is_by_code = (
        Pairs(comparison),
        check.applies_to == AppliesTo.NEW_CODE,
    )
    have_code = base.c.finished.is_not(None) & head.c.finished.is_not(None)
    is_judged = func.coalesce(base.c.late, base.c.outcome).not_in((Outcome.PARSE_ERROR, Outcome.LOST))
    are_good, base_compiles = (
        ~pairs.base_fails & ~pairs.head_fails,
        ~pairs.base_fails | has_refused_code(base),
    )
    applies = {
        AppliesTo.ALL: are_good,
        AppliesTo.CHANGED: are_good & case((have_code, OTHER_CODE), else_=OTHER_SELECTION),
        AppliesTo.NEW_CODE: head.c.finished.is_not(None)
        & (~pairs.head_fails | (pairs.base_fails & has_refused_code(head)))
        & case((base_compiles, OTHER_CODE), else_=is_judged),
    }[check.applies_to]
    chosen = (
        select(*pairs.shards.c["path", "module_id", "target", "id"])
        .add_columns(*(pairs.base_place[name] for name in ("module_id", "target", "ordinal")), head.c.ordinal)
        .add_columns(case((base_compiles, base.c.finished)).label("base"), head.c.finished)
        .select_from(pairs.joined)
        .where(applies, true() if pairs.are_finished or not is_by_code else false())
    )
    by_shard: defaultdict[tuple[Any, ...], dict[int, tuple[str, str]]] = defaultdict(dict)
    base_ordinals: defaultdict[tuple[Any, ...], dict[int, int]] = defaultdict(dict)
    for *shard, base_ordinal, ordinal, before, after in conn.execute(chosen.order_by(*pairs.order)):
        base_ordinals[tuple(shard)][ordinal] = base_ordinal
        by_shard[tuple(shard)][ordinal] = (before or b"").hex(), (after or b"").hex()
    for key, codes in by_shard.items():
        path, module_id, target, _, base_module, base_target = key
        job = CheckJob(
            module=module_id,
            whole=len(parts[module_id]) == 1,
            target=target,
            ordinals=list(codes),
            comparison=None if check.is_repeatable else comparison.id,
            **comparison.head.options.limits,
        )
        if (base_module, base_target) != (module_id, target):
            job.base = OtherModule(module=base_module, target=base_target, ordinals=base_ordinals[key])
        if is_by_code:
            job.codes, job.unmatched = (
                codes,
                [ordinal for ordinal, (before, _) in codes.items() if not before],
            )
            job.code_key = check.job.spec(job).key if comparison.head.options.use_cache else None
            job.comparison = None if job.code_key else comparison.id
        yield path, job
