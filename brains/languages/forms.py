"""Normal forms of a file and of its parts: the same for the same code, however it is laid out."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from tree_sitter import Node

from brains.errors import InvalidInput
from brains.files.text import character_offsets, unescape_letters
from brains.languages import data, syntax
from brains.languages import text as plain
from brains.languages.file_types import file_type, language_in, was_read_by_lines
from brains.languages.formatters import rules_of
from brains.languages.surroundings import Fragment, fragments_around, possibly_surrounded
from brains.languages.table import LANGUAGES, embedded_code, parse_tree
from brains.languages.tokens import Excerpt, Form, Lexeme, Span, Stream

_PROSE = frozenset({"markdown", "rst", "asciidoc", "text", "html", "pdf", "docx", "pptx"})
# Opens the form of a span that holds nothing but comments or a docstring.
_COMMENT = "¶ "
# How the types of nodes end whose children can be left out, but for those in a header.
_LISTS = (
    "module",
    "program",
    "source_file",
    "translation_unit",
    "compilation_unit",
    "block",
    "body",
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
    "chunk",
    "source",
    "statements",
    "do_group",
    "struct_declaration",
)
_HEADER_FIELDS = ("name", "condition", "parameters", "value")


def form_of(file_name: str, excerpt: Excerpt) -> Form:
    """The form that an excerpt had in its file, under today's grammars."""
    return Document(file_name, excerpt.source).form(*excerpt.span)


class Document:
    """One file's text, parsed once (lazily) for any number of questions.

    Spans count characters. They may cut through a statement; a token that they touch is in them.
    """

    def __init__(
        self, file_name: str, text: str, rules: syntax.FormatterRules | None = None
    ) -> None:
        """`rules` replace those of the file's language."""
        self.file_name = file_name
        self.text = text
        self._language = language_in(file_name, text)
        self._rules = rules

    def form(self, start: int = 0, end: int | None = None) -> Form:
        """The form of a span, or of the whole file."""
        start, end = self._span(start, end)
        whole = (start, end) == (0, len(self.text))
        if self._language is None:
            if whole and self._data is not None:
                return self._data
            return Form(self._stream.run(start, end))
        first, last = self._to_bytes(start), self._to_bytes(end)
        tokens = self._walk(first, last).run(first, last)
        if not tokens and not whole and (words := self._comments.run(start, end)):
            return Form((_COMMENT, *words))
        return Form(tokens)

    def broken(self, start: int = 0, end: int | None = None) -> bool:
        """Whether a syntax error touches the span."""
        start, end = self._span(start, end)
        if self._language is None:
            whole = (start, end) == (0, len(self.text))
            return whole and data.is_data(self.file_name) and self._data is None
        first, last = self._to_bytes(start), self._to_bytes(end)
        return any(low <= last and high >= first for low, high in self._errors)

    def find(self, form: Form) -> list[Span]:
        """Each span that holds this form, from its first token to its last."""
        if self._language is None:
            found = self._stream.find(form.tokens)
            return found or ([(0, len(self.text))] if form == self._data else [])
        if form.tokens[:1] == (_COMMENT,):
            return self._comments.find(form.tokens[1:])
        return [
            (self._to_characters(first), self._to_characters(last))
            for first, last in self._stream.find(form.tokens)
        ]

    def excerpt(self, start: int = 0, end: int | None = None) -> Excerpt:
        """A span's text, with the least context that was seen to give it the same form alone.

        Where a file has only lately got a grammar, the context is never empty. That tells the
        excerpt from one that was taken as plain text.
        """
        least = "\n" if self._language and was_read_by_lines(self.file_name) else ""
        start, end = self._span(start, end)
        text = self.text[start:end]
        if len(text) < len(self.text):
            form, broken = self.form(start, end), self.broken(start, end)
            for before, after in self._contexts(start, end):
                excerpt = Excerpt(text, before, after or least)
                alone = Document(self.file_name, excerpt.source, self._rules)
                first, last = excerpt.span
                if (broken or not alone.broken(first, last)) and alone.form(first, last) == form:
                    return excerpt
        return Excerpt(text, self.text[:start], self.text[end:] or least)

    def surroundings(self, name: str, definitions: Sequence[Span]) -> list[list[Fragment]]:
        """For each definition of a name, what else in the file decides what the name means."""
        if self._language is None:
            return [[] for _ in definitions]
        spans = [(self._to_bytes(start), self._to_bytes(end)) for start, end in definitions]
        return [
            [
                Fragment(label, self._to_characters(first), self._to_characters(last))
                for label, first, last in fragments
            ]
            for fragments in fragments_around(self._root, self._source, name, spans)
        ]

    def possibly_surrounded(self) -> tuple[list[Span], set[str]]:
        """A definition has no surroundings unless it starts in one of these, or has such a name."""
        if self._language is None:
            return [], set()
        spans, names = possibly_surrounded(self._root, self._source)
        offsets = character_offsets(self._source, (at for span in spans for at in span))
        return [(offsets[start], offsets[end]) for start, end in spans], names

    def _contexts(self, start: int, end: int) -> Iterator[tuple[str, str]]:
        yield "", ""
        if self._language is not None:
            span = self._to_bytes(start), self._to_bytes(end)
            opening, closing = LANGUAGES[self._language].frame
            script = "" if language_in(self.file_name, "") else self.text.partition("\n")[0] + "\n"
            for before, after in _code_contexts(self._root, self._source, *span):
                if script or opening:
                    yield script + opening + before.decode(), after.decode() + closing
                yield before.decode(), after.decode()
            return
        yield "\n", ""
        fence = plain.open_fence(self.text[:start])
        line_before = self.text.rfind("\n", 0, max(start - 1, 0)) + 1
        line_after = self.text.find("\n", end + 1) + 1 or len(self.text)
        yield fence, ""
        yield fence + self.text[line_before:start], self.text[end:line_after]

    def _walk(self, first: int, last: int) -> Stream:
        assert self._language is not None
        rules = self._rules or rules_of(self._language)
        if not LANGUAGES[self._language].embedded:
            return Stream(syntax.walk(self._root, rules, first, last))
        parts: list[Lexeme | str] = []
        at = 0
        for start, end in embedded_code(self._language, self._source):
            parts += plain.markup(self._source, at, start)
            parts += syntax.walk(self._root, rules, max(first, start), min(last, end))
            at = end
        return Stream([*parts, *plain.markup(self._source, at, len(self._source))])

    def _span(self, start: int, end: int | None) -> Span:
        return start, len(self.text) if end is None else min(end, len(self.text))

    def _to_bytes(self, offset: int) -> int:
        return offset if self.text.isascii() else len(self.text[:offset].encode(errors="replace"))

    def _to_characters(self, offset: int) -> int:
        return offset if self.text.isascii() else len(self._source[:offset].decode())

    @cached_property
    def _source(self) -> bytes:
        return self.text.encode(errors="replace")

    @cached_property
    def _root(self) -> Node:
        assert self._language is not None
        return parse_tree(self._language, self._source).root_node

    @cached_property
    def _stream(self) -> Stream:
        if self._language is not None:
            return self._walk(0, len(self._source))
        if file_type(self.file_name) in _PROSE:
            return Stream(plain.prose(self.text))
        tokens = plain.json(self.text) if data.is_json(self.file_name) else plain.lines(self.text)
        # Evidence may be from before the readers decoded escapes.
        return Stream(token._replace(text=unescape_letters(token.text)) for token in tokens)

    @cached_property
    def _comments(self) -> Stream:
        return Stream(plain.comments(self.text))

    @cached_property
    def _data(self) -> Form | None:
        if not data.is_data(self.file_name):
            return None
        try:
            return data.whole(self.file_name, self.text)
        except InvalidInput:
            return None

    @cached_property
    def _errors(self) -> list[Span]:
        errors = []
        pending = [self._root] if self._root.has_error else []
        while pending:
            node = pending.pop()
            below = [] if node.is_error else [kid for kid in node.children if kid.has_error]
            if not below:
                errors.append((node.start_byte, node.end_byte))
            pending += below
        return errors


def _code_contexts(
    root: Node, source: bytes, start: int, end: int
) -> Iterator[tuple[bytes, bytes]]:
    """Texts that may let a span of bytes parse alone as it does in its file, the shortest first."""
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
