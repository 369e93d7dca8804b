"""Routes for runs and their results."""

import logging
from typing import Annotated

from fastapi import APIRouter, Header, Path, Query, Response

from iselwatch_services.access.tokens import Scope
from iselwatch_services.api.guard import GuardedRoute, TheService, needs
from iselwatch_services.paging import Id, Page
from iselwatch_services.runs.catalog import RunQuery
from iselwatch_services.runs.models import Progress, Run
from iselwatch_services.runs.results import Result, ResultQuery
from iselwatch_services.runs.summary import (
    FailureGroup,
    FailureQuery,
    RunSummary,
    TargetSummary,
    target_summaries,
)
from iselwatch_services.submissions import RunRequest
from iselwatch_services.text import Line

log = logging.getLogger(__name__)
router = APIRouter(route_class=GuardedRoute, tags=["runs"])

IdempotencyKey = Annotated[
    Line | None, Header(description="Sent again with the same request, it gives what the first started.")
]


@router.post("/runs", status_code=202, openapi_extra=needs(Scope.SUBMIT))
def submit_run(request: RunRequest, service: TheService, idempotency_key: IdempotencyKey = None) -> Run:
    run = service.submit_run(request, idempotency_key)
    log.info("run submitted", extra={"run": run.id})
    return run


@router.get("/runs")
def list_runs(query: Annotated[RunQuery, Query()], service: TheService) -> Page[Run]:
    return service.list_runs(query)


@router.get("/runs/{run_id}")
def get_run(run_id: Id, service: TheService) -> Run:
    return service.get_run(run_id)


@router.delete("/runs/{run_id}", status_code=204, openapi_extra=needs(Scope.ADMIN))
def delete_run(run_id: Id, service: TheService) -> None:
    """Delete a run and its comparisons. Other runs keep every result that they share with it."""
    service.delete_run(run_id)


@router.get("/runs/{run_id}/progress")
def run_progress(run_id: Id, service: TheService) -> Progress:
    return service.run_progress(run_id)


@router.get("/runs/{run_id}/summary")
def run_summary(run_id: Id, service: TheService) -> RunSummary:
    """What `iselwatch run --format json` prints."""
    return service.run_summary(run_id)


@router.get("/runs/{run_id}/results")
def list_results(run_id: Id, query: Annotated[ResultQuery, Query()], service: TheService) -> Page[Result]:
    return service.list_results(run_id, query)


@router.get("/runs/{run_id}/failures")
def list_failures(
    run_id: Id, query: Annotated[FailureQuery, Query()], service: TheService
) -> Page[FailureGroup]:
    """Failures by signature, the most frequent first."""
    return service.list_failures(run_id, query)


@router.get("/runs/{run_id}/targets")
def target_statistics(run_id: Id, service: TheService) -> list[TargetSummary]:
    """Totals per target; empty until the run is finished."""
    return target_summaries(service.get_run(run_id))


@router.post("/runs/{run_id}/cancel", openapi_extra=needs(Scope.SUBMIT))
def cancel_run(run_id: Id, service: TheService) -> Run:
    return service.cancel_run(run_id)


@router.post("/runs/{run_id}/retry", openapi_extra=needs(Scope.SUBMIT))
def retry_run(run_id: Id, service: TheService) -> Run:
    """Queue again the lost shards, or what was left of a cancelled run."""
    return service.retry_run(run_id)


@router.get(
    "/cases/{digest}",
    response_class=Response,
    responses={200: {"content": {"application/octet-stream": {}}, "description": "IR text or bitcode."}},
)
def get_case(digest: Annotated[str, Path(pattern=r"^[0-9a-f]{1,64}$")], service: TheService) -> Response:
    """The input that reproduces a failure."""
    return Response(
        service.get_case(digest),
        media_type="application/octet-stream",
        headers={"X-Content-Type-Options": "nosniff"},
    )
