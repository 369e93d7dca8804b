"""The service over HTTP, with the same methods as the local one."""

import os
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel, TypeAdapter, ValidationError

from iselwatch_services.access.tokens import NewToken, Token, TokenRequest
from iselwatch_services.comparisons.models import Comparison, Pair, Report
from iselwatch_services.comparisons.pairs import PairQuery
from iselwatch_services.corpora.catalog import Corpus
from iselwatch_services.corpora.content import digest_of
from iselwatch_services.corpora.names import checked_name
from iselwatch_services.corpora.sources import Sources
from iselwatch_services.corpora.uploads import Digests, Manifest
from iselwatch_services.errors import (
    ConflictError,
    InputError,
    NotFoundError,
    TooLargeError,
    UnavailableError,
)
from iselwatch_services.fleet.engines import EngineInfo
from iselwatch_services.fleet.queues import Queue
from iselwatch_services.fleet.workers import WorkerInfo
from iselwatch_services.paging import Page, Paging
from iselwatch_services.retention import Pruned, PruneRequest
from iselwatch_services.runs.catalog import RunQuery
from iselwatch_services.runs.models import Progress, Run
from iselwatch_services.runs.results import Result, ResultQuery
from iselwatch_services.runs.summary import FailureGroup, FailureQuery, RunSummary
from iselwatch_services.settings import Settings
from iselwatch_services.submissions import ComparisonRequest, RunRequest

T = TypeVar("T")

FIRST_CONTACT_SECONDS = 10
"""A server that never answered is more likely a wrong address than a restart."""

_ERRORS = {404: NotFoundError, 409: ConflictError, 413: TooLargeError}


class Remote:
    def __init__(self, url: str, token: str | None, settings: Settings) -> None:
        self.settings = settings
        token = token and token.strip()
        if token and not (token.isascii() and token.isprintable()):
            raise InputError("ISELWATCH_TOKEN holds a character that no token has")
        try:
            self._http = httpx.Client(
                base_url=f"{url.rstrip('/')}/api/v1",
                headers={"Authorization": f"Bearer {token}"} if token else {},
                timeout=httpx.Timeout(300, connect=5),
            )
        except httpx.InvalidURL as error:
            raise InputError(f"ISELWATCH_SERVER: {error}") from None
        self._address = self._http.base_url.netloc.decode()
        self._patience = min(FIRST_CONTACT_SECONDS, settings.reconnect_seconds)

    def close(self) -> None:
        self._http.close()

    def prepare_engines(self, names: Sequence[str], wait_seconds: float = 0) -> None:
        """Give a worker that is just starting the time to announce itself."""
        deadline = time.monotonic() + wait_seconds
        while time.monotonic() < deadline:
            known = self.list_engines()
            offered = {engine.name for engine in known if engine.workers}
            # The last is the engine under test: an earlier build of the same name will not do for it.
            usable = [offered | {engine.name for engine in known}] * (len(names) - 1) + [offered]
            if all(
                name in pool or name.rpartition("@")[0] in pool
                for name, pool in zip(names, usable, strict=False)
            ):
                return
            time.sleep(0.5)

    def require_engine(self, run: Run, spec: str | None) -> None:
        if not any(engine.digest == run.engine.digest and engine.workers for engine in self.list_engines()):
            raise ConflictError(f"no worker offers the engine of run {run.id}, {run.engine.name!r}")

    def add_corpus(self, paths: Sequence[str | os.PathLike[str]], name: str | None = None) -> Corpus:
        sources = Sources(paths, self.settings)
        manifest = Manifest(
            name=checked_name(name or sources.name),
            modules={path: digest_of(content) for path, content in sources},
        )
        missing = set(
            self.post("/modules/missing", Digests, Digests(digests=list(manifest.modules.values()))).digests
        )
        for _, content in sources if missing else ():
            if (digest := digest_of(content)) in missing:
                self.request("PUT", f"/modules/{digest}", content=content)
                missing.remove(digest)
        return self.post("/corpora", Corpus, manifest)

    def persist(self, action: Callable[[], T]) -> T:
        return action()  # each request waits for the server by itself

    @contextmanager
    def working_on(self, runs: Sequence[Run]) -> Iterator[Callable[[], None]]:
        try:
            yield lambda: None  # the server keeps them moving
        except KeyboardInterrupt:
            self._patience = 0
            raise

    def submit_run(self, request: RunRequest, idempotency_key: str | None = None) -> Run:
        return self.post("/runs", Run, request, idempotency_key or uuid.uuid4().hex)

    def get_run(self, run_id: int) -> Run:
        return self.get(f"/runs/{run_id}", Run)

    def list_runs(self, query: RunQuery) -> Page[Run]:
        return self.get("/runs", Page[Run], query)

    def run_progress(self, run_id: int) -> Progress:
        return self.get(f"/runs/{run_id}/progress", Progress)

    def run_summary(self, run_id: int) -> RunSummary:
        return self.get(f"/runs/{run_id}/summary", RunSummary)

    def list_results(self, run_id: int, query: ResultQuery) -> Page[Result]:
        return self.get(f"/runs/{run_id}/results", Page[Result], query)

    def list_failures(self, run_id: int, query: FailureQuery) -> Page[FailureGroup]:
        return self.get(f"/runs/{run_id}/failures", Page[FailureGroup], query)

    def cancel_run(self, run_id: int) -> Run:
        return self.post(f"/runs/{run_id}/cancel", Run)

    def retry_run(self, run_id: int) -> Run:
        return self.post(f"/runs/{run_id}/retry", Run)

    def delete_run(self, run_id: int) -> None:
        self.request("DELETE", f"/runs/{run_id}")

    def submit_comparison(self, request: ComparisonRequest, idempotency_key: str | None = None) -> Comparison:
        return self.post("/comparisons", Comparison, request, idempotency_key or uuid.uuid4().hex)

    def get_comparison(self, comparison_id: int) -> Comparison:
        return self.get(f"/comparisons/{comparison_id}", Comparison)

    def list_comparisons(self, query: Paging) -> Page[Comparison]:
        return self.get("/comparisons", Page[Comparison], query)

    def comparison_progress(self, comparison_id: int) -> Progress:
        return self.get(f"/comparisons/{comparison_id}/progress", Progress)

    def get_report(self, comparison_id: int) -> Report:
        return self.get(f"/comparisons/{comparison_id}/report", Report)

    def list_changes(self, comparison_id: int, query: PairQuery) -> Page[Pair]:
        return self.get(f"/comparisons/{comparison_id}/changes", Page[Pair], query)

    def cancel_comparison(self, comparison_id: int) -> Comparison:
        return self.post(f"/comparisons/{comparison_id}/cancel", Comparison)

    def retry_comparison(self, comparison_id: int) -> Comparison:
        return self.post(f"/comparisons/{comparison_id}/retry", Comparison)

    def get_case(self, digest: str) -> bytes:
        return self.request("GET", f"/cases/{quote(digest, safe='')}").content

    def list_corpora(self) -> list[Corpus]:
        return self.get("/corpora", list[Corpus])

    def list_engines(self) -> list[EngineInfo]:
        return self.get("/engines", list[EngineInfo])

    def list_workers(self) -> list[WorkerInfo]:
        return self.get("/workers", list[WorkerInfo])

    def list_queues(self) -> list[Queue]:
        return self.get("/queues", list[Queue])

    def prune(self, request: PruneRequest) -> Pruned:
        return self.post("/prune", Pruned, request)

    def create_token(self, request: TokenRequest) -> NewToken:
        return self.post("/tokens", NewToken, request)

    def list_tokens(self) -> list[Token]:
        return self.get("/tokens", list[Token])

    def revoke_token(self, token_id: int) -> None:
        self.request("DELETE", f"/tokens/{token_id}")

    def get(self, path: str, answer: type[T], query: BaseModel | None = None) -> T:
        parameters = query.model_dump(mode="json", exclude_defaults=True) if query else {}
        return self._parse(self.request("GET", path, params=parameters), answer)

    def post(self, path: str, answer: type[T], body: BaseModel | None = None, key: str | None = None) -> T:
        headers = {"Idempotency-Key": key.encode()} if key else {}
        return self._parse(
            self.request("POST", path, json=body.model_dump(mode="json") if body else None, headers=headers),
            answer,
        )

    def request(self, method: str, path: str, **arguments: Any) -> httpx.Response:
        """Every request is safe to repeat, and is repeated for as long as a restart may take."""
        deadline = None
        while True:
            try:
                response = self._http.request(method, path, **arguments)
            except httpx.LocalProtocolError as error:
                raise InputError(f"the request cannot be sent: {error}") from None
            except httpx.RequestError as error:
                reason = str(error) or type(error).__name__
            else:
                self._patience = self._patience and self.settings.reconnect_seconds
                if response.is_success:
                    return response
                reason = _detail(response)
                if response.status_code < 500 and response.status_code != 429:
                    raise _ERRORS.get(response.status_code, InputError)(reason)
            deadline = deadline or time.monotonic() + self._patience
            if time.monotonic() >= deadline:
                raise UnavailableError(f"no answer from the server at {self._address}: {reason}")
            time.sleep(0.5)

    def _parse(self, response: httpx.Response, answer: type[T]) -> T:
        try:
            return TypeAdapter(answer).validate_json(response.content)
        except ValidationError:
            raise UnavailableError(f"{self._address} does not answer like an iselwatch server") from None


def _detail(response: httpx.Response) -> str:
    try:
        return str(response.json()["detail"])
    except (ValueError, KeyError, TypeError):
        return (
            f"{response.request.url.netloc.decode()} answered {response.status_code} {response.reason_phrase}"
        )
