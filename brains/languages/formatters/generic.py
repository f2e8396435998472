"""Languages whose grammars need only lists of node types, and a rule or two of their own."""

import re
from collections.abc import Sequence

from tree_sitter import Node

from brains.languages import syntax
from brains.languages.syntax import Child, Part, Rule, each, named, text_of, type_of
from brains.languages.tokens import Lexeme

_DOCUMENTATION = re.compile(r"@(module|type)?doc\s+[~\"]")
_PHP_ESCAPE = re.compile(r'\\(?:([\\"$])|([nrtvef0-7]|x(?=[0-9a-fA-F])|u(?=\{)))')


def _nesting(node: Node, kids: list[Child]) -> Sequence[Part]:
    """Mark every child, which makes the commas and semicolons between them redundant."""
    if not kids:
        return [syntax.spelled(text, node)] if (text := text_of(node).strip()) else []
    return syntax.operands(node, syntax.without(kids, ";"))


def _text(holes: str = "", *, dedents: str = "") -> Rule:
    """A string, in which all counts but the layout of the code in its `holes`.

    One that begins with `dedents` loses the indentation of its last line, as the language has it.
    """
    hole_types = holes.split()

    def rule(node: Node, kids: list[Child]) -> Sequence[Part]:
        pieces = syntax.around(node, (kid for kid in named(kids) if kid.type in hole_types))
        text = text_of(node)
        if dedents and re.match(dedents, text):
            last = text.rpartition("\n")[2]
            margin = re.compile(rf"\n[ \t]{{0,{len(last) - len(last.lstrip())}}}")
            pieces = [
                p._replace(text=margin.sub("\n", p.text)) if isinstance(p, Lexeme) else p
                for p in pieces
            ]
        return syntax.joined(pieces)

    return rule


def _rules(blocks: str, own: dict[str, Rule], *, in_any_order: str = "") -> syntax.FormatterRules:
    """`blocks` are the types of the nodes that hold statements."""
    statements = syntax.sorted_statements(lambda node: node.type == in_any_order)
    shared = {**each(statements, blocks), "parenthesized_expression": syntax.parentheses}
    return syntax.FormatterRules(shared | own, otherwise=_nesting)


def _php_string(node: Node, kids: list[Child]) -> Sequence[Part]:
    """By its value. Both kinds of quote keep the backslash of an escape that they do not know."""
    prefix, quote, _ = text_of(node).partition("'" if node.type == "string" else '"')
    holes = [kid for kid in named(kids) if kid.type not in ("string_content", "escape_sequence")]
    if holes or prefix:
        return syntax.joined(syntax.around(node, holes), "interpolated")
    if quote == "'":
        return [syntax.string(re.sub(r"\\([\\'])", r"\1", text_of(node)[1:-1]), node)]
    value = _PHP_ESCAPE.sub(lambda e: e[1] or f"\0{e[2]}", text_of(node)[1:-1])
    return [syntax.string(value, node)]


def _php_array(node: Node, kids: list[Child]) -> Sequence[Part]:
    """`array(a)` and `list(a)` are `[a]`."""
    first = 1 if type_of(kids[0]) == "[" else 2
    opening, closing = syntax.spelled("[", kids[0], kids[first - 1]), syntax.spelled("]", kids[-1])
    return syntax.operands(node, [opening, *kids[first:-1], closing])


def _without_empty_parentheses(node: Node, kids: list[Child]) -> Sequence[Part]:
    """As in PHP's `new A()`, and Elixir's `() -> a`."""
    return _nesting(node, [kid for kid in kids if text_of(kid) != "()"])


def _in_any_case(node: Node, kids: list[Child]) -> Sequence[Part]:
    return [syntax.spelled(text_of(node).lower(), node)]


def _words(node: Node, kids: list[Child]) -> Sequence[Part]:
    """The markup around PHP."""
    at = node.start_byte
    return [
        Lexeme(word[0].decode(errors="replace"), at + word.start(), at + word.end())
        for word in re.finditer(rb"\S+", node.text or b"")
    ]


def _lua_string(node: Node, kids: list[Child]) -> Sequence[Part]:
    text = text_of(node)
    if text.startswith("["):
        return syntax.exact(node, kids)
    return [syntax.string(syntax.unescape(text[1:-1]), node)]


def _lua_parentheses(node: Node, kids: list[Child]) -> Sequence[Part]:
    """Around a call or `...`, they keep only the first of its values."""
    truncates = syntax.unwrapped(node).type in ("function_call", "vararg_expression")
    in_list = node.parent and node.parent.type in ("expression_list", "arguments", "field")
    return kids if truncates and in_list else syntax.parentheses(node, kids)


def _elixir_body(node: Node, kids: list[Child]) -> Sequence[Part]:
    """`@doc` is a comment. A block of one expression is only its parentheses."""
    kids = [
        k for k in kids if type_of(k) != "unary_operator" or not _DOCUMENTATION.match(text_of(k))
    ]
    if node.type == "block" and len(named(kids)) == 1:
        return syntax.parentheses(node, kids)
    return syntax.statements(node, kids)


def _elixir_call(node: Node, kids: list[Child]) -> Sequence[Part]:
    """Parentheses are optional, unless they hold nothing and make a call."""
    return _nesting(node, syntax.without(kids, "(", ")") or kids)


def _shell_substitution(node: Node, kids: list[Child]) -> Sequence[Part]:
    """Backticks are `$(...)`."""
    inside = syntax.statements(node, kids[1:-1])
    return [syntax.spelled("$(", kids[0]), *inside, syntax.spelled(")", kids[-1])]


def _shell_heredoc(node: Node, kids: list[Child]) -> Sequence[Part]:
    """The grammar leaves out the blank space that opens it. After `<<-`, tabs are layout."""
    redirect, before = node.parent, node.prev_sibling
    assert redirect is not None
    assert before is not None
    gap = slice(before.end_byte - redirect.start_byte, node.start_byte - redirect.start_byte)
    pieces = syntax.around(node, (kid for kid in named(kids) if kid.type == "command_substitution"))
    opening = Lexeme((redirect.text or b"")[gap].decode().lstrip(" \t"), *node.byte_range)
    tabs = r"(?<=\n)\t+" if any(kid.type == "<<-" for kid in redirect.children) else "(?!)"
    return [
        part._replace(text=re.sub(tabs, "", part.text)) if isinstance(part, Lexeme) else part
        for part in syntax.joined([opening, *pieces])
    ]


PHP = _rules(
    "program compound_statement declaration_list enum_declaration_list switch_block colon_block",
    {
        "text": _words,
        "for_statement": syntax.control,
        "object_creation_expression": _without_empty_parentheses,
        "binary_expression": syntax.binary,
        **each(syntax.case, "case_statement default_statement"),
        **each(_php_array, "array_creation_expression list_literal"),
        **each(_php_string, "string encapsed_string"),
        **each(_text(dedents="<<<"), "heredoc nowdoc shell_command_expression"),
        **each(_in_any_case, "boolean null"),
        **each(syntax.number_literal, "integer float"),
    },
    in_any_order="namespace_use_declaration",
)
KOTLIN = _rules(
    "source_file block class_body enum_class_body lambda_literal",
    each(_text("interpolation"), "string_literal multiline_string_literal character_literal"),
    in_any_order="import",
)
SWIFT = _rules(
    "source_file statements class_body enum_class_body protocol_body",
    each(
        _text("interpolated_expression", dedents='#*"""'),
        "line_string_literal multi_line_string_literal raw_string_literal regex_literal",
    ),
    in_any_order="import_declaration",
)
SCALA = _rules(
    "compilation_unit template_body block indented_block enum_body case_block",
    each(_text("interpolation"), "string interpolated_string character_literal"),
)
SHELL = _rules(
    "program compound_statement do_group subshell if_statement elif_clause else_clause",
    {
        "command_substitution": _shell_substitution,
        "case_item": lambda node, kids: syntax.statements(node, syntax.without(kids, ";;")),
        "heredoc_body": _shell_heredoc,
        "c_style_for_statement": syntax.verbatim,
        **each(
            _text("command_substitution arithmetic_expansion"),
            "string raw_string ansi_c_string expansion",
        ),
    },
)
LUA = _rules(
    "chunk block",
    {
        "string": _lua_string,
        "arguments": syntax.group,
        "number": syntax.number_literal,
        "parenthesized_expression": _lua_parentheses,
    },
)
ELIXIR = _rules(
    "",
    {
        "stab_clause": _without_empty_parentheses,
        "arguments": _elixir_call,
        **each(_elixir_body, "source do_block else_block rescue_block after_block body block"),
        **each(syntax.number_literal, "integer float"),
        **each(
            _text("interpolation", dedents=r"(~\w+)?(\"{3}|'{3})"),
            "string charlist sigil quoted_atom quoted_keyword char",
        ),
    },
)
ZIG = _rules(
    "source_file block struct_declaration enum_declaration union_declaration opaque_declaration",
    {**each(_text(), "string character"), "multiline_string": _text(dedents=r"\\")},
)
TERRAFORM = _rules(
    "body", each(_text("template_interpolation"), "string_lit quoted_template heredoc_template")
)
