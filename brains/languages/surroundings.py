"""What decides a definition's meaning from outside its own text.

That is the conditions under which it is made, later assignments to its name, and its position
where that gives it its value. Grammars name these constructs much alike, so one list serves all.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from tree_sitter import Node

from brains.languages.syntax import text_of
from brains.languages.tokens import Span


def _types(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


_BRANCHES = _types(
    """if_statement if_expression elif_clause else_clause except_clause catch_clause
    match_statement case_clause switch_statement switch_case switch_default
    if unless elsif else if_modifier unless_modifier case when rescue
    else_if_clause elseif_statement else_statement"""
)
_CONDITION_FIELDS = _types("condition subject value pattern guard exceptions")
_ASSIGNMENTS = _types(
    """assignment augmented_assignment operator_assignment assignment_expression
    augmented_assignment_expression update_expression delete_statement assignment_statement"""
)
_TARGET_LISTS = _types(
    """pattern_list tuple_pattern list_pattern expression_list left_assignment_list array_pattern
    parenthesized_expression variable_list"""
)
_MEMBERS = _types("attribute member_expression field_access scope_resolution dot_index_expression")
_NUMBERED = _types("const_spec enumerator enum_member_declaration")
_FUNCTION = re.compile(r"func|method|lambda|constructor|accessor")
_SCOPE = re.compile(rf"{_FUNCTION.pattern}|class|module")
_DIRECTIVE = re.compile(
    rb"#[ \t]*(?P<keyword>(?:el)?if(?:n?def)?|else|endif)\b[ \t]*(?P<condition>(?:\\\n|.)*)"
)
_INCLUDE_GUARD = re.compile(rb"#\s*ifndef\s+(\w+)\b.*\n\s*#\s*define\s+\1\b")
_CFG = re.compile(r"#!?\s*\[\s*cfg\s*\(")


class Fragment(NamedTuple):
    """A span of code, maybe empty, and the part that it plays: `if`, `#else`, `then`, `iota 2`."""

    label: str
    start: int
    end: int


def fragments_around(
    root: Node, source: bytes, name: str, definitions: Sequence[Span]
) -> list[list[Fragment]]:
    """The fragments of each definition of a qualified name. All spans count bytes.

    An assignment is listed with the last definition before it.
    """
    lineages = [_lineage(root, start) for start, _ in definitions]
    found = [
        [*_directives(root, source, span[0]), *_guards(lineage, span), *_numbering(lineage, span)]
        for lineage, span in zip(lineages, definitions, strict=True)
    ]
    scopes = list(map(_scope, lineages, definitions))
    starts = [start for start, _ in definitions]
    for mention in re.finditer(rb"%b\b" % re.escape(name.rpartition(".")[2].encode()), source):
        at = mention.start()
        last = bisect_left(starts, at) - 1
        if last < 0 or any(start <= at < end for start, end in definitions):
            continue
        lineage = _lineage(root, at)
        if assignment := _assignment_to(name, lineage, scopes[last]):
            span = assignment.byte_range
            found[last] += _directives(root, source, at)
            found[last] += *_guards(lineage, span), Fragment("then", *span)
    return found


def possibly_surrounded(root: Node, source: bytes) -> tuple[list[Span], set[str]]:
    """The spans in which a definition may have fragments, and the names that may anywhere.

    Most definitions have none. This one pass, which enters no function, spares asking about each.
    """
    if any(_directive_lines(root, source, len(source))) or _CFG.search(text_of(root)):
        return [(0, len(source))], set()
    spans: list[Span] = []
    names: set[str] = set()
    pending = [root]
    while pending:
        node = pending.pop()
        if node.type in _BRANCHES or node.type in _NUMBERED:
            spans.append(node.byte_range)
        elif node.type in _ASSIGNMENTS:
            names.update(re.findall(r"[\w$]+", text_of(node.child_by_field_name("left") or node)))
        if _FUNCTION.search(node.type):
            spans.append((node.start_byte + 1, node.end_byte))
        else:
            pending += (kid for kid in node.named_children if kid.child_count)
    return spans, names


def _lineage(root: Node, at: int) -> list[Node]:
    """The nodes that hold a byte, from the root down to its token."""
    nodes = [root]
    token = root.descendant_for_byte_range(at, at + 1)
    while token and nodes[-1] != token and (child := nodes[-1].child_with_descendant(token)):
        nodes.append(child)
    return nodes


def _is_within(node: Node, span: Span) -> bool:
    return span[0] <= node.start_byte and node.end_byte <= span[1]


def _scope(lineage: list[Node], span: Span) -> Node | None:
    """The innermost function or class around a span; None at the top of the file."""
    around = (node for node in reversed(lineage[1:]) if not _is_within(node, span))
    return next((node for node in around if _SCOPE.search(node.type)), None)


def _guards(lineage: list[Node], span: Span) -> Iterator[Fragment]:
    """The conditions around a span, outermost first."""
    for node, child in pairwise(lineage):
        if _is_within(node, span):
            return
        yield from _cfg_attributes(node)
        if node.type not in _BRANCHES:
            continue
        yield from _conditions(node, child)
        earlier = node.children[: node.children.index(child)]
        for branch in earlier:
            if branch.type in ("elif_clause", "else_if_clause", "elseif_statement"):  # not nested
                yield from _conditions(branch, child)
        if any(kid.type == "else" and not kid.is_named for kid in earlier[1:]):
            yield Fragment("else", child.start_byte, child.start_byte)


def _conditions(branch: Node, taken: Node) -> list[Fragment]:
    """What a branch tests, under its keyword. An `else` has only the keyword."""
    keyword = next((text_of(kid) for kid in branch.children if not kid.is_named), branch.type)
    tested = [
        kid.byte_range
        for at, kid in enumerate(branch.children)
        if kid.type == "case_pattern" or branch.field_name_for_child(at) in _CONDITION_FIELDS
        if kid.is_named and kid != taken
    ]
    return [Fragment(keyword, *span) for span in tested or [(branch.start_byte, branch.start_byte)]]


def _directives(root: Node, source: bytes, start: int) -> list[Fragment]:
    """The preprocessor's conditions in force at a byte.

    They are read from the lines: C#'s tree does not nest them, and C's often fails to.
    """
    levels: list[list[Fragment]] = []
    for line in _directive_lines(root, source, start):
        keyword = line["keyword"].decode()
        first, last = line.span("condition")
        fragment = Fragment(f"#{keyword}", first, first if keyword == "else" else last)
        if keyword.startswith("if"):
            # An include guard is true of all that a header holds, so it says nothing.
            levels.append([] if _INCLUDE_GUARD.match(source, line.start(), start) else [fragment])
        elif levels and keyword == "endif":
            levels.pop()
        elif levels:
            levels[-1].append(fragment)
    return [fragment for level in levels for fragment in level]


def _directive_lines(root: Node, source: bytes, end: int) -> Iterator[re.Match[bytes]]:
    """Each `#if`, `#else` and the like before a byte, but for those in a comment or string."""
    for line in _DIRECTIVE.finditer(source, 0, end):
        at = line.start()
        if not source[source.rfind(b"\n", 0, at) + 1 : at].strip(b" \t"):
            token = root.descendant_for_byte_range(at, at + 1)
            if token and token.type.startswith(("#", "preproc")):
                yield line


def _cfg_attributes(node: Node) -> list[Fragment]:
    """Rust's conditions, which stand before the module or `impl` that they guard, or in it."""
    attributes = []
    if node.type in ("source_file", "declaration_list"):
        attributes = [kid for kid in node.children if kid.type == "inner_attribute_item"]
    elif node.type == "token_tree" and (group := node.parent) and group.type == node.type:
        earlier = group.children[: group.children.index(node)]  # the branches of `cfg_if!`
        attributes = [kid for kid in earlier if text_of(kid).startswith("[cfg")]
        return [Fragment("after", *each.byte_range) for each in attributes]
    elif node.type.endswith("_item"):
        before = node.prev_named_sibling
        while before and (before.type == "attribute_item" or before.is_extra):
            attributes.insert(0, before)
            before = before.prev_named_sibling
    return [Fragment("under", *each.byte_range) for each in attributes if _CFG.match(text_of(each))]


def _numbering(lineage: list[Node], span: Span) -> Iterator[Fragment]:
    """What a Go constant or an enum's member takes from those before it, and its position."""
    for group, member in pairwise(lineage):
        if member.type not in _NUMBERED or not _is_within(member, span):
            continue
        members = [kid for kid in group.children if kid.type == member.type]
        position = members.index(member)
        valued = (at for at in range(position, -1, -1) if members[at].child_by_field_name("value"))
        base = next(valued, 0)
        value = members[base].child_by_field_name("value")
        if value and base < position:
            first = members[base].child_by_field_name("type") or value
            yield Fragment("follows", first.start_byte, value.end_byte)
        if member.type != "const_spec":
            yield Fragment(f"plus {position - base}", span[0], span[0])
        elif value and re.search(r"\biota\b", text_of(value)):
            yield Fragment(f"iota {position}", span[0], span[0])


def _assignment_to(name: str, lineage: list[Node], scope: Node | None) -> Node | None:
    """The assignment whose target is this mention of the name, if it is in the name's scope.

    One inside a function sets a local variable, or else happens only when that is called.
    """
    *above, target = lineage
    if above and above[-1].type in _MEMBERS:
        target, scope = above.pop(), None
        if "".join(text_of(target).split()).replace("::", ".") != name:
            return None
    elif text_of(target) != name.rpartition(".")[2]:
        return None
    while above and above[-1].type in _TARGET_LISTS:
        target = above.pop()
    if not above or above[-1].type not in _ASSIGNMENTS:
        return None
    assignment = above[-1]
    is_target = assignment.child_by_field_name("left") in (target, None)
    return assignment if is_target and _scope(lineage, assignment.byte_range) == scope else None
