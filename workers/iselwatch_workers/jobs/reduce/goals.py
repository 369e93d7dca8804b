"""What a smaller module must still do to count as the same finding."""

import re
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any, Protocol

from iselwatch_services.comparisons.diffs import aligned_diff
from iselwatch_services.errors import InputError
from iselwatch_services.results.outcomes import Outcome
from iselwatch_services.results.records import INPUT_NAME, Failure, Finished, Selected
from iselwatch_services.triage.models import Growth, Measure, ReduceRequest
from iselwatch_services.triage.reduce.bug_report import FILE_NAME
from iselwatch_workers.engines.driver import Driver
from iselwatch_workers.ir.body import find_definition
from iselwatch_workers.ir.lexer import identifiers
from iselwatch_workers.ir.naming import restore_names
from iselwatch_workers.jobs.subject import Subject, observe

Evidence = dict[str, Any]
"""The fields of a `ReducedCase` that say how it shows the finding."""

_FRAME = re.compile(r"^(?:\s*#?\d+\s+(?:\S+\s+)?0x(\w+)\b.*|\S+\(.*\)\s?\[0x(\w+)\])$", re.MULTILINE)
_REPORTING = re.compile(r"libc[.-]|libstdc\+\+|libpthread|report_?fatal|reportFatal|unreachable_internal")
_SUBTARGET = re.compile(r'"(?:target-cpu|target-features|use-soft-float)"="[^"]*"')


class Goal(Protocol):
    @property
    def is_hang(self) -> bool: ...

    def check(self, module: str, seconds: float) -> Evidence | None:
        """`seconds` is the time that the function may take."""


@dataclass(frozen=True)
class Start:
    goal: Goal
    module: str
    evidence: Evidence
    seconds: float  # what the engine took


Finder = Callable[[str, str, Driver, Driver | None], Start | None]
"""Looks for a further kind of finding in finished code, given the module, the symbol, head and base."""


def find_goal(
    subject: Subject,
    head: Driver,
    base: Driver | None,
    request: ReduceRequest,
    finders: Sequence[Finder] = (),
) -> Start:
    """The finding, in the smallest form of the module that shows it."""
    symbol, name = subject.symbol, head.engine.identity.name
    problem = f"engine {name!r} selects the function and finishes it; to reduce a growth, give a base engine"
    for module in subject.forms:
        started = time.monotonic()
        result = observe(head, module, symbol, finish=True)
        seconds = time.monotonic() - started
        if result is None or (
            isinstance(result, Failure) and result.signature.outcome == Outcome.PARSE_ERROR
        ):
            continue
        before = observe(base, module, symbol, finish=isinstance(result, Selected)) if base else None
        if base and isinstance(before, Failure):
            raise InputError(f"the base, {base.engine.identity.name!r}, fails as well: {before.message}")
        failure, old_failure = _failure_in(result), _failure_in(before)
        is_asked_otherwise = isinstance(result, Selected) and (request.needs or request.measure)
        if failure and not is_asked_otherwise and (failure is result or not old_failure):
            return Start(
                _SameFailure.of(failure, module, symbol, head, base), module, _failed(failure), seconds
            )
        assert isinstance(result, Selected)
        if isinstance(result.finish, Finished) and not (is_asked_otherwise or request.min_growth):
            for finder in finders:
                if start := finder(module, symbol, head, None if old_failure else base):
                    return start
        for goal in _other_goals(result, before, _Sides(symbol, head, base), request):
            if evidence := goal.judge(result, before):
                return Start(goal, module, evidence, seconds)
        if request.needs:
            problem = f"the code of {name!r} does not {'newly ' if base else ''}need {request.needs}"
        elif base and failure and old_failure:
            problem = f"the base, {base.engine.identity.name!r}, fails as well: {old_failure.message}"
        elif isinstance(before, Selected):
            measure = request.measure or Measure.INSTRUCTIONS
            old, new = _size(before, measure), _size(result, measure)
            problem = f"no failure, and too little growth: {old} {measure} on the base, {new} on {name!r}"
    raise InputError(problem)


def _other_goals(
    after: Selected, before: Selected | Failure | None, sides: "_Sides", request: ReduceRequest
) -> Iterator["_SameGrowth | _SameNeed"]:
    # A least growth without its measure is in instructions.
    measure = request.measure or (Measure.INSTRUCTIONS if request.min_growth else None)
    if isinstance(before, Selected) and not request.needs:
        for each in [measure] if measure else Measure:
            growth = (_size(after, each) or 0) - (_size(before, each) or 0)
            yield _SameGrowth(sides, each, request.min_growth or max(1, (growth + 1) // 2))
    if isinstance(after.finish, Finished) and (request.needs or (sides.base and not measure)):
        for needed in after.finish.needs:
            if fnmatchcase(needed, request.needs or "*"):
                yield _SameNeed(sides, needed)


def _failure_in(result: Selected | Failure | None) -> Failure | None:
    """At whichever stage comes first."""
    if not isinstance(result, Selected):
        return result
    return result.suspect or (result.finish if isinstance(result.finish, Failure) else None)


def _size(result: Selected, measure: Measure) -> int | None:
    if measure == Measure.INSTRUCTIONS:
        return result.listing.instructions
    return result.finish.bytes if isinstance(result.finish, Finished) else None


@dataclass(frozen=True)
class _SameFailure:
    symbol: str
    head: Driver
    base: Driver | None
    signature: str
    is_late: bool
    is_hang: bool
    site: list[str]
    subtarget: set[str] | None

    @classmethod
    def of(
        cls, failure: Failure, module: str, symbol: str, head: Driver, base: Driver | None
    ) -> "_SameFailure":
        is_hang = failure.signature.outcome == Outcome.TIMEOUT
        is_late = failure.signature.stage == "finish"
        site = []
        # Unrelated faults share a vague signature, so the engine must also die at the same place.
        if failure.signature.vague and failure.signature.outcome in (Outcome.CRASH, Outcome.LEGALIZE_ERROR):
            again = _failure_in(observe(head, module, symbol, finish=is_late))
            if again and crash_site(again.stderr) == crash_site(failure.stderr):
                site = crash_site(failure.stderr)
        # Without its features, any target intrinsic fails with the same words. A base would notice that.
        subtarget = None if base else _subtarget(module, symbol)
        return cls(symbol, head, base, failure.signature.key, is_late, is_hang, site, subtarget)

    def check(self, module: str, seconds: float) -> Evidence | None:
        if self.subtarget is not None and _subtarget(module, self.symbol) != self.subtarget:
            return None
        result = observe(_within(self.head, seconds), module, self.symbol, finish=self.is_late)
        failure = _failure_in(result)
        if not failure or failure.signature.key != self.signature:
            return None
        if self.site and crash_site(failure.stderr) != self.site:
            return None
        if self.base:
            before = observe(self.base, module, self.symbol, finish=self.is_late)
            if not isinstance(before, Selected) or (failure is not result and _failure_in(before)):
                return None
        return _failed(failure)


@dataclass(frozen=True)
class _Sides:
    symbol: str
    head: Driver
    base: Driver | None

    def before(self, module: str, *, finish: bool) -> Selected | Failure | None:
        return observe(self.base, module, self.symbol, finish=finish) if self.base else None


@dataclass(frozen=True)
class _SameGrowth:
    sides: _Sides
    measure: Measure
    least: int
    is_hang: bool = False

    def check(self, module: str, seconds: float) -> Evidence | None:
        sides, finish = self.sides, self.measure == Measure.BYTES
        after = observe(_within(sides.head, seconds), module, sides.symbol, finish=finish)
        if not isinstance(after, Selected) or (_size(after, self.measure) or 0) < self.least:
            return None
        return self.judge(after, sides.before(module, finish=finish))

    def judge(self, after: Selected, before: Selected | Failure | None) -> Evidence | None:
        if not isinstance(before, Selected):
            return None
        old, new = _size(before, self.measure), _size(after, self.measure)
        has_grown = old is not None and new is not None and new - old >= self.least
        return _grown(before, after, self.measure) if has_grown else None


@dataclass(frozen=True)
class _SameNeed:
    sides: _Sides
    needed: str
    is_hang: bool = False

    def check(self, module: str, seconds: float) -> Evidence | None:
        sides = self.sides
        after = observe(_within(sides.head, seconds), module, sides.symbol, finish=True)
        if not self._is_needed(after):
            return None
        return self.judge(after, sides.before(module, finish=True))

    def judge(self, after: Selected | Failure | None, before: Selected | Failure | None) -> Evidence | None:
        if not self._is_needed(after) or (self.sides.base and self._is_needed(before) is not False):
            return None
        words = f"The code needs {self.needed}"
        return {
            "outcome": Outcome.OK,
            "stage": "finish",
            "needs": self.needed,
            "summary": words,
            "message": words,
        }

    def _is_needed(self, result: Selected | Failure | None) -> bool | None:
        code = result.finish if isinstance(result, Selected) else None
        return self.needed in code.needs if isinstance(code, Finished) else None


def crash_site(stderr: str) -> list[str]:
    """The two frames below the signal handler and the reporting, by the address bits that loading keeps."""
    frames = list(_FRAME.finditer(stderr))
    skipped = [index for index, frame in enumerate(frames[:10]) if _REPORTING.search(frame[0])]
    return [(frame[1] or frame[2])[-3:] for frame in frames[skipped[-1] + 1 :][:2]] if skipped else []


def _within(driver: Driver, seconds: float) -> Driver:
    return replace(driver, limits=replace(driver.limits, timeout=seconds))


def _subtarget(module: str, symbol: str) -> set[str]:
    definition = find_definition(module, symbol)
    header = definition.header.attributes if definition else ""
    groups = [
        group
        for number in identifiers(header, "#")
        for group in re.findall(rf"attributes\s+{number}\s*=\s*\{{[^}}]*", module)
    ]
    return set(_SUBTARGET.findall(" ".join([header, *groups])))


def _failed(failure: Failure) -> Evidence:
    return {
        "outcome": failure.signature.outcome,
        "stage": failure.signature.stage,
        "signature": failure.signature.key,
        "summary": failure.signature.summary,
        "message": restore_names(failure.message).replace(INPUT_NAME, FILE_NAME),
        "stderr": restore_names(failure.stderr).replace(INPUT_NAME, FILE_NAME),
    }


def _grown(before: Selected, after: Selected, measure: Measure) -> Evidence:
    old, new = Counter(before.listing.opcodes), Counter(after.listing.opcodes)
    texts, sizes = (before.listing.canonical, after.listing.canonical), {}
    if (
        measure == Measure.BYTES
        and isinstance(before.finish, Finished)
        and isinstance(after.finish, Finished)
    ):
        texts = before.finish.text, after.finish.text
        sizes = {"base_bytes": before.finish.bytes, "bytes": after.finish.bytes}
    diff = aligned_diff(texts[0].splitlines(), texts[1].splitlines())
    growth = Growth(
        base_instructions=before.listing.instructions,
        instructions=after.listing.instructions,
        opcodes={opcode: (old[opcode], new[opcode]) for opcode in sorted((old - new) + (new - old))},
        diff=restore_names("\n".join(diff)),
        **sizes,
    )
    return {"outcome": Outcome.OK, "stage": "finish" if sizes else "selection", "growth": growth}
