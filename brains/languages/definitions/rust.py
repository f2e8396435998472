"""Rust."""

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
)


def _impl(node: Node) -> list[FoundDefinition]:
    """Members go under the type's bare name: `&'a io::Reader<T>` gives `Reader`."""
    target = node.child_by_field_name("type")
    while target and (
        inner := target.child_by_field_name("type") or target.child_by_field_name("trait")
    ):
        target = inner
    name = (name_of(target) or text_of(target)) if target else ""
    return [FoundDefinition(name, "", node.child_by_field_name("body"))]


def _module(node: Node) -> list[FoundDefinition]:
    body = node.child_by_field_name("body")
    return [FoundDefinition(name_of(node), "module", body)] if body else []


RULES = DefinitionRules(
    definers={
        "function_item": function,
        "function_signature_item": function,
        "macro_definition": named("function"),
        "struct_item": scope("type"),
        "union_item": scope("type"),
        "enum_item": scope("type"),
        "trait_item": scope("type"),
        "type_item": named("type"),
        "associated_type": named("type"),
        "const_item": named("constant"),
        "static_item": named("constant"),
        "enum_variant": named("constant"),
        "field_declaration": named("variable"),
        "impl_item": _impl,
        "mod_item": _module,
    },
    containers=types("foreign_mod_item declaration_list"),
    attributes=types("attribute_item"),
)
