"""How long each page, /metrics and a comparison take with 5 million results in PostgreSQL."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack

import support  # noqa: F401  (puts iselwatch_testing on the path)
from pages_store import PER_MODULE, RARE_OPCODE, add_executions, fill

from iselwatch_services.comparisons.verdict import Change
from iselwatch_services.store.upgrade import open_database
from iselwatch_testing.commands import environment
from iselwatch_testing.servers import Postgres, Stack


def compare(url, base, head):
    """The whole command, start-up included. Returns the comparison's id."""
    command = [sys.executable, "-m", "iselwatch", "compare", "--format", "json"]
    sides = ["--base-run", str(base), "--head-run", str(head)]
    started = time.monotonic()
    process = subprocess.Popen([*command, *sides], env=environment(db=url), stdout=subprocess.PIPE)
    report = json.load(process.stdout)
    peak = os.wait4(process.pid, 0)[2].ru_maxrss / 1024
    print(f"comparison: {time.monotonic() - started:.1f} s, {peak:.0f} MiB, {report['counts']}")
    return report["comparison"]


def addresses(stack, run, comparison):
    group = stack.get(f"/comparisons/{comparison}/report")["changes"][0]
    changed = group["smallest"]
    function = f"module={changed['module']}&name={changed['function']}&target={changed['target']}"
    return [
        "/",
        "/runs",
        f"/runs/{run}",
        f"/runs/{run}/targets",
        f"/runs/{run}/functions",
        f"/runs/{run}/functions?outcome=failed",
        f"/runs/{run}/functions?outcome=timeout",
        f"/runs/{run}/functions?q=function_999_12",
        f"/runs/{run}/functions?q=absent",
        f"/runs/{run}/functions?opcode=OP1",
        f"/runs/{run}/functions?opcode={RARE_OPCODE}",
        f"/runs/{run}/function?{function}",
        "/signatures",
        f"/signatures/{7:016x}",
        "/comparisons",
        f"/comparisons/{comparison}",
        f"/comparisons/{comparison}/changes",
        *(f"/comparisons/{comparison}/changes?change={change}" for change in Change),
        f"/comparisons/{comparison}/changes?signature={7:016x}",
        f"/comparisons/{comparison}/changes?function=function_999_12",
        *(
            f"/comparisons/{comparison}/changes?{query}"
            for query in (
                "sort=bytes",
                "sort=instructions",
                "stage=selection",
                "differs=code",
                f"group={group['group']}",
            )
        ),
        "/workers",
        "/metrics",
    ]


def seconds(stack, address):
    started = time.monotonic()
    stack.http.get(address).raise_for_status()
    return time.monotonic() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--modules", type=int, default=1000, help=f"of {PER_MODULE} functions each")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--filled", metavar="URL", help="a database that pages_store.fill has filled")
    options = parser.parse_args()
    with ExitStack() as running:
        url = options.filled
        if url is None:
            postgres = Postgres()
            running.callback(postgres.stop)
            url = postgres.new_database()
            fill(open_database(url), options.runs, options.modules)
        comparison = compare(url, options.runs - 1, options.runs)
        add_executions(open_database(url), comparison)
        folder = running.enter_context(tempfile.TemporaryDirectory())
        stack = running.enter_context(Stack(folder, url, serve_arguments=["--engine", "bundled", "-j", 1]))
        baseline = statistics.median(seconds(stack, "/api/v1/workers") for _ in range(20))
        print(f"baseline, /api/v1/workers: {baseline * 1000:.1f} ms")
        print("first ms  median ms  x baseline")
        for address in addresses(stack, options.runs, comparison):
            first = seconds(stack, address)
            median = statistics.median(seconds(stack, address) for _ in range(options.repeats))
            print(f"{first * 1000:8.0f}  {median * 1000:9.0f}  {median / baseline:10.0f}  {address}")


if __name__ == "__main__":
    main()
