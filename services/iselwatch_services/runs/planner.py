"""A run's stages: probe each target, list each module, select each shard, add up.

A stage is planned when the jobs of the one before have ended, so any process can move a run on.
All of this module needs `Lock.PLANNING`.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence

from sqlalchemy import Connection, Select, delete, insert, select, update

from iselwatch_services.corpora.catalog import Corpus
from iselwatch_services.errors import ConflictError, InputError
from iselwatch_services.fleet.engines import EngineIdentity, register_engine
from iselwatch_services.queue.jobs import (
    IS_OPEN,
    JobState,
    enqueue,
    give_up,
    has_jobs,
    is_waiting,
    release_jobs,
    stop_reuse,
)
from iselwatch_services.queue.types import PIPELINE_VERSION, EngineJob
from iselwatch_services.results.outcomes import Outcome
from iselwatch_services.results.records import UNLISTED, Failure, ShardOutput, Signature
from iselwatch_services.results.totals import Totals
from iselwatch_services.results.writer import ShardRows
from iselwatch_services.runs.catalog import get_run
from iselwatch_services.runs.jobs import OUTLINE, PROBE, OutlineJob, Probe, enqueue_shards, shard_job
from iselwatch_services.runs.models import OPEN_STATES, Labels, Run, RunOptions, RunState
from iselwatch_services.runs.own_units import own_units, replaced_triples, why_none
from iselwatch_services.runs.units import Units, by_target, units_of
from iselwatch_services.store.database import AnyRow, now
from iselwatch_services.store.schema import corpus_modules, jobs, modules, run_targets, runs, shards
from iselwatch_services.targets import NO_TARGET, Target

READY_RUNS: Select[int] = select(runs.c.id).where(
    runs.c.state.in_(OPEN_STATES), ~is_waiting("run", runs.c.id)
)


def start_run(
    conn: Connection,
    corpus: Corpus,
    engine: EngineIdentity,
    units: Units,
    options: RunOptions,
    labels: Labels,
) -> Run:
    """Create a run and queue what can be queued."""
    if units.is_empty:
        raise InputError("a run needs at least one target")
    created = insert(runs).values(
        corpus_id=corpus.id,
        engine_id=register_engine(conn, engine),
        engine_name=engine.name,
        engine_command=engine.command,
        state=RunState.PROBING,
        created_at=now(),
        pipeline=PIPELINE_VERSION,
        by_module=units.by_module,
        run_lines=units.run_lines and units.run_lines.model_dump(),
        **dict(options),
        **dict(labels),
    )
    run_id = conn.execute(created.returning(runs.c.id)).scalar_one()
    if units.given:
        conn.execute(insert(run_targets).values(run_id=run_id), by_target(units.given))
    _plan_probes(conn, get_run(conn, run_id))
    return advance_run(conn, run_id)


def advance_run(conn: Connection, run_id: int) -> Run:
    """Move the run through every stage that has no work left."""
    while (run := get_run(conn, run_id)).is_open and not has_jobs(conn, run.owner, IS_OPEN):
        _AFTER[run.state](conn, run)
    return run


def cancel_run(conn: Connection, run_id: int) -> Run:
    if (run := get_run(conn, run_id)).is_open:
        release_jobs(conn, run.owner)
        _set_state(conn, run, RunState.CANCELLED)
    return get_run(conn, run_id)


def retry_run(conn: Connection, run_id: int) -> Run:
    """Queue again what a run lost, or what was left when it was cancelled."""
    run = get_run(conn, run_id)
    if run.state == RunState.REJECTED:
        raise ConflictError(f"run {run_id} was rejected: {run.error}")
    lost = jobs.c.state == JobState.LOST
    if run.is_open or (run.state == RunState.FINISHED and not has_jobs(conn, run.owner, lost)):
        return run
    release_jobs(conn, run.owner, lost)
    conn.execute(update(run_targets).where(run_targets.c.run_id == run_id).values(totals=None))
    _set_state(conn, run, RunState.PROBING)
    _plan_probes(conn, run)
    return advance_run(conn, run_id)


def _plan_probes(conn: Connection, run: Run) -> None:
    engine_id, probed = register_engine(conn, run.engine.identity), _probes(conn, run)
    specs = [
        PROBE.spec(EngineJob(target=target.target, memory_mib=run.options.memory_mib), engine_id)
        for target in run.targets
        if target.target not in probed and not (run.has_own_units and target.target == NO_TARGET.spec)
    ]
    enqueue(conn, run.owner, specs, reuse=run.options.use_cache)


def _after_probing(conn: Connection, run: Run) -> None:
    objections = _objections(conn, run)
    for target in run.targets:
        # A target for the whole corpus was typed by the user. One for some modules costs only those.
        if target.modules is None and (reason := objections.get(target.target)):
            error = f"engine {run.engine.name!r} cannot serve target {target.name!r}: {reason}"
            _set_state(conn, run, RunState.REJECTED, error)
            return
    unlisted = [module.id for module in _modules(conn, run) if module.triple is None]
    enqueue(conn, run.owner, [OUTLINE.spec(OutlineJob(module=module_id)) for module_id in unlisted])
    _set_state(conn, run, RunState.LISTING)


def _after_listing(conn: Connection, run: Run) -> None:
    listed = _modules(conn, run)
    if run.has_own_units:
        run = _with_own_units(conn, run, found_all=all(module.triple is not None for module in listed))
        if not run.is_open or has_jobs(conn, run.owner, IS_OPEN):
            return
    linked = select(*shards.c["module_id", "target", "first"]).join(jobs).where(run.owner.jobs)
    planned, objections = {tuple(row) for row in conn.execute(linked)}, _objections(conn, run)
    targets: defaultdict[int, list[str]] = defaultdict(list)
    for_all = [each.target for each in run.targets if each.modules is None]
    for each in run.targets:
        for module_id in each.modules or ():
            targets[module_id].append(each.target)
    wanted = [
        shard_job(module, part, target, run.options, objections.get(target))
        for module in listed
        for is_lost in [module.parts is None or (run.has_own_units and module.triple is None)]
        for target in for_all + targets[module.id]
        for part in ([(UNLISTED, 0)] if is_lost else module.parts)
        if (module.id, target, part[0]) not in planned
    ]
    engine_id = register_engine(conn, run.engine.identity)
    job_ids = enqueue_shards(conn, run.owner, engine_id, wanted, reuse=run.options.use_cache)
    for job_id, job in zip(job_ids, wanted, strict=True):
        if job.first == UNLISTED:
            give_up(conn, jobs.c.id == job_id, "no worker could list the module's functions")
    _set_state(conn, run, RunState.SELECTING)


def _with_own_units(conn: Connection, run: Run, *, found_all: bool) -> Run:
    """Add the targets that the modules name, and queue their probes. The run is still listing."""
    units, lines = own_units(conn, run)
    conn.execute(update(runs).where(runs.c.id == run.id).values(run_lines=lines and lines.model_dump()))
    given = units_of(run).given
    if reason := why_none([*given, *units], lines, found_all):
        _set_state(conn, run, RunState.REJECTED, reason)
    else:
        conn.execute(delete(run_targets).where(run_targets.c.run_id == run.id))
        conn.execute(insert(run_targets).values(run_id=run.id), by_target([*given, *units]))
        _plan_probes(conn, get_run(conn, run.id))
    return get_run(conn, run.id)


def _after_selecting(conn: Connection, run: Run) -> None:
    lost = select(shards, jobs.c.error).join(jobs).where(run.owner.jobs, shards.c.totals.is_(None))
    for shard in conn.execute(lost).all():
        _record_loss(conn, shard)
    totals: defaultdict[str, Totals] = defaultdict(Totals)
    once_per_path = (
        select(shards.c.target, shards.c.totals)
        .join(jobs)
        .join(corpus_modules, corpus_modules.c.module_id == shards.c.module_id)
        .where(run.owner.jobs, corpus_modules.c.corpus_id == run.corpus.id)
    )
    for target, shard_totals in conn.execute(once_per_path.execution_options(yield_per=1000)):
        totals[target].add(Totals(**shard_totals))
    for_all = {target.target for target in run.targets if target.modules is None}
    for target, job in _probes(conn, run).items():
        warnings = Probe(**job.output or {}).warnings(is_for_all=target in for_all)
        totals[target].warnings.update(dict.fromkeys(warnings, 1))
    for target, warning in replaced_triples(conn, run).items():
        totals[target].warnings[warning] = 1
    for position, target in enumerate(run.targets):
        conn.execute(
            update(run_targets)
            .where(run_targets.c.run_id == run.id, run_targets.c.position == position)
            .values(totals=totals[target.target].model_dump(exclude_defaults=True))
        )
    _set_state(conn, run, RunState.FINISHED)


_AFTER: dict[RunState, Callable[[Connection, Run], None]] = {
    RunState.PROBING: _after_probing,
    RunState.LISTING: _after_listing,
    RunState.SELECTING: _after_selecting,
}


def _record_loss(conn: Connection, shard: AnyRow) -> None:
    first, count = shard.first, shard._mapping["count"]
    signature = Signature(Outcome.LOST, Target.of(shard.target).architecture, "", "lost", vague=True)
    failure = Failure(signature, f"the shard was given up: {shard.error}")
    ordinals = range(first, first + count) if count else [UNLISTED]
    ShardRows(shard.id, ShardOutput(dict.fromkeys(ordinals, failure)), {}).store(conn)


def _set_state(conn: Connection, run: Run, state: RunState, error: str | None = None) -> None:
    finished_at = None if state in OPEN_STATES else now()
    conn.execute(
        update(runs).where(runs.c.id == run.id).values(state=state, error=error, finished_at=finished_at)
    )


def _probes(conn: Connection, run: Run) -> dict[str, AnyRow]:
    query = select(*jobs.c["id", "payload", "output"]).where(run.owner.jobs, jobs.c.kind == PROBE.name)
    return {job.payload["target"]: job for job in conn.execute(query)}


def _objections(conn: Connection, run: Run) -> dict[str, str]:
    """By target. A lost probe proves nothing: the run goes on, and its shards speak for themselves."""
    found = {NO_TARGET.spec: "the module names no target triple"} if run.has_own_units else {}
    for target, job in _probes(conn, run).items():
        if reason := Probe(**job.output or {}).objection(run.options.allow_unknown_features):
            stop_reuse(conn, job.id)  # the cause may be mended without the engine changing
            found[target] = reason
    return found


def _modules(conn: Connection, run: Run) -> Sequence[AnyRow]:
    """Largest first, so that no long shard is left for the end while the other workers idle."""
    ours = select(corpus_modules.c.module_id).where(corpus_modules.c.corpus_id == run.corpus.id)
    query = select(*modules.c["id", "parts", "triple"]).where(modules.c.id.in_(ours))
    return conn.execute(query.order_by(modules.c.size.desc(), modules.c.id)).all()
