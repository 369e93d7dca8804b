"""The dashboard, as routes of the API's application."""

from fastapi import FastAPI, Request, Response
from fastapi.exception_handlers import http_exception_handler
from starlette.exceptions import HTTPException
from starlette.staticfiles import StaticFiles

from iselwatch_dashboards.pages import (
    comparisons,
    fleet,
    function_lists,
    functions,
    overview,
    patterns,
    runs,
    sessions,
    signatures,
    support,
    targets,
    triage,
    versions,
)
from iselwatch_dashboards.pages.context import PageContext
from iselwatch_services.fleet.broker import BrokerWatch

_PAGES = (
    sessions,
    overview,
    runs,
    targets,
    support,
    function_lists,
    functions,
    triage,
    comparisons,
    versions,
    patterns,
    signatures,
    fleet,
)


def add_pages(app: FastAPI, broker: BrokerWatch | None = None) -> None:
    app.state.broker = broker
    for pages in _PAGES:
        app.include_router(pages.router, include_in_schema=False)
    app.mount("/static", StaticFiles(packages=[("iselwatch_dashboards", "static")]), "static")

    @app.exception_handler(404)
    async def no_such_page(request: Request, error: HTTPException) -> Response:
        if "text/html" in request.headers.get("accept", "") and not request.url.path.startswith("/api/"):
            return PageContext(request).problem(404, "there is no page at this address")
        return await http_exception_handler(request, error)
