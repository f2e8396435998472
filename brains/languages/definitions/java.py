"""Java."""

from tree_sitter import Node

from brains.languages.definitions.rules import (
    DefinitionRules,
    FoundDefinition,
    function,
    name_of,
    scope,
    types,
    value,
)


def _fields(node: Node) -> list[FoundDefinition]:
    return [value(name_of(declarator)) for declarator in node.children_by_field_name("declarator")]


RULES = DefinitionRules(
    definers={
        "class_declaration": scope("class"),
        "record_declaration": scope("class"),
        "interface_declaration": scope("type"),
        "enum_declaration": scope("type"),
        "annotation_type_declaration": scope("type"),
        "method_declaration": function,
        "constructor_declaration": function,
        "compact_constructor_declaration": function,
        "annotation_type_element_declaration": function,
        "field_declaration": _fields,
        "constant_declaration": _fields,
        "enum_constant": scope("constant"),
    },
    containers=types("enum_body_declarations"),
)
