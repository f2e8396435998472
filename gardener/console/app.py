"""The console as an application of its own: its routes, its headers and its error pages."""

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from brains.errors import GardenerError, InvalidInput, NotFound
from gardener.agents.agents import Agents
from gardener.console import auth
from gardener.console.pages import alerts, blocks, files, memories, overview, recall, review
from gardener.console.rendering import render
from gardener.daemon.daemon import Daemon
from gardener.server.failures import failure, status_of
from gardener.settings_file import describe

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


def build_console(daemon: Daemon, agents: Agents) -> ASGIApp:
    app = FastAPI(openapi_url=None)
    app.state.daemon, app.state.agents = daemon, agents
    app.mount("/console/static", StaticFiles(packages=[(__package__, "static")]))
    app.include_router(auth.router)
    for page in (overview, review, memories, blocks, alerts, files, recall):
        app.include_router(page.router, dependencies=[Depends(auth.signed_in)])
    for kind in (GardenerError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, _explain)
    return _with_headers(app)


async def _explain(request: Request, raised: Exception) -> Response:
    """A page for a page. For a change, the JSON that the script shows beside the form."""
    error = _understood(raised)
    if request.method != "GET":
        return failure(error)
    return render(request, "error", {"error": error}, status_of(error))


def _understood(raised: Exception) -> GardenerError:
    match raised:
        case GardenerError():
            return raised
        case HTTPException(__cause__=GardenerError() as cause):
            return cause
        case HTTPException(status_code=404 | 405):
            return NotFound("The console has no such page.")
        case HTTPException():
            return InvalidInput(raised.detail)
        case RequestValidationError():
            problems = [each | {"loc": each["loc"][1:] or each["loc"]} for each in raised.errors()]
            return InvalidInput(f"Bad request: {describe(problems)}.")
    message = f"Gardener failed with {type(raised).__name__}."
    return GardenerError(message, "The daemon's log has the details.")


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
