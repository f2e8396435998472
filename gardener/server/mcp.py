"""MCP over streamable HTTP, at /mcp. `Guard` has checked the host, origin and token by now."""

import asyncio
import secrets
from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.types import Message, Receive, Scope, Send

from gardener.agents.agents import Agents
from gardener.api.operation import Call
from gardener.api.tools import ToolCall, call_tool

if TYPE_CHECKING:
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

_SESSION = "mcp-session-id"


class McpEndpoint:
    """The ASGI endpoint. The SDK is slow to import and large, so the first request loads it.

    It keeps no sessions, so clients that vanish leave nothing behind, and a restart ends none.
    """

    def __init__(self, agents: Agents) -> None:
        self._agents = agents
        self._manager: StreamableHTTPSessionManager | None = None
        self._starting = asyncio.Lock()
        self._closing = asyncio.Event()
        self._running: asyncio.Task[None] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def naming_the_session(message: Message) -> None:
            # Clients send the name back, which is all that it takes to tell conversations apart.
            if message["type"] == "http.response.start" and _SESSION not in Headers(scope=scope):
                MutableHeaders(scope=message)[_SESSION] = secrets.token_hex(8)
            await send(message)

        await (await self._started()).handle_request(scope, receive, naming_the_session)

    async def close(self) -> None:
        self._closing.set()
        if self._running:
            await self._running

    async def _started(self) -> "StreamableHTTPSessionManager":
        async with self._starting:
            if self._manager is None:
                sdk = await asyncio.to_thread(import_module, "gardener.clients.mcp_protocol")
                manager, ready = sdk.over_http(self._call), asyncio.Event()
                self._running = asyncio.create_task(self._run(manager, ready))
                await ready.wait()
                self._manager = manager
            return self._manager

    async def _run(self, manager: "StreamableHTTPSessionManager", ready: asyncio.Event) -> None:
        async with manager.run():  # a task group, which must end in the task that began it
            ready.set()
            await self._closing.wait()

    async def _call(self, name: str, arguments: Mapping[str, Any], request: Request) -> str:
        query = request.query_params
        conversation = query.get("conversation") or request.headers.get(_SESSION, "")
        body = ToolCall(
            brain=query.get("brain"),
            conversation=f"mcp/{conversation[:200]}",
            arguments=dict(arguments),
        )
        return (await call_tool(Call(self._agents, request.state.caller), name, body)).text
