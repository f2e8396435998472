"""A small shop, and conversations about it."""

import asyncio
import json
import os
import sys
from contextlib import asynccontextmanager

from gardener.clients.adapters import Adapter

PAY = """\
def charge(order):
    for attempt in range(3):
        if gateway(order):
            return True
    return False


def refund(order):
    return gateway(-order)
"""
FILES = {"pay.py": PAY, "web/views.py": "def index():\n    return 'hello'\n"}
FACT = "Charging an order tries the gateway 3 times before giving up."
QUESTION = "How often does charging try the gateway?"
PATIENT = ("--deadline-ms", "120000")  # a busy machine must not fail a test


def edit_charge(folder, tries=5):
    (folder / "pay.py").write_text(PAY.replace("range(3)", f"range({tries})"))


def environment(home):
    inherited = {key: value for key, value in os.environ.items() if "GARDENER_" not in key}
    return inherited | {"GARDENER_HOME": str(home.data)}


def hook_input(name, folder, session="one", **fields):
    return {"hook_event_name": name, "session_id": session, "cwd": str(folder), **fields}


async def run_hook(home, given, *arguments, **options):
    """What a real hook process prints. It must exit 0 and say nothing on stderr."""
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "gardener", "hook", *arguments),
        env=environment(home),
        **{"stdin": -1, "stdout": -1, "stderr": -1} | options,
    )
    out, errors = await process.communicate(
        json.dumps(given).encode() if isinstance(given, dict) else given
    )
    assert (process.returncode, errors) == (0, b"")
    return out


class Talk:
    """One Claude Code conversation, relayed as the hook does but with no process."""

    def __init__(self, garden, folder, session="one", client=None, **fields):
        self.garden, self.folder, self.session = garden, folder, session
        self.client, self.fields = client, fields

    async def hook(self, name, printed=True, **fields):
        event = Adapter().event_of(
            hook_input(name, self.folder, self.session, **self.fields, **fields)
        )
        client = self.client or self.garden.agent
        context = await self.garden.call("POST", "/v1/context", event, client)
        if printed and context["text"]:
            await self.garden.call("POST", f"/v1/context/{context['receipt']}", client=client)
        return context["text"]

    async def start(self, source="startup", **options):
        return await self.hook("SessionStart", source=source, **options)

    async def ask(self, prompt=QUESTION, **options):
        return await self.hook("UserPromptSubmit", prompt=prompt, **options)

    async def use(self, tool, path, when="PostToolUse"):
        return await self.hook(
            when, tool_name=tool, tool_input={"file_path": str(self.folder / path)}
        )

    async def reply(self, text):
        return await self.hook("Stop", last_assistant_message=text)

    async def end(self):
        return await self.hook("SessionEnd")


class Tools:
    """The official MCP client."""

    def __init__(self, client):
        self.client = client

    async def __call__(self, name, fails=False, **arguments):
        result = await self.client.call_tool(name, arguments)
        [content] = result.content
        assert result.is_error == fails, content.text
        return content.text


@asynccontextmanager
async def over_http(garden, query="", token=None, **options):
    import httpx2
    from mcp import Client
    from mcp.client.streamable_http import streamable_http_client

    token = token or (garden.home.tokens / "agent").read_text()
    headers = {"Authorization": f"Bearer {token}"}
    async with httpx2.AsyncClient(headers=headers, timeout=None, trust_env=False) as http:
        transport = streamable_http_client(f"{garden.daemon.url}/mcp{query}", http_client=http)
        async with Client(transport, **options) as client:
            yield Tools(client)


@asynccontextmanager
async def over_stdio(command, folder, env):
    from mcp import Client, StdioServerParameters
    from mcp.client.stdio import stdio_client

    server = StdioServerParameters(command=command[0], args=command[1:], cwd=folder, env=env)
    async with Client(stdio_client(server, errlog=sys.__stderr__)) as client:
        yield Tools(client)
