"""What the service's benchmarks share."""

import ctypes
import os
import resource
import sys
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "testing"))


@dataclass
class Measurement:
    wall: float = 0
    cpu: float = 0  # of the descendants that ended meanwhile
    total_mib: float = 0  # the peak of all processes together, shared pages counted once (PSS)
    largest_mib: float = 0  # the peak of one process (RSS)

    def __str__(self):
        return f"{self.wall:.1f} s" + f" ({self.cpu:.1f} of CPU)" * bool(self.cpu)

    def against(self, *baselines):
        wall, cpu = (sum(getattr(each, name) for each in baselines) for name in ("wall", "cpu"))
        return f"{self.wall / wall:.3g} times in wall time, {self.cpu / cpu:.3g} in CPU time"


@contextmanager
def measured(with_cpu=False):
    """Wall time, and the memory of this process's descendants, sampled every two seconds."""
    result, done = Measurement(), threading.Event()

    def sample():
        while not done.wait(2):
            pids = list(descendants(os.getpid()))
            result.total_mib = max(result.total_mib, sum(_mib(pid, "smaps_rollup", "Pss:") for pid in pids))
            result.largest_mib = max([result.largest_mib, *(_mib(pid, "status", "VmHWM:") for pid in pids)])

    sampler = threading.Thread(target=sample)
    sampler.start()
    started, used = time.monotonic(), with_cpu and cpu_seconds()
    try:
        yield result
    finally:
        result.wall = time.monotonic() - started
        result.cpu = with_cpu and cpu_seconds() - used  # it would wait for a server
        done.set()
        sampler.join()


def cpu_seconds():
    """Of the descendants that have ended. Call it once beforehand: it adopts those that outlive a parent."""
    ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)  # PR_SET_CHILD_SUBREAPER; every engine runs below such an orphan
    with suppress(ChildProcessError):
        while True:
            os.wait()
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def descendants(pid):
    with suppress(OSError):
        for task in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in map(int, task.read_text().split()):
                yield child
                yield from descendants(child)


def _mib(pid, file, field):
    with suppress(OSError, IndexError):
        return int(Path(f"/proc/{pid}/{file}").read_text().split(field)[1].split()[0]) / 1024
    return 0
