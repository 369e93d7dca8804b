"""Starting, advancing and reading bisections. Whatever writes needs `Lock.PLANNING`."""

from collections.abc import Sequence

from sqlalchemy import Connection, select, update

from iselwatch_services.errors import InputError
from iselwatch_services.fleet.engines import EngineIdentity, register_engine
from iselwatch_services.paging import Page
from iselwatch_services.queue.jobs import IS_OPEN, JobKind, JobSpec, enqueue
from iselwatch_services.store.database import AnyRow
from iselwatch_services.store.schema import functions, jobs, modules
from iselwatch_services.store.triage_schema import bisections
from iselwatch_services.triage import requests
from iselwatch_services.triage.bisect.search import Search, Trial, search
from iselwatch_services.triage.bisect.trials import Trials, WorkLostError, live_job
from iselwatch_services.triage.models import (
    Bisection,
    BisectRequest,
    Finding,
    Judgement,
    State,
    Step,
    SubjectQuery,
    Symptom,
)


def start_bisection(
    conn: Connection, request: BisectRequest, engines: Sequence[EngineIdentity], runnable: Sequence[bool]
) -> int:
    _check(request)
    key = requests.key_of(request, engines)
    if (same := requests.find_same(conn, bisections, key)) and same.state == State.RUNNING:
        return int(same.id)
    trials = [Trial(runnable=each).model_dump(mode="json") for each in runnable]
    created = requests.create(conn, bisections, key, request, engines, trials=trials, state=State.RUNNING)
    advance_bisection(conn, created)
    return created


def ready_bisections(conn: Connection) -> list[int]:
    """Those that wait for no job."""
    rows = conn.execute(select(bisections).where(bisections.c.state == State.RUNNING)).all()
    return [
        row.id
        for row in rows
        if not conn.scalar(select(jobs.c.id).where(jobs.c.id.in_(_jobs_of(row)), IS_OPEN).limit(1))
    ]


def advance_bisection(conn: Connection, bisection_id: int) -> None:
    row = requests.get_row(conn, bisections, bisection_id)
    if row.state != State.RUNNING:
        return
    trials = [Trial(**trial) for trial in row.trials]
    try:
        if _advance(conn, row, trials):
            requests.close(conn, bisections, row.id, State.FINISHED)
    except InputError as error:
        requests.close(conn, bisections, row.id, State.REJECTED, str(error))
    except WorkLostError as error:
        requests.close(conn, bisections, row.id, State.LOST, f"a job was given up: {error}")
    stored = [trial.model_dump(mode="json") for trial in trials]
    conn.execute(update(bisections).where(bisections.c.id == row.id).values(trials=stored))


def cancel_bisection(conn: Connection, bisection_id: int) -> None:
    row = requests.get_row(conn, bisections, bisection_id)
    requests.cancel(conn, bisections, bisection_id, _jobs_of(row))


def get_bisection(conn: Connection, bisection_id: int) -> Bisection:
    return _bisection(requests.get_row(conn, bisections, bisection_id))


def page_bisections(conn: Connection, query: SubjectQuery) -> Page[Bisection]:
    return requests.page_rows(conn, bisections, query, _bisection)


def _check(request: BisectRequest) -> None:
    has_signature, has_limit = request.signature is not None, request.max_instructions is not None
    if has_signature and (has_limit or request.symptom not in (None, Symptom.FAILURE)):
        raise InputError("a signature goes with the symptom `failure` only")
    if has_limit and request.symptom not in (None, Symptom.GROWTH):
        raise InputError("a limit on instructions goes with the symptom `growth` only")
    if len(request.engines) == 1 and request.symptom in (Symptom.GROWTH, Symptom.CHANGE) and not has_limit:
        raise InputError(f"to see a {request.symptom}, give a good engine first, to compare with")


def _jobs_of(row: AnyRow) -> list[int]:
    of_trials = [trial[name] for trial in row.trials for name in ("probe_job", "shard_job")]
    return [job_id for job_id in (row.job_id, *of_trials) if job_id is not None]


def _advance(conn: Connection, row: AnyRow, trials: list[Trial]) -> bool:
    """Go as far as stored results allow. True at the end."""
    request = BisectRequest(**row.request)
    module = conn.execute(select(*modules.c["id", "parts"]).where(modules.c.digest == row.module)).first()
    if module is None:
        raise InputError(f"{row.path} was pruned")
    if module.parts is None:
        if live_job(conn, row.job_id) is None:
            [job_id] = enqueue(conn, None, [JobSpec(JobKind.LIST, None, {"module": module.id})])
            conn.execute(update(bisections).where(bisections.c.id == row.id).values(job_id=job_id))
        return False
    of_module = functions.c.module_id == module.id
    ordinal = conn.scalar(select(functions.c.ordinal).where(of_module, functions.c.name == row.function))
    if ordinal is None:
        raise requests.no_such_function(
            row.path, row.function, conn.scalars(select(functions.c.name).where(of_module))
        )
    bench = Trials(conn, request, module, ordinal)
    engine_ids = [register_engine(conn, EngineIdentity(**engine)) for engine in row.engines]
    for trial, engine_id in zip(trials, engine_ids, strict=True):
        if not trial.is_known:
            bench.look_up(trial, engine_id)
    while (found := search(trials, request)).wanted:
        for index in found.wanted:
            bench.pursue(trials[index], engine_ids[index])
        if not any(trials[index].is_known for index in found.wanted):
            return False
    if found.finding is None:
        reason = trials[-1].obstacle or trials[-1].message
        raise InputError(f"every engine was skipped; {row.engines[-1]['name']}: {reason}")
    return True


def _bisection(row: AnyRow) -> Bisection:
    trials = [Trial(**trial) for trial in row.trials]
    names = [engine["name"] for engine in row.engines]
    found = search(trials, BisectRequest(**row.request))
    before, after = (None if index is None else names[index] for index in (found.before, found.after))
    is_fixed = found.finding == Finding.FIXED
    undecided = names[found.before + 1 : found.after] if found.before is not None and found.after else []
    summary = _summary(found, names, trials) if found.finding else row.error or f"It is {row.state}."
    if undecided:
        summary += f" It may also be {' or '.join(undecided)}, which had to be skipped."
    return Bisection(
        **requests.common_fields(row),
        symptom=found.symptom,
        finding=found.finding,
        last_good=None if is_fixed else before,
        first_bad=None if is_fixed else after,
        first_fixed=after if is_fixed else None,
        undecided=undecided,
        summary=summary,
        steps=[
            Step(
                engine=name,
                judgement=judgement,
                outcome=trial.outcome,
                signature=trial.signature,
                instructions=trial.instructions,
                reason=trial.obstacle or trial.message,
                reused=trial.outcome is not None and trial.shard_job is None,
            )
            for name, trial, judgement in zip(names, trials, found.judgements, strict=True)
        ],
    )


def _summary(found: Search, names: list[str], trials: list[Trial]) -> str:
    before, after = found.before or 0, found.after or 0
    old, new = names[before], names[after]
    is_failure = found.symptom == Symptom.FAILURE
    if found.finding == Finding.GOOD:
        state = {Symptom.GROWTH: "selects it, and it has not grown", Symptom.CHANGE: "selects the same code"}
        return f"No regression: {old} {state.get(found.symptom or Symptom.FAILURE, 'selects it')}."
    if found.finding == Finding.ALWAYS_BAD:
        what = "fails" if is_failure else "is over the limit"
        if len(names) == 1:
            return f"It {what} on {new}."
        if good := [n for n, j in zip(names, found.judgements, strict=True) if j == Judgement.GOOD]:
            return f"It {what} on the oldest and the newest, but not on {good[-1]}: bisect from there."
        newest = max(i for i, judgement in enumerate(found.judgements) if judgement == Judgement.BAD)
        if (signature := trials[newest].signature) != trials[after].signature:
            return (
                f"It already fails on {new}, but in another way than on {names[newest]}: "
                f"to find where that began, bisect with the signature {signature}."
            )
        return f"Always {'failed' if is_failure else 'too large'}: it already {what} on {new}."
    counts = f"{trials[before].instructions} instructions on {old} became {trials[after].instructions}"
    if found.finding == Finding.FIXED:
        return f"Fixed in {new}: {f'it still fails on {old}' if is_failure else counts}."
    if found.symptom == Symptom.CHANGE:
        return f"Changed in {new}: {counts}."
    return f"Regressed in {new}: {f'{old} still selects it' if is_failure else counts}."
