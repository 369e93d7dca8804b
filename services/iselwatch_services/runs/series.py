"""Series: the versions of one selector on one branch and corpus, in order of release or commit."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import pairwise
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import ColumnElement, Connection, select

from iselwatch_services.errors import NotFoundError
from iselwatch_services.fleet.engines import SHORT_DIGEST
from iselwatch_services.paging import Phrase
from iselwatch_services.results.outcomes import Stage
from iselwatch_services.results.totals import Totals
from iselwatch_services.runs.models import RunState
from iselwatch_services.store.bulk import batches
from iselwatch_services.store.database import AnyRow
from iselwatch_services.store.schema import corpora, engines, run_targets, runs

# -O2 is the default, and -opaque-pointers only lets LLVM 14 read what later releases read unasked.
NO_CHOICE = ("O2", "opaque-pointers")
_RELEASE = re.compile(r"(\d{1,18}(?:\.\d{1,18})*)(.*)", re.DOTALL)
_PRERELEASE = re.compile(r"[-.~_]?(?:(git|dev|init)|a|b|pre|rc)", re.IGNORECASE)

# A history needs every version's totals, and they stay as they are until a retry ends the run anew.
_remembered: dict[tuple[int, datetime, str], Totals] = {}
_REMEMBERED_POINTS = 5000
_NOT_LOADED = Totals()


class OfSeries(BaseModel):
    """Of the series that fit, the one with the most versions is taken."""

    model_config = ConfigDict(extra="forbid")

    corpus: Phrase | None = None
    branch: Phrase | None = Field(None, description="Empty for the runs that have no branch.")
    selector: Phrase | None = Field(None, description="`llc` or `builtin`, and the engine's flags.")
    target: Phrase | None = None


class SeriesKey(NamedTuple):
    corpus: str
    branch: str
    selector: str

    def __str__(self) -> str:
        return f"{self.selector} on {self.corpus}" + (f", branch {self.branch}" if self.branch else "")


@dataclass
class Point:
    """One version on one target: the newest run of it."""

    run: int
    target: str  # as that run calls it
    finished_at: datetime
    corpus_version: int
    corpus_digest: str  # a version may differ by its policy alone
    last_stage: Stage  # it says nothing of failures at a later one
    corpus_changed: bool = False  # since the target's point before
    totals: Totals = field(default_factory=lambda: _NOT_LOADED)  # filled by `load_totals`


@dataclass
class Version:
    name: str
    engine: str
    digest: str
    release: str  # the label, or else what the engine says of itself
    commit: str | None
    commit_time: datetime | None
    has_release_label: bool
    runs: list[int] = field(default_factory=list)  # oldest first
    points: dict[str, Point] = field(default_factory=dict)  # by target

    @property
    def corpus_changed(self) -> bool:
        return any(point.corpus_changed for point in self.points.values())

    @property
    def run(self) -> int:
        """The run that stands for the version: the newest of those with the most targets."""
        shown = Counter(point.run for point in self.points.values())
        return max(shown, key=lambda run: (shown[run], run))


@dataclass
class Series:
    key: SeriesKey
    versions: list[Version]  # oldest first
    targets: dict[str, str]  # each one's name, by its spec
    order: str
    tied: set[str]  # versions that only their arrival puts after the one before

    def notes(self, versions: Sequence[Version]) -> list[str]:
        """What a reader must know before believing a trend over these versions."""
        changed = [version.name for version in versions[1:] if version.corpus_changed]
        tied = [version.name for version in versions[1:] if version.name in self.tied]
        lost = [v.name for v in versions if any(point.totals.lost for point in v.points.values())]
        restaged = [
            later.name
            for earlier, later in pairwise(versions)
            if any(earlier.points.get(spec, p).last_stage != p.last_stage for spec, p in later.points.items())
        ]
        notes = (
            (restaged, "Other stages were run from {} on: counts before and after are not like for like."),
            (changed, "The corpus changed at {}: counts before and after are not like for like."),
            (tied, "Only arrival orders {}: label runs with --release or --commit-time."),
            (lost, "Some results of {} were lost, so its failures may be too few."),
        )
        found = [text.format(_some(names)) for names, text in notes if names]
        absent = {spec for version in versions for spec in version.points} - versions[-1].points.keys()
        if names := [name for spec, name in self.targets.items() if spec in absent]:
            listed = ", ".join(names[:5]) + f" and {len(names) - 5} more" * (len(names) > 5)
            found.append(f"{versions[-1].name} was not run on {listed}.")
        return found

    def version(self, name: str) -> Version:
        for version in self.versions:
            if version.name == name:
                return version
        raise NotFoundError(f"{self.key} has no version {name!r}")

    def version_of(self, run: int) -> Version | None:
        return next((version for version in self.versions if run in version.runs), None)

    def newest_points(self) -> dict[str, Point]:
        """Each target as it was last run."""
        return {spec: point for version in self.versions for spec, point in version.points.items()}

    def before(self, run: int, target: str) -> int | None:
        """On a target, the run of the version before this run's; for a pull request, of the newest."""
        earlier = None
        for version in self.versions:
            if run in version.runs:
                return earlier
            if target in version.points:
                earlier = version.points[target].run
        return earlier

    def window(self, run: int, size: int) -> list[Version]:
        """The versions around this run's, or else the newest."""
        place = next(
            (i for i, version in enumerate(self.versions) if run in version.runs), len(self.versions)
        )
        return self.versions[: max(size, place + size // 2)][-size:]


class SeriesIndex:
    """Every series. Runs of pull requests are in none: they are proposals, not versions."""

    def __init__(self, conn: Connection) -> None:
        self._conn = conn
        self._runs: defaultdict[SeriesKey, list[AnyRow]] = defaultdict(list)
        self._versions: dict[SeriesKey, list[Version]] = {}
        for row in conn.execute(_runs(runs.c.state == RunState.FINISHED, runs.c.pull_request.is_(None))):
            self._runs[_key(row)].append(row)

    def keys(self) -> list[SeriesKey]:
        """The series with the newest run first."""
        return sorted(self._runs, key=lambda key: -self._runs[key][-1].id)

    def size(self, key: SeriesKey) -> int:
        return len(self._versions_of(key))

    def matching(self, query: OfSeries) -> list[SeriesKey]:
        """The series with the most versions first."""
        wanted = (query.corpus, query.branch, query.selector)
        fitting = [
            key
            for key in self.keys()
            if all(part in (None, ours) for part, ours in zip(wanted, key, strict=True))
        ]
        return sorted(fitting, key=lambda key: -self.size(key))

    def find(self, query: OfSeries) -> Series:
        for key in self.matching(query):
            if (series := self.load(key, query.target)).versions:
                return series
        if not self._runs:
            raise NotFoundError("there is no finished run yet, other than of pull requests")
        raise NotFoundError("no series has that corpus, branch, selector and target; see `iselwatch series`")

    def around(self, run: int) -> Series | None:
        """The series that a run is in, or would be in if it were not of a pull request."""
        row = self._conn.execute(_runs(runs.c.id == run)).first()
        return self.load(_key(row)) if row and _key(row) in self._runs else None

    def load(self, key: SeriesKey, target: str | None = None) -> Series:
        versions = [Version(**{**vars(version), "points": {}}) for version in self._versions_of(key)]
        version_of = {run: version for version in versions for run in version.runs}
        facts = {
            row.id: (row.finished_at, row.corpus_version, row.corpus_digest, _last_stage(row))
            for row in self._runs[key]
        }
        rows = _run_targets(self._conn, list(facts), run_targets.c.name)
        wanted = {row.target for row in rows if target in (None, row.name, row.target)}
        names = {}
        for row in rows:
            if row.target in wanted:
                names[row.target] = row.name
                version_of[row.run_id].points[row.target] = Point(row.run_id, row.name, *facts[row.run_id])
        versions = [version for version in versions if version.points]
        order, tied = _put_in_order(versions)
        for spec in names:
            for earlier, point in pairwise(v.points[spec] for v in versions if spec in v.points):
                point.corpus_changed = point.corpus_digest != earlier.corpus_digest
        return Series(key, versions, names, order, tied)

    def _versions_of(self, key: SeriesKey) -> list[Version]:
        if key not in self._versions:
            self._versions[key] = _group_into_versions(self._runs[key])
        return self._versions[key]


def load_totals(conn: Connection, versions: Iterable[Version]) -> None:
    """Fill in each point's totals, but for the opcodes, which are the bulk."""
    wanted = [((p.run, p.finished_at, spec), p) for version in versions for spec, p in version.points.items()]
    known = {key: totals for key, _ in wanted if (totals := _remembered.get(key))}
    missing = {point.run: point.finished_at for key, point in wanted if key not in known}
    for row in _run_targets(conn, sorted(missing), run_targets.c.totals):
        if row.totals is not None:  # else it is being retried
            known[row.run_id, missing[row.run_id], row.target] = Totals(**{**row.totals, "opcodes": {}})
    if len(_remembered) > _REMEMBERED_POINTS:
        _remembered.clear()
    _remembered.update(known)
    for key, point in wanted:
        point.totals = known.get(key, point.totals)


def release_order(release: str) -> tuple[Any, ...]:
    """9 before 10, and 22.0.0git before 22.0.0-rc2 before 22.0.0-rc10 before 22."""
    found = _RELEASE.search(release)
    numbers, suffix = found.groups() if found else ("0", release)
    early = _PRERELEASE.match(suffix)
    stage = 2 if early is None else 0 if early[1] else 1
    words = [word.zfill(18) if word.isdecimal() else word for word in re.findall(r"\d+|[^\W\d]+", suffix)]
    return [int(number) for number in re.sub(r"(\.0+)+$", "", numbers).split(".")], stage, words


def _runs(*conditions: ColumnElement[bool]) -> Any:
    return (
        select(
            *runs.c["id", "engine_name", "commit", "commit_time", "release", "branch", "finished_at"],
            *runs.c["finish", "execute"],
            *engines.c["digest", "kind", "flags", "version"],
            corpora.c.name.label("corpus"),
            corpora.c.version.label("corpus_version"),
            corpora.c.digest.label("corpus_digest"),
        )
        .select_from(runs.join(engines).join(corpora))
        .where(*conditions)
        .order_by(runs.c.id)
    )


def _last_stage(run: AnyRow) -> Stage:
    return Stage.EXECUTION if run.execute else Stage.FINISH if run.finish else Stage.SELECTION


def _run_targets(conn: Connection, run_ids: Sequence[int], *columns: Any) -> list[AnyRow]:
    query = select(*run_targets.c["run_id", "target"], *columns).order_by(
        *run_targets.c["run_id", "position"]
    )
    return [
        row
        for batch in batches(run_ids)
        for row in conn.execute(query.where(run_targets.c.run_id.in_(batch)))
    ]


def _key(row: AnyRow) -> SeriesKey:
    flags = [flag for flag in row.flags.split() if flag.lstrip("-") not in NO_CHOICE]
    selector = " ".join(["builtin" if row.kind == "builtin" else "llc", *flags])
    return SeriesKey(row.corpus, row.branch or "", selector)


def _group_into_versions(rows: Sequence[AnyRow]) -> list[Version]:
    """Runs of one build are one version, unless their labels disagree."""
    builds: defaultdict[str, list[tuple[list[Any], list[AnyRow]]]] = defaultdict(list)
    for row in rows:
        labels = [row.release, row.commit, row.commit_time]
        for known, members in reversed(builds[row.digest]):
            if all(None in pair or pair[0] == pair[1] for pair in zip(known, labels, strict=True)):
                known[:] = [ours or theirs for ours, theirs in zip(known, labels, strict=True)]
                members.append(row)
                break
        else:
            builds[row.digest].append((labels, [row]))
    versions = [
        Version(
            name=release or (commit or "")[:SHORT_DIGEST] or members[0].engine_name,
            engine=members[0].engine_name,
            digest=digest,
            release=release or members[0].version,
            commit=commit,
            commit_time=commit_time,
            has_release_label=release is not None,
            runs=[member.id for member in members],
        )
        for digest, groups in builds.items()
        for (release, commit, commit_time), members in groups
    ]
    _tell_apart(versions, lambda version: f"@{(version.commit or version.digest)[:8]}")
    _tell_apart(versions, lambda version: f"#{version.runs[0]}")
    return versions


def _tell_apart(versions: list[Version], suffix: Callable[[Version], str]) -> None:
    uses = Counter(version.name for version in versions)
    for version in versions:
        if uses[version.name] > 1:
            version.name += suffix(version)


def _put_in_order(versions: list[Version]) -> tuple[str, set[str]]:
    """Labels outrank the number that an engine reports, which stays the same for months on a branch."""
    by_time = all(v.commit_time for v in versions) and not all(v.has_release_label for v in versions)

    def place(version: Version) -> tuple[Any, ...]:
        time = version.commit_time.timestamp() if version.commit_time else 0
        return (time,) if by_time else (release_order(version.release), time)

    versions.sort(key=lambda version: (place(version), version.runs[0]))
    tied = {later.name for earlier, later in pairwise(versions) if place(earlier) == place(later)}
    return "commit time" if by_time else "release", tied


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[-5:]) + (f" and {len(names) - 5} earlier" if len(names) > 5 else "")
