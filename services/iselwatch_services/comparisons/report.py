"""Building a comparison's report. SQL counts the pairs; only those that differ are read, as a stream."""

from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from sqlalchemy import Connection, func, select

from iselwatch_services.comparisons.copies import Copies
from iselwatch_services.comparisons.differences import Difference, difference_of
from iselwatch_services.comparisons.diffs import code_diff_of, diff_of, short_diff
from iselwatch_services.comparisons.failure_groups import FailureGroups
from iselwatch_services.comparisons.gate import FunctionLimits
from iselwatch_services.comparisons.groups import Likeness
from iselwatch_services.comparisons.models import (
    ChangeGroup,
    Comparison,
    InstructionChange,
    MarkedFunction,
    Report,
    Shift,
    Suspect,
    TargetComparison,
)
from iselwatch_services.comparisons.one_sided import Leftovers
from iselwatch_services.comparisons.pairs import (
    Pairs,
    base,
    base_failure,
    base_listing,
    change_of,
    counted_as,
    head,
    head_failure,
    head_listing,
    with_opcodes,
)
from iselwatch_services.comparisons.policy import Policy
from iselwatch_services.comparisons.sizes import Sizes
from iselwatch_services.comparisons.tallies import (
    DIFFED,
    LISTED_FUNCTIONS,
    Leaders,
    TargetTally,
    largest_first,
)
from iselwatch_services.comparisons.verdict import Change, Counts, Gap, Verdict
from iselwatch_services.results.functions import FunctionRef, names_in
from iselwatch_services.results.outcomes import Stage

GROUPS_PER_TARGET = 50


def build_report(conn: Connection, comparison: Comparison, policy: Policy) -> tuple[Report, list[Difference]]:
    """All but the checks and the gate."""
    builder = _Builder(conn, Pairs(comparison), policy)
    return builder.build(comparison.id), builder.differences


class _Builder:
    def __init__(self, conn: Connection, pairs: Pairs, policy: Policy) -> None:
        self.conn, self.policy = conn, policy
        self.sizes = Sizes(pairs, self._ref)
        self.pairs = pairs
        self.copies = Copies(conn, pairs.select())
        self.leftovers = Leftovers(conn, pairs.comparison)
        self.failures = FailureGroups(conn, pairs.comparison, policy, self._ref)
        self.limits = FunctionLimits(policy.limits)
        self.base_run, self.head_run = pairs.base_run, pairs.head_run
        self.names = {t.target: t.name for run in (self.base_run, self.head_run) for t in run.targets}
        self.tallies = {
            t.target: TargetTally() for run in (self.head_run, self.base_run) for t in run.targets
        }
        self.gaps: Counter[Gap] = Counter()
        self.lone: Counter[str] = Counter()  # pairs without a result of base
        self.suspects = Leaders(LISTED_FUNCTIONS)
        self.fallbacks = Leaders(LISTED_FUNCTIONS)
        self.differences: list[Difference] = []

    def build(self, comparison_id: int) -> Report:
        self._count_unchanged()
        self._read_differences()
        self._count_one_sided()
        counts = Counts(**sum((tally.counts for tally in self.tallies.values()), Counter[str]()))
        new_failures = sorted(self.failures.of(Change.NEW_FAILURE), key=lambda group: group.is_excused)
        return Report(
            comparison=comparison_id,
            verdict=Verdict.UNDETERMINED,
            counts=counts,
            stages=[Stage.SELECTION, *[Stage.FINISH] * self.pairs.are_finished],
            sizes=self.sizes.by_target(self.conn, self.copies, self.leftovers),
            new_symbols=self.sizes.symbols(self.policy),
            not_compared=dict(sorted((+self.gaps).items())),
            base=self.base_run,
            head=self.head_run,
            warnings=self._warnings(),
            new_failures=new_failures,
            flaky=[group for group in new_failures if group.flaky],
            unreadable=self.failures.of(Gap.UNREADABLE_BY_BASE) + self.failures.of(Gap.UNREADABLE),
            fixes=self.failures.of(Change.FIXED),
            still_failing=self.failures.of(Change.STILL_FAILING),
            kind_changes=self.failures.kind_changes(),
            targets=self._targets(),
            changes=self._change_groups(),
            change_groups=sum(len(tally.groups) for tally in self.tallies.values()),
            suspects=[
                Suspect(**self._marked(r, r.base_suspect, r.head_suspect)) for r in self.suspects.rows()
            ],
            suspect_count=self.suspects.count,
            fallbacks=[
                MarkedFunction(**self._marked(r, r.base_fell_back, r.head_fell_back))
                for r in self.fallbacks.rows()
            ],
            fallback_count=self.fallbacks.count,
            unmet_expectations=self.failures.expectations.unmet(),
            only_in_base=self.leftovers.of("base"),
            only_in_head=self.leftovers.of("head"),
            gate=self.limits.gate(self._ref),
            repeats=sum(group.modules - 1 for group in self.copies.groups),
        )

    def _count_unchanged(self) -> None:
        """Count all that head selected, which needs no join with base; `_add` takes back what differs."""
        paired = self.pairs.shards
        query = select(paired.c.target, func.count(), func.sum(head.c.instructions)).select_from(
            self.pairs.with_head
        )
        selected = query.where(head.c.code.is_not(None)).group_by(paired.c.target)
        for spec, count, instructions in self.conn.execute(selected):
            tally = self.tallies[spec]
            tally.counts[Change.UNCHANGED] = count
            tally.base_instructions = tally.head_instructions = instructions
        for group in self.copies.groups:
            if change_of(group) == Change.UNCHANGED:
                tally, repeated = self.tallies[group.target], (group.modules - 1) * group.head_instructions
                tally.base_instructions -= repeated
                tally.head_instructions -= repeated

    def _read_differences(self) -> None:
        query = (
            with_opcodes(self.pairs.select())
            .add_columns(
                base_listing.c.libcalls.label("base_libcalls"),
                head_listing.c.libcalls.label("head_libcalls"),
                (
                    base_failure.c.varies
                    | base_failure.c.flaky
                    | head_failure.c.varies
                    | head_failure.c.flaky
                ).label("unstable"),
            )
            .where(~self.pairs.unchanged | base.c.fell_back | head.c.fell_back)
        )
        found = self.conn.execute(query.execution_options(yield_per=2000))
        with ThreadPoolExecutor(1) as reader:  # the database finds the next rows while these are counted
            coming = reader.submit(found.fetchmany)
            while rows := coming.result():
                coming = reader.submit(found.fetchmany)
                for row in rows:
                    self._add(row)

    def _add(self, row: Any) -> None:
        change, is_repeat = change_of(row), self.copies.is_repeat(row)
        if (row.base_suspect or row.head_suspect) and not is_repeat:
            self.suspects.add(row)
        if (row.base_fell_back or row.head_fell_back) and not is_repeat:
            self.fallbacks.add(row, bool(row.head_fell_back) - bool(row.base_fell_back))  # new ones first
        if change == Change.UNCHANGED:
            return
        difference = difference_of(row, self.pairs.comparison)
        self.differences.append(difference._replace(modules=self.copies.modules(row), is_repeat=is_repeat))
        if not is_repeat:
            self.sizes.add(row)
            self.limits.add(row)
        self.lone[row.target] += row.base_outcome is None
        tally = self.tallies[row.target]
        tally.counts[counted_as(change)] += 1
        if (instructions := row.head_instructions) is not None:
            tally.counts[Change.UNCHANGED] -= 1
            tally.base_instructions -= instructions
            tally.head_instructions -= instructions
        if change == Change.CHANGED:
            tally.same_code += bool(row.base_finished) and row.base_finished == row.head_finished
            if not is_repeat:
                tally.add_changed(row, self.pairs.comparison.renames_on(row.target))
            return
        if isinstance(change, Gap):
            self.gaps[change] += 1
        if change != Gap.LOST:
            self.failures.add(row, change, is_repeat=is_repeat)

    def _count_one_sided(self) -> None:
        for spec, tally in self.tallies.items():
            sides = [t for run in (self.base_run, self.head_run) for t in run.targets if t.target == spec]
            alone = sum(side.functions or 0 for side in sides) - 2 * tally.counts.total() + self.lone[spec]
            alone = self.leftovers.by_target[spec] if self.pairs.comparison.by_name else alone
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
        if self.base_run.options.limits != self.head_run.options.limits:
            found.insert(0, "the runs had different limits of time or memory")
        if self.base_run.pipeline != self.head_run.pipeline:
            older = min(self.base_run, self.head_run, key=lambda run: run.pipeline)
            found.insert(0, f"an earlier iselwatch stored run {older.id}; only what both kept is compared")
        if self.base_run.id == self.head_run.id:
            found.insert(0, "base and head are the same run, so nothing can differ")
        if self.pairs.comparison.by_name:
            found.insert(0, "the runs used different corpora, so a change may come from the IR")
        return found

    def _ref(self, row: Any) -> FunctionRef:
        return FunctionRef(**names_in(row), target=self.names[row.target], modules=self.copies.modules(row))

    def _marked(self, row: Any, in_base: bool | None, in_head: bool | None) -> dict[str, Any]:
        return dict(self._ref(row), in_base=bool(in_base), in_head=bool(in_head))

    def _sized(self, row: Any, with_diff: bool = False) -> InstructionChange:
        return InstructionChange(
            **dict(self._ref(row)),
            diff=short_diff((code_diff_of if row.other_code else diff_of)(self.conn, row))
            if with_diff
            else None,
            base_instructions=row.base_instructions,
            head_instructions=row.head_instructions,
            base_bytes=row.base_bytes,
            head_bytes=row.head_bytes,
        )

    def _targets(self) -> list[TargetComparison]:
        """Without a triple that only base's corpus spells so."""
        moved = [self.leftovers.moved(side, "instructions") for side in ("base", "head")]
        of_head = {target.target for target in self.head_run.targets}
        return [
            self._target(spec, tally, moved[0][spec], moved[1][spec])
            for spec, tally in self.tallies.items()
            if spec in of_head or tally.counts.total()
        ]

    def _target(self, spec: str, tally: TargetTally, only_base: int, only_head: int) -> TargetComparison:
        return TargetComparison(
            base_only_instructions=only_base,
            head_only_instructions=only_head,
            target=self.names[spec],
            counts=Counts(**tally.counts),
            base_instructions=tally.base_instructions,
            head_instructions=tally.head_instructions,
            helped=Shift(**tally.helped),
            hurt=Shift(**tally.hurt),
            most_helped=[self._sized(row) for row in tally.most_helped.rows()],
            most_hurt=[self._sized(row, place < DIFFED) for place, row in enumerate(tally.most_hurt.rows())],
            steepest_growth=next(map(self._sized, tally.steepest.rows()), None),
            new_libcalls=dict(sorted(tally.new_libcalls.items())),
            same_code=tally.same_code,
            renames=self.pairs.comparison.renames_on(spec),
        )

    def _change_groups(self) -> list[ChangeGroup]:
        return [
            ChangeGroup(
                group=key.name,
                target=self.names[spec],
                removed=list(key.fewer),
                added=list(key.more),
                count=group.count,
                instructions=group.marked,
                smallest=self._sized(group.smallest),
                only_code=key.likeness == Likeness.SAME_SELECTION,
                diff=short_diff(diff_of(self.conn, group.smallest, renames)),
            )
            for spec, tally in self.tallies.items()
            for key, group in largest_first(tally.groups)[:GROUPS_PER_TARGET]
            for renames in [
                {} if key.likeness == Likeness.SAME_CODE else self.pairs.comparison.renames_on(spec)
            ]
        ]
