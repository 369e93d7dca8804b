"""Routes for those who operate the service."""

from fastapi import APIRouter

from iselwatch_services.access.tokens import NewToken, Scope, Token, TokenRequest
from iselwatch_services.api.guard import GuardedRoute, TheService, needs
from iselwatch_services.fleet.engines import EngineInfo
from iselwatch_services.fleet.queues import Queue
from iselwatch_services.fleet.workers import WorkerInfo
from iselwatch_services.paging import Id
from iselwatch_services.retention import Pruned, PruneRequest
from iselwatch_services.targets import Preset, list_presets

router = APIRouter(route_class=GuardedRoute, tags=["operations"])


@router.get("/engines")
def list_engines(service: TheService) -> list[EngineInfo]:
    return service.list_engines()


@router.get("/targets")
def list_targets() -> list[Preset]:
    return list_presets()


@router.get("/workers")
def list_workers(service: TheService) -> list[WorkerInfo]:
    return service.list_workers()


@router.get("/queues")
def list_queues(service: TheService) -> list[Queue]:
    return service.list_queues()


@router.post("/prune", openapi_extra=needs(Scope.ADMIN))
def prune(request: PruneRequest, service: TheService) -> Pruned:
    """Delete the runs that ended before a time, and then all that no run uses."""
    return service.prune(request)


@router.post("/tokens", status_code=201, openapi_extra=needs(Scope.ADMIN))
def create_token(request: TokenRequest, service: TheService) -> NewToken:
    return service.create_token(request)


@router.get("/tokens", openapi_extra=needs(Scope.ADMIN))
def list_tokens(service: TheService) -> list[Token]:
    return service.list_tokens()


@router.delete("/tokens/{token_id}", status_code=204, openapi_extra=needs(Scope.ADMIN))
def revoke_token(token_id: Id, service: TheService) -> None:
    service.revoke_token(token_id)
