"""C and C++: the names inside declarators, and definitions that a macro has garbled."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from brains.languages.definitions import Captured, text_of
from brains.languages.table import blank

_RECORDS = {
    "class_specifier": "class",
    "struct_specifier": "type",
    "union_specifier": "type",
    "enum_specifier": "type",
}
_TEMPLATE_USES = {"template_type", "template_function", "template_method"}
_AROUND_A_NAME = {"parenthesized_declarator", "reference_declarator", "attributed_declarator"}
_INDIRECT = {
    "pointer_declarator",
    "pointer_type_declarator",
    "reference_declarator",
    "array_declarator",
}

# Macros that no grammar can place: `class GAME_API Door`, and `UCLASS()` on a line of its own.
_EXPORT_MACRO = re.compile(
    rb"\b(?:class|struct)\s+([A-Z][A-Z\d_]+(?:\([^()\n]*\))?)\s+(?!final\b)\w+(?:\s+final)?\s*[:{]"
)
_MACRO_LINE = re.compile(
    rb"^[ \t]*([A-Z][A-Z\d_]+\((?:[^()#;]|\([^()]*\))*+\)|Q_OBJECT)[ \t]*(?://.*)?\n(?=\s*[\w/~])",
    re.MULTILINE,
)
_CONDITIONAL = re.compile(rb"^[ \t]*#[ \t]*(if|el|endif)(?:\\\n|.)*", re.MULTILINE)


def repaired(language: str, source: bytes) -> tuple[str, bytes]:
    """With blanks for the macros and the conditionals that garble definitions."""
    macros = [m.span(1) for each in (_EXPORT_MACRO, _MACRO_LINE) for m in each.finditer(source)]
    kept = bytearray(source)
    for start, end in (*macros, *_splitting_conditionals(source)):
        kept[start:end] = blank(source[start:end])
    return language, bytes(kept)


def _splitting_conditionals(source: bytes) -> Iterator[tuple[int, int]]:
    """All but the first branch of each `#if` whose branches open or close a brace."""
    levels: list[list[re.Match[bytes]]] = []
    for line in _CONDITIONAL.finditer(source):
        if line[1] == b"if":
            levels.append([])
        if levels:
            levels[-1].append(line)
        if line[1] == b"endif" and levels:
            opening, second, *_ = levels.pop()
            branch = source[opening.end() : second.start()]
            if branch.count(b"{") != branch.count(b"}") and b"__cplusplus" not in opening[0]:
                yield from (opening.span(), (second.start(), line.end()))


def record(_: Captured, node: Node) -> Iterator[Captured]:
    """A class, struct, union or enum, unless it is only mentioned."""
    if body := node.child_by_field_name("body"):
        yield Captured(_dotted(node.child_by_field_name("name")), _RECORDS[node.type], body)


def function(_: Captured, node: Node) -> Iterator[Captured]:
    """What the grammar takes for a function."""
    declarator, result, body = map(node.child_by_field_name, ("declarator", "type", "body"))
    if declarator is None:
        return
    name, is_function = _declared(declarator)
    if not is_function and result and result.type in _RECORDS:
        yield Captured(name, _RECORDS[result.type], body)  # class EXPORT_MACRO Name { ... }
    elif declarator.type == "identifier":
        yield Captured(scope=body)  # an unknown macro, then: namespace name { ... }
    else:
        yield Captured(name, "method" if "." in name else "function", is_signature=body is None)


def declaration(captured: Captured, node: Node) -> Iterator[Captured]:
    """Prototypes and variables, after any record that is defined as their type."""
    base = node.child_by_field_name("type")
    if base and base.type in _RECORDS:
        yield from record(captured, base)
    qualifiers = {text_of(part) for part in node.named_children if part.type == "type_qualifier"}
    for declarator in node.children_by_field_name("declarator"):
        name, is_function = _declared(declarator)
        if is_function:
            yield Captured(name, "function", is_signature=True)
        else:
            direct = not text_of(declarator).startswith(("*", "&"))
            constant = "constexpr" in qualifiers or (direct and "const" in qualifiers)
            yield Captured(name, "constant" if constant else "value")


def typedef(_: Captured, node: Node) -> Iterator[Captured]:
    """A struct's members go under the first name that the typedef gives it."""
    names = [_declared(declarator)[0] for declarator in node.children_by_field_name("declarator")]
    base = node.child_by_field_name("type")
    body = base.child_by_field_name("body") if base else None
    if base and body:
        names.append(_dotted(base.child_by_field_name("name")))
    for name in dict.fromkeys(names):
        yield Captured(name, "type", body)
        body = None


def _dotted(node: Node | None) -> str:
    """`A<T>::b` as `A.b`."""
    parts = []
    while node and node.type == "qualified_identifier":
        parts.append(node.child_by_field_name("scope"))
        node = node.child_by_field_name("name")
    return ".".join(_plain(part) for part in (*parts, node) if part)


def _plain(node: Node) -> str:
    if node.type in _TEMPLATE_USES:
        return text_of(node.child_by_field_name("name"))
    if node.type == "operator_cast":
        return " ".join(["operator", *text_of(node.child_by_field_name("type")).split()])
    if node.type == "operator_name":
        symbol = "".join(text_of(node).removeprefix("operator").split())
        return f"operator {symbol}" if symbol[:1].isalpha() else f"operator{symbol}"
    return text_of(node)


def _declared(node: Node) -> tuple[str, bool]:
    """The name in a declarator, and whether it is a function's. `(*f)(void)` is a pointer's."""
    is_function = False
    while node.type.endswith("declarator"):
        if node.type == "function_declarator":
            is_function = True
        elif node.type in _INDIRECT:
            is_function = False
        inner = node.child_by_field_name("declarator")
        if inner is None and node.type in _AROUND_A_NAME:
            inner = next((c for c in node.named_children if c.type != "ms_call_modifier"), None)
        if inner is None:
            return "", False
        node = inner
    return _dotted(node), is_function or node.type == "operator_cast"
