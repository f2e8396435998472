"""`gardener mcp`: an MCP server on stdio, which lists the tools and has the daemon run them."""

import asyncio
import secrets
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

from brains.errors import GardenerError, Unavailable
from gardener.clients import launch
from gardener.clients.http import Client, daemon_url
from gardener.home import Home

_TIMEOUT_S = 55  # Codex gives a call 60

_Value = TypeVar("_Value")


class Relay:
    """One MCP conversation, whose tool calls go to the daemon. It starts the daemon if need be."""

    def __init__(self, home: Home, identity: str, folder: str, brain: str | None) -> None:
        self._home = home
        self._client = Client(home, identity, timeout_s=_TIMEOUT_S)
        conversation = f"mcp/{secrets.token_hex(8)}"
        self._where = {"folder": folder, "brain": brain, "conversation": conversation}
        self._starting = threading.Lock()

    def serve(self) -> None:
        _detached(self._start_early)  # hooks need the daemon too, and never start it themselves
        from gardener.clients.mcp_protocol import over_stdio

        asyncio.run(over_stdio(self._call))

    async def _call(self, name: str, arguments: Mapping[str, Any], _: object) -> str:
        def relay() -> str:
            self._ensure_running()
            body = self._where | {"arguments": arguments}
            return str(self._client.call("POST", f"/v1/tools/{name}", body)["text"])

        return await asyncio.wrap_future(_detached(relay))

    def _start_early(self) -> None:
        with suppress(GardenerError):  # the first call will say why
            self._ensure_running()

    def _ensure_running(self) -> None:
        with self._starting:
            if self._home.stopped.exists() and not daemon_url(self._home):
                raise Unavailable(
                    "Gardener is unavailable: it was stopped with `gardener down`.",
                    "A person can start it with `gardener up`.",
                )
            launch.ensure_running(self._home)


def _detached(work: Callable[[], _Value]) -> Future[_Value]:
    """Runs work on a daemon thread, so that no stuck call outlives the client."""
    future: Future[_Value] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
