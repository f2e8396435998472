"""Documents whose text has to be extracted and put together: PDF and Jupyter notebooks.

`office.py` builds on the same parts.
"""

import json
import re
import threading
import unicodedata
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from brains.files.parsed import Parsed, Skipped, Unreadable
from brains.files.text import unify_newlines
from brains.readers.chunks import Heading, Section, by_sections, sections_under
from brains.readers.prose import markdown_headings

# Control characters, and the lone surrogates that no database can store.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0e-\x1f\xad\ud800-\udfff\ufeff]")
_SOFT_BREAK = re.compile(r"[\v\f]")

_PDFIUM = threading.Lock()  # the library is not thread-safe
_LINE_END_HYPHEN = re.compile(r"[\x02\ufffe]\n?")
_LIGATURE = re.compile(r"[\ufb00-\ufb06]")
_FULL_LINE_CHARS = 40

_MAX_OUTPUT_CHARS = 2000  # for each cell: a training log would drown its code
_COLOUR = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_INLINE_PICTURE = re.compile(r"(?<=;base64,)[A-Za-z0-9+/=]{100,}")


def printable(text: str) -> str:
    return _SOFT_BREAK.sub("\n", _UNPRINTABLE.sub("", unify_newlines(text)))


class ConvertedText:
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


def read_pdf(data: bytes) -> Parsed:
    """Each page is a section."""
    draft = ConvertedText()
    with _PDFIUM, converting("a PDF"):
        pages = [
            draft.add(_reflow(page), f"Page {number}")
            for number, page in enumerate(_pages(data), 1)
        ]
    return by_sections(draft.text(), pages)


def _pages(data: bytes) -> Iterator[str]:
    import pypdfium2

    locked = (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY)
    try:
        document = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if getattr(error, "err_code", None) in locked:
            raise Unreadable("encrypted; save a copy without the password") from error
        raise
    with closing(document):
        for page in document:
            with closing(page), closing(page.get_textpage()) as layer:
                yield layer.get_text_range()


def _reflow(page: str) -> str:
    """Undo typesetting: a sentence that was wrapped or hyphenated is one line again."""
    page = _LINE_END_HYPHEN.sub("", unify_newlines(page))
    page = _LIGATURE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), page)
    return "".join(
        line + (" " if len(line) >= _FULL_LINE_CHARS and line[-1] not in ".!?:。" else "\n")
        for line in map(str.strip, page.split("\n"))
    )


def read_notebook(text: str) -> Parsed:
    """A part can be cited by its cell's number, or by a heading in a Markdown cell."""
    draft = ConvertedText()
    cells = []
    headings: list[Heading] = []
    with converting("a Jupyter notebook"):
        for number, cell in enumerate(_cells(json.loads(text)) if text.strip() else (), 1):
            source = _joined(cell.get("source") or cell.get("input"))
            source = printable(_INLINE_PICTURE.sub("", source)).lstrip("\n")
            output = _COLOUR.sub("", "\n".join(_outputs(cell)))[:_MAX_OUTPUT_CHARS]
            added = draft.add(f"{source}\n{output}", f"Cell {number}")
            cells.append(added)
            if cell.get("cell_type") == "markdown":
                found = markdown_headings(source)
                headings += (h._replace(start=added.start + h.start) for h in found)
    text = draft.text()
    return by_sections(text, cells, also=sections_under(headings, len(text)))


def _cells(notebook: dict[str, Any]) -> list[dict[str, Any]]:
    sheets = notebook.get("worksheets", [notebook])  # formats before 4 have worksheets
    return [cell for sheet in sheets for cell in sheet["cells"]]


def _outputs(cell: dict[str, Any]) -> Iterator[str]:
    for output in cell.get("outputs") or ():
        if "ename" in output:
            yield f"{output['ename']}: {output.get('evalue', '')}"
        else:
            yield _joined(output.get("text") or output.get("data", {}).get("text/plain")).rstrip()


def _joined(text: str | list[str] | None) -> str:
    return "".join(text or "")
