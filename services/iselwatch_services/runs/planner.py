"""A run's stages: probe each target, list each module, select each shard, add up.

A stage is planned when the jobs of the one before have ended, so any process can move a run on.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence

from sqlalchemy import Connection, delete, insert, select, update

from iselwatch_services.corpora.catalog import Corpus
from iselwatch_services.errors import ConflictError, InputError
from iselwatch_services.fleet.engines import EngineIdentity, register_engine
from iselwatch_services.queue.jobs import (
    IS_OPEN,
    JobKind,
    JobSpec,
    JobState,
    enqueue,
    give_up,
    has_jobs,
    of_run,
    release_jobs,
    stop_reuse,
)
from iselwatch_services.results.outcomes import Outcome
from iselwatch_services.results.records import UNLISTED, Failure, ShardOutput, Signature
from iselwatch_services.results.totals import Totals
from iselwatch_services.results.writer import ShardRows
from iselwatch_services.runs.catalog import get_run
from iselwatch_services.runs.models import OPEN_STATES, Labels, RunOptions, RunState
from iselwatch_services.runs.probes import Probe
from iselwatch_services.runs.work import Place, enqueue_shards, probe_spec
from iselwatch_services.store.database import AnyRow, now
from iselwatch_services.store.schema import corpus_modules, jobs, modules, run_jobs, run_targets, runs, shards
from iselwatch_services.targets import architecture_of, parse_target


def start_run(
    conn: Connection,
    corpus: Corpus,
    engine: EngineIdentity,
    targets: Sequence[str],
    options: RunOptions,
    labels: Labels,
) -> int:
    """Create a run and queue what can be queued. Like all of this module, it needs `Lock.PLANNING`."""
    names: dict[str, str] = {}
    for name in targets:
        names.setdefault(parse_target(name).spec, name)
    if not names:
        raise InputError("a run needs at least one target")
    run = conn.execute(
        insert(runs)
        .values(
            corpus_id=corpus.id,
            engine_id=register_engine(conn, engine),
            engine_name=engine.name,
            engine_command=engine.command,
            state=RunState.PROBING,
            created_at=now(),
            **dict(options),
            **dict(labels),
        )
        .returning(runs)
    ).one()
    conn.execute(
        insert(run_targets),
        [
            {"run_id": run.id, "position": i, "name": name, "target": spec}
            for i, (spec, name) in enumerate(names.items())
        ],
    )
    _plan_probes(conn, run)
    advance_run(conn, run.id)
    return int(run.id)


def advance_run(conn: Connection, run_id: int) -> None:
    """Move the run through every stage that has no work left."""
    while True:
        run = conn.execute(select(runs).where(runs.c.id == run_id, runs.c.state.in_(OPEN_STATES))).first()
        if run is None or has_jobs(conn, run_id, IS_OPEN):
            return
        _AFTER[run.state](conn, run)


def cancel_run(conn: Connection, run_id: int) -> None:
    if get_run(conn, run_id).is_open:
        release_jobs(conn, run_id)
        _set_state(conn, run_id, RunState.CANCELLED)


def retry_run(conn: Connection, run_id: int) -> None:
    """Queue again what a run lost, or what was left when it was cancelled."""
    run = get_run(conn, run_id)
    if run.state == RunState.REJECTED:
        raise ConflictError(f"run {run_id} was rejected: {run.error}")
    lost = jobs.c.state == JobState.LOST
    if run.is_open or (run.state == RunState.FINISHED and not has_jobs(conn, run_id, lost)):
        return
    conn.execute(
        delete(run_jobs).where(
            run_jobs.c.run_id == run_id, run_jobs.c.job_id.in_(select(jobs.c.id).where(lost))
        )
    )
    conn.execute(update(run_targets).where(run_targets.c.run_id == run_id).values(totals=None))
    _set_state(conn, run_id, RunState.PROBING)
    _plan_probes(conn, conn.execute(select(runs).where(runs.c.id == run_id)).one())
    advance_run(conn, run_id)


def _plan_probes(conn: Connection, run: AnyRow) -> None:
    probed = {job.payload["target"] for job in _probes(conn, run.id)}
    specs = [
        probe_spec(run.engine_id, target.target, run.memory_mib)
        for target in _targets(conn, run.id)
        if target.target not in probed
    ]
    enqueue(conn, run.id, specs, reuse=run.use_cache)


def _after_probing(conn: Connection, run: AnyRow) -> None:
    names = {target.target: target.name for target in _targets(conn, run.id)}
    for job in _probes(conn, run.id):
        # A lost probe proves nothing: the run goes on, and its shards speak for themselves.
        if job.output and (reason := Probe(**job.output).objection(run.allow_unknown_features)):
            stop_reuse(conn, job.id)  # the cause may be mended without the engine changing
            error = (
                f"engine {run.engine_name!r} cannot serve target {names[job.payload['target']]!r}: {reason}"
            )
            _set_state(conn, run.id, RunState.REJECTED, error)
            return
    unlisted = [module for module in _modules(conn, run) if module.parts is None]
    enqueue(conn, run.id, [JobSpec(JobKind.LIST, None, {"module": module.id}) for module in unlisted])
    _set_state(conn, run.id, RunState.LISTING)


def _after_listing(conn: Connection, run: AnyRow) -> None:
    linked = select(shards.c.module_id, shards.c.target, shards.c.first).join(
        run_jobs, run_jobs.c.job_id == shards.c.id
    )
    planned = {tuple(row) for row in conn.execute(linked.where(run_jobs.c.run_id == run.id))}
    targets = [target.target for target in _targets(conn, run.id)]
    places = [
        Place(module, target, first, count)
        for module in _modules(conn, run)
        for target in targets
        for first, count in ([(UNLISTED, 0)] if module.parts is None else module.parts)
        if (module.id, target, first) not in planned
    ]
    options = RunOptions(timeout=run.timeout, memory_mib=run.memory_mib, use_cache=run.use_cache)
    for job_id, place in zip(
        enqueue_shards(conn, run.id, run.engine_id, options, places), places, strict=True
    ):
        if place.first == UNLISTED:
            give_up(conn, jobs.c.id == job_id, "no worker could list the module's functions")
    _set_state(conn, run.id, RunState.SELECTING)


def _after_selecting(conn: Connection, run: AnyRow) -> None:
    ours = shards.join(jobs).join(run_jobs, (run_jobs.c.job_id == jobs.c.id) & (run_jobs.c.run_id == run.id))
    for shard in conn.execute(
        select(shards, jobs.c.error).select_from(ours).where(shards.c.totals.is_(None))
    ).all():
        _record_loss(conn, shard)
    totals: defaultdict[str, Totals] = defaultdict(Totals)
    per_path = ours.join(
        corpus_modules,
        (corpus_modules.c.module_id == shards.c.module_id) & (corpus_modules.c.corpus_id == run.corpus_id),
    )
    every_shard = select(shards.c.target, shards.c.totals).select_from(per_path)
    for target, shard_totals in conn.execute(every_shard.execution_options(yield_per=1000)):
        totals[target].add(Totals(**shard_totals))
    for job in _probes(conn, run.id):
        if job.output:
            totals[job.payload["target"]].warnings.update(dict.fromkeys(Probe(**job.output).warnings(), 1))
    for target in _targets(conn, run.id):
        conn.execute(
            update(run_targets)
            .where(run_targets.c.run_id == run.id, run_targets.c.position == target.position)
            .values(totals=totals[target.target].model_dump(exclude_defaults=True))
        )
    _set_state(conn, run.id, RunState.FINISHED)


_AFTER: dict[str, Callable[[Connection, AnyRow], None]] = {
    RunState.PROBING: _after_probing,
    RunState.LISTING: _after_listing,
    RunState.SELECTING: _after_selecting,
}


def _record_loss(conn: Connection, shard: AnyRow) -> None:
    first, count = shard.first, shard._mapping["count"]
    signature = Signature(
        Outcome.LOST, architecture_of(parse_target(shard.target).triple), "", "lost", vague=True
    )
    failure = Failure(signature, f"the shard was given up: {shard.error}")
    ordinals = range(first, first + count) if count else [UNLISTED]
    ShardRows(shard.id, ShardOutput(dict.fromkeys(ordinals, failure)), {}).store(conn)


def _set_state(conn: Connection, run_id: int, state: RunState, error: str | None = None) -> None:
    finished_at = None if state in OPEN_STATES else now()
    conn.execute(
        update(runs).where(runs.c.id == run_id).values(state=state, error=error, finished_at=finished_at)
    )


def _targets(conn: Connection, run_id: int) -> Sequence[AnyRow]:
    query = select(*run_targets.c["position", "name", "target"]).where(run_targets.c.run_id == run_id)
    return conn.execute(query.order_by(run_targets.c.position)).all()


def _probes(conn: Connection, run_id: int) -> Sequence[AnyRow]:
    query = select(*jobs.c["id", "payload", "output"]).where(of_run(run_id), jobs.c.kind == JobKind.PROBE)
    return conn.execute(query.order_by(jobs.c.id)).all()


def _modules(conn: Connection, run: AnyRow) -> Sequence[AnyRow]:
    """Largest first, so that no long shard is left for the end while the other workers idle."""
    ours = select(corpus_modules.c.module_id).where(corpus_modules.c.corpus_id == run.corpus_id)
    query = select(modules.c.id, modules.c.parts).where(modules.c.id.in_(ours))
    return conn.execute(query.order_by(modules.c.size.desc(), modules.c.id)).all()
