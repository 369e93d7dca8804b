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
