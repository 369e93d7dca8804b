"""The service over HTTP, with the same methods as the local one."""

import os
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

import httpx
from pydantic import BaseModel, TypeAdapter, ValidationError
from tenacity import Retrying, retry_if_exception_type, wait_fixed

from iselwatch.proxies import route_to
from iselwatch_services.corpora.catalog import Corpus
from iselwatch_services.corpora.content import digest_of
from iselwatch_services.corpora.sources import Sources, manifest_of
from iselwatch_services.corpora.uploads import Digests
from iselwatch_services.errors import (
    ConflictError,
    InputError,
    NotFoundError,
    TooLargeError,
    UnavailableError,
)
from iselwatch_services.fleet.engines import EngineInfo
from iselwatch_services.operation import Operation, R
from iselwatch_services.operations import Operations
from iselwatch_services.queue.jobs import Owner
from iselwatch_services.reports.tables import Table
from iselwatch_services.runs.models import Run
from iselwatch_services.settings import Settings

FIRST_CONTACT_SECONDS = 10
"""A server that never answered is more likely a wrong address than a restart."""

_ERRORS = {404: NotFoundError, 409: ConflictError, 413: TooLargeError}


class _NotConnectedError(UnavailableError):
    pass


class Remote(Operations):
    def __init__(self, url: str, token: str | None, settings: Settings) -> None:
        self.settings = settings
        token = token and token.strip()
        if token and not (token.isascii() and token.isprintable()):
            raise InputError("ISELWATCH_TOKEN holds a character that no token has")
        try:
            api = httpx.URL(f"{url.rstrip('/')}/api/v1")
        except httpx.InvalidURL as error:
            raise InputError(f"ISELWATCH_SERVER: {error}") from None
        transport, way = route_to(api)
        self._http = httpx.Client(
            base_url=api,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=httpx.Timeout(300, connect=5),
            transport=transport,
        )
        self._address = api.netloc.decode() + way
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
        manifest = manifest_of(name or sources.name, sources, digest_of)
        missing = set(self.find_missing_modules(Digests(digests=list(manifest.modules.values()))).digests)
        for path, content in sources if missing else ():
            if digest_of(content) in missing:
                missing.remove(self.add_module(path, content))
        return self.create_corpus(manifest)

    def add_module(self, path: str, content: bytes) -> str:
        digest = digest_of(content)
        try:
            self._request("PUT", f"/modules/{digest}", content=content)
        except TooLargeError as error:
            raise TooLargeError(f"the server refuses {path}: {error}") from None
        return digest

    def get_table(self, name: str, query: BaseModel) -> Table:
        table: Table = self._parse(self._request("GET", f"/reports/{name}", params=_parameters(query)), Table)
        return table

    def engines_at_hand(self) -> list[EngineInfo]:
        return self.list_engines()

    def decide_again(self, run: Run) -> None:
        """The server does."""

    @contextmanager
    def working_on(self, owners: Sequence[Owner]) -> Iterator[Callable[[], None]]:
        try:
            yield lambda: None  # the server keeps them moving
        except KeyboardInterrupt:
            self._patience = 0
            raise

    def perform(self, operation: Operation[..., R], *arguments: Any) -> R:
        given = dict(zip([*operation.in_path, *operation.inputs], arguments, strict=False))
        path = operation.path.format_map(
            {name: quote(str(given[name]), safe="") for name in operation.in_path}
        )
        sent: dict[str, Any] = {}
        if "query" in given:
            sent["params"] = _parameters(given["query"])
        if "request" in given:  # what was left unset may be inherited
            sent["json"] = given["request"].model_dump(mode="json", exclude_unset=True)
        if "idempotency_key" in operation.inputs:
            sent["headers"] = {"Idempotency-Key": (given.get("idempotency_key") or uuid.uuid4().hex).encode()}
        response = self._request(operation.method, path, is_repeatable=operation.is_repeatable, **sent)
        answer: R = self._parse(response, operation.response)
        return answer

    def _request(self, method: str, path: str, *, is_repeatable: bool = True, **sent: Any) -> httpx.Response:
        """Repeated for as long as a restart may take, unless the server may have acted and must not twice."""
        return Retrying(
            retry=retry_if_exception_type(UnavailableError if is_repeatable else _NotConnectedError),
            stop=lambda state: (state.seconds_since_start or 0) >= self._patience,
            wait=wait_fixed(0.5),
            reraise=True,
        )(self._send, method, path, **sent)

    def _send(self, method: str, path: str, **sent: Any) -> httpx.Response:
        silence = f"no answer from the server at {self._address}"
        try:
            response = self._http.request(method, path, **sent)
        except httpx.LocalProtocolError as error:
            raise InputError(f"the request cannot be sent: {error}") from None
        except httpx.RequestError as error:
            was_sent = not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError)
            kind = UnavailableError if was_sent else _NotConnectedError
            raise kind(f"{silence}: {str(error) or type(error).__name__}") from None
        self._patience = self._patience and self.settings.reconnect_seconds
        if response.status_code >= 500 or response.status_code == 429:
            raise UnavailableError(f"{silence}: {_detail(response)}")
        if not response.is_success:
            raise _ERRORS.get(response.status_code, InputError)(_detail(response))
        return response

    def _parse(self, response: httpx.Response, answer: Any) -> Any:
        if answer in (None, bytes):
            return answer and response.content
        try:
            return TypeAdapter(answer).validate_json(response.content)
        except ValidationError:
            raise UnavailableError(f"{self._address} does not answer like an iselwatch server") from None


def _parameters(query: BaseModel) -> dict[str, Any]:
    return query.model_dump(mode="json", exclude_defaults=True)


def _detail(response: httpx.Response) -> str:
    try:
        return str(response.json()["detail"])
    except (ValueError, KeyError, TypeError):
        return (
            f"{response.request.url.netloc.decode()} answered {response.status_code} {response.reason_phrase}"
        )
