"""A reader with faults, for parse workers to import."""

import os
import signal

from brains.index.content import prepare


def prepare_or_fail(files):
    for _, data in files:
        if data == b"hang":
            signal.pause()
        if data == b"crash":
            os.kill(os.getpid(), signal.SIGKILL)
    return prepare(files)
