"""The ASGI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import Depends, FastAPI
from fastapi.security import HTTPBearer
from starlette.routing import Route

from gardener.agents.agents import Agents
from gardener.daemon.daemon import Daemon
from gardener.server.failures import Failure, explain_failures
from gardener.server.guard import Guard
from gardener.server.mcp import McpEndpoint
from gardener.server.routes.table import ROUTERS


def build_app(daemon: Daemon) -> FastAPI:
    agents = Agents(daemon)
    mcp = McpEndpoint(agents)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with agents.running():
            yield
            await mcp.close()

    app = FastAPI(
        title="Gardener",
        version=version("gardenerd"),
        lifespan=lifespan,
        docs_url=None,  # FastAPI's own documentation pages load their script from the network
        redoc_url=None,
    )
    app.state.daemon, app.state.agents = daemon, agents
    app.router.routes += [Route("/mcp", mcp), Route("/mcp/", mcp)]
    app.add_middleware(Guard, daemon=daemon)
    explain_failures(app)
    documented_token = Depends(HTTPBearer(auto_error=False))  # `Guard` is what checks it
    for router in ROUTERS:
        app.include_router(
            router,
            dependencies=[documented_token] if router.prefix.startswith("/v1") else [],
            responses={"4XX": {"model": Failure}, "5XX": {"model": Failure}},
        )
    return app
