"""The way into the console. Its pages are loaded at the first visit, and not at the start."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.security import HTTPBearer
from starlette.types import Receive, Scope, Send

from gardener.console.sessions import LINK_LIFETIME, SignIns


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[dict[str, object]]:
    yield {"console_sessions": SignIns(app.state.daemon.tokens)}


router = APIRouter(lifespan=_lifespan, tags=["console"])


@dataclass
class Link:
    url: str
    expires_in_s: float


@router.post("/v1/console/link", dependencies=[Depends(HTTPBearer(auto_error=False))])
async def sign_in_link(request: Request) -> Link:
    """A link that signs one browser in to the console, once, as the operator who asks."""
    code = request.state.console_sessions.invite(request.headers["authorization"])
    return Link(f"{request.base_url}console/sign-in?code={code}", LINK_LIFETIME.total_seconds())


class _Pages:
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        from gardener.console.app import build_console

        state = scope["app"].state
        if not hasattr(state, "console"):
            state.console = build_console(state.daemon, state.agents)
        await state.console(scope, receive, send)


for path in ("/", "/console/{page:path}"):
    router.add_route(path, _Pages(), include_in_schema=False)  # type: ignore[arg-type]
