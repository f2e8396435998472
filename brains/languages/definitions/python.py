"""Python."""

from collections.abc import Iterator

from tree_sitter import Node

from brains.languages.definitions.rules import (
    DefinitionRules,
    FoundDefinition,
    name_of,
    scope,
    text_of,
    types,
    value,
)

_UNPACKING = types("pattern_list tuple_pattern list_pattern list_splat_pattern")


def _function(node: Node) -> list[FoundDefinition]:
    """Most bodies define nothing, which their text shows far sooner than their nodes."""
    body = node.child_by_field_name("body")
    text = text_of(body)
    return [
        FoundDefinition(
            name_of(node), "function", body if "def " in text or "class " in text else None
        )
    ]


def _assignment(node: Node) -> Iterator[FoundDefinition]:
    link: Node | None = node
    while link and link.type == "assignment":  # a = b = 1
        targets = link.children_by_field_name("left")
        for target in targets:
            if target.type == "identifier":
                yield value(text_of(target))
            elif target.type in _UNPACKING:
                targets += target.named_children
        link = link.child_by_field_name("right")


def _alias(node: Node) -> list[FoundDefinition]:
    return [FoundDefinition(text_of(node.child_by_field_name("left")).partition("[")[0], "type")]


RULES = DefinitionRules(
    definers={
        "function_definition": _function,
        "class_definition": scope("class"),
        "assignment": _assignment,
        "type_alias_statement": _alias,
    },
    containers=types(
        """block if_statement elif_clause else_clause try_statement except_clause finally_clause
        with_statement for_statement while_statement match_statement case_clause"""
    ),
    wrappers=types("decorated_definition expression_statement"),
    line_comment="#",
)
