"""iselwatch's speed on PostgreSQL's bitcode, each figure beside its baseline. Run it on an idle machine.

python benchmarks/speed.py                      # everything: about 45 minutes on two cores
python benchmarks/speed.py cold --every 10      # one part, on a tenth of the corpus
"""

import argparse
import sqlite3
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from baselines import bare_loop, extract_loop
from corpora import pocl_kernels, postgres_bitcode, renamed
from support import measured

from iselwatch_services.targets import PRESETS
from iselwatch_testing.commands import Iselwatch
from iselwatch_testing.servers import Postgres, Redis, Stack

HOUR = 3600


class Store:
    """An empty SQLite store, unless the settings name a server."""

    def __init__(self, folder, options, **settings):
        self.file = Path(tempfile.mkdtemp(dir=folder), "iselwatch.db")
        self.iselwatch = Iselwatch(**settings or {"db": f"sqlite:///{self.file}"})
        self.options = options

    def run(self, corpus, targets, *flags, engine=None):
        """The measurement, and the count of each outcome over all targets."""
        arguments = ["--engine", engine or self.options.engine, *(f"--target={name}" for name in targets)]
        arguments += ["--no-finish"] * (not self.options.finish)
        with measured() as measurement:
            started = self.iselwatch.start("run", corpus, *arguments, "-j", self.options.jobs, *flags)
            self.iselwatch.finish(started, seconds=HOUR)
        (run,) = self.iselwatch.json("runs", "--limit", 1)
        outcomes = {}
        for target in run["targets"]:
            for outcome, count in target["outcomes"].items():
                outcomes[outcome] = outcomes.get(outcome, 0) + count
        return measurement, outcomes

    def shards(self):
        with closing(sqlite3.connect(self.file)) as connection:
            return connection.execute("SELECT count(*) FROM shards").fetchone()[0]


def cold(corpus, scratch, options):
    """A first run against two loops over llc, then the same again, and with one module changed."""
    store = Store(scratch, options)
    loop = partial(bare_loop, corpus, scratch, options.engine, options.targets, options.jobs)
    earlier = loop()  # on both sides of our run, because a shared machine's speed drifts
    first, outcomes = store.run(corpus, options.targets)
    results = sum(outcomes.values())
    yield f"{first}, {first.total_mib:.0f} MiB; {outcomes}"
    yield f"{store.file.stat().st_size / results:,.0f} bytes stored a result, the corpus included"
    later = loop()
    ratio = first.wall / statistics.mean([earlier.wall, later.wall])
    yield f"bare llc loop: {earlier} before, {later} after; ours takes {ratio:.2f} times their mean"
    each = extract_loop(corpus, scratch, options.engine, options.targets, options.jobs)
    ratio = first.wall / results / each
    yield f"llvm-extract and llc: {1000 * each:.1f} ms a result; ours takes {ratio:.3f} times that"

    again, _ = store.run(corpus, options.targets)
    yield f"again: {again}, {again.wall / first.wall:.1%} of the first run"
    module, before = min(corpus.glob("postgres/**/*.bc")), store.shards()
    original = module.readlink()
    module.unlink()
    module.write_bytes(renamed(original.read_bytes(), 1))
    changed, _ = store.run(corpus, options.targets)
    module.unlink()
    module.symlink_to(original)
    yield f"one module changed: {changed}, {store.shards() - before} of {before:,} shards selected"


def builtin(corpus, scratch, options):
    """The built-in engine against llc, both through iselwatch."""
    for target in options.targets:
        theirs, _ = Store(scratch, options).run(corpus, [target])
        ours, outcomes = Store(scratch, options).run(corpus, [target], engine="builtin")
        yield f"{target}: {ours} against {theirs}, {ours.wall / theirs.wall:.2f} times; {outcomes}"


def pocl(_corpus, scratch, options):
    """One module of 22,481 functions, many of which fail."""
    run, outcomes = Store(scratch, options).run(pocl_kernels(scratch), ["aarch64"], "--memory=2048")
    yield f"{run}, largest process {run.largest_mib:.0f} MiB; {sum(outcomes.values()):,} results: {outcomes}"


def tenfold(corpus, scratch, options):
    """One copy of the corpus and then ten. Each has symbols of its own, so that nothing is reused."""
    for copies in (1, 10):
        folder = scratch / f"{copies}-copies"
        for copy in range(1, copies + 1):
            for module in corpus.rglob("*.bc"):
                file = folder / str(copy) / module.relative_to(corpus)
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(renamed(module.read_bytes(), copy))
        store = Store(scratch, options)
        run, outcomes = store.run(folder, ["aarch64"])
        results = sum(outcomes.values())
        yield (
            f"{results:,} functions: {run}, {1000 * run.wall / results:.2f} ms each; "
            f"{run.total_mib:.0f} MiB; {store.file.stat().st_size / results:,.0f} bytes stored each"
        )


def stack(corpus, scratch, options):
    """The API, PostgreSQL, Redis and Celery workers against a local run."""
    local, outcomes = Store(scratch, options).run(corpus, ["aarch64"])
    with ExitStack() as running:
        postgres = Postgres(durable=True)
        running.callback(postgres.stop)
        broker = Redis(scratch)
        running.callback(broker.stop)
        servers = running.enter_context(Stack(scratch, postgres.new_database(), broker.url))
        servers.start_workers(f"--engine={options.engine}", "-j1", count=options.jobs)
        served, same = Store(scratch, options, **servers.client_settings).run(corpus, ["aarch64"])
    assert same == outcomes, same
    yield f"{served} against {local} locally, {served.wall / local.wall:.2f} times"


def start(_corpus, _scratch, _options):
    """`iselwatch --help` against a Python that does nothing."""

    def median_seconds(*command):
        times = []
        for _ in range(21):
            with measured() as measurement:
                subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
            times.append(measurement.wall)
        return statistics.median(times)

    ours = median_seconds(Path(sys.executable).with_name("iselwatch"), "--help")
    yield f"{ours:.3f} s against {median_seconds(sys.executable, '-c', ''):.3f} s"


PARTS = {part.__name__: part for part in (start, cold, builtin, stack, pocl, tenfold)}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"some of: {', '.join(PARTS)}")
    parser.add_argument("--engine", default="llc-22")
    parser.add_argument("--targets", nargs="+", default=list(PRESETS), help="for cold and builtin")
    parser.add_argument("--finish", action="store_true", help="go on to object code")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every nth module")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    for name in options.parts or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            corpus = postgres_bitcode(Path(folder, "bitcode"), options.every)
            for line in PARTS[name](corpus, Path(folder), options):
                print(f"{name}: {line}", flush=True)


if __name__ == "__main__":
    main()
