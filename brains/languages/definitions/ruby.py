"""Ruby."""

from collections.abc import Iterator

from tree_sitter import Node

from brains.languages.definitions.rules import (
    BLOCK,
    DefinitionRules,
    FoundDefinition,
    name_of,
    named,
    text_of,
    types,
)

_ASSIGNED = {
    "constant": "constant",
    "scope_resolution": "constant",
    "class_variable": "variable",
    "global_variable": "variable",
}
_ATTRIBUTE_MACROS = types("attr_accessor attr_reader attr_writer")


def _dotted(name: str) -> str:
    return name.removeprefix("::").replace("::", ".")


def _scope(node: Node) -> list[FoundDefinition]:
    return [FoundDefinition(_dotted(name_of(node)), node.type, node.child_by_field_name("body"))]


def _assignment(node: Node) -> Iterator[FoundDefinition]:
    left, right = map(node.child_by_field_name, ("left", "right"))
    if left is None or right is None:
        return
    block = right.child_by_field_name("block")  # Point = Struct.new(:x) do ... end
    for target in left.named_children if left.type == "left_assignment_list" else [left]:
        if kind := _ASSIGNED.get(target.type):
            yield FoundDefinition(_dotted(text_of(target)), kind, block)
            block = None


def _call(node: Node) -> Iterator[FoundDefinition]:
    """`attr_reader :a`, `private def a`, and definitions in a block such as `included do`."""
    arguments = node.child_by_field_name("arguments")
    if arguments and text_of(node.child_by_field_name("method")) in _ATTRIBUTE_MACROS:
        for argument in arguments.named_children:
            if argument.type == "simple_symbol":
                yield FoundDefinition(text_of(argument).removeprefix(":"), "variable")
    else:
        yield FoundDefinition("", "", arguments)
        if block := node.child_by_field_name("block"):
            yield FoundDefinition("", BLOCK)
            yield FoundDefinition("", "", block)


def _end(node: Node) -> int:
    """The body of a heredoc is no part of the statement that opens it, but follows it."""
    end = node.end_byte
    if b"<<" not in (node.text or b"").rpartition(b"\n")[2]:
        return end
    while node.parent and node.parent.type.endswith(("_modifier", "argument_list", "call")):
        node = node.parent
    following = node.next_named_sibling
    while following and following.type in ("heredoc_body", "comment"):
        if following.type == "heredoc_body":
            end = following.end_byte
        following = following.next_named_sibling
    return end


RULES = DefinitionRules(
    definers={
        "class": _scope,
        "module": _scope,
        "method": named("method"),
        "singleton_method": named("method"),
        "assignment": _assignment,
        "operator_assignment": _assignment,
        "call": _call,
    },
    containers=types(
        """body_statement block_body singleton_class if unless elsif then else case when begin
        rescue ensure if_modifier unless_modifier"""
    ),
    line_comment="#",
    end_of=_end,
)
