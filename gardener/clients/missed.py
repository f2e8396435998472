"""Conversations that began before the daemon did, and so are owed their wakeup.

A client runs its first hook while its MCP server is still starting the daemon, as after every boot.
Hooks import this: it stays in the standard library.
"""

import json
from contextlib import suppress

from gardener.home import Home

_LARGEST_BYTES = 64 * 1024  # over a thousand conversations; then it begins anew


def note_missed_start(home: Home, conversation: str) -> None:
    with home.missed_starts.open("a") as file:
        if file.tell() > _LARGEST_BYTES:
            file.truncate(0)
        file.write(f"{json.dumps(conversation)}\n")


def start_was_missed(home: Home, conversation: str) -> bool:
    with suppress(OSError):
        return json.dumps(conversation).encode() in home.missed_starts.read_bytes().splitlines()
    return False
