"""The HTTP application."""

from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated

from fastapi import FastAPI, Query
from pydantic import BaseModel

from iselwatch_services.api import reports, routes
from iselwatch_services.api.forwarded import ForwardedScheme
from iselwatch_services.api.guard import DESCRIBE_TOKEN
from iselwatch_services.api.metrics.endpoint import add_metrics
from iselwatch_services.api.problems import RESPONSES, answer_errors
from iselwatch_services.operations import Service
from iselwatch_services.store.upgrade import stored_revision

PREFIX = "/api/v1"


class Health(BaseModel):
    status: str = "ok"
    broker: bool | None = None


def create_app(service: Service, broker_is_up: Callable[[], bool] | None = None) -> FastAPI:
    app = FastAPI(
        title="iselwatch",
        version=version("iselwatch"),
        summary="Regression testing for LLVM instruction selection",
        docs_url=None,  # both built-in pages load scripts from a CDN
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service = service
    app.add_middleware(ForwardedScheme)
    answer_errors(app)
    for router in (routes.router, reports.router):
        app.include_router(router, prefix=PREFIX, dependencies=[DESCRIBE_TOKEN], responses=RESPONSES)

    @app.get("/healthz", tags=["operations"], responses={status: RESPONSES[status] for status in (422, 503)})
    def health(
        ready: Annotated[bool, Query(description="Also ask the database, and report on the broker.")] = False,
    ) -> Health:
        """Needs no token. Without the broker the service stays ready: submissions wait in the database."""
        if not ready:
            return Health()
        with service.db.read() as conn:
            stored_revision(conn)
        return Health(broker=broker_is_up() if broker_is_up else None)

    add_metrics(app)
    return app
