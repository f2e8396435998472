"""C#."""

from tree_sitter import Node

from brains.languages.definitions.rules import (
    DefinitionRules,
    FoundDefinition,
    function,
    name_of,
    named,
    scope,
    text_of,
    types,
    value,
)


def _fields(node: Node) -> list[FoundDefinition]:
    parts = node.named_children
    constant = any(part.type == "modifier" and text_of(part) == "const" for part in parts)
    return [
        value(name_of(declarator), constant=constant)
        for part in parts
        if part.type == "variable_declaration"
        for declarator in part.named_children
        if declarator.type == "variable_declarator"
    ]


def _operator(node: Node) -> list[FoundDefinition]:
    if symbol := node.child_by_field_name("operator"):
        return [FoundDefinition(f"operator{text_of(symbol)}", "method")]
    target = text_of(node.child_by_field_name("type"))
    return [FoundDefinition(f"operator {target.rpartition('.')[2]}", "method")]


RULES = DefinitionRules(
    definers={
        "class_declaration": scope("class"),
        "record_declaration": scope("class"),
        "struct_declaration": scope("type"),
        "interface_declaration": scope("type"),
        "enum_declaration": scope("type"),
        "delegate_declaration": named("type"),
        "method_declaration": function,
        "constructor_declaration": function,
        "local_function_statement": function,
        "destructor_declaration": lambda node: [FoundDefinition(f"~{name_of(node)}", "method")],
        "indexer_declaration": lambda _: [FoundDefinition("this[]", "method")],
        "operator_declaration": _operator,
        "conversion_operator_declaration": _operator,
        "property_declaration": named("variable"),
        "event_declaration": named("variable"),
        "field_declaration": _fields,
        "event_field_declaration": _fields,
        "enum_member_declaration": named("constant"),
    },
    containers=types(
        """namespace_declaration file_scoped_namespace_declaration declaration_list
        global_statement preproc_if preproc_elif preproc_else"""
    ),
)
