"""When each failure signature first appeared in a series, went away and came back."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from sqlalchemy import Connection, func, select

from iselwatch_services.results.outcomes import Outcome, Stage
from iselwatch_services.runs.series import Series, Version, load_totals
from iselwatch_services.runs.successions import Successions
from iselwatch_services.signatures.catalog import SignatureInfo, load_signatures
from iselwatch_services.store.database import AnySelect
from iselwatch_services.store.schema import results, run_jobs, shards, wrong_code


class Event(StrEnum):
    FIRST_SEEN = "first seen"
    FIXED = "fixed"
    CAME_BACK = "came back"
    CHANGED = "changed"  # it is gone, but all its functions fail in another way


class Status(StrEnum):
    """In the newest version; the most urgent first."""

    NEW = "new"
    RETURNED = "returned"
    FAILING = "failing"
    CHANGED = "changed"
    FIXED = "fixed"


@dataclass
class History:
    about: SignatureInfo
    counts: dict[str, dict[str, int]]  # functions, by version name and target
    stage: Stage  # a run without it cannot show the failure
    events: dict[str, Event] = field(default_factory=dict)  # by version name, oldest first
    current: dict[str, int] = field(default_factory=dict)  # by target, when each was last looked at
    status: Status = Status.FAILING
    was: list[str] = field(default_factory=list)  # what its functions failed with before it last appeared
    became: list[str] = field(default_factory=list)  # what they fail with since it changed

    @property
    def functions(self) -> int:
        return sum(self.current.values())

    @property
    def peak(self) -> int:
        return max(sum(by_target.values()) for by_target in self.counts.values())

    @property
    def targets(self) -> list[str]:
        return list(dict.fromkeys(spec for by_target in self.counts.values() for spec in by_target))

    @property
    def last_seen(self) -> str:
        return next(reversed(self.counts))

    @property
    def since(self) -> str:
        """The version of its last event."""
        return next(reversed(self.events))

    def latest(self, event: Event) -> str | None:
        return next((name for name in reversed(self.events) if self.events[name] == event), None)


def load_histories(conn: Connection, series: Series, only: str | None = None) -> list[History]:
    """The most urgent first."""
    load_totals(conn, series.versions)
    counts: defaultdict[str, dict[str, dict[str, int]]] = defaultdict(dict)
    wrong = known_miscompiles(conn, [point.run for v in series.versions for point in v.points.values()])
    for version in series.versions:
        for spec, point in version.points.items():
            for signature, count in (wrong[point.run, spec] + Counter(point.totals.signatures)).items():
                if only in (None, signature):
                    counts[signature].setdefault(version.name, {})[spec] = count
    # A comparison's finding is known by the function's code, so it shows in any run that has code.
    by_code = {signature for found in wrong.values() for signature in found}
    histories = [
        _follow(
            History(about, counts[signature], Stage.FINISH if signature in by_code else about.stage),
            series.versions,
            Successions(conn, series),
        )
        for signature, about in load_signatures(conn, counts).items()
        if about.outcome != Outcome.LOST
    ]
    urgency = list(Status)
    return sorted(
        histories, key=lambda h: (urgency.index(h.status), -h.functions, -h.peak, h.about.signature)
    )


def with_wrong_code(*columns: Any) -> AnySelect:
    """Of the runs' results that have the very code that some comparison found wrong."""
    its_code = (results.c.ordinal == wrong_code.c.ordinal) & (results.c.finished == wrong_code.c.finished)
    return (
        select(*columns)
        .join_from(wrong_code, shards, shards.c.module_id == wrong_code.c.module_id)
        .join(run_jobs, run_jobs.c.job_id == shards.c.id)
        .join(results, (results.c.shard_id == shards.c.id) & its_code)
        .where(shards.c.target == wrong_code.c.target, results.c.signature.is_(None))
    )


def known_miscompiles(
    conn: Connection, run_ids: Collection[int]
) -> defaultdict[tuple[int, str], Counter[str]]:
    """By run and target: how many such functions each signature has."""
    key = (run_jobs.c.run_id, shards.c.target, wrong_code.c.signature)
    query = with_wrong_code(*key, func.count())
    found: defaultdict[tuple[int, str], Counter[str]] = defaultdict(Counter)
    for run_id, spec, signature, count in conn.execute(query.where(key[0].in_(set(run_ids))).group_by(*key)):
        found[run_id, spec][signature] = count
    return found


def _follow(history: History, versions: list[Version], successions: Successions) -> History:
    for version in versions:
        before, seen = history.current, history.counts.get(version.name, {})
        if seen or before:
            # A target that was not run, not that far, or lost results, does not show that a failure is gone.
            complete = {
                spec
                for spec, point in version.points.items()
                if not point.totals.lost and point.last_stage.reaches(history.stage)
            }
            history.current = {spec: n for spec, n in before.items() if spec not in complete} | seen
        if seen and not before:
            history.events[version.name] = Event.CAME_BACK if history.events else Event.FIRST_SEEN
        elif before and not history.current:
            history.became = successions.successors(history.about.signature, version, before)
            history.events[version.name] = Event.CHANGED if history.became else Event.FIXED
    if not history.current:
        history.status = Status.CHANGED if history.became else Status.FIXED
        return history
    since = next(version for version in versions if version.name == history.since)
    is_new, history.was = successions.origin(
        history.about.signature, since, history.counts[since.name], history.stage
    )
    history.became = []
    if history.events[since.name] == Event.CAME_BACK and not history.was:
        history.status = Status.RETURNED
    elif is_new and since is versions[-1]:
        history.status = Status.NEW
    return history
