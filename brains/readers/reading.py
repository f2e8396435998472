"""Which reader a file gets, and the way in to all of them.

A reading depends only on the file_type and the bytes, so it can be cached by those two.
"""

import importlib
from collections.abc import Callable

from brains.files.parsed import Parsed, Skipped
from brains.files.text import (
    decode,
    refuse_binary,
    refuse_lfs_pointer,
    refuse_minified,
    refuse_private_key,
)
from brains.languages.file_types import (
    LINES,
    MINIFIED,
    file_type,
    is_ignored_name,
    is_slow,
    size_limit,
    source_of,
)
from brains.languages.table import LANGUAGES
from brains.readers.chunks import read_lines

__all__ = [
    "READER_VERSION",
    "file_type",
    "is_ignored_name",
    "is_slow",
    "read",
    "size_limit",
    "source_of",
]

# Raise this when a reader's output changes, so that cached readings are made anew.
READER_VERSION = 1

_PROSE = frozenset({"markdown", "rst", "asciidoc", "html"})

# The module that has each document's `read_<file_type>`.
_READER_MODULES = {
    **dict.fromkeys(("markdown", "rst", "asciidoc", "text"), "prose"),
    **dict.fromkeys(("xml", "json", "bibtex"), "structured"),
    "html": "html",
    "notebook": "notebook",
    "pdf": "pdf",
    "docx": "word",
    "pptx": "slides",
    "xlsx": "sheets",
}


def read(file_type: str, data: bytes) -> Parsed:
    """A file's text, chunks and symbols. Raises `Skipped` or `Unreadable` with the reason."""
    if file_type == MINIFIED:
        raise Skipped("minified, or a source map, going by its name")
    if is_slow(file_type):
        refuse_lfs_pointer(data)
        converted = _reader(file_type)(data)
        if not converted.chunks:
            raise Skipped("no text layer, as in a scan; run OCR on it to have it read")
        return converted
    text = decode(data)
    refuse_binary(data, text)
    refuse_private_key(text, authored=file_type in LANGUAGES or file_type in _PROSE)
    if source_of(file_type) == "document":
        return _reader(file_type)(text)
    if file_type in ("javascript", LINES):
        refuse_minified(text)
    if file_type == LINES:
        return read_lines(text)
    from brains.readers.code import read_code

    return read_code(file_type, text)


def _reader(file_type: str) -> Callable[[bytes | str], Parsed]:
    """Imported when a file first needs it: most processes never meet a PDF."""
    module = importlib.import_module(f"brains.readers.{_READER_MODULES[file_type]}")
    reader: Callable[[bytes | str], Parsed] = getattr(module, f"read_{file_type}")
    return reader
