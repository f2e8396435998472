"""The console as an application of its own: its routes, its headers and its error pages."""

from fastapi import Depends, FastAPI, Request, Response
from fastapi.staticfiles import StaticFiles
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from brains.errors import GardenerError, InvalidInput, NotFound
from gardener.api.errors import as_error, error_response, handle_errors, is_from_router, status_of
from gardener.console import auth, blocks, brains, decisions, memories
from gardener.console.pages import render

ROUTERS = (brains.router, memories.router, decisions.router, blocks.router)

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # under no-referrer, a browser's Origin can be "null"
    "X-Content-Type-Options": "nosniff",
}


def _build() -> ASGIApp:
    app = FastAPI(openapi_url=None)
    app.mount("/console/static", StaticFiles(packages=[(__package__, "static")]))
    app.include_router(auth.router)
    for router in ROUTERS:
        app.include_router(router, dependencies=[Depends(auth.signed_in)])
    handle_errors(app, _explain)
    return _with_headers(app)


async def _explain(request: Request, raised: Exception) -> Response:
    """A page for a page. For a change, the JSON that the script shows beside the form."""
    error = _understood(raised)
    if request.method != "GET":
        return error_response(error)
    return render(request, "error", {"error": error}, status_of(error))


def _understood(raised: Exception) -> GardenerError:
    if not (isinstance(raised, HTTPException) and is_from_router(raised)):
        return as_error(raised, hint_for_bad_request=None)
    if raised.status_code in (404, 405):
        return NotFound("The console has no such page.")
    return InvalidInput(raised.detail)


def _with_headers(app: ASGIApp) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                # A static file is checked for a newer version. A memory must leave no copy on disk.
                headers["Cache-Control"] = "no-cache" if "etag" in headers else "no-store"
            await send(message)

        await app(scope, receive, sending)

    return guarded


console = _build()
