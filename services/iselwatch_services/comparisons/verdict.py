"""How a pair of results is counted, and what the counts add up to."""

from enum import StrEnum

from pydantic import BaseModel

from iselwatch_services.results.outcomes import Outcome


class Change(StrEnum):
    NEW_FAILURE = "new_failure"
    FIXED = "fixed"
    STILL_FAILING = "still_failing"
    CHANGED = "changed"
    UNCHANGED = "unchanged"
    NOT_COMPARED = "not_compared"


class Gap(StrEnum):
    """Why a function was not compared."""

    LOST = "lost"
    FLAKY = "flaky"
    UNREADABLE = "unreadable"  # by both engines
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


def classify(base: str, head: str, *, same_code: bool, flaky: bool) -> Change | Gap:
    if Outcome.LOST in (base, head):
        return Gap.LOST
    if base == Outcome.OK:
        if head == Outcome.OK:
            return Change.UNCHANGED if same_code else Change.CHANGED
        return Gap.FLAKY if flaky else Change.NEW_FAILURE
    if head == Outcome.OK:
        return Change.FIXED
    return Gap.UNREADABLE if base == head == Outcome.PARSE_ERROR else Change.STILL_FAILING


def decide(counts: Counts, *, anything_lost: bool, excused: int = 0, breached: bool = False) -> Verdict:
    if counts.new_failure > excused or breached:
        return Verdict.FAIL
    if anything_lost or not counts.compared:
        return Verdict.UNDETERMINED
    return Verdict.PASS
