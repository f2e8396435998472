"""PDF, by page."""

import re
import threading
import unicodedata
from collections.abc import Iterator
from contextlib import closing

import pypdfium2

from brains.files.parsed import Parsed, Unreadable
from brains.files.text import unify_newlines
from brains.readers.chunks import ConvertedText, by_sections, converting

_PDFIUM = threading.Lock()  # the library is not thread-safe
_LOCKED = (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY)

_LINE_END_HYPHEN = re.compile(r"[\x02\ufffe]\n?")
_LIGATURE = re.compile(r"[\ufb00-\ufb06]")
_FULL_LINE_CHARS = 40


def read_pdf(data: bytes) -> Parsed:
    draft = ConvertedText()
    with _PDFIUM, converting("a PDF"):
        pages = [
            draft.add(_reflow(page), f"Page {number}")
            for number, page in enumerate(_pages(data), 1)
        ]
    return by_sections(draft.text(), pages)


def _pages(data: bytes) -> Iterator[str]:
    try:
        document = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if getattr(error, "err_code", None) in _LOCKED:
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
