"""The handlers that run code: of the check `execute`, and of `run --execute`."""

from dataclasses import replace

from iselwatch_services.checks.check import CheckJob
from iselwatch_services.checks.execute.findings import Executions, Side
from iselwatch_services.queue.jobs import stop_reuse
from iselwatch_services.results.records import Selected, ShardOutput
from iselwatch_services.results.totals import failure_of
from iselwatch_services.runs.jobs import SelectJob
from iselwatch_workers.checks.execute.examination import examine
from iselwatch_workers.jobs.context import JobContext
from iselwatch_workers.jobs.runs import select
from iselwatch_workers.jobs.source import Source


def execute(context: JobContext, job: CheckJob) -> Executions:
    *base, head = (context.source(job.module, driver) for driver in context.drivers(job))
    names, found = context.names(job.module, job.ordinals), Executions()
    unmatched = [ordinal for ordinal in names if not base or ordinal in job.unmatched]
    groups: list[tuple[dict[Side, Source], list[int]]] = [({"head": head}, unmatched)]
    groups += [({"base": each, "head": head}, [n for n in names if n not in unmatched]) for each in base]
    for sources, ordinals in groups:
        symbols = {head.symbol(ordinal, names[ordinal]): ordinal for ordinal in ordinals}
        for symbol, finding in (examine(sources, list(symbols)) if symbols else {}).items():
            ordinal = symbols[symbol]
            found.findings[ordinal] = finding.execution
            if finding.failures:
                found.failures[ordinal] = finding.failures
            if finding.is_machines_fault:
                found.unmeasured[ordinal] = str(finding.execution.reason)
    return found


def select_and_execute(context: JobContext, job: SelectJob) -> None:
    """A shard whose finished functions are also set against the reference."""

    def add_executions(output: ShardOutput) -> None:
        finished = {
            ordinal: result
            for ordinal in job.execute
            if isinstance(result := output.results.get(ordinal), Selected)
            and result.finish
            and not failure_of(result)
        }
        if not finished:
            return
        found = execute(context, CheckJob(**job.model_dump(), ordinals=list(finished)))
        for ordinal, finding in found.findings.items():
            failure = found.failures.get(ordinal, {}).get("head")
            output.results[ordinal] = replace(
                finished[ordinal], execution=finding.model_dump(mode="json"), miscompile=failure
            )
        if found.unmeasured:  # the cause may be mended without the engine changing
            output.warnings += {f"not executed: {reason}" for reason in found.unmeasured.values()}
            context.on_commit.append(lambda conn: stop_reuse(conn, context.claim.id))

    select(context, job, add_executions)
