"""Runs the sweep on ten targets: from base to head, and with head's code executed.

    python benchmarks/sweep.py FOLDER --base llc-19 --head llc-22

It prints each signature that is a new failure or a miscompile, with an example. FOLDER keeps the store,
so an interrupted run goes on where it was.
"""

import argparse
import json
import re
import shlex
from collections import Counter, defaultdict
from pathlib import Path

from support import cpu_seconds

from iselwatch_services.targets import parse_target
from iselwatch_testing.commands import Iselwatch
from iselwatch_workers.checks.execute.machines import machine_for

TARGETS = [
    "x86_64",
    "aarch64",
    "aarch64::+sve2,+fullfp16,+bf16,+lse",
    "riscv64::+v,+zvfh,+zba,+zbb,+zbs",
    "mips64el",
    "armv8a-linux-gnueabihf",
    "powerpc64le-linux-gnu:pwr9",
    "s390x-linux-gnu:z14",
    "loongarch64-linux-gnu::+d",
    "wasm32-unknown-unknown::+simd128",
]


class Store:
    def __init__(self, folder):
        self.url = f"sqlite:///{folder.absolute()}/store.db"
        self._iselwatch = Iselwatch(db=self.url)

    def __call__(self, *arguments):
        return self._iselwatch.finish(self._iselwatch.start(*arguments), (0, 1, 3), seconds=None).stdout

    def lines(self, *arguments):
        return [json.loads(line) for line in self(*arguments, "--format", "jsonl").splitlines()]


def corpus(store, arguments, name, oldest, left_out=()):
    folder = arguments.folder / name
    store("sweep", "-o", folder, "--engine", oldest, *["--quick"] * arguments.quick)
    for index, file in enumerate(sorted(folder.rglob("*.ll"))):
        if index % arguments.every or file.name.startswith(left_out):
            file.unlink()
    return folder


def compare(store, _target, arguments, common):
    folder = corpus(store, arguments, "sweep-to-compare", arguments.base)
    sides = ["--base", arguments.base, "--head", arguments.head, *["--no-execute"] * arguments.no_execute]
    report = json.loads(store("compare", folder, *sides, *common))
    changes = store.lines("changes", report["comparison"], "--change", "new_failure")
    return report["counts"], [(each["head_signature"], each["head_outcome"], each) for each in changes]


def execute(store, target, arguments, common):
    """Where there are no scalable vectors, their functions do not compile, and so cannot run."""
    left_out = () if re.search(r"\+(sve2?|v)\b", target) else "scalable"
    folder = corpus(store, arguments, "sweep-to-execute", arguments.head, left_out)
    run = json.loads(store("run", folder, "--engine", arguments.head, "--execute", *common))["run"]
    results = store.lines("results", run)
    outcomes = Counter(
        each["execution"]["outcome"] if each["execution"] else "not compiled" for each in results
    )
    wrong = [each for each in results if each["execution"] and each["execution"]["outcome"] == "miscompile"]
    return dict(outcomes), [(each["execution"]["signature"], "miscompile", each) for each in wrong]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--base", default="llc-19")
    parser.add_argument("--head", default="llc-22")
    parser.add_argument("--target", action="append", help="in place of the ten")
    parser.add_argument("--only", choices=["compare", "execute"])
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--no-execute", action="store_true", help="in the comparison")
    parser.add_argument("--every", type=int, default=1, help="take every nth module")
    parser.add_argument("--jobs", default="1")
    parser.add_argument("--timeout", default="3", help="seconds for one function")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    store = Store(arguments.folder)
    print(f"export ISELWATCH_DB={shlex.quote(store.url)}")
    for step in (compare, execute):
        if arguments.only not in (None, step.__name__):
            continue
        for target in arguments.target or TARGETS:
            if step is execute and not machine_for(parse_target(target)):
                continue
            before, common = cpu_seconds(), ["--target", target, "--jobs", arguments.jobs, "--format", "json"]
            counts, found = step(store, target, arguments, [*common, "--timeout", arguments.timeout])
            print(f"{step.__name__} on {target}: {counts}, {cpu_seconds() - before:.0f} s of CPU", flush=True)
            groups = defaultdict(list)
            for signature, outcome, each in found:
                groups[signature, outcome].append(each)
            for (signature, outcome), group in groups.items():
                print(f"  {len(group)} x {outcome} {signature}: {group[0]['module']} @{group[0]['function']}")


if __name__ == "__main__":
    main()
