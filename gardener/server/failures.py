"""Every failure as `{"error": {"code", "message", "hint"}}`."""

import json
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from brains import errors
from gardener.settings_file import describe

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


class Problem(BaseModel):
    code: str
    message: str
    hint: str | None


class Failure(BaseModel):
    error: Problem


def status_of(error: errors.GardenerError) -> int:
    return next((status for kind, status in _STATUS.items() if isinstance(error, kind)), 500)


def failure(error: errors.GardenerError) -> Response:
    return _response(status_of(error), error.code, error.message, error.hint)


def explain_failures(app: FastAPI) -> None:
    @app.exception_handler(errors.GardenerError)
    async def expected(request: Request, error: errors.GardenerError) -> Response:
        return failure(error)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        problems = [each | {"loc": each["loc"][1:] or each["loc"]} for each in error.errors()]
        hint = "Send JSON, as /openapi.json describes it."
        return failure(errors.InvalidInput(f"Bad request: {describe(problems)}.", hint))

    @app.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> Response:
        if isinstance(error.__cause__, errors.GardenerError):  # met while FastAPI read the body
            return failure(error.__cause__)
        code = HTTPStatus(error.status_code).name.lower()
        response = _response(error.status_code, code, error.detail, "See /openapi.json.")
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(Exception)
    async def unexpected(request: Request, error: Exception) -> Response:
        message = f"Gardener failed with {type(error).__name__}."
        hint = "The daemon's log has the details."
        if isinstance(error, ImportError):  # some modules are loaded at their first use
            hint = "If it was upgraded while it ran, run `gardener down && gardener up`."
        return _response(500, "internal_error", message, hint)


def _response(status: int, code: str, message: str, hint: str | None) -> Response:
    body = json.dumps({"error": {"code": code, "message": message, "hint": hint}})
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return Response(body, status, headers, "application/json")
