"""Compares two builds on PostgreSQL's bitcode, cold, with and without executing the code.

    python benchmarks/execution.py llc-19 llc-22 --target x86_64 --every 20

It prints what execution found, and its CPU time over that of the rest of the comparison.
"""

import argparse
import json
import tempfile
from pathlib import Path

from corpora import postgres_bitcode
from support import cpu_seconds

from iselwatch_testing.commands import Iselwatch


def timed(store, *arguments):
    before = cpu_seconds()
    iselwatch = Iselwatch(db=f"sqlite:///{store}")
    done = iselwatch.finish(iselwatch.start(*arguments, "--format", "json"), (0, 1, 3), seconds=None)
    return json.loads(done.stdout), cpu_seconds() - before, iselwatch


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("base")
    parser.add_argument("head")
    parser.add_argument("--target", default="x86_64")
    parser.add_argument("--every", type=int, default=1, help="take every nth module")
    parser.add_argument("--jobs", default="1")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        corpus, store = postgres_bitcode(Path(folder, "corpus"), arguments.every), Path(folder, "store")
        compare = ["compare", corpus, "--base", arguments.base, "--head", arguments.head]
        compare += ["--target", arguments.target, "--jobs", arguments.jobs]
        _, rest, _ = timed(store, *compare, "--no-execute")
        report, execution, iselwatch = timed(store, *compare)  # all else is cached now
        for line in iselwatch("changes", 2, "--format", "jsonl").stdout.splitlines():
            change = json.loads(line)
            if (found := change["execution"]) and found["witness"]:
                print(change["module"], change["function"], json.dumps(found))
    for summary in report["executions"]:
        print({key: value for key, value in summary.items() if key != "doubts"})
    print(f"execution {execution:.0f} s, the rest {rest:.0f} s: {execution / rest:.2f} times")


if __name__ == "__main__":
    main()
