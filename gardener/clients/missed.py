"""A record of starts and compactions that reached no daemon, for a later hook to make up for.

A client runs its first hook while its MCP server is still starting the daemon, as after every boot.
Hooks import this: it stays in the standard library.
"""

import json
import os
from contextlib import suppress

from gardener.home import Home, write_private

STARTS = ("cleared", "compacted", "start")  # each implies what follows it

_LARGEST_BYTES = 64 * 1024  # about a thousand conversations; then it begins anew


def note_missed_start(home: Home, conversation: str, event: str) -> None:
    path = home.missed_starts
    with open(path, "a", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        if file.tell() > _LARGEST_BYTES:
            file.truncate(0)
        file.write(_line(conversation, event))


def take_missed_start(home: Home, conversation: str) -> str | None:
    """The event that was missed, once."""
    with suppress(OSError):
        lines = home.missed_starts.read_text(errors="replace").splitlines(keepends=True)
        own = {_line(conversation, event): event for event in STARTS}
        if missed := [event for line, event in own.items() if line in lines]:
            write_private(home.missed_starts, "".join(line for line in lines if line not in own))
            return missed[0]
    return None


def _line(conversation: str, event: str) -> str:
    return f"{json.dumps([conversation, event])}\n"
