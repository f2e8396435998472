"""Starting and stopping the daemon from another process."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress

from brains.errors import Unavailable
from gardener import lock
from gardener.clients.http import daemon_url
from gardener.home import Home

_START_TIMEOUT_S = 60
_STOP_TIMEOUT_S = 60
_LARGEST_LOG_BYTES = 10 * 1024 * 1024


def ensure_running(home: Home) -> bool:
    """Returns once a daemon listens, and whether it had to be started."""
    if daemon_url(home):
        return False
    home.create()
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
        said = home.log.read_bytes()[logged:].decode(errors="replace").strip()[-2000:]
        raise Unavailable(f"Gardener did not start.\n{said}", f"Its log is {home.log}.")
    return True


def stop(home: Home) -> bool:
    """Returns once no daemon runs, and whether one did. Agents' clients will not start it again."""
    home.create()
    home.stopped.touch(mode=0o600)
    _wait(lambda: bool(lock.holder(home)) or not lock.is_held(home), _START_TIMEOUT_S)
    process_id = lock.holder(home)
    if process_id is None:
        return False
    with suppress(ProcessLookupError):
        os.kill(process_id, signal.SIGTERM)
    if not _wait(lambda: not lock.is_held(home), _STOP_TIMEOUT_S):
        raise Unavailable(f"Gardener (process {process_id}) has not stopped.", f"See {home.log}.")
    home.stopped.touch(mode=0o600)  # one that was still starting has removed it
    return True


def _wait(condition: Callable[[], bool], timeout_s: float) -> bool:
    deadline = time.monotonic() + timeout_s
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return met
