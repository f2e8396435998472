"""Python, as black, ruff and isort leave it."""

from collections.abc import Sequence

from tree_sitter import Node

from brains.languages import syntax
from brains.languages.syntax import Child, Part, children, each, named, type_of, without
from brains.languages.tokens import Lexeme

_IMPORTS = ("import_statement", "import_from_statement")
_sort_imports = syntax.sorted_statements(lambda node: node.type in _IMPORTS)


def _strings(node: Node) -> list[Node]:
    return [node] if node.type == "string" else named(children(node))


def _prefix(string: Node) -> str:
    return syntax.text_of(string.children[0]).rstrip("'\"").lower()


def _without_docstring(kids: list[Child]) -> list[Child]:
    first = next((kid for kid in named(kids) if kid.type != "comment"), None)
    if first is None or first.type != "expression_statement" or first.child_count != 1:
        return kids
    value = syntax.unwrapped(first.children[0])
    if value.type not in ("string", "concatenated_string") or value.has_error:
        return kids
    if any(set(_prefix(string)) - set("ru") for string in _strings(value)):
        return kids
    return [kid for kid in kids if kid is not first]


def _module(node: Node, kids: list[Child]) -> Sequence[Part]:
    return _sort_imports(node, _without_docstring(kids))


def _definition(node: Node, kids: list[Child]) -> Sequence[Part]:
    parts: list[Part] = []
    for kid in kids:
        if isinstance(kid, Node) and kid.type == "block":
            parts += syntax.statements(kid, _without_docstring(children(kid)))
        elif not (isinstance(kid, Node) and kid.type == "argument_list" and len(children(kid)) < 3):
            parts.append(kid)
    return parts


def _import(node: Node, kids: list[Child]) -> Sequence[Part]:
    kids = without(kids, "(", ")")
    names = next((at + 1 for at, kid in enumerate(kids) if type_of(kid) == "import"), 0)
    at_top = node.parent is not None and node.parent.type == "module"
    return [*kids[:names], *(syntax.unordered if at_top else syntax.operands)(node, kids[names:])]


def _string(node: Node, kids: list[Child]) -> Sequence[Part]:
    if node.has_error:
        return syntax.exact(node, kids)
    strings = _strings(node)
    kind = "".join(sorted({c for string in strings for c in _prefix(string) if c in "bt"}))
    return syntax.joined((piece for string in strings for piece in _pieces(string)), kind)


def _pieces(string: Node) -> list[Child]:
    prefix = _prefix(string)

    def decode(text: str) -> str:
        if "f" in prefix or "t" in prefix:
            text = text.replace("{{", "{").replace("}}", "}")
        return text if "r" in prefix else syntax.unescape_python(text, is_bytes="b" in prefix)

    opening = len(syntax.text_of(string.children[0]))
    return syntax.contents(string, "interpolation", opening, opening - len(prefix), decode)


def _interpolation(node: Node, kids: list[Child]) -> Sequence[Part]:
    """`{x = }` prints its own text, spaces included."""
    return syntax.exact(node, kids) if any(type_of(kid) == "=" for kid in kids) else kids


def _format_specifier(node: Node, kids: list[Child]) -> Sequence[Part]:
    return syntax.joined(syntax.around(node, named(kids)))


def _maybe_tuple(node: Node, kids: list[Child]) -> Sequence[Part]:
    """Only a comma makes a tuple: `(a,)` is one, and `(a)` is `a`."""
    if any(type_of(kid) == "," for kid in kids) or not named(kids):
        return syntax.group(node, kids)
    return without(kids, "(", ")")


def _tuple_between(opening: str, *closing: str) -> syntax.Rule:
    """For the places where the grammar has no node for a tuple without parentheses."""

    def rule(node: Node, kids: list[Child]) -> Sequence[Part]:
        types = [type_of(kid) for kid in kids]
        if opening not in types or "," not in types:
            return kids
        first = types.index(opening) + 1
        last = next((at for at in range(first, len(kids)) if types[at] in closing), len(kids))
        return [*kids[:first], *syntax.group(node, kids[first:last]), *kids[last:]]

    return rule


def _arguments(node: Node, kids: list[Child]) -> Sequence[Part]:
    """A generator that is the only argument needs no parentheses of its own."""
    items = named(kids)
    if len(items) == 1 and syntax.unwrapped(items[0]).type == "generator_expression":
        return items
    return syntax.operands(node, kids)


def _await(node: Node, kids: list[Child]) -> Sequence[Part]:
    """`await a ** b` is `(await a) ** b`, which the grammar has the wrong way round."""
    power = children(kids[-1]) if isinstance(kids[-1], Node) else []
    if len(power) == 3 and type_of(power[1]) == "**":
        awaited = syntax.operand(kids[0], *syntax.operand(power[0]))
        return [*awaited, *syntax.operands(node, power[1:])]
    return syntax.operands(node, kids)


def _with_items(node: Node, kids: list[Child]) -> Sequence[Part]:
    items = without(kids, "(", ")", ",")
    if len(items) == 1 and not isinstance(items[0], Lexeme) and items[0].child_count == 1:
        only = items[0].children[0]
        if only.type == "tuple" and only.named_child_count:
            items = without(children(only), "(", ")", ",")
    return syntax.operands(node, items)


RULES = syntax.FormatterRules(
    {
        "module": _module,
        **each(syntax.statements, "block decorated_definition"),
        "argument_list": _arguments,
        "await": _await,
        "with_clause": _with_items,
        "interpolation": _interpolation,
        "format_specifier": _format_specifier,
        "parenthesized_expression": syntax.parentheses,
        "case_clause": _tuple_between("case", "if_clause", ":"),
        "match_statement": _tuple_between("match", ":"),
        "except_clause": _tuple_between("except", ":"),
        **each(_tuple_between("[", "]"), "subscript type_parameter"),
        **each(_definition, "function_definition class_definition"),
        **each(_import, "import_statement import_from_statement future_import_statement"),
        **each(_string, "string concatenated_string"),
        **each(syntax.number_literal, "integer float"),
        **each(
            _maybe_tuple, "tuple tuple_pattern expression_list pattern_list expression_statement"
        ),
        **each(syntax.binary, "binary_operator boolean_operator union_type"),
        **each(
            syntax.operands,
            "comparison_operator not_operator unary_operator conditional_expression lambda"
            " named_expression yield lambda_parameters union_pattern",
        ),
    },
    redundant=frozenset({";"}),
    otherwise=syntax.plain,
)
