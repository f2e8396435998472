"""`gardener hook`: one event of an agent client on stdin, and context or nothing on stdout.

It runs on every prompt, so it imports only the standard library. Whatever happens it exits 0,
silently and in time: any other status can block the person's work.
"""

import os
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NoReturn

_DEADLINE_MS = 500
_MARGIN_S = 0.06  # for waking up and leaving
_BARRIER_SHARE = 0.5  # of the time that is left; the daemon needs the rest for its answer
_LARGEST_EVENT_BYTES = 16 * 1024 * 1024


def main(arguments: Sequence[str]) -> NoReturn:
    """Options are `--as NAME` and `--deadline-ms N`. Others are ignored."""
    try:
        options = dict(pairwise(arguments))
        allowed_s = float(options.get("--deadline-ms", _DEADLINE_MS)) / 1000
        started_at = time.monotonic() - time.process_time()  # Python's own start counts too
        deadline = started_at + allowed_s - _MARGIN_S
        # A thread, since nothing else can be left behind in a read, a connect or a name lookup.
        worker = threading.Thread(target=_quietly, args=(options.get("--as", "agent"), deadline))
        worker.start()
        worker.join(deadline - time.monotonic())
    finally:
        os._exit(0)


def _quietly(identity: str, deadline: float) -> None:
    with suppress(BaseException):
        _relay(identity, deadline)


def _relay(identity: str, deadline: float) -> None:
    import json

    from gardener.clients.http import Client, NotRunning
    from gardener.clients.missed import STARTS, note_missed_start
    from gardener.clients.table import hook_adapter
    from gardener.home import Home

    adapter = hook_adapter(identity)
    hook = json.loads(sys.stdin.buffer.read(_LARGEST_EVENT_BYTES))
    event = adapter.event_of(hook)
    if event is None:
        return
    home = Home.from_environment()
    client = Client(home, identity)
    barrier_ms = max(0, round((deadline - time.monotonic()) * _BARRIER_SHARE * 1000))
    headers = {"Gardener-Deadline-Ms": str(barrier_ms)}
    try:
        context = client.call("POST", "/v1/context", event, headers=headers)
    except NotRunning:
        if event["event"] in STARTS:
            note_missed_start(home, event["conversation"], event["event"])
        return
    if context["text"]:
        sys.stdout.write(json.dumps(adapter.output_of(hook, context["text"])) + "\n")
        sys.stdout.flush()
        client.call("POST", f"/v1/context/{context['receipt']}")
