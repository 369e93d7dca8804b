"""The handlers that run code: of the check `execute`, and of `run --execute`."""

from dataclasses import replace

from iselwatch_services.checks.check import CheckJob
from iselwatch_services.checks.execute.findings import ExecutionOutcome, Executions, Side
from iselwatch_services.queue.jobs import stop_reuse
from iselwatch_services.results.records import Selected, ShardOutput
from iselwatch_services.results.totals import failure_of
from iselwatch_services.runs.jobs import SelectJob
from iselwatch_workers.checks.execute.examination import Finding, examine
from iselwatch_workers.jobs.context import CheckedSide, JobContext
from iselwatch_workers.jobs.runs import select
from iselwatch_workers.jobs.source import Source

_DECIDED = (ExecutionOutcome.AGREES, ExecutionOutcome.MISCOMPILE)


def execute(context: JobContext, job: CheckJob) -> Executions:
    *base, head = context.sides(job)
    matched = [ordinal for ordinal in job.ordinals if base and ordinal not in job.unmatched]
    if job.base:  # each side has its own IR, which may rightly do something else
        findings = _examined(head, job.ordinals)
        decided = [ordinal for ordinal in matched if findings[ordinal].execution.outcome in _DECIDED]
        findings |= {n: _with_base(findings[n], each) for n, each in _examined(base[0], decided).items()}
    else:
        findings = _examined(head, [ordinal for ordinal in job.ordinals if ordinal not in matched])
        findings |= _examined(head, matched, *base)
    found = Executions()
    for ordinal, finding in findings.items():
        found.findings[ordinal] = finding.execution
        if finding.failures:
            found.failures[ordinal] = finding.failures
        if finding.is_machines_fault:
            found.unmeasured[ordinal] = str(finding.execution.reason)
    return found


def _examined(side: CheckedSide, ordinals: list[int], base: CheckedSide | None = None) -> dict[int, Finding]:
    sources: dict[Side, Source] = {"base": base.source} if base else {}
    symbols = {side.symbols[ordinal]: ordinal for ordinal in ordinals}
    found = examine({**sources, "head": side.source}, list(symbols)) if symbols else {}
    return {symbols[symbol]: finding for symbol, finding in found.items()}


def _with_base(head: Finding, base: Finding) -> Finding:
    """Base was examined alone, and so as if it were head."""
    failure, witness = base.failures.get("head"), base.execution.witness
    if failure is None or witness is None:
        return head
    witness = witness.model_copy(update={"base": witness.head, "head": []})
    failures = {"base": replace(failure, message="\n".join(witness.lines)), **head.failures}
    decisive = head.execution if head.failures else base.execution.model_copy(update={"witness": witness})
    return Finding(decisive.model_copy(update={"wrong": list(failures)}), failures)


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
