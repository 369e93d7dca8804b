"""What is worth telling: a failed comparison, and a signature that is new or back. Each is told once."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from typing import NamedTuple

from sqlalchemy import Connection, Select, Table, Text, cast, delete, exists, select

from iselwatch_services.comparisons.acceptance import findings
from iselwatch_services.comparisons.catalog import get_report, uses_run
from iselwatch_services.comparisons.models import Report
from iselwatch_services.comparisons.policy_file import policy_of
from iselwatch_services.comparisons.verdict import Verdict
from iselwatch_services.errors import InputError
from iselwatch_services.runs.catalog import get_run
from iselwatch_services.runs.models import Run
from iselwatch_services.runs.results import ResultFilter, every_result
from iselwatch_services.runs.series import SeriesIndex
from iselwatch_services.signatures.catalog import SignatureInfo
from iselwatch_services.signatures.history import Event, Status, load_histories
from iselwatch_services.store.bulk import insert_or_ignore
from iselwatch_services.store.database import now
from iselwatch_services.store.ownership_schema import topics
from iselwatch_services.store.schema import comparisons, runs
from iselwatch_services.text import one_line, plural

FRESH = timedelta(days=1)
"""What ended longer ago is no news, as to a server that is given its first address."""
_REMEMBERED = timedelta(days=90)
_LISTED, _LONGEST_LINE = 10, 300


class Message(NamedTuple):
    title: str
    lines: list[str]
    page: str  # of the dashboard

    def body(self, site: str | None) -> str:
        lines = [one_line(line)[:_LONGEST_LINE] for line in self.lines[:_LISTED]]
        lines += [f"And {len(self.lines) - _LISTED:,} more."] * (len(self.lines) > _LISTED)
        return "\n".join([*lines, *([f"{site.rstrip('/')}{self.page}"] if site else [])] or [self.title])


def _untold(table: Table, kind: str) -> Select[int]:
    topic = f"{kind} " + cast(table.c.id, Text)
    is_told = exists().where(
        topics.c.topic == topic, topics.c.at >= table.c.finished_at
    )  # else it was retried
    is_fresh = (table.c.state == "finished") & (table.c.finished_at > now() - FRESH)
    return select(table.c.id).where(is_fresh, ~is_told).order_by(table.c.id)


def _untold_runs() -> Select[int]:
    """A comparison speaks for its runs, so they wait for it."""
    is_awaited = exists().where(uses_run(runs.c.id), comparisons.c.finished_at.is_(None))
    return _untold(runs, "run").where(~is_awaited)


def has_news(conn: Connection) -> bool:
    return any(conn.scalar(query.limit(1)) for query in (_untold(comparisons, "comparison"), _untold_runs()))


def take_news(conn: Connection) -> Iterator[Message]:
    """It notes what it gives as told."""
    conn.execute(delete(topics).where(topics.c.at < now() - _REMEMBERED))
    for comparison_id in conn.scalars(_untold(comparisons, "comparison").limit(20)).all():
        _note(conn, f"comparison {comparison_id}")
        yield from _of_comparison(conn, get_report(conn, comparison_id))
    if conn.scalar(_untold(comparisons, "comparison").limit(1)) is None:
        for run_id in conn.scalars(_untold_runs().limit(20)).all():
            _note(conn, f"run {run_id}")
            yield from _of_run(conn, get_run(conn, run_id))


def _of_comparison(conn: Connection, report: Report) -> Iterator[Message]:
    base, head = report.base, report.head
    for group in report.new_failures:
        _is_first(conn, _signature_topic(head, group.signature))
    if report.verdict != Verdict.FAIL:
        return
    parts = [head.labels.commit or head.engine.digest, head.corpus.name, *sorted(findings(conn, report))]
    is_first = _is_first(conn, hashlib.sha256("\0".join(parts).encode()).hexdigest())
    others = [
        *report.gate.breaches,
        *report.unmet_expectations,
        *(s for s in report.new_symbols if s.forbidden),
    ]
    were_told = all(
        _was(conn, f"told {_signature_topic(head, g.signature)}")
        for g in report.new_failures
        if not g.is_excused
    )
    if is_first and (others or not were_told):
        lines = [
            _line("new failure", group, group.count) for group in report.new_failures if not group.is_excused
        ]
        lines += [
            f"past {b.limit}: {b.demangled or b.target}, {b.percent:+.1f}%" for b in report.gate.breaches
        ]
        lines += [
            f"forbidden call: {each.symbol} on {each.target}" for each in report.new_symbols if each.forbidden
        ]
        subject = f"from {base.engine.name} to {head.engine.name} on {_place(head)}"
        yield Message(
            f"iselwatch: comparison {report.comparison} fails: {report.finding}, {subject}",
            [*lines, *_fresh_signatures(conn, head)],
            f"/comparisons/{report.comparison}",
        )


def _of_run(conn: Connection, run: Run) -> Iterator[Message]:
    if lines := list(_fresh_signatures(conn, run)):
        found = plural(len(lines), "new or returned signature")
        yield Message(f"iselwatch: {found} with {run.engine.name} on {_place(run)}", lines, f"/runs/{run.id}")


def _fresh_signatures(conn: Connection, run: Run) -> Iterator[str]:
    """Only the newest version of a series has any."""
    series = SeriesIndex(conn).around(run.id)
    if series is None or run.id not in series.versions[-1].runs:
        return
    known = set()
    with suppress(InputError):  # a comparison reports a broken policy
        known = {entry.signature for entry in policy_of(conn, run.corpus)[0].known_failure if not entry.globs}
    for history in load_histories(conn, series):
        about, is_back = history.about, history.events.get(series.versions[-1].name) == Event.CAME_BACK
        is_news = (is_back or history.status == Status.NEW) and about.signature not in known
        topic = _signature_topic(run, about.signature)
        if is_news and not _are_muted(conn, run, about) and _is_first(conn, topic):
            _is_first(conn, f"told {topic}")
            yield _line("back again" if is_back else "new signature", about, history.functions)


def _are_muted(conn: Connection, run: Run, about: SignatureInfo) -> bool:
    """Whether mutes cover all its functions in this run."""
    return bool(about.mutes) and all(
        any(
            mute.covers(row.module, row.function, run.target_name(row.target), row.demangled)
            for mute in about.mutes
        )
        for row in every_result(conn, run, ResultFilter(signature=about.signature))
    )


def _was(conn: Connection, topic: str) -> bool:
    return bool(conn.scalar(select(exists().where(topics.c.topic == topic))))


def _line(label: str, about: SignatureInfo, count: int) -> str:
    owner = f", owner {about.owner}" * bool(about.owner)
    what = f"{count:,} x {about.outcome} on {about.architecture}: {about.summary}"
    return f"{label} {about.signature}{owner}: {what}"


def _place(run: Run) -> str:
    labels = {"branch": run.labels.branch, "pull request": run.labels.pull_request}
    return ", ".join([run.corpus.name, *(f"{name} {value}" for name, value in labels.items() if value)])


def _signature_topic(run: Run, signature: str) -> str:
    return f"signature {signature} of {run.engine.digest} on {_place(run)}"


def _note(conn: Connection, topic: str) -> None:
    conn.execute(delete(topics).filter_by(topic=topic))
    _is_first(conn, topic)


def _is_first(conn: Connection, topic: str) -> bool:
    noted = insert_or_ignore(conn, topics).values(topic=topic, at=now()).returning(topics.c.topic)
    return conn.execute(noted).first() is not None
