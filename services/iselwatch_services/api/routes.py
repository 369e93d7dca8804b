"""A route for each operation, and the two that take a stream of bytes."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from inspect import Parameter, Signature, getdoc
from tempfile import SpooledTemporaryFile
from typing import IO, Annotated, Any

from fastapi import APIRouter, Header, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from iselwatch_services.access.tokens import Scope
from iselwatch_services.api.guard import GuardedRoute, TheService, limited, needs
from iselwatch_services.corpora.catalog import Corpus, store_corpus, store_module
from iselwatch_services.corpora.content import clean, digest_of
from iselwatch_services.corpora.names import checked_name
from iselwatch_services.corpora.sources import read_upload
from iselwatch_services.corpora.uploads import Digest
from iselwatch_services.errors import InputError
from iselwatch_services.operation import Operation
from iselwatch_services.operations import OPERATIONS, Service
from iselwatch_services.paging import Id, Line
from iselwatch_services.settings import MIB

router = APIRouter(route_class=GuardedRoute)
_BYTES = {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}
_UPLOAD = needs(Scope.SUBMIT, requestBody={"required": True, **_BYTES})
_Key = Annotated[str, Path(pattern=r"^[0-9a-f]{1,64}$")]
_IdempotencyKey = Annotated[
    Line | None, Header(description="Sent again with the same request, it gives what the first started.")
]


def _add_route(operation: Operation[..., Any]) -> None:
    types: dict[str, Any] = {name: Id if name.endswith("_id") else _Key for name in operation.in_path}
    for name, kind in operation.inputs.items():
        types[name] = {"query": Annotated[kind, Query()], "idempotency_key": _IdempotencyKey}.get(name, kind)
    is_raw = operation.response is bytes

    def endpoint(service: Service, **given: Any) -> Any:
        answer = service.perform(operation, *(given[name] for name in types))
        if is_raw:
            return Response(answer, 200, {"X-Content-Type-Options": "nosniff"}, "application/octet-stream")
        return answer

    defaults = {"idempotency_key": None}
    vars(endpoint)["__signature__"] = Signature(
        [
            Parameter(
                name, Parameter.KEYWORD_ONLY, annotation=kind, default=defaults.get(name, Parameter.empty)
            )
            for name, kind in {"service": TheService, **types}.items()
        ]
    )
    raw: dict[str, Any] = {"response_class": Response, "responses": {200: _BYTES}}
    router.add_api_route(
        operation.path,
        endpoint,
        methods=[operation.method],
        name=operation.name,
        description=getdoc(operation.handler),
        tags=[operation.path.split("/")[1]],
        status_code=operation.status,
        openapi_extra=needs(operation.scope),
        **(raw if is_raw else {"response_model": operation.response}),
    )


for _operation in OPERATIONS:
    _add_route(_operation)


@router.put("/modules/{digest}", status_code=204, tags=["modules"], openapi_extra=_UPLOAD)
async def upload_module(digest: Digest, request: Request, service: TheService) -> None:
    def store(body: IO[bytes]) -> None:
        content = clean(body.read())
        if digest_of(content) != digest:
            raise InputError(f"the body's digest is {digest_of(content)}, not {digest}")
        store_module(service.db, content)

    async with _spooled(limited(request, service.settings.max_module_mib * MIB, "a module")) as body:
        await run_in_threadpool(store, body)


@router.post("/corpora/archive", status_code=201, tags=["corpora"], openapi_extra=_UPLOAD)
async def upload_archive(name: Line, request: Request, service: TheService) -> Corpus:
    """Upload a whole corpus, with its policy, as one tar or zip archive."""
    checked_name(name)
    async with _spooled(limited(request, service.settings.max_archive_mib * MIB, "an archive")) as body:
        return await run_in_threadpool(store_corpus, service.db, name, read_upload(body, service.settings))


@asynccontextmanager
async def _spooled(request: Request) -> AsyncIterator[IO[bytes]]:
    with SpooledTemporaryFile(4 * MIB) as file:
        async for chunk in request.stream():
            file.write(chunk)
        file.seek(0)
        yield file
