"""Signing in and out. The cookie holds the token itself, so revoking a token ends its sessions."""

from fastapi import APIRouter, Response

from iselwatch_dashboards.pages.context import COOKIE, OpenRoute, TheContext, TheForm, see, see_own
from iselwatch_services.access.tokens import scope_of

router = APIRouter(route_class=OpenRoute)
SESSION_SECONDS = 30 * 24 * 3600


@router.get("/sign-in")
def sign_in_page(context: TheContext, then: str = "/") -> Response:
    return context.page("sign_in.html", then=then, reason=None)


@router.post("/sign-in")
def sign_in(context: TheContext, form: TheForm) -> Response:
    token, then = form.get("token", "").strip(), form.get("then", "/")
    with context.read() as conn:
        if scope_of(conn, token) is None:
            return context.sign_in(then, "That token is unknown or revoked.")
    response = see_own(then)
    is_https = context.request.url.scheme == "https"
    response.set_cookie(COOKIE, token, SESSION_SECONDS, httponly=True, samesite="lax", secure=is_https)
    return response


@router.post("/sign-out")
def sign_out() -> Response:
    response = see("/")
    response.delete_cookie(COOKIE)
    return response
