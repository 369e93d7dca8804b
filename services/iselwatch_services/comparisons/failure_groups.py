"""A comparison's failures by signature, with what excuses them and since when they stand."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from sqlalchemy import Connection, select

from iselwatch_services.comparisons.diffs import code_diff_of, short_diff
from iselwatch_services.comparisons.expectations import Expectations
from iselwatch_services.comparisons.models import Comparison, KindChange, PairGroup
from iselwatch_services.comparisons.policy import KnownFailure, Policy
from iselwatch_services.comparisons.tallies import LISTED_FUNCTIONS, Group, Leaders, largest_first
from iselwatch_services.comparisons.verdict import Change, Gap
from iselwatch_services.results.functions import FunctionRef
from iselwatch_services.results.outcomes import OF_EXECUTION
from iselwatch_services.runs.series import SeriesIndex
from iselwatch_services.signatures.catalog import SignatureInfo, failure_example, load_signatures
from iselwatch_services.signatures.history import Event, load_histories
from iselwatch_services.signatures.ownership import Mute, load_ownership
from iselwatch_services.store.schema import failures

STANDING_GROUPS, DIFFED_GROUPS = 100, 20
_OF_BASE = (Change.FIXED, Gap.UNREADABLE_BY_BASE)  # the failures that only base has


class _Key(NamedTuple):
    change: Change | Gap
    signature: str
    known: KnownFailure | None = None
    muted: Mute | None = None
    is_expected: bool = False  # by a RUN line


class FailureGroups:
    def __init__(
        self, conn: Connection, comparison: Comparison, policy: Policy, ref: Callable[[Any], FunctionRef]
    ) -> None:
        self._conn, self._comparison, self._ref = conn, comparison, ref
        self.expectations = Expectations(conn, comparison)
        self._owned = load_ownership(conn)
        self._known = defaultdict(list)
        for entry in policy.known_failure:
            self._known[entry.signature].append(entry)
        self._groups: defaultdict[_Key, Group] = defaultdict(Group)
        self._members: defaultdict[_Key, Leaders] = defaultdict(lambda: Leaders(LISTED_FUNCTIONS))
        self._kind_changes: defaultdict[tuple[str, str], Group] = defaultdict(Group)

    def add(self, row: Any, change: Change | Gap, *, is_repeat: bool) -> None:
        size = float("inf") if row.ir_instructions is None else row.ir_instructions
        key = _Key(change, row.base_signature if change in _OF_BASE else row.head_signature)
        if change == Change.STILL_FAILING:
            if row.base_signature != row.head_signature:
                self._kind_changes[row.base_signature, row.head_signature].add(row, size, bool(row.unstable))
        elif self.expectations.excuses(row.path, row.target, row.head_late or row.head_outcome):
            key = key._replace(is_expected=change == Change.NEW_FAILURE)
        entries, about = self._known[key.signature], self._owned[key.signature]
        if change == Change.NEW_FAILURE and (entries or about.mutes):
            it = self._ref(row)
            known = (
                entry for entry in entries if entry.covers(it.module, it.function, it.target, it.demangled)
            )
            key = key._replace(known=next(known, None), muted=about.mute_for(it))
            is_repeat &= not any(
                each.module for each in (*entries, *about.mutes)
            )  # which may set copies apart
        self._groups[key].add(row, size, row.flaky)
        if not is_repeat:
            self._members[key].add(row)

    def of(self, change: Change | Gap) -> list[PairGroup]:
        groups = largest_first({key: group for key, group in self._groups.items() if key.change == change})
        groups = groups[: STANDING_GROUPS if change == Change.STILL_FAILING else None]
        about = load_signatures(self._conn, {key.signature for key, _ in groups})
        found = [self._group(key, group, about[key.signature]) for key, group in groups]
        rows = [group.smallest for _, group in groups]
        wrong = [(each, row) for each, row in zip(found, rows, strict=True) if each.outcome in OF_EXECUTION]
        for each, row in wrong[:DIFFED_GROUPS] if change == Change.NEW_FAILURE else ():
            each.diff = short_diff(code_diff_of(self._conn, row)) if row.other_code else None
        if found and change == Change.STILL_FAILING:
            self._date(found)
        return found

    def kind_changes(self) -> list[KindChange]:
        known = load_signatures(self._conn, {signature for pair in self._kind_changes for signature in pair})
        return [
            KindChange(
                base=known[before],
                head=known[after],
                count=group.count,
                unstable=group.marked,
                smallest=self._ref(group.smallest),
            )
            for (before, after), group in largest_first(self._kind_changes)
        ]

    def _group(self, key: _Key, group: Group, about: SignatureInfo) -> PairGroup:
        side, row = "base" if key.change in _OF_BASE else "head", group.smallest
        ours = {name: getattr(row, f"{side}_{name}") for name in ("shard_id", "outcome", "late", "suspect")}
        of_run = ours["shard_id"], row.base_ordinal if side == "base" else row.ordinal
        keeper, ordinal = (row.check_id, row.ordinal) if ours["late"] in OF_EXECUTION else of_run
        failure = self._conn.execute(select(failures).filter_by(shard_id=keeper, ordinal=ordinal)).one()
        run, spec = getattr(self._comparison, side), row.base_target if side == "base" else row.target
        return PairGroup(
            **dict(about),
            count=group.count,
            smallest=failure_example(
                run, spec, ours["outcome"], ours["late"], self._ref(row), row.ir_instructions, failure
            ),
            expected=group.count * key.is_expected,
            functions=[self._ref(member) for member in self._members[key].rows()],
            suspect=group.count * ours["suspect"],
            flaky=group.marked,
            known=key.known,
            muted=key.muted,
        )

    def _date(self, groups: Sequence[PairGroup]) -> None:
        """By head's series; where that says nothing, they fail at least since base."""
        series = SeriesIndex(self._conn).around(self._comparison.head.id)
        every = series.versions if series else []
        versions = list(takewhile(lambda version: self._comparison.head.id not in version.runs, every))
        earlier = [version.name for version in versions]
        histories = {h.about.signature: h for h in load_histories(self._conn, series)} if series else {}
        for group in groups:
            events = histories[group.signature].events if group.signature in histories else {}
            last = next((name for name in reversed(earlier) if name in events), None)
            is_gone = last is not None and events[last] in (Event.FIXED, Event.CHANGED)
            own = series and series.version_of(self._comparison.head.id)
            if is_gone and own:
                group.since = own.name
            elif last is None or is_gone:
                group.since, group.since_start = self._comparison.base.engine.name, True
            else:
                history = histories[group.signature]
                was_good = any(
                    spec in history.counts.get(last, {}) and point.last_stage.reaches(history.stage)
                    for version in versions[: earlier.index(last)]
                    for spec, point in version.points.items()
                )
                group.since, group.since_start = last, not was_good
