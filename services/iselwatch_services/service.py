"""Everything that can be asked of the store. The API's routes and the local commands both call this."""

from datetime import timedelta

from iselwatch_services import retention, submissions
from iselwatch_services.access import tokens
from iselwatch_services.access.tokens import NewToken, Token, TokenRequest
from iselwatch_services.comparisons import catalog as comparisons
from iselwatch_services.comparisons import planner as comparison_planner
from iselwatch_services.comparisons.models import Comparison, Pair, Report
from iselwatch_services.comparisons.pairs import PairQuery, Pairs
from iselwatch_services.corpora.catalog import Corpus, list_corpora
from iselwatch_services.fleet.engines import EngineInfo, list_engines
from iselwatch_services.fleet.queues import Queue, list_queues
from iselwatch_services.fleet.workers import WorkerInfo, list_workers
from iselwatch_services.paging import Page, Paging
from iselwatch_services.retention import Pruned, PruneRequest
from iselwatch_services.runs.catalog import RunQuery, get_run, page_runs
from iselwatch_services.runs.models import Progress, Run
from iselwatch_services.runs.planner import cancel_run
from iselwatch_services.runs.progress import run_progress
from iselwatch_services.runs.reproducers import load_case
from iselwatch_services.runs.results import Result, ResultQuery, page_results
from iselwatch_services.runs.summary import (
    FailureGroup,
    FailureQuery,
    RunSummary,
    page_failures,
    summarize_run,
)
from iselwatch_services.store.database import Database, Lock
from iselwatch_services.submissions import ComparisonRequest, OwnEngines, RunRequest


class Service:
    def __init__(self, db: Database, own_engines: OwnEngines | None = None) -> None:
        self.db = db
        self.own_engines = own_engines

    def submit_run(self, request: RunRequest, idempotency_key: str | None = None) -> Run:
        return self.get_run(submissions.submit_run(self.db, request, idempotency_key, self.own_engines))

    def get_run(self, run_id: int) -> Run:
        with self.db.read() as conn:
            return get_run(conn, run_id)

    def list_runs(self, query: RunQuery) -> Page[Run]:
        with self.db.read() as conn:
            return page_runs(conn, query)

    def run_progress(self, run_id: int) -> Progress:
        with self.db.read() as conn:
            return run_progress(conn, get_run(conn, run_id))

    def run_summary(self, run_id: int) -> RunSummary:
        with self.db.read() as conn:
            return summarize_run(conn, get_run(conn, run_id))

    def list_results(self, run_id: int, query: ResultQuery) -> Page[Result]:
        with self.db.read() as conn:
            return page_results(conn, get_run(conn, run_id), query)

    def list_failures(self, run_id: int, query: FailureQuery) -> Page[FailureGroup]:
        with self.db.read() as conn:
            return page_failures(conn, get_run(conn, run_id), query)

    def cancel_run(self, run_id: int) -> Run:
        with self.db.write(Lock.PLANNING) as conn:
            cancel_run(conn, run_id)
            return get_run(conn, run_id)

    def retry_run(self, run_id: int) -> Run:
        with self.db.write(Lock.PLANNING) as conn:
            comparison_planner.retry_with_comparisons(conn, run_id)
            return get_run(conn, run_id)

    def delete_run(self, run_id: int) -> None:
        retention.delete_run(self.db, run_id)

    def submit_comparison(self, request: ComparisonRequest, idempotency_key: str | None = None) -> Comparison:
        return self.get_comparison(
            submissions.submit_comparison(self.db, request, idempotency_key, self.own_engines)
        )

    def get_comparison(self, comparison_id: int) -> Comparison:
        with self.db.read() as conn:
            return comparisons.get_comparison(conn, comparison_id)

    def list_comparisons(self, query: Paging) -> Page[Comparison]:
        with self.db.read() as conn:
            return comparisons.page_comparisons(conn, query)

    def comparison_progress(self, comparison_id: int) -> Progress:
        with self.db.read() as conn:
            return comparisons.comparison_progress(conn, comparisons.get_comparison(conn, comparison_id))

    def get_report(self, comparison_id: int) -> Report:
        with self.db.read() as conn:
            return comparisons.get_report(conn, comparison_id)

    def list_changes(self, comparison_id: int, query: PairQuery) -> Page[Pair]:
        with self.db.read() as conn:
            comparison = comparisons.get_finished(conn, comparison_id)
            return Pairs(comparison.base, comparison.head).page(conn, query)

    def cancel_comparison(self, comparison_id: int) -> Comparison:
        with self.db.write(Lock.PLANNING) as conn:
            comparison_planner.cancel_comparison(conn, comparison_id)
            return comparisons.get_comparison(conn, comparison_id)

    def retry_comparison(self, comparison_id: int) -> Comparison:
        with self.db.write(Lock.PLANNING) as conn:
            comparison_planner.retry_comparison(conn, comparison_id)
            return comparisons.get_comparison(conn, comparison_id)

    def get_case(self, digest: str) -> bytes:
        with self.db.read() as conn:
            return load_case(conn, digest)

    def list_corpora(self) -> list[Corpus]:
        with self.db.read() as conn:
            return list_corpora(conn)

    def list_engines(self) -> list[EngineInfo]:
        with self.db.read() as conn:
            return list_engines(conn)

    def list_workers(self) -> list[WorkerInfo]:
        with self.db.read() as conn:
            return list_workers(conn)

    def list_queues(self) -> list[Queue]:
        with self.db.read() as conn:
            return list_queues(conn)

    def prune(self, request: PruneRequest) -> Pruned:
        return retention.prune(self.db, timedelta(days=request.older_than_days))

    def create_token(self, request: TokenRequest) -> NewToken:
        return tokens.create_token(self.db, request)

    def list_tokens(self) -> list[Token]:
        with self.db.read() as conn:
            return tokens.list_tokens(conn)

    def revoke_token(self, token_id: int) -> None:
        tokens.revoke_token(self.db, token_id)
