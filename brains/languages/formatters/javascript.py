"""JavaScript, TypeScript and their JSX, as prettier leaves them."""

import re
from collections.abc import Sequence

from tree_sitter import Node

from brains.languages import syntax
from brains.languages.syntax import Child, Part, children, each, named, text_of, type_of
from brains.languages.tokens import GROUP, GROUP_END, Lexeme, number

_BARE_KEY = re.compile(r"(?:[^\W\d]|\$)[\w$]*|0|[1-9]\d*(?:\.\d*[1-9])?")
_ACCESSES = ("member_expression", "subscript_expression", "call_expression")
_JSX_TEXT = ("jsx_text", "html_character_reference")
_JSX_SPACE = re.compile(r"""\{\s*(["']) \1\s*\}""")


def _value(string: Node) -> str:
    return syntax.unescape(text_of(string)[1:-1])


def _string(node: Node, kids: list[Child]) -> Sequence[Part]:
    return [syntax.string(_value(node), node)]


def _template(node: Node, kids: list[Child]) -> Sequence[Part]:
    """As written, because a tag function sees the escapes."""
    hole = "template_substitution" if node.type == "template_string" else "template_type"
    return syntax.joined(syntax.contents(node, hole, 1, 1, str), "template")


def _regex(node: Node, kids: list[Child]) -> Sequence[Part]:
    pattern, _, flags = text_of(node).rpartition("/")
    return [syntax.string(f"{pattern}/{''.join(sorted(flags))}", node, prefix="regex")]


def _number(node: Node, kids: list[Child]) -> Sequence[Part]:
    return [syntax.spelled(number(text_of(node), one_type=True), node)]


def _keyed(node: Node, kids: list[Child]) -> Sequence[Part]:
    """A key means the same with and without quotes."""
    key = node if node.type == "enum_body" else None
    for field in ("key", "name", "property"):
        key = key or node.child_by_field_name(field)
    parts = syntax.operands(node, kids) if key is node else kids
    return [
        syntax.spelled(_value(part), part)
        if isinstance(part, Node)
        and part.type == "string"
        and key in (part, node)
        and _BARE_KEY.fullmatch(_value(part))
        else part
        for part in parts
    ]


def _arrow(node: Node, kids: list[Child]) -> Sequence[Part]:
    """`(x) => y` is `x => y`."""
    parameters = node.child_by_field_name("parameters")
    inside = syntax.without(children(parameters), "(", ")", ",") if parameters else []
    if len(inside) == 1 and _BARE_KEY.fullmatch(text_of(inside[0])):
        kids = [inside[0] if kid == parameters else kid for kid in kids]
    return syntax.operands(node, kids)


def _new(node: Node, kids: list[Child]) -> Sequence[Part]:
    """`new A()` is `new A`."""
    last = kids[-1]
    if isinstance(last, Node) and last.type == "arguments" and not named(children(last)):
        kids = kids[:-1]
    return syntax.operands(node, kids)


def _access(node: Node, kids: list[Child]) -> Sequence[Part]:
    """Parentheses end an optional chain: `(a?.b).c` throws where `a?.b.c` does not."""
    target = kids[0]
    if type_of(target) != "parenthesized_expression" or _is_optional(node):
        return kids
    link = syntax.unwrapped(node.children[0])
    while link.type in _ACCESSES:
        if _is_optional(link):
            return [GROUP, target, GROUP_END, *kids[1:]]
        link = link.children[0]
    return kids


def _is_optional(access: Node) -> bool:
    return any(kid.type in ("optional_chain", "?.") for kid in access.children)


def _type_list(node: Node, kids: list[Child]) -> Sequence[Part]:
    """A union or an intersection, however it is nested, and without a leading `|`."""
    members: list[Child] = []
    pending = kids[::-1]
    while pending:
        kid = pending.pop()
        if isinstance(kid, Node) and (inner := syntax.unwrapped(kid)).type == node.type:
            pending += children(inner)[::-1]
        elif members or named([kid]):
            members.append(kid)
    return syntax.operands(node, members) if len(members) > 1 else members


def _jsx_element(node: Node, kids: list[Child]) -> Sequence[Part]:
    """Text as it is shown: white space that holds a line end is none at an edge, else a space."""
    tags = [kid for kid in named(kids) if kid.type not in _JSX_TEXT]
    pieces: list[Child] = []
    for piece in syntax.around(node, tags):
        if isinstance(piece, Lexeme):
            shown = re.sub(r"\A[ \t]*\n[ \t\n]*|(?<![ \t\n])[ \t]*\n[ \t\n]*\Z", "", piece.text)
            margin = len(piece.text) - len(piece.text.lstrip(" \t\n")) if shown.strip() else 0
            end = piece.start + len(piece.text.rstrip(" \t\n").encode()) if margin else piece.end
            pieces += [Lexeme(shown, piece.start + margin, end)] if shown else []
        elif _JSX_SPACE.fullmatch(text_of(piece)):
            pieces.append(syntax.spelled(" ", piece))
        else:
            pieces.append(piece)
    return [
        part._replace(text=re.sub(r"[ \t\n]+", " ", part.text))
        if isinstance(part, Lexeme)
        else part
        for part in syntax.joined(pieces)
    ]


def _jsx_attribute(node: Node, kids: list[Child]) -> Sequence[Part]:
    """Its strings have entities, and no escapes."""
    value = kids[-1]
    if type_of(value) != "string":
        return kids
    text = text_of(value)[1:-1].replace("&quot;", '"').replace("&apos;", "'")
    return [*kids[:-1], syntax.string(text, value)]


RULES = syntax.FormatterRules(
    {
        "string": _string,
        "regex": _regex,
        "number": _number,
        "arrow_function": _arrow,
        "new_expression": _new,
        "binary_expression": syntax.binary,
        "jsx_element": _jsx_element,
        "jsx_attribute": _jsx_attribute,
        **each(_template, "template_string template_literal_type"),
        **each(syntax.case, "switch_case switch_default"),
        **each(_access, " ".join(_ACCESSES)),
        **each(_type_list, "union_type intersection_type"),
        **each(syntax.parentheses, "parenthesized_expression parenthesized_type"),
        **each(
            _keyed,
            "pair pair_pattern method_definition method_signature property_signature enum_body"
            " enum_assignment field_definition public_field_definition",
        ),
        **each(syntax.statements, "program statement_block class_body interface_body object_type"),
        **each(
            syntax.control,
            "if_statement else_clause for_statement for_in_statement while_statement do_statement"
            " with_statement",
        ),
        **each(
            syntax.operands,
            "unary_expression update_expression ternary_expression await_expression"
            " yield_expression assignment_expression augmented_assignment_expression"
            " as_expression satisfies_expression type_assertion function_type constructor_type"
            " conditional_type index_type_query readonly_type infer_type",
        ),
    },
    redundant=frozenset({";"}),
    otherwise=syntax.plain,
)
