"""Reading a file by name, with a check of what every reading promises."""

import io

import docx

from brains.languages.file_types import file_type
from brains.readers.chunks import MAX_CHUNK_CHARS, MAX_CHUNK_LINES
from brains.readers.reading import read


def reading(path, content):
    data = content.encode() if isinstance(content, str) else content
    parsed = read(file_type(path), data, with_references=True)
    text = parsed.text
    covered = 0
    for chunk in parsed.chunks:
        assert covered <= chunk.start
        assert not text[covered : chunk.start].strip()
        assert text[chunk.start : chunk.end].strip()
        assert chunk.end - chunk.start <= MAX_CHUNK_CHARS
        assert chunk.end_line - chunk.start_line < MAX_CHUNK_LINES
        covered = chunk.end
    assert not text[covered:].strip()
    for part in (*parsed.chunks, *parsed.symbols):
        assert part.start_line == text.count("\n", 0, part.start) + 1
        assert part.end_line == text.count("\n", 0, part.end - 1) + 1
    for used in (*parsed.references, *parsed.imports):
        assert used.line == text.count("\n", 0, used.offset) + 1
    text.encode()
    return parsed


def chunk_with(parsed, phrase):
    (chunk,) = (c for c in parsed.chunks if phrase in parsed.text[c.start : c.end])
    return chunk


def text_of(parsed, name):
    (symbol,) = (s for s in parsed.symbols if s.name == name)
    return parsed.text[symbol.start : symbol.end]


def spans(parsed):
    return [(symbol.name, symbol.start_line, symbol.end_line) for symbol in parsed.symbols]


def word_file(text):
    document, stream = docx.Document(), io.BytesIO()
    document.add_paragraph(text)
    document.save(stream)
    return stream.getvalue()
