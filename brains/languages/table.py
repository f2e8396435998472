"""The table of programming languages. To add one, write a row, a query file and a fixture."""

from __future__ import annotations

import functools
import importlib
import re
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import tree_sitter


class Language(NamedTuple):
    """A row of the table. It names modules, so that each is imported only when a file needs it."""

    name: str
    files: str  # extensions, each with its dot, and whole file names; in lower case
    grammar: str  # a tree-sitter module, then `:function` if that is not called `language`
    queries: str  # files in `queries/`, which are joined into one query
    line_comment: str = "//"
    hook: str | None = None  # a module in `hooks/`, for what a query cannot say
    formatter: str | None = None  # `module:NAME` in `formatters/`, which refines the normal form


_ROWS = (
    Language(
        "python",
        files=".py .pyi .pyw",
        grammar="tree_sitter_python",
        queries="python",
        line_comment="#",
        formatter="python:RULES",
    ),
    Language(
        "javascript",
        files=".js .jsx .mjs .cjs",
        grammar="tree_sitter_javascript",
        queries="ecmascript javascript",
        hook="javascript",
        formatter="javascript:RULES",
    ),
    Language(
        "typescript",
        files=".ts .mts .cts",
        grammar="tree_sitter_typescript:language_typescript",
        queries="ecmascript typescript",
        hook="javascript",
        formatter="javascript:RULES",
    ),
    Language(
        "tsx",
        files=".tsx",
        grammar="tree_sitter_typescript:language_tsx",
        queries="ecmascript typescript",
        hook="javascript",
        formatter="javascript:RULES",
    ),
    Language("go", files=".go", grammar="tree_sitter_go", queries="go", formatter="go:RULES"),
    Language(
        "rust", files=".rs", grammar="tree_sitter_rust", queries="rust", formatter="rust:RULES"
    ),
    Language(
        "java",
        files=".java",
        grammar="tree_sitter_java",
        queries="java",
        formatter="c_family:MANAGED",
    ),
    Language(
        "c",
        files=".c",
        grammar="tree_sitter_c",
        queries="c",
        hook="c",
        formatter="c_family:NATIVE",
    ),
    Language(
        "cpp",
        # A .h file may be either language. The C++ grammar reads C headers, but not the reverse.
        files=".h .cc .cpp .cxx .c++ .hh .hpp .hxx .h++ .inl .ipp .tpp",
        grammar="tree_sitter_cpp",
        queries="c cpp",
        hook="c",
        formatter="c_family:NATIVE",
    ),
    Language(
        "csharp",
        files=".cs",
        grammar="tree_sitter_c_sharp",
        queries="csharp",
        formatter="c_family:MANAGED",
    ),
    Language(
        "ruby",
        files=".rb .rake .gemspec .ru gemfile rakefile",
        grammar="tree_sitter_ruby",
        queries="ruby",
        line_comment="#",
        hook="ruby",
        formatter="ruby:RULES",
    ),
)
# Source code that has no row, and so is read by lines.
_WITHOUT_A_GRAMMAR = frozenset({".kt", ".php", ".scala", ".swift"})

LANGUAGES = {row.name: row for row in _ROWS}
_BY_FILE = {file: row.name for row in _ROWS for file in row.files.split()}


def language_of(path: str) -> str | None:
    """The language of a file with this name or path, if it is one of `LANGUAGES`."""
    return _BY_FILE.get(_extension_or_name(path))


def is_source_code(path: str) -> bool:
    """Whether a file with this name or path is in a programming language, parsed or not."""
    key = _extension_or_name(path)
    return key in _BY_FILE or key in _WITHOUT_A_GRAMMAR


def _extension_or_name(path: str) -> str:
    _, dot, last = path.rpartition("/")[2].lower().rpartition(".")
    return dot + last


def parse_tree(language: str, source: bytes) -> tree_sitter.Tree:
    """The syntax tree of UTF-8 `source`. Safe in any thread: each call has its own parser."""
    import tree_sitter

    parser = tree_sitter.Parser(grammar_of(language))
    tree = parser.parse(source)
    if language in ("typescript", "tsx") and tree.root_node.has_error:
        repaired = parser.parse(_with_signatures_apart(source))
        return tree if repaired.root_node.has_error else repaired
    return tree


def _with_signatures_apart(source: bytes) -> bytes:
    """The grammar takes a line's leading `<T>` for arguments of the type that ends the line above.

    A semicolon parts them. It replaces the last of the indentation, so that no offset changes.
    """
    lines, follows_a_type = source.split(b"\n"), False
    for number, line in enumerate(lines):
        if follows_a_type:
            lines[number] = re.sub(rb"^([ \t]*)[ \t](?=<[A-Z])", rb"\1;", line)
        code = line.partition(b"//")[0].strip()
        if code and not code.startswith((b"/*", b"*")):
            follows_a_type = code[-1:].isalnum() or code[-1:] in b">])}"
    return b"\n".join(lines)


@functools.cache
def grammar_of(language: str) -> tree_sitter.Language:
    import tree_sitter

    module, _, function = LANGUAGES[language].grammar.partition(":")
    return tree_sitter.Language(getattr(importlib.import_module(module), function or "language")())
