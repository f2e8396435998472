"""Go."""

import re

from tree_sitter import Node

from brains.languages.definitions.rules import (
    DefinitionRules,
    FoundDefinition,
    name_of,
    named,
    text_of,
    types,
)

_RECEIVER_TYPE = re.compile(r"(\w+)\s*(\[[^\]]*\])?[\s,)]*$")


def _method(node: Node) -> list[FoundDefinition]:
    receiver = _RECEIVER_TYPE.search(text_of(node.child_by_field_name("receiver")))
    return [
        FoundDefinition(f"{receiver[1]}.{name_of(node)}" if receiver else name_of(node), "method")
    ]


def _type(node: Node) -> list[FoundDefinition]:
    return [FoundDefinition(name_of(node), "type", node.child_by_field_name("type"))]


def _values(node: Node) -> list[FoundDefinition]:
    kind = "constant" if node.type == "const_spec" else "variable"
    names = [text_of(name) for name in node.children_by_field_name("name") if name.is_named]
    return [FoundDefinition(name, kind) for name in names if name != "_"]


def _declaration(node: Node) -> list[FoundDefinition]:
    """In a group, each name spans its own line. Alone, it takes in the keyword."""
    spec = node.child(1) if node.child_count > 1 else node
    if spec.type in ("type_spec", "type_alias"):
        return _type(spec)
    if spec.type in ("const_spec", "var_spec"):
        return _values(spec)
    return [FoundDefinition("", "", node)]


RULES = DefinitionRules(
    definers={
        "function_declaration": named("function"),
        "method_declaration": _method,
        "method_elem": lambda node: [FoundDefinition(name_of(node), "method", signature=True)],
        "type_declaration": _declaration,
        "const_declaration": _declaration,
        "var_declaration": _declaration,
        "type_spec": _type,
        "type_alias": _type,
        "const_spec": _values,
        "var_spec": _values,
        "field_declaration": _values,
    },
    containers=types("var_spec_list field_declaration_list"),
)
