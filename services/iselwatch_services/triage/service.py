"""Everything that can be asked about reductions, bisections, explanations and patterns."""

from collections.abc import Sequence

from sqlalchemy import Connection

from iselwatch_services.comparisons.catalog import get_finished
from iselwatch_services.errors import ConflictError
from iselwatch_services.fleet.engines import EngineIdentity, resolve_engine
from iselwatch_services.fleet.workers import can_run, digests_by_worker
from iselwatch_services.paging import Page
from iselwatch_services.runs.catalog import get_run
from iselwatch_services.store import triage_schema
from iselwatch_services.store.database import Database, Lock
from iselwatch_services.submissions import OwnEngines
from iselwatch_services.triage import requests
from iselwatch_services.triage.bisect import bisections
from iselwatch_services.triage.explain import explanations, patterns
from iselwatch_services.triage.explain.patterns import Coverage, PatternChanges
from iselwatch_services.triage.explain.traces import Trace
from iselwatch_services.triage.models import (
    Bisection,
    BisectRequest,
    BugReport,
    Cause,
    ExplainRequest,
    Explanation,
    ReduceRequest,
    Reduction,
    ReductionQuery,
    SubjectQuery,
    TriageRequest,
)
from iselwatch_services.triage.reduce import reductions
from iselwatch_services.triage.reduce.bug_report import bug_report


class Triage:
    def __init__(self, db: Database, own_engines: OwnEngines | None = None) -> None:
        self._db = db
        self._own_engines = own_engines

    def submit_reduction(self, request: ReduceRequest) -> Reduction:
        names = [name for name in (request.base, request.engine) if name is not None]
        with self._db.write(Lock.PLANNING) as conn:
            engines = [self._engine(conn, name) for name in names]
            reduction = reductions.get_reduction(conn, reductions.start_reduction(conn, request, engines))
            self._require_worker(conn, reduction, engines)
            return reduction

    def get_reduction(self, reduction_id: int) -> Reduction:
        with self._db.read() as conn:
            return reductions.get_reduction(conn, reduction_id)

    def list_reductions(self, query: ReductionQuery) -> Page[Reduction]:
        with self._db.read() as conn:
            return reductions.page_reductions(conn, query)

    def cancel_reduction(self, reduction_id: int) -> Reduction:
        with self._db.write(Lock.PLANNING) as conn:
            requests.cancel(conn, triage_schema.reductions, reduction_id)
            return reductions.get_reduction(conn, reduction_id)

    def get_bug_report(self, reduction_id: int) -> BugReport:
        return bug_report(self.get_reduction(reduction_id))

    def list_causes(self, signature: str) -> list[Cause]:
        with self._db.read() as conn:
            return reductions.signature_causes(conn, signature)

    def submit_bisection(self, request: BisectRequest) -> Bisection:
        with self._db.write(Lock.PLANNING) as conn:
            engines = [self._engine(conn, name) for name in request.engines]
            offered = digests_by_worker(conn)
            runnable = [bool(self._own_engines) or can_run(offered, e.digest) for e in engines]
            return bisections.get_bisection(
                conn, bisections.start_bisection(conn, request, engines, runnable)
            )

    def get_bisection(self, bisection_id: int) -> Bisection:
        with self._db.read() as conn:
            return bisections.get_bisection(conn, bisection_id)

    def list_bisections(self, query: SubjectQuery) -> Page[Bisection]:
        with self._db.read() as conn:
            return bisections.page_bisections(conn, query)

    def cancel_bisection(self, bisection_id: int) -> Bisection:
        with self._db.write(Lock.PLANNING) as conn:
            bisections.cancel_bisection(conn, bisection_id)
            return bisections.get_bisection(conn, bisection_id)

    def submit_explanation(self, request: ExplainRequest) -> Explanation:
        with self._db.write(Lock.PLANNING) as conn:
            engine = self._engine(conn, request.engine)
            explanation = explanations.get_explanation(
                conn, explanations.start_explanation(conn, request, engine)
            )
            self._require_worker(conn, explanation, [engine])
            return explanation

    def get_explanation(self, explanation_id: int) -> Explanation:
        with self._db.read() as conn:
            return explanations.get_explanation(conn, explanation_id)

    def list_explanations(self, query: SubjectQuery) -> Page[Explanation]:
        with self._db.read() as conn:
            return explanations.page_explanations(conn, query)

    def cancel_explanation(self, explanation_id: int) -> Explanation:
        with self._db.write(Lock.PLANNING) as conn:
            requests.cancel(conn, triage_schema.explanations, explanation_id)
            return explanations.get_explanation(conn, explanation_id)

    def get_trace(self, explanation_id: int) -> Trace:
        with self._db.read() as conn:
            return explanations.get_trace(conn, explanation_id)

    def pattern_coverage(self, run_id: int) -> list[Coverage]:
        with self._db.read() as conn:
            return patterns.coverage(conn, get_run(conn, run_id))

    def pattern_changes(self, comparison_id: int) -> list[PatternChanges]:
        with self._db.read() as conn:
            return patterns.pattern_changes(conn, get_finished(conn, comparison_id))

    def _engine(self, conn: Connection, name: str) -> EngineIdentity:
        return self._own_engines(name) if self._own_engines else resolve_engine(conn, name)

    def _require_worker(
        self, conn: Connection, inquiry: TriageRequest, engines: Sequence[EngineIdentity]
    ) -> None:
        is_offered = can_run(digests_by_worker(conn), *(engine.digest for engine in engines))
        if inquiry.is_open and not self._own_engines and not is_offered:
            names = " together with ".join(repr(engine.name) for engine in reversed(engines))
            raise ConflictError(f"no worker offers engine {names}")
