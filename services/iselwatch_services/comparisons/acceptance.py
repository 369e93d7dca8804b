"""Accepting what a comparison found as intended, for that comparison and its reruns."""

import hashlib
import json
from collections.abc import Iterator

from pydantic import BaseModel, ConfigDict
from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from iselwatch_services.comparisons.catalog import get_report
from iselwatch_services.comparisons.gate import verdict_of
from iselwatch_services.comparisons.models import Acceptance, PairGroup, Report
from iselwatch_services.comparisons.verdict import Verdict
from iselwatch_services.errors import ConflictError
from iselwatch_services.fleet.context import Context
from iselwatch_services.signatures.narrowing import Reason
from iselwatch_services.store import blobs
from iselwatch_services.store.database import Lock, now
from iselwatch_services.store.ownership_schema import acceptances
from iselwatch_services.store.schema import comparisons


class AcceptRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    reason: Reason


def accept(context: Context, comparison_id: int, request: AcceptRequest) -> Report:
    """Take all that fails this comparison as intended. What could not be checked stays in doubt."""
    with context.db.write(Lock.PLANNING) as conn:
        report = get_report(conn, comparison_id)
        if report.verdict == Verdict.FAIL:
            row = {"comparison": comparison_id, "reason": request.reason, "by": context.actor, "at": now()}
            conn.execute(
                insert(acceptances).values(**row, **_subject(report), findings=sorted(findings(report)))
            )
        elif report.verdict == Verdict.UNDETERMINED and not report.gate.accepted:
            doubts = "; ".join(report.gate.doubts) or "not all could be compared"
            raise ConflictError(
                f"comparison {comparison_id} has no verdict, which cannot be accepted: {doubts}"
            )
        elif not report.gate.accepted:
            raise ConflictError(f"comparison {comparison_id} passes, so there is nothing to accept")
        return _judged_again(conn, report)


def withdraw(context: Context, comparison_id: int) -> Report:
    """This comparison fails again, and so do its later reruns."""
    with context.db.write(Lock.PLANNING) as conn:
        report = get_report(conn, comparison_id)
        conn.execute(delete(acceptances).where(*_of_same_builds(report)))
        return _judged_again(conn, report)


def apply_acceptance(conn: Connection, report: Report) -> None:
    """It holds only if every finding was accepted."""
    rows = conn.execute(select(acceptances).where(*_of_same_builds(report)).order_by(acceptances.c.id)).all()
    taken = {finding for row in rows for finding in row.findings}
    taken |= {key for group in report.new_failures if group.signature in taken for key in _members(group)}
    report.gate.accepted = None
    if rows and verdict_of(report) == Verdict.FAIL and findings(report) <= taken:
        report.gate.accepted = Acceptance(**rows[-1]._asdict())
    report.verdict = verdict_of(report)


def findings(report: Report) -> set[str]:
    """A key for each thing that fails the gate."""
    found = [
        *(("limit", b.limit, b.target, b.module, b.function) for b in report.gate.breaches),
        *(("call", each.symbol, each.target) for each in report.new_symbols if each.forbidden),
        *(("RUN line", each.module, each.target) for each in report.unmet_expectations),
    ]
    failures = (key for group in report.new_failures if not group.is_excused for key in _members(group))
    return {*map(_key, found), *failures}


def failure_key(signature: str, module: str, function: str | None, target: str) -> str:
    return _key((signature, target, module, function))


def _members(group: PairGroup) -> Iterator[str]:
    """The signature alone stands for more functions than a report lists."""
    yield from (failure_key(group.signature, f.module, f.function, f.target) for f in group.functions)
    if sum(each.modules for each in group.functions) < group.count or any(
        f.modules > 1 for f in group.functions
    ):
        yield group.signature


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


def _judged_again(conn: Connection, report: Report) -> Report:
    apply_acceptance(conn, report)
    stored = {"verdict": report.verdict, "report": blobs.pack(report.model_dump_json().encode())}
    conn.execute(update(comparisons).filter_by(id=report.comparison).values(stored))
    return report
