"""iselwatch's speed on PostgreSQL's bitcode, each figure beside its baseline. Run it on an idle machine.

python benchmarks/speed.py                      # everything: some hours on two cores
python benchmarks/speed.py cold --every 10      # one part, on a tenth of the corpus
"""

import argparse
import json
import sqlite3
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from functools import partial
from itertools import product
from pathlib import Path

from baselines import TO_OBJECTS, bare_loop, extract_loop
from corpora import pocl_kernels, postgres_bitcode, renamed
from support import measured

from iselwatch_services.targets import PRESETS
from iselwatch_testing.commands import Iselwatch
from iselwatch_testing.engines import plain_functions
from iselwatch_testing.servers import Postgres, Redis, Stack
from iselwatch_testing.shards import CASES

HOUR = 3600


class Store:
    """An empty SQLite store, unless the settings name a server."""

    def __init__(self, folder, options, **settings):
        self.file = Path(tempfile.mkdtemp(dir=folder), "iselwatch.db")
        self.iselwatch = Iselwatch(**settings or {"db": f"sqlite:///{self.file}"})
        self.options, self._is_local = options, not settings

    def timed(self, *arguments):
        """The measurement, and what the command printed."""
        with measured(with_cpu=self._is_local) as measurement:
            started = self.iselwatch.start(*arguments, "-j", self.options.jobs, "--format=json")
            done = self.iselwatch.finish(started, (0, 1), seconds=HOUR)
        return measurement, json.loads(done.stdout)

    def run(self, corpus, targets, *flags, engine=None):
        """The measurement, and the count of each outcome over all targets."""
        arguments = ["--engine", engine or self.options.engine, *(f"--target={name}" for name in targets)]
        measurement, _ = self.timed("run", corpus, *arguments, *flags)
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
    """First runs against the loops over llc that they replace, then again, and with one module changed."""
    loop = partial(bare_loop, corpus, scratch, options.engine, options.targets, options.jobs)
    selecting = loop()
    short, _ = Store(scratch, options).run(corpus, options.targets, "--no-finish")
    yield f"with --no-finish: {short} against a loop to selection of {selecting}: {short.against(selecting)}"
    finishing, store = loop(TO_OBJECTS), Store(scratch, options)
    first, outcomes = store.run(corpus, options.targets)
    ratio = first.against(selecting, finishing)
    yield f"by default: {first} against that and a loop to objects of {finishing}: {ratio}"
    size = store.file.stat().st_size / sum(outcomes.values())
    yield f"{outcomes}; {first.total_mib:.0f} MiB; {size:,.0f} bytes stored a result, the corpus included"
    module, before = min(corpus.glob("postgres/**/*.bc")), store.shards()
    original = module.readlink()
    module.unlink()
    module.write_bytes(renamed(original.read_bytes(), 1))
    changed, _ = store.run(corpus, options.targets)
    module.unlink()
    module.symlink_to(original)
    yield f"one module changed: {changed}, {store.shards() - before} of {before:,} shards selected"


def extract(corpus, scratch, options):
    """Selection against llvm-extract and llc for each function."""
    ours, outcomes = Store(scratch, options).run(corpus, options.targets, "--no-finish")
    each = extract_loop(corpus, scratch, options.engine, options.targets, options.jobs)
    ratio = ours.wall / sum(outcomes.values()) / each
    yield f"{1000 * each:.1f} ms a result; ours takes {ratio:.3f} times that"


def again(corpus, scratch, options):
    """A comparison with execution, cold and then once more."""
    store, targets = Store(scratch, options), [f"--target={name}" for name in options.targets]
    command = ["compare", corpus, "--base", options.base, "--head", options.engine, *targets]
    (first, report), (second, same) = store.timed(*command), store.timed(*command)
    assert (same["counts"], same["execution"]) == (report["counts"], report["execution"])
    yield f"{second} against {first}: {second.against(first)}; {report['execution']}"


def hangs(_corpus, scratch, options):
    """A module with nine functions on which llc-22 hangs, against the same module without them."""
    hanging = (CASES / "llvm-22/riscv-saturate-to-i1.ll").read_text()
    texts = [plain_functions(f"f{index}_{n}" for n in range(10)) for index in range(9)]
    spent = {}
    for count in (0, 9):
        file = scratch / f"{count}.ll"
        file.write_text(
            "".join(
                text + hanging.replace("@saturate", f"@h{n}") * (n < count) for n, text in enumerate(texts)
            )
        )
        store, flags = Store(scratch, options), [file, "--target=riscv64::+v", f"--timeout={options.timeout}"]
        run, _ = store.timed("run", *flags, "--engine=llc-22")
        compare, report = store.timed("compare", *flags, "--base=llc-19", "--head=llc-22", "--no-execute")
        assert report["counts"]["new_failure"] == count
        spent[count] = run, compare
    for what, without, with_hangs in zip(("in a run", "as a new failure"), *spent.values(), strict=True):
        cpu, wall = (
            (getattr(with_hangs, n) - getattr(without, n)) / 9 / options.timeout for n in ("cpu", "wall")
        )
        yield f"a hang {what}: {cpu:.2f} timeouts of CPU, {wall:.2f} of wall time"


def builtin(corpus, scratch, options):
    """The built-in engine against llc, both through iselwatch."""
    for target, (stage, flags) in product(options.targets, {"selection": ["--no-finish"], "all": []}.items()):
        if stage in options.stages:
            theirs, _ = Store(scratch, options).run(corpus, [target], *flags)
            ours, outcomes = Store(scratch, options).run(corpus, [target], *flags, engine="builtin")
            yield f"{target}, {stage}: {ours} against {theirs}, {ours.against(theirs)}; {outcomes}"


def pocl(_corpus, scratch, options):
    """One module of 22,481 functions, many of which fail."""
    run, outcomes = Store(scratch, options).run(
        pocl_kernels(scratch), ["aarch64"], "--memory=2048", "--no-finish"
    )
    yield f"{run}, largest process {run.largest_mib:.0f} MiB; {sum(outcomes.values()):,} results: {outcomes}"


def tenfold(corpus, scratch, options):
    """Comparing one copy of the corpus, and ten. Each has symbols of its own, so that nothing is reused."""
    for copies in (1, 10):
        folder = scratch / f"{copies}-copies"
        for copy in range(1, copies + 1):
            for module in corpus.rglob("*.bc"):
                file = folder / str(copy) / module.relative_to(corpus)
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(renamed(module.read_bytes(), copy))
        store = Store(scratch, options)
        run, report = store.timed(
            "compare", folder, "--base", options.base, "--head", options.engine, "--target=aarch64"
        )
        results = sum(report["counts"].values())
        yield (
            f"{results:,} functions: {run}, {1000 * run.cpu / results:.2f} ms of CPU each; "
            f"{report['execution']}; "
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


PARTS = {part.__name__: part for part in (start, cold, extract, again, hangs, builtin, stack, pocl, tenfold)}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"some of: {', '.join(PARTS)}")
    parser.add_argument("--engine", default="llc-22")
    parser.add_argument("--targets", nargs="+", default=list(PRESETS), help="where a part takes several")
    parser.add_argument("--base", default="llc-19")
    parser.add_argument("--timeout", type=float, default=30, help="for hangs")
    parser.add_argument("--stages", nargs="+", default=["selection", "all"], help="for builtin")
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
