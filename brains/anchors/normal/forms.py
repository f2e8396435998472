"""Forms of a file and of its parts: the same for the same code, however it is laid out."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from tree_sitter import Node

from brains.anchors.normal import data, syntax
from brains.anchors.normal import text as plain
from brains.anchors.normal.context import contexts
from brains.anchors.normal.form import Form
from brains.anchors.normal.grammars.by_language import GRAMMARS
from brains.anchors.normal.literals import words_of
from brains.anchors.normal.tokens import Span, Stream
from brains.errors import InvalidInput
from brains.sources.languages import language_of, parse_tree
from brains.sources.reading import flavour

__all__ = ["Document", "Excerpt", "Form", "form_of", "words_of"]

_PROSE = frozenset({"markdown", "rst", "asciidoc", "text", "html", "pdf", "docx", "pptx"})
# Opens the form of a span that holds nothing but comments or a docstring.
_COMMENT = "¶ "


@dataclass(frozen=True)
class Excerpt:
    """Cited text, with what must stand around it for its form to be computed again."""

    text: str
    before: str = ""
    after: str = ""


def form_of(file_name: str, excerpt: Excerpt) -> Form:
    """The form that an excerpt had in its file, under today's grammars."""
    document, start, end = _restored(file_name, excerpt)
    return document.form(start, end)


def _restored(file_name: str, excerpt: Excerpt) -> tuple["Document", int, int]:
    document = Document(file_name, excerpt.before + excerpt.text + excerpt.after)
    return document, len(excerpt.before), len(excerpt.before) + len(excerpt.text)


class Document:
    """One file's text, parsed once (lazily) for any number of questions.

    Spans count characters. They may cut through a statement; a token that they touch is in them.
    """

    def __init__(self, file_name: str, text: str) -> None:
        self.file_name = file_name
        self.text = text
        self._language = language_of(file_name)

    def form(self, start: int = 0, end: int | None = None) -> Form:
        """The form of a span, or of the whole file."""
        start, end = self._span(start, end)
        whole = (start, end) == (0, len(self.text))
        if self._language is None:
            if whole and self._data is not None:
                return self._data
            return Form(self._stream.run(start, end))
        first, last = self._to_bytes(start), self._to_bytes(end)
        tokens = Stream(syntax.walk(self._root, self._grammar, first, last)).run(first, last)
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
        """A span's text, with the least context that was seen to give it the same form alone."""
        start, end = self._span(start, end)
        text = self.text[start:end]
        if len(text) < len(self.text):
            form, broken = self.form(start, end), self.broken(start, end)
            for before, after in self._contexts(start, end):
                excerpt = Excerpt(text, before, after)
                alone, first, last = _restored(self.file_name, excerpt)
                if (broken or not alone.broken(first, last)) and alone.form(first, last) == form:
                    return excerpt
        return Excerpt(text, self.text[:start], self.text[end:])

    def _contexts(self, start: int, end: int) -> Iterator[tuple[str, str]]:
        yield "", ""
        if self._language is not None:
            span = self._to_bytes(start), self._to_bytes(end)
            for before, after in contexts(self._root, self._source, *span):
                yield before.decode(), after.decode()
            return
        yield "\n", ""
        fence = plain.open_fence(self.text[:start])
        line_before = self.text.rfind("\n", 0, max(start - 1, 0)) + 1
        line_after = self.text.find("\n", end + 1) + 1 or len(self.text)
        yield fence, ""
        yield fence + self.text[line_before:start], self.text[end:line_after]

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
    def _grammar(self) -> syntax.Grammar:
        return GRAMMARS[self._language or ""]

    @cached_property
    def _stream(self) -> Stream:
        if self._language is not None:
            return Stream(syntax.walk(self._root, self._grammar, 0, len(self._source)))
        if data.is_json(self.file_name):
            return Stream(plain.json(self.text))
        is_prose = flavour(self.file_name) in _PROSE
        return Stream(plain.prose(self.text) if is_prose else plain.lines(self.text))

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
