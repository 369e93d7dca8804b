"""What every request goes through first: its token, and a limit on its body."""

from collections.abc import Callable, Coroutine
from dataclasses import replace
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request, Response, Security
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from starlette.types import Message

from iselwatch_services.access.tokens import Scope, name_of, scope_of
from iselwatch_services.operations import Service
from iselwatch_services.settings import MIB

JSON_LIMIT = 64 * MIB
_bearer = HTTPBearer(auto_error=False, description="From `iselwatch token create`.")


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


def acting_for(service: Service, secret: str | None) -> Service:
    """The same service, which records changes under a token's name."""
    with service.db.read() as conn:
        return Service(replace(service.context, token_name=name_of(conn, secret or "")))


async def _service(request: Request) -> Service:
    if request.method in ("GET", "PUT") or (credentials := await _bearer(request)) is None:
        return service_of(request)
    return await run_in_threadpool(acting_for, service_of(request), credentials.credentials)


TheService = Annotated[Service, Depends(_service)]


def granted_scope(service: Service, secret: str | None) -> Scope | None:
    """What a caller may do. A wrong token grants nothing, even where no token would allow reading."""
    if secret is None:
        return Scope.READ if service.settings.anonymous_read else None
    with service.db.read() as conn:
        return scope_of(conn, secret)


def unauthorized(detail: str) -> HTTPException:
    return HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


class GuardedRoute(APIRoute):
    """FastAPI parses the body before it solves dependencies, so the token is checked here, ahead of both."""

    def __init__(self, *args: Any, openapi_extra: dict[str, Any] | None = None, **more: Any) -> None:
        super().__init__(*args, openapi_extra=needs(Scope.READ) | (openapi_extra or {}), **more)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        needed = Scope((self.openapi_extra or {})["x-scope"])

        async def guarded(request: Request) -> Response:
            credentials = await _bearer(request)
            scope = await run_in_threadpool(
                granted_scope, service_of(request), credentials.credentials if credentials else None
            )
            if credentials is None and (scope is None or not scope.allows(needed)):
                raise unauthorized(
                    "this needs a token: send `Authorization: Bearer TOKEN`, or set ISELWATCH_TOKEN"
                )
            if scope is None:
                raise unauthorized("the token is unknown or revoked")
            if not scope.allows(needed):
                raise HTTPException(
                    403, f"this needs a token with the scope `{needed}`; this one has `{scope}`"
                )
            return await handle(limited(request, JSON_LIMIT, "a JSON body") if self.body_field else request)

        return guarded


def needs(scope: Scope, **more: Any) -> dict[str, Any]:
    """For a route's `openapi_extra`, where both `GuardedRoute` and readers of the description find it."""
    return {"x-scope": scope.value, **more}


DESCRIBE_TOKEN = Security(_bearer)


def limited(request: Request, limit: int, what: str) -> Request:
    """The same request, which answers 413 as soon as its body passes the limit."""
    too_large = HTTPException(413, f"{what} may have at most {limit // MIB} MiB")
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > limit:
        raise too_large
    received = 0

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        if received > limit:
            raise too_large
        return message

    return Request(request.scope, receive)
