"""Errors as HTTP answers: a status, and one line in `detail`."""

import json
from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.requests import ClientDisconnect

from iselwatch_services.errors import (
    ConflictError,
    DatabaseSetupError,
    InputError,
    NotFoundError,
    TooLargeError,
    UnavailableError,
)
from iselwatch_services.text import describe_problem

STATUSES: Mapping[type[Exception], int] = {
    NotFoundError: 404,
    ConflictError: 409,
    TooLargeError: 413,
    InputError: 422,
    UnavailableError: 503,
}


class Problem(BaseModel):
    detail: str


RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"model": Problem, "description": description}
    for status, description in {
        400: "The body cannot be read.",
        401: "No token, or an unknown or revoked one.",
        403: "The token's scope is too narrow.",
        404: "No such thing.",
        409: "The present state does not allow it.",
        413: "Past a stated limit.",
        422: "The request is wrong.",
        503: "The database cannot be reached; try again.",
    }.items()
}


def answer_errors(app: FastAPI) -> None:
    async def answer(_request: Request, error: Exception) -> Response:
        if isinstance(error, RequestValidationError):
            if isinstance(error.body, bytes):  # FastAPI parses only what is declared as JSON
                return _problem(422, "send the body with `Content-Type: application/json`")
            return _problem(422, describe_problem(error.errors()[0]))
        if isinstance(error, ClientDisconnect):
            return _problem(400, "the upload was cut short")
        if isinstance(
            error, UnavailableError | DatabaseSetupError
        ):  # its text names the database's host and user
            return _problem(503, "the server cannot reach its database")
        return _problem(
            next(status for kind, status in STATUSES.items() if isinstance(error, kind)), str(error)
        )

    for kind in (*STATUSES, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(kind, answer)


def _problem(status: int, detail: str) -> Response:
    # ASCII-escaped, since the detail may quote input that is not valid Unicode.
    return Response(json.dumps({"detail": detail}), status, media_type="application/json")
