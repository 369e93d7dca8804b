"""Reducing a miscompile: each candidate must again be wrong on an input whose behaviour is defined."""

import time
from dataclasses import dataclass, replace

from iselwatch_services.checks.execute.findings import Side
from iselwatch_services.results.records import Failure
from iselwatch_services.triage.requests import TriageJob
from iselwatch_workers.checks.execute.examination import Finding, examine
from iselwatch_workers.engines.driver import Driver
from iselwatch_workers.ir.naming import restore_names
from iselwatch_workers.jobs import triage
from iselwatch_workers.jobs.context import JobContext
from iselwatch_workers.jobs.reduce.goals import Evidence, Start
from iselwatch_workers.jobs.source import Source


def reduce(context: JobContext, job: TriageJob) -> None:
    """The handler of every reduction."""
    triage.reduce(context, job, [find_wrong_code])


def find_wrong_code(module: str, symbol: str, head: Driver, base: Driver | None) -> Start | None:
    """A fault that few inputs show makes for a faster search."""
    for is_brief in (False,) if base else (True, False):
        started = time.monotonic()
        finding = _examined(module, symbol, head, base, is_brief)
        if first := finding.failures.get("head"):
            goal = _SameWrongCode(symbol, head, base, first, is_brief)
            return Start(goal, module, goal.evidence(finding), time.monotonic() - started)
    return None


@dataclass(frozen=True)
class _SameWrongCode:
    symbol: str
    head: Driver
    base: Driver | None
    first: Failure
    is_brief: bool
    is_hang: bool = False

    def check(self, module: str, seconds: float) -> Evidence | None:
        head = replace(self.head, limits=replace(self.head.limits, timeout=seconds))
        finding = _examined(module, self.symbol, head, self.base, self.is_brief)
        failure = finding.failures.get("head")
        is_same = failure and failure.signature.outcome == self.first.signature.outcome
        return self.evidence(finding) if is_same else None

    def evidence(self, finding: Finding) -> Evidence:
        """It stays under the signature that it came with, although that operation may prove innocent."""
        failure = finding.failures["head"]
        return {
            "outcome": failure.signature.outcome,
            "stage": failure.signature.stage,
            "signature": self.first.signature.key,
            "summary": failure.signature.summary,
            "message": restore_names(failure.message),
            "script": (failure.case or b"").decode(errors="replace"),
        }


def _examined(module: str, symbol: str, head: Driver, base: Driver | None, is_brief: bool) -> Finding:
    drivers: dict[Side, Driver] = {"base": base, "head": head} if base else {"head": head}
    sources = {side: Source(module.encode("latin-1"), driver) for side, driver in drivers.items()}
    return examine(sources, [symbol], is_brief=is_brief)[symbol]
