"""Exit statuses."""

from enum import IntEnum


class Status(IntEnum):
    DONE = 0
    GATE_FAILED = 1
    USAGE = 2
    NO_VERDICT = 3


OF_VERDICT = {"pass": Status.DONE, "fail": Status.GATE_FAILED, "undetermined": Status.NO_VERDICT}
