"""What needs no token."""

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from gardener.server.dependencies import TheDaemon
from gardener.server.metrics import scrape

router = APIRouter(tags=["health"])


@router.get("/healthz")
async def healthz(request: Request) -> dict[str, str]:
    """The daemon answers. How each brain is doing is in its status."""
    return {"status": "ok", "version": request.app.version}


@router.get("/metrics", response_class=Response)
async def metrics(daemon: TheDaemon) -> Response:
    return Response(await scrape(daemon), media_type=CONTENT_TYPE_PLAIN_0_0_4)
