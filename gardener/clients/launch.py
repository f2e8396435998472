"""Starting and stopping the daemon from another process: through systemd, where it is in charge."""

import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress

from brains.disk import is_full, no_room
from brains.errors import Conflict, Unavailable
from gardener import lock
from gardener.clients import systemd
from gardener.clients.http import NotRunning, daemon_url
from gardener.home import Home

_START_TIMEOUT_S = 60
_STOP_TIMEOUT_S = 60
_LARGEST_LOG_BYTES = 10 * 1024 * 1024


def ensure_running(home: Home) -> bool:
    """Returns once a daemon listens, and whether it had to be started."""
    if daemon_url(home):
        return False
    home.create()
    if lock.is_held(home):  # another command is starting it
        _wait(lambda: bool(daemon_url(home)) or not lock.is_held(home), _START_TIMEOUT_S)
    if daemon_url(home):
        return False
    if systemd.manages(home):
        systemd.start()
    elif systemd.system_unit_runs(home):  # one started here would have no sandbox, and its lock
        raise NotRunning
    else:
        _start_in_background(home)
    return True


def start_command(home: Home) -> str:
    """What a person types to start this home's daemon, or the one that GARDENER_URL names."""
    system = os.environ.get("GARDENER_URL") or systemd.system_unit_runs(home)
    return systemd.SYSTEM_START if system else "gardener up"


def through_gardenerctl(advice: str) -> str:
    """The advice, with its commands as the system unit's operator types them."""
    return re.sub(r"(^|`|&& )gardener (?!connect|disconnect)", r"\1gardenerctl ", advice)


def stop(home: Home) -> bool:
    """Returns once no daemon runs, and whether one did. Agents' clients will not start it again."""
    was_running = lock.is_held(home)
    if not was_running and (url := os.environ.get("GARDENER_URL")):
        raise Conflict(
            f"GARDENER_URL names the daemon at {url}, which is not this user's to stop.",
            "For the system unit, run `sudo systemctl stop gardener`.",
        )
    home.create()
    home.stopped.touch(mode=0o600)
    if systemd.manages(home):
        systemd.stop()  # which also calls off a restart that is due
    was_running |= _signal_holder(home)
    home.stopped.touch(mode=0o600)  # one that was still starting has removed it
    return was_running


def _start_in_background(home: Home) -> None:
    if home.log.exists() and home.log.stat().st_size > _LARGEST_LOG_BYTES:
        home.log.replace(home.log.with_suffix(".log.1"))
    home.log.touch(mode=0o600)
    with home.log.open("ab") as log:
        logged = log.tell()
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "gardener", "serve"],
            cwd="/",
            env=os.environ | ({"GARDENER_HOME": str(home.data)} if len(set(home)) == 1 else {}),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )

    def failed() -> bool:  # one that lost the lock to another has not failed
        return process.poll() is not None and not lock.is_held(home)

    _wait(lambda: bool(daemon_url(home)) or failed(), _START_TIMEOUT_S)
    if not daemon_url(home):
        if is_full(home.state):  # so its log cannot tell
            raise no_room(home.address)
        said = home.log.read_bytes()[logged:].decode(errors="replace").strip()[-2000:]
        raise Unavailable(f"Gardener did not start.\n{said}", f"Its log is {home.log}.")


def _signal_holder(home: Home) -> bool:
    _wait(lambda: bool(lock.holder(home)) or not lock.is_held(home), _START_TIMEOUT_S)
    process_id = lock.holder(home)
    if process_id is None:
        return False
    with suppress(ProcessLookupError):
        os.kill(process_id, signal.SIGTERM)
    if not _wait(lambda: not lock.is_held(home), _STOP_TIMEOUT_S):
        raise Unavailable(f"Gardener (process {process_id}) has not stopped.", f"See {home.log}.")
    return True


def _wait(condition: Callable[[], bool], timeout_s: float) -> bool:
    deadline = time.monotonic() + timeout_s
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return met
