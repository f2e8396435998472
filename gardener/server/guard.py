"""What every request passes before any route sees it: its host, origin, token and size."""

import ipaddress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from brains.errors import Forbidden, GardenerError, TooLarge
from gardener.api.errors import error_response
from gardener.daemon.daemon import Daemon

_NEED_A_TOKEN = ("v1", "mcp")


class Guard:
    """The middleware that makes these checks. It leaves the caller in `request.state.caller`."""

    def __init__(self, app: ASGIApp, daemon: Daemon) -> None:
        self._app = app
        self._daemon = daemon

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        limits = self._daemon.settings.limits
        setting = "max_import_bytes" if scope["path"].endswith("/import") else "max_request_bytes"
        size = _Size(receive, setting, getattr(limits, setting))
        try:
            self._check_sender(headers)
            if scope["path"].lstrip("/").partition("/")[0] in _NEED_A_TOKEN:
                caller = self._daemon.tokens.authenticate(headers.get("authorization"))
                scope.setdefault("state", {})["caller"] = caller
            size.check(int(headers.get("content-length", 0)))
        except GardenerError as error:
            return await error_response(error)(scope, receive, send)
        return await self._app(scope, size.receive, send)

    def _check_sender(self, headers: Headers) -> None:
        """A web page can reach loopback, under its own name or from its own origin."""
        server = self._daemon.settings.server
        host = headers.get("host", "").lower()
        name = _parts(f"//{host}")[1]
        named = {"localhost", *map(str.lower, (server.host, *server.allowed_hosts))}
        if name not in named and not _is_own_address(name, server.host):
            raise Forbidden(
                f"The host {host!r} is not this daemon's.", "Add it to [server] allowed_hosts."
            )
        origin = headers.get("origin")
        if origin is not None and _parts(origin.lower())[0] != host:
            raise Forbidden("Requests from other sites are refused.")


class _Size:
    """Counts a body as it arrives, since a request need not declare its length."""

    def __init__(self, receive: Receive, setting: str, limit: int) -> None:
        self._receive = receive
        self._setting = setting
        self._limit = limit
        self._received = 0

    def check(self, size: int) -> None:
        if size > self._limit:
            raise TooLarge(
                f"The request is larger than {self._limit:,} bytes.",
                f"Send less, or raise [limits] {self._setting}.",
            )

    async def receive(self) -> Message:
        message = await self._receive()
        self._received += len(message.get("body", b""))
        self.check(self._received)
        return message


def _parts(url: str) -> tuple[str, str]:
    """The host with its port, and without."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return "", ""
    return parts.netloc, parts.hostname or ""


def _is_own_address(name: str, listening_on: str) -> bool:
    try:
        return ipaddress.ip_address(name).is_loopback or listening_on in ("0.0.0.0", "::")
    except ValueError:
        return False
