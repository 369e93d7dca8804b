"""What iselwatch costs over a bare llc loop, and what the full stack costs over a local run."""

import argparse
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from support import measured, postgres_bitcode

from iselwatch_services.targets import parse_target
from iselwatch_testing.commands import Iselwatch
from iselwatch_testing.servers import Postgres, Redis, Stack
from iselwatch_workers.ir.retarget import retarget_bitcode


def bare_loop(corpus, scratch, options):
    """One llc per module, engine and target. It gets retargeted bitcode for free, or riscv64 would abort."""
    commands = []
    for index, module in enumerate(sorted(corpus.rglob("*.bc"))):
        for target in map(parse_target, options.targets):
            file = scratch / f"{index}-{target.architecture}.bc"
            file.write_bytes(retarget_bitcode(module.read_bytes(), target))
            flags = ["-O2", *target.flags, "-stop-after=finalize-isel", file, "-o", "-"]
            commands += [[engine, *flags] for engine in options.engines]

    def call(command):
        return subprocess.call(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    with measured() as measurement, ThreadPoolExecutor(options.jobs) as threads:
        list(threads.map(call, commands))
    return measurement


def select(iselwatch, corpus, options):
    """`run` for one engine, `compare` for two. Returns the time, and each run's outcomes per target."""
    first, *second = options.engines
    command = ["compare", "--base", first, "--head", *second] if second else ["run", "--engine", first]
    targets = [f"--target={target}" for target in options.targets]
    with measured() as measurement:
        iselwatch(*command, corpus, *targets, "-j", options.jobs, status=(0, 1))
    runs = iselwatch.json("runs", "--limit", len(options.engines))
    return measurement, [target["outcomes"] for run in runs for target in run["targets"]]


def through_stack(corpus, scratch, options):
    with ExitStack() as running:
        postgres = Postgres(durable=True)
        running.callback(postgres.stop)
        broker = Redis(scratch)
        running.callback(broker.stop)
        stack = running.enter_context(Stack(scratch, postgres.new_database(), broker.url))
        stack.start_workers(*(f"--engine={engine}" for engine in options.engines), "-j1", count=options.jobs)
        return select(Iselwatch(**stack.client_settings), corpus, options)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engines", nargs="+", default=["llc-19", "llc-22"], help="one or two")
    parser.add_argument("--targets", nargs="+", default=["aarch64", "riscv64"])
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every nth module")
    parser.add_argument("--against", nargs="+", choices=["bare", "stack"], default=["bare", "stack"])
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the local database here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        corpus = postgres_bitcode(scratch / "bitcode", options.every)
        store = (options.keep or scratch).absolute() / "iselwatch.db"
        assert not store.exists(), f"{store} exists, so the run would not be cold"
        iselwatch = Iselwatch(db=f"sqlite:///{store}")
        cold, outcomes = select(iselwatch, corpus, options)
        size = store.stat().st_size / sum(sum(counts.values()) for counts in outcomes)
        print(f"local     {cold}, peak {cold.peak_mib:.0f} MiB, {size:.0f} bytes a result; {outcomes}")
        again, _ = select(iselwatch, corpus, options)
        print(f"again     {again}, {again.wall / cold.wall:.1%} of local", flush=True)
        if "bare" in options.against:
            bare = bare_loop(corpus, scratch, options)
            print(f"bare llc  {bare}; local takes {cold.wall / bare.wall:.2f} times that", flush=True)
        if "stack" in options.against:
            stacked, same = through_stack(corpus, scratch, options)
            assert same == outcomes, same
            print(f"stack     {stacked}, {stacked.wall / cold.wall:.2f} times local")


if __name__ == "__main__":
    main()
