"""Which reader a file gets, and the way in to all of them.

A reading depends only on the flavour and the bytes, so it can be cached by those two.
"""

import importlib
import re
from collections.abc import Callable

from brains.sources.languages import LANGUAGES, language_of
from brains.sources.lines import read_lines
from brains.sources.parsed import Parsed, Skipped, Source
from brains.sources.screening import (
    refuse_binary,
    refuse_lfs_pointer,
    refuse_minified,
    refuse_private_key,
)
from brains.sources.text import decode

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

# The module that has each document's `read_<flavour>`.
_READER_MODULES = {
    **dict.fromkeys(("markdown", "rst", "asciidoc", "text"), "prose"),
    **dict.fromkeys(("xml", "json", "bibtex"), "documents.structured"),
    "html": "documents.pages",
    "notebook": "documents.notebook",
    "pdf": "documents.pdf",
    "docx": "documents.word",
    "pptx": "documents.slides",
    "xlsx": "documents.sheets",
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


def flavour(path: str) -> str:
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


def source_of(flavour: str) -> Source:
    return "document" if flavour in _DOCUMENT_EXTENSIONS else "code"


def is_slow(flavour: str) -> bool:
    """Whether the file needs a conversion, which follows behind the read barrier."""
    return flavour in _CONVERTED


def is_ignored_name(file_name: str) -> bool:
    """Whether this is the lock file that Microsoft Office or LibreOffice keeps by an open file."""
    return file_name.startswith(("~$", ".~lock."))


def size_limit(flavour: str, max_file_bytes: int, max_document_bytes: int) -> int:
    """The most bytes that such a file may have. Pictures make some far outgrow their text."""
    return max_document_bytes if flavour in _CONVERTED or flavour == "notebook" else max_file_bytes


def read(flavour: str, data: bytes) -> Parsed:
    """A file's text, chunks and symbols. Raises `Skipped` or `Unreadable` with the reason."""
    if flavour == _MINIFIED:
        raise Skipped("minified, or a source map, going by its name")
    if flavour in _CONVERTED:
        refuse_lfs_pointer(data)
        converted = _reader(flavour)(data)
        if not converted.chunks:
            raise Skipped("no text layer, as in a scan; run OCR on it to have it read")
        return converted
    text = decode(data)
    refuse_binary(data, text)
    refuse_private_key(text, authored=flavour in LANGUAGES or flavour in _PROSE)
    if flavour in _DOCUMENT_EXTENSIONS:
        return _reader(flavour)(text)
    if flavour in ("javascript", _LINES):
        refuse_minified(text)
    if flavour == _LINES:
        return read_lines(text)
    from brains.sources.code import read_code

    return read_code(flavour, text)


def _reader(flavour: str) -> Callable[[bytes | str], Parsed]:
    """Imported when a file first needs it: most processes never meet a PDF."""
    module = importlib.import_module(f"brains.sources.{_READER_MODULES[flavour]}")
    reader: Callable[[bytes | str], Parsed] = getattr(module, f"read_{flavour}")
    return reader
