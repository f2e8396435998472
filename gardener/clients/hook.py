"""`gardener hook`: one event of an agent client on stdin, and context or nothing on stdout.

It runs on every prompt, so it imports only the standard library. Whatever happens it exits 0,
silently and in time: any other status can block the person's work.
"""

import json
import os
import sys
import threading
import time
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NoReturn

from gardener.clients.adapters import Adapter
from gardener.clients.missed import STARTS, note_given_up, note_missed_start
from gardener.clients.table import REVIEWING, client_of
from gardener.home import Home

_DEADLINE_MS = 500
_PATIENT_DEADLINE_MS = 2000  # starts and prompts are rare, and bring the most
_MARGIN_S = 0.06  # for waking up and leaving
_BARRIER_SHARE = 0.5  # of the time that is left; the daemon needs the rest for its answer
_LARGEST_EVENT_BYTES = 16 * 1024 * 1024


def main(arguments: Sequence[str]) -> NoReturn:
    """Options are `--as NAME` and `--deadline-ms N`. Others are ignored."""
    try:
        options = dict(pairwise(arguments))
        HookRun(options.get("--as", "agent"), float(options.get("--deadline-ms", 0))).run()
    finally:
        os._exit(0)


class HookRun:
    """One event on its way to the daemon, and the answer on its way back."""

    def __init__(self, identity: str, deadline_ms: float) -> None:
        self._started_at = time.monotonic() - time.process_time()  # Python's own start counts too
        self._home = Home.from_environment()
        self._identity = identity
        self._deadline_ms = deadline_ms
        self._event: dict[str, Any] = {}
        self._read = threading.Event()
        self._failure: str | None = "It ran out of time."  # until it is known to be otherwise

    def run(self) -> None:
        # A thread, since nothing else can be left behind in a read, a connect or a name lookup.
        worker = threading.Thread(target=self._work)
        worker.start()
        self._read.wait(self._left_s())
        worker.join(self._left_s())
        if failure := self._failure:
            self._note_start()
            note_given_up(self._home, self._identity, failure)

    def _left_s(self) -> float:
        patient = not self._event or self._event["event"] in (*STARTS, "prompt")
        allowed_ms = self._deadline_ms or (_PATIENT_DEADLINE_MS if patient else _DEADLINE_MS)
        return max(0, self._started_at + allowed_ms / 1000 - _MARGIN_S - time.monotonic())

    def _work(self) -> None:
        try:
            self._relay()
            self._failure = None
        except BaseException as error:
            self._failure = self._failure and getattr(error, "message", type(error).__name__)
        finally:
            self._read.set()

    def _relay(self) -> None:
        # A hook that a person registered with another token gets Claude Code's formats.
        client = client_of(self._identity)
        adapter = client.adapter if client else Adapter()
        hook = json.loads(sys.stdin.buffer.read(_LARGEST_EVENT_BYTES))
        if os.environ.get(REVIEWING) or (event := adapter.event_of(hook)) is None:
            return
        self._event = event | ({"client": client.name} if client else {})
        self._read.set()

        from gardener.clients.http import Client, NotRunning, Refused  # the slowest import

        daemon = Client(self._home, self._identity)
        headers = {"Gardener-Deadline-Ms": str(round(self._left_s() * _BARRIER_SHARE * 1000))}
        try:
            context = daemon.call("POST", "/v1/context", self._event, headers=headers)
        except NotRunning:
            self._note_start()
            return
        except Refused as error:
            if error.status == 404:  # a client runs its hooks in folders with no brain too
                return
            raise
        if context["text"] and (output := adapter.output_of(hook, context["text"])):
            sys.stdout.write(json.dumps(output) + "\n")
            sys.stdout.flush()
            self._failure = None
            daemon.call("POST", f"/v1/context/{context['receipt']}")

    def _note_start(self) -> None:
        if self._event.get("event") in STARTS and self._home.state.is_dir():
            note_missed_start(self._home, self._event["conversation"], self._event["event"])
