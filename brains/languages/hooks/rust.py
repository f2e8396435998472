"""Rust: the items inside a macro's braces, which the grammar takes for mere tokens."""

from collections.abc import Iterator

from tree_sitter import Node

from brains.languages.definitions import Captured
from brains.languages.table import parse_tree


def macro(_: Captured, tokens: Node) -> Iterator[Captured]:
    """As in `thread_local!`, `lazy_static!`, and each branch of `cfg_if!`."""
    bodies = [tokens]
    if (first := tokens.child(1)) and first.type == "if":
        bodies = [kid for kid in tokens.named_children if (kid.text or b"").startswith(b"{")]
    for body in bodies:
        items = (body.text or b"")[1:-1].replace(b"static ref ", b"static     ")
        root = parse_tree("rust", b" " * (body.start_byte + 1) + items).root_node
        if not root.has_error:
            yield Captured(scope=root)
