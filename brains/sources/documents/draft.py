"""The text of a converted document, as it is put together."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from brains.sources.parsed import Skipped, Unreadable
from brains.sources.sections import Section
from brains.sources.text import unify_newlines

# Control characters, and the lone surrogates that no database can store.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0e-\x1f\xad\ud800-\udfff\ufeff]")
_SOFT_BREAK = re.compile(r"[\v\f]")


def printable(text: str) -> str:
    return _SOFT_BREAK.sub("\n", _UNPRINTABLE.sub("", unify_newlines(text)))


def table(rows: Iterable[Iterable[str]]) -> str:
    """A line for each row. An empty cell keeps its place, unless it is in the table's margin."""
    lines = []
    for row in rows:
        cells = [" ".join(cell.split()) for cell in row]
        if filled := [column for column, cell in enumerate(cells) if cell]:
            lines.append((filled[0], " | ".join(cells[filled[0] : filled[-1] + 1])))
    margin = min((first for first, _ in lines), default=0)
    return "\n".join(" | " * (first - margin) + line for first, line in lines)


class Draft:
    """Blocks of text, with a blank line between them."""

    def __init__(self) -> None:
        self._blocks: list[str] = []
        self._length = 0

    def add(self, block: str, title: str = "") -> Section:
        """Append a block and say where it went. A blank one takes up no room."""
        block = printable(block).rstrip().lstrip("\n")
        start = self._length
        if block:
            self._blocks.append(block)
            self._length += len(block) + 2
        return Section(printable(title), start, start + len(block))

    def text(self) -> str:
        return "\n\n".join(self._blocks)


@contextmanager
def converting(what: str) -> Iterator[None]:
    """Libraries fail on a damaged file in any number of ways. Users get one clear reason."""
    try:
        yield
    except (Skipped, Unreadable, MemoryError, ImportError):
        raise
    except Exception as error:
        cause = " ".join(printable(str(error)).split())[:120] or type(error).__name__
        raise Unreadable(f"damaged, or not {what} ({cause}); save it again") from error
