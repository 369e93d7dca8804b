"""What the service's benchmarks share."""

import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "testing"))

from iselwatch_testing.servers import postgres_program


def postgres_bitcode(folder, every=1):
    """Link PostgreSQL's bitcode into a folder: all of it, or every nth module."""
    libraries = subprocess.check_output([postgres_program("pg_config"), "--pkglibdir"], text=True).strip()
    root = Path(libraries, "bitcode")
    for module in sorted(root.rglob("*.bc"))[::every]:
        link = Path(folder, module.relative_to(root))
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(module)
    return Path(folder)


@dataclass
class Measurement:
    wall: float = 0
    peak_mib: float = 0

    def __str__(self):
        return f"{self.wall:.1f} s"


@contextmanager
def measured():
    """Wall time, and the peak of the memory of our Python processes, shared pages counted once (PSS)."""
    result, done = Measurement(), threading.Event()

    def sample():
        while not done.wait(2):
            result.peak_mib = max(result.peak_mib, sum(map(_python_pss, _descendants(os.getpid()))) / 1024)

    sampler = threading.Thread(target=sample)
    sampler.start()
    started = time.monotonic()
    try:
        yield result
    finally:
        result.wall = time.monotonic() - started
        done.set()
        sampler.join()


def _descendants(pid):
    with suppress(OSError):
        for task in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in map(int, task.read_text().split()):
                yield child
                yield from _descendants(child)


def _python_pss(pid):
    with suppress(OSError, IndexError):
        if "python" in os.readlink(f"/proc/{pid}/exe"):
            return int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0])
    return 0
