"""What the sandbox adds to selecting: the same modules, confined and not, in turn."""

import os
import random
import statistics
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path

from iselwatch_services.targets import parse_target
from iselwatch_workers.engines.driver import Driver, Limits
from iselwatch_workers.engines.engine import load_engine
from iselwatch_workers.jobs.source import Source
from iselwatch_workers.sandbox.process import Sandboxes

CORPUS = Path("/usr/lib/postgresql/15/lib/bitcode")


def main(spec="llc-22", count="300"):
    files = random.Random(1).sample(sorted(CORPUS.glob("*/**/*.bc")), int(count))
    engine, drivers, times = load_engine(spec), {}, {True: [], False: []}
    with ExitStack() as stack:
        for confined in times:
            os.environ["ISELWATCH_SANDBOX"] = str(confined)
            sandboxes = stack.enter_context(closing(Sandboxes()))
            assert sandboxes.is_confined == confined
            drivers[confined] = Driver(engine, parse_target("x86_64"), Limits(30, 4096), sandboxes)
            drivers[confined].select(b"\n", watched=False)
        for file in files:
            content = Source(file.read_bytes(), drivers[False]).whole(())
            best = dict.fromkeys(times, float("inf"))
            for confined in random.sample([True, False] * 3, 6):
                started = time.perf_counter()
                drivers[confined].select(content, watched=False)
                best[confined] = min(best[confined], time.perf_counter() - started)
            for confined, seconds in best.items():
                times[confined].append(seconds)
    added = statistics.median(a - b for a, b in zip(times[True], times[False], strict=True))
    usual = statistics.mean(times[False])
    print(f"{spec}, {len(files)} modules, the best of 3 each: {1000 * usual:.1f} ms a module unconfined")
    print(f"confined: {sum(times[True]) / sum(times[False]):.3f} of that in total")
    print(f"the median module takes {1000 * added:.2f} ms more, or {added / usual:.1%} of the mean")


if __name__ == "__main__":
    main(*sys.argv[1:])
