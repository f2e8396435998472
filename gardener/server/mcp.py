"""MCP over streamable HTTP, at /mcp. `Guard` has checked the host, origin and token by now."""

import asyncio
import re
import secrets
import time
from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

from cachetools import LRUCache
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.types import Message, Receive, Scope, Send

from gardener.agents.agents import Agents
from gardener.agents.conversations import MAX_CONVERSATIONS, SHARED_CONVERSATION
from gardener.api.operation import Call
from gardener.api.tools import ToolCall, call_tool

if TYPE_CHECKING:
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

_SESSION = "mcp-session-id"
_SESSION_NAME = re.compile(r"(?P<started_at>[0-9]{1,12}\.[0-9]+)-\w+")
_CANCELLATION = re.compile(rb'"method"\s*:\s*"notifications\\?/cancelled"')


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
        self._cancelled_at: LRUCache[tuple[str, str], float] = LRUCache(MAX_CONVERSATIONS)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def naming_the_session(message: Message) -> None:
            # Clients send the name back, which is all that it takes to tell conversations apart.
            if message["type"] == "http.response.start" and _SESSION not in Headers(scope=scope):
                MutableHeaders(scope=message)[_SESSION] = (
                    f"{time.time():.6f}-{secrets.token_hex(8)}"
                )
            await send(message)

        async def noting_cancellations() -> Message:
            # Without sessions, the SDK cannot tell the call that is meant, which so runs on.
            message = await receive()
            if _CANCELLATION.search(message.get("body", b"")):
                self._cancelled_at[_conversation_of(Request(scope))] = time.monotonic()
            return message

        manager = await self._started()
        await manager.handle_request(scope, noting_cancellations, naming_the_session)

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
        began, caller, key = time.monotonic(), request.state.caller, _conversation_of(request)
        session = _SESSION_NAME.fullmatch(key[1].removeprefix(SHARED_CONVERSATION))
        body = ToolCall(
            brain=request.query_params.get("brain"),
            conversation=key[1],
            arguments=dict(arguments),
            confirms=True,
            started_at=float(session["started_at"]) if session else None,
        )
        output = await call_tool(Call(self._agents, caller), name, body)
        cancelled = self._cancelled_at.get(key, -1) >= began
        if output.receipt and not cancelled and not await request.is_disconnected():
            self._agents.injector.confirm(caller, output.receipt)
        return output.text


def _conversation_of(request: Request) -> tuple[str, str]:
    """The token's name, and the conversation's."""
    name = request.query_params.get("conversation") or request.headers.get(_SESSION, "")
    return request.state.caller.name, f"{SHARED_CONVERSATION}{name[:200]}"
