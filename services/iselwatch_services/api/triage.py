"""Routes for reductions, bisections, explanations and patterns."""

from typing import Annotated

from fastapi import APIRouter, Depends, Path, Query

from iselwatch_services.access.tokens import Scope
from iselwatch_services.api.guard import GuardedRoute, TheService, needs
from iselwatch_services.paging import Id, Page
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
)
from iselwatch_services.triage.service import Triage

router = APIRouter(route_class=GuardedRoute, tags=["triage"])


async def _triage(service: TheService) -> Triage:
    return Triage(service.db)


TheTriage = Annotated[Triage, Depends(_triage)]


@router.post("/reductions", status_code=202, openapi_extra=needs(Scope.SUBMIT))
def submit_reduction(request: ReduceRequest, triage: TheTriage) -> Reduction:
    """The same request again gives the same reduction, unless that was cut short."""
    return triage.submit_reduction(request)


@router.get("/reductions")
def list_reductions(query: Annotated[ReductionQuery, Query()], triage: TheTriage) -> Page[Reduction]:
    return triage.list_reductions(query)


@router.get("/reductions/{reduction_id}")
def get_reduction(reduction_id: Id, triage: TheTriage) -> Reduction:
    return triage.get_reduction(reduction_id)


@router.post("/reductions/{reduction_id}/cancel", openapi_extra=needs(Scope.SUBMIT))
def cancel_reduction(reduction_id: Id, triage: TheTriage) -> Reduction:
    """The best case so far stays."""
    return triage.cancel_reduction(reduction_id)


@router.get("/reductions/{reduction_id}/report")
def get_bug_report(reduction_id: Id, triage: TheTriage) -> BugReport:
    return triage.get_bug_report(reduction_id)


@router.get("/signatures/{signature}/causes")
def list_causes(
    signature: Annotated[str, Path(pattern=r"^[0-9a-f]{1,64}$")], triage: TheTriage
) -> list[Cause]:
    """The signature's reduced cases, grouped by the operations that are left in them."""
    return triage.list_causes(signature)


@router.post("/bisections", status_code=202, openapi_extra=needs(Scope.SUBMIT))
def submit_bisection(request: BisectRequest, triage: TheTriage) -> Bisection:
    return triage.submit_bisection(request)


@router.get("/bisections")
def list_bisections(query: Annotated[SubjectQuery, Query()], triage: TheTriage) -> Page[Bisection]:
    return triage.list_bisections(query)


@router.get("/bisections/{bisection_id}")
def get_bisection(bisection_id: Id, triage: TheTriage) -> Bisection:
    return triage.get_bisection(bisection_id)


@router.post("/bisections/{bisection_id}/cancel", openapi_extra=needs(Scope.SUBMIT))
def cancel_bisection(bisection_id: Id, triage: TheTriage) -> Bisection:
    return triage.cancel_bisection(bisection_id)


@router.post("/explanations", status_code=202, openapi_extra=needs(Scope.SUBMIT))
def submit_explanation(request: ExplainRequest, triage: TheTriage) -> Explanation:
    return triage.submit_explanation(request)


@router.get("/explanations")
def list_explanations(query: Annotated[SubjectQuery, Query()], triage: TheTriage) -> Page[Explanation]:
    return triage.list_explanations(query)


@router.get("/explanations/{explanation_id}")
def get_explanation(explanation_id: Id, triage: TheTriage) -> Explanation:
    return triage.get_explanation(explanation_id)


@router.post("/explanations/{explanation_id}/cancel", openapi_extra=needs(Scope.SUBMIT))
def cancel_explanation(explanation_id: Id, triage: TheTriage) -> Explanation:
    return triage.cancel_explanation(explanation_id)


@router.get("/explanations/{explanation_id}/trace")
def get_trace(explanation_id: Id, triage: TheTriage) -> Trace:
    return triage.get_trace(explanation_id)


@router.get("/runs/{run_id}/patterns")
def pattern_coverage(run_id: Id, triage: TheTriage) -> list[Coverage]:
    """How often a run of the built-in engine used each pattern."""
    return triage.pattern_coverage(run_id)


@router.get("/comparisons/{comparison_id}/patterns")
def pattern_changes(comparison_id: Id, triage: TheTriage) -> list[PatternChanges]:
    """The patterns that account for the changes between two versions of the built-in engine."""
    return triage.pattern_changes(comparison_id)
