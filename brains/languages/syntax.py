"""The walk from a syntax tree to tokens, and the rules that languages share.

A rule is given a node and its children, and returns what stands for them: nodes to walk on,
finished tokens, and marks. A node with no rule keeps every token, so a construct that nobody
thought of costs a false alarm at worst. A language needs no rules at all: see `nested`.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from tree_sitter import Node

from brains.languages.tokens import (
    GROUP,
    GROUP_END,
    HEADER_END,
    OPERAND,
    OPERAND_END,
    STATEMENT,
    STATEMENT_END,
    UNORDERED,
    UNORDERED_END,
    Lexeme,
    number,
)

Child = Node | Lexeme
Part = Node | Lexeme | str
Rule = Callable[[Node, list[Child]], Sequence[Part]]

_LAYOUT = ("comment", "line_continuation")  # how the types of such nodes end
_DIRECTIVE = re.compile(
    r"//go:\w|// ?\+build |//export |/// *<reference |#!/|# *frozen_string_literal:"
)
_OPENERS = frozenset("([{<")
_ASSOCIATIVE = frozenset({"&&", "||", "??"})
_LITERAL_TEXT = re.compile(r"string|char|heredoc|regex")

_ESCAPE = re.compile(
    r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|u\{[0-9a-fA-F]{1,6}\}|U[0-9a-fA-F]{8}|N\{[^}]+\}"
    r"|[0-7]{1,3}|.)",
    re.DOTALL,
)
_COMMON_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "\n": "", "\\": "\\", "'": "'", '"': '"'}
_PYTHON_ESCAPES = {**_COMMON_ESCAPES, "a": "\a", "b": "\b", "f": "\f", "v": "\v"}
# Stands for the backslash of an escape that is left as written, which `\\` must not equal.
_UNDECODED = "\udc5c"


def nested(node: Node, kids: list[Child]) -> Sequence[Part]:
    """The default rule, which suits any grammar: every token, and the node that it is in.

    Each node is marked as a statement is, so that a span's form does not depend on what holds it.
    """
    if _LITERAL_TEXT.search(node.type):
        return exact(node, kids)
    if not kids:
        return [spelled(" ".join(text_of(node).split()), node)] if text_of(node).strip() else []
    return [
        part
        for kid in kids
        for part in ([STATEMENT, kid, STATEMENT_END] if named([kid]) else [kid])
    ]


@dataclass(frozen=True)
class FormatterRules:
    """What a language's formatters may change. With no arguments, only layout and comments.

    `redundant` is the punctuation that the rules' marks make needless. Rules that mark all of
    their language's nesting themselves can leave the other nodes to `plain`.
    """

    by_node_type: Mapping[str, Rule] = field(default_factory=dict)
    redundant: frozenset[str] = frozenset()
    otherwise: Rule = nested


def each(rule: Rule, node_types: str) -> dict[str, Rule]:
    return dict.fromkeys(node_types.split(), rule)


def walk(root: Node, rules: FormatterRules, start: int, end: int) -> Iterator[Lexeme | str]:
    """A tree's tokens and marks. Statements outside the span of bytes are left empty.

    White space counts only in the tokens that rules make: `#  define` is `#define`.
    """
    pending: list[Part] = [root]
    for_leaves = None if rules.otherwise is plain else rules.otherwise
    after_statement_mark = False
    while pending:
        part = pending.pop()
        if not isinstance(part, Node):
            after_statement_mark = part is STATEMENT
            yield part
            continue
        if after_statement_mark and (part.end_byte <= start or part.start_byte >= end):
            continue
        after_statement_mark = False
        rule = rules.by_node_type.get(part.type, for_leaves) if part.is_named else None
        if rule or part.child_count:
            pending.extend(reversed((rule or rules.otherwise)(part, children(part))))
        elif (text := "".join(text_of(part).split())) and text not in rules.redundant:
            yield Lexeme(text, part.start_byte, part.end_byte)


def children(node: Node) -> list[Child]:
    """A node's children without comments, and any text between them that a grammar hides."""
    found: list[Child] = []
    if not node.child_count:
        return found
    source = node.text or b""
    offset = at = node.start_byte
    for child in node.children:
        start = child.start_byte
        if start > at and (hidden := source[at - offset : start - offset].strip(b" \t\r\n\f\\")):
            found.append(Lexeme(hidden.decode(errors="replace"), at, start))
        at = child.end_byte
        if not child.type.endswith(_LAYOUT) or _DIRECTIVE.match(text_of(child)):
            found.append(child)
    if hidden := source[at - offset :].strip(b" \t\r\n\f\\"):
        found.append(Lexeme(hidden.decode(errors="replace"), at, node.end_byte))
    return found


def text_of(child: Child) -> str:
    return child.text if isinstance(child, Lexeme) else (child.text or b"").decode(errors="replace")


def type_of(child: Child) -> str:
    return child.text if isinstance(child, Lexeme) else child.type


def named(kids: Iterable[Child]) -> list[Node]:
    return [kid for kid in kids if isinstance(kid, Node) and kid.is_named]


def without(kids: Iterable[Child], *types: str) -> list[Child]:
    return [kid for kid in kids if type_of(kid) not in types]


def spelled(text: str, first: Child, last: Child | None = None) -> Lexeme:
    """A token that stands for a node, or for the nodes from `first` to `last`."""
    last = first if last is None else last
    return Lexeme(
        text,
        first.start if isinstance(first, Lexeme) else first.start_byte,
        last.end if isinstance(last, Lexeme) else last.end_byte,
    )


def unwrapped(node: Node) -> Node:
    """What stands inside any grouping parentheses."""
    while node.type.startswith("parenthesized_") and len(inner := named(children(node))) == 1:
        node = inner[0]
    return node


def plain(node: Node, kids: list[Child]) -> Sequence[Part]:
    """Keep every token, and mark only the items of what looks like a list."""
    types = [type_of(kid) for kid in kids]
    is_list = len(types) > 1 and (types[0] in _OPENERS or "," in types) and not node.is_error
    return operands(node, kids) if is_list else kids


def verbatim(node: Node, kids: list[Child]) -> Sequence[Part]:
    """Keep punctuation that is redundant elsewhere."""
    return [kid if named([kid]) else spelled(text_of(kid), kid) for kid in kids]


def operand(*parts: Part) -> list[Part]:
    return [OPERAND, *parts, OPERAND_END]


def operands(node: Node, kids: Sequence[Child]) -> list[Part]:
    """Mark each operand or item. A comma then says nothing, unless it follows no item: `[a,,b]`."""
    parts: list[Part] = []
    previous = ","
    for kid in kids:
        kind = type_of(kid)
        if isinstance(kid, Node) and kid.is_named:
            parts += OPERAND, kid, OPERAND_END
        elif kind != "," or previous == "," or previous in _OPENERS:
            parts.append(kid)
        previous = kind
    return parts


def chain(node: Node, kids: list[Child]) -> list[Child]:
    """The operands and operators of `a + b + c` in one row, as they are written."""
    if len(kids) != 3:
        return kids
    operator = type_of(kids[1])
    row: list[Child] = []
    pending = [(kids[2], False), (kids[1], False), (kids[0], True)]
    while pending:
        kid, leftmost = pending.pop()
        if isinstance(kid, Node) and (leftmost or operator in _ASSOCIATIVE):
            inner = unwrapped(kid)
            below = children(inner) if inner.type == node.type else []
            if len(below) == 3 and type_of(below[1]) == operator:
                pending += (below[2], False), (below[1], False), (below[0], leftmost)
                continue
        row.append(kid)
    return row


def binary(node: Node, kids: list[Child]) -> Sequence[Part]:
    return operands(node, chain(node, kids))


def parentheses(node: Node, kids: list[Child]) -> Sequence[Part]:
    """Drop them: what they grouped shows in the marks of the operators."""
    return without(kids, "(", ")")


def group(node: Node, kids: list[Child]) -> list[Part]:
    """A list that means the same with and without its parentheses."""
    items = without(kids, "(", ")")
    return [GROUP, *operands(node, items), GROUP_END] if items else list(kids)


def statements(node: Node, kids: list[Child]) -> Sequence[Part]:
    return sorted_statements(lambda _: False)(node, kids)


def sorted_statements(is_sorted: Callable[[Node], bool]) -> Rule:
    """Mark each statement of a block, and those among them that formatters put in order."""

    def rule(node: Node, kids: list[Child]) -> Sequence[Part]:
        parts: list[Part] = []
        for kid in without(kids, "empty_statement", ",", ";"):
            if isinstance(kid, Node) and kid.is_named:
                marked: list[Part] = [STATEMENT, kid, STATEMENT_END]
                parts += [UNORDERED, *marked, UNORDERED_END] if is_sorted(kid) else marked
            else:
                parts += [HEADER_END, kid] if type_of(kid) == "{" else [kid]
        return parts

    return rule


def case(node: Node, kids: list[Child]) -> Sequence[Part]:
    """A `case`, whose statements follow its label with no node around them."""
    body = next((at + 1 for at, kid in enumerate(kids) if type_of(kid) == ":"), len(kids))
    return [*kids[:body], *statements(node, kids[body:])]


def unordered(node: Node, kids: list[Child]) -> list[Part]:
    """A list whose items formatters put in order."""
    marks = {OPERAND: UNORDERED, OPERAND_END: UNORDERED_END}
    return [marks[part] if isinstance(part, str) else part for part in operands(node, kids)]


def control(node: Node, kids: list[Child]) -> Sequence[Part]:
    """`if`, `for` and the like, whose bodies need no braces and whose semicolons count."""
    parts: list[Part] = []
    for kid in kids:
        kind = type_of(kid)
        if kind == "empty_statement" or (kind == ";" and node.type == "for_statement"):
            parts.append(spelled(";", kid))
        elif kind in ("block", "statement_block", "compound_statement", "else_clause"):
            parts.append(kid)
        elif kind.endswith("_statement"):
            parts += STATEMENT, kid, STATEMENT_END
        else:
            parts += operand(kid) if named([kid]) else [kid]
    return parts


def number_literal(node: Node, kids: list[Child]) -> Sequence[Part]:
    return [spelled(number(text_of(node)), node)]


def unescape(body: str) -> str:
    """Decode the escapes on which the languages agree. Others equal only themselves."""

    def decode(match: re.Match[str]) -> str:
        escape = match[1]
        if escape[0] in "uU" and (character := _code_point(escape)):
            return character
        return _COMMON_ESCAPES.get(escape, _UNDECODED + escape)

    return _ESCAPE.sub(decode, body)


def unescape_python(body: str, *, is_bytes: bool) -> str:
    """Decode as Python does, which keeps the backslash of an escape that it does not know."""

    def decode(match: re.Match[str]) -> str:
        escape = match[1]
        if escape[0] in "01234567":
            return chr(int(escape, 8))
        if escape[0] in ("x" if is_bytes else "xuUN") and (character := _code_point(escape)):
            return character
        return _PYTHON_ESCAPES.get(escape, match[0])

    return _ESCAPE.sub(decode, body)


def _code_point(escape: str) -> str | None:
    name = escape[1:].strip("{}")
    with suppress(KeyError, ValueError, OverflowError):
        return unicodedata.lookup(name) if escape[0] == "N" else chr(int(name, 16))
    return None


def string(value: str, first: Child, last: Child | None = None, *, prefix: str = "") -> Lexeme:
    return spelled(f'{prefix}"{value}', first, last)


def quoted(node: Node, kids: list[Child]) -> Sequence[Part]:
    """A string with backslash escapes, between one pair of quotes and after any prefix."""
    prefix, _, rest = text_of(node).partition('"')
    body, _, suffix = rest.rpartition('"')
    return [string(unescape(body), node, prefix=prefix + suffix)]


def exact(node: Node, kids: list[Child]) -> Sequence[Part]:
    """A literal in which every character counts, white space too."""
    return [string(text_of(node), node, prefix="exact")]


def joined(pieces: Iterable[Child], prefix: str = "") -> list[Part]:
    """A string from its pieces of text, given as tokens, and the interpolations among them."""
    parts: list[Part] = []
    texts: list[Lexeme] = []
    for piece in [*pieces, None]:
        if isinstance(piece, Lexeme):
            texts.append(piece)
            continue
        if texts:
            value = "".join(text.text for text in texts)
            parts.append(string(value, texts[0], texts[-1], prefix=prefix))
            texts = []
        if piece is not None:
            parts.append(piece)
    return parts


def around(node: Node, holes: Iterable[Node]) -> list[Child]:
    """A node as the given descendants, with a token, maybe empty, for each text around them."""
    source, offset = node.text or b"", node.start_byte
    pieces: list[Child] = []
    at = offset
    for hole in holes:
        text = source[at - offset : hole.start_byte - offset].decode(errors="replace")
        pieces += Lexeme(text, at, hole.start_byte), hole
        at = hole.end_byte
    return [*pieces, Lexeme(source[at - offset :].decode(errors="replace"), at, node.end_byte)]


def contents(
    node: Node, hole: str, opening: int, closing: int, decode: Callable[[str], str]
) -> list[Child]:
    """A string's decoded texts and its interpolations, less the characters of its delimiters."""
    pieces = around(node, (kid for kid in node.children if kid.type == hole))
    for at, piece in enumerate(pieces):
        if isinstance(piece, Lexeme):
            end = len(piece.text) - (closing if at == len(pieces) - 1 else 0)
            pieces[at] = piece._replace(text=decode(piece.text[0 if at else opening : end]))
    return pieces
