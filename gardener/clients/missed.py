"""Records of what hooks missed: starts that reached no daemon, and the times that one gave up.

A client runs its first hook while its MCP server is still starting the daemon, as after every boot.
A later hook makes up for that start. Hooks import this: it stays in the standard library.
"""

import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gardener.home import Home, write_private

STARTS = ("cleared", "compacted", "resumed", "start")  # each implies what follows it

_LARGEST_BYTES = 64 * 1024  # about a thousand lines; then a record begins anew
_LONGEST_REASON = 200


class HookFailure(NamedTuple):
    """One time that a hook gave up."""

    at: float  # in seconds since the epoch
    identity: str
    reason: str


def note_missed_start(home: Home, conversation: str, event: str) -> None:
    _append(home.missed_starts, _line(conversation, event))


def take_missed_start(home: Home, conversation: str) -> str | None:
    """The event that was missed, once."""
    with suppress(OSError):
        lines = home.missed_starts.read_text(errors="replace").splitlines(keepends=True)
        own = {_line(conversation, event): event for event in STARTS}
        if missed := [event for line, event in own.items() if line in lines]:
            write_private(home.missed_starts, "".join(line for line in lines if line not in own))
            return missed[0]
    return None


def note_given_up(home: Home, identity: str, reason: str) -> None:
    _append(home.hook_failures, _line(round(time.time()), identity, reason[:_LONGEST_REASON]))


def hook_failures(home: Home) -> list[HookFailure]:
    """The times that a hook gave up, oldest first."""
    failures = []
    with suppress(OSError):
        for line in home.hook_failures.read_bytes().splitlines():
            with suppress(ValueError, TypeError):
                at, identity, reason = json.loads(line)
                failures.append(HookFailure(float(at), identity, reason))
    return failures


def given_up(home: Home) -> int:
    """How many hooks have given up since the record began."""
    return len(hook_failures(home))


def _append(path: Path, line: str) -> None:
    with open(path, "a", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        if file.tell() > _LARGEST_BYTES:
            file.truncate(0)
        file.write(line)


def _line(*values: object) -> str:
    return f"{json.dumps(values)}\n"
