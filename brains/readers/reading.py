"""Which reader a file gets, and the way in to all of them.

A reading depends only on the file_type and the bytes, so it can be cached by those two.
"""

import importlib
import re
from collections.abc import Callable

from brains.files.parsed import Parsed, Skipped, Source
from brains.files.text import (
    decode,
    refuse_binary,
    refuse_lfs_pointer,
    refuse_minified,
    refuse_private_key,
)
from brains.languages.table import LANGUAGES, language_of
from brains.readers.chunks import read_lines

# Raise this when a reader's output changes, so that cached readings are made anew.
READER_VERSION = 1

_LINES = "lines"
_MINIFIED = "minified"

_MINIFIED_NAME = re.compile(r"\.(min\.([cm]?js|css)|([cm]?[jt]s|css)\.map)$")

_DOCUMENT_EXTENSIONS = {
    "markdown": "md markdown mdown mdx mdc",
    "rst": "rst rest",
    "asciidoc": "adoc asciidoc",
    "text": "txt text",
    "html": "html htm xhtml",
    "xml": "xml nxml",
    "json": "json",
    "bibtex": "bib",
    "notebook": "ipynb",
    "pdf": "pdf",
    "docx": "docx",
    "pptx": "pptx pptm",
    "xlsx": "xlsx xlsm",
}
_DOCUMENTS = {
    extension: name for name, listed in _DOCUMENT_EXTENSIONS.items() for extension in listed.split()
}
_CONVERTED = frozenset({"pdf", "docx", "pptx", "xlsx"})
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

_PROSE_NAME = re.compile(
    r"readme|licen[cs]e|copying|notice|authors|contributing|changelog|changes|history|news|todo"
)

# Files with a document's extension that configure or make up a program.
_PROJECT_FILE = re.compile(
    r"""
      (^|/)( (\w+[-_.])?(requirements|constraints)([-_.][^/]*)? | requirements/[^/]+
           | cmakelists | conanfile | meson_options | runtime | robots )\.txt$
    | (^|/)( package | npm-shrinkwrap | composer | deno | bower | lerna | nx | turbo | angular
           | biome | renovate | vcpkg | vercel | manifest | project | global | cmakepresets
           | (ts|js|pyright)config(\.[^/]+)? | (app|launch)settings(\.[^/]+)?
           | [^/]+[-.](config|lock) | \.[^/]+ )\.json$
    | (^|/)( pom | build | ivy | web | androidmanifest | phpunit | checkstyle
           | logback[^/]* | log4j[^/]* )\.xml$
    | (^|/)( src | \.vscode | \.idea | \.devcontainer )/.*\.(json|xml)$
    | (^|/)( src | app | templates? | jinja2 | views | components | _?layouts | _?includes
           | partials )/.*\.x?html?$
    """,
    re.VERBOSE,
)


def file_type(path: str) -> str:
    """The name of the reader for the file at `path`, which is relative to its root."""
    path = path.lower()
    if _MINIFIED_NAME.search(path):
        return _MINIFIED
    if language := language_of(path):
        return language
    name = path.rpartition("/")[2]
    _, dot, extension = name.rpartition(".")
    if not dot:
        return "text" if _PROSE_NAME.fullmatch(name) else _LINES
    if extension in _DOCUMENTS and not _PROJECT_FILE.search(path):
        return _DOCUMENTS[extension]
    return _LINES


def source_of(file_type: str) -> Source:
    return "document" if file_type in _DOCUMENT_EXTENSIONS else "code"


def is_slow(file_type: str) -> bool:
    """Whether the file needs a conversion, which follows behind the read barrier."""
    return file_type in _CONVERTED


def is_ignored_name(file_name: str) -> bool:
    """Whether this is the lock file that Microsoft Office or LibreOffice keeps by an open file."""
    return file_name.startswith(("~$", ".~lock."))


def size_limit(file_type: str, max_file_bytes: int, max_document_bytes: int) -> int:
    """The most bytes that such a file may have. Pictures make some far outgrow their text."""
    return (
        max_document_bytes if file_type in _CONVERTED or file_type == "notebook" else max_file_bytes
    )


def read(file_type: str, data: bytes) -> Parsed:
    """A file's text, chunks and symbols. Raises `Skipped` or `Unreadable` with the reason."""
    if file_type == _MINIFIED:
        raise Skipped("minified, or a source map, going by its name")
    if file_type in _CONVERTED:
        refuse_lfs_pointer(data)
        converted = _reader(file_type)(data)
        if not converted.chunks:
            raise Skipped("no text layer, as in a scan; run OCR on it to have it read")
        return converted
    text = decode(data)
    refuse_binary(data, text)
    refuse_private_key(text, authored=file_type in LANGUAGES or file_type in _PROSE)
    if file_type in _DOCUMENT_EXTENSIONS:
        return _reader(file_type)(text)
    if file_type in ("javascript", _LINES):
        refuse_minified(text)
    if file_type == _LINES:
        return read_lines(text)
    from brains.readers.code import read_code

    return read_code(file_type, text)


def _reader(file_type: str) -> Callable[[bytes | str], Parsed]:
    """Imported when a file first needs it: most processes never meet a PDF."""
    module = importlib.import_module(f"brains.readers.{_READER_MODULES[file_type]}")
    reader: Callable[[bytes | str], Parsed] = getattr(module, f"read_{file_type}")
    return reader
