"""Starting, advancing and reading bisections. Whatever writes needs `Lock.PLANNING`."""

from sqlalchemy import Connection, Select, select, update

from iselwatch_services.errors import InputError
from iselwatch_services.fleet.context import Context
from iselwatch_services.fleet.engines import EngineIdentity, register_engine
from iselwatch_services.paging import Page
from iselwatch_services.queue.jobs import enqueue, is_waiting, owner_of
from iselwatch_services.results.outcomes import Outcome
from iselwatch_services.runs.jobs import OUTLINE, OutlineJob
from iselwatch_services.store.database import AnyRow
from iselwatch_services.store.schema import functions, modules
from iselwatch_services.store.triage_schema import bisections
from iselwatch_services.triage import requests
from iselwatch_services.triage.bisect.search import (
    Search,
    Trial,
    new_needs,
    search,
    size,
    symptom_asked,
    to_execute,
    to_pair,
)
from iselwatch_services.triage.bisect.trials import Trials, WorkLostError, live_job
from iselwatch_services.triage.models import (
    Bisection,
    BisectRequest,
    Finding,
    Judgement,
    Measure,
    State,
    Step,
    SubjectQuery,
    Symptom,
)

READY_BISECTIONS: Select[int] = select(bisections.c.id).where(
    bisections.c.state == State.RUNNING, ~is_waiting("bisection", bisections.c.id)
)


def submit_bisection(context: Context, request: BisectRequest) -> Bisection:
    _check(request)
    with context.planning() as conn:
        engines = [context.engine(conn, name) for name in request.engines]
        key = requests.key_of(request, engines)
        if (same := requests.find_same(conn, bisections, key)) and same.state == State.RUNNING:
            return _bisection(same)
        trials = [
            Trial(
                runnable=context.can_run(conn, each), can_pair=context.can_run(conn, *engines[: index + 1])
            ).model_dump(mode="json")
            for index, each in enumerate(engines)
        ]
        created = requests.create(conn, bisections, key, request, engines, trials=trials, state=State.RUNNING)
        advance_bisection(conn, created)
        return get_bisection(conn, created)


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


def cancel_bisection(conn: Connection, bisection_id: int) -> Bisection:
    requests.cancel(conn, bisections, bisection_id)
    return get_bisection(conn, bisection_id)


def get_bisection(conn: Connection, bisection_id: int) -> Bisection:
    return _bisection(requests.get_row(conn, bisections, bisection_id))


def page_bisections(conn: Connection, query: SubjectQuery) -> Page[Bisection]:
    return requests.page_rows(conn, bisections, query, _bisection)


def _check(request: BisectRequest) -> None:
    limits = {Measure.INSTRUCTIONS: request.max_instructions, Measure.BYTES: request.max_bytes}
    limited = {measure for measure, limit in limits.items() if limit is not None}
    asked = {
        ("a signature", Symptom.FAILURE): request.signature is not None,
        ("a limit or a measure", Symptom.GROWTH): limited or request.measure,
        ("a needed symbol", Symptom.SYMBOL): request.needs is not None,
    }
    given = [key for key, is_given in asked.items() if is_given]
    for what, symptom in given:
        if len(given) > 1 or request.symptom not in (None, symptom):
            raise InputError(f"{what} goes with the symptom `{symptom}` only")
    if len({*limited, request.measure} - {None}) > 1:
        raise InputError("a growth is either in instructions or in bytes")
    sought = symptom_asked(request)
    if len(request.engines) == 1 and sought not in (None, Symptom.FAILURE) and not (limited or request.needs):
        raise InputError(f"to see a {sought}, give a good engine first, to compare with")


def _advance(conn: Connection, row: AnyRow, trials: list[Trial]) -> bool:
    """Go as far as stored results allow. True at the end."""
    request, owner = BisectRequest(**row.request), owner_of(bisections, row.id)
    module = conn.execute(select(*modules.c["id", "parts"]).where(modules.c.digest == row.module)).first()
    if module is None:
        raise InputError(f"{row.path} was pruned")
    if module.parts is None:
        if live_job(conn, row.job_id) is None:
            [job_id] = enqueue(conn, owner, [OUTLINE.spec(OutlineJob(module=module.id))])
            conn.execute(update(bisections).where(bisections.c.id == row.id).values(job_id=job_id))
        return False
    named = select(*functions.c["name", "demangled"]).where(functions.c.module_id == module.id)
    defined = conn.execute(named.order_by(functions.c.ordinal)).all()
    ordinal = requests.find_function(row.path, row.function, defined)
    bench = Trials(conn, owner, request, module, ordinal)
    engine_ids = [register_engine(conn, EngineIdentity(**engine)) for engine in row.engines]
    for trial, engine_id in zip(trials, engine_ids, strict=True):
        if not trial.is_known:
            bench.look_up(trial, engine_id)
    while True:
        while owing := to_execute(trials, request):
            for index in owing:
                bench.execute(trials[index], engine_ids[index])
            if not all(trials[index].is_executed for index in owing):
                return False
        while pairs := to_pair(trials, request):
            for base, index in pairs:
                bench.pair(trials[index], engine_ids[index], engine_ids[base])
            if not all(trials[index].is_paired for _, index in pairs):
                return False
        if not (found := search(trials, request)).wanted:
            break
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
    request = BisectRequest(**row.request)
    found = search(trials, request, is_over=row.state == State.FINISHED)
    is_fixed = found.finding == Finding.FIXED
    last_good, first_bad = found.broke or ((None, None) if is_fixed else (found.before, found.after))
    turns = (found.broke or (None, None), (found.before, found.after))
    undecided = [name for start, end in turns if start is not None and end for name in names[start + 1 : end]]
    summary = (
        _summary(found, names, trials, request.needs) if found.finding else row.error or f"It is {row.state}."
    )
    if undecided:
        summary += f" It may also be {' or '.join(undecided)}, which had to be skipped."
    return Bisection(
        **requests.common_fields(row),
        symptom=found.symptom,
        finding=found.finding,
        last_good=None if last_good is None else names[last_good],
        first_bad=None if first_bad is None else names[first_bad],
        first_fixed=names[found.after or 0] if is_fixed else None,
        undecided=undecided,
        summary=summary,
        steps=[
            Step(
                engine=name,
                judgement=judgement,
                outcome=trial.outcome,
                signature=trial.signature,
                instructions=trial.instructions,
                bytes=trial.bytes,
                reason=trial.obstacle or trial.message,
                reused=trial.outcome is not None and trial.shard_job is None,
            )
            for name, trial, judgement in zip(names, trials, found.judgements, strict=True)
        ],
    )


def _summary(found: Search, names: list[str], trials: list[Trial], needs: str | None) -> str:
    before, after = found.before or 0, found.after or 0
    old, new = names[before], names[after]
    is_failure = found.symptom == Symptom.FAILURE
    if found.finding == Finding.GOOD:
        state = {Symptom.GROWTH: "selects it, and it has not grown", Symptom.CHANGE: "selects the same code"}
        state[Symptom.SYMBOL] = "needs no such symbol"
        return f"No regression: {old} {state.get(found.symptom or Symptom.FAILURE, 'selects it')}."
    if found.finding == Finding.ALWAYS_BAD:
        what = "fails" if is_failure else "needs the symbol" if needs else "is over the limit"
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
        state_word = "failed" if is_failure else "needed" if needs else "too large"
        return f"Always {state_word}: it already {what} on {new}."
    measure = found.measure
    counts = f"{size(trials[before], measure)} {measure} on {old} became {size(trials[after], measure)}"
    if found.symptom == Symptom.SYMBOL:
        needy, other = (before, after) if found.finding == Finding.FIXED else (after, before)
        counts = f"on {names[needy]} it needs {' '.join(new_needs(trials[needy], trials[other], needs))}"
    verb = "selects" if trials[after].instructions is None else "compiles"
    if trials[after].outcome == Outcome.MISCOMPILE and not found.broke:
        return f"Regressed in {new}: its code is wrong, and that of {old} is not."
    if trials[after].outcome == Outcome.ABI_CHANGE and not found.broke:
        return f"Regressed in {new}: its code passes values otherwise than that of {old}."
    if found.broke:
        last_good, first_bad = (names[index] for index in found.broke)
        return f"Broke in {first_bad}, after {last_good}; mended in {new}."
    if found.finding == Finding.FIXED:
        return f"Fixed in {new}: {f'it still fails on {old}' if is_failure else counts}."
    if found.symptom == Symptom.CHANGE:
        return f"Changed in {new}: {counts}."
    return f"Regressed in {new}: {f'{old} still {verb} it' if is_failure else counts}."
