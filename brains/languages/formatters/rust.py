"""Rust, as rustfmt leaves it."""

import re
from collections.abc import Sequence

from tree_sitter import Node

from brains.languages import syntax
from brains.languages.syntax import Child, Part, children, each, named, text_of, type_of
from brains.languages.tokens import UNORDERED, UNORDERED_END

_JUMPS = ("return_expression", "break_expression", "continue_expression")
_LOOPS = ("for_expression", "while_expression")
# A backslash at the end of a line swallows the white space after it.
_CONTINUATION = re.compile(r"(\\\\)|\\\n\s*")


def _items(node: Node, kids: list[Child]) -> Sequence[Part]:
    """Statements. Imports are put in order together with their attributes."""
    parts: list[Part] = []
    item: list[Child] = []
    for kid in kids:
        item.append(kid)
        if type_of(kid) != "attribute_item":
            marked = syntax.statements(node, item)
            parts += [UNORDERED, *marked, UNORDERED_END] if _is_import(kid) else marked
            item = []
    return [*parts, *syntax.statements(node, item)]


def _is_import(kid: Child) -> bool:
    if isinstance(kid, Node) and kid.type == "mod_item":
        return kid.child_by_field_name("body") is None
    return type_of(kid) in ("use_declaration", "extern_crate_declaration")


def _use_list(node: Node, kids: list[Child]) -> Sequence[Part]:
    """`a::{b}` is `a::b`."""
    items = named(kids)
    return items if len(items) == 1 else syntax.unordered(node, kids)


def _string(node: Node, kids: list[Child]) -> Sequence[Part]:
    prefix, _, rest = text_of(node).partition('"')
    body = rest.rpartition('"')[0]
    if "r" not in prefix:
        body = syntax.unescape(_CONTINUATION.sub(lambda match: match[1] or "", body))
    return [syntax.string(body, node, prefix=prefix.rstrip("r#"))]


def _expression_statement(node: Node, kids: list[Child]) -> Sequence[Part]:
    """A last semicolon discards a block's value, unless there is none to discard."""
    return kids[:1] if type_of(kids[0]) in _JUMPS + _LOOPS else kids


def _unbraced(body: Node) -> Node:
    """The expression of a block that holds nothing else."""
    while body.type == "block" and len(inside := named(children(body))) == 1:
        only = inside[0]
        if only.type == "expression_statement":
            if len(_expression_statement(only, children(only))) > 1:
                break
            only = only.children[0]
        elif only.type in ("label", "empty_statement") or _is_declaration(only):
            break
        body = only
    return body


def _is_declaration(node: Node) -> bool:
    return node.type.endswith(("_declaration", "_item", "_definition"))


def _with_optional_braces(node: Node, kids: list[Child]) -> Sequence[Part]:
    """A closure or a match arm."""
    kids = syntax.without(kids, ",")
    body = kids[-1]
    return syntax.operands(node, [*kids[:-1], _unbraced(body) if isinstance(body, Node) else body])


def _or_pattern(node: Node, kids: list[Child]) -> Sequence[Part]:
    """Without a leading `|`."""
    return kids[1:] if type_of(kids[0]) == "|" else kids


def _tuple(node: Node, kids: list[Child]) -> Sequence[Part]:
    """Only a comma makes a tuple of one."""
    if len(kids) == 3 and type_of(kids[1]) not in ("remaining_field_pattern", "or_pattern"):
        return kids[1:2] if node.type == "tuple_pattern" else kids
    return syntax.operands(node, kids)


def _call(node: Node, kids: list[Child]) -> Sequence[Part]:
    """`(a.b)()` calls a field, and `a.b()` a method."""
    callee = node.children[0]
    if callee.type == "parenthesized_expression":
        inner = syntax.unwrapped(callee)
        if inner.type == "field_expression":
            return [*syntax.operands(node, [inner]), *kids[1:]]
    return kids


def _extern(node: Node, kids: list[Child]) -> Sequence[Part]:
    return [kid for kid in kids if text_of(kid) != '"C"']


def _macro(node: Node, kids: list[Child]) -> Sequence[Part]:
    """A macro is called alike with any brackets."""
    arguments = kids[-1]
    if not isinstance(arguments, Node) or arguments.type != "token_tree":
        return kids
    opening, *inside, closing = children(arguments)
    brackets = syntax.spelled("(", opening), syntax.spelled(")", closing)
    return [*kids[:-1], brackets[0], *_macro_tokens(inside), brackets[1]]


def _token_tree(node: Node, kids: list[Child]) -> Sequence[Part]:
    opening, *inside, closing = kids
    is_tuple_of_one = type_of(opening) == "(" and [type_of(kid) for kid in inside].count(",") == 1
    if is_tuple_of_one and type_of(inside[-1]) == "," and not _follows_callee(node):
        return [opening, *_macro_tokens(inside), inside[-1], closing]
    return [opening, *_macro_tokens(inside), closing]


def _follows_callee(arguments: Node) -> bool:
    before = arguments.prev_sibling
    return before is not None and (before.is_named or before.type in ("!", ">", ">>"))


def _macro_tokens(kids: list[Child]) -> list[Part]:
    """rustfmt formats a macro's arguments as code, of which the grammar knows only the brackets."""
    parts: list[Part] = []
    for at, kid in enumerate(kids):
        before = type_of(kids[at - 1]) if at else ""
        last = at == len(kids) - 1
        ends_item = last or type_of(kids[at + 1]) == ","
        if type_of(kid) == "," and last:
            continue
        if before == "=>" or (before in ("|", "||") and ends_item):
            inside = _inside_braces(kid)
            parts += _macro_tokens(inside) if inside else [kid]
            if before == "=>" and not ends_item and text_of(kid).startswith("{"):
                parts.append(
                    syntax.spelled(",", kid.children[-1] if isinstance(kid, Node) else kid)
                )
        else:
            parts.append(kid)
    return parts


def _inside_braces(kid: Child) -> list[Child]:
    """The tokens of a block that holds one expression, and otherwise none."""
    if not isinstance(kid, Node) or kid.type != "token_tree" or kid.children[0].type != "{":
        return []
    inside = children(kid)[1:-1]
    return [] if any(type_of(token) == ";" for token in inside) else inside


RULES = syntax.FormatterRules(
    {
        "use_list": _use_list,
        "expression_statement": _expression_statement,
        "or_pattern": _or_pattern,
        "call_expression": _call,
        "extern_modifier": _extern,
        "macro_invocation": _macro,
        "token_tree": _token_tree,
        "char_literal": syntax.exact,
        "parenthesized_expression": syntax.parentheses,
        "binary_expression": syntax.binary,
        **each(_items, "source_file declaration_list block"),
        **each(syntax.verbatim, "token_tree_pattern token_repetition token_repetition_pattern"),
        **each(_string, "string_literal raw_string_literal"),
        **each(syntax.number_literal, "integer_literal float_literal"),
        **each(_with_optional_braces, "closure_expression match_arm"),
        **each(_tuple, "tuple_type tuple_pattern"),
        **each(
            syntax.operands,
            "unary_expression reference_expression type_cast_expression range_expression"
            " assignment_expression compound_assignment_expr return_expression break_expression"
            " let_condition where_clause closure_parameters tuple_struct_pattern struct_pattern",
        ),
    },
    otherwise=syntax.plain,
)
