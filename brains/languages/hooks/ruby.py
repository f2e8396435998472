"""Ruby: what an assignment defines, and where a definition that opens a heredoc ends."""

from collections.abc import Iterator

from tree_sitter import Node

from brains.languages.definitions import Captured, dotted

_ASSIGNED = {
    "constant": "constant",
    "scope_resolution": "constant",
    "class_variable": "variable",
    "global_variable": "variable",
}


def assignment(_: Captured, node: Node) -> Iterator[Captured]:
    """As patterns, these few cases would double the time that the query takes to compile."""
    left, right = map(node.child_by_field_name, ("left", "right"))
    if left is None or right is None:
        return
    block = right.child_by_field_name("block")  # Point = Struct.new(:x) do ... end
    for target in left.named_children if left.type == "left_assignment_list" else [left]:
        if kind := _ASSIGNED.get(target.type):
            yield Captured(dotted(target), kind, block)
            block = None


def end_of(node: Node) -> int:
    """The body of a heredoc is no part of the statement that opens it, but follows it."""
    end = node.end_byte
    if b"<<" not in (node.text or b"").rpartition(b"\n")[2]:
        return end
    while node.parent and node.parent.type.endswith(("_modifier", "argument_list", "call")):
        node = node.parent
    following = node.next_named_sibling
    while following and following.type in ("heredoc_body", "comment"):
        if following.type == "heredoc_body":
            end = following.end_byte
        following = following.next_named_sibling
    return end
