"""What a smaller module must still do to count as the same finding."""

import re
import time
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, Protocol

from iselwatch_services.comparisons.diffs import aligned_diff
from iselwatch_services.errors import InputError
from iselwatch_services.results.outcomes import Outcome
from iselwatch_services.results.records import INPUT_NAME, Failure, Selected
from iselwatch_services.triage.models import Growth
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


def find_goal(subject: Subject, head: Driver, base: Driver | None, min_growth: int | None) -> Start:
    """The failure or the growth, in the smallest form of the module that shows it."""
    symbol, name = subject.symbol, head.engine.identity.name
    problem = f"engine {name!r} selects the function; to reduce a growth, give a base engine"
    for module in subject.forms:
        started = time.monotonic()
        result = observe(head, module, symbol)
        seconds = time.monotonic() - started
        if result is None or (
            isinstance(result, Failure) and result.signature.outcome == Outcome.PARSE_ERROR
        ):
            continue
        before = base and observe(base, module, symbol)
        if base and isinstance(before, Failure):
            raise InputError(f"the base, {base.engine.identity.name!r}, fails as well: {before.message}")
        if isinstance(result, Failure):
            return Start(
                _SameFailure.of(result, module, symbol, head, base), module, _failed(result), seconds
            )
        if base and isinstance(before, Selected):
            old, new = before.listing.instructions, result.listing.instructions
            if new - old >= (min_growth or 1):
                goal = _SameGrowth(symbol, head, base, min_growth or (new - old + 1) // 2)
                return Start(goal, module, _grown(before, result), seconds)
            problem = f"no failure, and too little growth: {old} instructions on the base, {new} on {name!r}"
    raise InputError(problem)


@dataclass(frozen=True)
class _SameFailure:
    symbol: str
    head: Driver
    base: Driver | None
    signature: str
    is_hang: bool
    site: list[str]
    subtarget: set[str] | None

    @classmethod
    def of(
        cls, failure: Failure, module: str, symbol: str, head: Driver, base: Driver | None
    ) -> "_SameFailure":
        is_hang = failure.signature.outcome == Outcome.TIMEOUT
        site = []
        # Unrelated faults share a vague signature, so the engine must also die at the same place.
        if failure.signature.vague and failure.signature.outcome in (Outcome.CRASH, Outcome.LEGALIZE_ERROR):
            again = observe(head, module, symbol)
            if isinstance(again, Failure) and crash_site(again.stderr) == crash_site(failure.stderr):
                site = crash_site(failure.stderr)
        # Without its features, any target intrinsic fails with the same words. A base would notice that.
        subtarget = None if base else _subtarget(module, symbol)
        return cls(symbol, head, base, failure.signature.key, is_hang, site, subtarget)

    def check(self, module: str, seconds: float) -> Evidence | None:
        if self.subtarget is not None and _subtarget(module, self.symbol) != self.subtarget:
            return None
        result = observe(_within(self.head, seconds), module, self.symbol)
        if not isinstance(result, Failure) or result.signature.key != self.signature:
            return None
        if self.site and crash_site(result.stderr) != self.site:
            return None
        if self.base and not isinstance(observe(self.base, module, self.symbol), Selected):
            return None
        return _failed(result)


@dataclass(frozen=True)
class _SameGrowth:
    symbol: str
    head: Driver
    base: Driver
    least: int
    is_hang: bool = False

    def check(self, module: str, seconds: float) -> Evidence | None:
        after = observe(_within(self.head, seconds), module, self.symbol)
        if not isinstance(after, Selected) or after.listing.instructions < self.least:
            return None
        before = observe(self.base, module, self.symbol)
        if not isinstance(before, Selected):
            return None
        has_grown = after.listing.instructions - before.listing.instructions >= self.least
        return _grown(before, after) if has_grown else None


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
        "signature": failure.signature.key,
        "summary": failure.signature.summary,
        "message": restore_names(failure.message).replace(INPUT_NAME, FILE_NAME),
        "stderr": restore_names(failure.stderr).replace(INPUT_NAME, FILE_NAME),
    }


def _grown(before: Selected, after: Selected) -> Evidence:
    old, new = Counter(before.listing.opcodes), Counter(after.listing.opcodes)
    diff = aligned_diff(before.listing.canonical.splitlines(), after.listing.canonical.splitlines())
    growth = Growth(
        base_instructions=before.listing.instructions,
        instructions=after.listing.instructions,
        opcodes={opcode: (old[opcode], new[opcode]) for opcode in sorted((old - new) + (new - old))},
        diff=restore_names("\n".join(diff)),
    )
    return {"outcome": Outcome.OK, "growth": growth}
