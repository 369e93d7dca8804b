"""Taking a shard through one stage, so that a failure costs only the function that caused it.

The shard is first tried in one process. If that fails, the culprits are hunted in small slices, each is
run alone for the record, and the rest are tried together once more, unless the engine got through
them the first time. Their results thus come from a module that differs from the original as little as it can.
Whatever else went wrong on the way is in the end laid on some function too.

Attempts are made in haste. A function that takes longer is a suspect, and gets its whole time once, alone.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from enum import Enum, IntEnum, auto
from typing import Generic, TypeVar

from iselwatch_services.back_ends import back_end_of
from iselwatch_services.results.outcomes import Outcome
from iselwatch_services.results.records import Failure, Signature
from iselwatch_workers.engines.diagnostics.classify import as_refusal, count_diagnostics
from iselwatch_workers.engines.diagnostics.passes import OUTPUT_LENGTH
from iselwatch_workers.engines.driver import Attempt, Driver, RefusedError, Stage
from iselwatch_workers.ir.slices import Skip
from iselwatch_workers.jobs.outline import cut_into_shards
from iselwatch_workers.jobs.source import Source

HUNT_GROUP = 32
"""Functions per process in a hunt. It bounds what is parsed again after each failure."""

_ABOUT_ASM = re.compile(r"^error: .*(?:constraint|inline asm)|^<inline asm>", re.MULTILINE)
_GUESSED = " (on the module as a whole, and on no function alone)"

T = TypeVar("T")


class Scope(Enum):
    """What a shard is of its module."""

    WHOLE = auto()
    FIRST_PART = auto()  # it answers for what only the uncut module shows
    PART = auto()


class Pace(IntEnum):
    """Of an attempt, from the cheapest to the one whose timeout counts."""

    UNWATCHED = auto()
    HASTY = auto()
    PATIENT = auto()


class Isolation(Generic[T]):
    def __init__(self, stage: Stage[T], source: Source, scope: Scope) -> None:
        self.results: dict[str, T | Failure] = {}
        self.heard: set[str] = set()  # every line of stderr from attempts on the shard as a whole
        self._stage = stage
        self._source = source
        self._scope = scope
        self._back_end = back_end_of(source.driver.target.triple)
        self._original: bytes | None = None
        self._unsettled: list[tuple[Attempt[T], Sequence[str]]] = []  # failed attempts, and their functions
        self._suspects: list[str] = []  # of hanging
        self._repeated: set[Signature] = set()  # seen twice on one function
        self._only_among_others: set[str] = set()

    def run(self, functions: Sequence[str], original: bytes | None) -> dict[str, T | Failure]:
        """`original` is the module as it came, if these are all of its functions."""
        keeps_bodies = self._scope == Scope.WHOLE or self._back_end.merges_globals
        skips = [skip for skip in Skip if keeps_bodies or skip != Skip.DEAD_BODY]
        self._original = original
        if original is None:
            attempt = self._together(functions, skips[0], Pace.UNWATCHED)
        else:
            attempt = self._attempt(original, functions, Pace.UNWATCHED)
            if attempt.refusal:
                raise RefusedError(attempt.refusal)
            if attempt.failures and not functions:  # with no function to blame, it was the reader
                raise RefusedError(as_refusal(next(iter(attempt.failures.values()))))
        pace, everyone = Pace.UNWATCHED, functions
        while True:
            self.heard.update(attempt.stderr.splitlines())
            if self._accept(attempt.selected, functions):
                break
            self._hunt(attempt, functions)
            if not self._wait_out_suspects():
                pace = Pace.PATIENT
            elif attempt.expired and self._open(functions) == list(functions):
                pace = Pace.HASTY if pace == Pace.UNWATCHED else Pace.PATIENT
            if self._explains(attempt, functions) and self._accept(
                attempt.despite_errors, self._open(functions)
            ):
                break
            if self._open(functions) == list(functions):
                self._settle_attempts()
            rest = self._open(functions)
            if rest == list(functions) and not attempt.is_merely_slow:
                skips.pop(0)  # none of these is to blame, so a skipped one is, or the module itself
            if not skips or not rest:
                for function in rest:
                    self._settle_alone(function)
                break
            functions = rest
            attempt = self._together(functions, skips[0], pace)
        self._settle_attempts()
        self._acquit(everyone)
        if self._scope == Scope.FIRST_PART and self._open(everyone) == list(everyone):
            self._try_uncut(everyone)
        return self.results

    def _acquit(self, functions: Sequence[str]) -> None:
        """A pass may trip over one function while it names another. Those named get a try without it."""
        failed = {name: each.signature for name, each in self.results.items() if isinstance(each, Failure)}
        seen_alone = {key for name, key in failed.items() if name not in self._only_among_others}
        if named := {name for name in self._only_among_others if failed.get(name) in seen_alone}:
            rest = [name for name in functions if name in named or name not in failed]
            scope = Scope.WHOLE if self._scope == Scope.WHOLE else Scope.PART
            self.results |= Isolation(self._stage, self._source, scope).run(rest, None)

    def _try_uncut(self, functions: Sequence[str]) -> None:
        """Take on a failure of the uncut module, unless some shard is going to meet one by itself."""
        everyone = self._source.module.functions
        content = self._source.whole(everyone)
        if not (failures := self._uncut(content)):
            return
        name, failure = next(iter(failures.items()))
        groups = [
            everyone[first : first + count] for first, count in cut_into_shards(self._source.module.sizes)
        ]
        if name and name in everyone:
            groups.insert(0, [name])
        if not any(self._isolated(group, Pace.PATIENT, is_kept=False).failures for group in groups):
            failure = replace(failure, flaky=not self._uncut(content))
            self.results[name if name and name in functions else functions[0]] = (
                failure if name in functions else _guess(failure)
            )

    def _uncut(self, content: bytes) -> dict[str | None, Failure]:
        """Passing limits that were not made for this is no fault. A hang is left to the shard that has it."""
        driver, uncut = self._stage.driver, self._stage.uncut
        if uncut is None:
            return {}
        attempt = uncut(replace(driver, limits=driver.limits.hasty(content)), content)
        running = [name for name in attempt.failures if name and name in self._source.module.functions]
        if attempt.expired and not (running and self._isolated(running, is_kept=False).expired):
            limits = replace(driver.limits, timeout=20 * driver.limits.to_read(content))
            attempt = uncut(replace(driver, limits=limits), content)
        no_fault = (Outcome.TIMEOUT, Outcome.OUT_OF_MEMORY)
        return {
            name: each for name, each in attempt.failures.items() if each.signature.outcome not in no_fault
        }

    def _open(self, functions: Sequence[str]) -> list[str]:
        """Those that have not failed."""
        return [function for function in functions if not isinstance(self.results.get(function), Failure)]

    def _accept(self, passed: Mapping[str, T], functions: Sequence[str]) -> bool:
        if not all(function in passed for function in functions):
            return False
        self.results.update({function: passed[function] for function in functions})
        return True

    def _explains(self, attempt: Attempt[T], functions: Sequence[str]) -> bool:
        """Whether the failures found among these functions account for each error of the attempt."""
        if not attempt.went_on or len(attempt.stderr) > OUTPUT_LENGTH:  # an abridged one may hide some
            return False
        found: Counter[str] = Counter()
        for failure in map(self.results.get, functions):
            if isinstance(failure, Failure):
                found += count_diagnostics(failure.stderr)
        return found == count_diagnostics(attempt.stderr)

    def _hunt(self, attempt: Attempt[T], group: Sequence[str]) -> None:
        """Record the failures in a group, starting from an attempt that did not get through it."""
        if attempt.refusal:  # the engine read the module, so it is our way of skipping that it refuses
            return
        if attempt.expired and not attempt.watched:
            # Its last words name whatever happened to be running.
            running = [function for function in group if function in attempt.failures]
            if not running or not self._isolated(running).failures:
                return
        if attempt.went_on and _ABOUT_ASM.search(attempt.stderr) and list(attempt.failures) == [None]:
            # The commonest failure of retargeted code. What this misses, the next round finds.
            with_asm = [function for function in group if self._source.module.has_inline_asm(function)]
            if 0 < len(with_asm) < len(group):
                self._follow(_cut(with_asm, HUNT_GROUP))
                if self._open(with_asm) != with_asm:
                    return
        self._follow(self._investigate(attempt, group, is_rerun=False))

    def _follow(self, pending: list[Sequence[str]]) -> None:
        while pending:
            group = pending.pop()
            if (attempt := self._isolated(group)).failures:
                pending += self._investigate(attempt, group, is_rerun=True)

    def _investigate(
        self, attempt: Attempt[T], group: Sequence[str], *, is_rerun: bool
    ) -> list[Sequence[str]]:
        """Try the functions that the attempt blames, and return the groups that are still in doubt."""
        blamed = {function: attempt.failures[function] for function in group if function in attempt.failures}
        if len(group) == 1 and list(attempt.failures) == [None]:
            blamed = {group[0]: attempt.failures[None]}
        for function, failure in blamed.items():
            repeats = is_rerun and function in attempt.failures and failure.message in self.heard
            if repeats and failure.signature.outcome == Outcome.DIAGNOSTIC:
                # Seen twice already, and a diagnostic is about one function: no need to run it alone.
                case = self._source.module.slice([function], Skip.DECLARATION)
                self.results[function] = replace(failure, case=case)
            else:
                self._record(function, failure, attempt)
        if blamed:
            unseen = [] if attempt.went_on else group[max(map(group.index, blamed)) + 1 :]
            return _cut(self._while_failing(unseen) if group[0] in blamed else unseen, HUNT_GROUP)
        if None not in attempt.failures or len(group) == 1:
            return []
        return _cut(group, min(HUNT_GROUP, (len(group) + 1) // 2) if attempt.watched else HUNT_GROUP)

    def _while_failing(self, functions: Sequence[str]) -> Sequence[str]:
        """Failures come in runs, and there a function is best tried alone at once. The rest are returned."""
        for index, function in enumerate(functions):
            attempt = self._isolated([function])
            if not attempt.failures:
                return functions[index + 1 :]
            failure = attempt.failures.get(function)
            if failure and failure.signature in self._repeated and not attempt.expired:
                self.results[function] = failure
            else:
                self._investigate(attempt, [function], is_rerun=True)
        return []

    def _record(self, function: str, first: Failure, attempt: Attempt[T]) -> None:
        """Run a blamed function again: alone, and if it passes so, among the same neighbours."""
        if attempt.is_merely_slow:
            self._suspects.append(function)
            return
        alone = self._isolated([function], Pace.PATIENT)
        again = _failure_of(function, alone)
        if again is None and alone.content != attempt.content:
            repeated = self._try(attempt.content, [function], Pace.PATIENT)
            again = repeated.failures.get(function)
            if again is None and repeated.failures:  # a skipped neighbour, or the module, all along
                return
            self._only_among_others.add(function)
        if again is None:
            self.results[function] = replace(first, flaky=True)
            return
        self.results[function] = replace(again, varies=again.signature.summary != first.signature.summary)
        if again.signature == first.signature and not again.message.startswith("signal "):
            self._repeated.add(again.signature)

    def _wait_out_suspects(self) -> bool:
        """Whether all of them failed."""
        suspects, self._suspects = list(dict.fromkeys(self._suspects)), []

        def alone(driver: Driver, function: str) -> Attempt[T]:
            apart = Isolation(replace(self._stage, driver=driver), self._source, self._scope)
            return apart._isolated([function], Pace.PATIENT)

        for function, attempt in zip(suspects, self._stage.driver.side_by_side(alone, suspects), strict=True):
            if failure := _failure_of(function, attempt):
                self.results[function] = failure
        return not self._open(suspects)

    def _settle_alone(self, function: str) -> None:
        attempt = self._isolated([function], Pace.PATIENT)
        self.results[function] = _failure_of(function, attempt) or attempt.selected[function]

    def _settle_attempts(self) -> None:
        """Give each failure that no function has been seen to cause to the likeliest one."""
        while self._unsettled:
            attempt, functions = self._unsettled.pop(0)
            if not (functions := self._open(functions)) or not (
                seen := self._unexplained(attempt, functions)
            ):
                continue
            again = self._try(attempt.content, functions, Pace.PATIENT)
            name, failure = self._unexplained(again, functions) or seen
            if not again.failures:
                self.results[name or functions[0]] = replace(failure if name else _guess(failure), flaky=True)
            elif name:
                self.results[name] = replace(failure, flaky=name not in again.failures)
            elif self._unexplained(again, functions):
                self._find_neighbours(failure, functions)

    def _unexplained(
        self, attempt: Attempt[T], functions: Sequence[str]
    ) -> tuple[str | None, Failure] | None:
        known = {each.signature.summary for each in self.results.values() if isinstance(each, Failure)}
        for name, failure in attempt.failures.items():
            if name in functions or (name is None and failure.signature.summary not in known):
                return name, failure
        return None

    def _find_neighbours(self, failure: Failure, functions: Sequence[str]) -> None:
        """Blame the function with which the fewest first ones fail so."""
        found: dict[int, Failure] = {}

        def fails(count: int) -> bool:
            nameless = self._isolated(functions[:count], Pace.PATIENT, is_kept=False).failures.get(None)
            if nameless and nameless.signature.summary == failure.signature.summary:
                found[count] = nameless
            return count in found

        if fails(len(functions)):
            count = bisect_left(range(len(functions)), True, lo=1, key=fails)
            self.results[functions[count - 1]] = found[count]
        elif failure.case == self._original:  # in any other module, it comes of how we skip functions
            self.results[functions[0]] = _guess(failure)

    def _together(self, functions: Sequence[str], skip: Skip, pace: Pace) -> Attempt[T]:
        module = self._source.module
        if self._scope == Scope.WHOLE and skip in (Skip.DEAD_BODY, Skip.STUB):
            content = module.whole(functions, skip)
        elif skip == Skip.DEAD_BODY:
            content = module.slice_for_merging(functions, constants=self._back_end.name == "PowerPC")
        else:
            content = module.slice(functions, skip)
        return self._attempt(content, functions, pace)

    def _isolated(
        self, functions: Sequence[str], pace: Pace = Pace.HASTY, *, is_kept: bool = True
    ) -> Attempt[T]:
        """If the engine refuses a cut of a module that it has read, cut less."""
        module = self._source.module
        for render, skip in (
            (module.slice, Skip.DECLARATION),
            (module.slice, Skip.UNCOMPILED),
            (module.whole, Skip.DEAD_BODY),
        ):
            attempt = (self._attempt if is_kept else self._try)(render(functions, skip), functions, pace)
            if not attempt.refusal:
                break
        return attempt

    def _attempt(self, content: bytes, functions: Sequence[str], pace: Pace) -> Attempt[T]:
        attempt = self._try(content, functions, pace)
        if attempt.failures and not attempt.refusal and not attempt.is_merely_slow:
            self._unsettled.append((replace(attempt, selected={}, despite_errors={}), functions))
        return attempt

    def _try(self, content: bytes, functions: Sequence[str], pace: Pace) -> Attempt[T]:
        """Each function has passed, or there is a failure. It names a function of the module, or none."""
        attempt = (self._stage.attempt if pace == Pace.PATIENT else self._stage.hasten)(
            content, pace != Pace.UNWATCHED
        )
        missing = next((function for function in functions if function not in attempt.selected), None)
        if missing is not None and not attempt.failures:
            # The output may have been cut short, so only the first gap says anything, and no output nothing.
            silence = replace(self._stage.silence, stderr=attempt.stderr[:2000], case=content)
            return replace(attempt, failures={missing if attempt.selected else None: silence})
        named = {
            name
            if name is None or name in functions or name in self._source.module.functions
            else None: failure
            for name, failure in attempt.failures.items()  # the engine adds thunks and outlined functions
        }
        return replace(attempt, failures=named)


def _failure_of(function: str, alone: Attempt[T]) -> Failure | None:
    return alone.failures.get(function) or next(iter(alone.failures.values()), None)


def _guess(failure: Failure) -> Failure:
    return replace(failure, message=failure.message + _GUESSED)


def _cut(functions: Sequence[str], size: int) -> list[Sequence[str]]:
    return [functions[start : start + size] for start in range(0, len(functions), size)]
