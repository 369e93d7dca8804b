"""The functions that fail in a series' newest version, and did not in an earlier one."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, select

from iselwatch_services.results.functions import FunctionRef, names_in
from iselwatch_services.results.outcomes import Outcome, Stage, stage_of
from iselwatch_services.runs.results import of_function
from iselwatch_services.runs.series import Point, Series
from iselwatch_services.signatures.history import known_miscompiles, with_wrong_code
from iselwatch_services.store.schema import (
    corpus_modules,
    functions,
    results,
    run_jobs,
    runs,
    shards,
    wrong_code,
)


class Regression(NamedTuple):
    function: FunctionRef
    signature: str
    version: int  # the index of the first that failed
    baseline: int  # and of the last that did not
    stage: Stage  # a run without it cannot show the failure


class _Trail(NamedTuple):
    """What following one target through some versions has shown."""

    steps: tuple[object, ...] = ()
    # By path and stage: the last version that ran it whole, and its module then.
    seen: dict[tuple[str, Stage], tuple[int, int]] = {}
    # By path and name; `baseline` is -1 if there is none.
    failing: dict[tuple[str, str | None], Regression] = {}


# So that a scrape reads only what is new to it. The last but one serves when the newest version changes.
_trails: dict[object, tuple[_Trail, _Trail]] = {}
_REMEMBERED = 2000


def open_regressions(conn: Connection, series: Series) -> list[Regression]:
    """A fault stays open while its message or module changes, and through runs that cannot show it."""
    found = []
    wrong = known_miscompiles(conn, [run for version in series.versions for run in version.runs])
    for spec, name in series.targets.items():
        points = [(index, v.points[spec]) for index, v in enumerate(series.versions) if spec in v.points]
        # A comparison may yet find a finished run's code wrong.
        steps = tuple((index, each.run, each.finished_at, wrong[each.run, spec]) for index, each in points)
        trail = _follow(conn, (str(conn.engine.url), series.key, spec), spec, points, steps)
        for each in trail.failing.values():
            if each.baseline >= 0:
                found.append(each._replace(function=each.function.model_copy(update={"target": name})))
    return found


def _follow(
    conn: Connection, key: object, spec: str, points: Sequence[tuple[int, Point]], steps: tuple[object, ...]
) -> _Trail:
    if len(_trails) > _REMEMBERED:
        _trails.clear()
    trail = next((each for each in _trails.get(key, ()) if steps[: len(each.steps)] == each.steps), _Trail())
    for number in range(len(trail.steps), len(points)):
        longer = _step(conn, trail, spec, *points[number])._replace(steps=steps[: number + 1])
        _trails[key], trail = (longer, trail), longer
    return trail


def _step(conn: Connection, before: _Trail, spec: str, index: int, point: Point) -> _Trail:
    """A failure that comes with a change of its module may be the IR's, and is no regression."""
    ours = (run_jobs.c.run_id == point.run, shards.c.target == spec)
    its_corpus = (
        corpus_modules.c.corpus_id == select(runs.c.corpus_id).filter_by(id=point.run).scalar_subquery()
    )
    its_paths = its_corpus & (corpus_modules.c.module_id == shards.c.module_id)
    of_run = run_jobs.join(shards, shards.c.id == run_jobs.c.job_id)
    failed = select(results.c.signature).select_from(of_run.join(results, results.c.shard_id == shards.c.id))
    rows = [
        row
        for query in (failed.where(results.c.signature.is_not(None)), with_wrong_code(wrong_code.c.signature))
        for row in conn.execute(
            query.join(corpus_modules, its_paths)
            .outerjoin(functions, of_function(functions, shards, results))
            .add_columns(
                corpus_modules.c.path,
                *results.c["outcome", "late"],
                results.c.signature.label("own_signature"),
            )
            .add_columns(*functions.c["name", "demangled", "source"])
            .where(*ours)
        )
    ]
    listed = select(*corpus_modules.c["path", "module_id"]).select_from(
        of_run.join(corpus_modules, its_paths)
    )
    modules = {row.path: row.module_id for row in conn.execute(listed.where(*ours))}
    lost = {row.path for row in rows if Outcome.LOST in (row.outcome, row.late)}
    failing = {
        (path, name): each
        for (path, name), each in before.failing.items()
        if path in lost or (path in modules and not point.last_stage.reaches(each.stage))
    }
    for row in rows:
        if Outcome.LOST not in (row.outcome, row.late):
            # What a comparison found is known by the function's code.
            stage = stage_of(row.late) if row.own_signature else Stage.FINISH
            last, module = before.seen.get((row.path, stage), (-1, None))
            since = (index, last if module == modules[row.path] else -1)
            if earlier := before.failing.get((row.path, row.name)) or before.failing.get((row.path, None)):
                since = (earlier.version, earlier.baseline)
            function = FunctionRef(**names_in(row), target=spec)
            failing[row.path, row.name] = Regression(function, row.signature, *since, stage)
    stages = list(filter(point.last_stage.reaches, Stage))
    seen = {(path, stage): (index, modules[path]) for path in modules.keys() - lost for stage in stages}
    return _Trail((), before.seen | seen, failing)
