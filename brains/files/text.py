"""Decoding bytes into text, the one way that all of Gardener does it."""

import html
import json
import re
from collections.abc import Iterable

_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1252", "cp1251", "cp932", "gb18030", "big5hkscs", "cp949"),
)
_ESCAPES = re.compile(
    r"\\\\|(?:\\u[dD][89abAB][0-9a-fA-F]{2})?\\u[0-9a-fA-F]{4}|&#(?:x[0-9a-fA-F]{2,5}|\d{3,6});"
)


def decode(data: bytes) -> str:
    """The text of a file, with `\\n` for line ends and no byte order mark. Never raises."""
    import chardet

    guesses = chardet.detect_all(
        data,
        ignore_threshold=True,
        include_encodings=_ENCODINGS,
        max_bytes=len(data) + 1,
        compat_names=False,
    )
    # A lone "café" scores the same as "cafй".
    found = max(guesses, key=lambda each: (each["confidence"], each["encoding"] == "cp1252"))
    return unify_newlines(data.decode(found["encoding"] or "utf-8", errors="replace"))


def unify_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def unescape_letters(text: str) -> str:
    """With `\\u5e93` and `&#24211;` as `库`. What could be syntax, or is unseen, stays escaped."""

    def shown(escapes: re.Match[str]) -> str:
        found = escapes[0]
        letters: str = html.unescape(found) if found[0] == "&" else json.loads(f'"{found}"')
        return letters if letters.isprintable() and not letters.isascii() else found

    return _ESCAPES.sub(shown, text) if "\\u" in text or "&#" in text else text


def character_offsets(source: bytes, byte_offsets: Iterable[int]) -> dict[int, int] | range:
    """Where each of these offsets into UTF-8 `source` falls in its text."""
    if source.isascii():
        return range(len(source) + 1)  # each offset is its own
    offsets = {}
    previous = characters = 0
    for offset in sorted(byte_offsets):
        characters += len(source[previous:offset].decode(errors="ignore"))
        offsets[offset] = characters
        previous = offset
    return offsets
