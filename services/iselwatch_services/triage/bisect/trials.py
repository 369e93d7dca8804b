"""Learning what one build makes of a function: from a stored shard if there is one, else by queueing it."""

from dataclasses import dataclass
from math import inf

from sqlalchemy import Connection, select

from iselwatch_services.checks.check import CheckJob
from iselwatch_services.checks.execute.check import EXECUTE
from iselwatch_services.queue.jobs import JobState, Owner, enqueue, in_state, stop_reuse
from iselwatch_services.queue.types import KEY_PREFIX, EngineJob
from iselwatch_services.results.outcomes import Outcome, Stage, stage_of
from iselwatch_services.runs.jobs import PROBE, Probe, enqueue_shards, shard_job
from iselwatch_services.runs.results import with_path
from iselwatch_services.store.database import AnyRow
from iselwatch_services.store.schema import check_results, failures, jobs, results, shards
from iselwatch_services.targets import parse_target
from iselwatch_services.triage.bisect.search import Trial
from iselwatch_services.triage.models import BisectRequest

_LIMIT_OF = {Outcome.TIMEOUT: "timeout", Outcome.OUT_OF_MEMORY: "memory_mib"}


class WorkLostError(Exception):
    pass


def live_job(conn: Connection, job_id: int | None) -> AnyRow | None:
    """None if it has to be queued: for the first time, or because it was cancelled or pruned."""
    job = conn.execute(select(jobs).where(jobs.c.id == job_id, jobs.c.state != JobState.CANCELLED)).first()
    if job and job.state == JobState.LOST:
        raise WorkLostError(job.error)
    return job


@dataclass(frozen=True)
class Trials:
    conn: Connection
    owner: Owner
    request: BisectRequest
    module: AnyRow
    ordinal: int

    def look_up(self, trial: Trial, engine_id: int) -> None:
        """Fill the trial in from a stored result, if there is one."""
        options = self.request.options
        own = jobs.c.id.in_([trial.shard_job or 0, trial.execution_job or 0])
        same_result = (failures.c.shard_id == shards.c.id) & (failures.c.ordinal == self.ordinal)
        query = (
            select(results, jobs.c.payload, failures.c.message)
            .select_from(shards.join(jobs))
            .join(results, (results.c.shard_id == shards.c.id) & (results.c.ordinal == self.ordinal))
            .outerjoin(failures, same_result)
            .where(shards.c.module_id == self.module.id, shards.c.target == self._target)
            .where(jobs.c.engine_id == engine_id, in_state(JobState.DONE))
            .where(own | jobs.c.key.startswith(KEY_PREFIX) if options.use_cache else own)
        )
        executed_first = (results.c.execution.is_(None), shards.c.id.desc())
        for row in self.conn.execute(query.order_by(*executed_first)).all():
            if self._holds_here(row, trial):
                self._record(trial, row)
                return

    def pursue(self, trial: Trial, engine_id: int) -> None:
        """Queue the trial's next job, unless one is on its way."""
        options = self.request.options
        if not trial.runnable:
            trial.obstacle = "no worker offers it, and it has no stored result"
            return
        probe = live_job(self.conn, trial.probe_job)
        if probe is None:
            spec = PROBE.spec(EngineJob(target=self._target, memory_mib=options.memory_mib), engine_id)
            [trial.probe_job] = enqueue(self.conn, self.owner, [spec], reuse=options.use_cache)
            probe = live_job(self.conn, trial.probe_job)
        if probe is None or probe.state != JobState.DONE:
            return
        if reason := Probe(**probe.output).objection(options.allow_unknown_features):
            stop_reuse(self.conn, probe.id)
            trial.obstacle = f"it cannot serve the target: {reason}"
        elif live_job(self.conn, trial.shard_job) is None:
            trial.shard_job = self._enqueue(engine_id, [])

    def execute(self, trial: Trial, engine_id: int) -> None:
        """Have the function run, which takes a shard of its own."""
        if not trial.runnable:
            trial.is_executed = True
        elif (job := live_job(self.conn, trial.execution_job)) is None:
            trial.execution_job = self._enqueue(engine_id, [self.ordinal])
            self.execute(trial, engine_id)
        elif job.state == JobState.DONE:
            self.look_up(trial, engine_id)
            trial.is_executed = True

    def pair(self, trial: Trial, engine_id: int, base_id: int) -> None:
        """Have it run beside an earlier build, as a comparison would."""
        options = self.request.options
        if (job := live_job(self.conn, trial.pair_job)) is None:
            place = {"module": self.module.id, "target": self._target, "ordinals": [self.ordinal]}
            payload = CheckJob(**place, whole=len(self.module.parts) == 1, **options.limits)
            spec = EXECUTE.job.spec(payload, engine_id, base_id)
            [trial.pair_job] = enqueue(self.conn, self.owner, [spec], reuse=options.use_cache)
            self.pair(trial, engine_id, base_id)
        elif job.state == JobState.DONE:
            trial.is_paired = True
            found = select(*check_results.c["outcome", "head_signature"], failures.c.message).join_from(
                check_results, failures, failures.c.shard_id == check_results.c.job_id
            )
            ours = check_results.c.job_id == job.id, check_results.c.head_signature.is_not(None)
            if row := self.conn.execute(found.where(*ours)).first():
                trial.outcome, trial.signature, trial.message = Outcome(row[0]), row[1], row[2]

    def _enqueue(self, engine_id: int, execute: list[int]) -> int:
        options = self.request.options
        part = next(part for part in self.module.parts if self.ordinal < sum(part))
        job = shard_job(self.module, part, self._target, options).model_copy(update={"execute": execute})
        return enqueue_shards(self.conn, self.owner, engine_id, [job], reuse=options.use_cache)[0]

    @property
    def _target(self) -> str:
        return parse_target(self.request.target).spec

    def _holds_here(self, row: AnyRow, trial: Trial) -> bool:
        """Whether a result that was stored under other limits would be the same under ours."""
        ours = dict(self.request.options)
        if ours["finish"] and row.listing and not row.payload["finish"] and trial.runnable:
            return False
        if limit := _LIMIT_OF.get(row.late or row.outcome):
            return bool(row.payload[limit] == ours[limit])
        was_laxer = any((row.payload[name] or inf) > (ours[name] or inf) for name in _LIMIT_OF.values())
        return not (row.outcome == Outcome.OK and was_laxer and trial.runnable)

    def _record(self, trial: Trial, row: AnyRow) -> None:
        asked = {Stage.FINISH: self.request.options.finish, Stage.EXECUTION: self.request.execute}
        counts = asked.get(stage_of(row.late), True)
        trial.outcome = Outcome((counts and row.late) or row.outcome)
        trial.signature, message = (row.signature, row.message) if counts else (None, None)
        trial.instructions, trial.code = row.instructions, row.detail
        trial.message = with_path(message, self.request.module)
        if self.request.options.finish and row.finished:
            trial.finished, trial.bytes, trial.needs = (
                row.finished.hex(),
                row.bytes,
                (row.needs or "").splitlines(),
            )
        trial.is_executed = row.execution is not None
        if trial.outcome == Outcome.LOST:
            trial.obstacle = f"it could not be finished: {trial.message}"
        if trial.outcome == Outcome.PARSE_ERROR:
            trial.obstacle = f"it cannot read the module: {trial.message}"
