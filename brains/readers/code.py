"""The reader of source code: its symbols, and a chunk for each definition."""

import re
from itertools import pairwise

from brains.files.parsed import Parsed, Symbol
from brains.files.text import character_offsets
from brains.languages.definitions import BLOCK, VALUES, Definition, best_tree, definitions
from brains.languages.table import LANGUAGES
from brains.languages.usages import usages
from brains.readers.chunks import Cut, Lines

_OWN_CHUNK_LINES = 8  # a shorter constant, signature or block stays with its neighbours
_FILLER = re.compile(r"(?:\W|\b(?:end|endif|else|fi|done|public|private|protected)\b)*+")


def read_code(language: str, text: str, *, with_references: bool = False) -> Parsed:
    source = text.encode()
    language, root = best_tree(language, source)
    found = definitions(language, root)
    offset = character_offsets(source, (at for d in found for at in (d.start_byte, d.end_byte)))
    lines = Lines(text)
    symbols = [
        lines.symbol(d.name, d.kind, offset[d.start_byte], offset[d.end_byte]) for d in found
    ]
    major = [symbol for symbol, d in zip(symbols, found, strict=True) if _has_own_chunk(symbol, d)]
    cuts = _without_filler(text, _cuts(lines, major, LANGUAGES[language].line_comment))
    used = usages(language, root, source, found) if with_references else ((), ())
    return Parsed(text, lines.chunks(cuts), tuple(s for s in symbols if s.kind != BLOCK), *used)


def _has_own_chunk(symbol: Symbol, definition: Definition) -> bool:
    if definition.in_function:
        return False
    is_minor = definition.is_signature or definition.kind in (*VALUES, BLOCK)
    return not is_minor or symbol.end_line - symbol.start_line + 1 >= _OWN_CHUNK_LINES


def _cuts(lines: Lines, symbols: list[Symbol], line_comment: str) -> list[Cut]:
    """A cut above each symbol and its comment, and one below that returns to the one around."""
    cuts: list[Cut] = []
    around: list[Symbol] = []
    free = 1  # the first line that no cut has claimed

    def close(before: int) -> None:
        nonlocal free
        while around and around[-1].end <= before:
            free = max(free, around.pop().end_line + 1)
            cuts.append(Cut(lines.start_of(free), (around[-1].name or None) if around else None))

    for symbol in symbols:
        close(symbol.start)
        if symbol.start_line >= free:
            top = _top_of_comment(lines, symbol.start_line, free, line_comment)
            defined_at = None if symbol.kind == BLOCK else symbol.start
            cuts.append(Cut(lines.start_of(top), symbol.name or None, defined_at))
            around.append(symbol)
            free = symbol.start_line + 1
    close(len(lines.text))
    return cuts


def _top_of_comment(lines: Lines, below: int, floor: int, line_comment: str) -> int:
    """The first line of the comment that ends right above line `below`, or else that line."""
    top, in_block = below, False
    for number in range(below - 1, floor - 1, -1):
        line = lines.text[lines.start_of(number) : lines.start_of(number + 1)].strip()
        if not in_block and line.startswith(line_comment):
            top = number
        elif line_comment == "#" or not (in_block or line.endswith("*/")):
            break
        elif line.startswith("/*"):
            top, in_block = number, False
        elif "/*" in line:
            break  # it trails a line of code
        else:
            in_block = True
    return top


def _without_filler(text: str, cuts: list[Cut]) -> list[Cut]:
    """A closing brace or an `end` is nothing to search for: it stays with the chunk above."""
    return [
        cut
        for cut, following in pairwise([*cuts, Cut(len(text))])
        if cut.defined_at is not None or not _FILLER.fullmatch(text, cut.start, following.start)
    ]
