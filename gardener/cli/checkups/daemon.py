"""The daemon, its unit and its tokens."""

import os
import socket
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

from brains.errors import GardenerError, Unauthorized
from gardener import lock
from gardener.cli.checkups.finding import Diagnosis, editing, quoted
from gardener.cli.output import plural
from gardener.clients import systemd
from gardener.clients.http import Client, NotRunning, Refused, daemon_url
from gardener.home import Home
from gardener.settings import ServerSettings, Settings

_TIMEOUT_S = 10
_RESTART = "gardener down && gardener up"


def check_tokens(home: Home) -> Iterator[Diagnosis]:
    if any(file.stat().st_mode & 0o077 for file in home.tokens.glob("*")):
        message = f"Files in {home.tokens} are open to other users."
        yield Diagnosis("tokens", "problem", message, f"chmod -R go= {quoted(home.tokens)}")


def check_service(home: Home) -> Diagnosis:
    install = "gardener service install"
    if not systemd.is_available():
        return Diagnosis("service", "ok", "There is no systemd session; `up` starts the daemon.")
    if not systemd.is_installed(home):
        return Diagnosis("service", "note", "Nothing restarts the daemon after a failure.", install)
    state = systemd.state()
    if state != "active" and not systemd.runs_this_installation():
        message = f"The user unit is {state}, and was written by another installation."
        return Diagnosis("service", "problem", message, install)
    if state == "failed":
        remedy = f"{systemd.JOURNAL}  # says why; then `gardener up`"
        return Diagnosis("service", "problem", "The user unit has failed.", remedy)
    if state == "inactive" and lock.is_held(home):
        return Diagnosis("service", "note", "The daemon runs outside its user unit.", _RESTART)
    return Diagnosis("service", "ok", f"The user unit is {state}.")


def check_running(home: Home, settings: Settings | None) -> Iterator[Diagnosis]:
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
        yield Diagnosis("daemon", "problem", error.message, remedy)
        return
    yield Diagnosis("daemon", "ok", f"It answers at {daemon_url(home)}.")
    if running != (installed := version("gardenerd")) and not elsewhere:
        message = f"It still runs version {running}, and {installed} is installed."
        yield Diagnosis("daemon", "problem", message, _RESTART)
    for brain in brains:
        yield from _observed(brain)


def _while_down(home: Home, settings: Settings | None) -> Diagnosis:
    if lock.is_held(home):
        return Diagnosis("daemon", "note", "It is starting or stopping.", "gardener status")
    if settings and (reason := _cannot_listen(settings.server)):
        message = f"It cannot listen on {settings.server.host}:{settings.server.port}: {reason}."
        return Diagnosis("daemon", "problem", message, f"{editing(home.settings)}  # [server] port")
    if home.stopped.exists():
        return Diagnosis("daemon", "note", "It was stopped, so no agent starts it.", "gardener up")
    return Diagnosis("daemon", "note", "It is not running.", "gardener up")


def _cannot_listen(server: ServerSettings) -> str | None:
    try:
        family = socket.getaddrinfo(server.host, server.port, type=socket.SOCK_STREAM)[0][0]
        socket.create_server((server.host, server.port), family=family).close()
    except OSError as error:
        return error.strerror
    return None


def _observed(brain: Any) -> Iterator[Diagnosis]:
    name, state = brain["name"], brain["state"].replace("_", " ")
    if brain["last_error"] or state in ("degraded", "unavailable", "disk full"):
        said = " ".join(filter(None, [brain["last_error"], *brain["notes"]]))
        remedy = f"gardener brain disable {name} && gardener brain enable {name}  # once mended"
        yield Diagnosis("daemon", "problem", f"{name} is {state}. {said}".strip(), remedy)
    elif brain["notes"] and brain["watcher"] == "polling":
        yield Diagnosis("daemon", "note", f"{name}: {brain['notes'][0]}")
    if count := brain["open_alerts"]:
        message = f"{name} has {plural(count, 'open alert')}."
        yield Diagnosis("daemon", "note", message, f"gardener alerts --brain {name}")
