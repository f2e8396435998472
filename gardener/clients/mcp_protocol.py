"""The tools as an MCP server, over whatever carries them out. Only this module needs the SDK."""

import logging
from collections.abc import Awaitable, Callable, Mapping
from importlib.metadata import version
from typing import Any

import mcp.types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from brains.errors import GardenerError
from gardener.clients.mcp_tools import INSTRUCTIONS, TOOLS, description, input_schema

# Given a tool's name, its arguments, and the HTTP request if there is one.
Backend = Callable[[str, Mapping[str, Any], Any], Awaitable[str]]

_log = logging.getLogger(__name__)


async def over_stdio(backend: Backend) -> None:
    """Until stdin closes. Meanwhile the SDK points descriptor 1 at stderr."""
    server = _server(backend)
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


def over_http(backend: Backend) -> StreamableHTTPSessionManager:
    logging.getLogger("mcp").setLevel(logging.WARNING)  # it would log each request
    return StreamableHTTPSessionManager(_server(backend), json_response=True, stateless=True)


def _server(backend: Backend) -> Server[Any]:
    listed = [
        types.Tool(
            name=name,
            description=description(tool),
            input_schema=input_schema(tool),
            annotations=types.ToolAnnotations(
                read_only_hint=tool.read_only,
                destructive_hint=None if tool.read_only else False,
                open_world_hint=False,
            ),
        )
        for name, tool in TOOLS.items()
    ]

    async def list_tools(context: object, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=listed)

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            return _result(await backend(params.name, params.arguments or {}, context.request))
        except GardenerError as error:
            return _result(" ".join(filter(None, (error.message, error.hint))), failed=True)
        except Exception as error:
            _log.exception("tool_failed")
            return _result(f"Gardener failed with {type(error).__name__}.", failed=True)

    return Server(
        "gardener",
        version=version("gardenerd"),
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def _result(text: str, *, failed: bool = False) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=failed)
