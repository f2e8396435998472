"""A client of the daemon's HTTP interface. Hooks import this: it stays in the standard library."""

import json
import os
from collections.abc import Mapping
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from brains.errors import GardenerError, Unauthorized, Unavailable
from gardener import lock
from gardener.home import Home


class NotRunning(Unavailable):
    """No daemon listens."""

    def __init__(self) -> None:
        super().__init__("Gardener is not running.", "Start it with `gardener up`.")


class Refused(GardenerError):
    """The daemon's own error, as it sent it."""

    def __init__(self, status: int, problem: Mapping[str, Any]) -> None:
        super().__init__(problem["message"], problem.get("hint"))
        self.status = status
        self.problem = problem


def daemon_url(home: Home) -> str | None:
    """Where the daemon listens. The address of one that is gone may now be another program's."""
    if url := os.environ.get("GARDENER_URL"):
        return url
    try:
        return str(json.loads(home.address.read_bytes())["url"]) if lock.is_held(home) else None
    except FileNotFoundError:
        return None


def brain_path(name: str, *segments: str) -> str:
    return "/".join(["/v1/brains", *(quote(each, safe="") for each in (name, *segments))])


class Client:
    """A caller of the daemon, with the token in GARDENER_TOKEN or else in `tokens/<identity>`."""

    def __init__(
        self, home: Home, identity: str, *, timeout_s: float | None = None, token: str | None = None
    ) -> None:
        self._given_token = token
        self._home = home
        self._identity = identity
        self._timeout_s = timeout_s

    def call(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        query: Mapping[str, object] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Any:
        """The JSON that the daemon answers. Values of `query` that are None are left out."""
        given = {key: value for key, value in (query or {}).items() if value is not None}
        target = f"{path}?{urlencode(given, doseq=True)}" if given else path
        payload = None if body is None else json.dumps(body).encode()
        return json.loads(self.send(method, target, payload, headers) or b"null")

    def send(
        self, method: str, target: str, payload: bytes | None, headers: Mapping[str, str] | None
    ) -> bytes:
        url = daemon_url(self._home)
        if url is None:
            raise NotRunning
        address = urlsplit(url)
        sent = {"Authorization": f"Bearer {self._token()}", "Content-Type": "application/json"}
        kind = HTTPSConnection if address.scheme == "https" else HTTPConnection
        connection = kind(address.netloc, timeout=self._timeout_s)
        try:
            connection.request(method, target, payload, sent | dict(headers or {}))
            response = connection.getresponse()
            answer = response.read()
        except ConnectionRefusedError:
            raise NotRunning from None
        except (OSError, HTTPException) as error:
            raise Unavailable(f"Gardener at {url} did not answer: {error}.") from error
        finally:
            connection.close()
        if response.status < 300:
            return answer
        try:
            raise Refused(response.status, json.loads(answer)["error"])
        except (ValueError, KeyError, TypeError):
            raise Unavailable(f"{url} answered {response.status}, and is not Gardener.") from None

    def locate(self, folder: str) -> str:
        """The name of the brain that holds a folder."""
        return str(self.call("POST", "/v1/locate", {"folder": os.path.abspath(folder)})["name"])

    def _token(self) -> str:
        file = self._home.tokens / self._identity
        try:
            return (
                self._given_token or os.environ.get("GARDENER_TOKEN") or file.read_text()
            ).strip()
        except OSError as error:
            raise Unauthorized(
                f"The token in {file} cannot be read: {error.strerror}.", "Or set GARDENER_TOKEN."
            ) from error
