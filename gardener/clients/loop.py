"""Memory for an agent loop of one's own. It needs only the standard library."""

import logging
import os
import re
from collections.abc import Sequence

from brains.errors import GardenerError
from brains.markers import BLOCK_CLOSE, BLOCK_OPEN
from gardener.clients.http import Client
from gardener.home import Home

# Tags that a sentence only mentions are no block: a block's opening tag ends its line.
_BLOCK = re.compile(
    rf"{BLOCK_OPEN}(?:[ \t]*\r?\n(?:(?!{BLOCK_OPEN}).)*?|\s*){BLOCK_CLOSE}", re.DOTALL
)
_LAST_BLOCK = re.compile(rf"\n\n{_BLOCK.pattern}\Z", re.DOTALL)
_QUERY_CHARACTERS = 20_000

_log = logging.getLogger("gardener")


def inject(
    prompt: str,
    query: str | None = None,
    *,
    conversation: str | None = None,
    paths: Sequence[str | os.PathLike[str]] = (),
    folder: str | os.PathLike[str] = ".",
    brain: str | None = None,
    timeout_s: float = 0.5,
) -> str:
    """The prompt with its `<gardener-memory>` block replaced by a current one, or with one added.

    The block holds what governs the project, what is relevant to `query` (by default, the prompt)
    and what cites `paths`. With a `conversation`, it also retracts what earlier blocks said. If
    there is nothing to say, or Gardener does not answer in time, the old block is stripped.
    """
    body = {
        "text": (_BLOCK.sub("", prompt) if query is None else query)[-_QUERY_CHARACTERS:],
        "conversation": conversation,
        "paths": [os.fspath(path) for path in paths],
        "folder": os.path.abspath(folder),
        "brain": brain,
    }
    client = Client(Home.from_environment(), "agent", timeout_s=timeout_s)
    headers = {"Gardener-Deadline-Ms": str(round(timeout_s * 1000 / 2))}
    try:
        block = str(client.call("POST", "/v1/context", body, headers=headers)["text"])
    except (GardenerError, OSError, ValueError, LookupError, TypeError) as error:
        _log.info("No memory was injected: %s", error)
        block = ""
    return with_block(prompt, block)


def with_block(prompt: str, block: str) -> str:
    if not block:
        return _BLOCK.sub("", _LAST_BLOCK.sub("", prompt))
    before, *after = _BLOCK.split(prompt)
    return f"{before}{block}{''.join(after)}" if after else f"{prompt}\n\n{block}"
