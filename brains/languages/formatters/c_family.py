"""C, C++, Java and C#, as clang-format and the like leave them."""

import re
import textwrap
from collections.abc import Sequence

from tree_sitter import Node

from brains.languages import syntax
from brains.languages.syntax import Child, Part, each, named, text_of, type_of
from brains.languages.tokens import Lexeme, number

_IMPORTS = ("preproc_include", "import_declaration", "using_directive")
_MACRO_TOKEN = re.compile(
    rb"""//[^\n]*|/\*[\s\S]*?(?:\*/|\Z)|\\\n|(?P<token>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
    rb"""|[\w\x80-\xff]+|\+\+|--|&&|\|\||\#\#|\S)""",
    re.DOTALL,
)


def _directive(node: Node, kids: list[Child]) -> Sequence[Part]:
    return [syntax.spelled("".join(text_of(node).split()), node)]


def _macro_body(node: Node, kids: list[Child]) -> Sequence[Part]:
    """The grammars take it as one text."""
    at = node.start_byte
    return [
        Lexeme(match[0].decode(errors="replace"), at + match.start(), at + match.end())
        for match in _MACRO_TOKEN.finditer(node.text or b"")
        if match["token"]
    ]


def _signed_number(node: Node, kids: list[Child]) -> Sequence[Part]:
    """The C grammars take `-1` for one token, and `- 1` for two."""
    text = text_of(node)
    if text[0] not in "+-":
        return syntax.number_literal(node, kids)
    sign = Lexeme(text[0], node.start_byte, node.start_byte + 1)
    return [sign, *syntax.operand(Lexeme(number(text[1:]), sign.end, node.end_byte))]


def _string(node: Node, kids: list[Child]) -> Sequence[Part]:
    text = text_of(node)
    if not text.startswith('"""'):
        return syntax.quoted(node, kids)
    return [syntax.string(textwrap.dedent(text[3:]), node, prefix="block")]


def _raw_string(node: Node, kids: list[Child]) -> Sequence[Part]:
    """C#'s `\"\"\"` drops the indentation of its last line. C++'s `R"(` keeps all."""
    return _string(node, kids) if text_of(node).startswith('"') else syntax.exact(node, kids)


def _is_plain_string(kid: Child) -> bool:
    return type_of(kid) == "string_literal" and re.match(r'"(?!"")', text_of(kid)) is not None


def _concatenation(node: Node, kids: list[Child]) -> Sequence[Part]:
    """Formatters break a long string in two."""
    return syntax.joined(
        syntax.spelled(syntax.unescape(text_of(kid)[1:-1]), kid) if _is_plain_string(kid) else kid
        for kid in kids
    )


def _managed_binary(node: Node, kids: list[Child]) -> Sequence[Part]:
    """In Java and C#, they break a long string with a `+`."""
    row = syntax.chain(node, kids)
    if len(row) < 3 or type_of(row[1]) != "+":
        return syntax.operands(node, row)
    terms: list[tuple[Child, list[Child]]] = [(row[1], [row[0]])]
    for plus, term in zip(row[1::2], row[2::2], strict=True):
        if _is_plain_string(term) and _is_plain_string(terms[-1][1][-1]):
            terms[-1][1].append(term)
        else:
            terms.append((plus, [term]))
    if len(terms) == 1:
        return _concatenation(node, terms[0][1])
    return [
        part
        for plus, term in terms
        for part in (plus, *syntax.operand(*_concatenation(node, term)))
    ][1:]


def _interpolated(node: Node, kids: list[Child]) -> Sequence[Part]:
    holes = (kid for kid in named(kids) if kid.type == "interpolation")
    return syntax.joined(syntax.around(node, holes), "interpolated")


def _lambda(node: Node, kids: list[Child]) -> Sequence[Part]:
    """`(x) -> y` is `x -> y`."""
    parameters = node.child_by_field_name("parameters")
    inside = named(syntax.children(parameters)) if parameters else []
    if len(inside) == 1 and text_of(inside[0]).isidentifier():
        kids = [inside[0] if kid == parameters else kid for kid in kids]
    return syntax.operands(node, kids)


def _call(node: Node, kids: list[Child]) -> Sequence[Part]:
    """`(f)(x)` may be a cast, and never calls a macro."""
    if type_of(kids[0]) == "parenthesized_expression":
        return [*syntax.operand(kids[0]), *kids[1:]]
    return kids


_statements = syntax.sorted_statements(lambda node: node.type in _IMPORTS)
_SHARED = {
    "preproc_arg": _macro_body,
    "preproc_directive": _directive,
    "string_literal": _string,
    "raw_string_literal": _raw_string,
    "parenthesized_expression": syntax.parentheses,
    **each(syntax.exact, "char_literal character_literal verbatim_string_literal"),
    **each(syntax.case, "case_statement switch_section switch_block_statement_group"),
    **each(
        _statements,
        "translation_unit program compilation_unit compound_statement block declaration_list"
        " field_declaration_list class_body interface_body constructor_body enum_body_declarations"
        " preproc_if preproc_ifdef preproc_else preproc_elif preproc_elifdef",
    ),
    **each(
        syntax.control,
        "if_statement else_clause for_statement while_statement do_statement for_range_loop"
        " enhanced_for_statement foreach_statement",
    ),
    **each(
        syntax.operands,
        "unary_expression update_expression conditional_expression ternary_expression"
        " assignment_expression cast_expression pointer_expression sizeof_expression"
        " prefix_unary_expression await_expression co_await_expression instanceof_expression"
        " as_expression is_expression is_pattern_expression range_expression delete_expression"
        " throw_expression with_expression",
    ),
}

NATIVE = syntax.FormatterRules(
    {
        **_SHARED,
        "number_literal": _signed_number,
        "concatenated_string": _concatenation,
        "binary_expression": syntax.binary,
        "call_expression": _call,
        "new_expression": syntax.operands,
    },
    otherwise=syntax.plain,
)
MANAGED = syntax.FormatterRules(
    {
        **_SHARED,
        "binary_expression": _managed_binary,
        "lambda_expression": _lambda,
        "interpolated_string_expression": _interpolated,
        "interpolation_format_clause": syntax.exact,
        **each(syntax.operands, "conditional_access_expression query_expression"),
        **each(
            syntax.number_literal,
            "decimal_integer_literal hex_integer_literal binary_integer_literal integer_literal"
            " decimal_floating_point_literal real_literal",
        ),
    },
    otherwise=syntax.plain,
)
