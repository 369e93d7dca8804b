"""How many results a second one PostgreSQL database takes in, when the engine costs nothing.

The engine here hands back MIR and code that llc really made of PostgreSQL's functions, with a serial number
so that none is stored already. Claiming, fencing, hashing, compressing and COPY are the product's own code.
"""

import argparse
import itertools
import multiprocessing
import os
import tempfile
import time
from dataclasses import replace
from hashlib import md5
from pathlib import Path

from corpora import postgres_bitcode

from iselwatch_services.corpora.catalog import store_corpus
from iselwatch_services.corpora.outlines import FunctionOutline, ModuleOutline
from iselwatch_services.fleet.context import Context, OwnWorker
from iselwatch_services.operations import Service
from iselwatch_services.results.records import ShardOutput
from iselwatch_services.scheduler import Scheduler
from iselwatch_services.settings import Settings
from iselwatch_services.store.upgrade import open_database
from iselwatch_services.submissions import RunRequest
from iselwatch_testing.servers import Postgres
from iselwatch_testing.shards import engine, select
from iselwatch_workers.jobs import runs as jobs
from iselwatch_workers.runtime.executor import Executor

LLC = "llc-22"


def answer_instantly(results, functions):
    serial, recorded = itertools.count(), itertools.cycle(results)

    def fresh(result):
        mark = f"{os.getpid()} {next(serial)}"
        listing = replace(result.listing, mir=f"{result.listing.mir} ; {mark}")
        return replace(
            result, listing=listing, finish=replace(result.finish, digest=md5(mark.encode()).digest())
        )

    outline = [FunctionOutline(f"f{index}", 1) for index in range(functions)]
    jobs.outline_module = lambda *_: ModuleOutline(outline, [(0, functions)])
    jobs.select_shard = lambda _driver, _source, names, **_: ShardOutput(
        {n: fresh(next(recorded)) for n in names}
    )


def drain(url):
    """Do every queued job, and return the CPU seconds that this process spent."""
    executor = Executor(open_database(url), Settings(), "benchmark")
    started = time.process_time()
    while executor.work_once({engine(LLC).identity.digest: engine(LLC)}):
        pass
    executor.close()
    return time.process_time() - started


def server_cpu(postgres):
    """Of the server and its children, living and dead."""
    pids = [postgres.server.process.pid, *postgres.server.children()]
    fields = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15] for pid in pids]
    return sum(int(ticks) for each in fields for ticks in each) / os.sysconf("SC_CLK_TCK")


def measure(postgres, results, functions, shards, processes):
    answer_instantly(results, functions)
    url = postgres.new_database()
    service = Service(
        Context(open_database(url), Settings(), OwnWorker("benchmark", {LLC: engine(LLC).identity}))
    )
    store_corpus(service.db, "corpus", [(f"{index}.ll", b"; %d" % index) for index in range(shards // 4)])
    targets = ["x86_64", "aarch64", "riscv64", "mips64el"]
    run = service.submit_run(RunRequest(corpus="corpus", engine=LLC, targets=targets))
    while service.get_run(run.id).state != "selecting":
        drain(url)
        Scheduler(service.context).plan()
    time.sleep(0.5)  # for the server's processes of the set-up to end
    with service.db.read() as conn:
        empty = conn.exec_driver_sql("SELECT pg_database_size(current_database())").scalar()
    before, started = server_cpu(postgres), time.monotonic()
    with multiprocessing.get_context("fork").Pool(processes) as pool:
        workers_cpu = sum(pool.map(drain, [url] * processes))
    wall = time.monotonic() - started
    time.sleep(0.5)
    database_cpu = server_cpu(postgres) - before
    Scheduler(service.context).plan()
    stored = sum(target.functions for target in service.get_run(run.id).targets)
    with service.db.read() as conn:
        size = conn.exec_driver_sql("SELECT pg_database_size(current_database())").scalar() - empty
    print(
        f"{functions:3} functions a shard: {stored / wall:6,.0f} results/s ({stored:,} in {wall:.1f} s); "
        f"CPU a result: database {1e6 * database_cpu / stored:.0f} us, "
        f"workers {1e6 * workers_cpu / stored:.0f} us; {stored / database_cpu:,.0f} results a second of the "
        f"database's CPU; {size / stored:,.0f} bytes stored each",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--processes", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        modules = sorted(postgres_bitcode(folder, 30).rglob("*.bc"))
        results = [
            result for module in modules for result in select(module.read_bytes(), LLC, finish=True).values()
        ]
    size = sum(len(result.listing.mir) + len(result.finish.text) for result in results) / len(results)
    print(f"{len(results)} real results, with {size:,.0f} bytes of MIR and code on average")
    postgres = Postgres(durable=True)
    try:
        for functions, shards in ((18, 600), (250, 120)):  # the corpus's average module, and a full shard
            measure(postgres, results, functions, shards, options.processes)
    finally:
        postgres.stop()


if __name__ == "__main__":
    main()
