"""Routes for uploading modules and naming corpora."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from tempfile import SpooledTemporaryFile
from typing import IO

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool

from iselwatch_services.access.tokens import Scope
from iselwatch_services.api.guard import GuardedRoute, TheContext, TheService, limited, needs
from iselwatch_services.corpora import catalog
from iselwatch_services.corpora.archives import read_archive
from iselwatch_services.corpora.catalog import Corpus
from iselwatch_services.corpora.content import clean, digest_of
from iselwatch_services.corpora.names import checked_name
from iselwatch_services.corpora.sources import storable_path
from iselwatch_services.corpora.uploads import Digest, Digests, Manifest
from iselwatch_services.errors import InputError, TooLargeError
from iselwatch_services.settings import MIB, Settings
from iselwatch_services.text import Line

router = APIRouter(route_class=GuardedRoute, tags=["corpora"])
_BYTES = {
    "required": True,
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
}


@router.post("/modules/missing", openapi_extra=needs(Scope.SUBMIT))
def find_missing_modules(wanted: Digests, context: TheContext) -> Digests:
    """Which of these modules the server lacks."""
    _check_count(len(wanted.digests), context.settings)
    with context.service.db.read() as conn:
        return Digests(digests=catalog.missing_modules(conn, wanted.digests))


@router.put("/modules/{digest}", status_code=204, openapi_extra=needs(Scope.SUBMIT, requestBody=_BYTES))
async def upload_module(digest: Digest, request: Request, context: TheContext) -> None:
    def store(body: IO[bytes]) -> None:
        content = clean(body.read())
        if digest_of(content) != digest:
            raise InputError(f"the body's digest is {digest_of(content)}, not {digest}")
        catalog.store_module(context.service.db, content)

    async with _spooled(limited(request, context.settings.max_module_mib * MIB, "a module")) as body:
        await run_in_threadpool(store, body)


@router.post("/corpora", status_code=201, openapi_extra=needs(Scope.SUBMIT))
def create_corpus(manifest: Manifest, context: TheContext) -> Corpus:
    """Name a set of uploaded modules. Another set under the same name becomes its next version."""
    _check_count(len(manifest.modules), context.settings)
    return catalog.create_corpus(context.service.db, checked_name(manifest.name), manifest.modules)


@router.post("/corpora/archive", status_code=201, openapi_extra=needs(Scope.SUBMIT, requestBody=_BYTES))
async def upload_archive(name: Line, request: Request, context: TheContext) -> Corpus:
    """Upload a whole corpus as one tar or zip archive."""
    checked_name(name)
    async with _spooled(limited(request, context.settings.max_archive_mib * MIB, "an archive")) as body:
        found = read_archive(body, "the upload", context.settings)
        contents = ((storable_path(path), clean(content)) for path, content in found)
        return await run_in_threadpool(catalog.store_corpus, context.service.db, name, contents)


@router.get("/corpora")
def list_corpora(service: TheService) -> list[Corpus]:
    return service.list_corpora()


def _check_count(count: int, settings: Settings) -> None:
    if count > settings.max_files:
        raise TooLargeError(f"a corpus may have at most {settings.max_files:,} modules")


@asynccontextmanager
async def _spooled(request: Request) -> AsyncIterator[IO[bytes]]:
    with SpooledTemporaryFile(4 * MIB) as file:
        async for chunk in request.stream():
            file.write(chunk)
        file.seek(0)
        yield file
