"""Decoding bytes into text, the one way that all of Gardener does it."""

from collections.abc import Iterable

_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")


def decode(data: bytes) -> str:
    """The text of a file, with `\\n` for line ends and no byte order mark. Never raises."""
    import chardet

    found = chardet.detect(
        data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1, compat_names=False
    )
    return unify_newlines(data.decode(found["encoding"] or "utf-8", errors="replace"))


def unify_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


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
