"""/metrics."""

import asyncio
import logging
import time
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

from fastapi import FastAPI, Response
from fastapi.security import HTTPAuthorizationCredentials
from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.exposition import choose_encoder

from iselwatch_services.api.guard import DESCRIBE_TOKEN, TheService, granted_scope, unauthorized
from iselwatch_services.api.metrics.latency import HttpMetrics, TimeRequests
from iselwatch_services.api.metrics.operations import operation_metrics
from iselwatch_services.api.metrics.versions import version_metrics
from iselwatch_services.api.problems import RESPONSES
from iselwatch_services.errors import UnavailableError
from iselwatch_services.operations import Service

log = logging.getLogger(__name__)
PATIENCE_SECONDS = 8
"""Below Prometheus's default timeout, so that a frozen database too shows as a metric."""


@dataclass(frozen=True)
class Scrape:
    """The collector of one request."""

    database_is_up: bool
    families: Iterable[Metric] = ()

    def collect(self) -> Iterable[Metric]:
        yield GaugeMetricFamily("iselwatch_database_up", "Whether the database answers.", self.database_is_up)
        yield from self.families


async def _until(deadline: float, pending: Future[list[Metric]]) -> list[Metric]:
    """The work goes on after the deadline."""
    return await asyncio.wait_for(asyncio.shield(asyncio.wrap_future(pending)), deadline - time.monotonic())


def add_metrics(app: FastAPI) -> None:
    http = HttpMetrics()
    app.add_middleware(TimeRequests, metrics=http)
    # Of their own, so that scrapes of a frozen database cannot use up the threads of the API.
    threads = ThreadPoolExecutor(4, "metrics")

    reading: Future[list[Metric]] | None = None

    def read_operations(service: Service, secret: str | None) -> list[Metric]:
        if granted_scope(service, secret) is None:
            raise unauthorized("this needs a valid token: send `Authorization: Bearer TOKEN`")
        with service.db.read() as conn:
            return [*operation_metrics(conn), *http.collect()]

    def read_versions(service: Service) -> list[Metric]:
        with service.db.read() as conn:
            return list(version_metrics(conn))

    async def scrape(service: Service, secret: str | None) -> Scrape:
        nonlocal reading
        deadline = time.monotonic() + PATIENCE_SECONDS
        families = await _until(deadline, threads.submit(read_operations, service, secret))
        if reading is None or reading.done():
            reading = threads.submit(read_versions, service)
        # After a start, a long history takes several scrapes to read. The database is up all the same.
        with suppress(TimeoutError):
            families = [*await _until(deadline, reading), *families]
        return Scrape(True, families)

    @app.get(
        "/metrics",
        tags=["operations"],
        response_class=Response,
        responses={200: {"content": {"text/plain": {}}}, 401: RESPONSES[401]},
    )
    async def metrics(
        service: TheService, credentials: Annotated[HTTPAuthorizationCredentials | None, DESCRIBE_TOKEN]
    ) -> Response:
        """For Prometheus. While the database is away no token can be checked, so that is all it tells."""
        try:
            found = await scrape(service, credentials.credentials if credentials else None)
        except (UnavailableError, TimeoutError) as error:
            log.warning("no metrics from the database: %s", str(error) or "it does not answer")
            found = Scrape(False)
        encode, media_type = choose_encoder("")  # the text format that every scraper reads
        return Response(encode(found), media_type=media_type)
