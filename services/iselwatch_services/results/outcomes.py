"""What can become of a function."""

from enum import StrEnum


class Outcome(StrEnum):
    OK = "ok"
    CANNOT_SELECT = "cannot-select"
    LEGALIZE_ERROR = "legalize-error"
    CRASH = "crash"
    DIAGNOSTIC = "diagnostic"
    PARSE_ERROR = "parse-error"
    TIMEOUT = "timeout"
    OUT_OF_MEMORY = "out-of-memory"
    UNSUPPORTED = "unsupported"
    LOST = "lost"
    INVALID_MIR = "invalid-mir"  # the machine verifier refused what was selected
    MISCOMPILE = "miscompile"
    ABI_CHANGE = "abi-change"  # right in itself, but not with callers and callees that base compiled


class Stage(StrEnum):
    SELECTION = "selection"
    FINISH = "finish"
    EXECUTION = "execution"

    def reaches(self, other: "Stage") -> bool:
        """Whether a run that ends with this stage has the other."""
        return [*Stage].index(self) >= [*Stage].index(other)


OF_EXECUTION = (Outcome.MISCOMPILE, Outcome.ABI_CHANGE)
ONLY_LATE = (Outcome.INVALID_MIR, *OF_EXECUTION)
OF_RUNS = [outcome for outcome in Outcome if outcome != Outcome.ABI_CHANGE]


def stage_of(late: str | None) -> Stage:
    """Of a failure, from the outcome that it has after selection."""
    return Stage.SELECTION if late is None else Stage.EXECUTION if late in OF_EXECUTION else Stage.FINISH
