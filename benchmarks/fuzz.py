"""Feeds damaged copies of real input to each of the service's readers.

A reader may not raise an error other than its own, break a property of its output, or take much longer than
its input's size explains. Each input that does is kept in a folder. `engine_fuzz.py` does the same for the
built-in engine's parsers.
"""

import argparse
import random
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

import support  # noqa: F401 (puts iselwatch_testing on the path)

from iselwatch_testing.fuzzing import mutate, samples

SLOW_SECONDS = 1
"""Of CPU, for an input of at most about 200 kB."""


def give_up(*_):
    raise TimeoutError


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seconds", type=float, default=60, help="of CPU, for each reader")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, default=Path("fuzz-findings"), metavar="FOLDER")
    parser.add_argument("--only", default="", metavar="WORD", help="the readers with this in their name")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        found = samples(Path(folder), 100)
    faults = 0
    signal.signal(signal.SIGVTALRM, give_up)
    for reader, sound in found.items():
        if options.only not in reader.__name__:
            continue
        dice, tried, until = random.Random(options.seed), 0, time.process_time() + options.seconds
        while (started := time.process_time()) < until:
            content, tried = mutate(dice.choice(sound), sound, dice), tried + 1
            try:
                signal.setitimer(signal.ITIMER_VIRTUAL, 2 * SLOW_SECONDS)
                reader(content)
                seconds = time.process_time() - started
                fault = f"took {seconds:.1f} s" if seconds > SLOW_SECONDS else None
            except Exception:
                fault = traceback.format_exc(-2)
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            if fault:
                faults += 1
                file = options.keep / f"{reader.__name__}-{options.seed}-{tried}"
                file.parent.mkdir(exist_ok=True)
                file.write_bytes(content)
                print(f"{file}: {fault}", flush=True)
        print(f"{reader.__name__}: {tried:,} inputs", flush=True)
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
