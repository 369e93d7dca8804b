"""How a pair of results is counted, and what the counts add up to."""

from enum import StrEnum
from typing import NamedTuple

from pydantic import BaseModel

from iselwatch_services.results.outcomes import OF_EXECUTION, Outcome


class Change(StrEnum):
    NEW_FAILURE = "new_failure"
    FIXED = "fixed"
    STILL_FAILING = "still_failing"
    CHANGED = "changed"
    UNCHANGED = "unchanged"
    NOT_COMPARED = "not_compared"


FAILING = (Change.NEW_FAILURE, Change.FIXED, Change.STILL_FAILING)


class Gap(StrEnum):
    """Why a function was not compared."""

    LOST = "lost"
    FLAKY = "flaky"  # only in stored reports of 0.1.0
    UNREADABLE = "unreadable"  # by both engines
    UNREADABLE_BY_BASE = "unreadable_by_base"
    ONE_SIDED = "one_sided"  # only one of the runs has this function and target


class Verdict(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    UNDETERMINED = "undetermined"


class Counts(BaseModel):
    new_failure: int = 0
    fixed: int = 0
    still_failing: int = 0
    changed: int = 0
    unchanged: int = 0
    not_compared: int = 0

    @property
    def total(self) -> int:
        return sum(count for _, count in self)

    @property
    def compared(self) -> int:
        return self.total - self.not_compared


class Side(NamedTuple):
    outcome: str
    has_failed: bool  # an outcome may be `ok` all the same
    has_code: bool = False

    @property
    def compiles(self) -> bool:
        """With plain llc, which does not ask the machine verifier."""
        return not self.has_failed or (self.outcome == Outcome.INVALID_MIR and self.has_code)


def classify(base: Side, head: Side, *, same_code: bool) -> Change | Gap:
    if Outcome.LOST in (base.outcome, head.outcome):
        return Gap.LOST
    if base.outcome == Outcome.PARSE_ERROR:
        return Gap.UNREADABLE if head.outcome == Outcome.PARSE_ERROR else Gap.UNREADABLE_BY_BASE
    if head.outcome in OF_EXECUTION and base.outcome not in OF_EXECUTION:
        return Change.NEW_FAILURE  # a crash that became wrong code is no fix
    if base.compiles and not head.compiles:
        return Change.NEW_FAILURE
    if base.has_failed:
        return Change.STILL_FAILING if head.has_failed else Change.FIXED
    if head.has_failed:
        return Change.NEW_FAILURE
    return Change.UNCHANGED if same_code else Change.CHANGED


def decide(counts: Counts, *, in_doubt: bool, excused: int = 0, breached: bool = False) -> Verdict:
    if counts.new_failure > excused or breached:
        return Verdict.FAIL
    return Verdict.UNDETERMINED if in_doubt or not counts.compared else Verdict.PASS
