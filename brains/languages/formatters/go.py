"""Go, as gofmt leaves it."""

from collections.abc import Sequence

from tree_sitter import Node

from brains.languages import syntax
from brains.languages.syntax import Child, Part, children, each, named, text_of, type_of

_sort_imports = syntax.sorted_statements(lambda node: node.type == "import_spec")


def _file(node: Node, kids: list[Child]) -> Sequence[Part]:
    """The comment before `import "C"` is C code."""
    parts: list[Part] = []
    for kid in named(kids):
        if kid.type == "import_declaration" and text_of(kid).split() == ["import", '"C"']:
            preamble = []
            comment = kid.prev_named_sibling
            while comment and comment.type == "comment":
                preamble.append(syntax.spelled(" ".join(text_of(comment).split()), comment))
                comment = comment.prev_named_sibling
            parts += preamble[::-1]
        parts += syntax.statements(node, [kid])
    return parts


def _raw_string(node: Node, kids: list[Child]) -> Sequence[Part]:
    return [syntax.string(text_of(node)[1:-1], node)]


def _signature(node: Node, kids: list[Child]) -> Sequence[Part]:
    """A single result without a name needs no parentheses."""
    result = node.child_by_field_name("result")
    if result and result.type == "parameter_list":
        results = named(children(result))
        if len(results) < 2 and not any(only.child_by_field_name("name") for only in results):
            kids = [new for kid in kids for new in (results if kid == result else [kid])]
    return syntax.operands(node, kids) if node.type == "function_type" else kids


def _for_clause(node: Node, kids: list[Child]) -> Sequence[Part]:
    """`for ; a; {` is `for a {`."""
    if type_of(kids[0]) == type_of(kids[-1]) == ";":
        return named(kids)
    return syntax.verbatim(node, kids)


RULES = syntax.FormatterRules(
    {
        "source_file": _file,
        "import_spec_list": _sort_imports,
        "interpreted_string_literal": syntax.quoted,
        "raw_string_literal": _raw_string,
        "rune_literal": syntax.exact,
        "for_clause": _for_clause,
        "binary_expression": syntax.binary,
        **each(syntax.number_literal, "int_literal float_literal imaginary_literal"),
        **each(syntax.parentheses, "parenthesized_expression parenthesized_type"),
        **each(
            _signature,
            "function_declaration method_declaration func_literal function_type method_elem",
        ),
        **each(
            syntax.statements,
            "block statement_list field_declaration_list interface_type const_declaration"
            " var_declaration var_spec_list type_declaration",
        ),
        **each(syntax.operands, "unary_expression pointer_type channel_type"),
    },
    redundant=frozenset({";"}),
    otherwise=syntax.plain,
)
