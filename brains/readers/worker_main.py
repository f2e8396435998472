"""The process that `Workers` starts: it answers calls until its parent goes away.

Each message is a pickle inside a pickle of bytes, so one that cannot be loaded leaves the
channel in step.
"""

import contextlib
import fcntl
import gc
import os
import pickle
import resource
import signal
import sys


def main(channel: int, lifeline: int, memory_bytes: int, niceness: int) -> None:
    _die_with_parent(lifeline)
    # A service manager signals every process at once. The parent decides when this one stops.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(OSError):  # a sandbox may forbid it
        os.nice(niceness)
    if memory_bytes:
        with contextlib.suppress(ValueError):  # a lower limit is already in force
            resource.setrlimit(resource.RLIMIT_DATA, (memory_bytes, memory_bytes))
    gc.set_threshold(100_000)  # parsing makes an object for each node, and next to no cycles
    # A failure to start has reached the log by now. Libraries' chatter should not.
    os.dup2(sys.stdout.fileno(), sys.stderr.fileno())

    with open(channel, "rb") as requests, open(os.dup(channel), "wb") as replies:
        pickle.dump(True, replies)
        replies.flush()
        while requests.peek(1):
            pickle.dump(_answer(pickle.load(requests)), replies)
            replies.flush()


def _die_with_parent(lifeline: int) -> None:
    """Have the kernel send SIGIO when the parent's end closes. Nothing is ever written to it."""
    # On Linux the default action ends the process, even in native code that holds the GIL.
    action = signal.SIG_DFL if sys.platform == "linux" else lambda *_: os._exit(1)
    signal.signal(signal.SIGIO, action)
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def _answer(request: bytes) -> bytes:
    try:
        function, args = pickle.loads(request)
        return pickle.dumps((function(*args), None))
    except MemoryError:
        pass  # reply once the traceback has let go of what filled the memory
    except Exception as error:
        return _failure(error)
    return _failure(MemoryError())


def _failure(error: Exception) -> bytes:
    try:
        reply = pickle.dumps((None, error))
        pickle.loads(reply)
    except Exception:
        return pickle.dumps((None, RuntimeError(f"{type(error).__name__}: {error}")))
    return reply


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
