"""What became of the failing functions from one version of a series to the next.

A signature may come or go only because a message was reworded, or because results were lost.
"""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, case, func, literal, select, union_all

from iselwatch_services.results.outcomes import OF_EXECUTION, Outcome, Stage
from iselwatch_services.runs.results import of_function
from iselwatch_services.runs.series import Point, Series, Version
from iselwatch_services.store.schema import corpus_modules, functions, results, run_jobs, runs, shards
from iselwatch_services.store.schema import signatures as known


class Passage(NamedTuple):
    """Some function's signature and outcome in two runs; None where it did not fail."""

    old: str | None
    new: str | None
    old_outcome: str | None
    new_outcome: str | None

    @property
    def was_hidden(self) -> bool:
        """The earlier run cannot say whether the function had this failure."""
        is_readable_now = self.old_outcome == Outcome.PARSE_ERROR != self.new_outcome
        return self.old_outcome == Outcome.LOST or is_readable_now

    @property
    def got_worse(self) -> bool:
        """As a comparison judges: wrong code is worse than a crash, and no code than invalid code."""
        is_wrong_now = self.new_outcome in OF_EXECUTION and self.old_outcome not in OF_EXECUTION
        return self.old is None or is_wrong_now or self.old_outcome == Outcome.INVALID_MIR != self.new_outcome


class Origin(NamedTuple):
    is_new: bool
    was: list[str]  # if all its functions failed before: their signatures


# A finished run stays as it is until a retry ends it anew.
_remembered: dict[tuple[int, datetime, int, datetime, str], list[Passage]] = {}
_REMEMBERED = 5000


class Successions:
    """The series needs its totals."""

    def __init__(self, conn: Connection, series: Series) -> None:
        self._conn, self._versions = conn, series.versions

    def origin(self, signature: str, version: Version, specs: Iterable[str], stage: Stage) -> Origin:
        """Of a signature that appears in a version. It shows only in runs with that stage."""
        was: set[str] = set()
        for spec in specs:
            point = version.points[spec]
            for earlier in (each for each in self._before(version, spec) if each.last_stage.reaches(stage)):
                if not (earlier.totals.lost or _any_rose(point, earlier)):
                    return Origin(True, [])
                ours = [each for each in self._passages(earlier, point, spec) if each.new == signature]
                seen = [each for each in ours if not each.was_hidden]
                if not ours or any(each.got_worse for each in seen):  # a check's finding is in no result
                    return Origin(True, [])
                was.update(each.old for each in seen if each.old)
                if len(seen) == len(ours):
                    break
        return Origin(False, sorted(was - {signature}))

    def successors(self, signature: str, version: Version, specs: Iterable[str]) -> list[str]:
        """Of a signature that leaves a version: those that its functions have now, if they all still fail."""
        found: set[str] = set()
        for spec in specs:
            point = version.points[spec]
            last = next((p for p in self._before(version, spec) if signature in p.totals.signatures), None)
            if last is None or not _any_rose(last, point):
                return []
            ours = [each for each in self._passages(last, point, spec) if each.old == signature]
            if any(each.new is None or each.was_hidden for each in ours):
                return []
            found.update(each.new for each in ours if each.new)
        return sorted(found)

    def _before(self, version: Version, spec: str) -> list[Point]:
        """The newest first."""
        place = next(index for index, each in enumerate(self._versions) if each is version)
        return [each.points[spec] for each in reversed(self._versions[:place]) if spec in each.points]

    def _passages(self, old: Point, new: Point, spec: str) -> list[Passage]:
        key = (old.run, old.finished_at, new.run, new.finished_at, spec)
        if (found := _remembered.get(key)) is None:
            if len(_remembered) > _REMEMBERED:
                _remembered.clear()
            found = _remembered[key] = _find_passages(self._conn, old.run, new.run, spec)
        return found


def _any_rose(one: Point, other: Point) -> bool:
    """Functions cannot move from one signature to another unless some count rises, so this spares a query."""
    return any(count > one.totals.signatures.get(key, 0) for key, count in other.totals.signatures.items())


def _find_passages(conn: Connection, old: int, new: int, spec: str) -> list[Passage]:
    its_paths = (corpus_modules.c.corpus_id == runs.c.corpus_id) & (
        corpus_modules.c.module_id == shards.c.module_id
    )
    joined = (
        runs.join(run_jobs, run_jobs.c.run_id == runs.c.id)
        .join(shards, shards.c.id == run_jobs.c.job_id)
        .join(corpus_modules, its_paths)
        .join(results, results.c.shard_id == shards.c.id)
        .outerjoin(functions, of_function(functions, shards, results))
    )
    failing = union_all(
        *(
            select(literal(run).label("run"), corpus_modules.c.path, functions.c.name, results.c.signature)
            .select_from(joined)
            .where(runs.c.id == run, shards.c.target == spec, results.c.signature.is_not(None))
            for run in (old, new)
        )
    ).subquery()
    sides = []
    for label, run in (("old", old), ("new", new)):
        own = func.max(case((failing.c.run == run, failing.c.signature)))
        of_module = func.max(case((failing.c.name.is_(None), own))).over(partition_by=failing.c.path)
        sides.append(func.coalesce(own, of_module).label(label))
    paired = select(*sides).group_by(*failing.c["path", "name"]).subquery()
    outcomes = [select(known.c.outcome).where(known.c.signature == key).scalar_subquery() for key in paired.c]
    return [Passage(*row) for row in conn.execute(select(*paired.c, *outcomes).group_by(*paired.c))]
