"""Errors over HTTP: a status, and the body `{"error": {"code", "message", "hint"}}`."""

import json
from collections.abc import Awaitable, Callable
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from brains import errors
from gardener.settings import describe

_STATUS = {
    errors.TooLarge: 413,
    errors.InvalidInput: 422,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.Unauthorized: 401,
    errors.Forbidden: 403,
    errors.RateLimited: 429,
    errors.DiskFull: 507,
    errors.Unavailable: 503,
}


class ErrorDetail(BaseModel):
    code: str
    message: str
    hint: str | None


class ErrorBody(BaseModel):
    error: ErrorDetail


class InternalError(errors.GardenerError):
    """An exception that Gardener did not expect. Its text stays in the log."""

    code = "internal_error"


def status_of(error: errors.GardenerError) -> int:
    return next((status for kind, status in _STATUS.items() if isinstance(error, kind)), 500)


def error_response(error: errors.GardenerError) -> Response:
    return _response(status_of(error), error.code, error.message, error.hint)


def as_error(raised: BaseException, hint_for_bad_request: str | None) -> errors.GardenerError:
    """Whatever a request raised, as an error that a user can be shown."""
    match raised:
        case errors.GardenerError():
            return raised
        case HTTPException(__cause__=errors.GardenerError() as cause):  # met in reading the body
            return cause
        case RequestValidationError():
            problems = [each | {"loc": each["loc"][1:] or each["loc"]} for each in raised.errors()]
            return errors.InvalidInput(f"Bad request: {describe(problems)}.", hint_for_bad_request)
    hint = "The daemon's log has the details."
    if isinstance(raised, ImportError):  # some modules are loaded at their first use
        hint = "If it was upgraded while it ran, run `gardener down && gardener up`."
    return InternalError(f"Gardener failed with {type(raised).__name__}.", hint)


def is_from_router(raised: HTTPException) -> bool:
    """Whether the framework refused the request, as for an unknown path or method."""
    return not isinstance(raised.__cause__, errors.GardenerError)


async def answer_with_json(request: Request, raised: Exception) -> Response:
    if isinstance(raised, HTTPException) and is_from_router(raised):
        code = HTTPStatus(raised.status_code).name.lower()
        response = _response(raised.status_code, code, raised.detail, "See /openapi.json.")
        response.headers.update(raised.headers or {})
        return response
    return error_response(as_error(raised, "Send JSON, as /openapi.json describes it."))


def handle_errors(
    app: FastAPI, answer: Callable[[Request, Exception], Awaitable[Response]]
) -> None:
    for kind in (errors.GardenerError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, answer)


def _response(status: int, code: str, message: str, hint: str | None) -> Response:
    body = json.dumps({"error": {"code": code, "message": message, "hint": hint}})
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return Response(body, status, headers, "application/json")
