"""The handlers of a run's jobs."""

from collections.abc import Callable

from iselwatch_services.corpora.catalog import load_module
from iselwatch_services.corpora.outlines import load_outline, store_outline
from iselwatch_services.queue.types import EngineJob
from iselwatch_services.results.outcomes import Outcome
from iselwatch_services.results.records import UNLISTED, Failure, ShardOutput, Signature
from iselwatch_services.results.writer import ShardRows
from iselwatch_services.runs.jobs import OutlineJob, Probe, SelectJob
from iselwatch_services.targets import NO_TARGET
from iselwatch_services.triage.explain.patterns import store_pattern_list
from iselwatch_workers.jobs.context import JobContext
from iselwatch_workers.jobs.outline import outline_module
from iselwatch_workers.jobs.probe import probe
from iselwatch_workers.jobs.selection import select_shard
from iselwatch_workers.jobs.source import Source


def probe_target(context: JobContext, job: EngineJob) -> Probe:
    [driver] = context.drivers(job)
    # Kept now, so that a run's coverage can be told when its engine is long gone.
    if (patterns := driver.engine.adapter.patterns(driver)) is not None:
        digest = driver.engine.identity.digest
        context.on_commit.append(lambda conn: store_pattern_list(conn, digest, job.target, patterns))
    return probe(driver)


def outline(context: JobContext, job: OutlineJob) -> None:
    with context.db.read() as conn:
        content = load_module(conn, job.module)
    found = outline_module(content, context.sandboxes)
    context.on_commit.append(lambda conn: store_outline(conn, job.module, found))


def select(context: JobContext, job: SelectJob, then: Callable[[ShardOutput], None] | None = None) -> None:
    """`then` may add to the results before they are stored."""
    [driver] = context.drivers(job)
    with context.db.read() as conn:
        functions = load_outline(conn, job.module, job.first, job.count)
        content = load_module(conn, job.module) if job.whole else None
    if job.objection:
        message = "the engine cannot serve the target: " * (driver.asked != NO_TARGET) + job.objection
        signature = Signature(Outcome.PARSE_ERROR, driver.target.architecture, "", message)
        output = ShardOutput(dict.fromkeys(functions or [UNLISTED], Failure(signature, message)))
    else:
        source = context.source(job.module, driver) if content is None else Source(content, driver)
        names = {ordinal: function.name for ordinal, function in functions.items()}
        output = select_shard(driver, source, names, is_whole_module=job.whole, finish=job.finish)
    if then:
        then(output)
    context.on_commit.append(ShardRows(context.claim.id, output, functions).store)
