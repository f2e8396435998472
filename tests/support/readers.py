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
        if data.startswith(b"once "):  # then a signal, and a file that says that it was sent
            _, name, sent = data.decode().split(" ", 2)
            if not os.path.exists(sent):
                open(sent, "w").close()
                os.kill(os.getpid(), signal.Signals[name])
    return prepare(files)
