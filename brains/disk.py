"""Whether there is room to write."""

import shutil
from pathlib import Path

_LEAST_ROOM_BYTES = 256 * 1024  # about what one commit may need


def is_full(folder: Path) -> bool:
    try:
        usage = shutil.disk_usage(folder)
    except OSError:
        return False
    return usage.total > 0 and usage.free < _LEAST_ROOM_BYTES  # some mounts report no size
