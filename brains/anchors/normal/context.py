"""What must stand around a piece of code for it to parse alone as it does in its file."""

from collections.abc import Iterator

from tree_sitter import Node

from brains.anchors.normal.tokens import Span

# How the types of nodes end whose children can be left out, but for those in a header.
_LISTS = (
    "module",
    "program",
    "source_file",
    "translation_unit",
    "compilation_unit",
    "block",
    "_body",
    "_list",
    "body_statement",
    "compound_statement",
    "enum_body_declarations",
    "preproc_if",
    "preproc_ifdef",
    "preproc_else",
    "dictionary",
    "list",
    "object",
    "array",
    "array_expression",
    "_case",
    "hash",
    "arguments",
    "literal_value",
)
_HEADER_FIELDS = ("name", "condition", "parameters", "value")


def contexts(root: Node, source: bytes, start: int, end: int) -> Iterator[tuple[bytes, bytes]]:
    """Texts to put before and after a span of bytes, the shortest first."""
    margin = source[source.rfind(b"\n", 0, start) + 1 : start]
    yield b"\n" + (b"" if margin.strip() else margin), b"\n"
    for hollow in (True, False):
        siblings = sorted(_siblings(root, start, end, hollow=hollow))
        yield _rest(source, 0, start, siblings), _rest(source, end, len(source), siblings)
    touched = [node for node in root.children if node.end_byte > start and node.start_byte < end]
    if touched:
        yield b"\n" + source[touched[0].start_byte : start], source[end : touched[-1].end_byte]


def _siblings(root: Node, start: int, end: int, *, hollow: bool) -> Iterator[Span]:
    """The statements and items beside the span, at each level above it, with their separators.

    With `hollow`, also those inside what has to stay, such as the body after a cited header.
    """
    pending = [root]
    while pending:
        node = pending.pop()
        kids = node.children
        for at, kid in enumerate(kids):
            if kid.start_byte < end and kid.end_byte > start:
                if kid.start_byte < start or kid.end_byte > end:
                    pending.append(kid)
            elif kid.is_extra or (
                kid.is_named
                and node.type.endswith(_LISTS)
                and node.field_name_for_child(at) not in _HEADER_FIELDS
            ):
                after = kids[at + 1] if at + 1 < len(kids) else kid
                yield kid.start_byte, (after if after.type in (",", ";") else kid).end_byte
            elif hollow:
                pending.append(kid)


def _rest(source: bytes, start: int, end: int, omitted: list[Span]) -> bytes:
    """A span without what is omitted from it, and without the blank lines that this leaves."""
    kept = []
    for first, last in omitted:
        if start <= first and last <= end:
            kept.append(source[start:first])
            start = last
    lines = b"".join([*kept, source[start:end]]).split(b"\n")
    edges = (0, len(lines) - 1)
    return b"\n".join(line for at, line in enumerate(lines) if line.strip() or at in edges)
