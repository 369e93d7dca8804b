"""Routes for comparisons."""

import logging
from typing import Annotated

from fastapi import APIRouter, Query

from iselwatch_services.access.tokens import Scope
from iselwatch_services.api.guard import GuardedRoute, TheService, needs
from iselwatch_services.api.runs import IdempotencyKey
from iselwatch_services.comparisons.models import Comparison, Pair, Report
from iselwatch_services.comparisons.pairs import PairQuery
from iselwatch_services.paging import Id, Page, Paging
from iselwatch_services.runs.models import Progress
from iselwatch_services.submissions import ComparisonRequest

log = logging.getLogger(__name__)
router = APIRouter(prefix="/comparisons", route_class=GuardedRoute, tags=["comparisons"])


@router.post("", status_code=202, openapi_extra=needs(Scope.SUBMIT))
def submit_comparison(
    request: ComparisonRequest, service: TheService, idempotency_key: IdempotencyKey = None
) -> Comparison:
    """Start a comparison. Whatever either side lacks is queued, the baseline too."""
    comparison = service.submit_comparison(request, idempotency_key)
    log.info(
        "comparison submitted",
        extra={"comparison": comparison.id, "runs": [comparison.base.id, comparison.head.id]},
    )
    return comparison


@router.get("")
def list_comparisons(query: Annotated[Paging, Query()], service: TheService) -> Page[Comparison]:
    return service.list_comparisons(query)


@router.get("/{comparison_id}")
def get_comparison(comparison_id: Id, service: TheService) -> Comparison:
    return service.get_comparison(comparison_id)


@router.get("/{comparison_id}/progress")
def comparison_progress(comparison_id: Id, service: TheService) -> Progress:
    return service.comparison_progress(comparison_id)


@router.get("/{comparison_id}/report")
def get_report(comparison_id: Id, service: TheService) -> Report:
    """What `iselwatch compare --format json` prints; 409 until the comparison is finished."""
    return service.get_report(comparison_id)


@router.get("/{comparison_id}/changes")
def list_changes(comparison_id: Id, query: Annotated[PairQuery, Query()], service: TheService) -> Page[Pair]:
    return service.list_changes(comparison_id, query)


@router.post("/{comparison_id}/cancel", openapi_extra=needs(Scope.SUBMIT))
def cancel_comparison(comparison_id: Id, service: TheService) -> Comparison:
    return service.cancel_comparison(comparison_id)


@router.post("/{comparison_id}/retry", openapi_extra=needs(Scope.SUBMIT))
def retry_comparison(comparison_id: Id, service: TheService) -> Comparison:
    """Retry both runs, and decide again."""
    return service.retry_comparison(comparison_id)
