"""Accepting what a comparison found as intended, for that comparison and its reruns."""

import hashlib
import json
from collections.abc import Iterator

from pydantic import BaseModel, ConfigDict
from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from iselwatch_services.checks.catalog import CHECKS
from iselwatch_services.comparisons.catalog import get_comparison, get_report
from iselwatch_services.comparisons.changes import Changes
from iselwatch_services.comparisons.gate import verdict_of
from iselwatch_services.comparisons.models import Acceptance, Report
from iselwatch_services.comparisons.search import PairQuery
from iselwatch_services.comparisons.verdict import Change, Verdict
from iselwatch_services.errors import ConflictError
from iselwatch_services.fleet.context import Context
from iselwatch_services.paging import every_item
from iselwatch_services.results.functions import NamedFunction
from iselwatch_services.signatures.narrowing import Reason
from iselwatch_services.store import blobs
from iselwatch_services.store.database import Lock, now
from iselwatch_services.store.ownership_schema import acceptances
from iselwatch_services.store.schema import comparisons, engines, runs


class AcceptRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    reason: Reason


def accept(context: Context, comparison_id: int, request: AcceptRequest) -> Report:
    """Take all that fails this comparison as intended. What could not be checked stays in doubt."""
    with context.db.write(Lock.PLANNING) as conn:
        report = get_report(conn, comparison_id)
        if report.verdict == Verdict.FAIL:
            _record(conn, report, context.actor, request.reason, findings(conn, report))
        elif report.verdict == Verdict.UNDETERMINED and not report.gate.accepted:
            raise ConflictError(
                f"comparison {comparison_id} has no verdict, which cannot be accepted: {report.finding}"
            )
        elif not report.gate.accepted:
            raise ConflictError(f"comparison {comparison_id} passes, so there is nothing to accept")
        return _judged_again(conn, report)


def withdraw(context: Context, comparison_id: int) -> Report:
    """Every comparison that passed by the same acceptance fails again."""
    with context.db.write(Lock.PLANNING) as conn:
        report = get_report(conn, comparison_id)
        if report.gate.accepted:
            conn.execute(delete(acceptances).where(*_of_same_builds(report)))
            _record(conn, report, context.actor, "", {})
        head = report.head
        same_head = (engines.c.digest == head.engine.digest) | (runs.c.commit == (head.labels.commit or ""))
        passing = select(comparisons.c.id).where(
            comparisons.c.verdict != Verdict.FAIL,
            comparisons.c.head_run_id.in_(select(runs.c.id).join(engines).where(same_head)),
        )
        for each in [get_report(conn, other) for other in conn.scalars(passing).all()]:
            if each.gate.accepted:
                _judged_again(conn, each)
        return get_report(conn, comparison_id)


def apply_acceptance(conn: Connection, report: Report) -> None:
    """It holds only if every finding was accepted, and none has grown."""
    rows = conn.execute(select(acceptances).where(*_of_same_builds(report)).order_by(acceptances.c.id)).all()
    gate = report.gate
    gate.accepted = gate.withdrawn = None
    if rows and verdict_of(report) == Verdict.FAIL:
        taken = {key: size for row in rows for key, size in row.findings.items()}
        if not rows[-1].findings:
            gate.withdrawn = Acceptance(**rows[-1]._asdict())
        elif all(size <= taken.get(key, -1) * _slack(key) for key, size in findings(conn, report).items()):
            gate.accepted = Acceptance(**rows[-1]._asdict())
    report.verdict = verdict_of(report)


def findings(conn: Connection, report: Report) -> dict[str, float]:
    """The size of each thing that fails the gate."""
    gate, calls = report.gate, [each for each in report.new_symbols if each.forbidden]
    return {
        **{f"{b.limit} {_key((b.target, b.module, b.function))}": b.percent for b in gate.breaches},
        **({"unlisted": gate.unlisted_breaches} if gate.unlisted_breaches else {}),
        **{_key(("calls", each.symbol, each.target)): each.count for each in calls},
        **{_key((each.symbol, f.target, f.module, f.function)): 1 for each in calls for f in each.functions},
        **{_key(("RUN line", each.module, each.target)): 1 for each in report.unmet_expectations},
        **dict.fromkeys(_failures(conn, report), 1),
    }


def failure_key(signature: str, it: NamedFunction) -> str:
    return _key((signature, it.target, it.module, it.function))


def _failures(conn: Connection, report: Report) -> Iterator[str]:
    """From the pairs, since a report does not list them all."""
    failing = {group.signature for group in report.new_failures if not group.is_excused}
    excuses = [(g.signature, excuse) for g in report.new_failures if (excuse := g.known or g.muted)]
    comparison, query = (
        get_comparison(conn, report.comparison),
        PairQuery(change=Change.NEW_FAILURE, limit=2000),
    )
    for pair in every_item(lambda page: Changes(conn, comparison, page).page(), query) if failing else ():
        key, place = str(pair.head_signature), (pair.module, pair.function, pair.target, pair.demangled)
        if key in failing and not any(its == key and excuse.covers(*place) for its, excuse in excuses):
            yield failure_key(key, pair)


def _slack(key: str) -> float:
    """What is measured anew each time comes out otherwise each time."""
    is_noisy = any(key.partition(" ")[0] in check.limits for check in CHECKS if not check.is_repeatable)
    return 1.5 if is_noisy else 1


def _key(parts: tuple[str | None, ...]) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]


def _subject(report: Report) -> dict[str, str | None]:
    base, head = report.base, report.head
    return {
        "corpora": f"{base.corpus.digest} {head.corpus.digest}",
        "flags": json.dumps([base.engine.flags, head.engine.flags]),
        "base_digest": base.engine.digest,
        "base_commit": base.labels.commit,
        "head_digest": head.engine.digest,
        "head_commit": head.labels.commit,
    }


def _of_same_builds(report: Report) -> Iterator[ColumnElement[bool]]:
    """A CI job that runs again builds both compilers again, and labels head with the same commit."""
    ours = _subject(report)
    same = {name: acceptances.c[name] == value for name, value in ours.items() if value}
    yield same["corpora"] & same["flags"]
    base = same["base_digest"] | same.get("base_commit", False)
    if "head_commit" in same:
        base |= same["head_commit"] & (acceptances.c.base_commit.is_(None) | ("base_commit" not in same))
    yield base & (same["head_digest"] | same.get("head_commit", False))


def _record(conn: Connection, report: Report, by: str, reason: str, taken: dict[str, float]) -> None:
    row = {"comparison": report.comparison, "reason": reason, "by": by, "at": now(), "findings": taken}
    conn.execute(insert(acceptances).values(**row, **_subject(report)))


def _judged_again(conn: Connection, report: Report) -> Report:
    apply_acceptance(conn, report)
    stored = {"verdict": report.verdict, "report": blobs.pack(report.model_dump_json().encode())}
    conn.execute(update(comparisons).filter_by(id=report.comparison).values(stored))
    return report
