"""Building a comparison's report. SQL counts the pairs; only those that differ are read, as a stream."""

import heapq
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, func, select

from iselwatch_services.comparisons.diffs import diff_of
from iselwatch_services.comparisons.models import (
    ChangeGroup,
    InstructionChange,
    KindChange,
    PairGroup,
    Report,
    Shift,
    Suspect,
    TargetComparison,
)
from iselwatch_services.comparisons.pairs import (
    SAME_CODE,
    Pairs,
    base,
    base_failure,
    base_listing,
    change_of,
    counted_as,
    head,
    head_failure,
    head_listing,
)
from iselwatch_services.comparisons.verdict import Change, Counts, Gap, Verdict
from iselwatch_services.results.listings import opcode_difference
from iselwatch_services.runs.models import Run, limits_of
from iselwatch_services.runs.results import of_result
from iselwatch_services.runs.summary import FunctionRef, failure_example, load_signatures
from iselwatch_services.store.schema import failures

LISTED_FUNCTIONS = 100
GROUPS_PER_TARGET = 50
EXTREMES = 10
DIFF_LINES = 200


@dataclass
class _Group:
    """Pairs with something in common: how many, and the smallest."""

    count: int = 0
    marked: int = 0
    smallest: Any = None
    smallest_rank: tuple[Any, ...] = ()

    def add(self, row: Any, size: float, mark: int = 0) -> None:
        self.count += 1
        self.marked += mark
        rank = (size, row.position, row.target, row.ordinal)
        if self.smallest is None or rank < self.smallest_rank:
            self.smallest, self.smallest_rank = row, rank


@dataclass
class _Leaders:
    """The few rows that rank first, in bounded memory."""

    size: int
    _rows: list[tuple[tuple[Any, ...], Any]] = field(default_factory=list)

    def add(self, row: Any, weight: float = 0) -> None:
        self._rows.append(((-weight, row.position, row.target, row.ordinal), row))
        if len(self._rows) > 20 * self.size:
            self._rows = self._best()

    def rows(self) -> list[Any]:
        return [row for _, row in self._best()]

    def _best(self) -> list[tuple[tuple[Any, ...], Any]]:
        return heapq.nsmallest(self.size, self._rows, key=lambda entry: entry[0])


@dataclass
class _TargetTally:
    counts: Counter[str] = field(default_factory=Counter)
    base_instructions: int = 0
    head_instructions: int = 0
    helped: Counter[str] = field(default_factory=Counter)
    hurt: Counter[str] = field(default_factory=Counter)
    most_helped: _Leaders = field(default_factory=lambda: _Leaders(EXTREMES))
    most_hurt: _Leaders = field(default_factory=lambda: _Leaders(EXTREMES))
    steepest: _Leaders = field(default_factory=lambda: _Leaders(1))
    new_libcalls: Counter[str] = field(default_factory=Counter)
    groups: defaultdict[tuple[tuple[str, ...], ...], _Group] = field(
        default_factory=lambda: defaultdict(_Group)
    )

    def add_changed(self, row: Any) -> None:
        before, after = row.base_instructions, row.head_instructions
        self.base_instructions += before
        self.head_instructions += after
        if before != after:
            shift, leaders = (
                (self.helped, self.most_helped) if after < before else (self.hurt, self.most_hurt)
            )
            shift["functions"] += 1
            shift["instructions"] += after - before
            leaders.add(row, abs(after - before))
            if after > before:
                self.steepest.add(row, after / max(1, before))
        if row.head_libcalls != row.base_libcalls:
            self.new_libcalls.update(
                set(row.head_libcalls.splitlines()) - set(row.base_libcalls.splitlines())
            )
        self.groups[opcode_difference(row.base_counts, row.head_counts)].add(
            row, before + after, after - before
        )


def build_report(conn: Connection, comparison_id: int, base_run: Run, head_run: Run) -> Report:
    """All but the measurements and the verdict."""
    return _Builder(conn, Pairs(base_run, head_run)).build(comparison_id)


class _Builder:
    def __init__(self, conn: Connection, pairs: Pairs) -> None:
        self.conn = conn
        self.pairs = pairs
        self.base_run, self.head_run = pairs.base_run, pairs.head_run
        self.names = {t.target: t.name for run in (self.base_run, self.head_run) for t in run.targets}
        self.tallies = {
            t.target: _TargetTally() for run in (self.head_run, self.base_run) for t in run.targets
        }
        self.gaps: Counter[Gap] = Counter()
        self.failures: defaultdict[tuple[Change | Gap, str], _Group] = defaultdict(_Group)
        self.members: defaultdict[tuple[Change | Gap, str], _Leaders] = defaultdict(
            lambda: _Leaders(LISTED_FUNCTIONS)
        )
        self.kind_changes: defaultdict[tuple[str, str], _Group] = defaultdict(_Group)
        self.suspects = _Leaders(LISTED_FUNCTIONS)
        self.suspect_count = 0

    def build(self, comparison_id: int) -> Report:
        self._count_unchanged()
        self._read_differences()
        self._count_one_sided()
        counts = Counts(**sum((tally.counts for tally in self.tallies.values()), Counter[str]()))
        return Report(
            comparison=comparison_id,
            verdict=Verdict.UNDETERMINED,
            counts=counts,
            not_compared=dict(sorted((+self.gaps).items())),
            base=self.base_run,
            head=self.head_run,
            warnings=self._warnings(),
            new_failures=self._failure_groups(Change.NEW_FAILURE),
            flaky=self._failure_groups(Gap.FLAKY),
            unreadable=self._failure_groups(Gap.UNREADABLE),
            fixes=self._failure_groups(Change.FIXED),
            kind_changes=self._kind_changes(),
            targets=[self._target(spec, tally) for spec, tally in self.tallies.items()],
            changes=self._change_groups(),
            change_groups=sum(len(tally.groups) for tally in self.tallies.values()),
            suspects=[
                Suspect(**dict(self._ref(row)), in_base=row.base_suspect, in_head=row.head_suspect)
                for row in self.suspects.rows()
            ],
            suspect_count=self.suspect_count,
        )

    def _count_unchanged(self) -> None:
        """Count all that head selected, which needs no join with base; `_add` takes back what differs."""
        paired = self.pairs.shards
        query = select(paired.c.target, func.count(), func.sum(head.c.instructions)).join_from(
            paired, head, head.c.shard_id == paired.c.id
        )
        selected = query.where(head.c.code.is_not(None)).group_by(paired.c.target)
        for spec, count, instructions in self.conn.execute(selected):
            tally = self.tallies[spec]
            tally.counts[Change.UNCHANGED] = count
            tally.base_instructions = tally.head_instructions = instructions

    def _read_differences(self) -> None:
        query = (
            self.pairs.select()
            .outerjoin(base_failure, of_result(base_failure, base))
            .outerjoin(base_listing, base_listing.c.digest == base.c.listing)
            .outerjoin(head_listing, head_listing.c.digest == head.c.listing)
            .add_columns(
                base_listing.c.opcode_counts.label("base_counts"),
                head_listing.c.opcode_counts.label("head_counts"),
                base_listing.c.libcalls.label("base_libcalls"),
                head_listing.c.libcalls.label("head_libcalls"),
                (
                    base_failure.c.varies
                    | base_failure.c.flaky
                    | head_failure.c.varies
                    | head_failure.c.flaky
                ).label("unstable"),
            )
            .where(~SAME_CODE | head.c.suspect)
        )
        found = self.conn.execute(query.execution_options(yield_per=2000))
        with ThreadPoolExecutor(1) as reader:  # the database finds the next rows while these are counted
            coming = reader.submit(found.fetchmany)
            while rows := coming.result():
                coming = reader.submit(found.fetchmany)
                for row in rows:
                    self._add(row)

    def _add(self, row: Any) -> None:
        change = change_of(row)
        if row.base_suspect or row.head_suspect:
            self.suspect_count += 1
            self.suspects.add(row)
        if change == Change.UNCHANGED:
            return
        tally = self.tallies[row.target]
        tally.counts[counted_as(change)] += 1
        if (instructions := row.head_instructions) is not None:
            tally.counts[Change.UNCHANGED] -= 1
            tally.base_instructions -= instructions
            tally.head_instructions -= instructions
        if change == Change.CHANGED:
            tally.add_changed(row)
            return
        if isinstance(change, Gap):
            self.gaps[change] += 1
        size = float("inf") if row.ir_instructions is None else row.ir_instructions
        if change == Change.STILL_FAILING:
            if row.base_signature != row.head_signature:
                self.kind_changes[row.base_signature, row.head_signature].add(row, size, bool(row.unstable))
        elif change != Gap.LOST:
            key = (change, row.head_signature or row.base_signature)
            self.failures[key].add(row, size, row.base_suspect or row.head_suspect)
            self.members[key].add(row)

    def _count_one_sided(self) -> None:
        for spec, tally in self.tallies.items():
            sides = [t for run in (self.base_run, self.head_run) for t in run.targets if t.target == spec]
            alone = sum(side.functions or 0 for side in sides) - 2 * tally.counts.total()
            tally.counts[Change.NOT_COMPARED] += alone
            self.gaps[Gap.ONE_SIDED] += alone

    def _warnings(self) -> list[str]:
        sources = defaultdict(list)
        for run in (self.base_run, self.head_run):
            for target in run.targets:
                for warning in target.totals.warning_lines() if target.totals else ():
                    sources[self.names[target.target], warning].append(run.engine.name)
        found = [
            f"{' and '.join(names)} on {target}: {warning}" for (target, warning), names in sources.items()
        ]
        if limits_of(self.base_run.options) != limits_of(self.head_run.options):
            found.insert(0, "the runs had different limits of time or memory")
        if self.base_run.corpus.digest != self.head_run.corpus.digest:
            found.insert(
                0, "the runs used different corpora; only modules with equal path and content are compared"
            )
        return found

    def _ref(self, row: Any) -> FunctionRef:
        return FunctionRef(module=row.path, function=row.name, target=self.names[row.target])

    def _sized(self, row: Any) -> InstructionChange:
        return InstructionChange(
            **dict(self._ref(row)),
            base_instructions=row.base_instructions,
            head_instructions=row.head_instructions,
        )

    def _failure_groups(self, change: Change | Gap) -> list[PairGroup]:
        groups = {signature: group for (kind, signature), group in self.failures.items() if kind == change}
        known = load_signatures(self.conn, groups)
        found = []
        for signature, group in _largest_first(groups):
            row = group.smallest
            run, shard = (
                (self.base_run, row.base_shard_id)
                if change == Change.FIXED
                else (self.head_run, row.head_shard_id)
            )
            failure = self.conn.execute(
                select(failures).where(failures.c.shard_id == shard, failures.c.ordinal == row.ordinal)
            ).one()
            found.append(
                PairGroup(
                    **dict(known[signature]),
                    count=group.count,
                    smallest=failure_example(run, known[signature].outcome, row, failure),
                    functions=[self._ref(member) for member in self.members[change, signature].rows()],
                    suspect=group.marked,
                )
            )
        return found

    def _kind_changes(self) -> list[KindChange]:
        known = load_signatures(self.conn, {signature for pair in self.kind_changes for signature in pair})
        return [
            KindChange(
                base=known[before],
                head=known[after],
                count=group.count,
                unstable=group.marked,
                smallest=self._ref(group.smallest),
            )
            for (before, after), group in _largest_first(self.kind_changes)
        ]

    def _target(self, spec: str, tally: _TargetTally) -> TargetComparison:
        return TargetComparison(
            target=self.names[spec],
            counts=Counts(**tally.counts),
            base_instructions=tally.base_instructions,
            head_instructions=tally.head_instructions,
            helped=Shift(**tally.helped),
            hurt=Shift(**tally.hurt),
            most_helped=[self._sized(row) for row in tally.most_helped.rows()],
            most_hurt=[self._sized(row) for row in tally.most_hurt.rows()],
            steepest_growth=next(map(self._sized, tally.steepest.rows()), None),
            new_libcalls=dict(sorted(tally.new_libcalls.items())),
        )

    def _change_groups(self) -> list[ChangeGroup]:
        return [
            ChangeGroup(
                target=self.names[spec],
                removed=list(removed),
                added=list(added),
                count=group.count,
                instructions=group.marked,
                smallest=self._sized(group.smallest),
                diff=_cut(diff_of(self.conn, group.smallest)),
            )
            for spec, tally in self.tallies.items()
            for (removed, added), group in _largest_first(tally.groups)[:GROUPS_PER_TARGET]
        ]


def _largest_first(groups: dict[Any, _Group]) -> list[tuple[Any, _Group]]:
    return sorted(groups.items(), key=lambda item: (-item[1].count, item[1].smallest_rank))


def _cut(diff: str) -> str:
    lines = diff.split("\n")
    return (
        diff
        if len(lines) <= DIFF_LINES
        else "\n".join([*lines[:DIFF_LINES], f"@@ {len(lines) - DIFF_LINES} more lines @@"])
    )
