"""One daemon per home, by a lock that the system releases however its holder ends."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

from brains.disk import needing_room
from brains.errors import Conflict
from gardener.home import Home

_ATTEMPTS = 20


def is_held(home: Home) -> bool:
    try:
        with home.lock.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def holder(home: Home) -> int | None:
    """The id of the process that holds the lock, once it has said so."""
    said = home.lock.read_text() if is_held(home) else ""
    return int(said) if said.endswith("\n") else None


@contextmanager
def holding(home: Home) -> Iterator[None]:
    home.create()
    with open(home.lock, "a", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        for _ in range(_ATTEMPTS):
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                time.sleep(0.01)  # `is_held` takes it for an instant
        else:
            raise Conflict(
                f"Gardener is already running in {home.state} (process {holder(home)}).",
                "Stop it with `gardener down`.",
            )
        home.address.unlink(missing_ok=True)
        file.truncate(0)
        with needing_room(home.lock):
            os.write(file.fileno(), f"{os.getpid()}\n".encode())
        try:
            yield
        finally:
            home.address.unlink(missing_ok=True)
            file.truncate(0)
