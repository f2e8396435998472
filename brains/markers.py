"""How recalled text is marked, so that it is known again if an agent feeds it back.

Hooks import this module on every call: it must stay within the standard library.
"""

import re

BLOCK_OPEN = "<gardener-memory>"
BLOCK_CLOSE = "</gardener-memory>"

_LABEL = re.compile(r"\[[^\s\[\]|]+\s+r\d+\s*\|[^|\n]{1,200}\|[^\]\n]{1,200}\]")
_BLOCK = re.compile(f"{BLOCK_OPEN}.*?(?:{BLOCK_CLOSE}|\\Z)", re.DOTALL)
_BARE_TAG = re.compile(r"^\s*</?gardener-memory>|</?gardener-memory>\s*$", re.MULTILINE)


def memory_label(memory_id: str, revision: int, author: str, freshness: str) -> str:
    """What stands before a recalled memory: `[m_3f9a1c2b7d r2 | claude | fresh]`."""
    return f"[{memory_id} r{revision} | {author} | {freshness}]"


def holds_recalled_text(text: str) -> bool:
    """True for a label, or a tag that starts or ends a line. A sentence may mention the tags."""
    return bool(_LABEL.search(text) or _BARE_TAG.search(text))


def without_recalled_text(text: str) -> str:
    """The text less every injected block and every line that carries a label."""
    lines = _BLOCK.sub("", text).splitlines(keepends=True)
    return "".join(line for line in lines if not _LABEL.search(line))
