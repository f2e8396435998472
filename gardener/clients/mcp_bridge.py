"""`gardener mcp`: an MCP server on stdio, which lists the tools and has the daemon run them.

A client starts its first turn without a server that is slow to list its tools, and importing the
SDK takes seconds on a busy machine. So this module speaks the five messages that it needs by
itself, and imports what reaches the daemon only once the tools are listed.
"""

import json
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from brains.errors import GardenerError, Unavailable

Json = dict[str, Any]

_LISTING = os.path.join(os.path.dirname(__file__), "mcp_tools.json")
_HANDSHAKE_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
_STATELESS_VERSION = "2026-07-28"  # it has no handshake: each request names it
_META = "io.modelcontextprotocol/"
_TIMEOUT_S = 55  # Codex gives a call 60

_PARSE_ERROR, _INVALID_REQUEST, _NO_METHOD, _INVALID_PARAMS = -32700, -32600, -32601, -32602
_UNSUPPORTED_VERSION = -32022


class Bridge:
    """One MCP connection."""

    def __init__(self, identity: str, folder: str, brain: str | None) -> None:
        with open(_LISTING, "rb") as file:
            self._listing = json.load(file)
        self._relay = Relay(identity, os.path.abspath(folder), brain)
        self._lock = threading.Lock()  # for stdout, and for the two below
        self._running: set[object] = set()  # the ids of calls that are not answered or cancelled
        self._receipts: dict[object, str] = {}  # by the id of the call that they came with

    def serve(self) -> None:
        """Until stdin closes."""
        for line in filter(bytes.strip, sys.stdin.buffer):
            try:
                message = json.loads(line)
            except (ValueError, RecursionError):
                self._refuse(None, _PARSE_ERROR, "The line is not JSON.")
                continue
            if not isinstance(message, dict) or not isinstance(message.get("id", 0), int | str):
                self._refuse(None, _INVALID_REQUEST, "The line is not a JSON-RPC message.")
            elif "method" in message:
                try:
                    self._receive(message.get("id"), message["method"], message.get("params") or {})
                except (AttributeError, LookupError, TypeError):
                    if "id" in message:
                        self._refuse(message["id"], _INVALID_PARAMS, "The parameters are invalid.")

    def _receive(self, id: object, method: str, params: Json) -> None:
        version = (params.get("_meta") or {}).get(f"{_META}protocolVersion")
        if id is None:
            if method == "notifications/cancelled":
                self._cancel(params["requestId"])
        elif version not in (None, _STATELESS_VERSION, *_HANDSHAKE_VERSIONS):
            data = {"supported": [_STATELESS_VERSION], "requested": version}
            self._refuse(id, _UNSUPPORTED_VERSION, "Unsupported protocol version", data=data)
        elif method == "tools/call":
            self._start_call(id, params["name"], params.get("arguments") or {}, version)
        elif (result := self._describe(method, params, version)) is None:
            self._refuse(id, _NO_METHOD, "Method not found")
        else:
            with self._lock:
                self._answer(id, result, version)
            if method == "tools/list":  # hooks need the daemon too, and never start it themselves
                _detach(self._relay.start_early)

    def _describe(self, method: str, params: Json, version: str | None) -> Json | None:
        about = {"capabilities": {"tools": {}}, "instructions": self._listing["instructions"]}
        uncached = {"ttlMs": 0, "cacheScope": "private"} if version == _STATELESS_VERSION else {}
        match method:
            case "initialize":
                wanted = params["protocolVersion"]
                agreed = wanted if wanted in _HANDSHAKE_VERSIONS else _HANDSHAKE_VERSIONS[-1]
                return about | {"protocolVersion": agreed, "serverInfo": self._server_info()}
            case "server/discover":
                return about | uncached | {"supportedVersions": [_STATELESS_VERSION]}
            case "tools/list":
                return uncached | {"tools": self._listing["tools"]}
            case "ping":
                return {}
        return None

    def _start_call(self, id: object, name: str, arguments: Json, version: str | None) -> None:
        with self._lock:
            self._running.add(id)
            # Only now, since a client's cancellation can cross the answer that it drops.
            receipts, self._receipts = list(self._receipts.values()), {}

        def call() -> None:
            try:
                result, failed = self._relay.call(name, arguments, receipts), False
            except GardenerError as error:
                result, failed = {"text": " ".join(filter(None, (error.message, error.hint)))}, True
            except Exception as error:
                result, failed = {"text": f"Gardener failed with {type(error).__name__}."}, True
            with self._lock:
                if id in self._running:
                    self._running.remove(id)
                    if receipt := result.get("receipt"):
                        self._receipts[id] = receipt
                    content = [{"type": "text", "text": result["text"]}]
                    self._answer(id, {"content": content, "isError": failed}, version)

        _detach(call)

    def _cancel(self, id: object) -> None:
        with self._lock:
            self._running.discard(id)
            self._receipts.pop(id, None)

    def _answer(self, id: object, result: Json, version: str | None) -> None:
        if version == _STATELESS_VERSION:
            meta = {f"{_META}serverInfo": self._server_info()}
            result = result | {"resultType": "complete", "_meta": meta}
        _write({"id": id, "result": result})

    def _refuse(self, id: object, code: int, message: str, **more: object) -> None:
        with self._lock:
            _write({"id": id, "error": {"code": code, "message": message, **more}})

    def _server_info(self) -> Json:
        return {"name": "gardener", "version": self._listing["version"]}


class Relay:
    """One conversation's tool calls, on their way to the daemon. It starts that if need be."""

    def __init__(self, identity: str, folder: str, brain: str | None) -> None:
        self._identity = identity
        self._where: Json = {"folder": folder, "brain": brain, "started_at": time.time()}
        self._where["conversation"] = f"mcp/{os.urandom(8).hex()}"
        self._starting = threading.Lock()

    def start_early(self) -> None:
        with suppress(GardenerError, OSError):  # the first call will say why
            self._ensure_running()

    def call(self, name: str, arguments: Json, receipts: list[str]) -> Json:
        """A tool's result. `receipts` are those of earlier results that have reached the agent."""
        from urllib.parse import quote

        from gardener.clients.http import Client
        from gardener.clients.table import client_of
        from gardener.home import Home

        self._ensure_running()
        daemon = Client(Home.from_environment(), self._identity, timeout_s=_TIMEOUT_S)
        for receipt in receipts:
            daemon.call("POST", f"/v1/context/{receipt}")
        client = client_of(self._identity)
        body = {"arguments": arguments, "confirms": True, "client": client and client.name}
        return dict(daemon.call("POST", f"/v1/tools/{quote(name, safe='')}", self._where | body))

    def _ensure_running(self) -> None:
        from gardener.clients import launch
        from gardener.clients.http import daemon_url
        from gardener.home import Home

        home = Home.from_environment()
        with self._starting:
            if home.stopped.exists() and not daemon_url(home):
                raise Unavailable(
                    "Gardener is unavailable: it was stopped with `gardener down`.",
                    "A person can start it with `gardener up`.",
                )
            launch.ensure_running(home)


def _write(message: Json) -> None:
    line = json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n"
    with suppress(BrokenPipeError):  # the client has gone, and stdin is about to close
        while line:
            line = line[os.write(sys.stdout.fileno(), line) :]


def _detach(work: Callable[[], None]) -> None:
    """Runs work on a daemon thread, so that no stuck call outlives the client."""
    threading.Thread(target=work, daemon=True).start()
