"""False alarms and power of `compare --timing`, on 2,000 of PostgreSQL's functions with a core kept busy."""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from corpora import postgres_bitcode
from support import measured

from iselwatch_testing.commands import Iselwatch
from iselwatch_testing.engines import slowed_llc
from iselwatch_workers.ir.bitcode import Bitcode

FUNCTIONS, PLANTED = 2000, 20


def choose_modules(corpus):
    """Modules with many small functions: those are the noisiest to time."""
    listed = [
        (module, Bitcode(module.read_bytes()).function_names()) for module in sorted(corpus.rglob("*.bc"))
    ]
    modules, names = [], []
    for module, functions in sorted(
        listed, key=lambda entry: -len(entry[1]) / (entry[0].stat().st_size + 30_000)
    ):
        if len(names) >= FUNCTIONS:
            break
        modules.append(module)
        names += [name.decode() for name in functions]
    return modules, [name for name in names if names.count(name) == 1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--already-busy", action="store_true", help="the machine is loaded: add no load")
    options = parser.parse_args()
    load = "pass" if options.already_busy else "while True: pass"
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen([sys.executable, "-c", load]) as busy,
    ):
        try:
            modules, names = choose_modules(postgres_bitcode(Path(folder, "bitcode")))
            iselwatch = Iselwatch(db=f"sqlite:///{folder}/iselwatch.db")

            def compare(head):
                arguments = [
                    "--base=llc-22",
                    "--head",
                    head,
                    "--target=x86_64",
                    "--timing",
                    "--no-cache",
                    "-j1",
                ]
                with measured() as took:
                    started = iselwatch.start("compare", *modules, *arguments, "--no-finish", "--format=json")
                    (timing,) = json.loads(iselwatch.finish(started, seconds=3600).stdout)["timings"]
                total = "total {estimate:.2f} ({low:.2f} to {high:.2f})".format(**timing["total"])
                return {
                    slower["function"] for slower in timing["slower"]
                }, f"{timing['functions']:,} functions, {total}, {took}"

            planted = set(random.Random(1).sample(names, PLANTED))
            alarms, about = compare(slowed_llc(Path(folder, "llc"), planted, 2))
            print(
                f"planted: found {len(alarms & planted)} of {PLANTED}, "
                f"{len(alarms - planted)} false; {about}",
                flush=True,
            )
            for _ in range(options.repeats):
                alarms, about = compare("llc-22")
                print(f"against itself: {len(alarms)} alarms; {about}", flush=True)
        finally:
            busy.kill()


if __name__ == "__main__":
    main()
