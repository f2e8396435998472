"""JavaScript, and TypeScript, whose grammar extends it."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from brains.languages.definitions.rules import (
    BLOCK,
    DefinitionRules,
    FoundDefinition,
    name_of,
    named,
    scope,
    text_of,
    types,
    value,
)

_FUNCTIONS = types("arrow_function function_expression generator_function")
_CASTS = types("parenthesized_expression as_expression satisfies_expression")
_PATH = re.compile(r"[\w$]+(\.[\w$]+)*")
_EXPORTS = re.compile(r"^(module\.exports|exports|window|globalThis)(\.|$)")
# Calls whose callback is, in effect, the body of a module.
_MODULE_CALLS = types("define $ jQuery $(document).ready")


def _bare(node: Node | None) -> Node | None:
    while node and node.type in _CASTS and node.named_child_count:
        node = node.named_child(0)
    return node


def _binding(name: str, bound: Node | None, *, constant: bool = False) -> FoundDefinition:
    """What `name` is, going by what it is bound to."""
    bound = _bare(bound)
    if bound and bound.type in _FUNCTIONS:
        return FoundDefinition(name, "function", bound.child_by_field_name("body"))
    if bound and bound.type == "class":
        return FoundDefinition(name, "class", bound.child_by_field_name("body"))
    members = bound if bound and bound.type == "object" else None
    return value(name, constant=constant)._replace(members=members)


def _variables(node: Node) -> Iterator[FoundDefinition]:
    constant = node.child(0).type == "const"
    for declarator in node.named_children:
        target, bound = map(declarator.child_by_field_name, ("name", "value"))
        if target and target.type == "identifier" and not _is_import(bound):
            yield _binding(text_of(target), bound, constant=constant)


def _is_import(bound: Node | None) -> bool:
    callee = bound.child_by_field_name("function") if bound else None
    return callee is not None and callee.type == "identifier" and text_of(callee) == "require"


def _assignment(node: Node) -> Iterator[FoundDefinition]:
    target, bound = text_of(node.child_by_field_name("left")), node.child_by_field_name("right")
    while bound and bound.type == "assignment_expression":  # exports = module.exports = ...
        bound = bound.child_by_field_name("right")
    if not bound or not _PATH.fullmatch(target):
        return
    name, exported = _EXPORTS.subn("", target)
    found = _binding(re.sub(r"\.prototype\b", "", name), bound)
    if not name:
        yield found._replace(name=name_of(bound) or ("default" if bound.type != "object" else ""))
    elif ".prototype." in name and found.kind == "function":
        yield found._replace(kind="method")
    elif name.endswith(".prototype"):
        yield found._replace(kind="")
    elif exported or found.members or found.kind != "variable":
        yield found


def _export(node: Node) -> Iterator[FoundDefinition]:
    """`export default` of an expression. An exported declaration is found inside it."""
    bound = node.child_by_field_name("value")
    if bound is None:
        return
    found = _binding(name_of(bound) or "default", bound)
    if found.kind != "variable":
        yield found
    elif found.members:
        yield FoundDefinition("", "", found.members)


def _key(node: Node) -> str:
    key = next(filter(None, map(node.child_by_field_name, ("name", "property", "key"))), None)
    return text_of(key).strip("'\"")


def _function(node: Node) -> list[FoundDefinition]:
    body = node.child_by_field_name("body")
    return [FoundDefinition(_key(node), "function", body, signature=body is None)]


def _field(node: Node) -> list[FoundDefinition]:
    return [_binding(_key(node), node.child_by_field_name("value"))]


def _pair(node: Node) -> Iterator[FoundDefinition]:
    """An object's functions are symbols, at any depth. Its data is not."""
    (found,) = _field(node)
    if found.kind in ("function", "class"):
        yield found
    elif found.members:
        yield found._replace(kind="")


def _call(node: Node) -> Iterator[FoundDefinition]:
    """A function called at once, or handed to a loader, wraps a script. Others are callbacks."""
    callee = _bare(node.child_by_field_name("function"))
    arguments = node.child_by_field_name("arguments")
    if not callee or not arguments:
        return
    if text_of(callee.child_by_field_name("property")) in ("call", "apply"):
        callee = _bare(callee.child_by_field_name("object")) or callee
    wraps_script = callee.type in _FUNCTIONS or text_of(callee) in _MODULE_CALLS
    for part in (callee, *arguments.named_children):
        if part.type in _FUNCTIONS:
            yield FoundDefinition(
                "", "" if wraps_script else BLOCK, part.child_by_field_name("body")
            )


def _module(node: Node) -> list[FoundDefinition]:
    return [FoundDefinition(_key(node), "module", node.child_by_field_name("body"))]


def _end(node: Node) -> int:
    """With no semicolon of its own, a statement's node takes in the comments after it, and the
    semicolon that guards the next statement, as in `;[a, b] = pair`."""
    while count := node.child_count:
        last = node.child(count - 1)
        if last and last.type in (";", "comment"):
            code = [kid for kid in node.children if kid.type != "comment"] or [last]
            last = code.pop()
            if code and last.type == ";" and last.start_point.row > code[-1].end_point.row:
                last = code[-1]
        assert last is not None
        node = last
    return node.end_byte


RULES = DefinitionRules(
    definers={
        "function_declaration": _function,
        "generator_function_declaration": _function,
        "function_signature": _function,
        "class_declaration": scope("class"),
        "abstract_class_declaration": scope("class"),
        "interface_declaration": scope("type"),
        "enum_declaration": scope("type"),
        "type_alias_declaration": named("type"),
        "internal_module": _module,
        "module": _module,
        "method_definition": _function,
        "method_signature": _function,
        "abstract_method_signature": _function,
        "field_definition": _field,
        "public_field_definition": _field,
        "property_signature": _field,
        "enum_assignment": named("constant"),
        "property_identifier": lambda node: [
            FoundDefinition(text_of(node), "constant")
        ],  # in an enum
        "pair": _pair,
        "lexical_declaration": _variables,
        "variable_declaration": _variables,
        "assignment_expression": _assignment,
        "call_expression": _call,
        "export_statement": _export,
    },
    containers=types(
        """statement_block if_statement else_clause try_statement catch_clause finally_clause
        parenthesized_expression unary_expression"""
    ),
    wrappers=types("export_statement expression_statement ambient_declaration"),
    attributes=types("decorator"),
    end_of=_end,
)
