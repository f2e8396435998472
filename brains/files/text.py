"""Bytes into text, the one way that all of Gardener does it."""

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterable

from brains.files.parsed import Skipped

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


def character_offsets(source: bytes, byte_offsets: Iterable[int]) -> dict[int, int]:
    """Where each of these offsets into UTF-8 `source` falls in its text."""
    offsets = {}
    previous = characters = 0
    for offset in sorted(byte_offsets):
        characters += len(source[previous:offset].decode(errors="ignore"))
        offsets[offset] = characters
        previous = offset
    return offsets


# MERGED Text that is left out on purpose: binary, minified, or a private key.

_BINARY_PROBE_CHARS = 8000  # as far as git looks for a NUL

_LONG_LINE_CHARS = 400  # some minifiers wrap at 500
_MINIFIED_MIN_CHARS = 2000
_MINIFIED_SHARE = 0.8
_CODE_MARKS = "(){}="
_MINIFIED_MIN_MARKS = 0.015

# Key material must follow the header: a mention of the header alone is harmless.
_KEY_HEADER = r"-{4,5} ?BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)? ?-{4,5}"
_KEY_BLOCK = re.compile(
    rf"^[ \t]*{_KEY_HEADER}\s*(?:[\w-]+: .*\n\s*){{0,5}}[A-Za-z0-9+/=]{{8}}", re.MULTILINE
)
_KEY_VALUE = re.compile(rf"""[:=]\s*["']?{_KEY_HEADER}(?:\\r|\\n|\s)+[A-Za-z0-9+/]{{32}}""")
_OTHER_KEY = re.compile(r"\s*PuTTY-User-Key-File-\d|(?:#.*\n)*AGE-SECRET-KEY-1")


def refuse_binary(data: bytes, text: str) -> None:
    # Most short binary files are valid UTF-16 too. Read so, they have no words and no lines.
    unmarked = b"\0" in data and not data.startswith((BOM_UTF16_LE, BOM_UTF16_BE))
    garbled = unmarked and not (text.isascii() or " " in text or "\n" in text)
    if garbled or "\0" in text[:_BINARY_PROBE_CHARS]:
        raise Skipped("binary file")


def refuse_lfs_pointer(data: bytes) -> None:
    if data.startswith(b"version https://git-lfs."):
        raise Skipped("a Git LFS pointer; run `git lfs pull` to have the file itself read")


def refuse_private_key(text: str, *, authored: bool) -> None:
    """Source and prose, which are `authored`, may quote a key. Any other holder is a key file."""
    if _OTHER_KEY.match(text):
        raise Skipped("private key")
    if "PRIVATE KEY" not in text:
        return
    if _KEY_BLOCK.match(text.lstrip()) or (
        not authored and (_KEY_BLOCK.search(text) or _KEY_VALUE.search(text))
    ):
        raise Skipped("private key")


def refuse_minified(text: str) -> None:
    """Minified text is nearly all very long lines, and those hold code, not prose or data."""
    if len(text) < _MINIFIED_MIN_CHARS:
        return
    long = "".join([line for line in text.split("\n") if len(line) > _LONG_LINE_CHARS])
    if len(long) < _MINIFIED_SHARE * len(text):
        return
    if sum(map(long.count, _CODE_MARKS)) > _MINIFIED_MIN_MARKS * len(long):
        raise Skipped("minified: nearly all of it is in very long lines; format it to have it read")
