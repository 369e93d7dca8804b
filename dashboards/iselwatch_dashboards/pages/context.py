"""What every page shares: who is asking, the page's address, and errors as pages."""

import re
from collections.abc import Callable, Coroutine, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from http import HTTPStatus
from typing import Annotated, Any
from urllib.parse import parse_qsl

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.routing import APIRoute
from pydantic import BaseModel, Field, ValidationError, model_validator
from sqlalchemy import Connection

from iselwatch_dashboards.templating import render, url
from iselwatch_services.access.tokens import Scope
from iselwatch_services.api.guard import acting_for, granted_scope, limited, service_of
from iselwatch_services.api.problems import STATUSES
from iselwatch_services.errors import DatabaseSetupError, IselwatchError, UnavailableError
from iselwatch_services.fleet.broker import BrokerWatch
from iselwatch_services.operations import Service
from iselwatch_services.runs.reproducers import standing_alone
from iselwatch_services.settings import MIB
from iselwatch_services.text import describe_problem

COOKIE = "iselwatch_token"
PAGE_SIZE = 50
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_EXACT = {"module", "name", "corpus", "branch", "version", "changed_in", "before", "after"}  # from our links
_TITLES = {409: "That cannot be done now", 422: "Something is wrong with this request"}


class Filters(BaseModel):
    """A page's query string. A form sends its empty fields too, and the spaces around what was pasted."""

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: dict[str, Any]) -> dict[str, Any]:
        tidy = {
            name: value.strip() if isinstance(value, str) and name not in _EXACT else value
            for name, value in given.items()
        }
        return {name: value for name, value in tidy.items() if value != "" or name == "branch"}


class Paged(Filters):
    page: int = Field(1, ge=1, le=10_000)

    @property
    def offset(self) -> int:
        return (self.page - 1) * PAGE_SIZE

    def cut(self, name: str, items: Sequence[object]) -> dict[str, Any]:
        """For a template: this page of the items under a name, and `has_more`."""
        end = self.offset + PAGE_SIZE
        return {name: items[self.offset : end], "has_more": len(items) > end}


@dataclass
class PageContext:
    request: Request
    scope: Scope | None = None
    has_token: bool = False

    @property
    def service(self) -> Service:
        return service_of(self.request)

    @property
    def may_submit(self) -> bool:
        return self.scope is not None and self.scope.allows(Scope.SUBMIT)

    @property
    def broker(self) -> BrokerWatch | None:
        watch: BrokerWatch | None = self.request.app.state.broker
        return watch

    def runnable(self, conn: Connection, reproducer: str | None) -> str | None:
        """Whoever copies it from a page need not have our variables set."""
        return reproducer and standing_alone(conn, reproducer, f"{self.request.base_url}cases/")

    def acting(self) -> Service:
        """For a change, which is recorded under the visitor's token."""
        scheme, _, bearer = self.request.headers.get("authorization", "").partition(" ")
        secret = bearer.strip() if scheme.lower() == "bearer" else self.request.cookies.get(COOKIE)
        return acting_for(self.service, secret)

    def read(self) -> AbstractContextManager[Connection]:
        return self.service.db.read()

    def here(self, **changes: object) -> str:
        """This page's address with some parameters changed. Any change starts again at the first page."""
        restart = {"page": None, "cursor": None} if changes else {}
        return url(self.request.url.path, **{**self.request.query_params, **restart, **changes})

    def page(self, template: str, status: int = 200, /, **values: Any) -> Response:
        return HTMLResponse(render(template, context=self, **values), status, HEADERS)

    def problem(self, status: int, reason: str) -> Response:
        return self.page(
            "problem.html", status, title=_TITLES.get(status, HTTPStatus(status).phrase), reason=reason
        )

    def sign_in(self, then: str, reason: str | None = None) -> Response:
        response = self.page("sign_in.html", 401, then=then, reason=reason)
        response.headers["WWW-Authenticate"] = "Bearer"
        return response

    def identify(self) -> None:
        scheme, _, bearer = self.request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            self.scope = granted_scope(self.service, bearer.strip())
            self.has_token = self.scope is not None
        else:
            cookie = self.request.cookies.get(COOKIE)
            signed_in = granted_scope(self.service, cookie) if cookie else None
            self.scope, self.has_token = signed_in or granted_scope(self.service, None), signed_in is not None


class PageRoute(APIRoute):
    needs_token = True

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            context = request.state.context = PageContext(request)
            try:
                if request.method == "POST" and _is_cross_site(request):
                    return context.problem(403, "this form was sent from another site")
                await run_in_threadpool(context.identify)
                if context.scope is None and self.needs_token:
                    return context.sign_in(context.here() if request.method == "GET" else "/")
                return await handle(request)
            except (RequestValidationError, ValidationError) as error:
                return context.problem(
                    422, re.sub(r"^(query|path)\.", "", describe_problem(error.errors()[0]))
                )
            except HTTPException as error:
                return context.problem(error.status_code, error.detail)
            except (UnavailableError, DatabaseSetupError):  # its text names the database's host and user
                return context.problem(503, "the server cannot reach its database; try again shortly")
            except IselwatchError as error:
                return context.problem(
                    next(s for kind, s in STATUSES.items() if isinstance(error, kind)), str(error)
                )

        return guarded


class OpenRoute(PageRoute):
    needs_token = False


def page_router() -> APIRouter:
    return APIRouter(route_class=PageRoute)


def see(address: str) -> Response:
    return RedirectResponse(address, 303)


def see_own(address: str) -> Response:
    """For an address that a form gave: only to a page of ours."""
    return see(address if re.fullmatch(r"/(?![/\\])[!-~]*", address) else "/")


def _is_cross_site(request: Request) -> bool:
    """A SameSite cookie is still sent from another port or subdomain."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")  # all that a browser tells a server without HTTPS
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")


async def _context(request: Request) -> PageContext:
    context: PageContext = request.state.context
    return context


async def _form(request: Request) -> dict[str, str]:
    return dict(parse_qsl((await limited(request, MIB, "a form").body()).decode("latin-1")))


TheContext = Annotated[PageContext, Depends(_context)]
TheForm = Annotated[dict[str, str], Depends(_form)]
