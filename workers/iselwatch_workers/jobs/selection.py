"""Selecting one shard, so that a failure costs only the function that caused it.

The shard is first tried in one process. If that fails, the culprits are hunted in small slices, each is
run alone for the record, and the rest are selected together once more, unless the engine got through
them the first time. Their results thus come from a module that differs from the original as little as it can.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from iselwatch_services.results.outcomes import Outcome
from iselwatch_services.results.records import UNLISTED, Failure, Selected, ShardOutput, Signature
from iselwatch_workers.engines.diagnostics.classify import IGNORED_SETTING, as_refusal, count_diagnostics
from iselwatch_workers.engines.diagnostics.passes import OUTPUT_LENGTH
from iselwatch_workers.engines.driver import Attempt, Driver, RefusedError
from iselwatch_workers.ir.slices import Skip
from iselwatch_workers.jobs.source import Source

HUNT_GROUP = 32
"""Functions per process in a hunt. It bounds what is parsed again after each failure."""

_ABOUT_ASM = re.compile(r"^error: .*(?:constraint|inline asm)", re.MULTILINE)


def select_shard(
    driver: Driver, source: Source, names: Mapping[int, str], *, is_whole_module: bool
) -> ShardOutput:
    """`names` holds the shard's functions by ordinal."""
    selection = _Selection(driver, source, is_whole_module)
    try:
        symbols = {ordinal: source.symbol(ordinal, name) for ordinal, name in names.items()}
        selection.run(list(names.values()), list(dict.fromkeys(symbols.values())))
    except RefusedError as error:
        return ShardOutput(dict.fromkeys(names or [UNLISTED], source.explain(error.failure)))
    return ShardOutput(
        {ordinal: selection.results[symbol] for ordinal, symbol in symbols.items()},
        sorted(selection.warnings),
    )


class _Selection:
    def __init__(self, driver: Driver, source: Source, is_whole_module: bool) -> None:
        self.driver = driver
        self.source = source
        self.is_whole_module = is_whole_module
        self.results: dict[str, Selected | Failure] = {}
        self.warnings: set[str] = set()
        self._heard: set[str] = set()  # every line of stderr from attempts on the shard as a whole

    def run(self, names: list[str], functions: list[str]) -> None:
        skips = [Skip.DEAD_BODY] if self.is_whole_module else []
        skips += [Skip.STUB, Skip.DECLARATION, Skip.UNCOMPILED]
        if self.is_whole_module:
            first = self._attempt(self.source.whole(names), watched=False)
            if first.refusal:
                raise RefusedError(first.refusal)
            if first.failures and not functions:  # with no function to blame, it was the reader
                raise RefusedError(as_refusal(next(iter(first.failures.values()))))
        elif self.source.refusal:
            raise RefusedError(self.source.refusal)
        else:
            first = self._together(functions, skips[0], watched=False)
        attempt, slow = first, False
        while not self._accept(attempt.selected, functions):
            slow |= attempt.expired
            self._heard.update(attempt.stderr.splitlines())
            self._hunt(attempt, functions)
            rest = [function for function in functions if function not in self.results]
            if self._explains(attempt, functions) and self._accept(attempt.despite_errors, rest):
                break
            if rest == functions and not _merely_slow(attempt):
                skips.pop(0)  # none of these is to blame, so a skipped one is, or the module itself
            if not skips or not rest:
                for function in rest:
                    self._settle_alone(function)
                break
            functions = rest
            attempt = self._together(functions, skips[0], watched=slow)
        if (
            first.failures
            and not first.expired
            and all(isinstance(result, Selected) for result in self.results.values())
        ):
            summary = next(iter(first.failures.values())).signature.summary
            self.warnings.add(f"a module failed as a whole, but none of its functions did: {summary}")

    def _accept(self, selected: Mapping[str, Selected], functions: Sequence[str]) -> bool:
        if not all(function in selected for function in functions):
            return False
        self.results.update({function: selected[function] for function in functions})
        return True

    def _explains(self, attempt: Attempt, functions: Sequence[str]) -> bool:
        """Whether the failures found among these functions account for each error of the attempt."""
        if not attempt.finished or len(attempt.stderr) > OUTPUT_LENGTH:  # an abridged one may hide some
            return False
        found: Counter[str] = Counter()
        for failure in map(self.results.get, functions):
            if isinstance(failure, Failure):
                found += count_diagnostics(failure.stderr)
        return found == count_diagnostics(attempt.stderr)

    def _hunt(self, attempt: Attempt, group: Sequence[str]) -> None:
        """Record the failures in a group, starting from an attempt that did not select it all."""
        if attempt.refusal:  # the engine read the module, so it is our way of skipping that it refuses
            return
        if attempt.finished and _ABOUT_ASM.search(attempt.stderr) and list(attempt.failures) == [None]:
            # The commonest failure of retargeted code. What this misses, the next round finds.
            with_asm = [function for function in group if self.source.module.has_inline_asm(function)]
            if 0 < len(with_asm) < len(group):
                self._follow(_cut(with_asm, HUNT_GROUP))
                if any(function in self.results for function in with_asm):
                    return
        self._follow(self._investigate(attempt, group, is_rerun=False))

    def _follow(self, pending: list[Sequence[str]]) -> None:
        while pending:
            group = pending.pop()
            attempt = self._isolated(group)
            if not all(function in attempt.selected for function in group):
                pending += self._investigate(attempt, group, is_rerun=True)

    def _investigate(self, attempt: Attempt, group: Sequence[str], *, is_rerun: bool) -> list[Sequence[str]]:
        """Try the functions that the attempt blames, and return the groups that are still in doubt."""
        blamed = self._blamed(attempt, group)
        for function, failure in blamed.items():
            repeats = is_rerun and function in attempt.failures and failure.message in self._heard
            if repeats and failure.signature.outcome == Outcome.DIAGNOSTIC:
                # Seen twice already, and a diagnostic is about one function: no need to run it alone.
                case = self.source.module.slice([function], Skip.DECLARATION)
                self.results[function] = replace(failure, case=case)
            else:
                self._record(function, failure, attempt)
        if blamed:
            unseen = [] if attempt.finished else group[max(map(group.index, blamed)) + 1 :]
            return _cut(unseen, HUNT_GROUP)
        if attempt.failures and None not in attempt.failures:
            return []
        return _cut(group, min(HUNT_GROUP, (len(group) + 1) // 2) if attempt.watched else HUNT_GROUP)

    def _blamed(self, attempt: Attempt, group: Sequence[str]) -> dict[str, Failure]:
        if not attempt.failures:
            # The output may have been cut short, so only the first gap says anything, and no output nothing.
            missing = next(function for function in group if function not in attempt.selected)
            return {missing: self._no_mir(attempt)} if attempt.selected or len(group) == 1 else {}
        if len(group) == 1 and list(attempt.failures) == [None]:
            return {group[0]: attempt.failures[None]}
        return {function: attempt.failures[function] for function in group if function in attempt.failures}

    def _record(self, function: str, first: Failure, attempt: Attempt) -> None:
        """Run a blamed function again: alone, and if it passes so, among the same neighbours."""
        again = self._failure_of(function, self._isolated([function]))
        if again is None:
            if _merely_slow(attempt):
                return
            repeated = self._attempt(attempt.content, watched=True)
            nameless = repeated.failures.get(None)
            in_a_pass = nameless if nameless and nameless.signature.pass_name else None
            again = repeated.failures.get(function) or in_a_pass
            if again is None and repeated.failures:  # a skipped neighbour, or the reader, all along
                return
            if not repeated.failures and function not in repeated.selected:
                again = self._no_mir(repeated)
        if again is None:
            self.results[function] = replace(first, flaky=True)
        else:
            varies = again.signature.summary != first.signature.summary and not _merely_slow(attempt)
            self.results[function] = replace(again, varies=varies)

    def _settle_alone(self, function: str) -> None:
        attempt = self._isolated([function])
        self.results[function] = self._failure_of(function, attempt) or attempt.selected[function]

    def _failure_of(self, function: str, alone: Attempt) -> Failure | None:
        if function in alone.selected:
            return None
        return (
            alone.failures.get(function) or next(iter(alone.failures.values()), None) or self._no_mir(alone)
        )

    def _together(self, functions: Sequence[str], skip: Skip, *, watched: bool) -> Attempt:
        module = self.source.module
        render = (
            module.whole if self.is_whole_module and skip in (Skip.DEAD_BODY, Skip.STUB) else module.slice
        )
        return self._attempt(render(functions, skip), watched=watched)

    def _isolated(self, functions: Sequence[str]) -> Attempt:
        """If the engine refuses a cut of a module that it has read, cut less."""
        module = self.source.module
        for render, skip in (
            (module.slice, Skip.DECLARATION),
            (module.slice, Skip.UNCOMPILED),
            (module.whole, Skip.DEAD_BODY),
        ):
            attempt = self._attempt(render(functions, skip), watched=True)
            if not attempt.refusal:
                break
        return attempt

    def _attempt(self, content: bytes, *, watched: bool) -> Attempt:
        attempt = self.driver.select(content, watched=watched)
        of_target = self.driver.target.features.split(",")
        for found in IGNORED_SETTING.finditer(attempt.stderr):
            if found["name"] not in of_target:
                name = repr(found["name"][:80])
                self.warnings.add(
                    f"function attributes name the unknown CPU {name}; the engine then assumes no features, "
                    "which can mean soft float (a CPU in the target overrides it)"
                    if found["what"] == "processor"
                    else f"function attributes name the unknown {found['what']} {name}, which is ignored"
                )
        if re.search(r"^warning: Instruction selection used fallback path", attempt.stderr, re.MULTILINE):
            self.warnings.add("GlobalISel fell back to SelectionDAG for some functions")
        if re.search(r"^Hard-float .*\(ignoring target-abi\)", attempt.stderr, re.MULTILINE):
            self.warnings.add(
                "function attributes turn off floating point that the target's ABI needs (soft float)"
            )
        return attempt

    def _no_mir(self, attempt: Attempt) -> Failure:
        message = "the engine reported no error, but printed no MIR for the function"
        signature = Signature(Outcome.CRASH, self.driver.target.architecture, "", message, vague=True)
        return Failure(signature, message, attempt.stderr[:2000], attempt.content)


def _merely_slow(attempt: Attempt) -> bool:
    """Unwatched, all functions shared one time limit."""
    return attempt.expired and not attempt.watched


def _cut(functions: Sequence[str], size: int) -> list[Sequence[str]]:
    return [functions[start : start + size] for start in range(0, len(functions), size)]
