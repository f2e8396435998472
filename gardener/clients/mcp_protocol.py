"""The tools as an MCP server over HTTP. Only this module needs the SDK."""

import json
import logging
from collections.abc import Awaitable, Callable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import mcp.types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from brains.errors import GardenerError, NotFound

LISTING = Path(__file__).with_name("mcp_tools.json")  # written from gardener/api/tools.py

# Given a tool's name, its arguments, and the HTTP request if there is one.
Backend = Callable[[str, Mapping[str, Any], Any], Awaitable[str]]

_log = logging.getLogger(__name__)


def over_http(backend: Backend) -> StreamableHTTPSessionManager:
    logging.getLogger("mcp").setLevel(logging.WARNING)  # it would log each request
    return StreamableHTTPSessionManager(_server(backend), json_response=True, stateless=True)


def _server(backend: Backend) -> Server[Any]:
    listing = json.loads(LISTING.read_text())
    listed = [types.Tool.model_validate(each) for each in listing["tools"]]
    names = [tool.name for tool in listed]

    async def list_tools(context: object, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=listed)

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            if params.name not in names:
                hint = f"The tools are: {', '.join(names)}."
                raise NotFound(f"There is no tool named {params.name!r}.", hint)
            return _result(await backend(params.name, params.arguments or {}, context.request))
        except GardenerError as error:
            return _result(" ".join(filter(None, (error.message, error.hint))), failed=True)
        except Exception as error:
            _log.exception("tool_failed")
            return _result(f"Gardener failed with {type(error).__name__}.", failed=True)

    return Server(
        "gardener",
        version=version("gardenerd"),
        instructions=listing["instructions"],
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def _result(text: str, *, failed: bool = False) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=failed)
