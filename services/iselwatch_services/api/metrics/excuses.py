"""What keeps a failure from raising an alert: the policy, a mute that has not ended, or an acceptance."""

from collections import defaultdict
from contextlib import suppress

from pydantic import BaseModel
from sqlalchemy import Connection, select

from iselwatch_services.api.metrics.baselines import Judged
from iselwatch_services.comparisons.acceptance import failure_key
from iselwatch_services.comparisons.models import Gate, PairGroup
from iselwatch_services.comparisons.policy import Policy
from iselwatch_services.comparisons.policy_file import policy_of
from iselwatch_services.errors import InputError
from iselwatch_services.results.functions import FunctionRef
from iselwatch_services.runs.catalog import get_run
from iselwatch_services.runs.series import Series
from iselwatch_services.signatures.narrowing import Narrowed
from iselwatch_services.signatures.ownership import load_ownership
from iselwatch_services.store import blobs
from iselwatch_services.store.ownership_schema import acceptances
from iselwatch_services.store.schema import comparisons


class _Failures(BaseModel):
    """All of a report that is read here."""

    new_failures: list[PairGroup] = []
    gate: Gate = Gate()


class Excuses:
    def __init__(self, conn: Connection, series: Series, judged: Judged | None) -> None:
        self._conn, self._versions = conn, series.versions
        self._entries: defaultdict[str, list[Narrowed]] = defaultdict(list)
        for entry in (judged.policy if judged else self._stored_policy()).known_failure:
            self._entries[entry.signature].append(entry)
        for signature, about in load_ownership(conn).items():
            self._entries[signature] += about.mutes
        self._accepted: defaultdict[str, list[int]] = defaultdict(list)  # the versions, by finding
        for row in conn.execute(select(*acceptances.c["head_digest", "head_commit", "corpora", "findings"])):
            for index, version in enumerate(series.versions):
                is_head = version.digest == row.head_digest or (version.commit or "") == row.head_commit
                if is_head and any(row.corpora.endswith(p.corpus_digest) for p in version.points.values()):
                    for finding in row.findings:
                        self._accepted[finding].append(index)

    def covers(self, signature: str, it: FunctionRef, since: int) -> bool:
        """An acceptance ends with the fault, so one from before version `since` was of another."""
        return any(index >= since for index in self._accepted.get(failure_key(signature, it), ())) or any(
            each.covers(it.module, it.function, it.target, it.demangled) for each in self._entries[signature]
        )

    def covers_all(self, signature: str) -> bool:
        return any(not each.globs for each in self._entries[signature])

    def count_in(self, judged: Judged) -> int:
        """Of a comparison's new failures, as it would be judged today."""
        stored = select(comparisons.c.report).filter_by(id=judged.comparison)
        if not judged.counts.new_failure or not (blob := self._conn.scalar(stored)):
            return 0
        report = _Failures.model_validate_json(blobs.unpack(blob))
        if report.gate.accepted:
            return judged.counts.new_failure
        return sum(map(self._count, report.new_failures))

    def _count(self, group: PairGroup) -> int:
        is_still_muted = group.muted in self._entries[group.signature]
        if group.known or group.expected or is_still_muted or self.covers_all(group.signature):
            return group.count
        never = len(self._versions)
        return sum(each.modules for each in group.functions if self.covers(group.signature, each, never))

    def _stored_policy(self) -> Policy:
        with suppress(InputError):  # a comparison reports a broken one
            return policy_of(self._conn, get_run(self._conn, self._versions[-1].runs[-1]).corpus)[0]
        return Policy()
