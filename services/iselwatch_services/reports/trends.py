"""The reports on a series of versions."""

from sqlalchemy import Connection

from iselwatch_services.errors import NotFoundError
from iselwatch_services.reports.frames import COUNTED, frame_of, totals_row, with_rates
from iselwatch_services.reports.queries import (
    FunctionQuery,
    ReportQuery,
    SignatureQuery,
    SignaturesQuery,
    TrendQuery,
)
from iselwatch_services.reports.tables import Table
from iselwatch_services.results.outcomes import stage_of
from iselwatch_services.runs.lookups import function_results
from iselwatch_services.runs.results import with_path
from iselwatch_services.runs.series import OfSeries, Series, SeriesIndex, load_totals
from iselwatch_services.signatures.history import Event, load_histories
from iselwatch_services.text import plural


def series(conn: Connection, query: ReportQuery) -> Table:
    index = SeriesIndex(conn)
    rows = [
        [
            *s.key,
            len(s.versions),
            s.versions[0].name,
            s.versions[-1].name,
            s.order,
            " ".join(s.targets.values()),
        ]
        for s in map(index.load, index.matching(OfSeries()))
    ]
    columns = ["corpus", "branch", "selector", "versions", "oldest", "newest", "order", "targets"]
    return Table.of("Series", frame_of(rows, columns))


def trend(conn: Connection, query: TrendQuery) -> Table:
    found, others = _find(conn, query)
    versions = found.versions[-query.last :]
    load_totals(conn, versions)
    rows = [
        [
            name,
            version.name,
            version.engine,
            version.release,
            version.commit,
            version.commit_time and version.commit_time.isoformat(),
            point.run,
            point.corpus_version,
            point.corpus_changed,
            *totals_row(point.totals),
        ]
        for spec, name in found.targets.items()
        for version in versions
        if (point := version.points.get(spec))
    ]
    about = ["target", "version", "engine", "release", "commit", "commit_time", "run"]
    frame = with_rates(frame_of(rows, [*about, "corpus_version", "corpus_changed", *COUNTED]))
    change = frame.groupby("target")["failed"].diff().mask(frame["corpus_changed"])
    frame.insert(list(frame).index("failed") + 1, "failed_change", change)
    return Table.of(_title("Trend", found), frame, found.notes(versions) + others)


def function(conn: Connection, query: FunctionQuery) -> Table:
    index = SeriesIndex(conn)
    index.find(query)  # names the cause if no series fits
    for key in index.matching(query):
        found = index.load(key, query.target)
        versions = found.versions[-query.last :]
        points = {
            (point.run, spec): (list(found.targets).index(spec), place, version.name)
            for place, version in enumerate(versions)
            for spec, point in version.points.items()
        }
        rows = [
            [
                *points[row.run, row.target],
                row.module,
                found.targets[row.target],
                row.run,
                row.late or row.outcome,
                row.signature and stage_of(row.late).value,
                row.instructions,
                row.bytes,
                row.select_us,
                row.code,
                row.detail,
                row.finished and int.from_bytes(row.finished[:7]),
                row.signature,
                with_path(row.message, row.module),
            ]
            for row in function_results(conn, {run for run, _ in points}, query.function, query.module)
            if (row.run, row.target) in points
        ]
        if rows:
            break
    else:
        raise NotFoundError(f"no series has a result for function {query.function!r}")
    about = [
        "module",
        "target",
        "run",
        "outcome",
        "stage",
        "instructions",
        "bytes",
        "select_us",
        "code",
        "detail",
        "finished",
        "signature",
        "message",
    ]
    frame = frame_of(rows, ["column", "place", "version", *about]).sort_values(["module", "column", "place"])
    digests = ["code", "detail", "finished"]  # a stored run may lack the last two
    frame = frame.astype(dict.fromkeys(digests, "Int64"))
    differs = frame[digests].ne(frame.groupby(["module", "target"])[digests].shift())
    frame["code"] = differs["code"] | differs[digests[1:]].fillna(False).any(axis="columns")
    frame = frame[[*about[:2], "version", *about[2:]]].rename(columns={"code": "code_changed"})
    frame = frame.drop(columns=digests[1:])
    return Table.of(_title(f"@{query.function}", found), frame, found.notes(versions))


def signatures(conn: Connection, query: SignaturesQuery) -> Table:
    found, others = _find(conn, query)
    rows = [
        [
            history.about.signature,
            history.status.value,
            history.about.outcome.value,
            history.functions,
            history.peak,
            *(history.latest(event) for event in (Event.FIRST_SEEN, Event.FIXED, Event.CAME_BACK)),
            history.last_seen,
            " ".join(found.targets[spec] for spec in history.targets),
            history.about.summary,
            history.latest(Event.CHANGED),
            " ".join(history.was) or None,
            " ".join(history.became) or None,
            *(history.about.owner, history.about.link, history.about.muted_until),
        ]
        for history in load_histories(conn, found)
        if query.admits(history)
    ]
    when = ["first_seen", "fixed", "came_back", "last_seen"]
    columns = ["signature", "status", "outcome", "functions", "peak_functions", *when, "targets", "summary"]
    columns += ["changed", "was", "became", "owner", "link", "muted_until"]
    return Table.of(
        _title("Signatures", found), frame_of(rows, columns), found.notes(found.versions) + others
    )


def signature(conn: Connection, query: SignatureQuery) -> Table:
    index = SeriesIndex(conn)
    for key in index.matching(query):
        found = index.load(key, query.target)
        for history in load_histories(conn, found, query.signature):
            rows = [
                [
                    version.name,
                    history.events[version.name].value if version.name in history.events else None,
                    found.targets[spec],
                    history.counts.get(version.name, {}).get(spec, 0),
                    point.run,
                    point.corpus_changed,
                ]
                for version in found.versions
                for spec in history.targets
                if (point := version.points.get(spec))
            ]
            frame = frame_of(rows, ["version", "event", "target", "functions", "run", "corpus_changed"])
            subject = f"{history.about.outcome} ({history.status}): {history.about.summary}"
            return Table.of(_title(subject, found), frame, found.notes(found.versions))
    raise NotFoundError(f"no series has a failure with signature {query.signature!r}")


def _find(conn: Connection, query: OfSeries) -> tuple[Series, list[str]]:
    index = SeriesIndex(conn)
    others = len(index.matching(query)) - 1
    note = f"{plural(others, 'other combination')} of corpus, branch and selector would fit too."
    return index.find(query), [note] if others > 0 else []


def _title(subject: str, found: Series) -> str:
    return f"{subject}: {found.key}, by {found.order}"
