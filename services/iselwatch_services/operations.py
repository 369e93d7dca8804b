"""Everything that can be asked of the service, and asking it of a store."""

from typing import Any

from sqlalchemy import Connection

from iselwatch_services import retention, submissions
from iselwatch_services.access import tokens
from iselwatch_services.access.tokens import Scope
from iselwatch_services.comparisons import acceptance, planner
from iselwatch_services.comparisons import catalog as comparisons
from iselwatch_services.corpora import catalog as corpora
from iselwatch_services.corpora.uploads import Digests, Manifest
from iselwatch_services.errors import TooLargeError
from iselwatch_services.fleet import engines, queues, workers
from iselwatch_services.fleet.context import Context
from iselwatch_services.operation import Backend, Operation, R, by_id, get, planning
from iselwatch_services.reports import summary
from iselwatch_services.results import cases
from iselwatch_services.runs import catalog as runs
from iselwatch_services.runs import planner as run_planner
from iselwatch_services.runs import progress, results
from iselwatch_services.signatures import catalog as signatures
from iselwatch_services.signatures import edits
from iselwatch_services.targets import Preset, list_presets
from iselwatch_services.triage.bisect import bisections
from iselwatch_services.triage.explain import explanations, patterns
from iselwatch_services.triage.models import BugReport
from iselwatch_services.triage.reduce import reductions
from iselwatch_services.triage.reduce.bug_report import bug_report

SUBMIT, ADMIN = Scope.SUBMIT, Scope.ADMIN
_RUN, _COMPARISON = "/runs/{run_id}", "/comparisons/{comparison_id}"
_REDUCTION, _BISECTION = "/reductions/{reduction_id}", "/bisections/{bisection_id}"
_EXPLANATION, _SIGNATURE = "/explanations/{explanation_id}", "/signatures/{signature}"


def _missing_modules(context: Context, request: Digests) -> Digests:
    """Which of these modules the server lacks."""
    _check_count(context, len(request.digests))
    with context.db.read() as conn:
        return Digests(digests=corpora.missing_modules(conn, request.digests))


def _create_corpus(context: Context, request: Manifest) -> corpora.Corpus:
    """Name a set of uploaded modules. Another set or policy under the same name becomes its next version."""
    _check_count(context, len(request.modules))
    return corpora.create_corpus(context.db, request)


def _check_count(context: Context, count: int) -> None:
    if count > context.settings.max_files:
        raise TooLargeError(f"a corpus may have at most {context.settings.max_files:,} modules")


def _presets(_conn: Connection) -> list[Preset]:
    return list_presets()


def _bug_report(conn: Connection, reduction_id: int) -> BugReport:
    return bug_report(reductions.get_reduction(conn, reduction_id))


class Operations(Backend):
    find_missing_modules = Operation("POST", "/modules/missing", SUBMIT, _missing_modules)
    create_corpus = Operation("POST", "/corpora", SUBMIT, _create_corpus, 201)
    list_corpora = get("/corpora", corpora.list_corpora)

    submit_run = Operation("POST", "/runs", SUBMIT, submissions.submit_run, 202)
    list_runs = get("/runs", runs.page_runs)
    get_run = get(_RUN, runs.get_run)
    run_progress = get(f"{_RUN}/progress", by_id(runs.get_run, progress.run_progress))
    run_summary = get(f"{_RUN}/summary", by_id(runs.get_run, summary.summarize_run))
    list_results = get(f"{_RUN}/results", by_id(runs.get_run, results.page_results))
    list_failures = get(f"{_RUN}/failures", by_id(runs.get_run, signatures.page_failures))
    target_statistics = get(f"{_RUN}/targets", by_id(runs.get_run, summary.summarize_targets))
    pattern_coverage = get(f"{_RUN}/patterns", by_id(runs.get_run, patterns.coverage))
    cancel_run = Operation("POST", f"{_RUN}/cancel", SUBMIT, planning(run_planner.cancel_run))
    retry_run = Operation("POST", f"{_RUN}/retry", SUBMIT, planning(planner.retry_run))
    delete_run = Operation("DELETE", _RUN, ADMIN, planning(retention.delete_run), 204, is_repeatable=False)
    get_case = get("/cases/{digest}", cases.load_case)

    submit_comparison = Operation("POST", "/comparisons", SUBMIT, submissions.submit_comparison, 202)
    list_comparisons = get("/comparisons", comparisons.page_comparisons)
    get_comparison = get(_COMPARISON, comparisons.get_comparison)
    comparison_progress = get(
        f"{_COMPARISON}/progress", by_id(comparisons.get_comparison, comparisons.comparison_progress)
    )
    get_report = get(f"{_COMPARISON}/report", comparisons.get_report)
    list_changes = get(f"{_COMPARISON}/changes", comparisons.page_changes)
    pattern_changes = get(
        f"{_COMPARISON}/patterns", by_id(comparisons.get_finished, patterns.pattern_changes)
    )
    cancel_comparison = Operation(
        "POST", f"{_COMPARISON}/cancel", SUBMIT, planning(planner.cancel_comparison)
    )
    retry_comparison = Operation("POST", f"{_COMPARISON}/retry", SUBMIT, planning(planner.retry_comparison))
    accept_comparison = Operation("POST", f"{_COMPARISON}/acceptance", SUBMIT, acceptance.accept)
    withdraw_acceptance = Operation("DELETE", f"{_COMPARISON}/acceptance", SUBMIT, acceptance.withdraw)

    submit_reduction = Operation("POST", "/reductions", SUBMIT, reductions.submit_reduction, 202)
    list_reductions = get("/reductions", reductions.page_reductions)
    get_reduction = get(_REDUCTION, reductions.get_reduction)
    get_bug_report = get(f"{_REDUCTION}/report", _bug_report)
    cancel_reduction = Operation(
        "POST", f"{_REDUCTION}/cancel", SUBMIT, planning(reductions.cancel_reduction)
    )

    list_signatures = get("/signatures", edits.list_owned)
    get_signature = get(_SIGNATURE, edits.get_signature)
    change_signature = Operation("PATCH", _SIGNATURE, SUBMIT, edits.change_signature)
    list_causes = get(f"{_SIGNATURE}/causes", reductions.signature_causes)

    submit_bisection = Operation("POST", "/bisections", SUBMIT, bisections.submit_bisection, 202)
    list_bisections = get("/bisections", bisections.page_bisections)
    get_bisection = get(_BISECTION, bisections.get_bisection)
    cancel_bisection = Operation(
        "POST", f"{_BISECTION}/cancel", SUBMIT, planning(bisections.cancel_bisection)
    )

    submit_explanation = Operation("POST", "/explanations", SUBMIT, explanations.submit_explanation, 202)
    list_explanations = get("/explanations", explanations.page_explanations)
    get_explanation = get(_EXPLANATION, explanations.get_explanation)
    get_trace = get(f"{_EXPLANATION}/trace", explanations.get_trace)
    cancel_explanation = Operation(
        "POST", f"{_EXPLANATION}/cancel", SUBMIT, planning(explanations.cancel_explanation)
    )

    list_engines = get("/engines", engines.list_engines)
    list_targets = get("/targets", _presets)
    list_workers = get("/workers", workers.list_workers)
    list_queues = get("/queues", queues.list_queues)
    prune = Operation("POST", "/prune", ADMIN, retention.prune)
    create_token = Operation(
        "POST", "/tokens", ADMIN, planning(tokens.create_token), 201, is_repeatable=False
    )
    list_tokens = get("/tokens", tokens.list_tokens, ADMIN)
    revoke_token = Operation("DELETE", "/tokens/{token_id}", ADMIN, planning(tokens.revoke_token), 204)


OPERATIONS: list[Operation[..., Any]] = [
    each for each in vars(Operations).values() if isinstance(each, Operation)
]


class Service(Operations):
    def __init__(self, context: Context) -> None:
        self.context, self.db, self.settings = context, context.db, context.settings

    def perform(self, operation: Operation[..., R], *arguments: Any) -> R:
        return operation.handler(self.context, *arguments)
