"""Source code into symbols, and into a chunk for each definition."""

import math
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from tree_sitter import Node

from brains.files.parsed import Parsed, Symbol
from brains.files.text import character_offsets
from brains.languages.definitions import c, csharp, go, java, javascript, python, ruby, rust
from brains.languages.definitions.rules import BLOCK, DefinitionRules, FoundDefinition
from brains.languages.table import parse_tree
from brains.readers.chunks import Cut, Lines

_RULES = {
    "python": python.RULES,
    "javascript": javascript.RULES,
    "typescript": javascript.RULES,
    "tsx": javascript.RULES,
    "go": go.RULES,
    "rust": rust.RULES,
    "java": java.RULES,
    "c": c.RULES,
    "cpp": c.RULES,
    "csharp": csharp.RULES,
    "ruby": ruby.RULES,
}

_FUNCTIONS = ("function", "method")
_VALUES = ("constant", "variable")

_MAX_NAME_CHARS = 500  # bounds the work on absurdly nested scopes
_OWN_CHUNK_LINES = 8  # a shorter constant, signature or block stays with its neighbours
_FILLER = re.compile(r"(?:\W|\b(?:end|endif|else|public|private|protected)\b)*+")


class _Definition(NamedTuple):
    start_byte: int
    end_byte: int
    name: str
    kind: str
    own_chunk_from: float  # the fewest lines with which it gets a chunk of its own


class _Scope(NamedTuple):
    prefix: str = ""
    has_methods: bool = False
    in_function: bool = False  # where variables are no symbols, and nothing gets a chunk
    in_callback: bool = False  # which has no name to put before those that it defines

    def inside(self, found: FoundDefinition) -> "_Scope":
        if not found.name:
            return self._replace(in_callback=True) if found.kind == BLOCK else self
        is_function = found.kind in _FUNCTIONS
        has_methods = not is_function and found.kind != "module"
        return _Scope(f"{self.prefix}{found.name}.", has_methods, self.in_function or is_function)

    def admits(self, found: FoundDefinition) -> bool:
        if found.kind == BLOCK:
            return not self.in_function
        return bool(found.name and found.kind) and not (self.in_function and found.kind in _VALUES)


def read_code(language: str, text: str) -> Parsed:
    source = text.encode()
    rules = _RULES[language]
    found = list(_definitions(parse_tree(language, source).root_node, rules))
    found.sort(key=lambda definition: (definition.start_byte, -definition.end_byte))
    offset = character_offsets(source, (at for definition in found for at in definition[:2]))
    lines = Lines(text)
    symbols = [
        lines.symbol(d.name, d.kind, offset[d.start_byte], offset[d.end_byte]) for d in found
    ]
    major = [
        symbol
        for symbol, definition in zip(symbols, found, strict=True)
        if symbol.end_line - symbol.start_line + 1 >= definition.own_chunk_from
    ]
    cuts = _without_filler(text, _cuts(lines, major, rules.line_comment))
    return Parsed(text, lines.chunks(cuts), tuple(s for s in symbols if s.kind != BLOCK))


def _definitions(root: Node, rules: DefinitionRules) -> Iterator[_Definition]:
    """Visit only what can hold a definition. Expressions, most of a tree, cannot."""
    pending: list[tuple[Node, _Scope, tuple[int, int] | None]] = [(root, _Scope(), None)]
    while pending:
        parent, scope, wrapper_span = pending.pop()
        for node, node_type, own_span in _children(parent, rules):
            span = wrapper_span or own_span
            if node_type in rules.wrappers:
                pending.append((node, scope, span))
            elif node_type in rules.containers or node_type == "ERROR":
                pending.append((node, scope, None))
            if node_type not in rules.definers:
                continue
            for found in rules.definers[node_type](node):
                if "\n" in found.name or (found.name and scope.in_callback):
                    continue
                if scope.admits(found):
                    yield _define(found, scope, span)
                if found.members and len(scope.prefix) < _MAX_NAME_CHARS:
                    pending.append((found.members, scope.inside(found), None))


def _children(parent: Node, rules: DefinitionRules) -> Iterator[tuple[Node, str, tuple[int, int]]]:
    """Each child, its type, and its span with the attributes that lead up to it."""
    first_attribute = None
    for node in parent.named_children:
        node_type = node.type
        if node_type in rules.attributes:
            first_attribute = first_attribute or node
        elif not node_type.endswith("comment"):
            yield node, node_type, ((first_attribute or node).start_byte, rules.end_of(node))
            first_attribute = None


def _define(found: FoundDefinition, scope: _Scope, span: tuple[int, int]) -> _Definition:
    if found.kind == BLOCK:
        return _Definition(*span, scope.prefix.removesuffix("."), BLOCK, _OWN_CHUNK_LINES)
    name, kind = scope.prefix + found.name, found.kind
    if kind == "function" and scope.has_methods:
        kind = "method"
    elif kind == "method" and "." not in name:
        kind = "function"
    if scope.in_function:
        return _Definition(*span, name, kind, math.inf)
    minor = found.signature or kind in _VALUES
    return _Definition(*span, name, kind, _OWN_CHUNK_LINES if minor else 1)


def _cuts(lines: Lines, symbols: list[Symbol], line_comment: str) -> list[Cut]:
    """A cut above each symbol and its comment, and one below that returns to the one around."""
    cuts: list[Cut] = []
    around: list[Symbol] = []
    free = 1  # the first line that no cut has claimed

    def close(before: int) -> None:
        nonlocal free
        while around and around[-1].end <= before:
            free = max(free, around.pop().end_line + 1)
            cuts.append(Cut(lines.start_of(free), (around[-1].name or None) if around else None))

    for symbol in symbols:
        close(symbol.start)
        if symbol.start_line >= free:
            top = _top_of_comment(lines, symbol.start_line, free, line_comment)
            defined_at = None if symbol.kind == BLOCK else symbol.start
            cuts.append(Cut(lines.start_of(top), symbol.name or None, defined_at))
            around.append(symbol)
            free = symbol.start_line + 1
    close(len(lines.text))
    return cuts


def _top_of_comment(lines: Lines, below: int, floor: int, line_comment: str) -> int:
    """The first line of the comment that ends right above line `below`, or else that line."""
    top, in_block = below, False
    for number in range(below - 1, floor - 1, -1):
        line = lines.text[lines.start_of(number) : lines.start_of(number + 1)].strip()
        if not in_block and line.startswith(line_comment):
            top = number
        elif line_comment == "#" or not (in_block or line.endswith("*/")):
            break
        elif line.startswith("/*"):
            top, in_block = number, False
        elif "/*" in line:
            break  # it trails a line of code
        else:
            in_block = True
    return top


def _without_filler(text: str, cuts: list[Cut]) -> list[Cut]:
    """A closing brace or an `end` is nothing to search for: it stays with the chunk above."""
    return [
        cut
        for cut, following in pairwise([*cuts, Cut(len(text))])
        if cut.defined_at is not None or not _FILLER.fullmatch(text, cut.start, following.start)
    ]
