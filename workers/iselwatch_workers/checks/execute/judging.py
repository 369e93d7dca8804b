"""Running both builds of some functions, and deciding each pair.

Both builds first run with one driver, so that a fault of the driver is the same on both sides. Nothing is
called wrong until it is wrong again, alone in a new process, with drivers from two compilers.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import NamedTuple

from iselwatch_services.checks.execute.findings import ExecutionOutcome, Side
from iselwatch_workers.checks.execute import runtime
from iselwatch_workers.checks.execute.builds import Author, Builds, Mode
from iselwatch_workers.checks.execute.differences import Names, compare
from iselwatch_workers.checks.execute.excuses import excuse
from iselwatch_workers.checks.execute.expectations import Bench, Expectation, Ruling, Setting, Verdict
from iselwatch_workers.checks.execute.plans import Process, Record, Task, address_of, images_of
from iselwatch_workers.checks.execute.runtime import Status
from iselwatch_workers.checks.execute.screening import screen_for
from iselwatch_workers.checks.execute.tools import Executable
from iselwatch_workers.checks.execute.trials import Trial
from iselwatch_workers.checks.execute.wording import ENDINGS

_STEPS, _STEPS_OF_A_SAMPLE, _COST_OF_A_RUN = 20_000, 1_000, 100
# In steps, for one function at one vector length.
_BUDGET, _BUDGET_WITHOUT_BASE, _BRIEF_BUDGET = 50_000, 80_000, 4_000
_BUDGET_FOR_BASE = 12_000  # after that, only head is followed while it is right
_STEPS_OF_A_PROGRAM = 1_000_000  # once for a function, where both builds end and differ
_FOLLOWED = 3  # the blocks that ran are counted in one function of so many
_SAMPLES, _SUSPECTS, _TRIES_OF_A_SUSPECT, _BATCH, _BENCHES = 8, 4, 8, 40, 8


class Observation(NamedTuple):
    """One build on one input."""

    process: Process
    record: Record
    verdict: Verdict
    expectation: Expectation


@dataclass(frozen=True)
class Evidence:
    row: int
    sides: Mapping[Side, Observation]


@dataclass
class Judgement:
    trial: Trial
    ended: int = 0
    blocks: set[str] = field(default_factory=set)
    wrong: dict[Side, Evidence] = field(default_factory=dict)
    abi_change: Evidence | None = None
    doubt: tuple[str, Evidence] | None = None
    blames_driver: bool = False
    statuses: Counter[Status] = field(default_factory=Counter)
    missing: Sequence[str] = ()
    has_unjudged: bool = False  # inputs on which the builds differ
    long_row: int | None = None
    is_followed: bool = True

    def steps_for(self, row: int) -> int:
        return _STEPS_OF_A_PROGRAM if row == self.long_row else _STEPS

    @property
    def outcome(self) -> tuple[ExecutionOutcome, str | None]:
        if self.wrong:
            return ExecutionOutcome.MISCOMPILE, None
        if self.abi_change:
            return ExecutionOutcome.ABI_CHANGE, None
        if self.doubt:
            return ExecutionOutcome.INCONCLUSIVE, self.doubt[0]
        if self.has_unjudged:
            return (
                ExecutionOutcome.INCONCLUSIVE,
                "the builds differ on more inputs than the reference can follow",
            )
        if self.ended:
            return ExecutionOutcome.AGREES, None
        status = next(
            (each for each, _ in self.statuses.most_common() if each != Status.SKIPPED), Status.DIED
        )
        if status == Status.MISSING:
            return ExecutionOutcome.NOT_EXECUTED, f"the library lacks {', '.join(self.missing[:3])}"
        if status in (Status.ILLEGAL, Status.DIED):
            return ExecutionOutcome.NOT_EXECUTED, "the emulator cannot run its instructions"
        how = "its behaviour is undefined" if status <= Status.STOPPED else f"it {ENDINGS[status]}"
        return ExecutionOutcome.INCONCLUSIVE, f"no input ran to its end: {how}"


class Judge:
    def __init__(self, builds: Builds, *, is_brief: bool) -> None:
        self._budget = (
            _BUDGET if "base" in builds.sides else _BRIEF_BUDGET if is_brief else _BUDGET_WITHOUT_BASE
        )
        self._builds, self._machine = builds, builds.tools.machine
        self._names, self._setting = cache(Names), cache(self._setting_for)
        self._bench = lru_cache(_BENCHES)(self._bench_for)
        sides, authors = builds.sides, builds.authors
        self._own = cache(
            lambda side: next(a for a in (side, *authors) if builds.can_link(side, a) or a == "neither")
        )
        shared = (author for author in authors if all(builds.can_link(side, author) for side in sides))
        self._shared = next(shared, None)

    def judge(self, names: Sequence[str]) -> Iterator[Judgement]:
        has_base = "base" in self._builds.sides
        for start in range(0, len(names), _BATCH):
            trials = [
                self._builds.trials.prepare(name, has_base=has_base) for name in names[start : start + _BATCH]
            ]
            first = self._round(trials, self._shared)
            # Where the drivers matter, the first round may have hidden something else.
            unsettled = [each.trial for each in first.values() if each.abi_change or each.blames_driver]
            for trial, second in self._round(unsettled, None).items():
                second.abi_change = first[trial].abi_change if self._is_public(trial) else None
                second.wrong |= first[trial].wrong
                first[trial] = second
            yield from first.values()

    def _is_public(self, trial: Trial) -> bool:
        """How a module's own functions call each other is each build's own affair."""
        is_local = trial.function.linkage in ("internal", "private")
        return not self._builds.has_lost_callees and (not is_local or trial.prototype.is_plain)

    def _round(self, trials: Sequence[Trial], author: Author | None) -> dict[Trial, Judgement]:
        """Without an author, each side has its own driver."""
        builds, found = (
            self._builds,
            {trial: Judgement(trial, is_followed=not n % _FOLLOWED) for n, trial in enumerate(trials)},
        )
        lengths = {trial: builds.lengths(trial.function.name) for trial in trials}
        pending = {
            Mode(bits): [each for each in trials if bits in lengths[each]]
            for all_ in lengths.values()
            for bits in all_
        }
        while pending:
            mode, chosen = next(iter(pending)), pending.pop(next(iter(pending)))
            tasks = [Task(trial, range(len(trial.inputs.images))) for trial in chosen]
            processes = {side: builds.process(side, author or self._own(side), mode) for side in builds.sides}
            records = {side: process.run(tasks) for side, process in processes.items()}
            for trial in chosen:
                ours = {side: each[trial] for side, each in records.items()}
                is_beyond = (
                    builds.tools.is_host
                    and bool(processes["head"].emulation)
                    and _count(ours, Status.ILLEGAL)
                )
                if is_beyond and not mode.is_native and "llvm.trap" not in builds.survey.text(trial.function):
                    pending.setdefault(Mode(mode.bits, True), []).append(trial)
                else:
                    self._weigh(found[trial], mode, processes, ours)
        return found

    def _weigh(
        self,
        found: Judgement,
        mode: Mode,
        processes: Mapping[Side, Process],
        records: Mapping[Side, list[Record]],
    ) -> None:
        trial, head = found.trial, records["head"]
        found.statuses.update(record.status for record in head)
        found.missing = processes["head"].executable.missing
        screen = None
        if "base" in records:
            names = self._names(processes["base"].executable), self._names(processes["head"].executable)
            alike, rows = compare(records["base"], head, names)
            found.ended += alike
            if found.is_followed or not any(record.has_ended for record in head):
                self._sample(found, mode, processes["head"], head)
        else:
            found.is_followed = True
            screen = screen_for(self._bench(trial, mode.bits, processes["head"].executable), head, _STEPS)
            # The golden ratio's steps visit tame and wild inputs in turn.
            rows = sorted(
                (n for n, each in enumerate(head) if each.status != Status.SKIPPED),
                key=lambda n: n * 0.618 % 1,
            )
        budget, spent, suspects, unknown = self._budget, 0, 0.0, None
        for row in rows:
            if "head" in found.wrong or found.abi_change:
                break
            if budget < 0 or suspects >= _SUSPECTS:
                found.has_unjudged |= "base" in records
                break
            if screen and (passed := screen(row)):
                budget -= passed[0] + _COST_OF_A_RUN
                found.blocks.update(passed[1])
                found.ended += 1
                continue
            seen: dict[Side, Observation] = {}
            for side in reversed(self._builds.sides):
                bench = self._bench(trial, mode.bits, processes[side].executable)
                expectation = Expectation(bench, row, found.steps_for(row))
                steps = min(expectation.steps, _STEPS)
                spent += steps + _COST_OF_A_RUN
                # Short runs are free, since a small function's builds may differ harmlessly on most inputs.
                budget -= max(steps - _COST_OF_A_RUN, 0) if "base" in records else steps + _COST_OF_A_RUN
                have_ended = "base" in records and all(each[row].has_ended for each in records.values())
                if expectation.is_endless and have_ended and found.long_row is None:
                    found.long_row = row
                    expectation = Expectation(bench, row, _STEPS_OF_A_PROGRAM)
                record = records[side][row]
                seen[side] = Observation(processes[side], record, expectation.judge(record), expectation)
                verdict = seen[side].verdict
                is_settled = (
                    verdict.ruling is Ruling.RIGHT and not verdict.reason and spent > _BUDGET_FOR_BASE
                )
                if verdict.ruling is Ruling.UNDEFINED or is_settled:
                    break
            rulings = {each.verdict.ruling for each in seen.values()}
            reason = next((each.verdict.reason for each in seen.values() if each.verdict.reason), "")
            if Ruling.UNDEFINED in rulings or (
                expectation.is_endless and not all(each.record.has_ended for each in seen.values())
            ):
                continue
            found.blocks.update(seen["head"].expectation.blocks)
            if Ruling.WRONG in rulings:
                if any(
                    each.verdict.ruling is Ruling.WRONG and side not in found.wrong
                    for side, each in seen.items()
                ):
                    self._confirm(found, row, mode)
                    # One may be innocent: the first run takes a number within the stack for a pointer.
                    suspects += 1 if found.doubt or found.wrong else 1 / _TRIES_OF_A_SUSPECT
            elif Ruling.UNKNOWN in rulings and self._differ_only_at_first(seen):
                continue
            elif Ruling.UNKNOWN in rulings or (reason and "base" in records):
                said = reason if Ruling.UNKNOWN in rulings else f"the reference cannot tell: {reason}"
                unknown = unknown or (said, Evidence(row, seen))
            else:
                found.ended += expectation.has_ended
        if "base" in records or (not found.ended and any(each.has_ended for each in head)):
            found.doubt = found.doubt or unknown

    def _differ_only_at_first(self, seen: Mapping[Side, Observation]) -> bool:
        """In calls that the reference allows, before it came to what it cannot tell."""
        rests = [[rest] for each in seen.values() if (rest := each.expectation.rest_of(each.record))]
        names = [self._names(each.process.executable) for each in seen.values()]
        return len(rests) == 2 and not compare(rests[0], rests[1], (names[0], names[1]))[1]

    def _sample(self, found: Judgement, mode: Mode, process: Process, records: Sequence[Record]) -> None:
        """Follow a few unlike inputs through the IR, to learn how much of it ran."""
        total = len(self._builds.survey.body(found.trial.function).blocks)
        ended = [row for row, record in enumerate(records) if record.has_ended]
        by_length = {len(records[row].data): row for row in reversed(ended)}
        rows = [
            *(by_length[size] for size in sorted(by_length, reverse=True)),
            *ended[:: len(ended) // _SAMPLES + 1],
        ]
        if total == 1 and ended:
            found.blocks.add(self._builds.survey.body(found.trial.function).blocks[0].name)
        steps = 0
        for row in rows[:_SAMPLES] if ended else range(0, len(records), len(records) // 3 + 1):
            if len(found.blocks) < total and (steps < _STEPS_OF_A_SAMPLE or not ended):
                expectation = Expectation(
                    self._bench(found.trial, mode.bits, process.executable), row, _STEPS_OF_A_SAMPLE
                )
                steps += expectation.steps + _COST_OF_A_RUN
                found.blocks.update(expectation.blocks)
                if not ended and expectation.has_ended:  # a trap
                    found.ended += expectation.judge(records[row]).ruling is Ruling.RIGHT

    def _confirm(self, found: Judgement, row: int, mode: Mode) -> None:
        trial, sides = found.trial, self._builds.sides
        own = {side: self._observe(found, row, mode, side, self._own(side)) for side in sides}
        rulings = {side: each.verdict.ruling for side, each in own.items()}
        evidence, wrong = Evidence(row, own), [side for side in sides if rulings[side] is Ruling.WRONG]
        if Ruling.UNDEFINED in rulings.values():
            return
        if not wrong:
            if Ruling.UNKNOWN in rulings.values():
                found.doubt = found.doubt or (max(each.verdict.reason for each in own.values()), evidence)
            elif (
                "base" in sides
                and self._own("base") == self._shared == "base"
                and self._own("head") == "head"
            ):
                mixed = self._observe(found, row, mode, "head", "base")
                if mixed.verdict.ruling is Ruling.WRONG:
                    found.abi_change = Evidence(row, {"base": own["base"], "head": mixed})
            return
        side = wrong[-1]
        others = [each for each in self._builds.authors if each != self._own(side)]
        other = next((each for each in others if self._builds.can_link(side, each)), None)
        if other and self._observe(found, row, mode, side, other).verdict.ruling is Ruling.RIGHT:
            found.blames_driver = True
            reason = f"{side} is wrong only with a driver that it compiled itself"
        elif len(wrong) == 2:
            reason = "neither build does what the reference expects"
        elif not other:
            reason = "no second driver could be built to confirm a fault"
        elif not (
            reason := excuse(self._builds, trial, side, own[side].process.executable, own[side].record)
        ):
            found.wrong.setdefault(side, evidence)
            return
        found.doubt = found.doubt or (reason, evidence)

    def _observe(self, found: Judgement, row: int, mode: Mode, side: Side, author: Author) -> Observation:
        """On the host itself where that can run it, since an emulator has faults of its own."""
        trial = found.trial
        for is_native in (True, False) if self._builds.tools.is_host else (False,):
            process = self._builds.process(side, author, Mode(mode.bits, is_native))
            [record] = process.run([Task(trial, range(row, row + 1))], is_careful=True)[trial]
            if record.status != Status.ILLEGAL:
                break
        expectation = Expectation(
            self._bench(trial, mode.bits, process.executable), row, found.steps_for(row)
        )
        return Observation(process, record, expectation.judge(record), expectation)

    def _bench_for(self, trial: Trial, bits: int, executable: Executable) -> Bench:
        images = images_of(Task(trial, range(len(trial.inputs.images))), executable, self._machine)
        is_free = trial.function.linkage in ("internal", "private") and self._builds.has_flag("ipra")
        names = [each.name for each in self._builds.survey.body(trial.function).arguments]
        return Bench(trial, images, self._setting(executable, bits, is_free), names)

    def _setting_for(self, executable: Executable, bits: int, is_free: bool) -> Setting:
        builds = self._builds
        names = [*(each.name for each in builds.survey.module.globals.values())]
        names += [each.name for each in builds.trials.stand_ins.values()]
        addresses = {name: address for name in names if (address := address_of(name, executable))}
        registers = (
            [] if is_free else [name for name, _ in runtime.preserved(self._machine, executable.flags)]
        )
        return Setting(
            builds.reference, builds.form, max(bits // self._machine.vscale_bits, 1), addresses, registers
        )


def _count(records: Mapping[Side, list[Record]], status: Status) -> int:
    return sum(record.status == status for each in records.values() for record in each)
