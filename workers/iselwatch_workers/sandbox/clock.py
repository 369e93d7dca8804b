"""The time limit: CPU time of a whole process tree, so that a busy machine makes no engine look slow."""

import os
import time
from contextlib import suppress

POLL_SECONDS = 0.1
# Each is so many times the limit, and so many seconds more.
_SLEEP = 3, 5  # of the engine's own will: then it hangs
_WALL = 20, 120  # for any reason: then the machine is overloaded
_TICKS = os.sysconf("SC_CLK_TCK")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0))


class MachineError(Exception):
    """Trouble of the machine's, which says nothing about the engine. The job is to be tried again."""


class Allowance:
    """For the processes below a launcher. Look at it about every `POLL_SECONDS`."""

    def __init__(self, launcher: int, seconds: float) -> None:
        self._launcher = launcher
        self._looked = time.monotonic()
        self._cpu = 0.0
        self.renew(seconds)

    def renew(self, seconds: float) -> None:
        self._cpu_limit = self._cpu + seconds
        self._sleep_left = _SLEEP[0] * seconds + _SLEEP[1]
        self._wall_left = self._wall = _WALL[0] * seconds + _WALL[1]

    def look(self) -> None:
        before, self._looked = self._looked, time.monotonic()
        # A longer gap means that we were suspended, and the engine probably with us.
        elapsed = min(self._looked - before, 5 * POLL_SECONDS)
        cpu, is_asleep = _usage(self._launcher)
        self._cpu = max(self._cpu, cpu)
        self._sleep_left -= elapsed * is_asleep
        self._wall_left -= elapsed

    def is_spent(self) -> bool:
        if self._cpu >= self._cpu_limit or self._sleep_left <= 0:
            return True
        if self._wall_left <= 0:
            raise MachineError(f"the machine gave the engine too little CPU time in {self._wall:.0f} s")
        return False


def _usage(launcher: int) -> tuple[float, bool]:
    """CPU seconds so far, and whether every thread sleeps of its own will."""
    ticks, is_asleep, pending = 0, True, [str(launcher)]
    while pending:
        pid = pending.pop()
        with suppress(OSError):  # it has just ended
            if pid != str(launcher):
                ticks += sum(map(int, _status(f"/proc/{pid}")[11:15]))  # with the children that it waited for
            for thread in os.listdir(f"/proc/{pid}/task"):
                is_asleep &= _status(f"/proc/{pid}/task/{thread}")[0] in b"SZ"
                with open(f"/proc/{pid}/task/{thread}/children") as children:
                    pending += children.read().split()
    return ticks / _TICKS, is_asleep


def _status(folder: str) -> list[bytes]:
    with open(f"{folder}/stat", "rb") as file:
        return file.read().rpartition(b")")[2].split()
