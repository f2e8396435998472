"""Tokens of what has no syntax tree: prose, comments, lines of JSON, and any other text."""

import re
from collections.abc import Iterator

from brains.languages.tokens import STATEMENT, STATEMENT_END, Lexeme

# Scripts that are written without spaces may be wrapped after any character.
_UNSPACED = "\u0e00-\u0e7f\u3001-\u30ff\u3400-\u9fff\uff00-\uffef"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\s{_UNSPACED}]+")
_LINE = re.compile(r"^.*\S", re.MULTILINE)
_FENCE = re.compile(r"[ \t>]*(`{3,}(?=[^`]*$)|~{3,}(?=[ \w]*\w$))")
_MARGIN = re.compile(r"[ \t]*(?:>(?!>> )[ \t]*)*")
_OPENS_BLOCK = re.compile(r"(?:[-*+]|\d+[.)]|#+)[ \t]|\|")
_TABLE_RULE = re.compile(r":?-{3,}:?")
_COMMENT_MARKER = re.compile(r"""#+|//[/!]?|/?\*+/?|[rR]?(?:"{3}|'{3})""")
_JSON = re.compile(r'//.*|/\*[\s\S]*?\*/|(?P<token>"(?:\\.|[^"\\\n])*"|[-+.\w]+|[^\s,])')
# Comments are passed over, and the signs that a formatter adds or drops: `0.5`, `[a,]`, `<br/>`.
_MARKUP = re.compile(
    rb"<!--.*?-->|/\*[\s*].*?\*/|0(?=\.\d)|[,;](?=\s*[)}\]])|/(?=>)|(?P<token>[\w\x80-\xff]+|\S)",
    re.DOTALL,
)


def lines(text: str) -> Iterator[Lexeme]:
    """Each line that is not blank, without its trailing space."""
    return (Lexeme(line[0], *line.span()) for line in _LINE.finditer(text))


def prose(text: str) -> Iterator[Lexeme | str]:
    """Words, in paragraphs. In fenced code, where line ends and indentation count, whole lines."""
    fence = ""
    previous_end = None  # of the last line of the open paragraph
    for line in lines(text):
        if fence:
            yield line
            if _closes(fence, line):
                fence = ""
            continue
        margin = _MARGIN.match(line.text)
        start = margin.end() if margin else 0
        opening = _FENCE.match(line.text)
        if previous_end is not None and (
            opening
            or start == len(line.text)
            or text.count("\n", previous_end, line.start) > 1
            or _OPENS_BLOCK.match(line.text, start)
        ):
            yield STATEMENT_END
            previous_end = None
        if opening:
            fence = opening[1]
            yield line
        elif start < len(line.text):
            if previous_end is None:
                yield STATEMENT
            yield from _words(text, line.start + start, line.end, opens=previous_end is None)
            previous_end = line.end
            if line.text.startswith("#", start):
                yield STATEMENT_END
                previous_end = None
    if previous_end is not None:
        yield STATEMENT_END


def _words(text: str, start: int, end: int, *, opens: bool) -> Iterator[Lexeme]:
    for word in _WORD.finditer(text, start, end):
        if opens and word.start() == start and word[0] in ("*", "+"):
            yield Lexeme("-", *word.span())
        else:
            yield Lexeme(_TABLE_RULE.sub("---", word[0]), *word.span())


def _closes(fence: str, line: Lexeme) -> bool:
    return line.text.lstrip(" \t>").startswith(fence) and line.text.endswith(fence)


def open_fence(text: str) -> str:
    """The line that opened the fenced code in which a text ends, if it does."""
    opening, fence = "", ""
    for line in lines(text):
        if not fence:
            if match := _FENCE.match(line.text):
                opening, fence = line.text + "\n", match[1]
        elif _closes(fence, line):
            opening, fence = "", ""
    return opening


def comments(text: str) -> Iterator[Lexeme]:
    """Words, without the markers that a comment repeats on each line."""
    blanked = _COMMENT_MARKER.sub(lambda marker: " " * len(marker[0]), text)
    return (Lexeme(word[0], *word.span()) for word in _WORD.finditer(blanked))


def markup(source: bytes, start: int, end: int) -> Iterator[Lexeme]:
    """The words and signs of a component's template and styles, by byte offset."""
    found = _MARKUP.finditer(source, start, end)
    return (Lexeme(m[0].decode().replace("'", '"'), *m.span()) for m in found if m["token"])


def json(text: str) -> Iterator[Lexeme]:
    """Keys, values and brackets."""
    return (Lexeme(match[0], *match.span()) for match in _JSON.finditer(text) if match["token"])
