"""Reading a file: which reader its type gets, and what text is left out on purpose.

A reading depends only on the file's type and bytes, so it can be cached by those two.
"""

import importlib
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable

from brains.files.parsed import Parsed, Skipped
from brains.files.text import decode, unescape_letters
from brains.languages.file_types import LINES, MINIFIED, NO_EXTENSION, SETTINGS, is_slow, source_of
from brains.languages.table import LANGUAGES, language_of_script
from brains.readers.chunks import read_lines
from brains.readers.masking import mask_code, mask_settings

# Raise this when a reader's output changes, so that cached readings are made anew. It is part of
# the `file_digest` in stored evidence, so anchors cited before are then checked by parsing.
READER_VERSION = 3

_PROSE = frozenset({"markdown", "rst", "asciidoc", "html"})
_DATA = frozenset({SETTINGS, "json", "xml"})

# The module that has each document's `read_<file_type>`.
_READER_MODULES = {
    **dict.fromkeys(("markdown", "rst", "asciidoc", "text"), "prose"),
    **dict.fromkeys(("xml", "json", "bibtex"), "structured"),
    "html": "html",
    **dict.fromkeys(("notebook", "pdf"), "converted"),
    **dict.fromkeys(("docx", "pptx", "xlsx"), "office"),
}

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


def read(file_type: str, data: bytes, *, with_references: bool = False) -> Parsed:
    """A file's text, chunks and symbols. Raises `Skipped` or `Unreadable` with the reason."""
    if is_slow(file_type):
        _refuse_lfs_pointer(data)
        converted = _reader(file_type)(data)
        if not converted.chunks:
            raise Skipped("no text layer, as in a scan; run OCR on it to have it read")
        return converted
    text = text_of(file_type, data)
    file_type = _type_by_content(file_type, text)
    if source_of(file_type) == "document":
        return _reader(file_type)(text)
    if file_type in (LINES, SETTINGS):
        return read_lines(text)
    from brains.readers.code import read_code

    return read_code(file_type, text, with_references=with_references)


def text_of(file_type: str, data: bytes) -> str:
    """The text of a file that needs no conversion. Raises `Skipped` with the reason."""
    if file_type == MINIFIED:
        raise Skipped("minified, or a source map, going by its name")
    text = decode(data)
    _refuse_binary(data, text)
    file_type = _type_by_content(file_type, text)
    _refuse_private_key(text, authored=file_type in LANGUAGES or file_type in _PROSE)
    if file_type in ("javascript", LINES):
        _refuse_minified(text)
    if file_type in _DATA:
        return unescape_letters(mask_settings(text))
    if file_type in LANGUAGES:
        return mask_settings(text) if file_type == "shell" else mask_code(text)
    return text


def _type_by_content(file_type: str, text: str) -> str:
    return (language_of_script(text) or SETTINGS) if file_type == NO_EXTENSION else file_type


def _reader(file_type: str) -> Callable[[bytes | str], Parsed]:
    """Imported when a file first needs it: most processes never meet a PDF."""
    module = importlib.import_module(f"brains.readers.{_READER_MODULES[file_type]}")
    reader: Callable[[bytes | str], Parsed] = getattr(module, f"read_{file_type}")
    return reader


def _refuse_binary(data: bytes, text: str) -> None:
    # Most short binary files are valid UTF-16 too. Read so, they have no words and no lines.
    unmarked = b"\0" in data and not data.startswith((BOM_UTF16_LE, BOM_UTF16_BE))
    garbled = unmarked and not (text.isascii() or " " in text or "\n" in text)
    if garbled or "\0" in text[:_BINARY_PROBE_CHARS]:
        raise Skipped("binary file")


def _refuse_lfs_pointer(data: bytes) -> None:
    if data.startswith(b"version https://git-lfs."):
        raise Skipped("a Git LFS pointer; run `git lfs pull` to have the file itself read")


def _refuse_private_key(text: str, *, authored: bool) -> None:
    """Source and prose, which are `authored`, may quote a key. Any other holder is a key file."""
    if _OTHER_KEY.match(text):
        raise Skipped("private key")
    if "PRIVATE KEY" not in text:
        return
    if _KEY_BLOCK.match(text.lstrip()) or (
        not authored and (_KEY_BLOCK.search(text) or _KEY_VALUE.search(text))
    ):
        raise Skipped("private key")


def _refuse_minified(text: str) -> None:
    """Minified text is nearly all very long lines, and those hold code, not prose or data."""
    if len(text) < _MINIFIED_MIN_CHARS:
        return
    long = "".join([line for line in text.split("\n") if len(line) > _LONG_LINE_CHARS])
    if len(long) < _MINIFIED_SHARE * len(text):
        return
    if sum(map(long.count, _CODE_MARKS)) > _MINIFIED_MIN_MARKS * len(long):
        raise Skipped("minified: nearly all of it is in very long lines; format it to have it read")
