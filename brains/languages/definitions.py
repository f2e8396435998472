"""The definitions in a syntax tree, as found by its language's query in `queries/`.

The query is tried on each child of the root, and then on each child of whatever it captures as a
scope. Expressions, which are most of a tree, are thus never visited. The captures are:

    @definition.KIND  The pattern's outermost node defines a symbol. KIND is a symbol's kind, or
                      `value` (a constant if its name is in capitals, else a variable), or `block`.
    @name             Its name, in which `::` becomes a dot. `(#set! strip "REGEX")` removes text
                      from it, and `(#set! format "~{}")` adds some.
    @key              Its name, where that may be in quotes.
    @owner            The type that it belongs to, where that is not the definition around it.
    @signature        It is a function with no body.
    @scope            A node whose children are searched, as members of what the pattern names.
                      With `(#set! scope-contains "A|B")`, only if its text holds A or B.
    @wrapper          The same, but a definition inside spans the wrapper too, as with `export`.
    @attribute        A node that belongs to the definition after it.
    @hook.FUNCTION    A function of the language's module in `hooks/` gets what the pattern found
                      and this node, and gives the definitions to use instead.

Where several patterns capture one name, or else one node, the first in the file counts.
The patterns after the line `; References` are those of `usages.py`.
"""

import functools
import importlib
import re
from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import NamedTuple

from tree_sitter import Node, Query, QueryCursor

from brains.languages.table import LANGUAGES, grammar_of, parse_tree

# The kind of a nameless stretch of code that is worth a chunk: a route's handler, a test's case.
BLOCK = "block"
VALUES = ("constant", "variable")

_KINDS = {
    f"definition.{kind}": kind
    for kind in ("function", "method", "class", "type", "module", "value", *VALUES, BLOCK)
}
_QUERIES = Path(__file__).with_name("queries")
_MAX_NAME_CHARS = 500  # bounds the work on absurdly nested scopes


class Definition(NamedTuple):
    """A symbol under its qualified name, or a block under the name of the symbol around it."""

    start_byte: int
    end_byte: int
    name: str
    kind: str
    is_signature: bool
    in_function: bool
    name_end: int  # the byte at which its name ends, or 0 if a hook found that


class Captured(NamedTuple):
    """What one pattern found. Without a `kind` it is no symbol, but its `scope` is searched."""

    name: str = ""
    kind: str = ""
    scope: Node | None = None
    is_signature: bool = False
    role: str = ""  # "wrapper" or "attribute", for a node that is part of another's definition
    is_body: bool = False  # `scope` is a function's body, whatever the kind
    name_end: int = 0


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode("utf-8", "replace") if node else ""


def dotted(node: Node) -> str:
    """`::A::B` as `A.B`, and Ruby's `:a` as `a`."""
    return text_of(node).lstrip(":").replace("::", ".")


def query_text(language: str, *, references: bool = False) -> str:
    """The first half of each of a language's query files, or the second."""
    files = (_QUERIES / f"{name}.scm" for name in LANGUAGES[language].queries.split())
    return "".join(f.read_text("utf-8").split("\n; References\n")[references] for f in files)


def best_tree(language: str, source: bytes) -> tuple[str, Node]:
    """The tree in which to find definitions, and its language.

    Where the grammar fails, a hook's `repaired` may name another, or blank out what confuses it.
    Normal forms never use this tree, so an edit of what was blanked is still seen.
    """
    root = parse_tree(language, source).root_node
    repair = root.has_error and _compiled(language).repaired
    if repair and (repaired := repair(language, source)) != (language, source):
        return repaired[0], parse_tree(*repaired).root_node
    return language, root


def definitions(language: str, root: Node) -> list[Definition]:
    """The definitions below `root`, in the order of the source, each before those inside it."""
    query = _compiled(language)
    cursor = query.cursor()
    found = []
    pending: list[tuple[Node, _Enclosing, tuple[Node, Node] | None]] = [(root, _Enclosing(), None)]
    while pending:
        parent, enclosing, wrapper = pending.pop()
        first_attribute: Node | None = None
        for node in parent.named_children:
            if node.is_extra and node.type.endswith("comment"):
                continue
            first, last = span = wrapper or (first_attribute or node, node)
            attribute, first_attribute = first_attribute, None
            for captured in query.captured_at(node, cursor):
                if captured.role == "attribute":
                    first_attribute = attribute or node
                elif captured.role == "wrapper":
                    pending.append((captured.scope or node, enclosing, span))
                elif "\n" not in captured.name and not (captured.name and enclosing.is_callback):
                    if named := enclosing.qualify(captured):
                        start, end = first.start_byte, query.end_of(last)
                        is_signature, in_function = captured.is_signature, enclosing.in_function
                        found.append(
                            Definition(
                                start, end, *named, is_signature, in_function, captured.name_end
                            )
                        )
                    if captured.scope and len(enclosing.prefix) < _MAX_NAME_CHARS:
                        pending.append((captured.scope, enclosing.enter(captured), None))
    return sorted(found, key=lambda definition: (definition.start_byte, -definition.end_byte))


class _Enclosing(NamedTuple):
    """What the definitions around a node mean for those in it."""

    prefix: str = ""
    has_methods: bool = False
    in_function: bool = False  # where variables are no symbols
    is_callback: bool = False  # which has no name to put before those that it defines

    def enter(self, captured: Captured) -> "_Enclosing":
        if not captured.name:
            return self._replace(is_callback=True) if captured.kind == BLOCK else self
        is_function = captured.is_body or captured.kind in ("function", "method")
        has_methods = not is_function and captured.kind != "module"
        prefix = f"{self.prefix}{captured.name}."
        return _Enclosing(prefix, has_methods, self.in_function or is_function)

    def qualify(self, captured: Captured) -> tuple[str, str] | None:
        """The full name and the kind that a definition has here, if it counts here."""
        name, kind = self.prefix + captured.name, captured.kind
        if kind == BLOCK:
            return None if self.in_function else (self.prefix.removesuffix("."), BLOCK)
        if kind == "value":
            kind = "constant" if captured.name.isupper() else "variable"
        elif kind == "function" and self.has_methods:
            kind = "method"
        elif kind == "method" and "." not in name:
            kind = "function"
        if not captured.name or not kind or (self.in_function and kind in VALUES):
            return None
        return name, kind


class _LanguageQuery:
    """A language's compiled query and its hooks. Threads share it, each with its own cursor."""

    def __init__(self, language: str) -> None:
        row = LANGUAGES[language]
        self._query = Query(grammar_of(language), query_text(language))
        self._settings = [self._query.pattern_settings(n) for n in range(self._query.pattern_count)]
        module = row.hook and importlib.import_module(f"brains.languages.hooks.{row.hook}")
        self._hooks: dict[str, Callable[[Captured, Node], Iterable[Captured]]] = {
            capture: getattr(module, capture.removeprefix("hook."))
            for capture in map(self._query.capture_name, range(self._query.capture_count))
            if capture.startswith("hook.")
        }
        # Some grammars misplace the end of a definition.
        self.end_of: Callable[[Node], int] = getattr(module, "end_of", attrgetter("end_byte"))
        self.repaired: Callable[[str, bytes], tuple[str, bytes]] | None
        self.repaired = getattr(module, "repaired", None)

    def cursor(self) -> QueryCursor:
        cursor = QueryCursor(self._query)
        cursor.set_max_start_depth(0)
        return cursor

    def captured_at(self, node: Node, cursor: QueryCursor) -> Iterable[Captured]:
        """What the patterns that begin at `node` find, in the order of the source."""
        if node.is_error:
            return [Captured(scope=node)]  # broken syntax may hold whole definitions
        matches = cursor.matches(node)
        if len(matches) < 2:
            return self._read(*matches[0]) if matches else ()
        return [found for match in _first_for_each_subject(matches) for found in self._read(*match)]

    def _read(self, pattern: int, captures: dict[str, list[Node]]) -> Iterable[Captured]:
        name = owner = kind = role = ""
        scope = hook = None
        for capture, nodes in captures.items():
            node = nodes[0]
            if capture == "name":
                name = dotted(node)
            elif capture == "scope":
                scope = node
            elif capture in _KINDS:
                kind = _KINDS[capture]
            elif capture in ("wrapper", "attribute"):
                role, scope = capture, node
            elif capture == "key":
                name = text_of(node).strip("'\"")
            elif capture == "owner":
                owner = _bare_type(node)
            elif capture in self._hooks:
                hook = (self._hooks[capture], node)
        if owner:
            name = f"{owner}.{name}" if name else owner
        if settings := self._settings[pattern]:
            name, scope = _apply_settings(settings, name, scope)
        named = captures.get("name") or captures.get("key")
        name_end = named[0].end_byte if named else 0
        captured = Captured(name, kind, scope, "signature" in captures, role, False, name_end)
        return hook[0](captured, hook[1]) if hook else (captured,)


# Compiling takes longer than reading most files, so it is done once, for the first to need it.
_compiled = functools.cache(_LanguageQuery)

_Match = tuple[int, dict[str, list[Node]]]


def _apply_settings(
    settings: dict[str, str | None], name: str, scope: Node | None
) -> tuple[str, Node | None]:
    """A pattern's name and scope, after its `#set!` directives."""
    if strip := settings.get("strip"):
        name = re.sub(strip, "", name)
    if template := settings.get("format"):
        name = template.format(name)
    if texts := settings.get("scope-contains"):  # `#match?` would run a slower regex
        scope = scope if any(map(text_of(scope).__contains__, texts.split("|"))) else None
    return name, scope


def _first_for_each_subject(matches: list[_Match]) -> list[_Match]:
    first: dict[Node, _Match] = {}
    for match in sorted(matches, key=itemgetter(0)):
        first.setdefault(next(_subjects(match[1])), match)
    return [first[subject] for subject in sorted(first, key=attrgetter("start_byte"))]


def _subjects(captures: dict[str, list[Node]]) -> Iterator[Node]:
    """The nodes that a match is about, the most telling first."""
    for wanted in ("name", "key", "hook.", "scope", "wrapper", ""):
        yield from (nodes[0] for capture, nodes in captures.items() if capture.startswith(wanted))


def _bare_type(node: Node) -> str:
    """Rust's `&'a io::Reader<T>`, or Go's `(*Reader[T])`, as `Reader`."""
    while True:
        inner = next(filter(None, map(node.child_by_field_name, ("type", "trait", "name"))), None)
        if inner is None and node.type in ("pointer_type", "parenthesized_type"):
            inner = next(iter(node.named_children), None)
        if inner is None:
            is_plain = node.type != "user_type"  # Kotlin's and Swift's, which have no fields
            return text_of(node) if is_plain else text_of(node).partition("<")[0].strip()
        node = inner
