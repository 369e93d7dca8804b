"""HTTP latency, the one thing that is measured in the process and not read from the database."""

import time
from collections.abc import Iterator

from prometheus_client import Counter, Histogram, Metric, disable_created_metrics
from starlette.types import ASGIApp, Message, Receive, Scope, Send

BOUNDS_SECONDS = (0.01, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 10)


class HttpMetrics:
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.seconds = Histogram(
            "iselwatch_http_request_duration_seconds",
            "Time to answer a request.",
            ["handler"],
            buckets=BOUNDS_SECONDS,
            registry=None,
        )
        self.requests = Counter(
            "iselwatch_http_requests", "Requests by status class.", ["status"], registry=None
        )
        for status in "2345":  # a series that starts above zero hides its first rise
            self.requests.labels(f"{status}xx")

    def collect(self) -> Iterator[Metric]:
        yield from self.seconds.collect()
        yield from self.requests.collect()


class TimeRequests:
    """Labels by the route's name, never by the path, which the caller chooses."""

    def __init__(self, app: ASGIApp, metrics: HttpMetrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        status = 500

        async def note_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        started = time.perf_counter()
        try:
            await self._app(scope, receive, note_status)
        finally:
            handler = getattr(scope.get("route"), "name", "other")
            self._metrics.seconds.labels(handler).observe(time.perf_counter() - started)
            self._metrics.requests.labels(f"{status // 100}xx").inc()
