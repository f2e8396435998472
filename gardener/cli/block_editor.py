"""Editing the blocks in a person's own editor, under the lease."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from brains.errors import GardenerError, InvalidInput
from brains.files.text import decode
from gardener.cli.common import Remote
from gardener.cli.output import plain
from gardener.clients.http import Refused


def edit_blocks(remote: Remote, ttl_s: float) -> Any:
    """The blocks as they are afterwards. Whatever goes wrong, what was typed is kept."""
    with _lease(remote, ttl_s) as renew:
        exported = remote.call("GET", "blocks", "export")
        descriptor, name = tempfile.mkstemp(prefix="gardener-blocks-", suffix=".toml")
        with open(descriptor, "w", encoding="utf-8") as file:
            file.write(exported["toml"])
        try:
            _run_editor(name, renew, every_s=ttl_s / 3)
            answer = _save(remote, decode(Path(name).read_bytes()), exported)
        except GardenerError as error:
            kept = f"Your edit is kept in {name}, for `gardener blocks import`."
            error.hint = f"{error.hint}\n{kept}" if error.hint else kept
            raise
        os.unlink(name)
        return answer


@contextmanager
def _lease(remote: Remote, ttl_s: float) -> Iterator[Callable[[], None]]:
    """Yields the way to renew it. A lease is advisory, so the edit goes ahead without it too."""
    holder = None

    def take() -> None:
        nonlocal holder
        holder = remote.call("POST", "lease", body={"ttl_s": ttl_s})["holder"]

    try:
        take()
    except Refused as refusal:
        if refusal.status != 409:
            raise
        print(plain(f"{refusal.message} Your edits may conflict."), file=sys.stderr)
    try:
        yield take
    finally:
        with suppress(GardenerError):  # it then runs out by itself
            if holder and remote.call("GET", "lease")["holder"] == holder:
                remote.call("DELETE", "lease")


def _run_editor(file: str, renew: Callable[[], None], *, every_s: float) -> None:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    interrupt = signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is meant for the editor
    try:
        # Through a shell, since the variable may hold arguments too: `code --wait`.
        with subprocess.Popen(["sh", "-c", f'{editor} "$1"', "sh", file]) as process:
            while process.returncode is None:
                try:
                    process.wait(every_s)
                except subprocess.TimeoutExpired:
                    with suppress(GardenerError):  # the daemon may be restarting
                        renew()
    finally:
        signal.signal(signal.SIGINT, interrupt)
    if process.returncode:
        raise InvalidInput(
            f"The editor `{editor}` ended with status {process.returncode}. Nothing was changed.",
            "$VISUAL or $EDITOR names the editor.",
        )


def _save(remote: Remote, text: str, exported: dict[str, Any]) -> Any:
    if text == exported["toml"] or not text.strip():  # an emptied file calls the edit off
        return remote.call("GET", "blocks")
    body = {"store_version": exported["store_version"], "toml": text, "prune": True}
    return remote.call("POST", "blocks", "import", body=body)
