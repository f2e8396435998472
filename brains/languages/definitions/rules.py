"""The terms in which a language says where its definitions are."""

from collections.abc import Callable, Iterable, Mapping
from operator import attrgetter
from typing import NamedTuple

from tree_sitter import Node

# The kind of a nameless stretch of code that is worth a chunk: a route's handler, a test's case.
BLOCK = "block"


class FoundDefinition(NamedTuple):
    """A definition, and the node whose children are its `members`.

    Without a `kind` it is no symbol itself: its members are searched, under its name if it has
    one. `signature` marks a function without a body, which is too little for a chunk of its own.
    """

    name: str
    kind: str
    members: Node | None = None
    signature: bool = False


Definer = Callable[[Node], Iterable[FoundDefinition]]


class DefinitionRules(NamedTuple):
    """Node types, by their part in a search for definitions. All other nodes are passed over."""

    definers: Mapping[str, Definer]
    containers: frozenset[str] = frozenset()  # hold definitions: `if`, `try`, a namespace
    wrappers: frozenset[str] = frozenset()  # belong to the one definition inside: `export`
    attributes: frozenset[str] = frozenset()  # belong to the definition that follows them
    line_comment: str = "//"
    end_of: Callable[[Node], int] = attrgetter("end_byte")  # for grammars that misplace the end


def types(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def name_of(node: Node) -> str:
    return text_of(node.child_by_field_name("name"))


def named(kind: str) -> Definer:
    """For a node with a `name`, whose inside is not searched."""
    return lambda node: [FoundDefinition(name_of(node), kind)]


def scope(kind: str) -> Definer:
    """For a node with a `name`, and a `body` of members."""
    return lambda node: [FoundDefinition(name_of(node), kind, node.child_by_field_name("body"))]


def function(node: Node) -> list[FoundDefinition]:
    return [
        FoundDefinition(
            name_of(node), "function", signature=node.child_by_field_name("body") is None
        )
    ]


def value(name: str, *, constant: bool = False) -> FoundDefinition:
    """A constant, by declaration or by the convention of capitals, or else a variable."""
    return FoundDefinition(name, "constant" if constant or name.isupper() else "variable")
