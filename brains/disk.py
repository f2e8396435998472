"""Whether there is room to write. Hooks import this: it stays small."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from brains.errors import DiskFull

_LEAST_ROOM_BYTES = 256 * 1024  # about what one commit may need


def is_full(folder: Path) -> bool:
    try:
        disk = os.statvfs(folder)
    except OSError:
        return False
    free_blocks = disk.f_bavail if os.geteuid() else disk.f_bfree  # root may use the reserve
    has_a_size = disk.f_blocks > 0  # some mounts report none
    return has_a_size and free_blocks * disk.f_frsize < _LEAST_ROOM_BYTES


def lacked_room(error: BaseException, path: Path) -> bool:
    """Whether a full disk is why the system, or SQLite, could not write to `path`."""
    of_sqlite: str = getattr(error, "sqlite_errorname", "")
    if of_sqlite == "SQLITE_FULL" or getattr(error, "errno", 0) in (errno.ENOSPC, errno.EDQUOT):
        return True
    # SQLite says FULL only of its pages. Of a new file, or the WAL's index, it is vaguer.
    vague = isinstance(error, OSError) or of_sqlite.startswith(("SQLITE_IOERR", "SQLITE_CANTOPEN"))
    return vague and is_full(path.parent)


@contextmanager
def needing_room(path: Path) -> Iterator[None]:
    """Raises `DiskFull` in place of the error that the system, or SQLite, has for it."""
    try:
        yield
    except Exception as error:
        if lacked_room(error, path):
            raise no_room(path) from error
        raise


def no_room(path: Path) -> DiskFull:
    return DiskFull(
        f"The disk is full, so {path} could not be written.", "Free some room and try again."
    )
