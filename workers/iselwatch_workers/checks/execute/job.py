"""The handler of the check `execute`."""

from iselwatch_services.checks.check import CheckJob
from iselwatch_services.checks.execute.findings import Executions, Side
from iselwatch_workers.checks.execute.examination import examine
from iselwatch_workers.jobs.context import JobContext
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
