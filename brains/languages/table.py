"""The programming languages that Gardener parses, and their tree-sitter grammars."""

from __future__ import annotations

import functools
import importlib
import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import tree_sitter

_EXTENSIONS = {
    "python": "py pyi pyw",
    "javascript": "js jsx mjs cjs",
    "typescript": "ts mts cts",
    "tsx": "tsx",
    "go": "go",
    "rust": "rs",
    "java": "java",
    "c": "c",
    # A .h file may be either language. The C++ grammar reads C headers; the reverse is not true.
    "cpp": "h cc cpp cxx c++ hh hpp hxx h++ inl ipp tpp",
    "csharp": "cs",
    "ruby": "rb rake gemspec ru",
}
_BY_EXTENSION = {
    extension: language for language, listed in _EXTENSIONS.items() for extension in listed.split()
}
_BY_NAME = {"gemfile": "ruby", "rakefile": "ruby"}

# The module and function that give a grammar, where they are not the usual ones.
_ENTRY_POINTS = {
    "typescript": ("tree_sitter_typescript", "language_typescript"),
    "tsx": ("tree_sitter_typescript", "language_tsx"),
    "csharp": ("tree_sitter_c_sharp", "language"),
}

LANGUAGES = frozenset(_EXTENSIONS)


def language_of(file_name: str) -> str | None:
    """The language of a file with this name or path, if it is one of `LANGUAGES`."""
    name = file_name.rpartition("/")[2].lower()
    _, dot, extension = name.rpartition(".")
    return _BY_EXTENSION.get(extension) if dot else _BY_NAME.get(name)


def parse_tree(language: str, source: bytes) -> tree_sitter.Tree:
    """The syntax tree of UTF-8 `source`. Safe in any thread: each call has its own parser."""
    import tree_sitter

    parser = tree_sitter.Parser(_grammar(language))
    tree = parser.parse(source)
    if language in ("typescript", "tsx") and tree.root_node.has_error:
        mended = parser.parse(_with_signatures_apart(source))
        return tree if mended.root_node.has_error else mended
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
def _grammar(language: str) -> tree_sitter.Language:
    import tree_sitter

    module, function = _ENTRY_POINTS.get(language, (f"tree_sitter_{language}", "language"))
    return tree_sitter.Language(getattr(importlib.import_module(module), function)())
