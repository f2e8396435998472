"""The ASGI application: the operations, MCP, the console, and the two routes that need no token."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from gardener.agents.agents import Agents
from gardener.api import OPERATIONS
from gardener.api.errors import ErrorBody, answer_with_json, handle_errors
from gardener.console import auth
from gardener.daemon.daemon import Daemon
from gardener.server.guard import Guard
from gardener.server.mcp import McpEndpoint
from gardener.server.metrics import scrape
from gardener.server.routes import add_route, with_released_names

_ERRORS: dict[int | str, dict[str, Any]] = {key: {"model": ErrorBody} for key in ("4XX", "5XX")}

_health = APIRouter(tags=["health"], responses=_ERRORS)


@_health.get("/healthz")
async def healthz(request: Request) -> dict[str, str]:
    """The daemon answers. How each brain is doing is in its status."""
    return {"status": "ok", "version": request.app.version}


@_health.get("/metrics", response_class=Response)
async def metrics(request: Request) -> Response:
    return Response(await scrape(request.state.agents.daemon), media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _version_one() -> APIRouter:
    documented_token = Depends(HTTPBearer(auto_error=False))  # `Guard` is what checks it
    router = APIRouter(dependencies=[documented_token], responses=_ERRORS)
    for operation in OPERATIONS:
        add_route(router, operation)
    router.add_api_route("/v1/console/link", auth.sign_in_link, methods=["POST"], tags=["console"])
    return router


# Built once, since that is slow. A route finds its daemon in `request.state`.
_ROUTES = [*_health.routes, *_version_one().routes]


def build_app(daemon: Daemon) -> FastAPI:
    agents = Agents(daemon)
    mcp = McpEndpoint(agents)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, object]]:
        async with agents.running():
            yield {"agents": agents, "sign_ins": auth.SignIns(daemon.tokens)}
            await mcp.close()

    app = _Application(
        title="Gardener",
        version=version("gardenerd"),
        lifespan=lifespan,
        docs_url=None,  # FastAPI's own documentation pages load their script from the network
        redoc_url=None,
    )
    app.add_middleware(Guard, daemon=daemon)
    handle_errors(app, answer_with_json)
    app.router.routes += _ROUTES
    app.router.routes += [Route(path, mcp) for path in ("/mcp", "/mcp/")]
    app.router.routes += [Route(path, _Console()) for path in ("/", "/console/{page:path}")]
    return app


class _Application(FastAPI):
    def openapi(self) -> dict[str, Any]:
        return with_released_names(super().openapi())


class _Console:
    """The console, loaded at the first visit so that a daemon starts without its templates."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        from gardener.console.app import console

        await console(scope, receive, send)
