"""The functions that fail in a series' newest version, and did not in an earlier one."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, select

from iselwatch_services.results.functions import FunctionRef, names_in
from iselwatch_services.results.outcomes import Outcome
from iselwatch_services.runs.series import Point, Series
from iselwatch_services.signatures.history import with_wrong_code
from iselwatch_services.store.bulk import batches
from iselwatch_services.store.database import AnyRow
from iselwatch_services.store.schema import (
    corpus_modules,
    functions,
    results,
    run_jobs,
    runs,
    shards,
    wrong_code,
)

_Place = tuple[int, int]  # a module and an ordinal


class Regression(NamedTuple):
    function: FunctionRef
    signature: str
    version: int  # the index of the first that failed
    baseline: int  # and of the last that did not


class _Trail(NamedTuple):
    """What following one target through some versions has shown."""

    steps: tuple[object, ...] = ()
    seen: dict[int, int] = {}  # by module, the last version that ran it whole
    failing: dict[_Place, tuple[str, int, int | None]] = {}  # its signature, and since when, and after which


_trails: dict[object, _Trail] = {}  # so that a scrape reads only the versions that are new to it


def open_regressions(conn: Connection, series: Series) -> list[Regression]:
    """A fault stays open when its message changes, and through runs that lose its function or lack it."""
    found = []
    for spec, name in series.targets.items():
        points = [(index, v.points[spec]) for index, v in enumerate(series.versions) if spec in v.points]
        failing = _follow(conn, (str(conn.engine.url), series.key, spec), spec, points).failing
        broken = {
            place: (key, since, good) for place, (key, since, good) in failing.items() if good is not None
        }
        for row in _named(conn, points[-1][1].run, {module for module, _ in broken}):
            if its := broken.get((row.module_id, row.ordinal)):
                found.append(Regression(FunctionRef(**names_in(row), target=name), *its))
    return found


def _follow(conn: Connection, key: object, spec: str, points: Sequence[tuple[int, Point]]) -> _Trail:
    """The newest is always read again, since a comparison may yet find its code wrong."""
    steps = tuple((index, point.run, point.finished_at) for index, point in points)
    trail = _trails.get(key, _Trail())
    if len(trail.steps) >= len(steps) or steps[: len(trail.steps)] != trail.steps:
        trail = _Trail()
    for number in range(len(trail.steps), len(points)):
        _trails[key] = trail
        trail = _step(conn, trail, spec, *points[number])._replace(steps=steps[: number + 1])
    return trail


def _step(conn: Connection, before: _Trail, spec: str, index: int, point: Point) -> _Trail:
    ours = (run_jobs.c.run_id == point.run, shards.c.target == spec)
    of_run = run_jobs.join(shards, shards.c.id == run_jobs.c.job_id)
    place = (shards.c.module_id, results.c.ordinal)
    failed = select(*place, *results.c["signature", "outcome", "late"]).select_from(
        of_run.join(results, results.c.shard_id == shards.c.id)
    )
    rows = conn.execute(failed.where(*ours, results.c.signature.is_not(None))).all()
    lost = {row.module_id for row in rows if Outcome.LOST in (row.outcome, row.late)}
    ran = set(conn.scalars(select(shards.c.module_id).select_from(of_run).where(*ours))) - lost
    wrong = conn.execute(with_wrong_code(*place, wrong_code.c.signature).where(*ours)).all()
    failing = {place: it for place, it in before.failing.items() if place[0] not in ran}
    for module, ordinal, signature, *outcomes in (*rows, *wrong):
        if Outcome.LOST not in outcomes:
            _, since, good = before.failing.get((module, ordinal), ("", index, before.seen.get(module)))
            failing[module, ordinal] = signature, since, good
    return _Trail((), before.seen | dict.fromkeys(ran, index), failing)


def _named(conn: Connection, run: int, module_ids: Iterable[int]) -> Iterator[AnyRow]:
    """What is no longer in the corpus is no longer open."""
    query = (
        select(corpus_modules.c.path, *functions.c["module_id", "ordinal", "name", "demangled", "source"])
        .join_from(runs, corpus_modules, corpus_modules.c.corpus_id == runs.c.corpus_id)
        .join(functions, functions.c.module_id == corpus_modules.c.module_id)
    )
    for batch in batches(sorted(module_ids)):
        yield from conn.execute(query.where(runs.c.id == run, functions.c.module_id.in_(batch)))
