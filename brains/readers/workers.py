"""A pool of subprocesses, so that a file that hangs or crashes its reader fails alone."""

import math
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import psutil

from brains.errors import Unavailable
from brains.files.parsed import Unreadable

T = TypeVar("T")

_START_TIMEOUT_S = 60
_LOOK_EVERY_S = 0.5  # at a worker that has not answered, in case it has been stopped


class _Interrupted(Exception):
    """Something else killed or stopped the worker, as a person or a lack of memory may."""


class Workers:
    """Runs functions in at most `size` processes, started on demand. Safe in any thread.

    A call that runs out of time or memory, or crashes, raises `Unreadable` and costs only its own
    worker. One whose worker is killed or stopped gets a second worker. `Unavailable` means that the
    call was not at fault: the pool was closed, or no worker could be started or load its code.
    """

    def __init__(
        self, size: int, *, timeout_s: float, memory_bytes: int | None = None, niceness: int = 0
    ) -> None:
        self._size = size
        self._timeout_s = timeout_s
        self._memory_bytes = memory_bytes
        self._niceness = niceness
        self._changed = threading.Condition()
        self._idle: list[_Worker] = []
        self._busy: set[_Worker] = set()
        self._closed = False

    def call(self, function: Callable[..., T], *args: Any) -> T:
        """Return or raise what `function(*args)` does. It must be importable by name."""
        request = pickle.dumps((function, args))
        result: T
        try:
            result = self._try(request, last=False)
        except _Interrupted:
            result = self._try(request, last=True)
        return result

    def _try(self, request: bytes, *, last: bool) -> Any:
        worker = self._take()
        reusable = False
        try:
            result, error = pickle.loads(self._ask(worker, request, last=last))
            if isinstance(error, MemoryError):
                raise Unreadable(f"reading it needs more than {self._allowance()}")
            if isinstance(error, ImportError):  # Python remembers what it has not found
                raise _cannot_start(str(error))
            reusable = True
        finally:
            self._release(worker, reusable)
        if error is not None:
            raise error
        return result

    def shrink(self, keep: int) -> None:
        """End the idle workers beyond `keep`."""
        with self._changed:
            spare, self._idle = self._idle[keep:], self._idle[:keep]
        for worker in spare:
            worker.discard()

    def close(self) -> None:
        """End every worker. Calls under way, and later ones, raise `Unavailable`."""
        with self._changed:
            self._closed = True
            busy = list(self._busy)
            self._changed.notify_all()
        for worker in busy:
            worker.kill()
        self.shrink(0)

    def _take(self) -> "_Worker":
        with self._changed:
            self._changed.wait_for(lambda: self._closed or len(self._busy) < self._size)
            self._require_open()
            # One that died while idle must not be blamed on the next file.
            while self._idle and not self._idle[-1].alive:
                self._idle.pop().discard()
            worker = self._idle.pop() if self._idle else self._start()
            self._busy.add(worker)
            return worker

    def _start(self) -> "_Worker":
        try:
            return _Worker(self._memory_bytes, self._niceness)
        except OSError as error:
            raise _cannot_start(str(error)) from error

    def _release(self, worker: "_Worker", reusable: bool) -> None:
        with self._changed:
            self._busy.remove(worker)
            self._changed.notify()
            if reusable and not self._closed:
                self._idle.append(worker)
                return
        worker.discard()

    def _ask(self, worker: "_Worker", request: bytes, *, last: bool) -> bytes:
        try:
            return worker.ask(request, self._timeout_s)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            ending = "stopped" if worker.stopped else None
            status = worker.kill()
            ending = ending or _described(status)
            self._require_open()
            if status == -signal.SIGKILL and not (last or isinstance(error, TimeoutError)):
                raise _Interrupted from None
            if not worker.started:
                raise _cannot_start(ending) from error
            if isinstance(error, TimeoutError):
                raise Unreadable(f"reading it timed out after {self._timeout_s:g} s") from None
            raise Unreadable(
                f"its reader crashed ({ending}): the file is damaged, "
                f"or needs more than {self._allowance()}"
            ) from None

    def _allowance(self) -> str:
        if self._memory_bytes is None:
            return "the memory that is free"
        return f"{self._memory_bytes / 2**20:.0f} MB of memory"

    def _require_open(self) -> None:
        if self._closed:
            raise Unavailable("The readers have been stopped.")


def _described(status: int) -> str:
    return f"exit status {status}" if status >= 0 else f"{signal.strsignal(-status)}".lower()


def _cannot_start(cause: str) -> Unavailable:
    return Unavailable(
        f"A process to read files could not be started: {cause}.",
        hint="Check the limits on processes and memory; after an upgrade, restart Gardener.",
    )


class _Worker:
    """The parent's handle on one process that runs `worker_main`."""

    def __init__(self, memory_bytes: int | None, niceness: int) -> None:
        self.started = False
        self._channel, their_channel = socket.socketpair()
        self._lifeline, their_lifeline = socket.socketpair()
        with their_channel, their_lifeline:
            descriptors = (their_channel.fileno(), their_lifeline.fileno())
            arguments = map(str, (*descriptors, memory_bytes or 0, niceness))
            self._process = subprocess.Popen(
                # With -P and this folder, no watched file can pass for a module.
                [sys.executable, "-P", "-m", "brains.readers.worker_main", *arguments],
                cwd="/",
                # openpyxl imports numpy, whose threads' buffers would count against the limit.
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=descriptors,
                process_group=0,  # out of reach of the terminal's Ctrl-C
            )
        self._replies = self._channel.makefile("rb")

    @property
    def alive(self) -> bool:
        return self._process.poll() is None and not self.stopped

    @property
    def stopped(self) -> bool:
        with suppress(psutil.Error):
            return bool(psutil.Process(self._process.pid).status() == psutil.STATUS_STOPPED)
        return False

    def ask(self, request: bytes, timeout_s: float) -> bytes:
        if not self.started:
            self.started = self._receive(_START_TIMEOUT_S)
        self._channel.settimeout(timeout_s)
        self._channel.sendall(pickle.dumps(request))
        reply: bytes = self._receive(timeout_s)
        return reply

    def _receive(self, timeout_s: float) -> Any:
        """Time is counted in looks, so a freeze of both processes uses up only one."""
        looks = math.ceil(timeout_s / _LOOK_EVERY_S)
        self._channel.settimeout(timeout_s / looks)
        for _ in range(looks):
            try:
                self._channel.recv(1, socket.MSG_PEEK)
            except TimeoutError:
                if self.stopped:
                    raise InterruptedError from None
            else:
                self._channel.settimeout(timeout_s)
                return pickle.load(self._replies)
        raise TimeoutError

    def kill(self) -> int:
        """End the process, if it has not ended, and return its status."""
        self._process.kill()
        return self._process.wait()

    def discard(self) -> None:
        self.kill()
        self._replies.close()
        self._channel.close()
        self._lifeline.close()
