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
    interpreters: str = ""  # those that a `#!` line may name, without their versions
    embedded: str | None = None  # in a file of markup, a pattern whose groups are the code
    frame: tuple[str, str] = ("", "")  # what must stand around code for it to be read as code


_SCRIPT = (
    r"<!--.*?(?:-->|\Z)|<script\b(?![^<>]*json)"
    r"""(?:[^>"']|"[^"]*"|'[^']*'){0,500}+(?<!/)>(.*?)(?:</script|\Z)"""
)
_TYPESCRIPT = Language(
    "typescript",
    files=".ts .mts .cts",
    grammar="tree_sitter_typescript:language_typescript",
    queries="ecmascript typescript",
    hook="javascript",
    formatter="javascript:RULES",
    interpreters="deno bun tsx ts-node",
)
_COMPONENT = _TYPESCRIPT._replace(
    interpreters="", embedded=_SCRIPT, frame=("<script>\n", "\n</script>")
)
_CPP = Language(
    "cpp",
    # A .h file may be either language. The C++ grammar reads C headers, but not the reverse.
    files=".h .cc .cpp .cxx .c++ .hh .hpp .hxx .h++ .inl .ipp .tpp",
    grammar="tree_sitter_cpp",
    queries="c cpp",
    hook="c",
    formatter="c_family:NATIVE",
)
_ROWS = (
    Language(
        "python",
        files=".py .pyi .pyw",
        grammar="tree_sitter_python",
        queries="python",
        line_comment="#",
        formatter="python:RULES",
        interpreters="python pypy uv",
    ),
    Language(
        "javascript",
        files=".js .jsx .mjs .cjs",
        grammar="tree_sitter_javascript",
        queries="ecmascript javascript jsx",
        hook="javascript",
        formatter="javascript:RULES",
        interpreters="node nodejs",
    ),
    _TYPESCRIPT,
    _TYPESCRIPT._replace(
        name="tsx",
        files=".tsx",
        grammar="tree_sitter_typescript:language_tsx",
        queries="ecmascript typescript jsx",
        interpreters="",
    ),
    _COMPONENT._replace(name="vue", files=".vue"),
    _COMPONENT._replace(name="svelte", files=".svelte"),
    _COMPONENT._replace(name="astro", files=".astro", embedded=rf"\A\s*---(.*?\n)---|{_SCRIPT}"),
    Language("go", files=".go", grammar="tree_sitter_go", queries="go", formatter="go:RULES"),
    Language(
        "rust",
        files=".rs",
        grammar="tree_sitter_rust",
        queries="rust",
        hook="rust",
        formatter="rust:RULES",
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
    _CPP,
    _CPP._replace(name="cuda", files=".cu .cuh", grammar="tree_sitter_cuda"),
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
        interpreters="ruby",
    ),
    Language(
        "php",
        files=".php .phtml",
        grammar="tree_sitter_php:language_php",
        queries="php",
        formatter="generic:PHP",
        interpreters="php",
        frame=("<?php\n", ""),
    ),
    Language(
        "kotlin",
        files=".kt .kts",
        grammar="tree_sitter_kotlin",
        queries="kotlin",
        formatter="generic:KOTLIN",
    ),
    Language(
        "swift",
        files=".swift",
        grammar="tree_sitter_swift",
        queries="swift",
        formatter="generic:SWIFT",
    ),
    Language(
        "scala",
        files=".scala .sc .sbt",
        grammar="tree_sitter_scala",
        queries="scala",
        formatter="generic:SCALA",
    ),
    Language(
        "shell",
        files=".sh .bash",
        grammar="tree_sitter_bash",
        queries="shell",
        line_comment="#",
        formatter="generic:SHELL",
        interpreters="sh bash dash ash ksh",
    ),
    Language(
        "lua",
        files=".lua",
        grammar="tree_sitter_lua",
        queries="lua",
        line_comment="--",
        formatter="generic:LUA",
        interpreters="lua luajit",
    ),
    Language(
        "elixir",
        files=".ex .exs",
        grammar="tree_sitter_elixir",
        queries="elixir",
        line_comment="#",
        formatter="generic:ELIXIR",
        interpreters="elixir",
    ),
    Language(
        "zig", files=".zig", grammar="tree_sitter_zig", queries="zig", formatter="generic:ZIG"
    ),
    Language(
        "terraform",
        files=".tf .tfvars .tofu",
        grammar="tree_sitter_hcl",
        queries="terraform",
        line_comment="#",
        formatter="generic:TERRAFORM",
    ),
)
# Source code that has no row, and so is read by lines.
_WITHOUT_A_GRAMMAR = """
.adb .ads .asm .bat .cbl .clj .cljc .cljs .cmd .cob .coffee .cr .dart .el .elm .erl .f .f03 .f90
.fish .fs .fsx .gd .gleam .glsl .groovy .hlsl .hrl .hs .hx .jl .lisp .m .metal .ml .mli .mm .mojo
.nim .nix .odin .pas .pl .pm .proto .ps1 .psm1 .purs .pxd .pyx .r .res .rkt .s .scm .sol .sql .sv
.tcl .v .vala .vb .vhd .vhdl .vim .wgsl .zsh
"""
_OTHER_SOURCE = frozenset(_WITHOUT_A_GRAMMAR.split())

LANGUAGES = {row.name: row for row in _ROWS}
_BY_FILE = {file: row.name for row in _ROWS for file in row.files.split()}
_BY_INTERPRETER = {name: row.name for row in _ROWS for name in row.interpreters.split()}
_INTERPRETER = re.compile(r"#! ?\S*/(?:env(?: +(?:-\S+|\w+=\S*))* +)?([a-z-]+)[\d.]*(?!\S)")
_ALL_BUT_NEWLINES = bytes(byte if byte == 10 else 32 for byte in range(256))


def language_of(path: str) -> str | None:
    """The language of a file with this name or path, if it is one of `LANGUAGES`."""
    return _BY_FILE.get(_extension_or_name(path))


def language_of_script(text: str) -> str | None:
    """The language that a text's `#!` line names, if it is one of `LANGUAGES`."""
    found = _INTERPRETER.match(text)
    return _BY_INTERPRETER.get(found[1]) if found else None


def is_source_code(path: str) -> bool:
    """Whether a file with this name or path is in a programming language, parsed or not."""
    key = _extension_or_name(path)
    return key in _BY_FILE or key in _OTHER_SOURCE


def _extension_or_name(path: str) -> str:
    _, dot, last = path.rpartition("/")[2].lower().rpartition(".")
    return dot + last


def parse_tree(language: str, source: bytes) -> tree_sitter.Tree:
    """The syntax tree of UTF-8 `source`. Safe in any thread: each call has its own parser."""
    import tree_sitter

    parser = tree_sitter.Parser(grammar_of(language))
    if LANGUAGES[language].embedded:
        code = bytearray(blank(source))
        for start, end in embedded_code(language, source):
            code[start - 1 : end] = b";" + source[start:end]  # no statement spans two scripts
        source = bytes(code)
    tree = parser.parse(source)
    repair = _REPAIRS.get(LANGUAGES[language].grammar.partition(":")[0])
    if repair and tree.root_node.has_error:
        repaired = parser.parse(repair(source))
        return tree if repaired.root_node.has_error else repaired
    return tree


def blank(source: bytes) -> bytes:
    """Spaces, on the same lines and at the same offsets."""
    return source.translate(_ALL_BUT_NEWLINES)


def embedded_code(language: str, source: bytes) -> list[tuple[int, int]]:
    """The spans of the scripts in a component's markup."""
    found = re.finditer((LANGUAGES[language].embedded or "").encode(), source, re.DOTALL)
    return [script.span(script.lastindex) for script in found if script.lastindex]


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


def _as_kotlin_is_parsed(source: bytes) -> bytes:
    """The grammar needs a primary constructor on the line of its class, and a class's closing brace
    on another. It knows no trailing comma after type parameters, nor before a branch's arrow."""
    header = rb"\bclass \w+(?:<[^{}()]*>)?\s+(?:(?:@[\w.]+(?:\(.*\))?|\w+)\s+){0,5}constructor\b"
    source = re.sub(header, lambda found: found[0].replace(b"\n", b" "), source)
    source = re.sub(rb"(?m)^([\w @\t]*\b(?:class|object|interface)\b.*\{.*) \}$", rb"\1\n}", source)
    return re.sub(rb",(?=\s*\n\s*>|\s*->)", b" ", source)


# For what a grammar gets wrong. These change only layout and redundant signs, and no offset.
_REPAIRS = {
    "tree_sitter_typescript": _with_signatures_apart,
    "tree_sitter_kotlin": _as_kotlin_is_parsed,
}


@functools.cache
def grammar_of(language: str) -> tree_sitter.Language:
    import tree_sitter

    module, _, function = LANGUAGES[language].grammar.partition(":")
    return tree_sitter.Language(getattr(importlib.import_module(module), function or "language")())
