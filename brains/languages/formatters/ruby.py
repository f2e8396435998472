"""Ruby, as rubocop's layout rules and syntax_tree leave it."""

import re
import textwrap
from collections.abc import Sequence

from tree_sitter import Node

from brains.languages import syntax
from brains.languages.syntax import Child, Part, each, named, text_of, type_of
from brains.languages.tokens import HEADER_END, Lexeme

_BRACES = {"do": "{", "end": "}"}


def _pieces(string: Node) -> list[Child]:
    """Decoded texts and interpolations. Between single quotes only two escapes count."""
    opening = text_of(string.children[0])

    def decode(text: str) -> str:
        if opening.lstrip(":").startswith(("'", "%q")):
            return re.sub(r"\\([\\'])", r"\1", text)
        return syntax.unescape(text.replace("\\#", "\\u0023"))

    return syntax.contents(string, "interpolation", len(opening), 1, decode)


def _string(node: Node, kids: list[Child]) -> Sequence[Part]:
    strings = named(kids) if node.type == "chained_string" else [node]
    pieces = (piece for string in strings for piece in _pieces(string))
    return syntax.joined(pieces, "symbol" if node.type == "delimited_symbol" else "")


def _symbol(node: Node, kids: list[Child]) -> Sequence[Part]:
    return [syntax.string(text_of(node).removeprefix(":"), node, prefix="symbol")]


def _as_written(node: Node, kids: list[Child]) -> Sequence[Part]:
    holes = (kid for kid in named(kids) if kid.type == "interpolation")
    return syntax.joined(syntax.around(node, holes), "exact")


def _heredoc(node: Node, kids: list[Child]) -> Sequence[Part]:
    """`<<~` drops the common indentation, and any but `<<` lets the last line be indented."""
    body, _, terminator = text_of(node).rpartition("\n")
    opening = re.compile(rf"<<([-~]?)['\"`]?{re.escape(terminator.strip())}\b".encode())
    styles: list[bytes] = []
    above = node.parent
    while above and not styles:
        styles = opening.findall(above.text or b"", 0, node.start_byte - above.start_byte)
        above = above.parent
    if styles[-1:] == [b"~"]:
        body = textwrap.dedent(body)
    return [syntax.string(body, node, prefix="heredoc")]


def _heredoc_opening(node: Node, kids: list[Child]) -> Sequence[Part]:
    """What `-` and `~` do shows in the body."""
    return [syntax.spelled(re.sub(r'[-~"]', "", text_of(node)), node)]


def _pair(node: Node, kids: list[Child]) -> Sequence[Part]:
    """`:a => 1`, `a: 1` and `"a": 1` are one pair."""
    key, separator, *value = kids
    spelled_key: Sequence[Part] = [key]
    if type_of(separator) == ":" and isinstance(key, Node) and key.type == "string":
        spelled_key = syntax.joined(_pieces(key), "symbol")
    return [*spelled_key, syntax.spelled("=>", separator), *value]


def _block(node: Node, kids: list[Child]) -> Sequence[Part]:
    """`do … end` is `{ … }`. Which call it belongs to shows in the marks of the arguments."""
    return [
        syntax.spelled(_BRACES[type_of(kid)], kid) if type_of(kid) in _BRACES else kid
        for kid in kids
    ]


def _body(node: Node, kids: list[Child]) -> Sequence[Part]:
    return [HEADER_END, *syntax.statements(node, syntax.without(kids, "then", "do"))]


def _parameters(node: Node, kids: list[Child]) -> Sequence[Part]:
    return syntax.group(node, kids) if named(kids) else []


def _parentheses(node: Node, kids: list[Child]) -> Sequence[Part]:
    return named(kids) if len(named(kids)) == 1 else syntax.statements(node, kids)


def _words(node: Node, kids: list[Child]) -> Sequence[Part]:
    """`%w[a b]` is `["a", "b"]`."""
    if "\\" in text_of(node) or "#" in text_of(node):
        return syntax.operands(node, kids)
    prefix = "symbol" if node.type == "symbol_array" else ""
    words: list[Lexeme] = [syntax.string(text_of(kid), kid, prefix=prefix) for kid in named(kids)]
    items = [part for word in words for part in syntax.operand(word)]
    return [syntax.spelled("[", kids[0]), *items, syntax.spelled("]", kids[-1])]


RULES = syntax.FormatterRules(
    {
        "pair": _pair,
        "do_block": _block,
        "block": _block,
        "heredoc_beginning": _heredoc_opening,
        "heredoc_body": _heredoc,
        "argument_list": syntax.group,
        "parenthesized_statements": _parentheses,
        "binary": syntax.binary,
        **each(_parameters, "method_parameters lambda_parameters"),
        **each(_string, "string chained_string delimited_symbol"),
        **each(_symbol, "simple_symbol hash_key_symbol"),
        **each(_as_written, "regex subshell"),
        **each(_words, "string_array symbol_array"),
        **each(syntax.number_literal, "integer float"),
        **each(_body, "body_statement block_body then do"),
        **each(syntax.statements, "program else ensure begin"),
        **each(
            syntax.operands,
            "unary conditional assignment operator_assignment range if_modifier unless_modifier"
            " while_modifier until_modifier rescue_modifier element_reference",
        ),
    },
    redundant=frozenset({";"}),
    otherwise=syntax.plain,
)
