"""A file's type, from its path: a language, a format of document, or plain lines.

The type chooses the file's reader and its normal form.
"""

import re
from functools import lru_cache

from brains.files.parsed import Source
from brains.languages.table import LANGUAGES, language_of, language_of_script

LINES = "lines"
SETTINGS = "settings"  # read by lines too, with escapes decoded and secrets masked
NO_EXTENSION = "no extension"  # a script if its first line says so, or else settings
MINIFIED = "minified"

_MINIFIED_NAME = re.compile(r"\.(min\.([cm]?js|css)|([cm]?[jt]s|css)\.map)$")

_SETTINGS_NAME = re.compile(
    r"^\.|^dockerfile\.|(^|\.)env(\.|$)|\.(ya?ml|toml|ini|cfg|conf|cnf|config|properties|json[c5]?"
    r"|xml|plist|arb|tfstate|service|secrets?|dockerfile)(\.(example|sample|dist|local|bak))?$"
)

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

_FIRST_LANGUAGES = frozenset(
    {
        "python",
        "javascript",
        "typescript",
        "tsx",
        "go",
        "rust",
        "java",
        "c",
        "cpp",
        "csharp",
        "ruby",
    }
)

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


@lru_cache(1024)  # several steps of one batch ask
def file_type(path: str) -> str:
    """The type of the file at `path`, which is relative to its root."""
    path = path.lower()
    if _MINIFIED_NAME.search(path):
        return MINIFIED
    if language := language_of(path):
        return language
    name = path.rpartition("/")[2]
    _, dot, extension = name.rpartition(".")
    if not dot:
        return "text" if _PROSE_NAME.fullmatch(name) else NO_EXTENSION
    if extension in _DOCUMENTS and not _PROJECT_FILE.search(path):
        return _DOCUMENTS[extension]
    return SETTINGS if _SETTINGS_NAME.search(name) else LINES


def language_in(path: str, text: str) -> str | None:
    """The language of a file, by its name, or by its `#!` line if the name says nothing."""
    return language_of_script(text) if file_type(path) == NO_EXTENSION else language_of(path)


def may_have_symbols(path: str) -> bool:
    """Whether the name is of a language with a grammar, or leaves that to a `#!` line."""
    return bool(language_of(path)) or file_type(path) == NO_EXTENSION


def was_read_by_lines(path: str) -> bool:
    """Whether such a file may have a grammar that Gardener 0.1 did not have for it."""
    kind = file_type(path)
    return kind == NO_EXTENSION or (kind in LANGUAGES and kind not in _FIRST_LANGUAGES)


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
