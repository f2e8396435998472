"""The ASGI application: the operations, MCP, the console, and the two routes that need no token."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.openapi.utils import get_openapi
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from gardener.agents.agents import Agents
from gardener.api import OPERATIONS
from gardener.api.errors import answer_with_json, handle_errors
from gardener.console import auth
from gardener.daemon.daemon import Daemon
from gardener.server.guard import Guard
from gardener.server.mcp import McpEndpoint
from gardener.server.metrics import scrape
from gardener.server.routes import (
    ERRORS,
    OperationEndpoint,
    authenticated_router,
    with_released_names,
)

_health = APIRouter(tags=["health"], responses=ERRORS)


@_health.get("/healthz")
async def healthz(request: Request) -> dict[str, str]:
    """The daemon answers. How each brain is doing is in its status."""
    return {"status": "ok", "version": request.app.version}


@_health.get("/metrics", response_class=Response)
async def metrics(request: Request) -> Response:
    return Response(await scrape(request.state.agents.daemon), media_type=CONTENT_TYPE_PLAIN_0_0_4)


_sign_in = authenticated_router()
_sign_in.add_api_route("/v1/console/link", auth.sign_in_link, methods=["POST"], tags=["console"])

# Shared by every daemon of a process. A route finds its own in `request.state`.
_ENDPOINTS = [OperationEndpoint(operation) for operation in OPERATIONS]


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
    app.router.routes += [*_health.routes, *_sign_in.routes]
    app.router.routes += [
        Route(each.operation.path, each, methods=[each.operation.method]) for each in _ENDPOINTS
    ]
    app.router.routes += [Route(path, mcp) for path in ("/mcp", "/mcp/")]
    app.router.routes += [Route(path, _Console()) for path in ("/", "/console/{page:path}")]
    return app


class _Application(FastAPI):
    def openapi(self) -> dict[str, Any]:
        if self.openapi_schema is None:
            routers = [_health, *(endpoint.router for endpoint in _ENDPOINTS), _sign_in]
            routes = [route for router in routers for route in router.routes]
            document = get_openapi(title=self.title, version=self.version, routes=routes)
            self.openapi_schema = with_released_names(document)
        return self.openapi_schema


class _Console:
    """The console, loaded at the first visit so that a daemon starts without its templates."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        from gardener.console.app import console

        await console(scope, receive, send)
