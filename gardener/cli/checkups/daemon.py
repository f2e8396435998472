"""The daemon, its unit and its tokens."""

import os
import socket
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

from brains.errors import GardenerError, Unauthorized
from gardener import lock
from gardener.cli.checkups.finding import Finding, editing, quoted
from gardener.cli.output import plural
from gardener.clients import service
from gardener.clients.http import Client, NotRunning, Refused, daemon_url
from gardener.home import Home
from gardener.settings import ServerSettings, Settings

_TIMEOUT_S = 10
_RESTART = "gardener down && gardener up"


def check_tokens(home: Home) -> Iterator[Finding]:
    if any(file.stat().st_mode & 0o077 for file in home.tokens.glob("*")):
        message = f"Files in {home.tokens} are open to other users."
        yield Finding("tokens", "problem", message, f"chmod -R go= {quoted(home.tokens)}")


def check_service(home: Home) -> Finding:
    install = "gardener service install"
    if not service.is_available():
        return Finding("service", "ok", "There is no systemd session; `up` starts the daemon.")
    if not service.is_installed(home):
        return Finding("service", "note", "Nothing restarts the daemon after a failure.", install)
    state = service.state()
    if state != "active" and not service.runs_this_installation():
        message = f"The user unit is {state}, and was written by another installation."
        return Finding("service", "problem", message, install)
    if state == "failed":
        remedy = f"{service.JOURNAL}  # says why; then `gardener up`"
        return Finding("service", "problem", "The user unit has failed.", remedy)
    if state == "inactive" and lock.is_held(home):
        return Finding("service", "note", "The daemon runs outside its user unit.", _RESTART)
    return Finding("service", "ok", f"The user unit is {state}.")


def check_running(home: Home, settings: Settings | None) -> Iterator[Finding]:
    elsewhere = os.environ.get("GARDENER_URL")
    client = Client(home, "operator", timeout_s=_TIMEOUT_S)
    try:
        brains = client.call("GET", "/v1/brains")["brains"]
        running = client.call("GET", "/healthz")["version"]
    except GardenerError as error:
        if isinstance(error, NotRunning) and not elsewhere:
            yield _while_down(home, settings)
            return
        remedy = (
            "sudo systemctl restart gardener  # or correct GARDENER_URL" if elsewhere else _RESTART
        )
        if isinstance(error, Unauthorized) or (isinstance(error, Refused) and error.status == 401):
            remedy = "export GARDENER_TOKEN=…  # from `gardener token create`"
        yield Finding("daemon", "problem", error.message, remedy)
        return
    yield Finding("daemon", "ok", f"It answers at {daemon_url(home)}.")
    if running != (installed := version("gardenerd")) and not elsewhere:
        message = f"It still runs version {running}, and {installed} is installed."
        yield Finding("daemon", "problem", message, _RESTART)
    for brain in brains:
        yield from _observed(brain)


def _while_down(home: Home, settings: Settings | None) -> Finding:
    if lock.is_held(home):
        return Finding("daemon", "note", "It is starting or stopping.", "gardener status")
    if settings and (reason := _cannot_listen(settings.server)):
        message = f"It cannot listen on {settings.server.host}:{settings.server.port}: {reason}."
        return Finding("daemon", "problem", message, f"{editing(home.settings)}  # [server] port")
    if home.stopped.exists():
        return Finding("daemon", "note", "It was stopped, so no agent starts it.", "gardener up")
    return Finding("daemon", "note", "It is not running.", "gardener up")


def _cannot_listen(server: ServerSettings) -> str | None:
    try:
        family = socket.getaddrinfo(server.host, server.port, type=socket.SOCK_STREAM)[0][0]
        socket.create_server((server.host, server.port), family=family).close()
    except OSError as error:
        return error.strerror
    return None


def _observed(brain: Any) -> Iterator[Finding]:
    name, state = brain["name"], brain["state"].replace("_", " ")
    if brain["last_error"] or state in ("degraded", "unavailable", "disk full"):
        said = " ".join(filter(None, [brain["last_error"], *brain["notes"]]))
        remedy = f"gardener brain disable {name} && gardener brain enable {name}  # once mended"
        yield Finding("daemon", "problem", f"{name} is {state}. {said}".strip(), remedy)
    elif brain["notes"] and brain["watcher"] == "polling":
        yield Finding("daemon", "note", f"{name}: {brain['notes'][0]}")
    if count := brain["open_alerts"]:
        message = f"{name} has {plural(count, 'open alert')}."
        yield Finding("daemon", "note", message, f"gardener alerts --brain {name}")
